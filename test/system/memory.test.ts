// Memory stays bounded whatever clients do, or fail to do.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { type BrokerProcess, startBrokerProcess } from "../support/broker-process.ts";
import { connectRhea } from "../support/rhea-connection.ts";
import { amqpLoad, faultsOf } from "../support/tools/amqp-load.ts";

const LIMIT_BYTES = 200e6;

function peakResidentBytes({ pid }: BrokerProcess): number {
  return 1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]);
}

async function load({ ports, user, password }: BrokerProcess, options): Promise<void> {
  const report = await (await amqpLoad()).run({ port: ports.amqp, user, password, seconds: 200, ...options });
  expect(faultsOf(report)).toEqual([]);
  expect(Math.max(report.accepted, report.received)).toBeGreaterThanOrEqual(options.count);
}

test("a million waiting 1 KiB messages fit in 200 MB, and all come back after a kill", async () => {
  const backlog = { count: 1_000_000, size: 1024, durable: true };
  await using first = await startBrokerProcess();
  await load(first, { ...backlog, consumers: 0 });
  expect(peakResidentBytes(first)).toBeLessThan(LIMIT_BYTES);
  await first.kill();
  await using second = await startBrokerProcess({ dataDir: first.dataDir });
  await load(second, { ...backlog, producers: 0 });
  expect(peakResidentBytes(second)).toBeLessThan(LIMIT_BYTES);
});

test("non-persistent senders that outrun everyone fill the disk, not memory", async () => {
  const backlog = { count: 8000, size: 100_000 };
  await using broker = await startBrokerProcess();
  await load(broker, { ...backlog, producers: 2, consumers: 0 });
  await load(broker, { ...backlog, producers: 0 });
  expect(peakResidentBytes(broker)).toBeLessThan(LIMIT_BYTES);
});

test("F38: neither a subscriber with no credit nor one that never reads holds messages in memory", async () => {
  await using broker = await startBrokerProcess();
  const [idle, deaf] = [await connectRhea(broker), await connectRhea(broker, { session_buffer_size: 2 ** 20 })];
  await once(idle.open_receiver({ source: "/topic/t", credit_window: 0 }), "receiver_open");
  await once(deaf.open_receiver({ source: "/topic/t", credit_window: 2 ** 30 }), "receiver_open");
  deaf.socket.pause();
  await load(broker, { address: "t", topic: true, count: 60_000, size: 10_000 });
  expect(peakResidentBytes(broker)).toBeLessThan(LIMIT_BYTES);
  deaf.socket.destroy();
});

test("messages of 70 MiB pass without being held whole", async () => {
  await using broker = await startBrokerProcess();
  await load(broker, { count: 6, size: 70 * 2 ** 20, durable: true, producers: 3, window: 1, credit: 2 });
  expect(peakResidentBytes(broker)).toBeLessThan(LIMIT_BYTES);
});
