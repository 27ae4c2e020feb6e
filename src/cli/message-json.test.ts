import fc from "fast-check";
import { expect, test } from "vitest";
import { anyValue } from "../../test/support/amqp-values.ts";
import { Descriptor } from "../amqp/descriptors.ts";
import { map, scalar, symbol } from "../amqp/values.ts";
import { Writer } from "../amqp/writer.ts";
import { MessageView } from "../client/message-view.ts";
import { header } from "../message/edit.ts";
import { messagesFromJson, messageToJson } from "./message-json.ts";

function written(write): Buffer {
  const out = new Writer();
  write(out);
  return Buffer.from(out.take());
}

const load = (line: string, defaults = {}) => written(messagesFromJson("orders", defaults)(line).write);
const dump = (bytes: Buffer) => messageToJson(new MessageView(bytes));
const through = (line: object, defaults = {}) => JSON.parse(dump(load(JSON.stringify(line), defaults)));

test("a message that is dumped and loaded has the same bytes, whatever its types", () => {
  const id = fc.oneof(
    fc.string(),
    fc.uint8Array(),
    fc.bigInt(0n, 2n ** 64n - 1n).map((value) => scalar("ulong", value)),
    fc.uint8Array({ minLength: 16, maxLength: 16 }).map((value) => scalar("uuid", value)),
  );
  const body = fc.oneof(
    fc.tuple(fc.constant("amqp-value"), anyValue),
    fc.tuple(fc.constant("data"), fc.uint8Array()),
    fc.tuple(fc.constant("amqp-sequence"), fc.array(anyValue, { maxLength: 3 })),
  );
  const parts = [id, id, anyValue, anyValue, body, fc.boolean(), fc.nat(255)] as const;
  fc.assert(
    fc.property(...parts, (messageId, correlationId, annotation, property, [kind, value], durable, priority) => {
      const times = [scalar("timestamp", 9n), scalar("timestamp", 0n)];
      const fields = [messageId, null, "orders", "", "replies", correlationId, symbol("a/b"), symbol("gzip"), ...times];
      const original = written((out) => {
        header.write(out, { durable, priority });
        for (const [section, content] of [
          ["delivery-annotations", map([[symbol("x-opt-waybill-reloaded"), true]])],
          ["message-annotations", map([[symbol("x-a"), annotation]])],
          ["properties", [...fields, "group", scalar("uint", 0), "reply-group"]],
          ["application-properties", map([["__proto__", property]])],
          [kind, value],
        ]) {
          out.descriptor(Descriptor[section]);
          out.value(content);
        }
      });
      expect(load(dump(original))).toEqual(original);
    }),
    { numRuns: 1000 },
  );
});

test.each([
  [{ body: "aGk=" }, { body: "aGk=", bodyType: "text", persistent: true, priority: 4 }],
  [
    { body: "aGk=", bodyType: "bytes" },
    { body: "aGk=", bodyType: "bytes" },
  ],
  [{ body: null }, { body: null, bodyType: "none" }],
  [{ body: { a: [1] } }, { body: '{"a":[1]}', bodyType: "text", contentType: "application/json" }],
  [{ body: { a: 1 }, bodyType: "map", types: { body: { a: "short" } } }, { types: { body: { a: "short" } } }],
  [
    { body: "", correlationId: 7, unitOfOrder: "u" },
    { correlationId: "7", properties: { JMS_BEA_UnitOfOrder: "u" } },
  ],
])("the short form %j is understood", (line, expected) => expect(through(line)).toMatchObject(expected));

test("a line outranks the defaults, property by property", () => {
  const defaults = { priority: 1, subject: "s", timeToLiveMs: 5000, properties: { a: "flag", b: "flag" } };
  const found = through({ body: "", priority: 9, properties: { a: 1 } }, defaults);
  expect(found).toMatchObject({ priority: 9, subject: "s", expiresAt: found.timestamp + 5000 });
  expect(found.properties).toEqual({ a: 1, b: "flag" });
});

test.each(
  [
    ['{"body":', /not JSON/],
    ['[{"body":"x"}]', /not an object with a "body"/],
    ['{"id":7}', /no field "id".*--lines/],
    ['{"body":"x","priority":"high"}', /"priority" is not a whole number/],
    ['{"body":"x","persistent":"no"}', /"persistent"/],
    ['{"body":"x","properties":[1]}', /"properties" is not an object/],
    ['{"body":"x","subject":{}}', /not of the type string/],
    ['{"body":"x","subject":1,"types":{"subject":"int"}}', /"subject" cannot have the type int/],
    ['{"body":"x","contentType":"tëxt"}', /not of the type symbol/],
    ['{"body":"not base64","bodyType":"bytes"}', /not of the type binary/],
    ['{"body":"x","bodyType":"map"}', /not of the bodyType "map"/],
    ['{"body":{"id":9007199254740993}}', /too large/],
    ['{"body":"","properties":{"a":9007199254740993}}', /too large/],
    ['{"body":"","properties":{"a":128},"types":{"properties":{"a":"byte"}}}', /not of the type byte/],
    [`{"bodyType":"value","body":${"[".repeat(50_000)}${"]".repeat(50_000)}}`, /nest more than/],
    [`{"body":${"[".repeat(50_000)}${"]".repeat(50_000)}}`, /nest more than/],
  ].map((row) => [row[0].slice(0, 80), ...row]),
)("%s is refused", (_, line, message) => {
  expect(() => load(line)).toThrow(
    expect.objectContaining({ code: "MESSAGE_INVALID", message: expect.stringMatching(message) }),
  );
});
