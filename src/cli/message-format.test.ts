import { expect, test } from "vitest";
import { exactBody, messageAsJson, printableBody } from "./message-format.ts";

const message = (body: unknown) => ({ body, persistent: true, deliveryCount: 0, messageId: "id", properties: {} });

test("a terminal is shown line breaks and tabs, and has other controls spelled out", () => {
  expect(printableBody(message("a\tb\r\nc\rd\u001b[2J"))).toBe("a\tb\nc\\u000dd\\u001b[2J\n");
  expect(printableBody(message(Uint8Array.of(0x68, 0xff, 0x07, 0x0a)))).toBe("h\ufffd\\u0007\n");
});

test("a structured body becomes JSON that rounds and drops nothing", () => {
  const body = new Map<string, unknown>([
    ["numbers", [1n, 2n ** 63n - 1n, Number.NaN]],
    ["__proto__", Buffer.from("hi")],
  ]);
  expect(exactBody(message(body))).toBe('{"numbers":[1,"9223372036854775807","NaN"],"__proto__":"aGk="}');
});

test.each([
  ["aGk=", { body: "aGk=", bodyType: "text" }],
  [Buffer.from("hi"), { body: "aGk=", bodyType: "bytes" }],
  [undefined, { body: null, bodyType: "value" }],
])("JSON says what kind of body %j is", (body, fields) => {
  expect(JSON.parse(messageAsJson(message(body)))).toMatchObject({ ...fields, messageId: "id", persistent: true });
});
