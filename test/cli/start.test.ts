import { execSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { freePorts } from "../support/peers/peer.ts";
import { testDirectory } from "../support/test-directory.ts";
import { asOrdinaryUser } from "./other-user.ts";
import {
  expectOneLineFailure,
  outputOf,
  outputUntil,
  runningBroker,
  spawnWaybill,
  waybill,
} from "./waybill-command.ts";

const START = ["start", "--random-ports"];

test.each([
  ["data", []],
  ["it's mine", ["--data", "it's mine"]],
])("on the directory %j the banner's commands work as shown, and it shows no password", async (name, flags) => {
  const cwd = testDirectory();
  const banner = await outputUntil(spawnWaybill([...START, ...flags], { cwd }), "Ctrl-C");
  const { password, ports } = JSON.parse(readFileSync(join(cwd, name, "connection.json"), "utf8"));
  expect(banner).toContain(`amqp://127.0.0.1:${ports.amqp}`);
  expect(banner).not.toContain(password);
  expect(banner.includes("--data")).toBe(flags.length > 0);

  const type = (verb: string) =>
    execSync(banner.split("\n").find((line) => line.includes(` ${verb} `))!, { cwd, env: { PATH: process.env.PATH } });
  type("send");
  expect(type("receive").toString()).toBe("hello");
});

test("the banner tells when the broker listens beyond loopback", async () => {
  const banner = await outputUntil(spawnWaybill([...START, "--set", "services.amqp.host=0.0.0.0"]), "Ctrl-C");
  expect(banner).toContain("amqp://0.0.0.0:");
  expect(banner).toContain(" send orders hello\n");
});

test.each(["SIGTERM", "SIGINT"] as const)("%s stops the broker cleanly, even when it arrives twice", async (signal) => {
  const env = { WAYBILL_DATA: testDirectory() };
  const child = spawnWaybill([...START, "--json"], { env });
  expect(JSON.parse(await outputUntil(child, "\n"))).toMatchObject({ pid: child.pid, data: env.WAYBILL_DATA });
  await outputOf(["send", "orders", "kept"], { env });
  child.kill(signal);
  child.kill(signal);
  expect(await once(child, "close")).toEqual([0, null]);
  expect(existsSync(join(env.WAYBILL_DATA, "connection.json"))).toBe(false);

  await runningBroker(env.WAYBILL_DATA);
  expect(await outputOf(["receive", "orders"], { env })).toBe("kept");
});

test("B71, B115: the log, on standard output if that is set, warns of a secret that anyone can read", async () => {
  // The test's own temporary folder may lie inside a private one.
  const folder = mkdtempSync("/tmp/waybill-secrets-");
  onTestFinished(() => rmSync(folder, { recursive: true }));
  mkdirSync(join(folder, "closed"), 0o700);
  chmodSync(folder, 0o755);
  const [port] = await freePorts(1);
  const remotes = Object.entries({ open: 0o644, private: 0o640, "closed/open": 0o644 }).map(([name, mode]) => {
    const passwordFile = join(folder, name);
    writeFileSync(passwordFile, "secret");
    chmodSync(passwordFile, mode);
    return { name, url: `amqp://user@127.0.0.1:${port}/q`, passwordFile };
  });
  const settings = ["log.console.stream=stdout", `remotes=${JSON.stringify(remotes)}`];
  const output = await outputUntil(spawnWaybill([...START, ...settings.flatMap((one) => ["--set", one])]), "Ctrl-C");
  expect(output.match(/(?<=holds a secret.*file=).*/g)).toEqual([join(folder, "open")]);
});

test("the data directory's settings file reaches the broker", async () => {
  const data = testDirectory();
  writeFileSync(join(data, "waybill.yaml"), "limits:\n  maxMessageSize: 2KiB\n");
  await runningBroker(data);
  const send = (bytes: number) => waybill(["send", "orders", "--data", data], { input: Buffer.alloc(bytes) });
  expect((await send(2048)).code).toBe(0);
  expectOneLineFailure(await send(2049), 1, /2048/);
});

test("a taken port gets one line", async () => {
  const { amqp } = (await runningBroker()).ports;
  const outcome = await waybill(["start", "--set", `services.amqp.port=${amqp}`]);
  expectOneLineFailure(outcome, 1, new RegExp(`${amqp}.*services\\.amqp\\.port`));
});

test("a locked directory gets one line and its owner is undisturbed; a killed owner blocks nobody", async () => {
  const { dataDir, pid, kill } = await runningBroker();
  const outcome = await waybill([...START, "--data", dataDir]);
  expectOneLineFailure(outcome, 1, new RegExp(`in use by another broker \\(process ${pid}\\). Stop that broker`));
  await outputOf(["send", "orders", "kept", "--data", dataDir]);

  await kill();
  await runningBroker(dataDir);
  expect(await outputOf(["receive", "orders", "--data", dataDir])).toBe("kept");
});

test("a read-only directory gets one line, and so does a new one inside it", async () => {
  const data = testDirectory();
  chmodSync(data, 0o555);
  const user = asOrdinaryUser();
  for (const path of [data, join(data, "new")]) {
    const outcome = await waybill([...START, "--data", path], user);
    expectOneLineFailure(outcome, 1, /data directory .*: permission denied. Run as its owner/);
  }
});

test("a file in place of the directory gets one line", async () => {
  const cwd = testDirectory();
  writeFileSync(join(cwd, "data"), "");
  expectOneLineFailure(await waybill(START, { cwd }), 1, /not a directory. Move the file/);
});

test("a mistyped setting gets one line, wherever it is written, and nothing is created", async () => {
  const cwd = testDirectory();
  writeFileSync(join(cwd, "mine.yaml"), "log:\n  levl: warn\n");
  const start = (flags: string[], env = {}) => waybill([...START, ...flags], { cwd, env });
  expectOneLineFailure(await start(["--config", "mine.yaml"]), 2, /"mine.yaml" line 2: .* Did you mean log.level\?/);
  expectOneLineFailure(await start(["--set", "log.levl=warn"]), 2, /--set: .* Did you mean log.level\?/);
  expectOneLineFailure(await start([], { WAYBILL_LOG_LEVL: "warn" }), 2, /Did you mean WAYBILL_LOG_LEVEL\?/);
  expect(existsSync(join(cwd, "data"))).toBe(false);
});
