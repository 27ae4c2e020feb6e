// Handshakes, heartbeats, and what bad input can and cannot do.

import fc from "fast-check";
import { expect, test } from "vitest";
import { AMQP_HEADER, SASL_HEADER } from "../../src/amqp/handshake.ts";
import { message } from "./messages.ts";
import { encodeFrame, loginBytes } from "./scripted-peer.ts";
import { SimulatedBroker } from "./simulated-broker.ts";

const kinds = (peer) => peer.frames.map(({ kind }) => kind);
const OPEN = encodeFrame({ kind: "open", containerId: "c" });
const windows = { nextOutgoingId: 0, incomingWindow: 100, outgoingWindow: 100 };
const link = { kind: "attach", source: { kind: "source", address: "q" }, target: { kind: "target", address: "q" } };

/** One client sends a message to itself, without waiting for any answer. */
const CONVERSATION = Buffer.concat([
  loginBytes(),
  OPEN,
  encodeFrame({ kind: "begin", ...windows }),
  encodeFrame({ ...link, name: "out", handle: 0, isReceiver: false, initialDeliveryCount: 0 }),
  encodeFrame({ ...link, name: "in", handle: 1, isReceiver: true }),
  encodeFrame({ kind: "flow", ...windows, handle: 1, linkCredit: 5 }),
  encodeFrame(
    { kind: "transfer", handle: 0, deliveryId: 0, tag: Buffer.of(1) },
    0,
    message("hello", { properties: { a: "b" } }),
  ),
  encodeFrame({ kind: "disposition", isReceiver: true, first: 7, settled: true, state: { kind: "released" } }),
]);

test("A1, F44: a pipelined conversation has the same result wherever it is split", async () => {
  const converse = async (parts: Buffer[]) => {
    const broker = await SimulatedBroker.start();
    const peer = broker.dial();
    for (const part of parts) peer.sendBytes(part);
    await broker.run();
    return peer.frames;
  };
  const whole = await converse([CONVERSATION]);
  expect(whole.at(-1)).toMatchObject({ kind: "transfer", payload: message("hello", { properties: { a: "b" } }) });
  expect(await converse([...CONVERSATION].map((byte) => Buffer.of(byte)))).toEqual(whole);
  for (let at = 1; at < CONVERSATION.length; at++) {
    expect(await converse([CONVERSATION.subarray(0, at), CONVERSATION.subarray(at)]), `split at ${at}`).toEqual(whole);
  }
});

test("F43: a damaged or truncated conversation ends at most its own connection", async () => {
  const broker = await SimulatedBroker.start();
  const bystander = broker.session().receiver("bystander", 1);
  let hosts = 0;
  const changes = fc.array(fc.tuple(fc.nat(CONVERSATION.length - 1), fc.nat(255)), { maxLength: 3 });
  await fc.assert(
    fc.asyncProperty(changes, fc.nat(4 * CONVERSATION.length), async (damage, length) => {
      const bytes = Buffer.from(CONVERSATION);
      for (const [at, byte] of damage) bytes[at] = byte;
      // A damaged password counts as a guess, which would slow the next login from that host.
      const peer = broker.dial(true, `host-${hosts++}`);
      peer.write = () => true;
      peer.sendBytes(bytes.subarray(0, length));
      await broker.run(2);
      peer.vanish();
      await broker.run(10);
      expect(peer.ended).toBe(true);
    }),
    { numRuns: 3000 },
  );
  await broker.send("bystander", message("still here"));
  await broker.run();
  expect(bystander.bodies).toEqual(["still here"]);
});

test.each([
  ["a frame of 2 GiB", Buffer.of(0x80, 0, 0, 0), "amqp:connection:framing-error"],
  ["junk in a frame", Buffer.from("0000000c02000000deadbeef", "hex"), "amqp:decode-error"],
  ["a second open", OPEN, "amqp:connection:framing-error"],
  ["a frame on a channel with no session", encodeFrame({ kind: "end" }, 9), "amqp:connection:framing-error"],
  [
    "a transfer on no link",
    encodeFrame({ kind: "transfer", handle: 4, deliveryId: 0 }),
    "amqp:session:unattached-handle",
  ],
  [
    "a handle that is in use",
    encodeFrame({ ...link, name: "x", handle: 0, isReceiver: true }),
    "amqp:session:handle-in-use",
  ],
])("%s closes the connection with the reason, and its messages return", async (_, bytes, condition) => {
  const broker = await SimulatedBroker.start();
  await broker.send("q", message("kept"));
  const { peer } = broker.session().receiver("q", 1).session;
  await broker.run();
  peer.sendBytes(bytes);
  expect([peer.error.condition, peer.ended]).toEqual([condition, true]);
  expect(await broker.drain("q")).toMatchObject([{ body: "kept", deliveryCount: 1 }]);
});

