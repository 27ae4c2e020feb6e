// B79 to B83: a broker whose users and groups are in a real OpenLDAP.

import { Attribute, Change, type Client } from "ldapts";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { withLdap } from "../../src/base/ldap.ts";
import { outputOf } from "../cli/waybill-command.ts";
import { amqpCaller, BODY, FORBIDDEN, httpCaller, NO_LOGIN, stompCaller } from "../security/callers.ts";
import { PASSWORD, PATIENTLY, type SecuredBroker, type Security, securedBroker } from "../security/secured-broker.ts";
import { type Slapd, SUFFIX, startSlapd } from "../support/slapd.ts";
import { freeze } from "../support/tools/freeze.ts";

const [PEOPLE, GROUPS] = ["people", "groups"].map((unit) => `ou=${unit},${SUFFIX}`);
const TEMPORARY_FAILURE = "SASL code 4";
const ODD_NAME = "o(d*d), é\\";
const ODD_DN = `uid=o(d*d)\\, é\\\\,${PEOPLE}`;

const dnOf = (name: string) => `uid=${name},${PEOPLE}`;
const person = (uid: string, more = {}) => ({
  objectClass: "inetOrgPerson",
  uid,
  cn: uid,
  sn: uid,
  userPassword: PASSWORD,
  ...more,
});
const group = (cn: string, ...member: string[]) => ({
  [`cn=${cn},${GROUPS}`]: { objectClass: "groupOfNames", cn, member },
});

const ENTRIES = {
  [PEOPLE]: { objectClass: "organizationalUnit", ou: "people" },
  [GROUPS]: { objectClass: "organizationalUnit", ou: "groups" },
  ...Object.fromEntries(
    ["ana", "bo", "boss", "leaver", "mover", "mq.local", "twin"].map((name) => [dnOf(name), person(name)]),
  ),
  [dnOf("retired")]: person("retired", { employeeType: "retired" }),
  [ODD_DN]: person(ODD_NAME),
  ...group("dev", dnOf("ana"), dnOf("leaver"), dnOf("mover"), ODD_DN),
  ...group("admin", dnOf("bo")),
  ...group("MQ Operators", dnOf("boss")),
  [`cn=posix,${GROUPS}`]: { objectClass: "posixGroup", cn: "posix", gidNumber: "1", memberUid: "bo" },
};

const RULES = [
  "connection.NORMAL.allow.user=*",
  ...["produce", "consume", "create"].map((right) => `queue.*.${right}.allow.user=*`),
  ...["produce", "consume"].flatMap((right) => [
    `queue.dev.${right}.deny.user=*`,
    `queue.dev.${right}.allow.group=dev,posix`,
  ]),
  "queue.not-ana.produce.deny.user=ana",
];

let slapd: Slapd;

beforeAll(async () => {
  // As in most real directories, a search needs a login. A name with no password binds, as in Active Directory.
  slapd = await startSlapd(ENTRIES, ["access to * by anonymous auth by * break"], ["allow bind_anon_dn"]);
});
afterAll(() => slapd[Symbol.asyncDispose]());

function ldapSettings(more = {}) {
  return {
    urls: [slapd.secureUrl],
    authority: slapd.caFile,
    bindDn: slapd.adminDn,
    passwordFile: "ldap-password",
    userBase: PEOPLE,
    userFilter: "(!(employeeType=retired))",
    groupBase: GROUPS,
    adminGroups: ["mq operators"],
    timeout: "30s",
    ...more,
  };
}

async function start(ldap = {}, more: Security = {}): Promise<SecuredBroker> {
  const files = { "ldap-password": `${slapd.adminPassword}\r\n`, ...more.files };
  const settings = { ldap: ldapSettings(ldap), services: { amqp: { handshakeTimeout: "2min" }, stomp: {}, web: {} } };
  const secured = await securedBroker({ rules: RULES, ...more, files, settings: { ...settings, ...more.settings } });
  onTestFinished(secured[Symbol.asyncDispose]);
  return secured;
}

