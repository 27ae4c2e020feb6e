// The two-phase form of a transaction, reached through the router and over the wire.

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import {
  afterEachCut,
  beginTransaction,
  bodiesOf,
  consumer,
  lettered,
  rowsLeft,
  verdict,
  withQueue,
} from "./scenes.ts";
import type { SimulatedBroker } from "./simulated-broker.ts";
import { source } from "./sources.ts";

const CLERK = { name: "clerk", admin: false };

const replyTo = (broker: SimulatedBroker, ask: (reply) => void) => broker.clock.finish(new Promise(ask));
const prepareOpen = (broker) =>
  replyTo(broker, (reply) => [...broker.core.router.transactions.open][0].prepare("xid", reply));
const recover = (broker, user = CLERK) => replyTo(broker, (reply) => broker.core.router.recover(user, reply));
const decide = async (broker, commit: boolean, user = CLERK) =>
  (await replyTo(broker, (reply) => broker.core.router.decide("xid", commit, user, reply)))?.code;
const contents = async (broker) => bodiesOf([...(await broker.drain("q")), ...(await broker.drain("out"))]);

/** A transaction that has taken "a" from `q` and sent "b" to `out`. */
async function working(settings = {}) {
  const broker = await withQueue({}, lettered("a"), settings);
  const receiver = await consumer(broker, "q", 1, { user: CLERK.name });
  const sender = receiver.session.sender("out");
  const transaction = await beginTransaction(broker, receiver.session);
  transaction.send(sender, message("b"));
  transaction.accept(receiver, receiver.messages[0]);
  await broker.run();
  return { broker, transaction };
}

async function prepared(settings = {}) {
  const state = await working(settings);
  expect(await prepareOpen(state.broker)).toBeUndefined();
  return state;
}

test.each([
  [true, ["b"]],
  [false, ["a"]],
])(
  "F32: a prepared transaction outlives crashes and time-outs, and is decided once (commit: %s)",
  async (commit, expected) => {
    let { broker } = await prepared({ transactions: { timeout: "1s" } });
    for (const ending of ["power cut", "stop"] as const) {
      broker = await broker.restart(ending);
      await broker.run(30_000);
      expect([await recover(broker), await contents(broker)]).toEqual([["xid"], []]);
    }
    expect([await decide(broker, commit), await decide(broker, commit)]).toEqual([undefined, "NOT_FOUND"]);
    broker = await broker.restart("power cut");
    expect([await recover(broker), await contents(broker)]).toEqual([[], expected]);
    expect(rowsLeft(broker)).toBe(0);
  },
);

test("neither its connection's end, its time-out nor a discharge decides a prepared transaction", async () => {
  const { broker, transaction } = await prepared({ transactions: { timeout: "1s" } });
  expect(await transaction.commit()).toMatch(/^amqp:/);
  transaction.coordinator.link.session.peer.vanish();
  await broker.run(5000);
  expect([await recover(broker), await contents(broker)]).toEqual([["xid"], []]);
  expect([await decide(broker, true), await contents(broker)]).toEqual([undefined, ["b"]]);
});

test("F31, F32: wherever the power is cut, it is undone, prepared whole or committed whole", async () => {
  const { broker } = await working();
  const results = new Set();
  for await (const again of afterEachCut(broker, () => prepareOpen(broker).then(() => decide(broker, true)))) {
    const before = await contents(again);
    results.add(`${before}/${await decide(again, true)}/${await contents(again)}`);
  }
  expect(results).toEqual(new Set(["a/NOT_FOUND/", "/undefined/b", "b/NOT_FOUND/"]));
});

test("F8: a prepared transaction survives the compaction of its files", async () => {
  const { broker } = await prepared({ store: { segmentSize: "64KiB" } });
  for (let round = 0; round < 10; round++) {
    await broker.send("busy", message("x".repeat(60_000)));
    await broker.drain("busy");
    await broker.run(1500);
  }
  expect(broker.disk.paths).not.toContain("/journal/0000000001.log");
  const again = await broker.restart("power cut");
  expect([await contents(again), await decide(again, true), await contents(again)]).toEqual([[], undefined, ["b"]]);
});

