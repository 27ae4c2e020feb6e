// Replies, reports and segments across sites.

import { expect, test } from "vitest";
import { Descriptor } from "../../src/amqp/descriptors.ts";
import { Capability, RETURN_ID } from "../../src/amqp/extensions.ts";
import { map, symbol } from "../../src/amqp/values.ts";
import { Forwarding } from "../../src/forwarding/forwarding.ts";
import { message, section } from "./messages.ts";
import { COA, COD, DISCARD, EXCEPTION, EXPIRATION, fieldsOf, messageM, mqMessage, pattern, reasonOf } from "./mq.ts";
import { manage } from "./operator.ts";
import { bodiesOf, browse, consumer, DMQ, depth, producer, verdict } from "./scenes.ts";
import { remote, Sites, twoSites } from "./sites.ts";

const request = (replyTo: string, body = "ask") => message(body, { fields: { replyTo } });
const limited = (settings) => ({ destinations: [{ name: "q", ...settings }] });

async function replyToAt(broker, address = "q"): Promise<string> {
  await broker.run(100);
  return (await broker.drain(address))[0].fields.replyTo;
}

test("R14, R20: reports come from the end of the way alone, and go back over two hops", async () => {
  const sites = await Sites.start({
    c: {},
    b: { remotes: [remote("via", "c/q")] },
    a: { remotes: [remote("out", "b/via")] },
  });
  const { a, c } = sites.brokers;
  await a.send("out", mqMessage("x", { report: COA | COD }));
  await sites.run();
  expect(depth(a, "replies")).toBe(1);
  await c.drain("q");
  await sites.run();
  const reports = await a.drain("replies");
  expect(fieldsOf(reports, "feedback")).toEqual([259, 260]);
  expect(
    reports.map(({ fields, properties }) => [fields.to, fields.correlationId, properties.JMS_IBM_MQMD_PutApplName]),
  ).toEqual(Array(2).fill(["replies", "original", "c"]));
});

test("R14: a reply-to that is itself a remote destination leads to that one's site", async () => {
  const sites = await Sites.start({
    c: {},
    b: {},
    a: { remotes: [remote("out", "b/q"), remote("replies", "c/inbox")] },
  });
  await sites.brokers.a.send("out", mqMessage("x", { report: COA }));
  await sites.run();
  expect(fieldsOf(await sites.brokers.c.drain("inbox"), "feedback")).toEqual([259]);
});

test("R17: a report of expiry comes from wherever the message was by then", async () => {
  const { sites, a } = await twoSites();
  await a.send("out", mqMessage("x", { report: EXPIRATION }, { ttl: 500 }));
  await sites.run();
  await manage(a, "remote.pause", { name: "out" });
  await a.send("out", mqMessage("y", { report: EXPIRATION }, { ttl: 2000 }));
  await sites.run(4000);
  expect((await a.drain("replies")).map(({ properties }) => properties.JMS_IBM_MQMD_PutApplName)).toEqual(["b", "a"]);
});

test("a reply finds a temporary queue, and the reply to that finds its way too", async () => {
  const { sites, a, b } = await twoSites();
  const asker = await consumer(a, { dynamic: true });
  await a.send("out", request(asker.attached.source.address));
  await b.send(await replyToAt(b), request("thanks", "answer"));
  await sites.run();
  expect(asker.bodies).toEqual(["answer"]);
  const anonymous = await producer(a, {});
  anonymous.send(message("welcome", { fields: { to: asker.messages[0].fields.replyTo } }));
  await sites.run();
  expect(bodiesOf(await b.drain("thanks"))).toEqual(["welcome"]);
});

test("a reply waits for the asking site through restarts of both, and arrives once", async () => {
  const { sites, a, b } = await twoSites();
  await a.send("out", request("replies"));
  const replyTo = await replyToAt(b);
  await b.send(replyTo, message("1"));
  await sites.run();
  sites.mute("a");
  await b.send(replyTo, message("2"));
  await sites.run();
  const startA = await sites.end("a", "power cut");
  const newB = await sites.restart("b", "power cut");
  await newB.send(replyTo, message("3"));
  const { items } = await manage(newB, "queue.list", { search: "mq.return" });
  expect((await manage(newB, "why", { queue: items[0].name })).findings[0].text).toContain("not connected");
  const newA = await startA();
  await sites.run();
  expect([bodiesOf(await newA.drain("replies")), depth(newB, items[0].name)]).toEqual([["1", "2", "3"], 0]);
});

