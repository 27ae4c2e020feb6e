// Credit, windows and slow readers; input that is too large, too slow or meant to be run.

import { once } from "node:events";
import { readdirSync } from "node:fs";
import { dirname } from "node:path";
import { deflateSync } from "node:zlib";
import rhea from "rhea";
import { expect, test } from "vitest";
import { memoryOf } from "../../../bench/machine.ts";
import { Flag } from "../../../src/protocols/openmq/wire/constants.ts";
import { queue } from "../../simulation/openmq-peer.ts";
import type { ScriptedSession } from "../../simulation/scripted-peer.ts";
import { probe } from "../../support/probe.ts";
import { KIB, MIB, report, sized } from "../../support/sizes.ts";
import { frame } from "../../support/stomp-frames.ts";
import { until } from "../../support/until.ts";
import { bodyOf } from "./support/audit.ts";
import { sharedScene } from "./support/lone-scene.ts";
import { scriptedAmqp, scriptedOpenMq, scriptedSends } from "./support/scripted-clients.ts";

const scene = sharedScene({
  settings: {
    "services.jms.enabled": true,
    "limits.maxMessageSize": "4MiB",
    "store.cacheSize": "8MiB",
    "trace.size": 0,
    extraServices: "[{ name: impatient, protocol: amqp, port: 0, handshakeTimeout: 500ms }]",
  },
  destinations: [
    { name: "f35", maxMessages: 10, whenFull: "flow-control" },
    { name: "/topic/f38.capped", maxMessages: 50, whenFull: "remove-oldest", keepDead: false },
  ],
});

/** Whatever the broker had to send on the session has come by the time that it has confirmed a send. */
const roundTrip = (session: ScriptedSession) => scriptedSends(scene, session.sender("marker"), "marker", 1);

test("F35: when a connection fills the queue that it consumes, only its sending link waits", async () => {
  const connection = await scene.connect({ idle_time_out: 60_000 });
  const consumer = await scene.consumer("f35", { credit: 1000 }, connection);
  const producer = await scene.producer("f35", connection);
  const sending = producer.send(200);
  await until(() => consumer.got.length >= 10 && !producer.hasCredit);
  await (await scene.producer("f35.other", connection)).send();
  expect(producer.accepted).toBeLessThan(200);
  for (let i = 0; i < 200; i++) consumer.accept((await consumer.receive(i + 1))[i]);
  expect(consumer.ids).toEqual(await sending);
});

test("F35: over STOMP, which has no credit, its ACKs still get through", async () => {
  const client = await scene.stomp();
  await client.subscribe("f35");
  for (let i = 0; i < 20; i++) expect((await client.send("f35")).verdict).toBe("done");
  for (const { id, ack } of await client.receive(20)) {
    expect(await client.ask("ACK", { id: ack })).toBe("done");
    scene.audit.consumed(id);
  }
});

test("F36: there are exactly as many transfers as credit and a tiny session window allow", async () => {
  await scene.send("f36", 50);
  const session = scriptedAmqp(scene).begin({ incomingWindow: 3 });
  const receiver = session.receiver("f36");
  const counts = [];
  for (const credit of [0, 1, 20]) {
    session.incomingWindow = 3;
    receiver.grant(credit);
    await until(() => receiver.messages.length >= Math.min(credit, 4));
    session.incomingWindow = credit === 20 ? 0 : 3;
    await roundTrip(session);
    counts.push(receiver.messages.length);
  }
  expect(counts).toEqual([0, 1, 4]);
});

test("F37: one held delivery stalls none of the thousands after it on its session", async () => {
  const count = sized(3000, 10_000);
  await scene.send("f37", count + 1);
  // By itself rhea stops at 2,048.
  const connection = await scene.connect({ session_buffer_size: 2 * count });
  const consumer = await scene.consumer("f37", { credit: 100 }, connection);
  for (let next = 1; next <= count; next = consumer.got.length) {
    consumer.accept(...(await consumer.receive(next + 1)).slice(next));
    consumer.link.add_credit(100 - consumer.link.credit);
  }
  await until(async () => (await scene.depthOf("f37")) === 1);
});

test("F38: of ten subscribers one stops reading and one is away; the rest keep up, and memory is bounded", async () => {
  const [count, size] = [sized(300, 10_000), 100 * KIB];
  const names = Array.from({ length: 8 }, (_, i) => `quick-${i}`);
  await scene.subscribe("/topic/f38", "away");
  const deaf = await scene.consumer("/topic/f38", { subscription: "deaf" });
  deaf.connection.socket.pause();
  const quick = await Promise.all(
    names.map((subscription) => scene.consumer("/topic/f38", { subscription, selector: "light" })),
  );
  const producer = await scene.producer("/topic/f38");
  for (let sent = 0; sent < count; sent += 50) {
    await producer.send(50, { size, subscriptions: ["deaf", "away"] });
    await producer.send(1, { application_properties: { light: true }, subscriptions: [...names, "deaf", "away"] });
    for (const consumer of quick) await consumer.receive(sent / 50 + 1);
  }
  const { heapUsed, external } = await probe(scene.broker);
  report("F38", { waitingBytes: count * size, heapUsed, external });
  expect(external).toBeLessThan(24 * MIB);
  expect(await scene.manage("subscription.show", { id: "away" })).toMatchObject({ messages: count + count / 50 });
  for (const consumer of quick) await consumer.close();
});

