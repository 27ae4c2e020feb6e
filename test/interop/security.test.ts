// Stock clients over TLS, SCRAM and certificates, trusting the broker just as `cert create` tells them to.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { addUser } from "../../src/security/user-edits.ts";
import { createAuthority } from "../security/authority.ts";
import { amqpCaller } from "../security/callers.ts";
import { securedBroker } from "../security/secured-broker.ts";
import { type BrokerProcess, startBrokerProcess, waybillCommand } from "../support/broker-process.ts";
import { run } from "../support/tools/child.ts";
import { projectRoot, scratchDirectory } from "../support/tools/paths.ts";
import { ensureInstalled, JDK, SYSTEM_PYTHON } from "../support/tools/system-packages.ts";
import { javaArguments, PROTON_DIRECTORY, protonPython } from "./clients/programs.ts";

const PASSWORD = "pass,word=1";
const scratch = scratchDirectory("security");
const cwd = scratch.path;
const dataDir = join(cwd, "the broker's data");

let broker: BrokerProcess;
let printed: string;
let authority: Awaited<ReturnType<typeof createAuthority>>;

/** The lines that `cert create` printed under a heading, with the port that the broker really has. */
function instructionsFor(language: string): string[] {
  const paragraph = printed.split("\n\n").find((text) => text.startsWith(language))!;
  const [, ...lines] = paragraph.trim().replace(":5671", `:${broker.ports.amqps}`).split("\n");
  return lines.map((line) => line.trim());
}

const shell = (command: string) => run("sh", ["-c", command], { cwd });

async function savePkcs12(name: string, { cert, key }): Promise<string> {
  writeFileSync(join(cwd, `${name}.pem`), `${cert}\n${key}`);
  await shell(`openssl pkcs12 -export -in ${name}.pem -out ${name}.p12 -passout pass:changeit`);
  return join(cwd, `${name}.p12`);
}

beforeAll(async () => {
  await Promise.all([ensureInstalled(JDK), protonPython.install()]);
  mkdirSync(dataDir);
  const hosts = ["--host", "localhost", "--host", "127.0.0.1"];
  printed = await run(process.execPath, [waybillCommand, "cert", "create", ...hosts, "--data", dataDir]);
  authority = await createAuthority();
  writeFileSync(join(dataDir, "clients.pem"), authority.certificate);
  await savePkcs12("billing", await authority.issue("billing.example"));
  await addUser(dataDir, "ana", { password: PASSWORD });
  await addUser(dataDir, "billing", { certificate: "billing.example" });
  const settings = { "tls.clientAuthority": "clients.pem", "services.amqps.handshakeTimeout": "2min" };
  broker = await startBrokerProcess({ dataDir, settings });
});

afterAll(async () => {
  await broker?.stop();
  scratch[Symbol.dispose]();
});

test("Qpid JMS logs in by SCRAM, over TLS and by certificate, and refuses a broker that it does not trust", async () => {
  const [keytool, secure] = instructionsFor("Java");
  await shell(keytool);
  const plain = `amqp://127.0.0.1:${broker.ports.amqp}?amqp.saslMechanisms=SCRAM-SHA-256`;
  const login = (password = PASSWORD) => `jms.username=ana&jms.password=${encodeURIComponent(password)}`;
  const outcomes = {
    [`${plain}&${login()}`]: "ana",
    [`${plain}&${login("wrong")}`]: "JMSSecurityRuntimeException",
    [`${secure}&${login()}`]: "ana",
    [`${secure.replace("localhost", "127.0.0.1")}&${login()}&amqp.saslMechanisms=PLAIN`]: "ana",
    // The client does not know whom its certificate stands for.
    [`${secure}&transport.keyStoreLocation=billing.p12&transport.keyStorePassword=changeit`]: "null",
    [`${secure.split("?")[0]}?${login()}`]: "JMSRuntimeException",
  };
  const output = await run("java", [...(await javaArguments("RoundTrip")), ...Object.keys(outcomes)], { cwd });
  expect(output.trim().split("\n")).toEqual(Object.values(outcomes));
});

test.each([
  ["logs in over TLS", (code) => code, /^(SCRAM-SHA-256|PLAIN)$/],
  [
    "trusts the certificate by address",
    (code) => code.replace("//localhost", "//127.0.0.1"),
    /^(SCRAM-SHA-256|PLAIN)$/,
  ],
  [
    "logs in by certificate",
    (code) =>
      code
        .replace(/, user=.*/, ', allowed_mechs="EXTERNAL")')
        .replace("\n", '\ndomain.set_credentials("billing.pem", "billing.pem", None)\n'),
    /^EXTERNAL$/,
  ],
  ["refuses another certificate", (code) => code.replace("tls/certificate.pem", "clients.pem"), /^amqp:connection:/],
])("Proton %s", async (_, adapt, outcome) => {
  const code = instructionsFor("Python").join("\n").replace("...", '"ana"').replace("...", `"${PASSWORD}"`);
  const output = await run(SYSTEM_PYTHON, [join(PROTON_DIRECTORY, "round_trip.py"), adapt(code)], { cwd });
  expect(output.trim()).toMatch(outcome);
});

test("rhea and waybill/client trust the certificate through Node's variable, and not without it", async () => {
  const [port, client] = [broker.ports.amqps, join(projectRoot, "dist/client/index.js")];
  const options = { transport: "tls", host: "localhost", port, username: "ana", password: PASSWORD, reconnect: false };
  const program = `
    const rhea = require(${JSON.stringify(join(projectRoot, "node_modules/rhea"))}).connect(${JSON.stringify(options)});
    rhea.on("connection_open", () => { console.log("connected"); rhea.close(); });
    rhea.on("disconnected", ({ error }) => error && console.log("refused"));
    import(${JSON.stringify(client)})
      .then(({ connect }) => connect("amqps://ana:${encodeURIComponent(PASSWORD)}@localhost:${port}"))
      .then((connection) => { console.log("connected"); return connection.close(); }, () => console.log("refused"));`;
  writeFileSync(join(cwd, "app.js"), program);
  writeFileSync(join(cwd, "package.json"), "{}");
  expect(await shell(instructionsFor("Node")[0])).toBe("connected\nconnected\n");
  expect(await shell("node app.js")).toBe("refused\nrefused\n");
});

test("the broker takes its certificate from a PKCS#12 file", async () => {
  const tls = { pkcs12: await savePkcs12("broker", await authority.issue("broker")), passphrase: "changeit" };
  await using secured = await securedBroker({ settings: { tls, services: { amqps: {} } } });
  using caller = await amqpCaller({ port: secured.ports.amqps, tls: { ca: authority.certificate } }, secured.broker);
  await caller.send("q");
  expect(secured.broker.destination("q").counts().messages).toBe(1);
});
