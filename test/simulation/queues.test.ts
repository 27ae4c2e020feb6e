// Queues, topics, outcomes and delivery counts.

import { expect, test } from "vitest";
import { scalar } from "../../src/amqp/values.ts";
import { message } from "./messages.ts";
import { DMQ, FAILED, rowsLeft, summary } from "./scenes.ts";
import { SimulatedBroker } from "./simulated-broker.ts";

async function holding(bodies: string[], credit = bodies.length, settings = {}) {
  const broker = await SimulatedBroker.start({ settings });
  await broker.send("q", ...bodies.map((body) => message(body)));
  const receiver = broker.session().receiver("q", credit);
  await broker.run();
  return { broker, receiver };
}

test("competing consumers take turns, and each message goes to one", async () => {
  const broker = await SimulatedBroker.start();
  const receivers = [9, 9, 1].map((credit) => broker.session().receiver("q", credit));
  await broker.send("q", ...[..."abcdefg"].map((body) => message(body)));
  await broker.run();
  expect(receivers.map(({ bodies }) => bodies.join(""))).toEqual(["adf", "beg", "c"]);
});

test.each([1, 4])("when %i of 7 waiting consumers have left, the others keep their turns", async (leaving) => {
  const broker = await SimulatedBroker.start();
  const [first, ...others] = Array.from({ length: 7 }, () => broker.session().receiver("q", 9));
  await broker.run();
  for (const receiver of others.splice(0, leaving)) receiver.detach();
  await broker.run();
  const staying = [first, ...others];
  await broker.send("q", ...[...staying, ...staying].map((_, i) => message(`${i}`)));
  await broker.run();
  expect(staying.map(({ bodies }) => bodies)).toEqual(staying.map((_, i) => [`${i}`, `${i + staying.length}`]));
});

test("a persistent message is neither confirmed nor delivered before it is stored, nor overtaken meanwhile", async () => {
  const broker = await SimulatedBroker.start();
  const [sender, receiver] = [broker.session().sender("q"), broker.session().receiver("q", 5)];
  await broker.run();
  const { answers } = sender.send(message("persistent"));
  sender.send(message("transient", { durable: false }));
  await broker.run(0);
  expect([answers, receiver.bodies]).toEqual([[], []]);
  await broker.run();
  expect([answers.length, receiver.bodies]).toEqual([1, ["persistent", "transient"]]);
});

test.each([
  [{ kind: "accepted" }, ["b:0"]],
  [{ kind: "released" }, ["a:0", "b:0"]],
  [{ kind: "modified" }, ["a:0", "b:0"]],
  [FAILED, ["a:1", "b:0"]],
  [null, ["a:1", "b:0"]],
])("A52: after the outcome %j the queue holds %j, also after a restart", async (state, expected) => {
  for (const restart of [false, true]) {
    const { broker, receiver } = await holding(["a", "b"], 1);
    receiver.session.send({
      kind: "disposition",
      isReceiver: true,
      first: 0,
      settled: true,
      state: state ?? undefined,
    });
    expect(summary(await (restart ? await broker.restart("stop") : broker).drain("q"))).toEqual(expected);
  }
});

test("A52: a message that is settled with no outcome gets the default that its source names", async () => {
  const broker = await SimulatedBroker.start();
  await broker.send("q", message("a"));
  const receiver = broker.session().receiver({ address: "q", defaultOutcome: { kind: "released" } }, 1);
  await broker.run();
  receiver.session.send({ kind: "disposition", isReceiver: true, first: 0, settled: true });
  expect(summary(await broker.drain("q"))).toEqual(["a:0"]);
});

test("F27: returned messages go back to their places, ahead of what follows", async () => {
  const { broker, receiver } = await holding([..."abcde"], 4);
  for (const index of [3, 0, 2]) receiver.settle(receiver.messages[index], FAILED);
  receiver.grant(9);
  await broker.run();
  expect(summary(receiver.messages.slice(4))).toEqual(["a:1", "c:1", "d:1", "e:0"]);
});

test("A48: an unsettled outcome is answered only once it is stored", async () => {
  const { broker, receiver } = await holding(["a"]);
  const [{ answers }] = receiver.messages;
  receiver.settle(receiver.messages[0], { kind: "accepted" }, false);
  await broker.clock.run(50, () => answers.length > 0);
  expect(answers).toEqual([{ kind: "accepted" }]);
  expect(await (await broker.restart("power cut")).drain("q")).toEqual([]);
});

test("the answer to a close means that the acknowledgements before it are stored", async () => {
  const { broker, receiver } = await holding(["a"]);
  receiver.settle(receiver.messages[0]);
  await broker.leave(receiver.session.peer);
  expect(await (await broker.restart("power cut")).drain("q")).toEqual([]);
});

