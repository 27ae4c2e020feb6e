// A broker with as much of everything as an operator may meet, and every operation to be timed on it.

import { type Connection, connect } from "../src/client/index.ts";
import type { InputOf, Manage, OperationName } from "../src/management/table/index.ts";
import type { BrokerProcess } from "../test/support/broker-process.ts";
import { moveMessages } from "./move-messages.ts";

export interface SceneSize {
  readonly queues: number;
  readonly messages: number;
}

/** The note says what sets it apart from other steps of the same operation. */
export type Step = { [Name in OperationName]: [Name, InputOf<Name>, note?: string] }[OperationName];

/** How many there are of subscriptions and of consumers to a connection, and how many times that of dead and scheduled messages. */
const [MANY, TIMES] = [1000, 100];
const confirm = true;

export async function buildScene(broker: BrokerProcess, manage: Manage, size: SceneSize, cpu: number) {
  const login = { user: broker.user, password: broker.password, reconnectAttempts: 0 };
  const open = (i: number) => connect(`amqp://127.0.0.1:${broker.ports.amqp}`, { ...login, clientId: `bench-${i}` });
  const clients = await Promise.all(Array.from({ length: Math.ceil(size.queues / MANY) }, (_, i) => open(i)));
  const client = clients[0]!;
  const each = (count: number, act: (i: number) => unknown) =>
    Promise.all(Array.from({ length: count }, (_, i) => act(i)));
  const fill = (address: string, count: number, more = {}) =>
    moveMessages(broker, { address, count, consumers: 0, ...more }, cpu);
  const holders = await Promise.all(clients.map((one) => one.session({ acknowledge: "individual" })));
  const turnOf = (i: number) => i % clients.length;

  await manage("queue.create", { name: "overflowing", settings: { maxMessages: 1, whenFull: "remove-oldest" } });
  await manage("queue.create", { name: "ordered", settings: { maxAttempts: 1 } });
  await fill("large", size.messages);
  await fill("overflowing", MANY * TIMES + 1);
  await manage("queue.update", { name: "overflowing", unset: ["maxMessages", "whenFull"] });
  await fill("later", MANY * TIMES, { dueAt: Date.now() + 86_400_000 });
  await each(size.queues, (i) => clients[turnOf(i)]!.send(`queue.${i}`, "x"));
  await each(size.queues, (i) => holders[turnOf(i)]!.consumer(`queue.${i}`));
  await each(MANY, async (i) =>
    (await client.consumer("/topic/news", { subscription: `s${i}`, durable: true })).close(),
  );
  await each(TIMES, () => client.send("/topic/news", "x"));
  await each(2 * MANY, (i) => client.send("ordered", { text: "x", unitOfOrder: `unit ${i}` }));
  const failing = await holders[0]!.consumer("ordered");
  for (let i = 0; i < 2 * MANY; i++) (await failing.receive())!.fail();
  await failing.close();
  for (const xid of ["to-commit", "to-roll-back"]) await prepare(client, xid);
  return { [Symbol.asyncDispose]: async () => void (await Promise.all(clients.map((one) => one.close()))) };
}

async function prepare(client: Connection, xid: string): Promise<void> {
  const session = await client.xaSession();
  await session.resource.start(xid);
  await Promise.all(Array.from({ length: MANY }, () => session.send("pending", "x")));
  await session.resource.end(xid);
  await session.resource.prepare(xid);
}

export const STOPPING_STEPS: Step[] = [
  ["queue.pause", { all: true }, "all"],
  ["queue.resume", { all: true }, "all"],
  ["broker.pause", {}],
  ["broker.resume", {}, "after that"],
];

/**
 * Every operation but those whose purpose is to stop delivery. The steps of one array are timed together,
 * since the first would keep a bystander from connecting.
 */
