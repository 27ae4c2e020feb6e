import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { buildReport, type Connection, readReport } from "../../src/client/index.ts";
import { deadLetterData, pattern } from "../simulation/mq.ts";
import { encodeName, headerChain } from "../support/mq-headers.ts";
import { drain, failsWith, relayedScene, scene } from "./scene.ts";

const NOW = { timeoutMs: 0 };
const M = pattern(2500);
const TRACKED = { replyTo: "r", reports: { delivery: true, exception: true, expiry: true } };
const DATA_LEVELS = ["none", "excerpt", "all"] as const;
const WHOLE = { sequenceNumber: 1, from: 0, endsMessage: true, endsGroup: true };

const reportsAt = async (connection: Connection) => (await drain(connection, "r")).map((m) => readReport(m)!);

async function delivered(connection: Connection, message) {
  await connection.send("q", { replyTo: "r", ...message });
  return (await drain(connection, "q"))[0];
}

async function take(connection: Connection, count: number, fate: "acknowledge" | "reject" = "acknowledge") {
  for await (const message of connection.messages("q", { limit: count })) message[fate]("Bad.");
}

test("R1 to R9: reports are asked for in words, and read with their kind, part and data", async () => {
  const { connection } = await scene();
  const original = await delivered(connection, { bytes: M, reports: { arrival: "excerpt", delivery: "all" } });
  expect([original.properties.JMS_IBM_MQMD_Report, readReport(original)]).toEqual([768 + 14_336, undefined]);
  const about = { correlationId: original.messageId, groupId: undefined, part: { ...WHOLE, to: 2500 } };
  expect(await reportsAt(connection)).toEqual([
    { kind: "arrival", feedback: 259, description: "It arrived.", data: pattern(100), ...about },
    { kind: "delivery", feedback: 260, description: "It was consumed.", data: M, ...about },
  ]);
  const reports = { expiry: true, exception: true, positive: true, negative: true, discard: true, arrival: false };
  const passing = { passMessageId: true, passCorrelationId: true, passDiscardAndExpiry: true };
  const { properties } = await delivered(connection, {
    text: "",
    allowSplit: true,
    reports: { ...reports, ...passing },
  });
  expect(properties).toEqual({
    JMS_IBM_MQMD_Report: 2_097_152 + 16_777_216 + 1 + 2 + 134_217_728 + 128 + 64 + 16_384,
    JMS_IBM_MQMD_MsgFlags: 1,
  });
  await expect(connection.send("q", { reports: { cod: true } })).rejects.toEqual(
    failsWith("MESSAGE_INVALID", /delivery/),
  );
  await expect(connection.send("q", { reports: { delivery: true } })).rejects.toMatchObject({ reason: 2027 });
});

const deadLetterSegment = (connection: Connection) =>
  delivered(connection, {
    bytes: deadLetterData(),
    groupId: "M",
    reports: { positive: true },
    properties: { JMS_IBM_Format: "MQDEAD", JMS_IBM_MQMD_MsgFlags: 2, JMS_IBM_MQMD_Offset: 3000 },
  });

test("RX5a: an application's report copies 292 bytes of headers, and leaves them out of the original length", async () => {
  const original = await deadLetterSegment((await scene()).connection);
  const reports = DATA_LEVELS.map((data) => buildReport(original, { kind: "positive", data }));
  expect(reports.map(({ bytes }) => bytes)).toEqual([292, 392, 1292].map((size) => deadLetterData().subarray(0, size)));
  for (const { properties } of reports) {
    expect(properties).toMatchObject({ JMS_IBM_Format: "MQDEAD", JMS_IBM_MQMD_OriginalLength: 1000 });
  }
});