test("a reply is dropped if its temporary queue has gone, and one for a full queue holds up no other", async () => {
  const { sites, a, b } = await twoSites({}, {}, { destinations: [{ name: "full", maxMessages: 1 }] });
  const asker = await consumer(a, { dynamic: true });
  await a.send("full", message("-"));
  await a.send("out", request(asker.attached.source.address), request("full"), request("replies"));
  await a.leave(asker.session.peer);
  await sites.run();
  for (const [i, { fields }] of (await b.drain("q")).entries()) await b.send(fields.replyTo, message(`${i}`));
  await sites.run();
  expect([bodiesOf(await a.drain("replies")), bodiesOf(await browse(b, DMQ))]).toEqual([["2"], ["1"]]);
  await a.drain("full");
  await manage(b, "message.replay", { all: true });
  await sites.run();
  expect(bodiesOf(await a.drain("full"))).toEqual(["1"]);
});

test("the way back leads only where the sender itself may send", async () => {
  const { sites, a, b } = await twoSites();
  a.setRules(
    "connection.NORMAL.allow.user=*",
    "queue.create.allow.user=*",
    "queue.*.produce.allow.user=*",
    "queue.*.consume.allow.user=*",
    "queue.payroll.produce.deny.user=ann",
  );
  const ann = await producer(a, "out", { user: "ann" });
  const sent = [ann.send(request("payroll")), ann.send(request("replies"))];
  const replyTo = await replyToAt(b);
  expect(sent.map(({ answers }) => reasonOf(answers[0]))).toEqual([2035, undefined]);

  await b.send(replyTo.replace(/replies$/, "payroll"), message("edited"));
  await sites.run();
  expect([await a.drain("payroll"), bodiesOf(await b.drain(DMQ))]).toEqual([[], ["edited"]]);
  const unknown = await producer(b, replyTo.replace(/\.\w{4}/, ".0000"));
  expect([unknown.condition, (await consumer(b, replyTo)).condition]).toEqual([
    "amqp:not-found",
    "amqp:unauthorized-access",
  ]);
});

test("a responder needs no rule for a reply-to from another site", async () => {
  const { sites, a, b } = await twoSites();
  await a.send("out", request("replies"));
  const replyTo = await replyToAt(b);
  b.setRules("connection.NORMAL.allow.user=*");
  const sent = (await producer(b, replyTo, { user: "bob" })).send(message("answer"));
  await sites.run();
  expect([verdict(sent.answers[0]), depth(a, "replies")]).toEqual(["accepted", 1]);
});

test("RX4: a segment that the far queue has no room for is discarded and reported, and leaves orphans", async () => {
  const { sites, a, b } = await twoSites({}, limited({ maxMessages: 2 }));
  await a.send("out", ...messageM({ report: 150_996_992 }));
  await sites.run();
  expect([depth(b, "q"), depth(a, "out"), depth(a, DMQ), depth(b, DMQ)]).toEqual([2, 0, 0, 0]);
  expect(fieldsOf(await browse(a, "replies"), "feedback", "offset", "length", "flags")).toEqual([[2053, 2000, 500, 6]]);
  expect([await b.drain("q?get=complete"), await a.drain("replies?get=complete")]).toEqual([[], []]);
  expect(await a.drain("replies?get=all-segments")).toEqual([]);

  await b.drain("q");
  await sites.run();
  expect(await a.drain("replies?get=complete")).toEqual([]);
  expect(fieldsOf(await a.drain("replies?get=all-segments"), "feedback")).toEqual([2053, 260, 260]);
});