test("F43: before login, a frame may have only 8 KiB", async () => {
  const broker = await SimulatedBroker.start();
  const peer = broker.dial();
  peer.sendBytes(Buffer.concat([SASL_HEADER, Buffer.of(0, 0, 0x20, 1)]));
  expect(peer.ended).toBe(true);
  expect(broker.logs[0].text).toMatch(/claims 8193 bytes/);
});

test.each([
  ["AMQP\x00\x00\x09\x01", /AMQP 0-9-1.*Use an AMQP 1.0 client/],
  ["\x16\x03\x01\x02\x00\x01\x00\x01", /TLS/],
  ["GET / HTTP/1.1\r\n", /HTTP/],
  ["\x1b[2J1234", /1b5b324a31323334/],
  ["AMQP\x00\x01\x00\x00", /did not log in/],
])(
  "A1: a client that opens with %j gets the SASL header, and the log says why it was turned away",
  async (start, reason) => {
    const broker = await SimulatedBroker.start();
    const peer = broker.dial();
    peer.sendBytes(Buffer.from(start, "latin1"));
    expect([peer.frames, peer.ended]).toEqual([[{ kind: "header", protocol: 3 }], true]);
    expect(broker.logs).toEqual([{ level: "warn", text: expect.stringMatching(reason) }]);
  },
);

test.each([
  ["a wrong password", "PLAIN", "\0admin\0guess"],
  ["an empty password", "PLAIN", "\0admin\0"],
  ["acting for another", "PLAIN", "admin\0clerk\0secret"],
  ["anonymous", "ANONYMOUS", ""],
])("F46: %s is refused, and what was pipelined behind it has no effect", async (_, mechanism, response) => {
  const broker = await SimulatedBroker.start();
  const peer = broker.dial();
  const init = encodeFrame({ kind: "sasl-init", mechanism, response: Buffer.from(response) });
  peer.sendBytes(Buffer.concat([SASL_HEADER, init, CONVERSATION.subarray(loginBytes().length - 8)]));
  await broker.run();
  expect(peer.frames.slice(1)).toMatchObject([{ mechanisms: ["PLAIN"] }, { kind: "sasl-outcome", code: 1 }]);
  expect(peer.ended).toBe(true);
  expect(await broker.drain("q")).toEqual([]);
  expect(JSON.stringify(broker.logs)).not.toMatch(/guess|secret/);
});

test("PLAIN without a first response is asked for one", async () => {
  const broker = await SimulatedBroker.start();
  const peer = broker.dial();
  peer.sendBytes(Buffer.concat([SASL_HEADER, encodeFrame({ kind: "sasl-init", mechanism: "PLAIN" })]));
  await broker.run();
  peer.send({ kind: "sasl-response", response: Buffer.from("\0admin\0secret") });
  await broker.run();
  expect(peer.frames.slice(2)).toMatchObject([{ kind: "sasl-challenge" }, { kind: "sasl-outcome", code: 0 }]);
});

test.each([
  [false, 1],
  [true, 0],
])(
  "from another host, with allowPlainTextPasswords %s, a right password gets the code %i",
  async (allowPlainTextPasswords, code) => {
    const broker = await SimulatedBroker.start({ settings: { services: { amqp: { allowPlainTextPasswords } } } });
    const peer = broker.dial(false);
    peer.sendBytes(loginBytes());
    await broker.run();
    expect(peer.of("sasl-mechanisms")[0].mechanisms.includes("PLAIN")).toBe(allowPlainTextPasswords);
    expect(peer.of("sasl-outcome")[0].code).toBe(code);
  },
);

test("where anonymous clients are allowed they may skip SASL, and are not administrators", async () => {
  const broker = await SimulatedBroker.start({ settings: { services: { amqp: { allowAnonymous: true } } } });
  const peer = broker.dial();
  peer.sendBytes(Buffer.concat([AMQP_HEADER, OPEN]));
  const session = peer.begin();
  const [ordinary, reserved] = [session.receiver("q"), session.receiver("mq.sys.dmq")];
  await broker.run();
  expect([ordinary.detached, reserved.detached.error.condition]).toEqual([undefined, "amqp:unauthorized-access"]);
});

test("A2: where anonymous clients are allowed, they may also say so by SASL", async () => {
  const broker = await SimulatedBroker.start({ settings: { services: { amqp: { allowAnonymous: true } } } });
  const peer = broker.dial();
  peer.sendBytes(Buffer.concat([SASL_HEADER, encodeFrame({ kind: "sasl-init", mechanism: "ANONYMOUS" })]));
  await broker.run();
  expect(peer.frames.slice(1)).toMatchObject([{ mechanisms: ["PLAIN", "ANONYMOUS"] }, { code: 0 }]);
});

