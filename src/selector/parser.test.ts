import { expect, test } from "vitest";
import { compileSelector } from "./selector.ts";

test.each([
  ["a == 1", 3, "no operator ==. Write ="],
  ["a != 1", 3, "no operator !=. Write <>"],
  ["a = 1 && b = 2", 7, "Write AND"],
  ["a = 1 || b = 2", 7, "Write OR"],
  ["a % 2 = 0", 3, "remainder"],
  ["1 + 2", 1, "a condition is needed"],
  ["a AND 'x'", 7, "a condition is needed"],
  ["NOT 5", 5, "a condition is needed"],
  ["a.b = 1", 2, "double quotes"],
  ["order-id IN ('x')", 10, "double quotes if it has a -"],
  ["n IN (1, 2)", 7, "IN takes only strings"],
  ["n IN ()", 7, "IN takes only strings"],
  ["n IN ('a' 'b')", 11, "a comma"],
  ['n IN ("a")', 7, "Use single quotes"],
  ['n LIKE "a%"', 8, "Use single quotes"],
  ['n = ""', 5, "For an empty string"],
  ["n = ‘a’", 5, "not a plain quote"],
  ["n LIKE m", 8, "LIKE needs a pattern"],
  ["'a' LIKE 'a'", 5, "LIKE tests one property"],
  ["n LIKE 'a' ESCAPE '!!'", 19, "one character"],
  ["n LIKE 'a' ESCAPE ''", 19, "one character"],
  ["n > 'a'", 3, "needs numbers"],
  ["n <= TRUE", 3, "needs numbers"],
  ["n + 'a' = 1", 3, "needs numbers"],
  ["n BETWEEN 'a' AND 'b'", 3, "needs numbers"],
  ["n BETWEEN 1 OR 2", 13, "two bounds"],
  ["1 < n < 3", 7, "use BETWEEN"],
  ["n = NULL", 5, "Write IS NULL"],
  ["n IS TRUE", 6, "IS only tests for NULL"],
  ["n NOT = 1", 7, "BETWEEN, IN or LIKE"],
  ["upper(n) = 'A'", 1, "no functions"],
  ["n = 1 -- one", 7, "comments"],
  ["n = 'it's'", 9, "double a ' inside a string"],
  ["n = 'open", 5, "never closed"],
  ["(n = 1", 7, "closing bracket"],
  ["n = 1)", 6, "does not continue"],
  ["'😀' = n AND", 12, "is missing"],
  ["n = 09", 5, "octal"],
  ["n = 0b12", 5, "binary"],
  ["n = 9223372036854775808", 5, "64 bits"],
  ["n = -9223372036854775809", 6, "64 bits"],
  ["n = 0x10000000000000000", 5, "64 bits"],
  ["n = 1e999", 5, "too large"],
])("%j is refused at position %i, with %j", (text, position, advice) => {
  expect(() => compileSelector(text)).toThrow(`at position ${position},`);
  expect(() => compileSelector(text)).toThrow(advice);
});

test.each("NULL NOT AND OR BETWEEN LIKE IN IS ESCAPE TRUE FALSE".split(" "))("%s is no name", (keyword) => {
  expect(() => compileSelector(`${keyword.toLowerCase()} IS NULL`)).toThrow("not valid");
});

test.each(["", " \t\r\n"])("%j is no selector at all", (text) => expect(compileSelector(text)).toBeUndefined());

test("a selector may have 64 KiB, counted in bytes", () => {
  const longest = "a".padEnd(65_536);
  expect(compileSelector(longest)?.text).toBe(longest);
  expect(() => compileSelector("é".padEnd(65_536))).toThrow("longer than 65536 bytes");
});

test.each(["(", "NOT ", "+"])("endless %j is refused before the stack runs out", (opening) => {
  expect(() => compileSelector(`${opening.repeat(16_000)}a`)).toThrow("more than 256 deep");
});