test.each([
  ["is full", limited({ maxSize: 1000 }), 2053],
  ["takes none so large", limited({ maxMessageSize: 1000 }), 2030],
  ["is on a broker that takes none so large", { limits: { maxMessageSize: 1024 } }, 2031],
])("R8, R18: if the far queue %s, each message is reported, and kept or dropped as it asks", async (_, far, reason) => {
  const { sites, a, b } = await twoSites({}, far);
  const large = (id, report) => mqMessage(pattern(2000), { id, report });
  await a.send("out", large("kept", EXCEPTION), message("a"), large("dropped", EXCEPTION | DISCARD), message("b"));
  await sites.run();
  const reports = await a.drain("replies");
  expect([fieldsOf(reports, "feedback"), reports.map(({ fields }) => fields.correlationId)]).toEqual([
    [reason, reason],
    ["kept", "dropped"],
  ]);
  expect([(await a.drain(DMQ)).map(({ fields }) => fields.messageId), bodiesOf(await b.drain("q"))]).toEqual([
    ["kept"],
    ["a", "b"],
  ]);
});

test("a far side that is down or short of space makes no message undeliverable", async () => {
  const { sites, a, b } = await twoSites();
  b.memoryShare = 0.99;
  await sites.run(7000);
  await a.send("out", mqMessage("x", { report: EXCEPTION | DISCARD }));
  await sites.run(1000);
  expect((await manage(a, "remote.show", { name: "out" })).lastError).toContain("memory");
  b.memoryShare = 0;
  await sites.run(6000);
  expect([bodiesOf(await b.drain("q")), await a.drain("replies")]).toEqual([["x"], []]);
});

test.each([
  ["queue", {}, limited({ maxMessageSize: 4100 }), 10_000, [4096, 4096, 1808]],
  ["broker", {}, { limits: { maxMessageSize: 4100 } }, 10_000, [4096, 4096, 1808]],
  ["side, as its settings here say", { maxMessageSize: 300_000 }, {}, 700_000, [300_000, 300_000, 100_000]],
])("a message that allows it is split to fit the far %s, and keeps its place", async (_, near, far, size, sizes) => {
  const { sites, a, b } = await twoSites(near, far);
  const properties = { JMS_BEA_UnitOfOrder: "u" };
  await manage(a, "remote.pause", { name: "out" });
  const whole = mqMessage(pattern(size), { flags: 1, report: COA }, { properties });
  await a.send("out", message("a", { properties }), whole, message("z", { properties }));
  await manage(a, "remote.resume", { name: "out" });
  await sites.run(300);
  const arrived = await browse(b, "q");
  expect(fieldsOf(arrived, "size")).toEqual([1, ...sizes, 1]);
  expect(Buffer.concat(bodiesOf(arrived).slice(1, -1)).equals(pattern(size))).toBe(true);
  expect(fieldsOf(await a.drain("replies?get=complete"), "feedback", "length")).toEqual([[259, size]]);
  expect([depth(a, "out"), a.core.router.totals.messages]).toEqual([0, 0]);
});

test("segments do not overtake an earlier message that has to go again", async () => {
  const { sites, a, b } = await twoSites({ maxMessageSize: 1024 });
  sites.mute("a");
  await a.send("out", message("a"), mqMessage(pattern(1500), { flags: 1 }), message("z"));
  await sites.run();
  sites.cut("a");
  await sites.run(1000);
  expect(fieldsOf(await b.drain("q"), "size")).toEqual([1, 1024, 476, 1]);
});

test("the part of a whole that has yet to go is no orphan", async () => {
  const { sites, a, b } = await twoSites({}, {}, { destinations: [{ name: ">", orphanTimeout: "1s" }] });
  const [first, ...rest] = messageM();
  await a.send("out", first);
  await sites.run();
  await manage(a, "remote.pause", { name: "out" });
  await a.send("out", ...rest);
  await sites.run(3000);
  await manage(a, "remote.resume", { name: "out" });
  await sites.run();
  expect(bodiesOf(await b.drain("q?get=complete"))).toEqual([pattern(2500)]);
});

