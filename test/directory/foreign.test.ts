// Foreign servers, JNDI folders, and a broker as a place of look-up.

import { once } from "node:events";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import { silentLogger } from "../../src/base/logger.ts";
import { startBroker } from "../../src/broker.ts";
import { openDirectory } from "../../src/directory/index.ts";
import { publishedObject } from "../../src/directory/publish.ts";
import { connectRhea } from "../support/rhea-connection.ts";
import { testDirectory } from "../support/test-directory.ts";

const JNDI = fileURLToPath(new URL("jndi", import.meta.url));
const failure = (code: string, text = /./) => ({ code, message: expect.stringMatching(text) });

/** JSON is YAML too. */
function holding(objects: object, folder = testDirectory(), env = {}) {
  writeFileSync(join(folder, "objects.yaml"), JSON.stringify(objects));
  return openDirectory(join(folder, "objects.yaml"), { env });
}

describe("a JNDI folder", () => {
  const jndi = openDirectory(JNDI, { env: {} });

  test.each([
    ["qtopic", "topic", "prices"],
    ["SUB/inner", "queue", "inner"],
    ["link", "topic", "prices"],
    ["artq", "queue", "orders"],
    ["amqq", "queue", "orders"],
    ["imqt", "topic", "prices"],
    ["QUEUE_1", "queue", "QUEUE.ONE"],
    ["TOPIC_1", "topic", "a/b"],
    ["rmqq", "queue", "/queues/orders"],
  ])("gives the destination %s", async (lookupName, kind, name) => {
    expect(await jndi.destination(lookupName)).toMatchObject({ kind, name });
  });

  test.each([
    ["qpid", { urls: ["amqp://a:5672", "amqps://b:5671"], user: "app", password: "p=ss é", clientId: "desk" }],
    ["artcf", { urls: ["amqp://h:61616"], user: "u", password: "p" }],
    ["rmqcf", { urls: ["amqp://localhost:5672"], user: "guest", password: "guest" }],
  ])("gives the factory %s", async (name, options) => {
    expect((await jndi.factory(name)).options).toEqual(options);
  });

  test("names a provider that AMQP cannot reach, and lists its factory all the same", async () => {
    for (const [name, provider] of Object.entries({ QCF: /IBM MQ/, imqcf: /Open MQ/, amqcf: /ActiveMQ Classic/ })) {
      await expect(jndi.lookup(name)).rejects.toMatchObject(failure("NOT_SUPPORTED", provider));
      expect(await jndi.list()).toContainEqual(
        expect.objectContaining({ name, problem: expect.stringMatching(provider) }),
      );
    }
  });

  test("is only read, and no name leads out of it", async () => {
    await expect(jndi.add("q", { type: "queue", name: "q" })).rejects.toMatchObject(failure("NOT_SUPPORTED"));
    await expect(openDirectory(join(JNDI, "sub")).lookup("../qtopic")).rejects.toMatchObject(failure("NOT_FOUND"));
    await expect(openDirectory(testDirectory()).list()).rejects.toMatchObject(failure("NOT_FOUND", /\.bindings/));
  });

  test("reads the same after an editor has saved it, and says when it cannot be read", async () => {
    const folder = testDirectory();
    cpSync(JNDI, folder, { recursive: true });
    const path = join(folder, ".bindings");
    const text = readFileSync(path, "utf8");
    writeFileSync(
      path,
      `\ufeff${text.replace(/^(?!.*p\\=ss|.*=(p|guest)$)(.*?)=(.*)$/gm, "$2 = $3 ").replaceAll("\n", "\r\n")}`,
    );
    expect(await openDirectory(path).list({ passwords: true })).toEqual(await jndi.list({ passwords: true }));
    writeFileSync(path, `${text}queue.orders=orders\n`);
    await expect(openDirectory(path).list()).rejects.toMatchObject(
      failure("OBJECT_INVALID", /"queue.orders" is not part/),
    );
  });
});

