// Exactly once and in order along a chain of brokers, whatever is cut or killed meanwhile.
// FORWARDED_MESSAGES and FORWARDING_SEEDS set the size.

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import { COA, mqMessage, pattern } from "./mq.ts";
import { DMQ, depth } from "./scenes.ts";
import { remote, Sites } from "./sites.ts";

const MESSAGES = Number(process.env.FORWARDED_MESSAGES ?? 1000);
const SEEDS = Number(process.env.FORWARDING_SEEDS ?? 1);
const ROUND = Math.max(50, MESSAGES / 200);
const FAULTS = ["cut", "half cut", "silence", "silence", "kill", "power cut", "stop", "full"] as const;

const asksForReport = (id: number) => id % 7 === 0;

function messageNumbered(id: number): Buffer {
  // One in pieces now and then, and some in units.
  const body = pattern(id % 701 === 0 ? 300_000 : id % 300);
  const parts = {
    fields: { messageId: `${id}` },
    properties: id % 3 === 0 ? { JMS_BEA_UnitOfOrder: `u${id % 2}` } : undefined,
  };
  return asksForReport(id) ? mqMessage(body, { report: COA }, parts) : message(body, parts);
}

async function disturb(sites: Sites, names: string[]): Promise<void> {
  const { random, brokers } = sites;
  const name = random.pick(names);
  const fault = random.pick(FAULTS);
  if (fault === "kill" || fault === "power cut" || fault === "stop") {
    const start = await sites.end(name, fault);
    await sites.run(random.below(30));
    await start();
  } else if (fault === "full") {
    const destination = brokers[name].control("q");
    destination.pause("production");
    await sites.run(random.below(30));
    destination.resume("production");
  } else {
    if (fault === "silence") sites.mute(name);
    await sites.run(random.below(10));
    sites.cut(name, fault === "half cut" && name !== names[0] ? name : undefined);
  }
}

async function run(names: string[], seed: number, settings = {}) {
  const hop = (i: number) => ({
    destinations: [{ name: "q" }],
    remotes: names[i + 1] ? [remote("q", `${names[i + 1]}/q`, { retryDelay: 2, maxRetryDelay: 20, ...settings })] : [],
  });
  const sites = await Sites.start(Object.fromEntries(names.map((name, i) => [name, hop(i)])), seed);
  const { random, brokers } = sites;
  const deliveries = [];
  while (deliveries.length < MESSAGES) {
    const first = brokers[names[0]];
    const sender = first.session().sender("q");
    await first.until(() => sender.credit > 0);
    for (let i = 0; i < ROUND; i++) deliveries.push(sender.send(messageNumbered(deliveries.length)));
    sites.latencyMs = random.pick([0.1, 1, 5]);
    for (let faults = random.between(1, 2); faults > 0; faults--) {
      await sites.run(random.below(150) / 10);
      await disturb(sites, names);
    }
  }
  // Long enough for an end that was not told of a cut to notice the silence.
  await sites.run(40_000);
  const ids = (await brokers[names.at(-1)!].drain("q")).map(({ fields }) => Number(fields.messageId));
  const reported = (await brokers[names[0]].drain("replies")).map(({ fields }) => Number(fields.correlationId));
  const arrived = new Set(ids);
  return {
    lost: deliveries.filter(({ answers }, id) => answers[0]?.kind === "accepted" && !arrived.has(id)).length,
    repeated: ids.length - arrived.size,
    disordered: ids.filter((id, i) => id < ids[i - 1]).length,
    reportsMatch: `${reported}` === `${ids.filter(asksForReport)}`,
    left: names.map((name) => depth(brokers[name], DMQ) + brokers[name].core.router.totals.messages).join(""),
    mostArrived: arrived.size > MESSAGES / 2,
  };
}

test.each(["ab", "abc"])(
  `${MESSAGES} messages pass along %s once each and in order, and so do their reports`,
  { timeout: 900_000 },
  async (chain) => {
    for (let seed = 1; seed <= SEEDS; seed++) {
      const left = "0".repeat(chain.length);
      const expected = { lost: 0, repeated: 0, disordered: 0, reportsMatch: true, left, mostArrived: true };
      expect({ seed, ...(await run([...chain], seed)) }).toEqual({ seed, ...expected });
    }
  },
);

test("the same faults make at-least-once repeat messages, and at-most-once lose some", async () => {
  const atLeast = await run(["a", "b"], 1, { quality: "at-least-once" });
  const atMost = await run(["a", "b"], 1, { quality: "at-most-once" });
  expect([atLeast.lost, atLeast.repeated > 0, atMost.lost > 0, atMost.repeated]).toEqual([0, true, true, 0]);
});
