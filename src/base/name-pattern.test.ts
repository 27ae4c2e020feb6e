import fc from "fast-check";
import { expect, test } from "vitest";
import { coveringPatterns, matchesPattern, nameProblem, plainForm } from "./name-pattern.ts";

test("Open MQ's wildcards match as a regular expression does, and never beyond the patterns that cover them", () => {
  const joined = (...levels) =>
    fc.array(fc.constantFrom(...levels), { minLength: 1, maxLength: 5 }).map((all) => all.join("."));
  fc.assert(
    fc.property(
      joined("a", "b", "*", "**"),
      fc.constantFrom("", ".>", ".a>"),
      joined("a", "b", "ab"),
      (start, end, name) => {
        const pattern = start + end;
        const parts = { ".": "\\.", "*": "[^.]+", "**": ".+", ".>": "\\..+", ">": "(\\..+)?" };
        const matches = new RegExp(`^${pattern.replace(/\*\*?|\.?>|\./g, (part) => parts[part])}$`).test(name);
        expect(nameProblem(plainForm(pattern), true)).toBeUndefined();
        expect(matchesPattern(pattern, name)).toBe(matches);
        if (matches) expect(coveringPatterns(pattern).some((cover) => matchesPattern(cover, name))).toBe(true);
      },
    ),
    { numRuns: 1000 },
  );
});

test.each(["a**", "***", "a>.b", "a.**>"])("%s is no pattern", (text) => {
  expect(nameProblem(plainForm(text), true)).toMatch(/whole dot-separated level/);
});
