import fc from "fast-check";
import { expect, test } from "vitest";
import { LikePattern } from "./like-pattern.ts";

function like(text: string, pattern: string, escapeCharacter?: string): boolean {
  const refuse = (problem: string) => {
    throw new Error(problem);
  };
  return new LikePattern(pattern, escapeCharacter, refuse).matches(text);
}

/** With `!` as the escape character. */
function likeByRegex(text: string, pattern: string): boolean {
  const source = pattern.replace(/![!_%]|./gsu, (part) => {
    if (part === "%" || part === "_") return part === "%" ? ".*" : ".";
    return `\\u{${[...part].at(-1)!.codePointAt(0)!.toString(16)}}`;
  });
  return new RegExp(`^${source}$`, "su").test(text);
}

test("a pattern matches what its regular expression does", () => {
  const made = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 });
  fc.assert(
    fc.property(
      made("a", "a", "😀", "\n", "_", "%", "!"),
      made("a", "😀", "_", "_", "%", "%", "%", "!"),
      (text, pattern) => {
        expect(like(text, pattern, "!")).toBe(likeByRegex(text, pattern));
      },
    ),
    { numRuns: 10_000 },
  );
});

test("a run of several machine words is found where it is, and not where one character differs", () => {
  const characters = fc.array(fc.constantFrom<string>("a", "b", "😀"), { minLength: 30, maxLength: 140, size: "max" });
  fc.assert(
    fc.property(characters, fc.nat(), fc.integer({ min: 2, max: 200 }), (run, place, gap) => {
      const pattern = `%${run.map((character, i) => (i % gap === gap - 1 ? "_" : character)).join("")}%b`;
      const lead = run.slice(0, 20).join("");
      expect(like(`${lead}${run.join("")}b`, pattern)).toBe(true);
      const altered = `${lead}${run.with(place % run.length, "c").join("")}b`;
      expect(like(altered, pattern)).toBe(likeByRegex(altered, pattern));
    }),
    { numRuns: 500 },
  );
});

test.each(["%a", "%a_", "%_"])("thirty times %j ends on a long text", (part) => {
  const text = "a".repeat(200_000);
  expect(like(text, `${part.repeat(30)}%b%`)).toBe(false);
  expect(like(`${text}b`, `${part.repeat(30)}%b%`)).toBe(true);
});

test("only the text between two % is limited in length", () => {
  const long = "a".repeat(5000);
  expect(like(`${long}b${long}`, `${long}%${long}`)).toBe(true);
  expect(like(long, `%${"_".repeat(1024)}%`)).toBe(true);
  expect(() => like(long, `%${"_".repeat(1025)}%`)).toThrow("more than 1024 characters between two %");
});
