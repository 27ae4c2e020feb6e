// Each kind of report: what raises it, what it says, and where it goes.

import fc from "fast-check";
import { expect, test } from "vitest";
import { numberOf, scalar } from "../../src/amqp/values.ts";
import { message } from "./messages.ts";
import {
  COA,
  COD,
  DISCARD,
  EXCEPTION,
  EXPIRATION,
  fieldsOf,
  mqMessage,
  pattern,
  reasonOf,
  WITH_DATA,
  WITH_FULL_DATA,
} from "./mq.ts";
import { manage } from "./operator.ts";
import { bodiesOf, browse, consumer, DMQ, depth, FAILED, REJECTED, settle, verdict, withQueue } from "./scenes.ts";
import type { SimulatedBroker } from "./simulated-broker.ts";

const EVERY_KIND = COA | COD | EXPIRATION | EXCEPTION;
const [PASS_CORRELATION_ID, PASS_MESSAGE_ID, PASS_EXPIRY] = [64, 128, 16_384];

const feedback = async (broker: SimulatedBroker) => fieldsOf(await broker.drain("replies"), "feedback");

async function reject(broker: SimulatedBroker): Promise<void> {
  const receiver = await consumer(broker, "q");
  for (const received of receiver.messages) receiver.settle(received, REJECTED);
  await broker.leave(receiver.session.peer);
}

const KINDS: [string, number, number, (broker: SimulatedBroker) => unknown][] = [
  ["R1: arrival", COA, 259, () => {}],
  ["R2: delivery", COD, 260, (broker) => broker.drain("q")],
  ["R3: expiry", EXPIRATION, 258, (broker) => broker.run(7000)],
  ["R4: exception", EXCEPTION, 2362, reject],
];

test.each(KINDS)("%s is reported with no data, 100 bytes or all, from the disk too", async (_, kind, code, cause) => {
  const sizes = [40, 5000, 600_000];
  const sent = sizes.flatMap((size) =>
    [1, WITH_DATA, WITH_FULL_DATA].map((level) => mqMessage(pattern(size), { report: kind * level }, { ttl: 5000 })),
  );
  const broker = await (await withQueue({}, sent)).restart("stop");
  await cause(broker);
  const reports = await (await broker.restart("stop")).drain("replies");
  expect(fieldsOf(reports, "feedback", "length", "size")).toEqual(
    sizes.flatMap((size) => [0, Math.min(size, 100), size].map((carried) => [code, size, carried])),
  );
  expect(bodiesOf(reports).every((body) => pattern(body.length).equals(body))).toBe(true);
});

test("R6, R7: ids are new and copied, or passed on", async () => {
  const sent = [0, PASS_MESSAGE_ID, PASS_CORRELATION_ID].map((option) =>
    mqMessage("a", { report: COA | option, id: "id" }, { fields: { correlationId: "correlation" } }),
  );
  const ids = (await (await withQueue({}, sent)).drain("replies")).map(({ fields }) => fields);
  expect(ids.map(({ correlationId }) => correlationId)).toEqual(["id", "id", "correlation"]);
  expect(ids[1].messageId).toBe("id");
  expect(new Set(ids.map(({ messageId }) => messageId)).size).toBe(3);
});

test.each([0, PASS_MESSAGE_ID, PASS_CORRELATION_ID])(
  "in a run of reports with option %i, each takes nothing from the one before",
  async (option) => {
    const userId = Buffer.from("admin");
    const variants = [
      {},
      { priority: 7 },
      { durable: false },
      { fields: { messageId: "a longer id" } },
      { fields: { messageId: null, correlationId: null } },
      { fields: { userId } },
      { fields: { groupId: "group" } },
    ];
    const originals = variants
      .flatMap((parts) => [parts, parts, {}])
      .map((parts, i) => ({
        ...parts,
        fields: { messageId: `m${10 + i}`, correlationId: `c${10 + i}`, ...parts.fields },
      }));
    const broker = await withQueue({}, []);
    const sentAt = [];
    for (const [i, parts] of originals.entries()) {
      await broker.run(1000);
      sentAt.push(Math.floor(broker.clock.now()));
      await broker.send("q", mqMessage(i % 2 ? pattern(20 * i) : "x".repeat(20 * i), { report: COA | option }, parts));
    }
    const reports = (await broker.drain("replies")).sort((a, b) => fieldsOf([a], "length") - fieldsOf([b], "length"));
    expect(fieldsOf(reports, "length")).toEqual(originals.map((_, i) => 20 * i));
    for (const [i, { priority, durable = true, fields }] of originals.entries()) {
      const report = reports[i];
      expect([report.priority, report.durable]).toEqual([priority, durable]);
      expect(report.fields).toMatchObject({
        correlationId: option === PASS_CORRELATION_ID ? fields.correlationId : fields.messageId,
        messageId: option === PASS_MESSAGE_ID ? fields.messageId : expect.stringMatching(`0${i + 1}$`),
        userId: fields.userId ?? null,
        groupId: fields.groupId ?? null,
      });
      expect(Math.floor((numberOf(report.fields.creationTime) - sentAt[i]) / 1000)).toBe(0);
    }
  },
);

