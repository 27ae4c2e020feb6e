import fc from "fast-check";
import { expect, test } from "vitest";
import { hexDump, indentedJson } from "./body-text.ts";

test("JSON is indented as JSON.stringify would", () => {
  const nested = fc.array(fc.jsonValue({ maxDepth: 4 }));
  fc.assert(
    fc.property(nested, (value) => indentedJson(JSON.stringify(value, null, "\t")) === JSON.stringify(value, null, 2)),
  );
});

test("indenting keeps every digit and every repeated key", () => {
  expect(indentedJson('{"a":12345678901234567890,"a":1.10}')).toBe('{\n  "a": 12345678901234567890,\n  "a": 1.10\n}');
});

test("what is not a JSON object or array is left alone", () => {
  expect(["12", "{broken", "plain"].map(indentedJson)).toEqual([undefined, undefined, undefined]);
});

test("deep nesting does not make the text grow as its square", () => {
  const deep = "[".repeat(2000) + "]".repeat(2000);
  expect(indentedJson(deep)!.length).toBeLessThan(50 * deep.length);
});

test("bytes are shown in hex, beside those that are printable", () => {
  expect(hexDump(btoa("0123456789abcdef\x1b\xffz")).split("\n")).toEqual([
    "0000  30 31 32 33 34 35 36 37 38 39 61 62 63 64 65 66  0123456789abcdef",
    `0010  1b ff 7a${" ".repeat(41)}..z`,
  ]);
});
