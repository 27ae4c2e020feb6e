// Open MQ's protocol where its stock client cannot be made to show it: credit, limits, rights and lost connections.

import { expect, test } from "vitest";
import { Flag, Item, PacketType } from "../../src/protocols/openmq/wire/constants.ts";
import { int, long } from "../../src/protocols/openmq/wire/properties.ts";
import { xidBytes } from "../../src/protocols/openmq/wire/xid.ts";
import { message } from "./messages.ts";
import { entriesOf, OpenMqPeer, queue, systemIdOf, topic } from "./openmq-peer.ts";
import { manage } from "./operator.ts";
import { SimulatedBroker } from "./simulated-broker.ts";

const Q = queue("q");
const TEMPORARY = queue("temporary_destination://queue/127.0.0.1/5000/1");
const bodiesIn = async (broker, name = "q") => (await broker.drain(name)).map(({ body }) => body);

async function scene(settings = {}, ...texts: string[]) {
  const broker = await SimulatedBroker.start({ settings });
  for (const text of texts) await broker.send("q", message(text));
  return { broker, client: await OpenMqPeer.connect(broker) };
}

test("nothing is done before the login, and a stranger may send only a little", async () => {
  const broker = await SimulatedBroker.start();
  const [early, large] = [await OpenMqPeer.dial(broker), await OpenMqPeer.dial(broker)];
  expect((await early.ask("addProducer", Q)).status).toBeUndefined();
  expect((await large.ask("hello", { JMQProtocolLevel: int(500) }, Buffer.alloc(20_000))).status).toBeUndefined();
  expect([early.ended, large.ended]).toEqual([true, true]);
});

test.each([
  ["a wrong password", true, "wrong", 413],
  ["a password in the clear from another host", false, "secret", 403],
])("%s is refused, and nothing that follows is read", async (_, loopback, password, status) => {
  const broker = await SimulatedBroker.start();
  const client = await OpenMqPeer.dial(broker, loopback);
  expect((await client.logIn("admin", password)).status).toBe(status);
  expect((await client.ask("addProducer", Q)).status).toBeUndefined();
  expect(client.ended).toBe(true);
});

test("guest is anonymous where the service allows that", async () => {
  const broker = await SimulatedBroker.start({ settings: { services: { jms: { allowAnonymous: true } } } });
  expect((await (await OpenMqPeer.dial(broker)).logIn("guest", "guest")).status).toBe(200);
  expect((await (await OpenMqPeer.dial(broker)).logIn("guest", "other")).status).toBe(413);
});

test("the log says why a client of 6.x gave up at the challenge", async () => {
  const broker = await SimulatedBroker.start();
  const client = await OpenMqPeer.dial(broker);
  await client.ask("hello", { JMQProtocolLevel: int(500), JMQVersion: "6.5.0" });
  client.endpoint.inputEnded();
  expect(broker.logs.at(-1).text).toMatch(/put imqutil.jar beside it/);
});

test("a later protocol level is answered with the one that is spoken", async () => {
  const client = await OpenMqPeer.dial(await SimulatedBroker.start());
  const reply = await client.ask("hello", { JMQProtocolLevel: int(600) });
  expect([reply.status, reply.number("JMQProtocolLevel")]).toEqual([505, 500]);
});

test("an unknown request is refused, and a malformed one ends only its connection", async () => {
  const { broker, client } = await scene({}, "held");
  await client.consumer(Q);
  expect((await client.ask("infoRequest")).status).toBe(501);
  await client.ask("acknowledge", {}, Buffer.alloc(41));
  expect(client.of("goodbye")[0].properties().text("JMQGoodbyeReasonString")).toMatch(/ends in the middle/);
  expect(await bodiesIn(broker)).toEqual(["held"]);
});

test("a send and an acknowledgement that have been answered outlast a power cut", async () => {
  const { broker, client } = await scene({}, "consumed");
  await client.consumer(Q);
  const acknowledged = client.tell("acknowledge", {}, entriesOf(client.messages), { flags: Flag.wantsReply });
  await broker.until(() => client.replyTo(acknowledged) !== undefined);
  const next = await broker.restart("power cut");
  const sender = await OpenMqPeer.connect(next);
  const sent = (await sender.producer(Q)).post("kept", { flags: Flag.wantsReply });
  await next.until(() => sender.replyTo(sent) !== undefined);
  expect(await bodiesIn(await next.restart("power cut"))).toEqual(["kept"]);
});