test("A52: a message that is undeliverable here goes to another consumer, and holds up nothing", async () => {
  const { broker, receiver } = await holding(["a", "b"], 1);
  receiver.settle(receiver.messages[0], { kind: "modified", undeliverableHere: true });
  receiver.grant(5, { drain: true });
  await broker.run();
  expect([receiver.bodies, receiver.frames.at(-1).drain]).toEqual([["a", "b"], true]);
  expect(summary(await broker.drain("q"))).toEqual(["a:0"]);
});

test.each([5, 900_000])("A53: the annotations of a modified outcome stay with a message of %i bytes", async (size) => {
  const broker = await SimulatedBroker.start();
  await broker.send("q", message("x".repeat(size), { annotations: { kept: "old", changed: "old" } }), message("next"));
  const receiver = broker.session().receiver("q", 1);
  await broker.run();
  receiver.settle(receiver.messages[0], { ...FAILED, messageAnnotations: new Map([["changed", "new"]]) });
  const [first, second] = await (await broker.restart("stop")).drain("q");
  expect(first).toMatchObject({ annotations: { kept: "old", changed: "new" }, deliveryCount: 1 });
  expect([first.bare.equals(receiver.messages[0].bare), second.body]).toEqual([true, "next"]);
});

test.each([
  ["detaches", ({ receiver }) => receiver.detach(), "a:0"],
  ["ends its session", ({ receiver }) => receiver.session.send({ kind: "end" }), "a:0"],
  ["closes", ({ receiver }) => receiver.session.peer.send({ kind: "close" }), "a:0"],
  ["vanishes", ({ receiver }) => receiver.session.peer.vanish(), "a:1"],
])("A54, A55: when a consumer %s, its message comes back", async (_, leave, expected) => {
  const state = await holding(["a"]);
  leave(state);
  expect(summary(await state.broker.drain("q"))).toEqual([expected]);
});

test("A54: a release that comes after the detach leaves the message with its next consumer", async () => {
  const { broker, receiver } = await holding(["a"]);
  receiver.detach();
  const next = receiver.session.receiver("q", 9);
  await broker.run();
  receiver.settle(receiver.messages[0], { kind: "released" });
  await broker.run();
  expect([summary(next.messages), receiver.session.peer.ended]).toEqual([["a:0"], false]);
});

test("after a clean stop only the messages that were out are marked, and after a crash all that may have been", async () => {
  const bodies = Array.from({ length: 100 }, (_, i) => `${i}`);
  const marked = async (how) => {
    const { broker } = await holding(bodies, 2);
    const twiceRestarted = await (await broker.restart(how)).restart("stop");
    return (await twiceRestarted.drain("q")).filter(({ deliveryCount }) => deliveryCount === 1).map(({ body }) => body);
  };
  expect(await marked("stop")).toEqual(["0", "1"]);
  const afterCrash = await marked("power cut");
  expect(afterCrash.slice(0, 2)).toEqual(["0", "1"]);
  expect(afterCrash.length).toBeLessThan(20);
});

test("F24: failures are remembered through a crash, and the fifth in all moves the message", async () => {
  let { broker, receiver } = await holding(["poison"], 100, { delivery: { maxAttempts: 5 } });
  const fail = async (times) => {
    for (let i = 0; i < times; i++) {
      receiver.settle(receiver.messages.at(-1), FAILED);
      await broker.run();
    }
  };
  await fail(3);
  broker = await broker.restart("power cut");
  receiver = broker.session().receiver("q", 100);
  await broker.run();
  await fail(2);
  expect(summary(receiver.messages)).toEqual(["poison:3", "poison:4"]);
  expect(await broker.drain(DMQ)).toMatchObject([
    { body: "poison", properties: { JMS_SUN_DMQ_DELIVERY_COUNT: scalar("int", 5) } },
  ]);
});

test.each([5, 900_000])(
  "a rejected message of %i bytes moves to the dead message queue, with the reason and no expiry",
  async (size) => {
    const first = await SimulatedBroker.start();
    const fields = { messageId: "ID:1", absoluteExpiryTime: scalar("timestamp", BigInt(first.clock.now() + 10_000)) };
    await first.send(
      "q",
      message("x".repeat(size), { ttl: 10_000, fields, properties: { own: scalar("long", 2n ** 60n + 1n) } }),
    );
    const broker = await first.restart("stop");
    const receiver = broker.session().receiver("q", 1);
    await broker.run();
    receiver.settle(receiver.messages[0], {
      kind: "rejected",
      error: { condition: "app:bad", description: "No such order" },
    });
    await broker.run(20_000);

    const again = await broker.restart("power cut");
    const [dead] = await again.drain(DMQ);
    expect([dead.body.length, dead.ttl, await again.drain("q")]).toEqual([size, undefined, []]);
    expect(dead.fields).toMatchObject({ messageId: "ID:1", absoluteExpiryTime: null });
    expect(dead.properties).toMatchObject({
      own: scalar("long", 2n ** 60n + 1n),
      JMS_SUN_DMQ_UNDELIVERED_REASON: "UNDELIVERABLE",
      JMS_SUN_DMQ_UNDELIVERED_EXCEPTION: "No such order",
      JMS_WAYBILL_DMQ_DESTINATION: "/queue/q",
    });
    expect(rowsLeft(again)).toBe(0);
  },
);

