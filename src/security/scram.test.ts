import { createHash, createHmac } from "node:crypto";
import { expect, test } from "vitest";
import { createVerifier, matchesVerifier } from "./scram.ts";

test("a verifier can carry out the example exchange of RFC 7677", async () => {
  const salt = "W22ZaJ0SNY7soEsUEjb6gQ==";
  const nonce = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
  const exchange = `n=user,r=rOprNGfwEbeRWgbNEkqO,r=${nonce},s=${salt},i=4096,c=biws,r=${nonce}`;
  const proof = Buffer.from("dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=", "base64");
  const sign = (key: string) => createHmac("sha256", Buffer.from(key, "base64")).update(exchange).digest();

  const { storedKey, serverKey } = await createVerifier("pencil", salt, 4096);
  const clientKey = sign(storedKey).map((byte, i) => byte ^ proof[i]!);
  expect(createHash("sha256").update(clientKey).digest("base64")).toBe(storedKey);
  expect(sign(serverKey).toString("base64")).toBe("6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
});

test("one password gives a different verifier each time", async () => {
  expect((await createVerifier("pencil")).storedKey).not.toBe((await createVerifier("pencil")).storedKey);
});

test("a password matches however its accents and spaces are encoded, but not in another case", async () => {
  const verifier = await createVerifier("caf\u00e9 noir");
  expect(await matchesVerifier("cafe\u0301\u00a0no\u00adir", verifier)).toBe(true);
  expect(await matchesVerifier("Caf\u00e9 noir", verifier)).toBe(false);
});