test("a consumer and a connection each pause on the delivery that uses their last credit", async () => {
  const { broker } = await scene({}, ..."abcdef");
  const client = await OpenMqPeer.connect(broker, "admin", { JMQRBufferSize: int(3) });
  const { JMQConsumerID } = await client.consumer(Q, { JMQSize: int(2) });
  const marks = () => client.messages.map(({ flags }) => flags & (Flag.linkPaused | Flag.connectionPaused));
  expect(marks()).toEqual([0, Flag.linkPaused]);
  client.tell("resumeFlow", { JMQConsumerID, JMQSize: int(3) });
  await broker.run();
  expect(marks().slice(2)).toEqual([Flag.connectionPaused]);
  client.tell("resumeFlow");
  await broker.run();
  expect(marks().slice(3)).toEqual([0, Flag.linkPaused]);
});

test("with the default flow count, four batches go out before the client must answer", async () => {
  const { broker } = await scene({}, ..."x".repeat(900));
  const client = await OpenMqPeer.connect(broker, "admin", { JMQRBufferSize: int(100) });
  await client.consumer(Q, { JMQSize: int(1000) });
  await broker.run();
  const marked = client.messages.flatMap(({ flags }, i) => (flags & Flag.connectionPaused ? [i + 1] : []));
  expect([marked, client.messages.length]).toEqual([[100, 200, 300, 400], 400]);
  client.tell("resumeFlow");
  await broker.run();
  expect(client.messages).toHaveLength(800);
});

test("a full queue withholds its producer's credit, and its connection's acknowledgements bring it back", async () => {
  const { client } = await scene({ destinations: [{ name: "q", maxMessages: 1, whenFull: "flow-control" }] });
  const producer = await client.producer(Q);
  expect(producer.reply.number("JMQSize")).toBe(1);
  await producer.send("a", { flags: Flag.linkPaused });
  await client.consumer(Q);
  expect(client.of("resumeFlow")).toEqual([]);
  await client.acknowledge(client.messages);
  expect(client.of("resumeFlow").map((grant) => grant.properties().number("JMQSize"))).toEqual([1]);
});

test("a body over the limit is refused however it arrives, and the producer goes on", async () => {
  const { broker, client } = await scene({ limits: { maxMessageSize: 1024 } });
  const producer = await client.producer(Q);
  for (const size of [1025, 600_000]) expect((await producer.send(Buffer.alloc(size))).status).toBe(423);
  await producer.send("small");
  expect(await bodiesIn(broker)).toEqual(["small"]);
});

test("a large message goes out in pieces, and replies and a close wait for its end", async () => {
  const { broker, client } = await scene();
  const body = Buffer.alloc(1_500_000, "0123456");
  await (await client.producer(Q)).send(body, { type: "bytesMessage" });
  client.tell("stop");
  const { JMQConsumerID } = await client.consumer(Q);
  client.stalled = true;
  client.tell("start");
  await broker.run();
  client.tell("ping", {}, undefined, { flags: Flag.wantsReply });
  client.tell("deleteConsumer", { JMQConsumerID, JMQRedeliverAll: true }, undefined, { flags: Flag.wantsReply });
  expect(client.messages).toEqual([]);
  client.stalled = false;
  client.endpoint.drained();
  await broker.until(() => client.packets.at(-1).type === PacketType.deleteConsumer + 1);
  expect(client.packets.slice(-3, -1).map(({ type }) => type)).toEqual([PacketType.bytesMessage, PacketType.ping + 1]);
  expect(client.messages[0].body.equals(body)).toBe(true);
  expect(client.longestWrite).toBeLessThan(600_000);
  expect(await broker.drain("q")).toMatchObject([{ deliveryCount: 0 }]);
});