test("R81 to R84: a peer that knows no segments gets an MQMDE, and its reports come back as segments", async () => {
  const { sites, a, b } = await twoSites({ knowsSegments: false });
  await a.send("out", ...messageM({ report: COD }), message("plain"));
  await sites.run();
  const arrived = await b.drain("q");
  expect(arrived.map(({ properties }) => [properties.JMS_IBM_Format, properties.JMS_IBM_MQMD_MsgFlags])).toEqual([
    ...Array(3).fill(["MQHMDE", undefined]),
    [undefined, undefined],
  ]);
  const { body } = arrived[1];
  expect([body.toString("latin1", 0, 4), body.subarray(72)]).toEqual(["MDE ", pattern(1000, 1000)]);
  await sites.run();
  expect(fieldsOf(await browse(a, "replies"), "offset", "length", "flags")).toEqual([
    [0, 1000, 2],
    [1000, 1000, 2],
    [2000, 500, 6],
  ]);
  expect(fieldsOf(await a.drain("replies?get=complete"), "feedback", "length")).toEqual([[260, 2500]]);
});

test("a large message is split so that each segment fits with its MQMDE", async () => {
  const { sites, a, b } = await twoSites({ knowsSegments: false }, { limits: { maxMessageSize: 300_000 } });
  await a.send("out", mqMessage(pattern(500_000), { flags: 1 }));
  await sites.run(300);
  const bodies = bodiesOf(await b.drain("q"));
  expect(bodies.map(({ length }) => length)).toEqual([299_992, 200_152]);
  expect(Buffer.concat(bodies.map((body) => body.subarray(72))).equals(pattern(500_000))).toBe(true);
});

test.each([
  ["data", pattern(700_000)],
  ["text", "é".repeat(300_000)],
])("large %s that comes back with an MQMDE is given its group fields again", async (_, body) => {
  const { sites, a, b } = await twoSites({ knowsSegments: false });
  await a.send("out", mqMessage(body, { group: "G", number: 2, flags: 24 }));
  await sites.run(300);
  const [{ bare, fields, annotations }] = await b.drain("q");
  const annotated = map(Object.entries(annotations).map(([key, value]) => [symbol(key), value]));
  await b.send(fields.replyTo, Buffer.concat([section(Descriptor["message-annotations"], annotated), bare]));
  await sites.run(300);
  const [echo] = await a.drain("replies");
  expect(fieldsOf([echo], "number", "flags")).toEqual([[2, 24]]);
  expect([typeof echo.body, Buffer.from(body).equals(Buffer.from(echo.body))]).toEqual([typeof body, true]);
});

test.each([
  ["a duplicate id", { _AMQ_DUPL_ID: "once" }, 3],
  ["a message-id", {}, 1],
])("segments are not taken for repeats of the first by %s", async (_, properties, distinctIds) => {
  const settings = { maxMessageSize: 1008, quality: "at-least-once" };
  const { sites, a, b } = await twoSites(settings, limited({ detectDuplicatesById: true }));
  await a.send("out", mqMessage(pattern(2500), { flags: 1 }, { properties }));
  await sites.run();
  const arrived = await b.drain("q");
  expect(fieldsOf(arrived, "offset")).toEqual([0, 1008, 2016]);
  // A broker of another make has only these to go by.
  expect(new Set(arrived.map(({ properties }) => properties._AMQ_DUPL_ID)).size).toBe(distinctIds);
});

test("reports that come back with their original's id are not taken for repeats of each other", async () => {
  const PASS_ID = 128;
  const { sites, a, b } = await twoSites({}, {}, { destinations: [{ name: "replies", detectDuplicatesById: true }] });
  await a.send("out", mqMessage("x", { report: COA | COD | PASS_ID }));
  await sites.run();
  await b.drain("q");
  await sites.run();
  expect(fieldsOf(await a.drain("replies"), "feedback")).toEqual([259, 260]);
});

test("a visitor that allows no session for the way back keeps its replies waiting, and harms nobody", async () => {
  const { sites, b } = await twoSites();
  const farId = "a".repeat(32);
  b.session({ channelMax: 0, offeredCapabilities: [Capability.forwarding], properties: new Map([[RETURN_ID, farId]]) });
  await sites.run();
  const id = Forwarding.of(b.core.router)!.returns.idOf(["visitor", "admin", farId]);
  await b.send(`$return.${id}.${"0".repeat(24)}.q.replies`, message("x"));
  await sites.run(1000);
  expect(JSON.stringify(await manage(b, "why", { queue: `mq.return.${id}` }))).toContain("may have 1 sessions");
});