test("R21, R22: a report keeps some of the original, sets the rest afresh, and causes no other", async () => {
  const properties = { JMS_IBM_Format: "MQSTR", JMS_IBM_Character_Set: "1208", secret: "no" };
  const parts = { priority: 7, durable: false, ttl: 9000, properties, fields: { userId: Buffer.from("admin") } };
  const broker = await withQueue({}, [mqMessage("a", { report: EVERY_KIND, encoding: 546 }, parts)], { name: "east" });
  const [report, ...others] = await broker.drain("replies");
  expect([report.priority, Boolean(report.durable), report.ttl, others]).toEqual([7, false, undefined, []]);
  expect(report.fields).toMatchObject({ userId: Buffer.from("admin"), to: "replies", replyTo: null });
  expect(fieldsOf([report], "type", "report", "encoding")).toEqual([[4, 0, 546]]);
  expect(report.properties).toMatchObject({ JMS_IBM_Format: "MQSTR", JMS_IBM_MQMD_PutApplName: "east" });
  expect([report.properties.JMS_IBM_Character_Set, report.properties.secret]).toEqual(["1208", undefined]);
  expect(depth(broker, "replies")).toBe(0);
});

test("R21: each report has the identity context of its own original, which must be short", async () => {
  const identities = [
    { JMS_IBM_MQMD_AccountingToken: Buffer.alloc(32, 7), JMS_IBM_MQMD_ApplIdentityData: "till 4" },
    {},
    { JMS_IBM_MQMD_UserIdentifier: "ana" },
  ];
  const asking = (properties) => mqMessage("a", { report: 256 }, { properties });
  const broker = await withQueue({}, identities.map(asking));
  const identityOf = ({ properties }) => Object.entries(properties).filter(([name]) => /Token|Ident/.test(name));
  expect((await broker.drain("replies")).map(identityOf)).toEqual(identities.map(Object.entries));
  const [{ error }] = await broker.send("q", asking({ JMS_IBM_MQMD_ApplIdentityData: "x".repeat(65) }));
  expect(error.description).toContain("ApplIdentityData is not valid");
});

test("R85 to R88: the properties of IBM's JMS client add up, as numbers or as text", async () => {
  const properties = {
    JMS_IBM_Report_COA: "768",
    JMS_IBM_Report_COD: scalar("long", 14_336n),
    JMS_IBM_Report_Pass_Msg_ID: scalar("short", 128),
  };
  const broker = await withQueue({}, [mqMessage("é".repeat(49).concat("€€"), {}, { properties })]);
  await broker.drain("q");
  const reports = await broker.drain("replies");
  expect(reports.map(({ body, fields }) => [body, fields.messageId])).toEqual([
    ["é".repeat(49), "original"],
    ["é".repeat(49).concat("€€"), "original"],
  ]);
});

test("R87, R88: an application's reports, the correlation id and discarding have properties too", async () => {
  const options = { Exception: EXCEPTION, Pass_Correl_ID: 64, Discard_Msg: DISCARD };
  const named = (values) =>
    Object.fromEntries(Object.entries(values).map(([name, value]) => [`JMS_IBM_Report_${name}`, `${value}`]));
  const broker = await withQueue({}, [
    mqMessage("a", {}, { properties: named(options), fields: { correlationId: "c" } }),
  ]);
  const lacking = await broker.send(
    "q",
    ...[{ PAN: 1 }, { NAN: 2 }].map((one) => message("b", { properties: named(one) })),
  );
  await reject(broker);
  const ids = (await broker.drain("replies")).map(({ fields }) => fields.correlationId);
  expect([ids, depth(broker, DMQ), lacking.map(reasonOf)]).toEqual([["c"], 0, [2027, 2027]]);
});

