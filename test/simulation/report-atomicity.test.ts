// Neither a rollback nor a power cut gives a false report or loses a true one.

import { expect, test } from "vitest";
import { COA, COD, EXCEPTION, EXPIRATION, fieldsOf, messageM, mqMessage, pattern, WITH_FULL_DATA } from "./mq.ts";
import { afterEachCut, beginTransaction, consumer, DMQ, decide, depth, REJECTED, withQueue } from "./scenes.ts";
import type { SimulatedBroker } from "./simulated-broker.ts";

const feedback = async (broker: SimulatedBroker) => fieldsOf(await broker.drain("replies"), "feedback");

/** Each state that a cut can leave: the depths of the queue and the dead message queue, and each report. */
async function statesAfterCuts(broker: SimulatedBroker, act: () => unknown): Promise<Set<string>> {
  const states = new Set<string>();
  for await (const survivor of afterEachCut(broker, act, 3)) {
    await survivor.run();
    const reports = fieldsOf(await survivor.drain("replies"), "feedback", "size").map((fields) => fields.join(":"));
    states.add([depth(survivor, "q"), depth(survivor, DMQ), ...reports].join(" "));
  }
  return states;
}

/** The body is then on the disk only, so its report cannot be made in the change that causes it. */
const cold = async (entry: object, sent: Buffer[]) => (await withQueue(entry, sent)).restart("stop");

test.each([10, 600_000])("a message of %i bytes and its report of arrival survive together", async (size) => {
  const broker = await withQueue();
  const act = () => broker.send("q", mqMessage(pattern(size), { report: COA * WITH_FULL_DATA }));
  expect(await statesAfterCuts(broker, act)).toEqual(new Set(["0 0", `1 0 259:${size}`]));
});

test("a split message survives whole, with a report on each segment, or not at all", async () => {
  const broker = await withQueue({ maxMessageSize: 300_000 });
  const act = () => broker.send("q", mqMessage(pattern(700_000), { report: COA, flags: 1 }));
  expect(await statesAfterCuts(broker, act)).toEqual(new Set(["0 0", "3 0 259:0 259:0 259:0"]));
});

test.each([
  ["accepted", COD, "0 0 260:10"],
  ["rejected", EXCEPTION, "0 1 2362:10"],
])("a message that is %s is still there, or reported", async (kind, report, after) => {
  const broker = await withQueue({}, [mqMessage(pattern(10), { report: report * WITH_FULL_DATA })]);
  const receiver = await consumer(broker, "q");
  const act = () => receiver.settle(receiver.messages[0], { kind });
  expect(await statesAfterCuts(broker, act)).toEqual(new Set(["1 0", after]));
});

test("a whole is taken with all its segments and its one report, or not at all", async () => {
  const broker = await cold({}, messageM({ report: COD * WITH_FULL_DATA }));
  const receiver = await consumer(broker, "q?get=complete");
  const act = () => receiver.settle(receiver.messages[0]);
  expect(await statesAfterCuts(broker, act)).toEqual(new Set(["3 0", "0 0 260:2500"]));
});

test("a whole that is rejected dies with a report on each segment, or not at all", async () => {
  const broker = await cold({}, messageM({ report: EXCEPTION }));
  const receiver = await consumer(broker, "q?get=complete");
  const act = () => receiver.settle(receiver.messages[0], REJECTED);
  expect(await statesAfterCuts(broker, act)).toEqual(new Set(["3 0", "0 3 2362:0 2362:0 2362:0"]));
});

test.each([false, true])("with keepExpired %s, expiry is reported once across any cut", async (keepExpired) => {
  const broker = await cold({ keepExpired }, [
    mqMessage(pattern(10), { report: EXPIRATION * WITH_FULL_DATA }, { ttl: 900 }),
  ]);
  const states = new Set();
  for await (const survivor of afterEachCut(broker, () => broker.run(1500), 3)) {
    await survivor.run(2000);
    states.add(`${depth(survivor, DMQ)} ${fieldsOf(await survivor.drain("replies"), "feedback", "size")}`);
  }
  expect(states).toEqual(new Set([`${Number(keepExpired)} 258,10`]));
});

test("an eviction is reported exactly if it took place", async () => {
  const broker = await cold({ maxMessages: 1, whenFull: "remove-oldest" }, [mqMessage("a", { report: EXCEPTION })]);
  const states = await statesAfterCuts(broker, () => broker.send("q", mqMessage("b", {})));
  // A cut may come between the newcomer and the move, which has to read the disk.
  states.delete("2 0");
  expect(states).toEqual(new Set(["1 0", "1 1 2053:0"]));
});

test("R15, R16: a transaction's reports appear at its commit, and a rollback leaves none", async () => {
  const broker = await withQueue({}, [mqMessage("a", { report: COD })]);
  const receiver = await consumer(broker, "q", 2);
  const sender = receiver.session.sender("elsewhere");
  for (const [end, reports] of [
    ["rollBack", []],
    ["commit", [260, 259]],
  ] as const) {
    const transaction = await beginTransaction(broker, receiver.session);
    transaction.accept(receiver, receiver.messages.at(-1));
    transaction.send(sender, mqMessage("b", { report: COA }));
    expect(await feedback(broker)).toEqual([]);
    await transaction[end]();
    expect(await feedback(broker)).toEqual(reports);
  }
});

test("R16: reports count towards a transaction's limit", async () => {
  const broker = await withQueue({}, [], { transactions: { maxMessages: 4 } });
  const session = broker.session();
  const sender = session.sender("q");
  const verdicts = [];
  for (const reports of [
    [COA, COA],
    [COA, COA, 0],
    [0, 0, 0, COA],
  ]) {
    const transaction = await beginTransaction(broker, session);
    for (const report of reports) transaction.send(sender, mqMessage("a", { report }));
    verdicts.push((await transaction.commit()) === "accepted");
  }
  expect(verdicts).toEqual([true, false, false]);
});

test("R17: expiry that a transaction's consumer uncovers is reported at once", async () => {
  const broker = await withQueue({}, [mqMessage("a", { report: EXPIRATION }, { ttl: 100 }), mqMessage("b", {})]);
  await broker.run(100);
  const receiver = await consumer(broker, "q");
  const transaction = await beginTransaction(broker, receiver.session);
  transaction.accept(receiver, receiver.messages[0]);
  await transaction.rollBack();
  expect(await feedback(broker)).toEqual([258]);
});

test.each([
  [true, ["260,2500", "259,1"], 0],
  [false, [], 3],
])("a prepared transaction reports only if it commits (%s), after a restart too", async (commit, reports, left) => {
  const first = await withQueue({}, messageM({ report: COD }));
  const receiver = await consumer(first, "q?get=complete");
  const sender = receiver.session.sender("elsewhere");
  const transaction = await beginTransaction(first, receiver.session);
  transaction.accept(receiver, receiver.messages[0]);
  transaction.send(sender, mqMessage("b", { report: COA }));
  await transaction.prepare("x");
  const broker = await first.restart("power cut");
  expect([await feedback(broker), await broker.drain("q")]).toEqual([[], []]);
  await decide(broker, "x", commit);
  expect(fieldsOf(await broker.drain("replies"), "feedback", "length").map(String)).toEqual(reports);
  expect(depth(broker, "q")).toBe(left);
});
