import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { expect, test, vi } from "vitest";
import { changeUser } from "../../src/security/user-edits.ts";
import { amqpCaller, BODY, FORBIDDEN, httpCaller, NO_LOGIN, stompCaller } from "./callers.ts";
import { PASSWORD, PATIENTLY, securedBroker, VERSION_LINE } from "./secured-broker.ts";

const loginOf = (user: string) => ({ user, password: PASSWORD });
const OPEN = [
  "connection.*.allow.user=*",
  ...["produce", "consume", "create"].map((right) => `queue.*.${right}.allow.user=*`),
];

async function outcomeOf(port: number, user: string | undefined, address = "q"): Promise<string> {
  using caller = await amqpCaller({ port }, user === undefined ? undefined : loginOf(user));
  return await caller.send(address).then(
    () => "done",
    ({ message }) => message,
  );
}

test("B3, B76: each service has its own way in and its own rules", async () => {
  const rules = [
    "connection.NORMAL.allow.user=anonymous",
    "queue.inbox.produce.allow.user=*",
    "queue.create.allow.user=*",
  ];
  await using secured = await securedBroker({
    users: { ana: {}, boss: { join: ["admin"] } },
    files: { "public.properties": [VERSION_LINE, ...rules].join("\n") },
    settings: {
      extraServices: [
        { name: "public", protocol: "amqp", port: 0, allowAnonymous: true, accessFile: "public.properties" },
        { name: "ops", protocol: "amqp", port: 0, adminOnly: true, advertisedHost: "mq.example", advertisedPort: 443 },
      ],
    },
  });
  const { amqp, ops, public: open } = secured.ports;
  const outcomes = (port, address?) =>
    Promise.all([undefined, "ana", "boss"].map((user) => outcomeOf(port, user, address)));
  expect(await outcomes(amqp)).toEqual([NO_LOGIN, "done", "done"]);
  expect(await outcomes(ops)).toEqual([NO_LOGIN, NO_LOGIN, "done"]);
  expect(await outcomes(open)).toEqual([FORBIDDEN, NO_LOGIN, NO_LOGIN]);
  expect(await outcomeOf(open, undefined, "inbox")).toBe("done");
  expect(secured.broker.services.at(-1)).toMatchObject({ address: "127.0.0.1", url: "amqp://mq.example:443" });
});

test("B85: the admin service takes only administrators whom the rules let in", async () => {
  await using secured = await securedBroker({
    users: { ana: {}, boss: { join: ["admin"] }, deputy: { join: ["admin"] } },
    rules: ["connection.*.allow.user=*", "connection.ADMIN.deny.user=deputy"],
    settings: { services: { admin: {} } },
  });
  const statusOf = async (user?: string) => {
    const headers = user ? { authorization: `Basic ${btoa(`${user}:${PASSWORD}`)}` } : {};
    return (await fetch(`http://127.0.0.1:${secured.ports.admin}/api/session`, { headers })).status;
  };
  expect(await Promise.all([undefined, "ana", "deputy", "boss"].map(statusOf))).toEqual([401, 403, 403, 200]);
});

test("a broken edit keeps the last good rules and names its line, and the next good one applies", async () => {
  await using secured = await securedBroker({ users: { ana: {} }, rules: [...OPEN, "queue.shut.produce.deny.user=*"] });
  const { amqp } = secured.ports;
  using waiting = await amqpCaller({ port: amqp }, loginOf("ana"));
  const next = await waiting.listen("q");
  secured.setRules([...OPEN, "queue.q.prodce.deny.user=*"]);
  await vi.waitFor(() => expect(secured.logs.join()).toMatch(/stay as they were.*line 6/), PATIENTLY);
  expect([await outcomeOf(amqp, "ana", "shut"), await outcomeOf(amqp, "ana"), await next()]).toEqual([
    FORBIDDEN,
    "done",
    BODY,
  ]);
  secured.setRules(OPEN);
  await vi.waitFor(async () => expect(await outcomeOf(amqp, "ana", "shut")).toBe("done"), PATIENTLY);
});

test("a broker does not start on broken rules, and no rules shut out its local login", async () => {
  await expect(securedBroker({ rules: ["nonsense"] })).rejects.toThrow("line 2");
  await using secured = await securedBroker({ rules: ["connection.*.deny.user=*"] });
  using local = await amqpCaller({ port: secured.ports.amqp }, secured.broker);
  await local.send("q");
});

test("F46, F49: no well-known login works on any protocol, and no password is logged", async () => {
  for (const [dial, service] of [
    [amqpCaller, "amqp"],
    [stompCaller, "stomp"],
    [httpCaller, "web"],
  ] as const) {
    await using secured = await securedBroker({ users: { ana: {} }, settings: { services: { [service]: {} } } });
    const port = secured.ports[service];
    for (const [user, password] of [
      ["guest", "guest"],
      ["admin", "admin"],
      ["ana", "wrong horse"],
      ["ana", ""],
    ]) {
      using caller = await dial({ port }, { user, password });
      await expect(caller.send("/queue/q")).rejects.toThrow(NO_LOGIN);
    }
    using ana = await dial({ port }, loginOf("ana"));
    await ana.send("/queue/q");
    expect(secured.logs.join()).toContain("is wrong");
    expect(secured.logs.join()).not.toMatch(new RegExp(`horse|${btoa(`ana:${PASSWORD}`)}|${secured.broker.password}`));
  }
});

/** On a connection of its own, as each run of curl has. */
async function post(port: number, path: string) {
  const request = httpRequest({ host: "127.0.0.1", port, path, method: "POST", agent: false, auth: `ana:${PASSWORD}` });
  const [response] = await once(request.end(), "response");
  return { status: response.resume().statusCode, lease: response.headers["waybill-lease"] };
}

test("a lease outlasts a change of its user's groups, and the next login has the new rights", async () => {
  await using secured = await securedBroker({
    users: { ana: {} },
    rules: [...OPEN, "queue.closed.produce.deny.user=*", "queue.closed.produce.allow.group=staff"],
    settings: { services: { web: {} } },
  });
  const { web } = secured.ports;
  await post(web, "/send/queue/q");
  const { lease } = await post(web, "/receive/queue/q");
  expect((await post(web, "/send/queue/closed")).status).toBe(403);
  await changeUser(secured.data, "ana", { join: ["staff"] });
  expect((await post(web, "/send/queue/closed")).status).toBe(200);
  expect((await post(web, `/ack/${lease}`)).status).toBe(204);
});

test("F48: a browser's session ends with the password that began it", async () => {
  await using secured = await securedBroker({
    users: { ana: { join: ["admin"] } },
    settings: { services: { admin: {} } },
  });
  const url = `http://127.0.0.1:${secured.ports.admin}/api/session`;
  const login = { method: "POST", headers: { "content-type": "application/json" } };
  const { token } = await (await fetch(url, { ...login, body: JSON.stringify(loginOf("ana")) })).json();
  const status = async () => (await fetch(url, { headers: { authorization: `Bearer ${token}` } })).status;
  expect(await status()).toBe(200);
  await changeUser(secured.data, "ana", { password: "another" });
  await vi.waitFor(async () => expect(await status()).toBe(401), PATIENTLY);
});
