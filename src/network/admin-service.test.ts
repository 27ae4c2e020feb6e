import { appendFileSync, readFileSync, statSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { freePorts } from "../../test/support/peers/peer.ts";
import { testDirectory } from "../../test/support/test-directory.ts";
import { startBroker } from "../broker.ts";
import { connect } from "../client/index.ts";
import { operationEntries } from "../management/table/index.ts";
import { pathOf } from "../management/table/path.ts";
import { addUser } from "../security/user-edits.ts";

const basic = (user, password) => `Basic ${btoa(`${user}:${password}`)}`;

async function adminBroker(admin = {}, data = testDirectory()) {
  const broker = await startBroker({ data, settings: { services: { admin }, destinations: [{ name: "q" }] } });
  onTestFinished(() => broker.stop());
  // Not `fetch`, which would not let a test write the headers of a browser.
  const call = (line: string, body?, given = {}) =>
    new Promise((resolve, reject) => {
      const [method, path] = line.split(" ");
      const headers = JSON.parse(JSON.stringify({ authorization: basic(broker.user, broker.password), ...given }));
      request({ host: "127.0.0.1", port: broker.ports.admin, method, path, headers }, async (response) =>
        resolve({ status: response.statusCode, headers: response.headers, json: JSON.parse(await text(response)) }),
      )
        .on("error", reject)
        .end(typeof body === "object" ? JSON.stringify(body) : body);
    });
  return { broker, data, call };
}

test("every operation needs an administrator", async () => {
  const data = testDirectory();
  await addUser(data, "clerk", { password: "secret" });
  const { call } = await adminBroker({}, data);
  for (const [name] of operationEntries) {
    expect((await call(`POST ${pathOf(name)}`, {}, { authorization: undefined })).status).toBe(401);
  }
  expect((await call("GET /api/queue/list", undefined, { authorization: basic("clerk", "secret") })).status).toBe(403);
  expect((await call("POST /api/session", { user: "clerk", password: "secret" })).status).toBe(403);
  expect((await call("GET /api/queue/list", undefined, { authorization: "Bearer guess" })).status).toBe(401);
});

test("a read takes a query, a change takes only POST, and bad input gets its cause", async () => {
  const { call } = await adminBroker();
  expect((await call("GET /api/queue/list?limit=1&temporary=true")).json).toMatchObject({
    total: 2,
    items: [{ name: "mq.sys.dmq" }],
  });
  const statuses = [
    await call("GET /api/queue/purge?name=q&confirm=true"),
    await call("GET /api/queue/list?limit=many"),
    await call("POST /api/queue/purge", '{"name": "q"'),
    await call("POST /api/queue/purge", "[]"),
    await call("POST /api/queue/purge", { name: "nowhere" }),
    await call("POST /api/queue/purge", { name: "q" }),
    await call("POST /api/queue/list", {}, { "waybill-broker": "another" }),
    await call("POST /api/message/send", undefined, { "content-length": 2 ** 21 }),
  ].map(({ status, json }) => `${status} ${json.error.code}`);
  expect(statuses).toEqual([
    ...["404 NOT_FOUND", "400 USAGE", "400 USAGE", "400 USAGE", "404 NOT_FOUND"],
    ...["428 CONFIRMATION_NEEDED", "409 REFUSED", "413 MESSAGE_TOO_LARGE"],
  ]);
});

test("F49: a purge from another origin is refused even with a login, and nothing may be framed", async () => {
  const { broker, call } = await adminBroker({ allowedOrigins: ["https://ops.example.com"] });
  await broker.manage("message.send", { address: "q" });
  const port = broker.ports.admin;
  const purge = (headers) => call("POST /api/queue/purge", { name: "q", confirm: true }, headers);
  for (const headers of [
    { origin: "https://other.example.com" },
    { origin: `http://127.0.0.1:${port + 1}` },
    { origin: "null" },
    { origin: `http://rebound.example.com:${port}`, host: `rebound.example.com:${port}` },
    { "sec-fetch-site": "cross-site" },
  ]) {
    const { status, headers: answered } = await purge(headers);
    expect([status, answered["access-control-allow-origin"]]).toEqual([403, undefined]);
    expect(answered).toMatchObject({
      "x-frame-options": "DENY",
      "content-security-policy": expect.stringContaining("frame-ancestors 'none'"),
    });
  }
  expect((await purge({ origin: `http://127.0.0.1:${port}`, "sec-fetch-site": "same-origin" })).json.count).toBe(1);
  expect((await purge({ origin: "https://ops.example.com" })).headers["cache-control"]).toBe("no-store");
});

test("a ticket works once, and a session ends with a logout or with its user's rights", async () => {
  const data = testDirectory();
  await addUser(data, "ops", { password: "secret", join: ["admin"] });
  const { broker, call } = await adminBroker({}, data);
  const open = async (login) => (await call("POST /api/session", login, { authorization: undefined })).json.token;
  const as = (token, line = "GET /api/session") => call(line, undefined, { authorization: `Bearer ${token}` });
  const { ticket } = (await call("POST /api/session/ticket")).json;
  const [byTicket, again] = [await open({ ticket }), await open({ ticket })];
  expect([(await as(byTicket)).json, again, (await as(ticket)).status]).toEqual([
    { user: broker.user },
    undefined,
    401,
  ]);
  expect((await as(byTicket, "POST /api/session/ticket")).status).toBe(403);
  await as(byTicket, "DELETE /api/session");
  expect((await as(byTicket)).status).toBe(401);
  const token = await open({ user: "ops", password: "secret" });
  expect((await as(token)).status).toBe(200);
  await broker.manage("user.update", { name: "ops", leave: ["admin"] });
  await vi.waitFor(async () => expect((await as(token)).status).toBe(401), 20_000);
});

test("the OpenAPI document has every operation, with its inputs and outputs", async () => {
  const { paths } = (await (await adminBroker()).call("GET /api/openapi.json")).json;
  for (const [name, { effect }] of operationEntries) {
    const { operationId, responses } = paths[pathOf(name)][effect === "read" ? "get" : "post"];
    expect([operationId, responses[200].content["application/json"].schema.type]).toEqual([name, "object"]);
  }
  expect(paths["/api/why"].get.parameters).toMatchObject([{ name: "queue", in: "query", required: true }]);
  expect(paths["/api/message/move"].post.requestBody.content["application/json"].schema.required).toEqual([
    "queue",
    "to",
  ]);
});

test("docs/management.md lists the table's operations, with those that destroy in bold", () => {
  const section = readFileSync("docs/management.md", "utf8").split("\n## ")[1];
  const listed = [...section.matchAll(/^\| (`.*?) \| (.*) \|$/gm)].flatMap(([, nouns, verbs]) =>
    nouns.split(", ").flatMap((noun) => verbs.split(", ").map((verb) => `${noun}.${verb}`.replaceAll("`", ""))),
  );
  const wanted = operationEntries
    .filter(([name]) => name.includes("."))
    .map(([name, { effect }]) => (effect === "destroy" ? name.replace(/\w+$/, "**$&**") : name));
  expect(listed.sort()).toEqual(wanted.sort());
});

test("the audit log is private, keeps no password, is read in pages and survives a torn line", async () => {
  const { broker, data, call } = await adminBroker();
  const path = join(data, "audit.log");
  await call("POST /api/user/add", { name: "app", password: "hunter2" });
  await call("POST /api/object/add", {
    type: "factory",
    name: "f",
    attributes: { url: "amqp://a", user: "u", password: "hunter2" },
  });
  const first = readFileSync(path, "utf8").split("\n")[0];
  appendFileSync(path, `${`${first}\n`.repeat(2000)}{"time":"20`);
  await broker.manage("queue.create", { name: "last" });
  const operations = [];
  for (let after, pages = 0; pages === 0 || after; pages++) {
    const page = await broker.manage("audit.list", { limit: 1000, after });
    operations.push(...page.items.map(({ operation }) => operation));
    after = page.next;
  }
  expect([operations.length, operations[0], operations.slice(-2)]).toEqual([
    2003,
    "queue.create",
    ["object.add", "user.add"],
  ]);
  expect(readFileSync(path, "utf8") + JSON.stringify(await broker.manage("object.list", {}))).not.toContain("hunter2");
  expect(statSync(path).mode & 0o077).toBe(0);
});

test("a quiesced broker keeps its clients and refuses new ones, except to the admin service", async () => {
  const { broker, call } = await adminBroker();
  await using early = await connect(broker.url);
  await call("POST /api/broker/quiesce");
  await expect(connect(broker.url)).rejects.toMatchObject({ code: "CONNECTION_FAILED" });
  await early.send("q", "a");
  expect((await call("POST /api/service/pause", { name: "admin" })).status).toBe(409);
  await call("POST /api/broker/resume");
  await (await connect(broker.url)).close();
});

test("B194, B195: a service moves to another port and keeps its clients, or stays if that port is taken", async () => {
  const { broker, data } = await adminBroker();
  await using early = await connect(broker.url);
  const [port] = await freePorts(1);
  const move = (name, to) => broker.manage("service.update", { name, port: to });
  await expect(move("amqp", broker.ports.admin)).rejects.toMatchObject({ code: "LISTEN_FAILED" });
  await expect(move("admin", port)).rejects.toMatchObject({ code: "REFUSED" });
  await (await connect(broker.url)).close();
  await move("amqp", port);
  await expect(connect(broker.url)).rejects.toMatchObject({ code: "CONNECTION_FAILED" });
  await early.send("q", "a");
  await using late = await connect(broker.url.replace(/\d+$/, port));
  expect((await (await late.consumer("q")).receive()).text()).toBe("a");
  expect(JSON.parse(readFileSync(join(data, "connection.json"), "utf8")).ports.amqp).toBe(port);
  expect((await broker.manage("service.show", { name: "amqp" })).url).toBe(`amqp://127.0.0.1:${port}`);
});