test("R9: a report inherits the lifetime that is left and the discard option", async () => {
  const report = COD | EXPIRATION | DISCARD | PASS_EXPIRY;
  const broker = await withQueue({}, [
    mqMessage("a", { report }, { ttl: 9000 }),
    mqMessage("b", { report }, { ttl: 1 }),
  ]);
  await broker.run(4000);
  await broker.drain("q");
  const reports = await browse(broker, "replies");
  expect(fieldsOf(reports, "feedback", "report")).toEqual([
    [258, DISCARD],
    [260, DISCARD],
  ]);
  expect(reports.map(({ ttl }) => Math.round(ttl / 1000))).toEqual([57, 5]);
  await broker.run(60_000);
  expect([depth(broker, "replies"), depth(broker, DMQ)]).toEqual([0, 0]);
});

test.each([
  ["R14: no reply-to", { report: COA, replyTo: null }, 2027],
  ["R5: an application's report with no reply-to", { report: 1, replyTo: null }, 2027],
  ["R11: an unknown option", { report: 2 ** 18 }, 2061],
  ["R10: data without its report", { report: 512 }, 2061],
  ["R24: a reply-to that is the broker's", { report: COD, replyTo: DMQ }, 2035],
  ["R30: unknown flags", { flags: 32 }, 2249],
  ["R28: sequence number 0", { flags: 8, number: 0, group: "g" }, 2250],
  ["R29: a negative offset", { flags: 2, offset: -1, group: "g" }, 2251],
  ["R32: a report that covers less than it carries", { flags: 2, type: 4, length: 1, group: "g" }, 2252],
  ["R27: a segment of nothing in particular", { flags: 2 }, 2258],
])("%s is refused", async (_, mq, reason) => {
  const broker = await withQueue();
  expect((await broker.send("q", mqMessage("ab", mq))).map(reasonOf)).toEqual([reason]);
  expect([depth(broker, "q"), await broker.drain("replies")]).toEqual([0, []]);
});

test("R11, R12: options that IBM MQ only warns of are accepted and logged once, and so is the highest feedback code", async () => {
  const broker = await withQueue();
  const fields = [{ report: COA | 4 | 8 }, { type: 4, feedback: 999_999_999 }, { type: 4, feedback: 1_000_000_000 }];
  const outcomes = await broker.send("q", ...fields.map((mq) => mqMessage("a", mq)));
  expect([outcomes.map(verdict), await feedback(broker)]).toEqual([
    ["accepted", "accepted", "amqp:decode-error"],
    [259],
  ]);
  await broker.send("q", mqMessage("a", { report: COA | 4 }));
  expect(broker.logs.filter(({ text }) => text.includes("report options"))).toMatchObject([{ level: "warn" }]);
});

test.each([
  ["ID:0a0b", "0a0b"],
  ["é", "c3a9"],
  ["x".repeat(30), "78".repeat(24)],
])("R90: the group id %s is %s in the descriptor", async (group, hex) => {
  const [report] = await (await withQueue({}, [mqMessage("a", { report: COA, group })])).drain("replies");
  expect([report.properties.JMS_IBM_MQMD_GroupId.toString("hex"), fieldsOf([report], "flags")]).toEqual([
    hex.padEnd(48, "0"),
    [8],
  ]);
});

test("R2, R19: browsing, returning and a refused send raise nothing", async () => {
  const sent = ["a", "b"].map((body) => mqMessage(body, { report: EVERY_KIND & ~COA }));
  const broker = await withQueue({ maxMessages: 2 }, sent);
  expect((await broker.send("q", mqMessage("c", { report: EVERY_KIND }))).map(reasonOf)).toEqual([2053]);
  expect(await browse(broker, "q")).toHaveLength(2);
  const receiver = await consumer(broker, "q");
  await settle(broker, receiver, "a", FAILED);
  await broker.leave(receiver.session.peer);
  expect(await feedback(broker)).toEqual([]);
});