async function outcomeOf({ ports }: SecuredBroker, user: string, address = "q", password = PASSWORD): Promise<string> {
  using caller = await amqpCaller({ port: ports.amqp }, { user, password });
  const action = address.startsWith("mq.") ? caller.listen(address) : caller.send(address);
  return await action.then(
    () => "done",
    ({ message }) => message,
  );
}

function edit(change: (client: Client) => Promise<void>): Promise<void> {
  return withLdap({ url: slapd.url, timeoutMs: 30_000 }, async (client) => {
    await client.bind(slapd.adminDn, slapd.adminPassword);
    await change(client);
  });
}

test.each(["secureUrl", "url"])("users log in and have their groups, through the server's %s", async (url) => {
  const secured = await start({ urls: [slapd[url]] });
  const outcomes = await Promise.all(["ana", "bo", ODD_NAME].map((user) => outcomeOf(secured, user, "dev")));
  expect(outcomes).toEqual(["done", FORBIDDEN, "done"]);
  for (const [dial, port] of [
    [stompCaller, secured.ports.stomp],
    [httpCaller, secured.ports.web],
  ] as const) {
    using caller = await dial({ port }, { user: "ana", password: PASSWORD });
    await caller.send("/queue/dev");
  }
  expect(secured.logs.join()).not.toMatch(new RegExp(`${PASSWORD}|${slapd.adminPassword}`));
});

test("members may be listed by name", async () => {
  const secured = await start({ memberAttribute: "memberUid" });
  expect([await outcomeOf(secured, "bo", "dev"), await outcomeOf(secured, "ana", "dev")]).toEqual(["done", FORBIDDEN]);
});

test("a group that the filter leaves out gives no rights", async () => {
  const secured = await start({ groupFilter: "(!(cn=dev))" });
  const outcomes = [await outcomeOf(secured, "ana", "dev"), await outcomeOf(secured, "boss", "mq.sys.dmq")];
  expect(outcomes).toEqual([FORBIDDEN, "done"]);
});

test("a service may take its users from the file alone, or from the directory alone", async () => {
  const extraServices = ["file", "ldap"].map((users) => ({
    name: users,
    protocol: "amqp",
    port: 0,
    users,
    handshakeTimeout: "2min",
  }));
  const secured = await start({}, { users: { local: {} }, settings: { extraServices } });
  const outcomesAt = (amqp) => Promise.all(["local", "ana"].map((user) => outcomeOf({ ports: { amqp } }, user)));
  expect(await outcomesAt(secured.ports.file)).toEqual(["done", NO_LOGIN]);
  expect(await outcomesAt(secured.ports.ldap)).toEqual([NO_LOGIN, "done"]);
});

test("only a group that is mapped makes an administrator", async () => {
  const secured = await start();
  const outcomes = await Promise.all(["boss", "bo"].map((user) => outcomeOf(secured, user, "mq.sys.dmq")));
  expect(outcomes).toEqual(["done", FORBIDDEN]);
});

test("every spelling that the directory takes is the same user to the rules", async () => {
  const secured = await start();
  for (const login of ["ANA", " ana ", dnOf("ana"), `UID=Ana, ${PEOPLE}`]) {
    expect([await outcomeOf(secured, login), await outcomeOf(secured, login, "not-ana")]).toEqual(["done", FORBIDDEN]);
  }
});

test.each([
  ["a wrong password", "ana", "wrong"],
  ["an empty password", "ana", ""],
  ["an unknown name", "nobody", PASSWORD],
  ["a wildcard", "an*", PASSWORD],
  ["a piece of a filter", "ana)(uid=ana", PASSWORD],
  ["a lone backslash", "ana\\", PASSWORD],
  ["a blank name", " ", PASSWORD],
  ["a DN elsewhere", `uid=ana,${GROUPS}`, PASSWORD],
  ["a user whom the filter leaves out", "retired", PASSWORD],
  ["the broker's own name", "MQ.local", PASSWORD],
  ["the name of a user in the file", "Twin", PASSWORD],
])("%s is refused for good", async (_, user, password) => {
  const secured = await start({}, { users: { twin: { password: "another" } } });
  expect(await outcomeOf(secured, user, "q", password)).toBe(NO_LOGIN);
});