test("two messages with one SysMessageID are acknowledged apart, and both keep their JMSMessageID", async () => {
  const { broker, client } = await scene();
  const producer = await client.producer(Q);
  await client.consumer(Q);
  await producer.send("first");
  await producer.send("second", { systemId: systemIdOf(client.messages[0]) });
  const [first, second] = client.messages;
  expect(first.text(Item.messageId)).toBeUndefined();
  expect(second.text(Item.messageId)).toBe(`1-127.0.0.1(a4:bb:c2:98:8d:f9)-51636-${first.timestamp}`);
  await client.acknowledge([second]);
  await client.ask("goodbye");
  expect(await bodiesIn(broker)).toEqual(["first"]);
});

test("a closed consumer keeps what may have overtaken the last message seen, until the session says what it saw", async () => {
  const { broker, client } = await scene();
  const { JMQConsumerID } = await client.consumer(Q);
  for (const [text, priority] of Object.entries({ last: 4, unseen: 4, overtaking: 9, late: 9 }))
    await broker.send("q", message(text, { priority }));
  const [last, , overtaking] = client.messages;
  await client.ask("deleteConsumer", { JMQConsumerID }, systemIdOf(last));
  expect(await bodiesIn(broker)).toEqual(["unseen"]);
  expect((await client.acknowledge([overtaking, last])).status).toBe(200);
  expect(await broker.drain("q")).toMatchObject([{ body: "late", deliveryCount: 0 }]);
});

test.each([
  ["auto", { JMQAckMode: int(1) }],
  ["transacted", {}],
])(
  "a listener (%s) that closes its own consumer gives back what it never saw, with its acknowledgement",
  async (mode, session) => {
    const { broker, client } = await scene();
    const JMQSessionID = (await client.ask("createSession", session)).get("JMQSessionID");
    const { JMQConsumerID } = await client.consumer(Q, { JMQSessionID });
    for (const [text, priority] of Object.entries({ overtaken: 1, current: 4, late: 9 }))
      await broker.send("q", message(text, { priority }));
    const [, current] = client.messages;
    await client.ask("deleteConsumer", { JMQConsumerID }, systemIdOf(current));
    const transactionId = (await client.ask("startTransaction", { JMQSessionID })).number("JMQTransactionID");
    expect((await client.acknowledge([current], {}, mode === "auto" ? {} : { transactionId })).status).toBe(200);
    expect(await broker.drain("q")).toMatchObject(["late", "overtaken"].map((body) => ({ body, deliveryCount: 0 })));
  },
);

test("a producer whose queue is deleted is refused until it is made again, and then sends to the new one", async () => {
  const { broker, client } = await scene({ autoCreate: { queues: false } });
  await manage(broker, "queue.create", { name: "q" });
  const producer = await client.producer(Q);
  await manage(broker, "queue.delete", { name: "q" });
  expect((await producer.send("refused", { flags: Flag.linkPaused })).status).toBe(404);
  expect(client.of("resumeFlow")).toHaveLength(1);
  for (const text of ["dropped", "dropped too"]) producer.post(text);
  await broker.run();
  await manage(broker, "queue.create", { name: "q" });
  producer.post("unanswered");
  expect((await producer.send("answered")).status).toBe(200);
  expect(await bodiesIn(broker)).toEqual(["unanswered", "answered"]);
  expect(client.endpoint.counts.unansweredRefusals).toBe(2);
});

test("a producer sends nothing while its right is revoked", async () => {
  const broker = await SimulatedBroker.start();
  const rules = ["connection.NORMAL", "queue.create", "queue.q.produce"].map((right) => `${right}.allow.user=*`);
  broker.setRules(...rules);
  const producer = await (await OpenMqPeer.connect(broker, "bob")).producer(Q);
  broker.setRules(...rules, "queue.q.produce.deny.user=bob");
  await broker.run(1000);
  expect((await producer.send("refused")).status).toBe(403);
  broker.setRules(...rules);
  await broker.run(1000);
  expect((await producer.send("taken")).status).toBe(200);
});

