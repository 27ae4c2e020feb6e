// Attaching, flow control and transfers, as a client sees them on the wire.

import fc from "fast-check";
import { expect, test } from "vitest";
import { Descriptor } from "../../src/amqp/descriptors.ts";
import { map, scalar, symbol } from "../../src/amqp/values.ts";
import { message, section } from "./messages.ts";
import { ACCEPTED, LIMIT_EXCEEDED, numbered } from "./scenes.ts";
import { SimulatedBroker } from "./simulated-broker.ts";

const kinds = (link) => link.frames.map(({ kind }) => kind);

async function opened(open = {}, settings = {}) {
  const broker = await SimulatedBroker.start({ settings });
  const session = broker.session(open);
  await broker.run();
  return { broker, session };
}

test.each([
  ["a*", "amqp:invalid-field"],
  ["a\nb", "amqp:invalid-field"],
  ["/queue/", "amqp:invalid-field"],
  ["x".repeat(1025), "amqp:invalid-field"],
  ["mq.other", "amqp:not-found"],
])(
  "A13: a link to %j is refused with a null terminus and a detach, and the session lives on",
  async (address, condition) => {
    const { broker, session } = await opened();
    const sender = session.sender(address, { senderSettleMode: 0, receiverSettleMode: 1 });
    const receiver = session.receiver(address, 5);
    sender.send(message("dropped"));
    await broker.run();
    for (const link of [sender, receiver]) {
      expect(link.frames).toMatchObject([{ kind: "attach" }, { kind: "detach", closed: true, error: { condition } }]);
      link.detach();
    }
    expect([sender.attached.target, receiver.attached.source]).toEqual([undefined, undefined]);
    expect(sender.attached).toMatchObject({ senderSettleMode: 0, receiverSettleMode: 1 });
    const good = session.sender("q");
    await broker.run();
    expect([good.attached.handle, good.credit]).toEqual([expect.toBeOneOf([0, 1]), 2000]);
  },
);

test.each(["__proto__", "../x", "'; DROP TABLE q; --", "注文 1"])("F45: %j is only a name", async (name) => {
  const broker = await SimulatedBroker.start();
  await broker.send(name, message("m"));
  expect(await (await broker.restart("power cut")).drain(name)).toMatchObject([{ body: "m" }]);
});

test("A14: the broker numbers its own channels and handles, within the client's limits", async () => {
  const broker = await SimulatedBroker.start();
  const peer = broker.connect({ channelMax: 0 });
  const source = { kind: "source", address: "q" };
  peer.send({ kind: "begin", nextOutgoingId: 0, incomingWindow: 9, outgoingWindow: 9, handleMax: 0 }, 7);
  peer.send({ kind: "attach", name: "in", handle: 5, isReceiver: true, source }, 7);
  await broker.run();
  expect(peer.frames.slice(-2)).toMatchObject([
    { kind: "begin", channel: 0, remoteChannel: 7 },
    { kind: "attach", channel: 0, handle: 0, name: "in", isReceiver: false, source, initialDeliveryCount: 0 },
  ]);
  peer.send({ kind: "attach", name: "one too many", handle: 6, isReceiver: true, source }, 7);
  await broker.run();
  expect(peer.error.condition).toBe(LIMIT_EXCEEDED);
});

test("A21: one name serves a link each way, and no delivery is offered for resumption", async () => {
  const { broker, session } = await opened();
  const [sender, receiver] = [session.sender("q", { name: "same" }), session.receiver("q", 1, { name: "same" })];
  await broker.run();
  sender.send(message("m"));
  await broker.run();
  receiver.detach(false);
  const again = session.receiver("q", 1, {
    name: "same",
    unsettled: map([[session.peer.of("transfer")[0].tag, null]]),
  });
  await broker.run();
  expect([again.attached.unsettled, again.bodies, again.frames.at(-1).resume]).toEqual([undefined, ["m"], undefined]);
});

test("A19, A20: a detach is answered in kind, after the outcomes that the link is owed", async () => {
  const { broker, session } = await opened();
  const sender = session.sender("q");
  await broker.run();
  sender.send(message("m"));
  sender.detach(false);
  await broker.run();
  expect(session.peer.frames.slice(-2)).toMatchObject([{ kind: "disposition" }, { kind: "detach", closed: false }]);
});

test("F36, A36: credit is absolute, counts deliveries on their way, and is never exceeded", async () => {
  const { broker, session } = await opened();
  await broker.send("q", ...numbered(10));
  const receiver = session.receiver("q");
  const after = async (credit, fields = {}) => {
    receiver.grant(credit, fields);
    await broker.run();
    return receiver.messages.length;
  };
  expect([await after(0), await after(1), await after(3)]).toEqual([0, 1, 4]);
  expect([await after(2, { deliveryCount: 0 }), await after(5, { deliveryCount: 0 })]).toEqual([4, 5]);
  expect(await after(2 ** 32 - 1)).toBe(10);
});