test("A3: SCRAM is not offered beside PLAIN, since no LDAP user could pass it", async () => {
  using caller = await amqpCaller({ port: (await start()).ports.amqp }, { user: "ana", password: PASSWORD });
  await caller.send("q");
  expect(caller.peer.of("sasl-mechanisms")[0].mechanisms).toEqual(["PLAIN"]);
});

test.each([
  ["a certificate that is not trusted", () => ({ authority: undefined }), "self-signed"],
  ["a certificate for another name", () => ({ urls: [slapd.url.replace("127.0.0.1", "localhost")] }), "does not match"],
  ["a wrong password of the broker's own", () => ({ passwordFile: undefined, password: "wrong" }), "ldap.bindDn"],
])("%s is a temporary failure, and the log has the cause", async (_, ldap, cause) => {
  const secured = await start(ldap());
  expect(await outcomeOf(secured, "ana")).toBe(TEMPORARY_FAILURE);
  expect(secured.logs.join()).toContain(cause);
});

test("a fallback takes over from a server that is down or hangs", async () => {
  await using first = await startSlapd(ENTRIES);
  const authorities = { "authorities.pem": `${first.ca}\n${slapd.ca}` };
  const ldap = { urls: [first.url, slapd.url], authority: "authorities.pem", timeout: "1s" };
  const afterHang = await start(ldap, { files: authorities });
  freeze(first.pid);
  await vi.waitFor(async () => expect(await outcomeOf(afterHang, "ana")).toBe("done"), PATIENTLY);
  expect(afterHang.logs.join()).toContain("no answer within");
  await first.stop();
  expect(await outcomeOf(await start({ ...ldap, timeout: "30s" }, { files: authorities }), "ana")).toBe("done");
});

test("A4: an outage is a temporary failure, which throws nobody out and spares the file's users", async () => {
  const secured = await start({ recheckEvery: 50 }, { users: { twin: {} } });
  using connected = await amqpCaller({ port: secured.ports.amqp }, { user: "ana", password: PASSWORD });
  const next = await connected.listen("dev");
  await slapd.stop();
  try {
    await vi.waitFor(() => expect(secured.logs.join()).toContain("Cannot use the LDAP server"), PATIENTLY);
    expect([await outcomeOf(secured, "bo"), await outcomeOf(secured, "twin")]).toEqual([TEMPORARY_FAILURE, "done"]);
    await connected.send("dev");
    expect(await next()).toBe(BODY);
  } finally {
    await slapd.restart();
  }
  expect(await outcomeOf(secured, "bo")).toBe("done");
});

test("F48: leaving the directory or a group ends a waiting consumer", async () => {
  const secured = await start({ recheckEvery: 50 });
  const endings = [];
  for (const user of ["leaver", "mover"]) {
    const next = await (await amqpCaller({ port: secured.ports.amqp }, { user, password: PASSWORD })).listen("dev");
    endings.push(next().catch(({ message }) => message));
  }
  const modification = new Attribute({ type: "member", values: [dnOf("mover")] });
  await edit((client) => client.modify(`cn=dev,${GROUPS}`, new Change({ operation: "delete", modification })));
  await edit((client) => client.del(dnOf("leaver")));
  expect(await Promise.all(endings)).toEqual([FORBIDDEN, FORBIDDEN]);
});

test("access check looks a user up, with the broker's password from a variable", async () => {
  const yaml = JSON.stringify({ ldap: ldapSettings({ passwordFile: undefined }) });
  const { data } = await start({}, { files: { "waybill.yaml": yaml } });
  const env = { WAYBILL_LDAP_PASSWORD: slapd.adminPassword };
  const answer = await outputOf(["access", "check", "ANA", "produce", "dev", "--data", data], { env });
  expect(answer).toMatch(/^Allowed for "ana" \(groups dev\).*\n.*queue.dev.produce.allow.group=dev,posix/);
});