test("a connection cannot name another's consumer, producer or transaction", async () => {
  const { broker, client } = await scene({}, "held");
  await client.consumer(Q);
  const producerId = (await client.producer(Q)).reply.number("JMQProducerID");
  const JMQTransactionID = (await client.ask("startTransaction")).get("JMQTransactionID");
  const other = await OpenMqPeer.connect(broker);
  expect((await other.acknowledge(client.messages)).status).toBe(500);
  expect((await other.ask("textMessage", {}, Buffer.from("x"), { items: { producerId } })).status).toBe(500);
  expect((await other.ask("commitTransaction", { JMQTransactionID })).status).toBe(404);
  await client.ask("goodbye");
  expect(await bodiesIn(broker)).toEqual(["held"]);
});

test("a transaction that acknowledges what the broker has taken back does not commit", async () => {
  const { broker, client } = await scene({ destinations: [{ name: "q", ackDeadline: 1000 }] }, "slow");
  await client.consumer(Q, { JMQSize: int(1) });
  const JMQTransactionID = (await client.ask("startTransaction")).get("JMQTransactionID");
  await broker.run(5000);
  await client.acknowledge(client.messages, {}, { transactionId: JMQTransactionID.value });
  expect((await client.ask("commitTransaction", { JMQTransactionID })).status).toBe(500);
});

test("rights hold for each kind of use and for Open MQ's own wildcards, and a lost right ends the connection", async () => {
  const broker = await SimulatedBroker.start();
  const allowed = ["queue.q", "topic.*"].flatMap((what) =>
    ["consume", "create"].map((right) => `${what}.${right}.allow.user=*`),
  );
  const rules = ["connection.NORMAL.allow.user=*", ...allowed, "topic.a.secret.consume.deny.user=bob"];
  broker.setRules(...rules);
  const client = await OpenMqPeer.connect(broker, "bob");
  expect([(await client.producer(Q)).reply.status, (await client.ask("browse", Q)).status]).toEqual([403, 403]);
  const statuses = [];
  for (const name of ["a.**", "**.secret", "a>", "a.secret>", "a.open>"])
    statuses.push((await client.consumer(topic(name))).status);
  expect(statuses).toEqual([403, 403, 403, 403, 200]);
  await client.consumer(Q);
  broker.setRules(...rules, "queue.q.consume.deny.user=bob");
  await broker.until(() => client.ended);
  expect(client.of("goodbye")[0].properties().text("JMQGoodbyeReasonString")).toMatch(/may not consume/);
});

test("a send to a wildcard is copied to each topic that matches by then, or to none", async () => {
  const { broker, client } = await scene({ destinations: [{ name: "/topic/eu.tin", maxMessageSize: 10 }] });
  const producer = await client.producer(topic("eu.*"));
  for (const name of ["eu.oil", "us.oil", "eu.>"]) await client.consumer(topic(name));
  const heard = () => client.messages.map((one) => `${one.text(Item.destination)} ${one.bodyBytes}`).sort();
  const statuses = [];
  for (const body of ["a", "too large for one"]) statuses.push((await producer.send(body)).status);
  expect([statuses, heard()]).toEqual([
    [200, 414],
    ["eu.oil 1", "eu.oil 1", "eu.tin 1"],
  ]);

  await manage(broker, "topic.update", { name: "eu.tin", settings: { maxMessageSize: 2 ** 20 } });
  for (const [size, end] of [
    [2, "rollbackTransaction"],
    [600_000, "commitTransaction"],
  ]) {
    const JMQTransactionID = (await client.ask("startTransaction")).get("JMQTransactionID");
    await producer.send(Buffer.alloc(size), { items: { transactionId: JMQTransactionID.value } });
    expect(client.messages).toHaveLength(3);
    await client.ask(end, { JMQTransactionID });
  }
  await broker.until(() => client.messages.length === 6);
  expect(heard().filter((one) => !one.endsWith(" 1"))).toEqual(["eu.oil 600000", "eu.oil 600000", "eu.tin 600000"]);
});

test("sending to a wildcard, or watching for consumers, takes the right to send to all that it can match", async () => {
  const broker = await SimulatedBroker.start();
  const rules = ["connection.NORMAL", "topic.create", "topic.*.produce", "topic.*.consume"].map(
    (right) => `${right}.allow.user=*`,
  );
  broker.setRules(...rules);
  const client = await OpenMqPeer.connect(broker, "bob");
  const producer = await client.producer(topic("eu>"));
  await client.consumer(topic("eu.oil"));
  await client.watch(topic("eu>"));
  broker.setRules(...rules, "topic.eu.secret.produce.deny.user=bob");
  await broker.run(2000);
  expect([(await producer.send("a")).status, (await client.producer(topic("eu.*"))).reply.status]).toEqual([403, 403]);
  expect([client.texts, client.consumerEvents]).toEqual([[], ["eu> 1", "eu> 0"]]);
});