test.each([
  ["queue.purge", { name: "q" }, ["waiting", "large"]],
  ["message.delete", { queue: "q", all: true }, ["waiting", "large"]],
  ["queue.delete", { name: "q" }, ["waiting", "large", "held"]],
  ["topic.delete", { name: "t" }, ["waiting", "large", "held"]],
])("what %s removes is an exception, and no delivery", async (operation, input, reported) => {
  const broker = await withQueue();
  const address = input.name === "t" ? "/topic/t" : "q";
  (await broker.session()).receiver({ address }, 1);
  await broker.run();
  const report = COD | (EXCEPTION * WITH_FULL_DATA);
  const sizes = { held: 1, waiting: 2, large: 600_000 };
  await broker.send(address, ...Object.entries(sizes).map(([id, size]) => mqMessage(pattern(size), { id, report })));
  await broker.send(address, mqMessage("silent", { report: COD }));
  await manage(broker, operation, { ...input, confirm: true });
  const reports = await (await broker.restart("power cut")).drain("replies");
  expect(fieldsOf(reports, "feedback", "size")).toEqual(reported.map((id) => [2052, sizes[id]]));
});

test("R8: a message out of attempts is reported and dead-lettered, or discarded; a dead one reports no more", async () => {
  const sent = [mqMessage("kept", { report: EXCEPTION | COD }), mqMessage("dropped", { report: EXCEPTION | DISCARD })];
  const broker = await withQueue({ maxAttempts: 1 }, sent);
  const receiver = await consumer(broker, "q");
  for (const body of ["kept", "dropped"]) await settle(broker, receiver, body, FAILED);
  expect(bodiesOf(await broker.drain(DMQ))).toEqual(["kept"]);
  const reports = await broker.drain("replies");
  expect(fieldsOf(reports, "feedback")).toEqual([2362, 2362]);
  expect(reports[0].properties.JMS_WAYBILL_REPORT_COMMENT).toBe("Its delivery failed 1 times.");
});

test.each(["remove-oldest", "remove-low-priority"])("an eviction by %s is an exception", async (whenFull) => {
  const sent = ["a", "b", "c"].map((id) => mqMessage(id, { report: EXCEPTION * WITH_DATA, id }));
  const broker = await withQueue({ maxMessages: 2, whenFull }, sent);
  const reports = await broker.drain("replies");
  expect([bodiesOf(reports), fieldsOf(reports, "feedback"), depth(broker, DMQ)]).toEqual([["a"], [2053], 1]);
});

test.each([
  [true, ["expiry", "exception", "both"]],
  [false, ["expiry", "both"]],
])("with keepExpired %s, expiry gives one report at most", async (keepExpired, reported) => {
  const asked = { expiry: EXPIRATION, exception: EXCEPTION, both: EXPIRATION | EXCEPTION, neither: COD };
  const sent = Object.entries(asked).map(([id, report]) => mqMessage("a", { id, report }, { ttl: 500 }));
  const broker = await withQueue({ keepExpired }, sent);
  await broker.run(2000);
  const reports = await broker.drain("replies");
  expect(reports.map(({ fields }) => fields.correlationId)).toEqual(reported);
  expect(new Set(fieldsOf(reports, "feedback"))).toEqual(new Set([258]));
});

test("R25: a report that cannot be put is dead-lettered, unless it has the discard option", async () => {
  const destinations = [{ name: "replies", maxMessages: 1 }];
  const sent = [0, 0, DISCARD | PASS_EXPIRY].map((option, i) => mqMessage("a", { report: COA | option, id: `${i}` }));
  const broker = await withQueue({}, [...sent, mqMessage("a", { report: COA, replyTo: "/queue/gone", id: "3" })], {
    destinations: [{ name: "q" }, ...destinations],
    autoCreate: { queues: false },
  });
  const dead = await broker.drain(DMQ);
  expect(dead.map(({ fields }) => fields.correlationId)).toEqual(["1", "3"]);
  expect(dead[0].properties.JMS_SUN_DMQ_UNDELIVERED_EXCEPTION).toContain("maxMessages");
  expect([await feedback(broker), broker.core.router.discards.get("undeliverable-report")]).toEqual([[259], 1]);
});