test("RX5b: with a version 1 descriptor the report opens with an MQMDE", async () => {
  const { connection } = await scene();
  const original = await deadLetterSegment(connection);
  for (const data of DATA_LEVELS) await connection.report(original, { kind: "positive", data, descriptorVersion: 1 });
  const reports = await drain(connection, "r");
  expect(reports.map((report) => report.bytes().length)).toEqual([364, 464, 1364]);
  for (const report of reports) {
    const bytes = report.bytes();
    expect([report.properties.JMS_IBM_Format, report.properties.JMS_IBM_MQMD_Offset]).toEqual(["MQHMDE", undefined]);
    expect([bytes.toString("latin1", 20, 28), bytes.readInt32BE(68)]).toEqual(["MQDEAD  ", 1000]);
    expect(bytes.subarray(72)).toEqual(deadLetterData().subarray(0, bytes.length - 72));
    expect(readReport(report)).toMatchObject({ part: { from: 3000, to: 4000 }, data: pattern(bytes.length - 364) });
  }
});

test.each([
  [273, 819, "readInt32BE"],
  [546, 1208, "readInt32LE"],
  [785, 500, "readInt32BE"],
  [546, 37, "readInt32LE"],
])("R63, R69: a report is made in encoding %i and character set %i", async (encoding, characterSet, readInt) => {
  const { connection } = await scene();
  const coding = { encoding, characterSet };
  const plans = [
    { format: "MQXMIT", length: 428, encoding: 546, characterSet: 37 },
    { format: "MQIMS", length: 84, ...coding },
    { format: "MQHRF2", length: 40, ...coding },
  ];
  const headers = headerChain(plans, coding, "MQSTR").bytes;
  const described = { JMS_IBM_Format: "MQXMIT", JMS_IBM_Encoding: encoding, JMS_IBM_Character_Set: `${characterSet}` };
  const original = await delivered(connection, {
    bytes: Buffer.concat([headers, M]),
    allowSplit: true,
    properties: described,
  });
  const bytes = Buffer.from(buildReport(original, { kind: "negative", data: 7, descriptorVersion: 1 }).bytes!);
  expect([bytes.subarray(20, 28), bytes[readInt](68)]).toEqual([encodeName("MQXMIT  ", characterSet), 2500]);
  expect(bytes.subarray(72)).toEqual(Buffer.concat([headers, pattern(7)]));
});

test("R67: only an original with group fields needs an MQMDE, and one that came with it is answered alike", async () => {
  const { connection } = await scene();
  const plain = await delivered(connection, { text: "é".repeat(60) });
  expect(buildReport(plain, { kind: "positive", data: 101, descriptorVersion: 1 }).text).toBe("é".repeat(50));
  const { bytes } = buildReport(await deadLetterSegment(connection), {
    kind: "positive",
    data: "all",
    descriptorVersion: 1,
  });
  const version1 = await delivered(connection, { bytes, properties: { JMS_IBM_Format: "MQHMDE" } });
  expect(buildReport(version1, { kind: "negative" }).bytes).toEqual(bytes!.subarray(0, 364));
});

test("R5 to R9, R21: a report goes only if it was asked for, and takes from its original what that said", async () => {
  const { connection } = await scene({ defaults: { timeToLiveMs: 7_200_000 } });
  const reports = {
    exception: "excerpt",
    passMessageId: true,
    passCorrelationId: true,
    passDiscardAndExpiry: true,
    discard: true,
  };
  const original = await delivered(connection, {
    bytes: M,
    reports,
    correlationId: "c",
    priority: 8,
    persistent: false,
    timeToLiveMs: 3_600_000,
  });
  expect(await connection.report(original, { kind: "positive" })).toBe(false);
  expect(await connection.report(original, { kind: "exception", feedback: 65_536, description: "No stock." })).toBe(
    true,
  );
  const [report, ...more] = await drain(connection, "r");
  expect([report.messageId, report.correlationId, report.priority, report.persistent, more]).toEqual([
    original.messageId,
    "c",
    8,
    false,
    [],
  ]);
  expect(Math.abs(report.expiresAt! - original.expiresAt!)).toBeLessThan(60_000);
  expect(report.properties.JMS_IBM_MQMD_Report).toBe(134_217_728);
  expect(readReport(report)).toMatchObject({
    kind: "exception",
    feedback: 65_536,
    description: "No stock.",
    data: pattern(100),
  });
  expect(() => buildReport(report, { kind: "positive" })).toThrow(/itself a report/);
  expect(() => buildReport(original, { kind: "exception", feedback: 260 })).toThrow(/no other kind/);
  expect(buildReport(await delivered(connection, { text: "" }), { kind: "positive" }).timeToLiveMs).toBe(0);
});

