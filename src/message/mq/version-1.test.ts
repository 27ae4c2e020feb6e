import fc from "fast-check";
import { expect, test } from "vitest";
import { message, parseMessage } from "../../../test/simulation/messages.ts";
import { deadLetterData, fieldsOf, mqMessage, pattern, segment } from "../../../test/simulation/mq.ts";
import { encodeName } from "../../../test/support/mq-headers.ts";
import { toVersion1, toVersion2 } from "../../../test/support/mq-versions.ts";
import { scalar } from "../../amqp/values.ts";
import { Envelope } from "../envelope.ts";
import { descriptorOf, groupIdBytes, isInGroup } from "./descriptor.ts";

const read = (bytes: Buffer) => new Envelope().read(bytes, 0, bytes.length);

/** As a peer that knows no segments makes one. */
function reportFromPeer(original: Buffer, dataBytes: number): Buffer {
  const properties = { JMS_IBM_Format: "MQHMDE" };
  return mqMessage(parseMessage(original).body.subarray(0, dataBytes), { feedback: 260, type: 4 }, { properties });
}

test.each([
  [273, "UTF-8", 1208, "readInt32BE"],
  [546, "819", 819, "readInt32LE"],
  [785, "IBM037", 37, "readInt32BE"],
  [546, "Cp500", 500, "readInt32LE"],
])("R71: an MQMDE is written in encoding %i and character set %s", (encoding, name, set, readInt) => {
  const properties = { JMS_IBM_Format: "MQSTR", JMS_IBM_Character_Set: name };
  const sent = parseMessage(toVersion1(segment(1000, 2000, 2500, { encoding, number: 3, flags: 8 }, { properties }))!);
  const body = Buffer.from(sent.body);
  expect([body.subarray(0, 4), body.subarray(20, 28)]).toEqual([encodeName("MDE ", set), encodeName("MQSTR   ", set)]);
  const integers = [4, 8, 12, 16, 28, 56, 60, 64, 68].map((at) => body[readInt](at));
  expect(integers).toEqual([2, 72, encoding, set, 0, 3, 1000, 10, 1000]);
  expect([body.subarray(32, 56), body.subarray(72)]).toEqual([groupIdBytes("M"), pattern(1000, 1000)]);
  expect(sent.properties).toEqual({
    ...properties,
    JMS_IBM_Format: "MQHMDE",
    JMS_IBM_Encoding: scalar("int", encoding),
  });
});

test("R84: a message comes back from version 1 with the same fields and the same type of body", () => {
  const numbers = fc.record({
    flags: fc.constantFrom(1, 2, 3, 6, 8, 10, 24, 30),
    offset: fc.nat(),
    number: fc.integer({ min: 2, max: 999_999_999 }),
    encoding: fc.constantFrom(undefined, 273, 546),
  });
  const coding = fc.record(
    {
      JMS_IBM_Format: fc.constantFrom("MQSTR", "my-type"),
      JMS_IBM_Character_Set: fc.constantFrom("UTF-8", "500", "IBM-1047", "Shift_JIS"),
    },
    { requiredKeys: [] },
  );
  const bodies = fc.oneof(fc.string({ unit: "grapheme" }), fc.uint8Array().map(Buffer.from));
  const group = "an id that is longer than twenty-four bytes";
  fc.assert(
    fc.property(numbers, coding, bodies, (mq, properties, body) => {
      const before = mqMessage(body, { ...mq, group }, { properties: { ...properties, own: "kept" } });
      const after = toVersion2(toVersion1(before)!)!;
      const implied = { flags: mq.flags | 8, groupId: groupIdBytes(group), originalLength: Buffer.byteLength(body) };
      expect({ ...descriptorOf(read(after)) }).toEqual({ ...descriptorOf(read(before)), ...implied });
      expect(parseMessage(after)).toMatchObject({ body, fields: { groupId: group }, properties: { own: "kept" } });
      expect(parseMessage(after).annotations).toEqual({});
    }),
  );
});

test("R84: a message whose group fields are the defaults, or only a plain group-id, is left alone", () => {
  for (const plain of [message("a"), mqMessage("a", { report: 2048 }), mqMessage("a", { group: "g" })]) {
    expect([toVersion1(plain), toVersion2(plain)]).toEqual([undefined, undefined]);
  }
});

test.each([0, 100, 500])("R81: a report with %i bytes has an MQMDE on top of them", (size) => {
  const report = mqMessage(pattern(size), { feedback: 260, flags: 6, offset: 2000, length: 500, group: "M" });
  const body = Buffer.from(parseMessage(toVersion1(report)!).body);
  expect([body.length, body.readInt32BE(60), body.readInt32BE(68)]).toEqual([72 + size, 2000, 500]);
  expect(descriptorOf(read(toVersion1(report)!)).isReport).toBe(true);
});

test("R83: a segment asks the peer for 100 bytes, which are enough to place the report", () => {
  const sent = toVersion1(segment(1000, 2000, 2500, {}, { properties: { JMS_IBM_Report_COD: "2048" } }))!;
  expect(descriptorOf(read(sent)).report).toBe(6144);
  const report = parseMessage(toVersion2(reportFromPeer(sent, 100))!);
  expect(fieldsOf([report], "feedback", "offset", "length", "flags")).toEqual([[260, 1000, 1000, 2]]);
  expect(report.body).toEqual(pattern(28, 1000));
});

test("R82: a peer's report with no data keeps its feedback, but has no place", () => {
  const report = parseMessage(toVersion2(reportFromPeer(toVersion1(segment(0, 1000, 2500))!, 0))!);
  expect(fieldsOf([report], "feedback", "offset", "length", "size")).toEqual([[260, undefined, undefined, 0]]);
  expect(report.properties.JMS_IBM_Format).toBeUndefined();
});

test("R82: a peer's report that cuts a later header keeps its place, and loses the stump", () => {
  const sent = mqMessage(deadLetterData(), { flags: 2, group: "M" }, { properties: { JMS_IBM_Format: "MQDEAD" } });
  const report = parseMessage(toVersion2(reportFromPeer(toVersion1(sent)!, 100))!);
  expect(fieldsOf([report], "length", "size")).toEqual([[1000, 0]]);
  expect(report.properties.JMS_IBM_Format).toBeUndefined();
});

test("what an MQMDE cannot hold is refused", () => {
  const refusal = (reason) => expect.objectContaining({ code: "MESSAGE_INVALID", reason });
  expect(() => toVersion1(mqMessage("a", { flags: 2, offset: 2 ** 31, group: "M" }))).toThrow(refusal(2251));
  const named = (JMS_IBM_Format) => mqMessage("a", { flags: 1 }, { properties: { JMS_IBM_Format } });
  for (const format of ["NINECHARS", "é"]) expect(() => toVersion1(named(format))).toThrow(refusal(2248));
});

test.each([0, 4, 8, 56, 60, 64, 68])("an MQMDE with nonsense at byte %i is refused with 2248", (at) => {
  const body = Buffer.from(parseMessage(toVersion1(segment(0, 10, 20))!).body);
  body.writeInt32BE(-7, at);
  const damaged = message(body, { properties: { JMS_IBM_Format: "MQHMDE" } });
  expect(() => toVersion2(damaged)).toThrow(expect.objectContaining({ reason: 2248 }));
});

test("a message that may only be split does not come back from version 1 as the first of a group", () => {
  const back = read(toVersion2(toVersion1(mqMessage("text", { group: "M", flags: 1 }))!)!);
  expect(isInGroup(back, descriptorOf(back))).toBe(false);
});
