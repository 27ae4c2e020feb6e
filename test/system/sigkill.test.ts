// Kills a real broker again and again, under load and while it compacts.

import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { Random } from "../simulation/random.ts";
import { startBrokerProcess } from "../support/broker-process.ts";
import { connectRhea } from "../support/rhea-connection.ts";
import { testDirectory } from "../support/test-directory.ts";

const KILLS = 20;
const settings = { "store.segmentSize": "256KiB", "delivery.maxAttempts": 1000 };
const bodyOf = (id: number) => `${id};`.repeat(1 + (id % 400));
const patiently = { timeout: 120_000, interval: 2 };

test(`no confirmed message is lost, and no repeat is unmarked, in ${KILLS} kills`, async () => {
  const dataDir = testDirectory();
  const random = new Random(1);
  const confirmed = new Set<number>();
  const received = new Set<number>();
  const faults: string[] = [];
  let nextId = 0;

  const receive = (connection, address: string) => {
    let previous = -1;
    const receiver = connection.open_receiver(address);
    return receiver.on("message", ({ message }) => {
      const id = message.message_id;
      if (message.body !== bodyOf(id)) faults.push(`${id} is damaged`);
      if (received.has(id) && !message.delivery_count) faults.push(`${id} is an unmarked repeat`);
      if (id <= previous) faults.push(`${id} is out of order`);
      previous = id;
      received.add(id);
    });
  };

  for (let kill = 0; kill < KILLS; kill++) {
    await using broker = await startBrokerProcess({ dataDir, settings });
    const connection = await connectRhea(broker);
    receive(connection, "busy");
    const sender = connection.open_sender({ target: {} });
    const ids = new WeakMap();
    sender.on("accepted", ({ delivery }) => confirmed.add(ids.get(delivery)));
    sender.on("sendable", () => {
      // Nobody reads "stuck" until the end, so its messages have to be moved out of every segment.
      for (; sender.sendable(); nextId++) {
        const to = nextId % 50 === 0 ? "stuck" : "busy";
        ids.set(sender.send({ to, durable: true, message_id: nextId, body: bodyOf(nextId) }), nextId);
      }
    });
    const goal = confirmed.size + 500 + random.below(6000);
    await vi.waitUntil(() => confirmed.size >= goal, patiently);
    await Promise.all([once(connection, "disconnected"), broker.kill()]);
  }

  await using broker = await startBrokerProcess({ dataDir, settings });
  expect(readdirSync(join(dataDir, "journal"))).not.toContain("0000000001.log");
  const connection = await connectRhea(broker);
  for (const address of ["busy", "stuck"]) {
    const receiver = receive(connection, address);
    await once(receiver, "receiver_open");
    receiver.flow(2 ** 30);
    receiver.drain_credit();
    await once(receiver, "receiver_drained");
  }
  expect(faults).toEqual([]);
  expect([...confirmed].filter((id) => !received.has(id))).toEqual([]);
});