export async function* stepsOn(manage: Manage, { messages }: SceneSize): AsyncGenerator<Step[]> {
  const queue = "large";
  const refs = async (limit: number) => (await manage("message.list", { queue, limit })).items.map(({ ref }) => ref);
  const last = `seq = ${messages - 1}`;
  const { id } = (await manage("connection.list", { search: "bench-0" })).items[0]!;
  const reads: Step[] = [
    ["broker.show", {}],
    ["broker.history", {}],
    ["queue.settings", {}],
    ["topic.settings", {}],
    ["object.attributes", { type: "factory" }],
    ["service.list", {}],
    ["service.show", { name: "amqp" }],
    ["setting.list", {}],
    ["queue.list", {}],
    ["queue.list", { sort: "messages", limit: 1000 }, "the fullest 1,000"],
    ["queue.show", { name: queue }],
    ["topic.list", {}],
    ["topic.show", { name: "news" }],
    ["subscription.list", {}],
    ["subscription.show", { id: "s0" }],
    ["connection.list", {}],
    ["connection.show", { id }],
    ["consumer.list", {}],
    ["transaction.list", {}],
    ["transaction.show", { id: "to-commit" }],
    ["message.list", { queue }],
    ["message.list", { queue, selector: last }, "one page of a search"],
    ["message.show", { queue, ref: (await refs(1))[0]! }],
    ["scheduled.list", { queue: "later" }],
    ["parked.list", { queue: "ordered" }],
    ["why", { queue }],
    ["why", { queue: "news" }, "a topic"],
    ["trace", { id: "ID:absent" }],
    ["trace", { id: "ID:load0" }, "an id that all messages have"],
  ];
  for (const step of reads) yield [step];
  yield [
    ["broker.quiesce", {}],
    ["broker.resume", {}],
  ];
  yield [
    ["service.quiesce", { name: "stomp" }],
    ["service.pause", { name: "stomp" }],
    ["service.resume", { name: "stomp" }],
  ];
  yield [["message.move", { queue, refs: await refs(1000), to: "queue.1", confirm }, "1,000 by their refs"]];
  yield [["message.delete", { queue, refs: await refs(1000), confirm }, "1,000 by their refs"]];
  const changes: Step[] = [
    ["service.update", { name: "stomp", maxConnections: 10 }],
    ["setting.set", { settings: { "delivery.maxAttempts": 5 } }],
    ["broker.reload", {}],
    ["queue.create", { name: "target" }],
    ["queue.update", { name: queue, settings: { maxAttempts: 3 } }],
    ["queue.pause", { name: queue }],
    ["queue.resume", { name: queue }],
    ["topic.create", { name: "other" }],
    ["topic.update", { name: "news", settings: { maxAttempts: 3 } }],
    ["topic.pause", { name: "news" }],
    ["topic.resume", { name: "news" }],
    ["message.send", { address: "target", body: "x" }],
    ["message.delete", { queue, selector: last, confirm }, "the last, by selector"],
    ["message.move", { queue, all: true, to: "target", confirm }, "all"],
    ["message.replay", { all: true, confirm }, "100,000"],
    ["scheduled.cancel", { queue: "later", all: true, confirm }, "100,000"],
    ["parked.skip", { queue: "ordered", unit: "unit 0", confirm }],
    ["parked.retry", { queue: "ordered" }, "2,000"],
    ["transaction.commit", { id: "to-commit", confirm }],
    ["transaction.rollback", { id: "to-roll-back", confirm }],
    ["subscription.purge", { id: "s0", confirm }],
    ["subscription.delete", { id: "s0", confirm }],
    ["topic.purge", { name: "news", confirm }, "1,000 subscriptions"],
    ["topic.delete", { name: "news", confirm }, "1,000 subscriptions"],
    ["queue.purge", { name: "target", confirm }, "all"],
    ["queue.delete", { name: "overflowing", confirm }, "100,000"],
    ["broker.compact", {}],
    ["consumer.close", { id: `${id}.1`, confirm }],
    ["connection.close", { id, confirm }, "with 1,000 consumers"],
    ["user.add", { name: "u", password: "secret" }],
    ["user.update", { name: "u", join: ["g"] }],
    ["user.list", {}],
    ["user.remove", { name: "u", confirm }],
    ["subscription.create", { topic: "other", name: "made", clientId: "absent" }],
    ["remote.add", { name: "r", url: `${(await manage("service.show", { name: "amqp" })).url}/far` }],
    ["remote.update", { name: "r", settings: { quality: "at-least-once" } }],
    ...(["show", "pause", "resume", "retry"] as const).map((verb): Step => [`remote.${verb}`, { name: "r" }]),
    ["remote.list", {}],
    ["remote.remove", { name: "r", confirm }],
    ["bridge.add", { name: "b", source: "/topic/bridged", target: "bridged" }],
    ["bridge.update", { name: "b", settings: { selector: "n = 1" } }],
    ...(["show", "pause", "resume", "retry"] as const).map((verb): Step => [`bridge.${verb}`, { name: "b" }]),
    ["bridge.list", {}],
    ["bridge.remove", { name: "b", confirm }],
    ["object.add", { type: "queue", name: "o", attributes: { name: queue } }],
    ["object.update", { name: "o", attributes: { name: "target" } }],
    ["object.show", { name: "o" }],
    ["object.lookup", { name: "o" }],
    ["object.export", {}],
    ["object.list", {}],
    ["object.remove", { name: "o", confirm }],
    ["audit.list", {}],
  ];
  for (const step of changes) yield [step];
}
