import { expect, test } from "vitest";
import { ScramClient } from "../amqp/sasl-client.ts";
import { readOpening, ScramServer } from "./scram-server.ts";
import { createVerifier } from "./verifier.ts";

// The example of RFC 7677.
const CLIENT_NONCE = "rOprNGfwEbeRWgbNEkqO";
const SERVER_NONCE = "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
const SALT = "W22ZaJ0SNY7soEsUEjb6gQ==";
const CHALLENGE = `r=${CLIENT_NONCE}${SERVER_NONCE},s=${SALT},i=4096`;
const PROOF = `c=biws,r=${CLIENT_NONCE}${SERVER_NONCE},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=`;
const SIGNATURE = "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=";

const verifier = await createVerifier("pencil", 4096, SALT);
const server = (header = "n,,", nonce = SERVER_NONCE) =>
  new ScramServer(readOpening(`${header}n=user,r=${CLIENT_NONCE}`), verifier, nonce);
const client = () => new ScramClient("user", "pencil", CLIENT_NONCE);

test("both ends carry out the example of RFC 7677", async () => {
  expect([server().challenge, server().answer(PROOF)]).toEqual([CHALLENGE, SIGNATURE]);
  const one = client();
  expect(`${one.firstResponse}`).toBe(`n,,n=user,r=${CLIENT_NONCE}`);
  expect(`${await one.respond(Buffer.from(CHALLENGE))}`).toBe(PROOF);
  await one.respond(Buffer.from(SIGNATURE));
  expect(() => one.checkOutcome(undefined)).not.toThrow();
});

test("a proof that is wrong, cut short, replayed or made for another header is refused", () => {
  const wrong = [PROOF.replace("dHzb", "dHzc"), PROOF.slice(0, -20), PROOF.split(",p=")[0], ""];
  expect(wrong.map((proof) => server().answer(proof))).toEqual([undefined, undefined, undefined, undefined]);
  expect(server("n,,", "fresh").answer(PROOF)).toBeUndefined();
  expect(server("y,,").answer(PROOF)).toBeUndefined();
});

test.each(["", "n,,", "p=tls-unique,,n=a,r=b", "n,,m=x,n=a,r=b", "n,,n=,r=b"])("%j opens nothing", (message) =>
  expect(readOpening(message)).toBeUndefined(),
);

test("a name may hold commas and equals signs", () => {
  expect(readOpening(`${new ScramClient("uid=a,=2C", "x").firstResponse}`).user).toBe("uid=a,=2C");
});

test("the client trusts no broker that fails to prove itself, or that asks for a weak or endless hash", async () => {
  expect(() => client().checkOutcome(undefined)).toThrow("did not prove");
  const one = client();
  await one.respond(Buffer.from(CHALLENGE));
  expect(() => one.checkOutcome(Buffer.from("v=AAAA"))).toThrow("did not prove");
  for (const [good, bad] of [
    ["4096", "1"],
    ["4096", "2000000000"],
    [CLIENT_NONCE, "other"],
    [",s=", ","],
  ]) {
    await expect(client().respond(Buffer.from(CHALLENGE.replace(good, bad)))).rejects.toThrow("malformed or unsafe");
  }
});
