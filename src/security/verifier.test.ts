import { expect, test } from "vitest";
import { createVerifier, matchesVerifier } from "./verifier.ts";

test("one password gives a different verifier each time", async () => {
  expect((await createVerifier("pencil")).storedKey).not.toBe((await createVerifier("pencil")).storedKey);
});

test("a password matches however its accents and spaces are encoded, but not in another case", async () => {
  const verifier = await createVerifier("caf\u00e9 noir");
  expect(await matchesVerifier("cafe\u0301\u00a0no\u00adir", verifier)).toBe(true);
  expect(await matchesVerifier("Caf\u00e9 noir", verifier)).toBe(false);
});
