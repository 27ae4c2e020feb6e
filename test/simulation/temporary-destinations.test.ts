// Destinations that belong to one connection.

import { expect, test } from "vitest";
import { scalar } from "../../src/amqp/values.ts";
import { message } from "./messages.ts";
import { manage, refusalOf } from "./operator.ts";
import { consumer, producer, settle, verdict } from "./scenes.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { described, source } from "./sources.ts";

const POLICIES = { "on close": 0x2b, "on no links": 0x2c, "on no messages": 0x2d, "on no links or messages": 0x2e };

async function withTemporary(kind = "queue", policy: keyof typeof POLICIES = "on close") {
  const broker = await SimulatedBroker.start();
  const dynamicNodeProperties = new Map([
    ["lifetime-policy", described(scalar("ulong", BigInt(POLICIES[policy])), [])],
  ]);
  const maker = await producer(broker, { dynamic: true, capabilities: [`temporary-${kind}`], dynamicNodeProperties });
  return { broker, maker, session: maker.session, address: maker.attached.target.address };
}

async function verdictOfASend(broker: SimulatedBroker, to: string) {
  return verdict((await broker.send({}, message("reply", { fields: { to } })))[0]);
}

test.each(["queue", "topic"])("A22, A24: anyone sends to a temporary %s, and only its maker consumes", async (kind) => {
  const { broker, session, address } = await withTemporary(kind);
  const [own, second] = [session.receiver(address, 5), session.receiver(address, 5)];
  const stranger = await consumer(broker, address);
  await broker.send(address, message("reply"));
  await broker.run();
  expect(address).toMatch(/^\$temp\./);
  expect([...own.bodies, ...second.bodies]).toEqual(kind === "queue" ? ["reply"] : ["reply", "reply"]);
  expect([stranger.attached.source, stranger.detached.closed]).toEqual([undefined, true]);
});

test("A22: a dynamic source makes a queue too, each with a name of its own", async () => {
  const broker = await SimulatedBroker.start();
  const [one, other] = [await consumer(broker, { dynamic: true }), await consumer(broker, { dynamic: true })];
  await broker.send(one.attached.source.address, message("reply"));
  await broker.run();
  expect([one.bodies, other.bodies]).toEqual([["reply"], []]);
});

test.each([
  ["its link", ({ maker }) => maker.detach()],
  ["its session", ({ session }) => session.send({ kind: "end" })],
  ["its connection", ({ session }) => session.peer.vanish()],
])("A23, A24: it ends with %s, other links are closed, and a late reply finds nothing", async (_, end) => {
  const state = await withTemporary();
  const { broker, address } = state;
  const replier = await producer(broker, address);
  await broker.send(address, message("unread"));
  end(state);
  await broker.run();
  expect([replier.condition, (await producer(broker, address)).condition]).toEqual([
    "amqp:resource-deleted",
    "amqp:not-found",
  ]);
  expect(await verdictOfASend(broker, address)).toBe("amqp:not-found");
  expect([broker.core.store.tables.rowCount, broker.core.router.discards.get("destination-deleted")]).toEqual([0, 1]);
});

test.each([
  ["on no links", [true, true, false]],
  ["on no links or messages", [true, true, false]],
  ["on no messages", [true, false, false]],
] as const)("A23: delete %s", async (policy, expected) => {
  const { broker, maker, session, address } = await withTemporary("queue", policy);
  const receiver = session.receiver(address, 5);
  await broker.send(address, message("a"));
  const alive = [];
  for (const step of [() => maker.detach(), () => settle(broker, receiver, "a"), () => receiver.detach()]) {
    await step();
    await broker.run(2000);
    const visitor = await producer(broker, address);
    alive.push(visitor.condition === undefined);
    await broker.leave(visitor.session.peer);
  }
  expect(alive).toEqual(expected);
});

test("A23: whatever its policy, it ends with its connection", async () => {
  const { broker, session, address } = await withTemporary("queue", "on no links or messages");
  const replier = await producer(broker, address);
  await broker.send(address, message("unread"));
  await broker.leave(session.peer);
  await broker.run();
  expect(replier.condition).toBe("amqp:resource-deleted");
});

test("it is never stored, and its name is not used again after a restart", async () => {
  const { broker, address } = await withTemporary();
  await broker.send(address, message("persistent"));
  const again = await broker.restart("kill");
  await producer(again, { dynamic: true });
  expect([again.core.store.tables.rowCount, await verdictOfASend(again, address)]).toEqual([0, "amqp:not-found"]);
});

test("B131: not even its maker subscribes to it durably", async () => {
  const { broker, session, address } = await withTemporary("topic");
  const subscriber = session.receiver(source(address, { durable: true }));
  await broker.run();
  expect(subscriber.detached.error.description).toContain("cannot be durable");
});

test("B132, B196: an operator sees it on request and may purge it, but cannot delete it or make it last", async () => {
  const { broker, address: name } = await withTemporary();
  await broker.send(name, message("reply"));
  const listed = async (input) => (await manage(broker, "queue.list", { search: name, ...input })).items;
  expect([await listed({}), await listed({ temporary: true })]).toMatchObject([[], [{ name, origin: "temporary" }]]);
  expect(await refusalOf(broker, "queue.delete", { name })).toMatch(/^REFUSED.*connection close/);
  for (const verb of ["create", "update"])
    expect(await refusalOf(broker, `queue.${verb}`, { name, settings: { maxMessages: 1 } })).toContain("$temp.");
  expect((await manage(broker, "queue.purge", { name })).count).toBe(1);
});
