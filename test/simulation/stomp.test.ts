// STOMP conversations: connecting, receipts, acknowledgements, transactions and back-pressure.

import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { frame } from "../support/stomp-frames.ts";
import { message } from "./messages.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { StompPeer } from "./stomp-peer.ts";

const destination = "/queue/q";
const MIB = 2 ** 20;

async function scene(settings = {}, headers = {}) {
  const broker = await SimulatedBroker.start({ settings });
  const connect = (more = {}) => StompPeer.connect(broker, more);
  /** What a new subscriber finds there. */
  const left = async (where = destination) =>
    (await (await connect()).ask("SUBSCRIBE", { id: 0, destination: where })).messages;
  return { broker, connect, left, client: await connect(headers) };
}

const summary = (messages) => messages.map(({ text, headers }) => `${text}:${headers.JMSXDeliveryCount ?? 1}`);

describe("connecting", () => {
  test.each([
    [undefined, "1.0"],
    ["1.0,1.1,2.0", "1.1"],
    ["1.2, 1.0", "1.2"],
  ])("accept-version %s gives %s (A89)", async (accepted, version) => {
    const { client } = await scene({}, { "accept-version": accepted });
    expect(client.frames).toMatchObject([{ command: "CONNECTED", headers: { version, server: "Waybill/test" } }]);
  });

  test.each([
    [{ "accept-version": "2.0" }, { code: "NOT_SUPPORTED", version: "1.0,1.1,1.2" }],
    [{ passcode: "wrong" }, { code: "LOGIN_REFUSED" }],
    [{ login: undefined, passcode: undefined }, { code: "LOGIN_REFUSED" }],
    [{ "heart-beat": "soon" }, { code: "PROTOCOL_VIOLATION" }],
  ])("%j is turned away", async (headers, error) => {
    const { client } = await scene({}, headers);
    expect([client.error, client.ended]).toMatchObject([error, true]);
  });

  test.each(["SEND", "SUBSCRIBE", "BEGIN", "ACK"])("%s before the login does nothing (F47)", async (command) => {
    const { broker } = await scene();
    const stranger = await (await StompPeer.dial(broker)).ask(command, { destination, id: 0, transaction: "t" });
    expect(stranger.error?.message).toContain("Send CONNECT first");
    expect(() => broker.control("q")).toThrow("There is no queue");
  });

  test("a script that pads its headers, ends lines with CRLF and hangs up at once is still served", async () => {
    const { broker, left } = await scene();
    const script = await StompPeer.dial(broker);
    script.sendBytes(
      "CONNECT\r\nlogin: admin\r\npasscode: secret\r\n\r\n\0\r\nSEND\r\ndestination: /queue/q\r\n\r\nhi\0",
    );
    script.endpoint.inputEnded();
    await broker.until(() => script.ended);
    expect(summary(await left())).toEqual(["hi:1"]);
  });

  test("heart-beats go out on time, and silence for two of the client's ends it (A94)", async () => {
    const { broker, client, connect } = await scene({}, { "heart-beat": "1000,2000" });
    const quiet = await connect();
    for (let second = 1; second <= 10; second++) {
      await broker.run(1000);
      client.sendBytes("\n");
      expect(client.parser.heartbeats).toBeGreaterThanOrEqual(Math.floor(second / 2));
    }
    await broker.run(1900);
    expect(client.ended).toBe(false);
    await broker.run(700);
    expect(client.error?.code).toBe("TIMEOUT");
    await broker.run(120_000);
    expect([quiet.ended, quiet.parser.heartbeats]).toEqual([false, 0]);
  });

  test("a client id has one connection at a time", async () => {
    const { client, connect } = await scene({}, { "client-id": "me" });
    expect((await connect({ "client-id": "me" })).error?.code).toBe("CLIENT_ID_IN_USE");
    await client.ask("DISCONNECT");
    expect((await connect({ "client-id": "me" })).error).toBeUndefined();
  });

  test("a stop answers what was sent, and then says why it hangs up", async () => {
    const { broker, client } = await scene();
    client.send("SEND", { destination, receipt: "last" });
    await broker.stop();
    expect(client.frames.slice(1).map(({ headers }) => headers.code ?? headers["receipt-id"])).toEqual([
      "last",
      "CLOSED",
    ]);
  });
});

