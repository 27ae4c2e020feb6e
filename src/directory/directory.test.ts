import { chmodSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { testDirectoryContract } from "../../test/support/directory-contract.ts";
import { testDirectory } from "../../test/support/test-directory.ts";
import { startBroker } from "../broker.ts";
import { checkConnectOptions } from "../client/index.ts";
import { attributesOf } from "./attributes.ts";
import { openDirectory } from "./index.ts";

const FACTORY = "f:\n  type: factory\n  url: amqp://127.0.0.1\n";
const failure = (code: string, text = /./) => ({ code, message: expect.stringMatching(text) });

function holding(text: string | Buffer, options = {}) {
  const path = join(testDirectory(), "objects.yaml");
  writeFileSync(path, text);
  return { path, directory: openDirectory(path, { env: {}, ...options }) };
}

describe("a file", () => {
  testDirectoryContract(async () => {
    const path = join(testDirectory(), "new", "objects.yaml");
    return (options) => openDirectory(path, { env: {}, ...options });
  });

  test("reads the same however it is saved and its keys are spelled", async () => {
    const text =
      "\ufeffF:\r\n Type: Factory\r\n URLs: [amqp://a, amqp://b]\r\n send-timeout: 2 s\r\n defaults:\r\n   TIME_TO_LIVE_MS: 5\r\n";
    const { options } = await holding(text).directory.factory("f");
    expect(options).toEqual({ urls: ["amqp://a", "amqp://b"], sendTimeoutMs: 2000, defaults: { timeToLiveMs: 5 } });
  });

  test.each([
    [`${FACTORY}  prefech: 1`, /line 4: .*no attribute "prefech". Did you mean prefetch/],
    [`${FACTORY}  sendTimeout: 10`, /line 4: .*with its unit/],
    [`${FACTORY}  timeout: 1s\n  timeoutMs: 1`, /line 5: .*already set at .*line 4/],
    [`${FACTORY}  defaults:\n    priority: 10`, /line 5: .*from 0 to 9/],
    [`${FACTORY}F:\n  type: queue`, /line 4: .*already defined/],
    [`${FACTORY}  password: *secret`, /^(?!.*secret).*line 4: .*in quotes/],
    ["f:\n  type: factory\n  url: amqp://u:secret@host", /^(?!.*secret).*no login/],
    ["f:\n  type: queue", /needs a name/],
    ["f:\n  type: queue\n  name: a.*", /cannot name a queue/],
    [Buffer.from(FACTORY, "utf16le"), /not UTF-8/],
  ])("says what is wrong, and where: %#", async (text, message) => {
    await expect(holding(text).directory.lookup("f")).rejects.toMatchObject(failure("OBJECT_INVALID", message));
  });

  test("keeps its comments through an edit, which can mend an entry", async () => {
    const { path, directory } = holding(`# Ours\n${FACTORY}  user: a # on call\n  typo: 1\n`);
    await directory.update("f", { user: "b", typo: null, "SEND-TIMEOUT": "5s" });
    expect(readFileSync(path, "utf8")).toBe(`# Ours\n${FACTORY}  user: b # on call\n  sendTimeout: 5s\n`);
  });

  test("is not edited where an anchor would change another object", async () => {
    const { directory } = holding("a: &shared\n  type: queue\n  name: x\nb: *shared\n");
    await expect(directory.update("a", { name: "y" })).rejects.toMatchObject(failure("OBJECT_INVALID", /anchor/));
  });

  test("keeps its readers through an edit, but does not show everyone a password", async () => {
    const { path, directory } = holding(FACTORY);
    chmodSync(path, 0o644);
    await directory.update("f", { user: "u" });
    expect(statSync(path).mode & 0o777).toBe(0o644);
    await directory.update("f", { password: "p" });
    expect(statSync(path).mode & 0o777).toBe(0o640);
  });
});

test("every attribute of a factory is an option that the client accepts, and what is described can be stored", async () => {
  const { directory } = holding(FACTORY);
  const others = { type: "factory", readOnly: false, urls: "wss://host/path", order: "random" };
  await directory.update("f", {
    ...Object.fromEntries(attributesOf("factory").map(({ key }) => [key, "1"])),
    ...others,
  });
  checkConnectOptions((await directory.factory("f")).options);
  const described = await directory.describe("f");
  await directory.update("f", described.attributes);
  expect(await directory.describe("f")).toEqual(described);
});

test("B173: the more particular override wins, and one from code outranks a variable", async () => {
  const env = {
    WAYBILL_OVERRIDE_PREFETCH: "1",
    WAYBILL_OVERRIDE_USER: "general",
    WAYBILL_OVERRIDE_F__USER: "particular",
    WAYBILL_OVERRIDE_F__DEFAULTS_PRIORITY: "1",
    WAYBILL_OVERRIDE_JMS_ORDERS__NAME: "test.orders",
  };
  const overrides = { f: { defaults: { priority: 2 } } };
  const { directory } = holding(`${FACTORY}jms/Orders:\n  type: queue\n  name: orders`, { env, overrides });
  expect((await directory.factory("f")).options).toMatchObject({ prefetch: 1, user: "particular", ...overrides.f });
  expect((await directory.destination("jms/Orders")).name).toBe("test.orders");
  const misspelt = holding(FACTORY, { env: { WAYBILL_OVERRIDE_URI: "amqp://b" } }).directory.lookup("f");
  await expect(misspelt).rejects.toMatchObject(failure("OBJECT_INVALID", /WAYBILL_OVERRIDE_URI.*Did you mean url\?/));
});

test("B174, B182: code may change a copy, but not a read-only object or a locked client id", async () => {
  const { directory } = holding(
    `${FACTORY}  password: secret\n  lockClientId: true\n${FACTORY.replace("f", "g")}  readOnly: yes`,
  );
  const [open, fixed] = [await directory.factory("f"), await directory.factory("g")];
  expect([open.with({ prefetch: 5 }).options.prefetch, open.options.prefetch]).toEqual([5, undefined]);
  expect(inspect(open) + JSON.stringify(open)).not.toContain("secret");
  const refused = expect.objectContaining({ code: "OBJECT_READ_ONLY" });
  expect(() => fixed.with({ prefetch: 5 })).toThrow(refused);
  expect(() => open.with({ clientId: "mine" })).toThrow(refused);
  expect(() => open.with({ lockClientId: false })).toThrow(/cannot be overridden/);
  await expect(fixed.connect({ prefetch: 5 })).rejects.toEqual(refused);
  await expect(open.connect({ clientId: "mine" })).rejects.toEqual(refused);
});

test("D107, B182, B189: a connection has its factory's defaults, overrides and client id", async () => {
  await using broker = await startBroker();
  const { directory } = holding("orders:\n  type: queue\n  name: new.orders\n");
  const url = `amqp://127.0.0.1:${broker.ports.amqp}`;
  const delivery = { defaults: { priority: 7, timeToLive: "1h" }, overrides: { persistent: false } };
  await directory.add("f", { type: "factory", readOnly: true, url, clientId: "$\u007bu}-app", ...delivery });
  const factory = await directory.factory("f");
  const login = { user: broker.user, password: broker.password };
  await using connection = await factory.connect(login);
  await connection.send(await directory.destination("orders"), { text: "", persistent: true });
  const message = await (await connection.consumer("/queue/new.orders")).receive();
  message.acknowledge();
  expect(message).toMatchObject({ priority: 7, persistent: false, expiresAt: message.timestamp + 3_600_000 });
  await expect(factory.connect(login)).rejects.toMatchObject(failure("CLIENT_ID_IN_USE", /\{u:mq\.local\}-app/));
});