describe("a foreign server", () => {
  test("D71: the sample's queue is found in its JNDI folder, and its factory is refused as IBM MQ's", async () => {
    const url = pathToFileURL(`${JNDI}/`).href.replace("file://", "file:");
    const directory = holding({
      MQJNDI: { type: "server", url, contextFactory: "com.sun.jndi.fscontext.RefFSContextFactory" },
      "mqseries.QCF": { type: "foreign", server: "MQJNDI", remoteName: "QCF", user: "weblogic_jms", password: "x" },
      "mqseries.QUEUE1": { type: "foreign", server: "MQJNDI", remoteName: "QUEUE_1" },
    });
    expect(await directory.lookup("mqseries.QUEUE1")).toMatchObject({
      lookupName: "mqseries.QUEUE1",
      name: "QUEUE.ONE",
    });
    await expect(directory.lookup("mqseries.QCF")).rejects.toMatchObject(failure("NOT_SUPPORTED", /"MQJNDI".*IBM MQ/));
  });

  test("D69: each look-up asks it afresh, and a local login replaces the whole of the remote one", async () => {
    const [folder, production] = [testDirectory(), testDirectory()];
    const factory = { type: "factory", url: "amqp://test", user: "theirs", password: "secret", prefetch: 5 };
    writeFileSync(join(folder, "test.yaml"), JSON.stringify({ cf: factory }));
    holding({ cf: { ...factory, url: "amqp://production" } }, production);
    const objects = {
      site: { type: "server", url: "test.yaml" },
      cf: { type: "foreign", server: "site" },
      mine: { type: "foreign", server: "site", remoteName: "cf", user: "me" },
    };
    const directory = holding(objects, folder);
    expect((await directory.factory("mine")).options).toEqual({ urls: ["amqp://test"], user: "me", prefetch: 5 });
    await openDirectory(join(folder, "test.yaml")).update("cf", { prefetch: 6 });
    expect((await directory.factory("cf")).options).toMatchObject({ user: "theirs", password: "secret", prefetch: 6 });
    const env = { WAYBILL_OVERRIDE_SITE__URL: join(production, "objects.yaml"), WAYBILL_OVERRIDE_CF__PREFETCH: "7" };
    const moved = await holding(objects, folder, env).factory("cf");
    expect(moved.options).toMatchObject({ urls: ["amqp://production"], prefetch: 7 });
  });

  test.each([
    [{ url: "t3://127.0.0.1:7001" }, failure("NOT_SUPPORTED", /WebLogic Server at a t3:/)],
    [{ url: "tcp://127.0.0.1:1", contextFactory: "org.example.Names" }, failure("NOT_SUPPORTED", /org.example.Names/)],
    [{ url: "objects.yaml" }, failure("LIMIT_EXCEEDED", /circle/)],
    [{ url: "missing.yaml" }, failure("NOT_FOUND", /foreign server "s".*no file/)],
    [{ url: "amqp://u:secret@127.0.0.1" }, failure("OBJECT_INVALID", /^(?!.*secret).*no login/)],
    [{ type: "queue", name: "q" }, failure("OBJECT_INVALID", /is a queue, not a server/)],
  ])("that cannot be asked says why: %j", async (server, expected) => {
    const directory = holding({ s: { type: "server", ...server }, f: { type: "foreign", server: "s" } });
    await expect(directory.lookup("f")).rejects.toMatchObject(expected);
  });
});