test("F36, A37, A44: a tiny window and tiny frames stop a message in the middle, and it resumes whole", async () => {
  const broker = await SimulatedBroker.start();
  const sent = [message(Buffer.alloc(700_000, "large")), message(Buffer.alloc(2000, "small"))];
  await broker.send("q", ...sent);
  const session = broker.connect({ maxFrameSize: 512 }).begin({ incomingWindow: 3 });
  const receiver = session.receiver("q", 10);
  for (let allowed = 3; receiver.messages.length < 2; allowed += 3) {
    await broker.run(5);
    expect(session.framesReceived).toBeLessThanOrEqual(allowed);
    session.send({ kind: "flow", ...session.windows });
  }
  expect(receiver.messages.map(({ bytes }, i) => bytes.equals(sent[i]))).toEqual([true, true]);
  expect(Math.max(...receiver.frames.map(({ size }) => size))).toBe(512);
});

test("A39, A40: a drain waits for messages on disk, and is answered after them even when they use up the credit", async () => {
  const first = await SimulatedBroker.start();
  await first.send("q", ...numbered(3));
  const broker = await first.restart("stop");
  const receiver = broker.session().receiver("q");
  for (const credit of [2, 5, 1]) {
    receiver.grant(credit, { drain: true });
    await broker.run();
  }
  expect(kinds(receiver)).toEqual(["attach", "transfer", "transfer", "flow", "transfer", "flow", "flow"]);
  expect(
    receiver.session.peer.of("flow").map(({ deliveryCount, linkCredit, drain }) => [deliveryCount, linkCredit, drain]),
  ).toEqual([
    [2, 0, true],
    [7, 0, true],
    [8, 0, true],
  ]);
});

test("A38, A41: echo is answered with a complete flow, for a link and for a session", async () => {
  const { broker, session } = await opened();
  session.receiver("q").grant(7, { echo: true });
  session.send({ kind: "flow", ...session.windows, echo: true });
  await broker.run();
  const [forLink, forSession] = session.peer.of("flow");
  expect(forLink).toMatchObject({ nextIncomingId: 0, nextOutgoingId: 0, handle: 0, deliveryCount: 0, linkCredit: 7 });
  expect([forSession.handle, forSession.nextIncomingId, forLink.echo, forSession.echo]).toEqual([
    undefined,
    0,
    undefined,
    undefined,
  ]);
});

test("F30, A35: ids and counts that start just under 2^32 wrap without harm", async () => {
  const broker = await SimulatedBroker.start();
  const session = Object.assign(broker.connect().begin({ nextOutgoingId: 2 ** 32 - 3 }), {
    nextDeliveryId: 2 ** 32 - 3,
  });
  const sender = session.sender("q", { initialDeliveryCount: 2 ** 32 - 3 });
  await broker.run();
  const deliveries = numbered(1000).map((bytes) => sender.send(bytes));
  await broker.run();
  expect(deliveries.map(({ answers }) => answers)).toEqual(deliveries.map(() => [ACCEPTED]));
  expect(sender.frames.at(-1)).toMatchObject({ kind: "flow", nextIncomingId: 997, deliveryCount: 997 });
  expect((await broker.drain("q")).map(({ body }) => Number(body))).toEqual([...deliveries.keys()]);
});

test("F37, A48: one held delivery stalls nothing, and a huge range costs only what is held", async () => {
  const { broker, session } = await opened();
  const receiver = session.receiver("q", 2 ** 20);
  await broker.send("q", message("held"));
  for (let round = 0; round < 40; round++) {
    await broker.send("q", ...numbered(1000, { durable: false }));
    const first = receiver.messages.length - 1000;
    session.send({ kind: "disposition", isReceiver: true, first, last: first + 999, settled: true, state: ACCEPTED });
  }
  expect(receiver.messages).toHaveLength(40_001);
  session.send({
    kind: "disposition",
    isReceiver: true,
    first: 0,
    last: 2 ** 32 - 1,
    settled: true,
    state: { kind: "released" },
  });
  await broker.run();
  expect(receiver.bodies.slice(40_001)).toEqual(["held"]);
});

test("A37: the broker reopens its own window unprompted", async () => {
  const { broker, session } = await opened();
  const sender = session.sender("q");
  await broker.run();
  const { incomingWindow } = session.peer.of("begin")[0];
  sender.send(message(Buffer.alloc(incomingWindow)), {}, 1);
  await broker.run();
  const { nextIncomingId } = session.peer.of("flow").at(-1);
  expect(nextIncomingId + incomingWindow).toBeGreaterThan(session.nextOutgoingId);
});