describe("receipts (A95)", () => {
  test("come in order, and what they confirm survives a power cut at that moment", async () => {
    const { broker, client } = await scene();
    const ids = Array.from({ length: 30 }, (_, i) => String(i));
    for (const id of ids) client.send("SEND", { destination, receipt: id, persistent: Number(id) % 2 === 0 }, id);
    expect(client.receipts).toEqual([]);
    await broker.until(() => client.receipts.length === ids.length);
    expect(client.receipts).toEqual(ids);
    const reader = await StompPeer.connect(await broker.restart("power cut"));
    await reader.ask("SUBSCRIBE", { id: 0, destination });
    expect(reader.texts).toEqual(ids.filter((id) => Number(id) % 2 === 0));
  });

  test("of an ACK means that a power cut does not bring the message back", async () => {
    const { broker, client } = await scene();
    await client.put(destination, "a", "b");
    await client.ask("SUBSCRIBE", { id: 0, destination, ack: "client" });
    client.send("ACK", { id: client.messages[0].headers.ack, receipt: "ack" });
    await broker.until(() => client.receipts.includes("ack"));
    const reader = await StompPeer.connect(await broker.restart("power cut"));
    expect((await reader.ask("SUBSCRIBE", { id: 0, destination })).texts).toEqual(["b"]);
  });

  test("a refusal follows the receipts before it, names its frame, and stops all behind it", async () => {
    const { broker, client, left } = await scene({ destinations: [{ name: "q", maxMessages: 1 }] });
    client.sendBytes(
      Buffer.concat([
        frame("SEND", { destination, receipt: "1" }, "a"),
        frame("SEND", { destination, receipt: "2" }, "b"),
        frame("SEND", { destination: "/queue/other", receipt: "3" }, "c"),
      ]),
    );
    await broker.until(() => client.ended);
    expect(client.frames.slice(1)).toMatchObject([
      { command: "RECEIPT", headers: { "receipt-id": "1" } },
      { command: "ERROR", headers: { "receipt-id": "2", code: "LIMIT_EXCEEDED" } },
    ]);
    expect(await left("/queue/other")).toEqual([]);
  });

  test.each([
    ["SEND", {}, "no destination header"],
    ["SEND", { destination: "/queue/a*" }, "not a valid address"],
    ["SEND", { destination, priority: "high" }, "whole number from 0 to 255"],
    ["SEND", { destination, persistent: "maybe" }, "true or false"],
    ["SEND", { destination, "user-id": "eve" }, "user-id"],
    ["SEND", { destination, "content-length": 71 * MIB }, "limits.maxMessageSize"],
    ["SEND", { destination, transaction: "t" }, "Send BEGIN first"],
    ["SUBSCRIBE", { destination }, "no id header"],
    ["SUBSCRIBE", { id: 0, destination, ack: "later" }, "client-individual"],
    ["SUBSCRIBE", { id: 0, destination, selector: "a =" }, "selector"],
    ["UNSUBSCRIBE", { id: 7 }, "no subscription"],
    ["ACK", { id: "0-0" }, "ack header of a MESSAGE"],
    ["COMMIT", { transaction: "t" }, "Send BEGIN first"],
    ["CONNECT", {}, "only once"],
  ])("%s %j is refused with its cause", async (command, headers, cause) => {
    const { client } = await scene();
    await client.ask(command, headers);
    expect(client.error).toMatchObject({ "receipt-id": "r0", message: expect.stringContaining(cause) });
  });
});