describe("a broker", () => {
  const FACTORY = { type: "factory", url: "amqp://mq1", user: "app", password: "secret" };

  test("lets its users look names up, and gives a password only to the groups that the object names", async () => {
    const data = testDirectory();
    holding({ shared: { ...FACTORY, passwordGroups: "Billing" }, kept: FACTORY, broken: { type: "queue" } }, data);
    await using broker = await startBroker({ data });
    const url = `amqp://127.0.0.1:${broker.ports.amqp}`;
    const as = (user: string, password = "pw") => openDirectory(url, { env: {}, broker: { user, password } });
    await broker.manage("user.add", { name: "ana", password: "pw", join: ["billing"] });
    await broker.manage("user.add", { name: "bob", password: "pw" });
    const withoutPassword = { urls: ["amqp://mq1"], user: "app" };
    expect((await as("ana").factory("SHARED")).options).toEqual({ ...withoutPassword, password: "secret" });
    expect((await as("ana").factory("kept")).options).toEqual(withoutPassword);
    expect((await as("bob").factory("shared")).options).toEqual(withoutPassword);
    expect((await openDirectory(broker.url, { env: {} }).factory("kept")).options).toEqual(withoutPassword);

    await expect(as("bob", "wrong").lookup("kept")).rejects.toMatchObject(failure("LOGIN_REFUSED"));
    await expect(as("bob").lookup("other")).rejects.toMatchObject(failure("NOT_FOUND", /^The broker has no object/));
    await expect(as("bob").lookup("broken")).rejects.toMatchObject(failure("DIRECTORY_UNAVAILABLE", /log says why/));
    await expect(openDirectory(broker.url).lookup("broken")).rejects.toMatchObject(failure("OBJECT_INVALID"));
    await expect(as("bob").remove("kept")).rejects.toMatchObject(failure("NOT_SUPPORTED"));

    const stock = await connectRhea(broker, { username: "bob", password: "pw" });
    const [{ message }] = await once(stock.open_receiver("mq.objects/shared"), "message");
    expect(JSON.parse(message.body)).toEqual({
      name: "shared",
      type: "factory",
      readOnly: false,
      attributes: withoutPassword,
    });
    await broker.stop();
    await expect(as("bob").lookup("kept")).rejects.toMatchObject(failure("DIRECTORY_UNAVAILABLE"));
  });

  test("sends no password over a connection that others could read", async () => {
    const data = testDirectory();
    holding({ shared: { ...FACTORY, passwordGroups: "billing" } }, data);
    const user = { name: "ana", groups: ["billing"], admin: false, origin: "file" } as const;
    const ask = (isPrivate: boolean) =>
      publishedObject(data, silentLogger, { name: "shared", hops: 0, user, isPrivate });
    expect([(await ask(true)).includes("secret"), (await ask(false)).includes("secret")]).toEqual([true, false]);
  });

  test("follows its own foreign names to another broker, decides alone who gets a password, and cuts a circle", async () => {
    const [dataA, dataB] = [testDirectory(), testDirectory()];
    await using a = await startBroker({ data: dataA });
    await using b = await startBroker({ data: dataB });
    const server = ({ ports, user, password }) => ({
      type: "server",
      url: `amqp://127.0.0.1:${ports.amqp}`,
      user,
      password,
    });
    const foreign = { type: "foreign", server: "other" };
    writeFileSync(join(dataA, "file.yaml"), JSON.stringify({ cf: { ...FACTORY, passwordGroups: "admin" } }));
    const files = { files: { type: "server", url: "file.yaml" }, cf: { type: "foreign", server: "files" } };
    holding({ other: server(b), orders: foreign, round: foreign, ...files }, dataA);
    holding({ other: server(a), orders: { type: "queue", name: "eu.orders" }, round: foreign }, dataB);
    const directory = openDirectory(a.url, { env: {} });
    expect(await directory.destination("orders")).toMatchObject({ kind: "queue", name: "eu.orders" });
    expect((await directory.factory("cf")).options.password).toBeUndefined();
    await expect(directory.lookup("other")).rejects.toMatchObject(failure("OBJECT_INVALID", /is a foreign server/));
    await expect(directory.lookup("round")).rejects.toMatchObject(failure("LIMIT_EXCEEDED", /circle/));
  });
});