test("A43: delivery ids are consecutive across the links of a session, and each has a tag and a format", async () => {
  const { broker, session } = await opened();
  for (const senderSettleMode of [0, 1]) session.receiver("/topic/t", 9, { senderSettleMode });
  await broker.send("/topic/t", ...numbered(3));
  await broker.run();
  const tag = expect.toSatisfy(({ length }) => length <= 32);
  expect(session.peer.of("transfer")).toMatchObject(
    [0, 1, 2, 3, 4, 5].map((deliveryId) => ({ deliveryId, tag, format: 0 })),
  );
});

test.each([0, 1, 2])("A44: a message is settled if its frame %i of three says so", async (settling) => {
  const { broker, session } = await opened();
  const sender = session.sender("q");
  await broker.run();
  const { id, answers } = sender.beginSending();
  for (const [i, part] of [message("m"), Buffer.alloc(0), Buffer.alloc(0)].entries())
    sender.transfer({ deliveryId: id, more: i < 2, settled: i === settling }, part);
  expect([await broker.drain("q"), answers]).toMatchObject([[{ body: "m" }], []]);
});

test("A44: a message arrives byte for byte however its frames cut it, and whatever is sent between them", async () => {
  const { broker, session } = await opened();
  const [sender, other] = [session.sender("q"), session.sender("other")];
  await broker.run();
  const sizes = fc.array(fc.oneof(fc.nat(20), fc.integer({ min: 235_000, max: 255_000 })), { maxLength: 4 });
  const cuts = fc.array(fc.oneof(fc.nat(10), fc.integer({ min: 60_000, max: 130_000 })), { maxLength: 5 });
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(0, 300_000), sizes, cuts, async (headSize, bodySizes, frameSizes) => {
      const bytes = Buffer.concat([
        section(Descriptor["application-properties"], map([["p", "p".repeat(headSize)]])),
        ...bodySizes.map((size, i) => section(Descriptor.data, Buffer.alloc(size, `${i}abcdef`))),
        section(Descriptor.footer, map([[symbol("f"), null]])),
      ]);
      const { id } = sender.beginSending();
      sender.transfer({ deliveryId: id, more: true });
      for (let at = 0, i = 0; at < bytes.length; i++) {
        const size = [...frameSizes, 50_001][i % (frameSizes.length + 1)];
        sender.transfer({ more: true }, bytes.subarray(at, at + size));
        at += size;
      }
      other.send(message("between"));
      sender.transfer({});
      expect((await broker.drain("q")).map((received) => received.bytes.equals(bytes))).toEqual([true]);
    }),
    { numRuns: 60 },
  );
});

test("A45: an aborted message vanishes, small or large, and the link carries on", async () => {
  const { broker, session } = await opened();
  const sender = session.sender("q");
  await broker.run();
  const aborted = [10, 600_000].map((size) => {
    const delivery = sender.beginSending();
    const bytes = message(Buffer.alloc(size + 10));
    for (let at = 0; at < size; at += 100_000)
      sender.transfer({ deliveryId: delivery.id, more: true }, bytes.subarray(at, Math.min(size, at + 100_000)));
    sender.transfer({ aborted: true });
    return delivery;
  });
  sender.send(message("next"));
  expect(await broker.drain("q")).toMatchObject([{ body: "next" }]);
  expect([aborted.flatMap(({ answers }) => answers), broker.core.store.tables.rowCount]).toEqual([[], 0]);
});

test("A46: a body over the limit ends its link as soon as its size is known, and one at the limit passes", async () => {
  const { broker, session } = await opened({}, { limits: { maxMessageSize: "1MiB" } });
  expect(await broker.send("q", message(Buffer.alloc(2 ** 20)))).toEqual([ACCEPTED]);
  const sender = session.sender("q");
  await broker.run();
  expect(sender.attached.maxMessageSize).toBeGreaterThan(2 ** 20);
  const bytes = message(Buffer.alloc(2 ** 20 + 1));
  const { id } = sender.beginSending();
  for (let at = 0; at < 300_000; at += 100_000)
    sender.transfer({ deliveryId: id, more: true }, bytes.subarray(at, at + 100_000));
  await broker.run();
  expect(sender.detached.error).toMatchObject({
    condition: "amqp:link:message-size-exceeded",
    description: expect.stringContaining("limits.maxMessageSize"),
  });
  expect([session.peer.ended, (await broker.drain("q")).length]).toEqual([false, 1]);
});

test("A46: a message over a consumer's own limit stays for another", async () => {
  const { broker, session } = await opened();
  await broker.send("q", message("x".repeat(200)));
  const receiver = session.receiver("q", 1, { maxMessageSize: 100 });
  await broker.run();
  expect(receiver.detached.error.condition).toBe("amqp:link:message-size-exceeded");
  expect(await broker.drain("q")).toMatchObject([{ deliveryCount: 0 }]);
});

