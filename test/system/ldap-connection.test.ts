import { afterAll, beforeAll, expect, test } from "vitest";
import { bindLdap, escapeDnValue, escapeFilterValue, withLdap } from "../../src/base/ldap.ts";
import { type Slapd, SUFFIX, startSlapd } from "../support/slapd.ts";
import { freeze } from "../support/tools/freeze.ts";

const ODD_NAME = '#a*(b)\\,+"<ü>;=';
const dn = `cn=${escapeDnValue(ODD_NAME)},${SUFFIX}`;
const timeoutMs = 10_000;
const unavailable = (text: RegExp) => ({ code: "DIRECTORY_UNAVAILABLE", message: expect.stringMatching(text) });

let slapd: Slapd;
beforeAll(async () => {
  slapd = await startSlapd({ [dn]: { objectClass: "person", cn: ODD_NAME, sn: "x", userPassword: "right" } });
});
afterAll(() => slapd[Symbol.asyncDispose]());

const bind = (server, password = "right") =>
  withLdap({ timeoutMs, ...server }, (client) => bindLdap(client, dn, password));

test("only the right password binds, in plain text, under StartTLS and under ldaps", async () => {
  const { url, secureUrl, ca } = slapd;
  for (const server of [{ url }, { url, startTls: true, ca }, { url: secureUrl, ca }]) {
    expect([await bind(server), await bind(server, "wrong"), await bind(server, "")]).toEqual([true, false, false]);
  }
});

test("a certificate from an unknown authority, or for another host, is refused", async () => {
  for (const server of [{ url: slapd.url, startTls: true }, { url: slapd.secureUrl }]) {
    await expect(bind(server)).rejects.toMatchObject(unavailable(/self.signed/));
    const misnamed = { ...server, ca: slapd.ca, url: server.url.replace("127.0.0.1", "localhost") };
    await expect(bind(misnamed)).rejects.toMatchObject(unavailable(/does not match/));
  }
});

test("an escaped value matches itself and nothing else", async () => {
  const count = (name: string) =>
    withLdap({ url: slapd.url, timeoutMs }, async (client) => {
      return (await client.search(SUFFIX, { filter: `(cn=${escapeFilterValue(name)})` })).searchEntries.length;
    });
  expect([await count(ODD_NAME), await count("*")]).toEqual([1, 0]);
});

test("a server that hangs is given up on", async () => {
  freeze(slapd.pid);
  try {
    await expect(bind({ url: slapd.url, timeoutMs: 50 })).rejects.toMatchObject(unavailable(/no answer within 50 ms/));
  } finally {
    process.kill(slapd.pid, "SIGCONT");
  }
});

test("a lost connection is not replaced by one in plain text", async () => {
  let restarted;
  const conversation = withLdap({ url: slapd.url, startTls: true, ca: slapd.ca, timeoutMs }, async (client) => {
    restarted = slapd.restart();
    await restarted;
    return bindLdap(client, dn, "right");
  });
  await expect(conversation).rejects.toMatchObject(unavailable(/closed the connection/));
  await restarted;
  expect(await bind({ url: slapd.url })).toBe(true);
});