test("F38: what a limit drops from an absent subscriber is counted", async () => {
  await scene.subscribe("/topic/f38.capped", "capped");
  const ids = await scene.send("/topic/f38.capped", 80, { subscriptions: ["capped"] });
  await until(async () => Object.values((await scene.manage("broker.show")).discarded).includes(30));
  for (const id of ids.slice(0, 30)) scene.audit.voided(id);
});

const SASL_HEADER = Buffer.from("AMQP\x03\x01\x00\x00", "latin1");
const sizeOf = (size: number) => Buffer.from(size.toString(16).padStart(8, "0"), "hex");
const saslInit = (field: Buffer) => {
  const body = Buffer.concat([Buffer.from("02010000005341d0", "hex"), sizeOf(field.length + 4), sizeOf(1), field]);
  return Buffer.concat([SASL_HEADER, sizeOf(body.length + 4), body]);
};

test.each([
  ["a frame of 2 GB", "amqp", Buffer.concat([SASL_HEADER, sizeOf(2 ** 31), Buffer.of(2, 1, 0, 0)])],
  ["four billion empty items", "amqp", saslInit(Buffer.from("f000000005ffffffff40", "hex"))],
  ["8,000 levels of nesting", "amqp", saslInit(Buffer.alloc(8000))],
  ["100,000 levels of nesting", "amqp", saslInit(Buffer.alloc(100_000))],
  ["an endless header", "stomp", Buffer.from("CONNECT\nlogin:".padEnd(2 * MIB, "x"))],
  [
    "a packet of 2 GB",
    "jms",
    Buffer.concat([sizeOf(469754818), Buffer.of(1, 45, 0, 10), sizeOf(2 ** 31 - 1), Buffer.alloc(60)]),
  ],
])("F43: %s before the login ends only that connection (%s)", async (_, service, bytes) => {
  const bystander = await scene.producer("f43");
  const before = memoryOf(scene.broker.pid).peakBytes;
  const known = scene.broker.output().length;
  const socket = scene.socket(service).resume();
  socket.write(bytes);
  await until(() => socket.closed);
  expect(scene.broker.output().slice(known)).not.toMatch(/in time|within \d/);
  await bystander.send();
  expect(memoryOf(scene.broker.pid).peakBytes - before).toBeLessThan(32 * MIB);
});

test("F43: a tiny body that inflates to 128 MiB is refused before it has", async () => {
  const client = await scriptedOpenMq(scene);
  await client.logIn(scene.broker.user, scene.broker.password);
  const producer = await client.producer(queue("f43"));
  const before = memoryOf(scene.broker.pid).peakBytes;
  const answer = await producer.send(deflateSync(Buffer.alloc(128 * MIB), { level: 1 }), { flags: Flag.compressed });
  expect(answer.text("JMQReason")).toContain("over the limit");
  expect(memoryOf(scene.broker.pid).peakBytes - before).toBeLessThan(32 * MIB);
});

test("F44: traffic that comes one byte at a time has the same result", async () => {
  let spoken = Promise.resolve();
  const trickle = (socket, bytes: Buffer) => {
    spoken = spoken.then(async () => {
      for (const byte of bytes)
        await new Promise((written) => socket.write(Buffer.of(byte), () => setTimeout(written)));
    });
  };
  const [first] = await scriptedSends(scene, scriptedAmqp(scene, {}, trickle).begin().sender("f44"), "f44", 1);
  const client = scene.stranger();
  const { user: login, password: passcode } = scene.broker;
  const second = scene.audit.issue("f44", 20);
  trickle(client.socket, frame("CONNECT", { "accept-version": "1.2", login, passcode }));
  trickle(client.socket, frame("SEND", { destination: "f44", "message-id": second, receipt: 1 }, bodyOf(second, 20)));
  await until(() => client.parser.all("RECEIPT").length === 1);
  expect(await scene.drain("f44")).toEqual([first, second]);
});

test("F44: handshakes that stall time out, and a real client gets in among them", async () => {
  const stall = (service: string) =>
    Array.from({ length: sized(200, 1000) }, (_, i) => {
      const socket = scene.socket(service).resume();
      socket.write(SASL_HEADER.subarray(0, i % 9));
      return socket;
    });
  await Promise.all(stall("amqp").map((socket) => once(socket, "connect")));
  await scene.send("f44");
  const timed = stall("impatient");
  await until(() => timed.every((socket) => socket.closed));
});

test("F45: bodies stay bytes, and names never become object internals or paths", async () => {
  const files = () =>
    readdirSync(dirname(scene.dataDir), { recursive: true }).filter((name) => !/(journal|spill)\//.test(name));
  const before = files();
  const names = ["__proto__", "constructor", "../x", "../../x", "'; DROP TABLE shards; --"];
  for (const name of names)
    await scene.send(`/queue/${name}`, 1, { application_properties: { toString: "t", ["__proto__"]: "p" } });
  const connection = await scene.connect();
  const serialised = Buffer.from("aced0005737200116a6176612e7574696c2e486173684d6170", "hex");
  const sender = connection.open_sender("f45");
  sender.send({
    durable: true,
    content_type: "application/x-java-serialized-object",
    body: rhea.message.data_section(serialised),
  });
  await once(sender, "accepted");
  await scene.killAndStart();

  expect(files()).toEqual(before);
  expect((await scene.manage("queue.list")).items.map(({ name }) => name)).toEqual(expect.arrayContaining(names));
  expect(await scene.drain("__proto__", { selector: "__proto__ = 'p' AND valueOf IS NULL" })).toHaveLength(1);
  const [{ message }] = await once((await scene.connect()).open_receiver("f45"), "message");
  expect(message.body.content).toEqual(serialised);
  await until(async () => (await scene.depthOf("f45")) === 0);
});