test("a client that watches a destination is told whether it has consumers, and of each change until it stops", async () => {
  const { broker, client } = await scene();
  for (const destination of [Q, topic("new.oil")]) await client.watch(destination);
  const other = await OpenMqPeer.connect(broker);
  for (const destination of [Q, Q, topic("new.*")]) await other.consumer(destination);
  await broker.run(2000);
  await client.watch(topic("new.oil"), true);
  await other.ask("goodbye");
  await broker.run(2000);
  expect(client.consumerEvents).toEqual(["q 0", "new.oil 0", "q 1", "new.oil 1", "q 0"]);
});

test("another user who claims a temporary queue's name gets none of its replies", async () => {
  const { broker, client } = await scene();
  const [thief, server] = [await OpenMqPeer.connect(broker, "thief"), await OpenMqPeer.connect(broker, "server")];
  for (const each of [thief, client]) {
    await each.ask("createDestination", TEMPORARY);
    await each.consumer(TEMPORARY);
  }
  await server.consumer(Q);
  await (await client.producer(Q)).send("request", { items: { replyTo: TEMPORARY.JMQDestination } });
  await (await server.producer(queue(server.messages[0].text(Item.replyTo)))).send("reply");
  expect([client.texts, thief.texts]).toEqual([["reply"], []]);
  expect(client.messages[0].text(Item.destination)).toBe(TEMPORARY.JMQDestination);
});

test("a client that reconnects takes back its client id and its temporary queue, and another user cannot", async () => {
  const broker = await SimulatedBroker.start();
  const first = await OpenMqPeer.connect(broker, "bob", { JMQReconnectable: true });
  await first.ask("setClientId", { JMQClientID: "app" });
  await first.ask("createDestination", TEMPORARY);
  await (await first.producer(TEMPORARY)).send("waiting");
  const stranger = await OpenMqPeer.connect(broker, "eve", first.reconnecting());
  expect([(await stranger.ask("setClientId", { JMQClientID: "app" })).status, first.ended]).toEqual([409, false]);

  const second = await OpenMqPeer.connect(broker, "bob", first.reconnecting());
  expect([(await second.ask("setClientId", { JMQClientID: "app" })).status, first.ended]).toEqual([200, true]);
  await second.consumer(TEMPORARY);
  expect(second.texts).toEqual(["waiting"]);
  second.endpoint.inputEnded();
  await broker.run(31_000);
  expect((await stranger.ask("setClientId", { JMQClientID: "app" })).status).toBe(200);
});

test("an ended XA branch outlasts its connection for five minutes, for its own user", async () => {
  const { broker, client } = await scene({
    services: { jms: { idleTimeout: 0 } },
    transactions: { timeout: 3_600_000 },
  });
  const [kept, abandoned] = [xidBytes("1:aa:01"), xidBytes("1:aa:02")];
  const producer = await client.producer(Q);
  for (const xid of [kept, abandoned]) {
    const transactionId = (await client.ask("startTransaction", {}, xid)).number("JMQTransactionID");
    await producer.send(xid === kept ? "kept" : "abandoned", { items: { transactionId } });
    await client.ask("endTransaction", {}, xid);
  }
  client.endpoint.inputEnded();
  const commit = async (user, xid) =>
    (await (await OpenMqPeer.connect(broker, user)).ask("commitTransaction", { JMQXAFlags: int(0x4000_0000) }, xid))
      .status;
  expect([await commit("eve", kept), await commit("admin", kept)]).toEqual([404, 200]);
  await broker.run(301_000);
  expect(await commit("admin", abandoned)).toBe(404);
  expect(await bodiesIn(broker)).toEqual(["kept"]);
});

const ONE_PHASE = { JMQXAFlags: int(0x4000_0000) };

