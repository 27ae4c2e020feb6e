// Runs the commands of the Dockerfile and of the systemd unit as they are written there, without either's engine.

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import { waybillCommand } from "../support/broker-process.ts";
import { testDirectory } from "../support/test-directory.ts";
import { Child, run } from "../support/tools/child.ts";
import { projectRoot } from "../support/tools/paths.ts";
import { ensureInstalled, SYSTEM_PYTHON, SYSTEMD } from "../support/tools/system-packages.ts";

const UNIT_FILE = join(projectRoot, "deploy", "waybill.service");
const dockerfile = readFileSync(join(projectRoot, "deploy", "Dockerfile"), "utf8").replaceAll("\\\n", "");
const instruction = (name: string) => new RegExp(`^${name} (.*)`, "m").exec(dockerfile)[1];
const unitCommand = (key: string) =>
  new RegExp(`^${key}=(.*)`, "m").exec(readFileSync(UNIT_FILE, "utf8"))[1].split(" ");

/** A new data directory, and `waybill` on the path. */
function surroundings(variables = {}) {
  const bin = testDirectory();
  symlinkSync(waybillCommand, join(bin, "waybill"));
  return { ...variables, PATH: `${bin}:${process.env.PATH}`, WAYBILL_DATA: testDirectory() };
}

function spawned([command, ...args]: string[], env = {}): Child {
  const child = new Child(command, args, { env });
  onTestFinished(async () => void (await child.kill()));
  return child;
}

const imageVariables = () =>
  Object.fromEntries(
    instruction("ENV")
      .split(/\s+/)
      .map((pair) => pair.split(/=(.*)/, 2)),
  );
const entry = [...JSON.parse(instruction("ENTRYPOINT")), ...JSON.parse(instruction("CMD")), "--random-ports", "--json"];

async function startContainer(env) {
  const child = spawned(entry, env);
  await child.until("be ready", () => child.stdout.endsWith("\n"));
  return { child, ...JSON.parse(child.stdout) };
}

test("the container starts from a secret file, serves every address with TLS, and keeps its state in the volume", async () => {
  const secret = join(testDirectory(), "password");
  writeFileSync(secret, "\ufeffopen sesame\r\n");
  const given = { WAYBILL_SETUP_PASSWORD_FILE: secret, WAYBILL_SETUP_HOSTS: "mq.example.org" };
  const env = surroundings({ ...imageVariables(), ...given });
  const [check, ...checkArgs] = JSON.parse(/CMD (.*)/.exec(instruction("HEALTHCHECK"))[1]);
  const isHealthy = () => spawnSync(check, checkArgs, { env }).status === 0;
  expect(isHealthy()).toBe(false);

  const first = await startContainer(env);
  expect(isHealthy()).toBe(true);
  const open = first.services.filter(({ address }) => address === "0.0.0.0").map(({ name }) => name);
  expect(open).toEqual(["amqp", "amqps", "stomps", "jmss", "portmapper", "webs", "admins"]);
  const certificate = join(env.WAYBILL_DATA, "tls", "certificate.pem");
  const ca = readFileSync(certificate, "utf8");
  const dial = ({ ports }) =>
    connect({ urls: `amqps://127.0.0.1:${ports.amqps}`, user: "admin", password: "open sesame", ca });
  {
    await using connection = await dial(first);
    await connection.send("orders", "kept");
  }
  const url = `https://admin:open%20sesame@127.0.0.1:${first.ports.admins}`;
  const backup = ["backup", join(testDirectory(), "backup"), "--url", url];
  expect(await run("waybill", backup, { env: { PATH: env.PATH, WAYBILL_CA: certificate } })).toContain("1 message");
  expect(await first.child.stop()).toEqual({ code: 0, signal: null });
  expect(first.child.output).toContain("mq.example.org");
  expect(first.child.output).not.toContain("sesame");

  writeFileSync(secret, "changed, and ignored");
  await using connection = await dial(await startContainer(env));
  for await (const message of connection.messages("orders", { limit: 1 })) expect(message.text()).toBe("kept");
});

test("the container uses a certificate that it is given, and does not start with nobody to log in", async () => {
  const other = testDirectory();
  const tls = {
    WAYBILL_TLS_CERTIFICATE: join(other, "tls", "certificate.pem"),
    WAYBILL_TLS_KEY: join(other, "tls", "key.pem"),
  };
  const env = surroundings({ ...imageVariables(), ...tls });
  await run(process.execPath, [waybillCommand, "cert", "create", "--host", "127.0.0.1", "--data", other]);
  const refused = spawned(entry, env);
  expect((await refused.finish(60_000)).code).toBe(2);
  expect(refused.output).toContain("WAYBILL_SETUP_PASSWORD_FILE");

  const { ports } = await startContainer({ ...env, WAYBILL_SETUP_USER: "ops", WAYBILL_SETUP_PASSWORD: "pw" });
  const ca = readFileSync(tls.WAYBILL_TLS_CERTIFICATE, "utf8");
  await using _ = await connect({ urls: `amqps://127.0.0.1:${ports.amqps}`, user: "ops", password: "pw", ca });
  expect(existsSync(join(env.WAYBILL_DATA, "tls"))).toBe(false);
});

const PRINT_DATAGRAMS = `
import socket, sys
listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
listener.bind(sys.argv[1])
print("listening", flush=True)
while True: print(listener.recv(65536).decode(), flush=True)`;

test("the unit is valid, and its broker tells systemd that it is ready, reloads, and logs to a local syslog", async () => {
  await ensureInstalled(SYSTEMD);
  expect(await run("sh", ["-c", 'systemd-analyze verify "$0" 2>&1', UNIT_FILE])).not.toContain("waybill.service");

  const socket = join(testDirectory(), "socket");
  const listener = spawned([SYSTEM_PYTHON, "-c", PRINT_DATAGRAMS, socket]);
  await listener.until("listen", () => listener.stdout.includes("listening"));
  const env = surroundings({ WAYBILL_LOG_SYSLOG_ADDRESS: socket, WAYBILL_LOG_SYSLOG_LEVELS: "all" });
  const broker = spawned([...unitCommand("ExecStart"), "--random-ports"], { ...env, NOTIFY_SOCKET: socket });
  await listener.until("hear that it is ready", () => listener.stdout.includes("READY=1"));

  writeFileSync(join(env.WAYBILL_DATA, "waybill.yaml"), "log.metricsEvery: 10ms");
  const [reload, ...args] = unitCommand("ExecReload");
  await run(reload, args, { env });
  await listener.until("get the metrics", () => listener.stdout.includes("Metrics."));
  expect(await broker.stop()).toEqual({ code: 0, signal: null });
  await listener.until("get the last entry", () => listener.stdout.includes("Waybill has stopped."));
  expect(listener.stdout).toMatch(new RegExp(`^<30>.* waybill\\[${broker.pid}\\]: Waybill is ready\\.`, "m"));
  expect(readFileSync(join(env.WAYBILL_DATA, "log", "waybill.log"), "utf8")).toMatch(/is ready.*Metrics.*has stopped/s);
});
