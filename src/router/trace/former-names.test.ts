import { expect, test } from "vitest";
import { FormerNames } from "./former-names.ts";

test("a name is kept until the last event that may speak of it has gone", () => {
  const history = { start: 0, end: 5 };
  const names = new FormerNames(history);
  names.add(1, "first");
  Object.assign(history, { start: 4, end: 9 });
  names.add(2, "second");
  expect(names.get(1)).toBe("first");
  Object.assign(history, { start: 5, end: 10 });
  names.add(3, "third");
  expect([1, 2, 3].map((key) => names.get(key))).toEqual([undefined, "second", "third"]);
});