test("a transfer without credit ends only its link", async () => {
  const broker = await SimulatedBroker.start();
  broker.memoryShare = 0.99;
  await broker.run(1500);
  const sender = broker.session().sender("q");
  sender.send(message("uninvited"));
  await broker.run();
  expect([sender.detached.error.condition, sender.session.peer.ended]).toEqual([
    "amqp:link:transfer-limit-exceeded",
    false,
  ]);
});

const data = section(Descriptor.data, Buffer.alloc(300_000));
const value = section(Descriptor["amqp-value"], "v");
const properties = section(Descriptor.properties, [null, Buffer.from("admin")]);

test.each([
  ["properties after the body", [value, properties]],
  ["properties after a large body", [data, data, properties]],
  ["two properties sections", [properties, properties, value]],
  ["two values", [value, value]],
  ["data and a value", [data, value]],
  ["a body cut short", [data.subarray(0, 290_000)]],
  ["data that is not binary", [section(Descriptor.data, "text")]],
  [
    "a property with a number for its name",
    [section(Descriptor["application-properties"], map([[scalar("int", 1), null]]))],
  ],
  ["damaged properties", [Buffer.from("005374c10502a1016bee", "hex"), value]],
  ["a head over 1 MiB", [section(Descriptor["application-properties"], map([["p", "p".repeat(2 ** 21)]]))]],
  ["junk", [Buffer.from("junk")]],
])("A68, F28: %s is rejected, and the link carries on", async (_, parts) => {
  const broker = await SimulatedBroker.start();
  const outcomes = await broker.send("q", Buffer.concat(parts), message("good"));
  expect(outcomes).toMatchObject([{ kind: "rejected", error: { condition: "amqp:decode-error" } }, ACCEPTED]);
  expect(await broker.drain("q")).toMatchObject([{ body: "good" }]);
});

test("A69: the broker sets the count and drops delivery annotations, and touches nothing else", async () => {
  const broker = await SimulatedBroker.start();
  const bare = Buffer.concat([Buffer.from("005373d00000000900000001b100000000", "hex"), value]);
  const annotated = (code) => section(code, map([[symbol("x-opt-a"), "b"]]));
  const header = section(Descriptor.header, [true, scalar("ubyte", 7), null, true, scalar("uint", 9)]);
  await broker.send("q", Buffer.concat([header, annotated(0x71), annotated(0x72), bare]), Buffer.alloc(0));
  expect(await broker.drain("q")).toMatchObject([
    {
      durable: true,
      priority: 7,
      deliveryCount: 0,
      sections: [0x70, 0x72, 0x73, 0x77],
      annotations: { "x-opt-a": "b" },
      bare,
    },
    { sections: [] },
  ]);
});

test("A75: a user-id must be the sender's own", async () => {
  const broker = await SimulatedBroker.start();
  const from = (name) => message("m", { fields: { userId: Buffer.from(name) } });
  expect(await broker.send("q", from("admin"), from("clerk"))).toMatchObject([
    ACCEPTED,
    { error: { condition: "amqp:unauthorized-access" } },
  ]);
});

test("A18: the anonymous relay routes and authorises each message, and survives a bad one", async () => {
  const { broker, session } = await opened({ user: "clerk" });
  const subscriber = session.receiver("/topic/t", 5);
  const relay = session.sender({});
  await broker.run();
  const to = (address, kind?) =>
    relay.send(
      message(`${address}`, {
        fields: { to: address },
        annotations: kind && { "x-opt-jms-dest": scalar("byte", kind) },
      }),
    );
  const deliveries = [to(null), to("mq.sys.dmq"), to("a>"), to("q"), to("t", 1), to("/queue/t")];
  await broker.run();
  expect(deliveries.map(({ answers }) => answers[0].error?.condition ?? answers[0].kind)).toEqual([
    "amqp:invalid-field",
    "amqp:unauthorized-access",
    "amqp:invalid-field",
    "accepted",
    "accepted",
    "accepted",
  ]);
  expect([subscriber.bodies, (await broker.drain("q")).length, (await broker.drain("/queue/t")).length]).toEqual([
    ["t"],
    1,
    1,
  ]);

  relay.send(message("no outcome wanted"), { settled: true });
  await broker.run();
  expect(relay.detached.error.condition).toBe("amqp:invalid-field");
});

test("a sender that outruns the disk is not read until the disk catches up", async () => {
  const { broker, session } = await opened();
  const sender = session.sender("q");
  await broker.run();
  const deliveries = Array.from({ length: 300 }, () => sender.send(message(Buffer.alloc(90_000))));
  expect(session.peer.paused).toBe(true);
  expect(broker.core.store.tables.rowCount).toBeLessThan(100);
  await broker.run(500);
  expect(deliveries.map(({ answers }) => answers)).toEqual(deliveries.map(() => [ACCEPTED]));
});
