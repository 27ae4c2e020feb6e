// O1: each way in which a queue sticks is named, and the mend that comes with it works.

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import { segment } from "./mq.ts";
import { manage } from "./operator.ts";
import { beginTransaction, consumer, delayed, FAILED, lettered, producer, settle, withQueue } from "./scenes.ts";
import type { SimulatedBroker } from "./simulated-broker.ts";
import { source } from "./sources.ts";

const A_WHILE_MS = 61_000;
const UNIT = { properties: { JMS_BEA_UnitOfOrder: "order 7" } };

const ask = (broker: SimulatedBroker, queue = "q") => manage(broker, "why", { queue });
const blockers = async (broker, queue = "q") => (await ask(broker, queue)).findings.filter(({ blocking }) => blocking);
const causes = async (broker, queue = "q") => (await blockers(broker, queue)).map(({ cause }) => cause);

async function mend(broker: SimulatedBroker, finding, command: RegExp): Promise<void> {
  const { operation, input } = finding.mends.find((one) => command.test(one.command));
  await manage(broker, operation, input);
  await broker.run();
}

test("nothing holds up a queue that is empty, or whose consumer is only busy", async () => {
  const broker = await withQueue();
  expect(await ask(broker)).toEqual({ summary: '"q" is empty. Nothing holds it up.', findings: [] });
  await broker.send("q", ...lettered("abc"));
  await consumer(broker, "q", 1);
  const { summary, findings } = await ask(broker);
  expect([summary, findings.map(({ cause }) => cause)]).toEqual([
    expect.stringMatching(/Nothing holds it up/),
    ["held", "slow"],
  ]);
});

test("a consumer that works slowly through its prefetch holds nothing up, unless it passes a message over", async () => {
  const broker = await withQueue({}, lettered("abcdef"));
  const receiver = await consumer(broker, "q", 5);
  for (const body of "abc") await broker.run(3000).then(() => settle(broker, receiver, body));
  expect(await causes(broker)).toEqual([]);
  await settle(broker, receiver, "e");
  expect(await causes(broker)).toEqual(["held"]);
});

test("no consumer, and then a consumer with no credit", async () => {
  const broker = await withQueue({}, lettered("a"));
  expect(await causes(broker)).toEqual(["no-consumer"]);
  await consumer(broker, "q", 0);
  expect(await causes(broker)).toEqual(["no-credit"]);
});

test("who holds which message since when", async () => {
  const broker = await withQueue({}, [message("a", { fields: { messageId: "ID:a" } })]);
  await consumer(broker, "q", 1, { user: "billing" });
  const healthy = await consumer(broker, "q");
  await broker.run(30_000);
  const [finding, ...others] = await blockers(broker);
  expect([finding.text, others]).toEqual([
    expect.stringMatching(/user "billing" at peer.* held the message "ID:a" .* for 30s/),
    [],
  ]);
  await mend(broker, finding, /^consumer close 2\.1$/);
  expect(healthy.bodies).toEqual(["a"]);
});

test("a selector that matches nothing", async () => {
  const broker = await withQueue({}, lettered("a", { properties: { region: "EU" } }));
  await consumer(broker, source("q", { selector: "region = 'eu'" }));
  const [finding] = await blockers(broker);
  expect(finding.text).toContain("region = 'eu'");
  await mend(broker, finding, /^message delete/);
  expect(await causes(broker)).toEqual([]);
});

test("a unit that waits for its holder, and then for its parked message", async () => {
  const broker = await withQueue({ maxAttempts: 1 }, lettered("ab", UNIT));
  const receiver = await consumer(broker, "q");
  await broker.run(10_000);
  expect(await causes(broker)).toEqual(["held", "blocked"]);
  await settle(broker, receiver, "a", FAILED);
  const [finding, ...others] = await blockers(broker);
  expect([finding.cause, others]).toEqual(["parked", []]);
  await mend(broker, finding, /^parked skip q 'order 7'$/);
  expect(receiver.bodies).toEqual(["a", "b"]);
});

