import { createSocket } from "node:dgram";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmdirSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { testDirectory } from "../../../test/support/test-directory.ts";
import { resolveSettings } from "../../config/settings.ts";
import { createLogger } from "./logger.ts";

const HOSTILE = "a\nb\u001b[2J\u009b\u202e %s";
const DAY_MS = 86_400_000;

function capture(log = {}, directory = testDirectory()) {
  const lines: string[] = [];
  const logger = createLogger(resolveSettings({ log }).log, directory, (line) => lines.push(line));
  onTestFinished(() => logger.close());
  const file = (name = "waybill.log") => readFileSync(join(directory, "log", name), "utf8");
  return { lines, logger, directory, file, files: () => readdirSync(join(directory, "log")).sort() };
}

afterEach(() => void vi.useRealTimers());

test("a text entry is the time, the level, the message and its fields", () => {
  const { lines, logger, file } = capture({ timeZone: "UTC" });
  logger.debug({}, "Below the level");
  logger.warn({ peer: "127.0.0.1:4000", user: "x admin=true", count: 3 }, "Login refused");
  expect(lines).toEqual([
    expect.stringMatching(/^\d{4}-\S+Z WARN {2}Login refused peer=127.0.0.1:4000 user="x admin=true" count=3\n$/),
  ]);
  expect(file()).toBe(lines[0]);
});

test.each(["text", "json"] as const)("a %s entry is one printable line, with errors and without secrets", (format) => {
  const { lines, logger } = capture({ format });
  const secrets = { password: "s3cret", tls: { passphrase: "s3cret" }, url: "amqps://ana:s3c@ret@host:5671" };
  const error = new Error("postgres://u:s3cret@db is gone");
  logger.error({ queue: HOSTILE, error, ...secrets }, `${HOSTILE} amqp://bo:s3cret@host`);
  expect(lines).toEqual([expect.stringMatching(/^[ -~]+\n$/)]);
  expect(lines[0]).toContain("@db is gone");
  expect(lines[0]).not.toMatch(/s3c|ret@/);
});

test("a JSON entry keeps its text exactly", () => {
  const { lines, logger } = capture({ level: "debug", format: "json" });
  logger.debug({ queue: HOSTILE }, HOSTILE);
  expect(JSON.parse(lines[0]!)).toEqual({ level: "debug", time: expect.any(String), queue: HOSTILE, msg: HOSTILE });
});

test("B100, B101: a channel gets exactly its own levels, of those that the level admits, in its own format", () => {
  const log = { level: "WARNING", console: { levels: "warning" }, file: { levels: "ERROR|INFO", format: "json" } };
  const { lines, logger, file } = capture(log);
  for (const level of ["debug", "info", "warn", "error"]) logger[level]({}, `a ${level}`);
  expect(lines).toEqual([expect.stringContaining("WARN  a warn")]);
  expect(JSON.parse(file()).msg).toBe("a error");
});

test("a change of settings holds from the next entry", () => {
  const { lines, logger } = capture();
  logger.debug({}, "before");
  logger.configure(resolveSettings({ log: { level: "debug" } }).log);
  logger.debug({}, "after");
  expect(lines).toEqual([expect.stringContaining("after")]);
});

test.each([
  ["Asia/Kolkata", "2030-01-01T05:30:00.000+05:30", "2030-07-01T05:30:00.000+05:30"],
  ["america/new_york", "2029-12-31T19:00:00.000-05:00", "2030-06-30T20:00:00.000-04:00"],
  ["GMT", "2030-01-01T00:00:00.000Z", "2030-07-01T00:00:00.000Z"],
])("B118: times in %s", (timeZone, ...expected) => {
  const { lines, logger } = capture({ timeZone });
  for (const month of [0, 6]) {
    vi.setSystemTime(Date.UTC(2030, month));
    logger.info({}, "x");
  }
  expect(lines.map((line) => line.split(" ")[0])).toEqual(expected);
});

test("B102: the file rolls over by size, and the nine latest old ones are kept, private and in order", () => {
  const { logger, file, files, directory } = capture({ file: { rollOverSize: "1KiB" } });
  for (let i = 0; i < 30; i++) logger.info({ i }, "x".repeat(400));
  const old = [9, 8, 7, 6, 5, 4, 3, 2, 1].map((number) => `waybill.${number}.log`);
  expect(files()).toEqual([...old.toReversed(), "waybill.log"]);
  const kept = [...old, "waybill.log"].flatMap((name) => file(name).match(/(?<=i=)\d+/g));
  expect(kept.map(Number)).toEqual(Array.from({ length: 20 }, (_, i) => i + 10));
  expect(statSync(join(directory, "log", old[0])).mode & 0o077).toBe(0);
});