test("A11: the broker gives its product and version and no prefixes, whatever host it is taken for", async () => {
  const broker = await SimulatedBroker.start();
  const peer = broker.connect({ hostname: "unknown.example" });
  await broker.run();
  expect(peer.ended).toBe(false);
  expect(Object.fromEntries(peer.of("open")[0].properties)).toEqual({ product: "Waybill", version: "test" });
});

test("F44: a stalled handshake is ended, but a client that has logged in may take its time to open (A5)", async () => {
  const broker = await SimulatedBroker.start();
  const [stalled, patient] = [broker.dial(), broker.dial()];
  stalled.sendBytes(Buffer.from("AMQ"));
  patient.sendBytes(loginBytes());
  await broker.run(9900);
  expect(stalled.ended).toBe(false);
  await broker.run(600_000);
  patient.sendBytes(OPEN);
  await broker.run();
  expect([stalled.ended, patient.ended, kinds(patient).at(-1)]).toEqual([true, false, "open"]);
});

test("A12: the broker is never silent for more than half of the client's time-out", async () => {
  const broker = await SimulatedBroker.start();
  const peer = broker.connect({ idleTimeoutMs: 1000 });
  for (let i = 0; i < 20; i++) {
    const before = peer.frames.length;
    await broker.run(501);
    expect(peer.frames.length).toBeGreaterThan(before);
  }
});

test("A12, F29: silence ends a connection and frees its messages, and heartbeats prevent that", async () => {
  const broker = await SimulatedBroker.start();
  await broker.send("q", message("held"));
  const [silent, beating] = [broker.session().receiver("q", 1).session.peer, broker.connect()];
  await broker.run(59_000);
  expect([silent.of("open")[0].idleTimeoutMs, silent.ended]).toEqual([30_000, false]);
  beating.sendBytes(Buffer.of(0, 0, 0, 8, 2, 0, 0, 0));
  await broker.run(17_000);
  expect([silent.error.condition, beating.ended]).toEqual(["amqp:resource-limit-exceeded", false]);
  expect(await broker.drain("q")).toMatchObject([{ body: "held", deliveryCount: 1 }]);
});

test("a client that asks and never reads is disconnected before its answers fill memory", async () => {
  const broker = await SimulatedBroker.start();
  const session = broker.session();
  await broker.run();
  session.peer.stopReading();
  const echoes = Buffer.concat(new Array(10_000).fill(encodeFrame({ kind: "flow", ...windows, echo: true })));
  for (let i = 0; i < 100 && !session.peer.ended; i++) session.peer.sendBytes(echoes);
  expect(broker.logs[0].text).toMatch(/answers unread/);
});

test("many sessions and links share a connection, and end one by one", async () => {
  const broker = await SimulatedBroker.start();
  const peer = broker.connect();
  const sessions = Array.from({ length: 300 }, () => peer.begin());
  const receivers = sessions.map((session, i) => session.receiver(`q${i}`, 1));
  const senders = sessions.map((_, i) => sessions[0].sender(`q${i}`));
  await broker.run();
  sessions[1].send({ kind: "end" });
  for (const [i, sender] of senders.entries()) sender.send(message(`m${i}`));
  await broker.run();
  expect(peer.of("end")).toHaveLength(1);
  expect(receivers.map(({ bodies }) => bodies)).toEqual(sessions.map((_, i) => (i === 1 ? [] : [`m${i}`])));
});

test("A10: a stop confirms what was sent, then closes with the condition that makes clients reconnect", async () => {
  const broker = await SimulatedBroker.start();
  const sender = broker.session().sender("q");
  await broker.run();
  const { answers } = sender.send(message("last"));
  await broker.stop();
  expect(answers).toEqual([{ kind: "accepted" }]);
  expect(sender.session.peer.frames.at(-1).error.condition).toBe("amqp:connection:forced");
  expect([broker.disk.openFiles, broker.clock.pendingTimers]).toEqual([0, 0]);
});

test("a client whose closed windows stop too many messages midway is sent away before they fill memory", async () => {
  const broker = await SimulatedBroker.start();
  await broker.send("q", message(Buffer.alloc(230_000)));
  const peer = broker.connect({ maxFrameSize: 512 });
  let sessions = 0;
  for (; sessions < 1000 && !peer.ended; sessions++) {
    peer.begin({ incomingWindow: 1 }).receiver({ address: "q", distributionMode: "copy" }, 1);
    await broker.run(5);
  }
  expect(peer.error.condition).toBe("amqp:resource-limit-exceeded");
  expect(sessions * 230_000).toSatisfy((bytes) => bytes > 32 * 2 ** 20 && bytes < 65 * 2 ** 20);
  expect(await broker.drain("q")).toHaveLength(1);
});