test("a report for a temporary queue that has gone is dropped and counted", async () => {
  const broker = await withQueue();
  const asker = await consumer(broker, { dynamic: true });
  await broker.send("q", mqMessage("a", { report: COA | COD, replyTo: asker.attached.source.address }));
  await broker.leave(asker.session.peer);
  await broker.drain("q");
  expect(fieldsOf(asker.messages, "feedback")).toEqual([259]);
  expect([depth(broker, DMQ), broker.core.router.discards.get("undeliverable-report")]).toEqual([0, 1]);
});

test("R26: a publication is reported once for each subscription, and reports may go to a topic", async () => {
  const broker = await withQueue();
  const watcher = await consumer(broker, "/topic/receipts");
  const publish = () => broker.send("/topic/news", mqMessage("a", { report: COA | COD, replyTo: "/topic/receipts" }));
  await publish();
  const [first] = [await consumer(broker, "/topic/news"), await consumer(broker, "/topic/news")];
  await publish();
  await settle(broker, first, "a");
  expect(fieldsOf(watcher.messages, "feedback")).toEqual([259, 259, 260]);
});

test("R20, R70: being dead-lettered is no arrival, and a header that a report cannot copy is refused", async () => {
  const properties = { JMS_IBM_Format: "MQDEAD" };
  const broker = await withQueue();
  const sent = [172, 171].map((size) => mqMessage(Buffer.alloc(size), { report: COA }, { properties }));
  expect((await broker.send("q", ...sent)).map(reasonOf)).toEqual([undefined, 2142]);
  expect(await feedback(broker)).toEqual([]);
});

test("reports wait for a spill that is behind without keeping the event loop busy", async () => {
  const broker = await withQueue({}, [], { store: { cacheSize: "8MiB", segmentSize: "64KiB" } });
  const large = mqMessage(pattern(300_000), { report: COA * WITH_FULL_DATA }, { durable: false });
  await broker.send("q", ...new Array(20).fill(large));
  await broker.run(1000);
  expect(depth(broker, "replies")).toBe(20);
});

test("a duplicate that is dropped has not arrived again", async () => {
  const sent = mqMessage("a", { report: COA }, { properties: { _AMQ_DUPL_ID: "1" } });
  expect(await feedback(await withQueue({}, [sent, sent, message("b")]))).toEqual([259]);
});

test("whatever fields a message has, it is refused or gets all its reports", async () => {
  const often = (...values) => fc.constantFrom(undefined, ...values);
  const fields = fc.record({
    report: fc.constantFrom(1, WITH_DATA, WITH_FULL_DATA).chain((level) => {
      return fc.constantFrom(0, PASS_EXPIRY).map((option) => ((COA | COD) * level) | option);
    }),
    flags: often(0, 1, 2, 3, 4, 7, 8, 9, 10, 16, 31),
    number: often(1, 2),
    offset: often(0, 7, 2 ** 51),
    length: often(-1, 0, 150, 2 ** 51),
    type: often(4, 8),
    feedback: often(259),
    group: often("g", "h"),
  });
  const others = fc.record(
    {
      JMS_IBM_MQMD_GroupId: fc.constantFrom(Buffer.from("g"), Buffer.alloc(24), "h"),
      JMS_IBM_Encoding: fc.constantFrom("546", "-99999999999", "9".repeat(30), true),
      JMS_IBM_Format: fc.constantFrom("MQSTR", "MQSTR", "MQHRF2", scalar("int", 1)),
      JMS_IBM_Character_Set: fc.constantFrom("", scalar("int", 37)),
    },
    { requiredKeys: [] },
  );
  const broker = await withQueue({ maxMessageSize: 200 });
  let accepted = 0;
  const property = fc.asyncProperty(fields, others, fc.constantFrom(0, 5, 150, 300), async (mq, properties, size) => {
    const [outcome] = await broker.send("q", mqMessage(pattern(size), mq, { properties }));
    const { length: stored } = await broker.drain("q");
    const codes = (await broker.drain("replies")).map((report) => numberOf(report.properties.JMS_IBM_Feedback));
    expect([stored > 0, codes]).toEqual([
      verdict(outcome) === "accepted",
      [259, 260].flatMap((code) => new Array(stored).fill(code)),
    ]);
    if (stored > 0) accepted++;
  });
  await fc.assert(property, { numRuns: 300 });
  expect(accepted).toBeGreaterThan(50);
});
