// Forwarding between real brokers, whose links are cut and which are killed at random.

import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { manageAt } from "../../src/cli/admin-client.ts";
import { findAdmin } from "../../src/cli/find-admin.ts";
import { connect } from "../../src/client/index.ts";
import { addUser } from "../../src/security/user-edits.ts";
import { PATIENTLY } from "../security/secured-broker.ts";
import { Random } from "../simulation/random.ts";
import { AMQP_ONLY, startBrokerProcess } from "../support/broker-process.ts";
import { Relay } from "../support/relay.ts";
import { testDirectory } from "../support/test-directory.ts";

const MESSAGES = 100_000;
const ROUNDS = Number(process.env.FORWARDING_ROUNDS ?? 20);
const LOGIN = { user: "link", password: "link-password" };

/** A broker that is always reached through its relay, whatever its port. */
async function site(settings = {}) {
  const dataDir = testDirectory();
  await addUser(dataDir, LOGIN.user, { password: LOGIN.password });
  const start = (more = {}) => startBrokerProcess({ dataDir, settings: { ...AMQP_ONLY, ...settings, ...more } });
  let broker = await start({ "services.admin.enabled": true });
  onTestFinished(async () => void (await broker.kill()));
  const relay = await Relay.to(broker.ports.amqp);
  return {
    relay,
    manage: manageAt(await findAdmin({ data: dataDir })),
    url: `amqp://${LOGIN.user}:${LOGIN.password}@127.0.0.1:${relay.port}`,
    async killAndStart() {
      await broker.kill();
      // Its old port may be anybody's by now.
      relay.isOpen = false;
      broker = await start();
      relay.target = broker.ports.amqp;
      relay.isOpen = true;
    },
  };
}

test.each([2, 3])(
  `${MESSAGES} messages pass through %i brokers once each and in order, through cuts and kills`,
  async (count) => {
    const sites = await Promise.all(Array.from({ length: count }, () => site()));
    for (const [i, next] of sites.slice(1).entries()) {
      await sites[i].manage("remote.add", {
        name: "q",
        url: `${next.url}/q`,
        settings: { retryDelay: "5ms", maxRetryDelay: "20ms" },
      });
    }
    const options = { reconnectDelayMs: 5, maxReconnectDelayMs: 20, sendTimeoutMs: 0, onError() {} };
    await using sending = await connect(sites[0].url, options);
    const producer = await sending.producer("q");
    const random = new Random(count);
    const sends = [];
    for (let round = 0; round < ROUNDS; round++) {
      // Each round sets out with the chain whole, so that its fault meets messages on their way.
      await Promise.all(sends.splice(0));
      const victim = sites[round < count ? round : random.below(count)];
      const next = sites[random.between(1, count - 1)];
      const lost = random.chance(0.5) ? next.relay.lose(random.pick(["client", "broker"] as const)) : undefined;
      for (let i = 0; i < MESSAGES / ROUNDS; i++) sends.push(producer.send(`${(round * MESSAGES) / ROUNDS + i}`));
      await sends[random.below(sends.length)];
      await Promise.race([lost, sleep(50)]);
      if (round < count || random.chance(0.35)) await victim.killAndStart();
      next.relay.cut(random.chance(0.3) && lost === undefined ? "client" : undefined);
    }
    await Promise.all(sends);
    await producer.send("end");

    await using receiving = await connect(sites.at(-1)!.url, options);
    const consumer = await receiving.consumer("q");
    let expected = 0;
    for (let text = ""; text !== "end"; expected++) {
      text = (await consumer.receive()).text();
      if (text !== `${expected}`) expect([expected, text]).toEqual([MESSAGES, "end"]);
    }
    expect(sites.slice(1).map(({ relay }) => relay.arrivals > 3)).not.toContain(false);
  },
);

test("RX4: across two brokers, a segment that finds the queue full is discarded and reported", async () => {
  const [near, far] = await Promise.all([site(), site()]);
  await far.manage("queue.create", { name: "q", settings: { maxMessages: 2 } });
  await near.manage("remote.add", { name: "out", url: `${far.url}/q` });
  await using here = await connect(near.url, { onError() {} });
  await using there = await connect(far.url);
  for (const [offset, length] of [
    [0, 1000],
    [1000, 1000],
    [2000, 500],
  ]) {
    const flags = offset === 2000 ? 6 : 2;
    const properties = { JMS_IBM_MQMD_Report: 150_996_992, JMS_IBM_MQMD_Offset: offset, JMS_IBM_MQMD_MsgFlags: flags };
    await here.send("out", { bytes: Buffer.alloc(length), groupId: "M", replyTo: "replies", properties });
  }
  const depth = async ({ manage }, name) => (await manage("queue.show", { name })).messages;
  await vi.waitFor(async () => expect(await depth(near, "replies")).toBe(1), PATIENTLY);
  expect(await Promise.all([depth(far, "q"), depth(near, "mq.sys.dmq"), depth(far, "mq.sys.dmq")])).toEqual([2, 0, 0]);

  const orphans = await there.consumer("q");
  for (let i = 0; i < 2; i++) await (await orphans.receive()).acknowledge();
  const replies = await here.consumer("replies?get=all-segments");
  const reports = [await replies.receive(), await replies.receive(), await replies.receive()];
  const fields = ["Feedback", "MQMD_Offset", "MQMD_OriginalLength", "MQMD_MsgFlags"];
  expect(reports.map(({ properties }) => fields.map((field) => properties[`JMS_IBM_${field}`]))).toEqual([
    [2053, 2000, 500, 6],
    [260, 0, 1000, 2],
    [260, 1000, 1000, 2],
  ]);
});
