// Administered objects in OpenLDAP, and in a Java program by way of the export.

import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import { openDirectory } from "../../src/directory/index.ts";
import { outputOf, runningBroker } from "../cli/waybill-command.ts";
import { JMS_PROJECT } from "../interop/clients/programs.ts";
import { testDirectoryContract } from "../support/directory-contract.ts";
import { type Slapd, SUFFIX, startSlapd } from "../support/slapd.ts";
import { testDirectory } from "../support/test-directory.ts";
import { buildMavenProject } from "../support/tools/build.ts";
import { run } from "../support/tools/child.ts";
import { QUICK_JVM } from "../support/tools/java.ts";

const BASES = Array.from({ length: 20 }, (_, i) => `ou=objects${i},${SUFFIX}`);
const FACTORY = { type: "factory", url: "amqp://127.0.0.1", password: "secret" } as const;

let slapd: Slapd;
let ldap: { bindDn: string; password: string };

beforeAll(async () => {
  const units = BASES.map((dn, i) => [dn, { objectClass: "organizationalUnit", ou: `objects${i}` }]);
  slapd = await startSlapd(Object.fromEntries(units));
  ldap = { bindDn: slapd.adminDn, password: slapd.adminPassword };
});
afterAll(() => slapd[Symbol.asyncDispose]());

describe("OpenLDAP", () => {
  testDirectoryContract(async () => {
    const url = `${slapd.url}/${BASES.pop()}`;
    return (options) => openDirectory(url, { env: {}, ldap, ...options });
  });

  test("an anonymous program finds a factory without its password, and changes nothing", async () => {
    const url = `${slapd.url}/${BASES.pop()}`;
    await openDirectory(url, { ldap }).add("f", FACTORY);
    const anonymous = openDirectory(url, { env: {} });
    expect((await anonymous.factory("f")).options).toEqual({ urls: [FACTORY.url] });
    await expect(anonymous.remove("f")).rejects.toMatchObject({ code: "NOT_ALLOWED" });
    await expect(anonymous.update("f", { user: "u" })).rejects.toMatchObject({ code: "NOT_ALLOWED" });
  });

  test("D68: it is a foreign server, with the login and the authority that its object names", async () => {
    const url = `${slapd.secureUrl}/${BASES.pop()}`;
    await openDirectory(url, { ldap: { ...ldap, ca: slapd.ca } }).add("jms/Factory", FACTORY);
    const local = openDirectory(join(testDirectory(), "objects.yaml"), { env: {} });
    await local.add("office", {
      type: "server",
      url,
      user: ldap.bindDn,
      password: ldap.password,
      caFile: slapd.caFile,
    });
    await local.add("broker", { type: "foreign", server: "office", remoteName: "jms/Factory" });
    expect((await local.factory("broker")).options).toEqual({ urls: [FACTORY.url], password: FACTORY.password });
  });

  test("a wrong password, a missing base and an untrusted certificate each have their error", async () => {
    const base = BASES.pop();
    const codeOf = (url: string, more = {}) =>
      openDirectory(url, { ldap: { ...ldap, ...more } })
        .list()
        .catch(({ code }) => code);
    expect(await codeOf(`${slapd.url}/${base}`, { password: "wrong" })).toBe("LOGIN_REFUSED");
    expect(await codeOf(`${slapd.url}/ou=missing,${SUFFIX}`)).toBe("NOT_FOUND");
    expect(await codeOf(`${slapd.secureUrl}/${base}`)).toBe("DIRECTORY_UNAVAILABLE");
    expect(await codeOf(`${slapd.url}/${base}`, { startTls: true, ca: slapd.ca })).toEqual([]);
  });
});

test("a Java program finds a factory, a queue and a topic through InitialContext, and uses them", async () => {
  const broker = await runningBroker();
  const password = "p&ss=(w+rd %41 é$\u007bx}";
  await outputOf(["user", "add", "app", "--password-stdin", "--data", broker.dataDir], { input: password });
  const env = {
    WAYBILL_OBJECTS: `${slapd.secureUrl}/${BASES.pop()}`,
    WAYBILL_OBJECTS_BIND_DN: ldap.bindDn,
    WAYBILL_OBJECTS_PASSWORD: ldap.password,
  };
  const object = (args: string[], input?: string) =>
    outputOf(["object", ...args, "--ldap-ca", slapd.caFile], { env, input });
  const url = `amqp://127.0.0.1:${broker.ports.amqp}`;
  const queue = "commandes é 日本 $\u007bHOME} \\ #1";
  // Qpid JMS refuses an option that it does not know, so this has every one that is exported.
  const settings = `user=app clientId=java(1) order=random prefetch=7 setUserId=yes connectAttempts=2 reconnectAttempts=0
    reconnectDelay=1s maxReconnectDelay=2s connectTimeout=0 timeout=0 sendTimeout=1min closeTimeout=0 idleTimeout=1min`;
  await object(
    ["add", "factory", "jms/Broker", `url=${url},${url}`, ...settings.split(/\s+/), "--password-stdin"],
    password,
  );
  await object(["add", "queue", "jms/New orders", `name=${queue}`]);
  await object(["add", "topic", "prices", "name=eu.prices"]);
  const classes = testDirectory();
  writeFileSync(join(classes, "jndi.properties"), await object(["export", "--show-passwords"]));

  await using connection = await connect(url, { user: "app", password });
  const subscriber = await connection.consumer("/topic/eu.prices");
  await connection.send(`/queue/${queue}`, "hello");
  const classPath = [classes, await buildMavenProject(JMS_PROJECT)].join(delimiter);
  const lookup = [...QUICK_JVM, "-cp", classPath, "waybill.interop.Lookup"];
  await run("java", [...lookup, "jms/Broker", "jms/New orders", "prices"], { timeoutMs: 60_000 });
  const message = await subscriber.receive();
  message.acknowledge();
  expect(message).toMatchObject({ body: "hello from java(1)", userId: "app" });
});