test("the dead message queue keeps a message however often it fails there", async () => {
  const { broker, receiver } = await holding(["a"], 1, { delivery: { maxAttempts: 1 } });
  receiver.settle(receiver.messages[0], FAILED);
  const operator = broker.session().receiver(DMQ, 10);
  for (let i = 0; i < 3; i++) {
    await broker.run();
    operator.settle(operator.messages[i], FAILED);
  }
  await broker.run();
  expect(summary(operator.messages)).toEqual(["a:0", "a:1", "a:2", "a:3"]);
});

test("A73: an expired message is dropped and counted, and a live one carries what is left of its ttl", async () => {
  const broker = await SimulatedBroker.start();
  await broker.send("q", message("brief", { ttl: 1000 }), message("lasting", { ttl: 10_000 }));
  await broker.run(4000);
  const again = await broker.restart("power cut");
  const received = await again.drain("q");
  expect(received).toMatchObject([{ body: "lasting", ttl: expect.closeTo(6000, -2) }]);
});

test("only persistent messages outlive a restart", async () => {
  const broker = await SimulatedBroker.start();
  await broker.send("q", message("a"), message("b", { durable: false }), message("c"));
  expect(summary(await (await broker.restart("stop")).drain("q"))).toEqual(["a:0", "c:0"]);
});

test("A50: a topic gives each message to those who are subscribed when it arrives", async () => {
  const broker = await SimulatedBroker.start();
  expect(await broker.send("/topic/t", message("unheard"))).toEqual([{ kind: "accepted" }]);
  const early = broker.session().receiver({ address: "t", capabilities: ["topic"] }, 9);
  await broker.send("/topic/t", message("a"));
  const late = broker.session().receiver("t", 9);
  await broker.send("t", message("b"));
  expect([early.bodies, late.bodies]).toEqual([["a", "b"], ["b"]]);
  expect(broker.core.router.discards.get("no-subscriber")).toBe(1);
});

test("A16, A17: a queue and a topic may share a name, which alone then means the queue", async () => {
  const broker = await SimulatedBroker.start();
  const subscriber = broker.session().receiver("/topic/x", 9);
  await broker.send({ address: "x", capabilities: ["queue"] }, message("a"));
  await broker.send("x", message("b"));
  expect([subscriber.bodies, summary(await broker.drain("/queue/x"))]).toEqual([[], ["a:0", "b:0"]]);
});

test("F38: a subscriber that stops reading holds up no other, and misses nothing", async () => {
  const broker = await SimulatedBroker.start({ settings: { store: { cacheSize: "8MiB" } } });
  const [quick, slow] = [0, 1].map(() => broker.session().receiver("/topic/t", 2 ** 20, { senderSettleMode: 1 }));
  await broker.run();
  slow.session.peer.stopReading();
  const bodies = Array.from({ length: 400 }, (_, i) => `${i}`.padEnd(50_000));
  await broker.send("/topic/t", ...bodies.map((body) => message(body)));
  await broker.run(500);
  expect([quick.messages.length, slow.messages.length]).toEqual([400, 0]);
  expect(broker.disk.usedBytes(/spill/)).toBeGreaterThan(10e6);
  slow.session.peer.readAgain();
  await broker.run(500);
  expect(slow.bodies.map(Number)).toEqual([...bodies.keys()]);
});

test("no more destinations are made than the limit allows", async () => {
  const broker = await SimulatedBroker.start({ settings: { limits: { maxDestinations: 2 } } });
  const session = broker.session();
  const links = ["a", "/topic/b", "c", "a"].map((address) => session.sender(address));
  await broker.run();
  expect(links.map(({ detached }) => detached?.error.condition)).toEqual([
    undefined,
    undefined,
    "amqp:resource-limit-exceeded",
    undefined,
  ]);
});

test("A53: annotations that would take a message past the decoder's limits are left out", async () => {
  const nulls = { type: "array", of: "null", descriptors: [], items: new Array(40_000).fill(null) };
  const broker = await SimulatedBroker.start();
  await broker.send("q", message("a", { annotations: { first: nulls } }));
  const receiver = broker.session().receiver("q", 1);
  await broker.run();
  receiver.settle(receiver.messages[0], { ...FAILED, messageAnnotations: new Map([["second", nulls]]) });
  const drained = await broker.drain("q");
  expect([summary(drained), Object.keys(drained[0].annotations)]).toEqual([["a:1"], ["first"]]);
});