describe.each(["1.0", "1.1", "1.2"])("acknowledging in STOMP %s (A93)", (version) => {
  async function holding(ack: string, more = {}) {
    const all = await scene({}, { "accept-version": version });
    await all.client.put(destination, "a", "b", "c");
    await all.client.ask("SUBSCRIBE", { id: "s", destination, ack, ...more });
    const naming = (index: number) => {
      const { headers } = all.client.messages[index];
      return version === "1.2" ? { id: headers.ack } : { "message-id": headers["message-id"], subscription: "s" };
    };
    return { ...all, naming };
  }

  test.each([
    ["client", ["c:2"]],
    ["client-individual", ["a:2", "c:2"]],
  ])("ack:%s leaves %j", async (ack, expected) => {
    const { client, naming, left } = await holding(ack);
    await client.ask("ACK", naming(1));
    await client.ask("DISCONNECT");
    expect(summary(await left())).toEqual(expected);
  });

  test("NACK brings a message back, and with requeue:false makes it a dead message", async () => {
    const { client, naming, left } = await holding("client-individual");
    await client.ask("NACK", naming(0));
    await client.ask("NACK", { ...naming(1), requeue: false });
    expect(summary(client.messages)).toEqual(["a:1", "b:1", "c:1", "a:2"]);
    expect(await left("/queue/mq.sys.dmq")).toMatchObject([
      { text: "b", headers: { JMS_SUN_DMQ_UNDELIVERED_REASON: "UNDELIVERABLE" } },
    ]);
  });

  test.each([{ "prefetch-count": 2 }, { "activemq.prefetchSize": 2 }, { "consumer-window-size": 2 }])(
    "%j holds the third message back until an ACK",
    async (prefetch) => {
      const { client, naming } = await holding("client-individual", prefetch);
      expect(client.texts).toEqual(["a", "b"]);
      expect((await client.ask("ACK", naming(1))).texts).toEqual(["a", "b", "c"]);
    },
  );

  test("a transaction's sends and ACKs take effect together, or not at all", async () => {
    const { broker, client, naming } = await holding("client");
    for (const [ending, last] of [
      ["ABORT", 2],
      ["COMMIT", 5],
    ] as const) {
      await client.ask("BEGIN", { transaction: "t" });
      await client.ask("SEND", { destination: "/queue/out", transaction: "t" }, ending);
      await client.ask("ACK", { ...naming(last), transaction: "t" });
      await client.ask(ending, { transaction: "t" });
    }
    expect(summary(client.messages.slice(3))).toEqual(["a:2", "b:2", "c:2"]);
    const after = await broker.restart("power cut");
    expect((await after.drain("out")).map(({ body }) => body)).toEqual(["COMMIT"]);
    expect(await after.drain("q")).toEqual([]);
  });

  test("an ACK after UNSUBSCRIBE is ignored, but never confirmed", async () => {
    const { broker, client, naming } = await holding("client-individual");
    await client.ask("UNSUBSCRIBE", { id: "s" });
    client.send("ACK", naming(0));
    await broker.run();
    expect(client.ended).toBe(false);
    expect((await client.ask("ACK", naming(1))).error?.code).toBe("NOT_FOUND");
  });

  test("two messages with one id are acknowledged apart", async () => {
    const { broker, client, naming, left } = await holding("client-individual");
    await broker.send("q", ...["d", "e"].map((text) => message(text, { fields: { messageId: "twin" } })));
    await broker.run();
    await client.ask("ACK", naming(4));
    await client.ask("DISCONNECT");
    expect(summary(await left())).toEqual(["a:2", "b:2", "c:2", "d:2"]);
  });
});

test("a lost client fails what it held and rolls back what it began, so a poison message dies", async () => {
  const { broker, client, connect, left } = await scene({ delivery: { maxAttempts: 2 } });
  await client.put(destination, "poison");
  for (let attempt = 0; attempt < 2; attempt++) {
    const victim = await (await connect()).ask("SUBSCRIBE", { id: 0, destination, ack: "client" });
    await victim.ask("BEGIN", { transaction: "t" });
    await victim.ask("SEND", { destination, transaction: "t" }, "never");
    victim.sendBytes("COMMIT\ntransaction:t\n\n");
    victim.endpoint.inputEnded();
    await broker.run();
  }
  expect(await left()).toEqual([]);
  expect(await left("/queue/mq.sys.dmq")).toMatchObject([{ text: "poison" }]);
});