test("R52: an application's reports on segments reassemble in the broker", async () => {
  const { connection } = await scene();
  await connection.sendStream("q", M, { segmentBytes: 1000, replyTo: "r", reports: { positive: true } });
  for (const segment of await drain(connection, "q")) await connection.report(segment, { kind: "positive" });
  const joined = await drain(connection, "r?get=complete");
  expect(joined.map(readReport)).toMatchObject([{ kind: "positive", part: { ...WHOLE, to: 2500 } }]);
});

test("R77, R79: a tracker names the ranges that it waits for, and another can take over until it is delivered", async () => {
  const { connection, depth } = await scene();
  await connection.send("r", "not a report");
  const sent = await connection.sendStream("q", M, { segmentBytes: 1000, ...TRACKED });
  const waitingFor = (from, to?) => ({
    state: "waiting",
    missing: [{ sequenceNumber: 1, from, to }],
    missingMessages: [],
  });
  const first = await connection.track("r", sent);
  expect(await first.wait({ timeoutMs: 1 })).toEqual(waitingFor(0, 2500));
  await take(connection, 1);
  expect(await first.wait(NOW)).toEqual(waitingFor(1000, 2500));
  await first.close();

  const told = [];
  const second = await connection.track(
    "r",
    { groupId: sent.groupId },
    { onReport: ({ part }) => told.push(part!.from) },
  );
  expect((await second.wait(NOW)).missing).toEqual(waitingFor(1000).missing);
  const [status] = await Promise.all([second.wait(), take(connection, 2)]);
  await second.close();
  expect([status, told, depth("r")]).toEqual([{ state: "delivered" }, [0, 1000, 2000], 1]);
});

test("R51: one report proves a message that was taken complete, even if the broker split it", async () => {
  const { connection } = await scene({}, { destinations: [{ name: "q", maxMessageSize: 1000 }] });
  const id = await connection.send("q", { bytes: M, allowSplit: true, replyTo: "r", reports: { delivery: true } });
  const told = [];
  await using tracker = await connection.track("r", id, { onReport: (report) => told.push(report.part) });
  await drain(connection, "q?get=complete");
  expect([await tracker.wait(), told]).toEqual([{ state: "delivered" }, [{ ...WHOLE, to: 2500 }]]);
});

test("R78, R79: an exception fails it, with the cause, unless that is judged temporary", async () => {
  const { connection } = await scene();
  const sent = await connection.sendStream("q", M, { segmentBytes: 1000, ...TRACKED });
  await take(connection, 1);
  await take(connection, 1, "reject");
  const missing = [{ sequenceNumber: 1, from: 1000, to: 2500 }];
  const patient = await connection.track("r", sent, { isTemporary: ({ feedback }) => feedback === 2362 });
  expect(await patient.wait(NOW)).toMatchObject({ state: "waiting", missing });
  await patient.close();
  await using tracker = await connection.track("r", sent);
  const report = { feedback: 2362, part: { from: 1000, to: 2000 } };
  expect(await tracker.wait()).toMatchObject({
    state: "failed",
    because: expect.stringMatching(/rejected/),
    report,
    missing,
  });
});

test("R80: with a time to live, what is never consumed removes itself and the tracker says so", async () => {
  const { connection, broker, depth } = await scene();
  const sent = await connection.sendStream("q", M, { segmentBytes: 1000, timeToLiveMs: 600_000, ...TRACKED });
  await broker.clock.advance(3_600_000);
  await using tracker = await connection.track("r", sent);
  expect([await tracker.wait(), depth("q")]).toMatchObject([{ state: "failed", report: { kind: "expiry" } }, 0]);
});