test.each(["text", "json"])("B114: a %s file rolls over by age, which a restart does not reset", (format) => {
  const directory = testDirectory();
  const afterEachStart = [0, 6, 8].map((day) => {
    vi.setSystemTime(Date.UTC(2030, 0) + day * DAY_MS);
    const { logger, files } = capture({ format, timeZone: "Asia/Tokyo" }, directory);
    logger.info({}, "started");
    return files().length;
  });
  expect(afterEachStart).toEqual([1, 1, 2]);
});

test("a file that cannot be written is reported once, and is taken up again when it can be", () => {
  const { lines, logger, directory, file } = capture({ console: { levels: "none" } });
  const path = join(directory, "log", "waybill.log");
  logger.info({}, "first");
  renameSync(path, `${path}.moved`);
  mkdirSync(path);
  for (const text of ["second", "third"]) logger.info({}, text);
  expect(lines).toEqual([expect.stringMatching(/ERROR Cannot write the log file .*Change log\.file\.path/)]);
  expect(() => logger.checkFile()).toThrow("Cannot write the log file");
  rmdirSync(path);
  logger.info({}, "fourth");
  expect(file()).toMatch(/^\S+ INFO {2}fourth\n$/);
});

test("B112, B116, B117: syslog over UDP gets errors, with facility, identity and process id", async () => {
  const server = createSocket("udp4").bind(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const syslog = { address: `udp://127.0.0.1:${server.address().port}`, facility: "LOG_LOCAL3", identity: "mq1" };
  const { logger } = capture({ syslog, timeZone: "UTC" });
  logger.warn({}, "not for syslog");
  logger.error({ queue: HOSTILE }, "It broke.");
  expect(String((await once(server, "message"))[0])).toMatch(
    new RegExp(`^<155>1 \\S+Z \\S+ mq1 ${process.pid} - - It broke\\. queue=[ -~]+$`),
  );
});

test("syslog over TCP gets a line for each entry, and the console gets what it missed while it was away", async () => {
  const received: string[] = [];
  const server = createServer((socket) =>
    createInterface(socket).on("line", (line) => {
      if (received.push(line) === 2) socket.end();
    }),
  ).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const address = `tcp://127.0.0.1:${server.address().port}`;
  const syslog = { address, levels: "all", includePid: false, consoleIfUnreachable: true };
  const { logger, lines } = capture({ syslog, console: { levels: "none" } });
  vi.useFakeTimers({ toFake: ["performance"] });
  logger.info({}, "one\ntwo");
  logger.warn({}, "y".repeat(20_000));
  while (lines.length === 0) await new Promise(setImmediate);
  expect(received[0]).toMatch(/^<30>1 .* waybill - - - one\\u000atwo$/);
  expect(received[1]).toMatch(/^<28>1 .* y{7168}$/);

  logger.info({}, "missed");
  expect(lines).toEqual([expect.stringContaining("Cannot reach syslog"), expect.stringContaining("INFO  missed")]);
  vi.advanceTimersByTime(1000);
  logger.info({}, "back");
  await expect.poll(() => received[2], { timeout: 60_000 }).toMatch(/back$/);
});

test.each([
  [{ timeZone: "Mars/Olympus" }, /log\.timeZone .* such as UTC/],
  [{ file: { levels: "loud" } }, /log\.file\.levels .* all, none/],
  [{ syslog: { address: "logs.example.org" } }, /log\.syslog\.address .* udp:\/\/HOST/],
])("the setting %j is refused with its remedy", (log, message) => {
  expect(() => resolveSettings({ log })).toThrow(message);
});

test("B102: the manual lists exactly the events that the broker logs", () => {
  const read = (...path: string[]) => readFileSync(join(import.meta.dirname, "../../..", ...path), "utf8");
  const logged = readdirSync(join(import.meta.dirname, "../.."), { recursive: true, encoding: "utf8" })
    .filter((path) => /(?<!\.test)\.ts$/.test(path))
    .flatMap((path) => read("src", path).match(/\bevent: [^,}]+/g) ?? [])
    .flatMap((field) => field.match(/(?<=")[a-z]+\.[a-z-]+(?=")/g) ?? []);
  const listed = read("docs", "monitoring.md")
    .split("### Events")[1]
    .match(/^\| `.*/gm)
    .map((row) => row.match(/[a-z-]+/g))
    .flatMap(([subject, ...names]) => names.map((name) => `${subject}.${name}`));
  expect(new Set(listed)).toEqual(new Set(logged));
});