/** A branch that has consumed "in", sent "out" and ended. */
async function endedBranch() {
  const { broker, client } = await scene({}, "in");
  const xid = xidBytes("1:aa:01");
  await client.consumer(Q, { JMQSize: int(1) });
  const transactionId = (await client.ask("startTransaction", {}, xid)).number("JMQTransactionID");
  await client.acknowledge(client.messages, {}, { transactionId });
  await (await client.producer(Q)).send("out", { items: { transactionId } });
  await client.ask("endTransaction", {}, xid);
  return { broker, client, xid, other: await OpenMqPeer.connect(broker) };
}

test("what an ended branch has consumed stays with it when its connection is lost", async () => {
  const { broker, client, xid, other } = await endedBranch();
  client.endpoint.inputEnded();
  expect(await bodiesIn(broker)).toEqual([]);
  expect((await other.ask("commitTransaction", ONE_PHASE, xid)).status).toBe(200);
  expect(await bodiesIn(broker)).toEqual(["out"]);
});

test("a branch that has other parts open stays open, and a repeated second phase has succeeded", async () => {
  const { broker, client } = await scene();
  const xid = xidBytes("1:aa:01");
  const transactionId = (await client.ask("startTransaction", {}, xid)).number("JMQTransactionID");
  const joined = await client.ask("startTransaction", { JMQXAFlags: int(0x20_0000) }, xid);
  await (await client.producer(Q)).send("out", { items: { transactionId } });
  const steps = [
    ["end", { JMQNoOp: true }],
    ["prepare"],
    ["end"],
    ["prepare"],
    ["commit"],
    ["commit"],
    ["commit", {}, Flag.repeated],
  ];
  const statuses = [];
  for (const [verb, properties, flags] of steps)
    statuses.push((await client.ask(`${verb}Transaction`, properties, xid, { flags })).status);
  expect([joined.number("JMQTransactionID"), statuses]).toEqual([transactionId, [200, 500, 200, 200, 200, 404, 200]]);
  expect(await bodiesIn(broker)).toEqual(["out"]);
});

test("a commit can start the next transaction", async () => {
  const { broker, client } = await scene();
  const first = (await client.ask("startTransaction")).get("JMQTransactionID");
  const committed = await client.ask("commitTransaction", { JMQTransactionID: first, JMQStartNextTransaction: true });
  const JMQTransactionID = committed.get("JMQNextTransactionID");
  await (await client.producer(Q)).send("next", { items: { transactionId: JMQTransactionID.value } });
  expect(await bodiesIn(broker)).toEqual([]);
  await client.ask("commitTransaction", { JMQTransactionID });
  expect(await bodiesIn(broker)).toEqual(["next"]);
});

test.each([
  ["undeliverable", { JMQAckType: int(1) }, [1]],
  ["expired by the client's clock alone", { JMQAckType: int(2), JMQDeadReason: int(1) }, [0]],
  ["only validated", { JMQValidate: true }, []],
])("a message that is %s stays in its queue", async (_, properties, counts) => {
  const { broker, client } = await scene({}, "a");
  await client.consumer(Q, { JMQSize: int(1) });
  expect((await client.acknowledge(client.messages, properties)).status).toBe(200);
  expect([
    broker.control("q").counts().messages,
    (await broker.drain("q")).map(({ deliveryCount }) => deliveryCount),
  ]).toEqual([1, counts]);
});

test("each refusal has the status that picks the client's exception, and a stop says why", async () => {
  const { broker, client } = await scene({ destinations: [{ name: "q", maxProducers: 1 }] });
  const other = await OpenMqPeer.connect(broker);
  await client.ask("createDestination", TEMPORARY);
  await client.producer(Q);
  const shared = { JMQSharedSubscriptionName: "s", JMQJMSShare: true };
  const replies = [
    await other.consumer(TEMPORARY),
    (await other.producer(Q)).reply,
    await other.consumer(topic("t"), { JMQDurableName: "d" }),
    await other.consumer(topic("t"), { ...shared, JMQNoLocal: true }),
    await other.consumer(topic("temporary_destination://topic/127.0.0.1/5000/2"), shared),
    await other.ask("getLicense"),
  ];
  expect(replies.map(({ status }) => status)).toEqual([405, 405, 412, 412, 412, 200]);
  await broker.stop();
  expect(client.of("goodbye")[0].properties().number("JMQGoodbyeReason")).toBe(1);
});

