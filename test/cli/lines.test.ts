import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { startBroker } from "../../src/broker.ts";
import { connect } from "../../src/client/index.ts";
import { waybillCommand } from "../support/broker-process.ts";
import { testDirectory } from "../support/test-directory.ts";
import { expectOneLineFailure, outputOf, waybill } from "./waybill-command.ts";

async function scene(settings = {}) {
  const broker = await startBroker({ settings });
  const connection = await connect(broker.url);
  onTestFinished(() => connection.close().finally(() => broker.stop()));
  const waiting = async (queue = "orders") => {
    const messages = [];
    for await (const message of connection.browse(queue)) messages.push(message);
    return messages;
  };
  const bodies = async (queue = "orders") => (await waiting(queue)).map(({ body }) => body);
  return { connection, waiting, bodies, env: { WAYBILL_URL: broker.url }, cwd: testDirectory() };
}

/** A command whose standard input stays open. */
function start(args: string[], env: object, stdout: "pipe" | number = "pipe", launch = [waybillCommand]) {
  const child = spawn(process.execPath, [...launch, ...args], { env, stdio: ["pipe", stdout, "pipe"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

test("flags set a message's fields and typed properties, and a selector picks by them", async () => {
  const { env, waiting } = await scene();
  const flags = "--priority 7 --ttl 1h --reply-to answers --correlation-id c --subject s -p note=a=b:c -p total:long=7";
  await outputOf(["send", "orders", "text", "-p", "total=7"], { env });
  await outputOf(["send", "orders", "number", ...flags.split(" ")], { env });
  const [message] = await waiting();
  expect(message).toMatchObject({ priority: 7, replyTo: "answers", correlationId: "c", subject: "s" });
  expect(message.expiresAt - message.timestamp).toBe(3_600_000);
  expect(message.typedProperties).toEqual({ note: "a=b:c", total: { type: "long", value: 7n } });
  expect(await outputOf(["receive", "orders", "--selector", "total = '7'"], { env })).toBe("text");
  expectOneLineFailure(await waybill(["receive", "orders", "--selector", "total ="], { env }), 2, /selector/i);
});

test("each file is one message, and a missing one stops the command before any is sent", async () => {
  const { env, cwd, bodies } = await scene();
  writeFileSync(join(cwd, "a"), "one\n");
  expectOneLineFailure(await waybill(["send", "orders", "-f", "a", "-f", "b"], { env, cwd }), 1, /"b": no such file/);
  expect(await outputOf(["send", "orders", "-f", "a", "-f", "-"], { env, cwd, input: "two" })).toMatch(
    "Sent 2 messages",
  );
  expect(await bodies()).toEqual([Buffer.from("one\n"), Buffer.from("two")]);
});

test("lines come back in order, without marks, carriage returns or blank lines", async () => {
  const { env, bodies } = await scene();
  const lines = Array.from({ length: 20_000 }, (_, i) => `é ${i}${i === 7 ? "x".repeat(200_000) : ""}`);
  const input = `\ufeff${lines.join("\r\n\r\n")}`;
  expect(JSON.parse(await outputOf(["send", "orders", "--lines", "--json"], { env, input })).messages).toBe(20_000);
  expect(await outputOf(["receive", "orders", "--count", "20000"], { env })).toBe(`${lines.join("\n")}\n`);
  expect(await bodies()).toEqual([]);
});

test("a queue that is dumped to a file and loaded again has the same messages", async () => {
  const { env, cwd, connection, waiting } = await scene();
  const properties = { big: 2n ** 63n - 1n, whole: { type: "double", value: 1 }, bytes: Buffer.of(1) };
  for (const body of [{ json: [1] }, { bytes: Buffer.of(255) }, { map: properties }, { stream: [1n] }, {}]) {
    await connection.send("orders", { ...body, properties, replyTo: { kind: "topic", name: "t" }, persistent: false });
  }
  const names = ["bodyType", "body", "typedProperties", "messageId", "timestamp", "replyTo", "persistent"];
  const contentOf = async (queue) => (await waiting(queue)).map((message) => names.map((name) => message[name]));
  const before = await contentOf("orders");
  const file = openSync(join(cwd, "dump"), "w");
  expect(await once(start(["receive", "orders", "--count", "5", "--json"], env, file), "close")).toEqual([0, null]);
  closeSync(file);
  expect(readFileSync(join(cwd, "dump"), "utf8")).toContain('"big":"9223372036854775807"');
  await outputOf(["send", "copy", "--json-lines", "--file", "dump"], { env, cwd });
  expect(await contentOf("copy")).toEqual(before);
});

test("a dump goes back into a queue that remembers its ids, which still drops other repeats", async () => {
  const { env, connection, waiting } = await scene({ destinations: [{ name: "orders", detectDuplicatesById: true }] });
  await connection.send("orders", { text: "a", messageId: "1" });
  await connection.send("orders", { text: "b", messageId: "2", properties: { _AMQ_DUPL_ID: "x" } });
  const dump = await outputOf(["receive", "orders", "--count", "2", "--json"], { env });
  await outputOf(["send", "orders", "--json-lines"], { env, input: `${dump}{"body":"repeat","messageId":"1"}` });
  expect(await waiting()).toMatchObject([{ messageId: "1" }, { messageId: "2", properties: { _AMQ_DUPL_ID: "x" } }]);
  expect(await outputOf(["receive", "orders", "--count", "2", "--json"], { env })).toBe(dump);
});

test("a bad line stops the command, which says how far it got", async () => {
  const { env, bodies } = await scene();
  for (const bad of ["{", '{"body":"","priority":-1}', "\0"]) {
    const input = `{"body":"a"}\n\n${bad}\n{"body":"b"}\n`;
    const outcome = await waybill(["send", "orders", "--json-lines"], { env, input });
    expectOneLineFailure(outcome, 1, /line 3 of standard input: .*Everything before it was sent \(1 message\)\.\n/);
  }
  expect(await bodies()).toEqual(["a", "a", "a"]);
});

test("a refusal by the broker names the first line that it refused", async () => {
  const { env, bodies } = await scene({
    destinations: [{ name: "orders", maxMessages: 2, whenFull: "reject-newest" }],
  });
  const outcome = await waybill(["send", "orders", "--lines"], { env, input: "a\nb\nc\nd\n" });
  expectOneLineFailure(outcome, 1, /line 3 of standard input: .*\(2 messages\)\.\n/);
  expect(await bodies()).toEqual(["a", "b"]);
});

test("a line is sent as soon as it is read, a bar shows on a terminal, and an interruption says what was sent", async () => {
  const { env, bodies } = await scene();
  const launch = [
    "--import",
    "data:text/javascript,process.stderr.isTTY=true;process.stderr.columns=80",
    waybillCommand,
  ];
  const child = start(["send", "orders", "--lines"], env, "pipe", launch);
  let shown = "";
  child.stderr.on("data", (chunk) => (shown += chunk));
  child.stdin.write("a\nb\nunfinished");
  await expect.poll(() => shown, { timeout: 60_000 }).toMatch(/Sent 2 \(\d+ a second\)/);
  child.kill("SIGINT");
  expect(await once(child, "close")).toEqual([1, null]);
  expect(shown).toMatch(/line 3 of standard input: .*interrupted.*\(2 messages\)/);
  expect(await bodies()).toEqual(["a", "b"]);
});

test("messages that could not be written stay in their queue, and do not count as failed", async () => {
  const { env, cwd, connection, waiting } = await scene();
  await Promise.all(Array.from({ length: 3000 }, (_, i) => connection.send("orders", String(i))));
  writeFileSync(join(cwd, "read-only"), "");
  const file = openSync(join(cwd, "read-only"), "r");
  const child = start(["receive", "orders", "--count", "all"], env, file);
  expect(await Promise.all([text(child.stderr), once(child, "close")])).toEqual([
    expect.stringMatching(/Cannot write/),
    [1, null],
  ]);
  closeSync(file);
  const left = (await waiting()).map(({ body, deliveryCount }) => [body, deliveryCount]);
  expect(left).toEqual(Array.from({ length: 3000 }, (_, i) => [String(i), 0]));
});

test("a unit of order, which waits for each acknowledgement, is received whole", async () => {
  const { env } = await scene();
  await outputOf(["send", "orders", "--lines", "--unit-of-order", "u"], { env, input: "a\nb\nc" });
  expect(await outputOf(["receive", "orders", "--count", "3"], { env })).toBe("a\nb\nc\n");
});

test("a subscription collects a topic's messages between two commands", async () => {
  const { env, connection } = await scene();
  const receive = ["receive", "/topic/prices", "--subscription", "audit"];
  await outputOf([...receive, "--count", "all", "--timeout", "1ms"], { env });
  await connection.send("/topic/prices", "up");
  expect(await outputOf(receive, { env })).toBe("up");
});