test("missing segments", async () => {
  const broker = await withQueue({ get: ["complete"] }, [segment(0, 10, 30), segment(20, 30, 30)]);
  await consumer(broker, "q");
  await broker.run(10_000);
  const [finding] = await blockers(broker);
  expect(finding.text).toContain("lacks bytes 10 to 19 of message 1");
  await mend(broker, finding, /^message delete/);
  expect((await ask(broker)).summary).toContain("is empty");
});

test.each([
  ["queue.pause", { name: "q" }],
  ["service.pause", { name: "amqp" }],
])("a %s", async (name, input) => {
  const broker = await withQueue({}, lettered("a"));
  await manage(broker, name, input);
  const receiver = await consumer(broker, "q");
  await mend(broker, (await blockers(broker))[0], /resume/);
  expect(receiver.bodies).toEqual(["a"]);
});

test("an open transaction", async () => {
  const broker = await withQueue({}, lettered("a"));
  const receiver = await consumer(broker, "q", 2);
  (await beginTransaction(broker, receiver.session)).accept(receiver, receiver.messages[0]);
  await broker.run(10_000);
  const [finding] = await blockers(broker);
  expect(finding.text).toMatch(/taken 1 message, and has been undecided for 10s/);
  await mend(broker, finding, /^transaction rollback/);
  expect(receiver.bodies).toEqual(["a", "a"]);
});

test.each([
  [{ maxMessages: 2, whenFull: "flow-control" }, {}],
  [{}, { limits: { maxMessages: 2 } }],
])("a limit: %j %j", async (entry, settings) => {
  const broker = await withQueue(entry, lettered("ab", delayed(A_WHILE_MS)), settings);
  const { findings } = await ask(broker);
  expect(findings.map(({ cause, blocking }) => [cause, blocking])).toEqual([
    ["limit", true],
    ["scheduled", false],
  ]);
  await mend(broker, findings[0], /maxMessages=4$/);
  expect(await broker.send("q", message("c"))).toMatchObject([{ kind: "accepted" }]);
});

test("O3: a broker that is short of memory, and a disk that a backup pins", async () => {
  const broker = await withQueue({}, new Array(30).fill(message(Buffer.alloc(100_000))), {
    store: { segmentSize: "256KiB" },
  });
  await broker.clock.finish(broker.core.store.snapshot());
  await manage(broker, "queue.purge", { name: "q" });
  await producer(broker, "q");
  broker.memoryShare = 0.99;
  await broker.run(2000);
  expect((await ask(broker)).findings).toMatchObject([
    { cause: "pressure", blocking: true, text: expect.stringContaining("99% of its memory") },
    { cause: "disk", text: expect.stringContaining("A backup or a read") },
  ]);
});

test("a topic is judged by its subscriptions", async () => {
  const broker = await withQueue();
  const gone = await consumer(broker, source("/topic/t", { durable: true }), 0, {}, { name: "gone" });
  await broker.leave(gone.session.peer);
  await broker.send("/topic/t", message("a"));
  await mend(broker, (await blockers(broker, "t"))[0], /^subscription delete/);
  expect((await ask(broker, "t")).findings).toMatchObject([{ text: expect.stringContaining("no subscriptions") }]);
});

test("an idle consumer with a selector does not hide that the one who wants the message has no credit", async () => {
  const broker = await withQueue({}, lettered("a", { properties: { region: "EU" } }));
  await consumer(broker, source("q", { selector: "region = 'US'" }));
  await consumer(broker, "q", 0);
  expect(await blockers(broker)).toMatchObject([{ cause: "no-credit", text: expect.stringContaining("1 is without") }]);
});

test("a paused service holds up no queue whose consumers use another", async () => {
  const broker = await withQueue();
  await consumer(broker, "q");
  broker.core.router.pausedServices.add("stomp");
  expect((await ask(broker)).findings).toMatchObject([{ cause: "paused", blocking: false }]);
});