test("a rollback that meets a prepare on its way to the disk undoes it", async () => {
  const { broker, client, xid, other } = await endedBranch();
  client.tell("prepareTransaction", {}, xid);
  expect((await other.ask("rollbackTransaction", {}, xid)).status).toBe(200);
  expect((await other.ask("recoverTransaction", { JMQXAFlags: int(0x100_0000) })).number("JMQQuantity")).toBe(0);
  expect(await bodiesIn(broker)).toEqual(["in"]);
});

test.each(["commitTransaction", "rollbackTransaction"])(
  "a %s that meets a commit on its way to the disk is not told that the branch has rolled back",
  async (request) => {
    const { broker, client, xid, other } = await endedBranch();
    client.tell("commitTransaction", ONE_PHASE, xid);
    expect((await other.ask(request, ONE_PHASE, xid)).status).toBe(404);
    await client.ask("goodbye");
    expect(await bodiesIn(broker)).toEqual(["out"]);
  },
);

test("acknowledging one message of a closed consumer gives back none of the others that were seen", async () => {
  const { broker, client } = await scene({}, "first", "second");
  const { JMQConsumerID } = await client.consumer(Q);
  const [first, second] = client.messages;
  await client.ask("deleteConsumer", { JMQConsumerID }, systemIdOf(second));
  await client.acknowledge([first]);
  expect(await bodiesIn(broker)).toEqual([]);
  expect((await client.acknowledge([second])).status).toBe(200);
});

test("a profile that lists a user holds for that user's Open MQ clients", async () => {
  const profile = { name: "p", users: ["bob"], clientIdPolicy: "unrestricted", unitOfOrder: "ledger" };
  const { broker, client } = await scene({ profiles: [profile] });
  const [one, other] = [await OpenMqPeer.connect(broker, "bob"), await OpenMqPeer.connect(broker, "bob")];
  for (const each of [one, other]) expect((await each.ask("setClientId", { JMQClientID: "app" })).status).toBe(200);
  await (await one.producer(Q)).send("text");
  await client.consumer(Q);
  expect([...client.messages[0].properties().values()]).toContain("ledger");
});

test("a client id may name its user, and a namespace has one holder of it", async () => {
  const { broker, client } = await scene();
  const claim = async (properties) => (await (await OpenMqPeer.connect(broker)).ask("setClientId", properties)).status;
  const [own, forged] = ["$" + "{u}app", "$" + "{u:admin}app"];
  await client.ask("setClientId", { JMQClientID: own });
  expect([await claim({ JMQClientID: own }), await claim({ JMQClientID: forged })]).toEqual([409, 400]);
  const statuses = [];
  for (const JMQNamespace of ["one", "two", "one"]) statuses.push(await claim({ JMQClientID: "bean", JMQNamespace }));
  expect(statuses).toEqual([200, 200, 409]);
});

test("a browser ends its batch early when the messages that it counted have gone", async () => {
  const { broker, client } = await scene({}, "a", "b", "c");
  const listed = await client.ask("browse", Q);
  const consumer = await OpenMqPeer.connect(broker);
  await consumer.consumer(Q, { JMQSize: int(2) });
  await consumer.acknowledge(consumer.messages);
  const deliver = () => client.ask("deliver", { JMQConsumerID: long(listed.number("JMQConsumerID")) }, listed.body);
  expect([listed.body.length / 32, (await deliver()).status, (await deliver()).status]).toEqual([3, 200, 404]);
  expect([client.texts, client.messages[0].has(Flag.lastOfBatch)]).toEqual([["c"], true]);
});

test("a client that answers no ping loses its connection, and what it held comes back", async () => {
  const { broker, client } = await scene({}, "held");
  await client.consumer(Q);
  await broker.run(80_000);
  expect([client.of("ping").length > 0, client.ended]).toEqual([true, true]);
  expect(await broker.drain("q")).toMatchObject([{ body: "held", deliveryCount: 1 }]);
});