test("a commit that fails gets an error in place of its receipt", async () => {
  const { broker, client } = await scene({ transactions: { timeout: "1s" } });
  await client.ask("BEGIN", { transaction: "t" });
  await client.ask("SEND", { destination, transaction: "t" });
  await broker.run(3000);
  await client.ask("COMMIT", { transaction: "t" });
  expect([client.receipts, client.error]).toMatchObject([
    ["r0", "r1"],
    { code: "TRANSACTION_TIMEOUT", "receipt-id": "r2" },
  ]);
});

describe("back-pressure", () => {
  const flowControl = { destinations: [{ name: "q", maxMessages: 2, whenFull: "flow-control" }] };

  test("a sender to a full queue is not read, nor dropped for silence, until there is room", async () => {
    const { broker, client, left } = await scene(flowControl, { "heart-beat": "500,0" });
    for (const id of "abcde") client.send("SEND", { destination, receipt: id }, id);
    await broker.run(10_000);
    expect([client.receipts, client.paused, client.ended]).toEqual([["a", "b"], true, false]);
    expect(summary(await left())).toEqual(["a:1", "b:1", "c:1", "d:1", "e:1"]);
    expect([client.receipts.length, client.paused]).toEqual([5, false]);
  });

  test("a client that dies while its send waits for room gives up its messages and its client id", async () => {
    const destinations = [{ name: "/queue/full", maxMessages: 1, whenFull: "flow-control" }];
    const broker = await SimulatedBroker.start({ settings: { destinations } });
    const client = await StompPeer.connect(broker, { "client-id": "c" });
    await client.put("/queue/jobs", "held");
    await client.ask("SUBSCRIBE", { id: 0, destination: "/queue/jobs", ack: "client" });
    for (const text of ["fits", "waits"]) client.send("SEND", { destination: "/queue/full" }, text);
    await broker.run(25_000);
    expect([client.parser.heartbeats, client.ended]).toEqual([2, false]);
    client.endpoint.inputEnded();
    await broker.run(10_000);
    const next = await StompPeer.connect(broker, { "client-id": "c" });
    expect((await next.ask("SUBSCRIBE", { id: 0, destination: "/queue/jobs" })).texts).toEqual(["held"]);
  });

  test("a client that hangs up while its sends wait has receipts only for those that outlast a power cut", async () => {
    const { broker, client } = await scene(flowControl);
    for (const id of "abcde") client.send("SEND", { destination, receipt: id }, id);
    client.send("DISCONNECT", { receipt: "all" });
    client.endpoint.inputEnded();
    await broker.run(25_000);
    expect([client.receipts, client.ended]).toEqual([["a", "b"], true]);
    expect(broker.logs.at(-1).text).toContain("were dropped");
    const next = await StompPeer.connect(await broker.restart("power cut"));
    expect((await next.ask("SUBSCRIBE", { id: 0, destination })).texts).toEqual(["a", "b"]);
  });

  test("a client that fills the queue it consumes from is not cut off from its own ACKs", async () => {
    const { client } = await scene(flowControl);
    await client.ask("SUBSCRIBE", { id: 0, destination, ack: "client" });
    await client.put(destination, "a", "b", "c");
    expect((await client.ask("ACK", { id: client.messages[2].headers.ack })).receipts).toHaveLength(5);
  });

  test("F35: one that goes on filling it is refused, and not left unread for good", async () => {
    const { broker, client, left } = await scene(flowControl);
    await client.ask("SUBSCRIBE", { id: 0, destination, ack: "client" });
    for (let i = 0; i < 2100; i++) client.send("SEND", { destination, receipt: i }, "x");
    await broker.run(15_000);
    expect([client.ended, client.error?.message]).toEqual([true, expect.stringContaining("separate connections")]);
    expect(await left()).toHaveLength(client.receipts.length - 1);
  });

  /** Each client holds all the messages of its own full queue, and sends to the next one's before it acknowledges. */
  async function fillingEachOther(names: string[], sends: number) {
    const destinations = names.map((name) => ({ ...flowControl.destinations[0], name }));
    const { broker, client, connect } = await scene({ destinations });
    const clients = [];
    for (const name of names) {
      await client.put(name, "a", "b");
      clients.push(await (await connect()).ask("SUBSCRIBE", { id: 0, destination: name, ack: "client" }));
    }
    const turns = clients.map((each, i) => () => {
      for (let n = 0; n < sends; n++) each.send("SEND", { destination: names[(i + 1) % names.length] }, "x");
      each.send("ACK", { id: each.messages[1].headers.ack, receipt: "acknowledged" });
    });
    return { broker, clients, turns };
  }

  test.each([2, 3])("F35: %d clients that fill each other's queues are not cut off from their ACKs", async (count) => {
    const { broker, clients, turns } = await fillingEachOther([..."pqr".slice(0, count)], 1);
    for (const turn of turns) turn();
    await broker.run(1000);
    expect(clients.map(({ receipts }) => receipts.at(-1))).toEqual(clients.map(() => "acknowledged"));
  });

  test("F35: of two that go on filling each other's queues, one is refused", async () => {
    const { broker, clients, turns } = await fillingEachOther(["p", "q"], 2100);
    for (const turn of turns) turn();
    await broker.run(35_000);
    expect(clients.flatMap(({ error }) => error?.message ?? [])).toEqual([expect.stringContaining("separate conn")]);
  });

  test("a client that waits for one which is only slow neither overshoots nor is refused", async () => {
    const { broker, clients, turns } = await fillingEachOther(["p", "q"], 1);
    turns[0]();
    await broker.run(60_000);
    expect([clients[0].ended, clients[1].messages.length]).toEqual([false, 2]);
  });

  test("a subscriber that does not read leaves the messages in their queue", async () => {
    const { broker, client, connect } = await scene();
    const slow = await (await connect()).ask("SUBSCRIBE", { id: 0, destination });
    slow.stalled = true;
    await client.put(destination, "a", "b", "c");
    expect(slow.texts).toEqual(["a"]);
    slow.readOn();
    await broker.run();
    expect(slow.texts).toEqual(["a", "b", "c"]);
  });

  test("a large message goes out in pieces, which no other frame interrupts", async () => {
    const { broker, client, connect } = await scene();
    const body = randomBytes(3 * MIB);
    const slow = await connect({ "heart-beat": "0,500" });
    await slow.ask("SUBSCRIBE", { id: "large", destination });
    await slow.ask("SUBSCRIBE", { id: "small", destination: "/queue/small" });
    slow.stalled = true;
    await client.ask("SEND", { destination }, body);
    await client.put("/queue/small", "small");
    slow.send("BEGIN", { transaction: "t", receipt: "meanwhile" });
    slow.send("UNSUBSCRIBE", { id: "large", receipt: "after" });
    await broker.run(2000);
    slow.readOn();
    await broker.until(() => slow.receipts.includes("after") && slow.messages.length === 2);
    expect([slow.messages[0].body.equals(body), slow.texts[1], slow.receipts.at(-2)]).toEqual([
      true,
      "small",
      "meanwhile",
    ]);
    expect(slow.longestWrite).toBeLessThan(MIB);
  });

  test("half of a large message leaves nothing behind", async () => {
    const { broker, client, left } = await scene();
    client.sendBytes(frame("SEND", { destination }, randomBytes(2 * MIB)).subarray(0, -1));
    client.endpoint.inputEnded();
    await broker.until(() => client.ended);
    expect(await left()).toEqual([]);
  });

  test("a body that does not say its length is stopped at 16 MiB", async () => {
    const { client } = await scene();
    await client.ask("SEND", { destination }, "x".repeat(16 * MIB + 1));
    expect(client.error?.message).toContain("Send a content-length header");
  });
});

test.each([
  ["that lacks its colon", "CONNECT\nlogin:ana\npasscode hunter2\n\n\0", "Line 3 of"],
  [
    "in a second CONNECT",
    "CONNECT\naccept-version:1.2\nlogin:ana\npasscode:secret\n\n\0CONNECT\npasscode:\\hunter2\n\n\0",
    "Line 2 of",
  ],
])("a passcode %s reaches no log (F49)", async (_, text, place) => {
  const broker = await SimulatedBroker.start();
  (await StompPeer.dial(broker)).sendBytes(text);
  await broker.run(1000);
  expect(broker.logs.at(-1).text).toContain(place);
  expect(JSON.stringify(broker.logs)).not.toContain("hunter2");
});
