import { expect, test } from "vitest";
import { startBrokerProcess } from "../support/broker-process.ts";
import { amqpLoad, faultsOf } from "../support/tools/amqp-load.ts";

test("a gigabyte through a WebSocket does not make the broker collect its whole heap again and again", async () => {
  await using broker = await startBrokerProcess({ nodeFlags: ["--trace-gc"] });
  const { ports, user, password } = broker;
  const load = { websocket: true, size: 256 * 1024, count: 4096, window: 25, credit: 25, seconds: 200 };
  const report = await (await amqpLoad()).run({ ...load, port: ports.web, user, password });
  await broker.stop();
  expect([faultsOf(report), report.received]).toEqual([[], load.count]);
  expect(broker.output()).toContain(" ms: Scavenge");
  expect(broker.output().split(" ms: Mark-Compact").length - 1).toBeLessThan(5);
});