test.each([
  ["positive", 2, { state: "delivered" }],
  ["positive", 1, { state: "delivered" }],
  ["negative", 2, { state: "failed", because: "Checked." }],
])("a consumer's %s report on a whole stream, in version %i, decides it", async (kind, descriptorVersion, status) => {
  const { connection } = await scene();
  const replyTo = await connection.temporaryQueue();
  const sent = await connection.sendStream("q", M, {
    segmentBytes: 1000,
    replyTo,
    reports: { delivery: true, positive: true, negative: true },
  });
  await using tracker = await connection.track(replyTo, sent, { proof: "positive" });
  for await (const stream of connection.streams("q", NOW)) {
    await buffer(stream);
    await stream.acknowledge();
    expect((await tracker.wait(NOW)).state).toBe("waiting");
    await connection.report(stream, { kind, descriptorVersion, description: "Checked." });
  }
  expect(await tracker.wait()).toMatchObject(status);
});

test("a group is delivered once all its messages are, and one of them can be tracked alone", async () => {
  const { connection } = await scene();
  const group = connection.group("q");
  await group.send({ text: "first", ...TRACKED });
  const second = await group.sendStream(M, { segmentBytes: 1000, ...TRACKED });
  await group.send({ text: "third", ...TRACKED }, { last: true });
  await take(connection, 2);
  const member = await connection.track("r", second);
  expect((await member.wait(NOW)).missing).toEqual([{ sequenceNumber: 1, from: 1000, to: 2500 }]);
  await member.close();
  await using tracker = await connection.track("r", group);
  expect(await tracker.wait(NOW)).toEqual({
    state: "waiting",
    missing: [{ sequenceNumber: 2, from: 1000 }],
    missingMessages: [{ from: 3 }],
  });
  await take(connection, 3);
  expect(await tracker.wait()).toEqual({ state: "delivered" });
});

test("R82: a report that has lost its MQMDE proves nothing", async () => {
  const { connection } = await scene();
  const properties = { JMS_IBM_Feedback: 260, JMS_IBM_MsgType: 4 };
  await connection.send("r", { bytes: Buffer.alloc(0), groupId: "M", properties });
  const told = [];
  await using tracker = await connection.track("r", { groupId: "M" }, { onReport: (report) => told.push(report) });
  expect([(await tracker.wait(NOW)).state, told]).toMatchObject(["waiting", [{ kind: "delivery", part: undefined }]]);
});

test("a tracker outlasts a reconnection, and a signal ends its wait", async () => {
  const { connection, direct, reconnect, depth } = await relayedScene();
  const sent = await connection.sendStream("q", M, { segmentBytes: 1000, ...TRACKED });
  const tracker = await connection.track("r", sent);
  await take(direct, 2);
  await tracker.wait(NOW);
  await expect(tracker.wait({ signal: AbortSignal.abort() })).rejects.toEqual(failsWith("ABORTED"));
  await reconnect();
  await take(direct, 1);
  expect(await tracker.wait()).toEqual({ state: "delivered" });
  await tracker.close();
  expect(depth("r")).toBe(0);
});

test("R21: a consumer's report has its original's identity context", async () => {
  const { connection } = await scene();
  const properties = { JMS_IBM_MQMD_AccountingToken: pattern(32), JMS_IBM_MQMD_ApplIdentityData: "till 4" };
  const original = await delivered(connection, { text: "a", properties, reports: { positive: true } });
  await connection.report(original, { kind: "positive" });
  expect((await drain(connection, "r"))[0].properties).toMatchObject(properties);
});

test("R49: a message tells whether it is in a group, is a segment, and may be split", async () => {
  const { connection } = await scene();
  await connection.send("q", "plain");
  await connection.send("q", { text: "a", groupId: "unit" });
  const group = connection.group("q");
  await group.send({ text: "b", allowSplit: true });
  await group.sendStream(pattern(32), { segmentBytes: 16, allowSplit: false, last: true });
  const statuses = async (address) => {
    const seen = [];
    for await (const m of connection.browse(address)) seen.push([m.groupStatus, m.segmentStatus, m.allowSplit]);
    return seen;
  };
  const unsplit = [
    ["none", "none", false],
    ["part", "none", false],
    ["part", "none", true],
  ];
  expect(await statuses("q")).toEqual([...unsplit, ["last", "part", false], ["last", "last", false]]);
  expect(await statuses("q?get=complete")).toEqual([...unsplit, ["last", "last", false]]);
});