test("a purge spares what a prepared transaction holds", async () => {
  const { broker } = await prepared();
  for (const name of ["q", "out"]) expect(await broker.clock.finish(broker.control(name).purge())).toBe(0);
  expect([await decide(broker, false), await contents(broker)]).toEqual([undefined, ["a"]]);
});

test("only its own user or an administrator sees or decides it", async () => {
  const { broker } = await prepared();
  const [stranger, admin] = [false, true].map((admin) => ({ name: "other", admin }));
  expect([await recover(broker, stranger), await recover(broker, admin)]).toEqual([[], ["xid"]]);
  expect([await decide(broker, true, stranger), await decide(broker, true, admin)]).toEqual([
    expect.any(String),
    undefined,
  ]);
});

test("rollBackPreparedAtStart rolls it back for good", async () => {
  const rolledBack = await (await prepared()).broker.restart("kill", {
    transactions: { rollBackPreparedAtStart: true },
  });
  const broker = await rolledBack.restart("stop", {});
  expect([await recover(broker), await contents(broker)]).toEqual([[], ["a"]]);
});

test("what it did in a subscription that has been removed does not touch a new one of the same name", async () => {
  const first = await withQueue();
  const subscribe = (on, credit) =>
    consumer(
      on,
      source("/topic/t", { durable: true }),
      credit,
      { user: CLERK.name, containerId: "app" },
      { name: "s" },
    );
  const old = await subscribe(first, 1);
  await first.send("/topic/t", message("old"));
  const publisher = old.session.sender("/topic/t");
  const transaction = await beginTransaction(first, old.session);
  await first.run();
  transaction.accept(old, old.messages[0]);
  transaction.send(publisher, message("for the old"));
  await first.run();
  await prepareOpen(first);
  old.detach();
  await subscribe(first, 0);
  await first.send("/topic/t", message("new"));
  const broker = await first.restart("stop");
  expect([await decide(broker, true), (await subscribe(broker, 9)).bodies]).toEqual([undefined, ["new"]]);
});

test("a unit that it holds part of goes to nobody else, also after a restart", async () => {
  const first = await withQueue({ unitPrefetch: 2 }, lettered("ab", { properties: { JMS_BEA_UnitOfOrder: "u" } }));
  const receiver = await consumer(first, "q", 2, { user: CLERK.name });
  (await beginTransaction(first, receiver.session)).accept(receiver, receiver.messages[1]);
  await prepareOpen(first);
  await first.leave(receiver.session.peer);
  expect(await first.drain("q")).toEqual([]);
  const broker = await first.restart("stop");
  expect(await contents(broker)).toEqual([]);
  expect([await decide(broker, false), await contents(broker)]).toEqual([undefined, ["a", "b"]]);
});

test("a branch is prepared on one connection, and listed and decided on another of the same user", async () => {
  const { broker: first, transaction } = await working();
  const ask = async (broker, { coordinator }, ...command) => {
    const { answers } = coordinator.ask(...command);
    await broker.run();
    return answers[0].xids ?? verdict(answers[0]);
  };
  expect(await ask(first, transaction, "prepare", transaction.id, "branch")).toBe("accepted");
  expect(await transaction.commit()).toBe("amqp:transaction:unknown-id");

  const broker = await first.restart("power cut");
  const stranger = await beginTransaction(broker, broker.session({ user: "stranger" }));
  expect(await ask(broker, stranger, "recover")).toEqual([]);
  expect(await ask(broker, stranger, "decide", "branch", true)).toBe("amqp:not-found");
  const owner = await beginTransaction(broker, broker.session({ user: CLERK.name }));
  expect([await ask(broker, owner, "recover"), await ask(broker, owner, "recover", "branch")]).toEqual([
    ["branch"],
    [],
  ]);
  expect(await ask(broker, owner, "decide", "branch", true)).toBe("accepted");
  expect(await contents(broker)).toEqual(["b"]);
  expect(await ask(broker, owner, "prepare", owner.id, "x".repeat(513))).toBe("amqp:invalid-field");
  expect(await ask(broker, owner, "recover")).toEqual([]);
});
