import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { waybillCommand } from "../support/broker-process.ts";
import {
  expectOneLineFailure,
  outputOf,
  outputUntil,
  runningBroker,
  spawnWaybill,
  waybill,
} from "./waybill-command.ts";

async function brokerHolding(...bodies: string[]) {
  const broker = await runningBroker();
  const env = { WAYBILL_DATA: broker.dataDir };
  for (const body of bodies) await outputOf(["send", "orders", body], { env });
  return { broker, env };
}

test.each([0, 1_000_000])("%d bytes from standard input come out of a pipe exactly", async (size) => {
  const { env } = await brokerHolding();
  const input = randomBytes(size);
  expect(await outputOf(["send", "orders"], { env, input })).toBe(`Sent ${size} bytes to "orders".\n`);
  const { code, stdoutBytes } = await waybill(["receive", "orders"], { env });
  expect(code).toBe(0);
  expect(stdoutBytes.equals(input)).toBe(true);
});

test("receive takes no more than it was asked for, and leaves the rest untouched", async () => {
  const { env } = await brokerHolding("one", "two", "three");
  expect(await outputOf(["receive", "orders", "--count", "2"], { env })).toBe("one\ntwo\n");
  expect(JSON.parse(await outputOf(["receive", "orders", "--json"], { env }))).toMatchObject({
    body: "three",
    bodyType: "text",
    persistent: true,
    deliveryCount: 0,
  });
});

test("a confirmed message survives a kill unless it is non-persistent; a received one does not return", async () => {
  const { broker, env } = await brokerHolding("taken", "kept");
  const sent = await outputOf(["send", "orders", "lost", "--non-persistent", "--json"], { env });
  expect(JSON.parse(sent)).toEqual({ address: "orders", messages: 1, bytes: 4, persistent: false });
  await outputOf(["receive", "orders"], { env });
  await broker.kill();

  await runningBroker(broker.dataDir);
  await outputOf(["send", "orders", "last"], { env });
  expect(await outputOf(["receive", "orders", "--count", "2"], { env })).toBe("kept\nlast\n");
});

test("standard input is bytes, or text with --text", async () => {
  const { env } = await brokerHolding();
  await outputOf(["send", "orders"], { env, input: "é" });
  await outputOf(["send", "orders", "--text"], { env, input: "é" });
  const lines = (await outputOf(["receive", "orders", "--count", "2", "--json"], { env })).trim().split("\n");
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([
    { body: "w6k=", bodyType: "bytes" },
    { body: "é", bodyType: "text" },
  ]);
  expectOneLineFailure(await waybill(["send", "orders", "--text"], { env, input: Buffer.of(0xe9) }), 2, /not UTF-8/);
});

test("a body's escapes are exact in a pipe, and spelled out on a terminal", async () => {
  const { env } = await brokerHolding("\u001b[2J", "\u001b[2J");
  expect(await outputOf(["receive", "orders"], { env })).toBe("\u001b[2J");
  const launch = ["--import", "data:text/javascript,process.stdout.isTTY=true", waybillCommand];
  expect(await outputOf(["receive", "orders"], { env, launch })).toBe("\\u001b[2J\n");
});

test("on a terminal, a receive that finds nothing says what it waits for", async () => {
  const { env } = await brokerHolding();
  const launch = ["--import", "data:text/javascript,process.stdout.isTTY=process.stderr.isTTY=true", waybillCommand];
  const [said] = await once(spawnWaybill(["receive", "orders"], { env, launch }).stderr, "data");
  expect(String(said)).toBe('Waiting for a message from "orders". Ctrl-C stops.\n');
});

test("a closed pipe loses nothing", async () => {
  const { env } = await brokerHolding();
  const child = spawnWaybill(["receive", "orders", "--count", "2"], { env });
  const ended = Promise.all([text(child.stderr), once(child, "close")]);
  await once(child.stdout.destroy(), "close");
  await outputOf(["send", "orders", "one"], { env });
  await outputOf(["send", "orders", "two"], { env });
  expect(await ended).toEqual([expect.stringMatching(/^waybill: Cannot write .* broken pipe.*\n$/), [1, null]]);
  expect(await outputOf(["receive", "orders", "--count", "2"], { env })).toBe("one\ntwo\n");
});

test("a time-out is a failure only when a number of messages was asked for", async () => {
  const { env } = await brokerHolding();
  const receive = ["receive", "orders", "--timeout", "50ms"];
  expectOneLineFailure(await waybill(receive, { env }), 1, /0 of 1 messages from "orders"/);
  expect(await outputOf([...receive, "--count", "all"], { env })).toBe("");
});

test("an interrupted receive keeps its acknowledgements", async () => {
  const { env } = await brokerHolding("one");
  const child = spawnWaybill(["receive", "orders", "--count", "all"], { env });
  await outputUntil(child, "one\n");
  child.kill("SIGINT");
  expect(await once(child, "close")).toEqual([0, null]);
  await outputOf(["send", "orders", "two"], { env });
  expect(await outputOf(["receive", "orders"], { env })).toBe("two");
});

test("a receive that ends while its broker is away fails", async () => {
  const { broker, env } = await brokerHolding("one");
  const child = spawnWaybill(["receive", "orders", "--count", "all"], { env });
  await outputUntil(child, "one\n");
  const warned = once(child.stderr, "readable");
  await broker.kill();
  await warned;
  child.kill("SIGINT");
  expect(await Promise.all([text(child.stderr), once(child, "close")])).toEqual([
    expect.stringMatching(/^waybill: .+ Reconnecting\..+\nwaybill: Stopped after 1 message, cut off .+\n$/),
    [1, null],
  ]);
});

test("send and receive find a killed broker again, with its new port and password", async () => {
  const { broker, env } = await brokerHolding();
  const sending = spawnWaybill(["send", "orders", "--lines", "--json"], { env, keepsInputOpen: true });
  const receiving = spawnWaybill(["receive", "orders", "--count", "all"], { env });
  const sent = Promise.all([text(sending.stdout), text(sending.stderr), once(sending, "close")]);
  sending.stdin.write("one\n");
  await outputUntil(receiving, "one\n");
  await broker.kill();
  sending.stdin.end("two\n");
  const rest = outputUntil(receiving, "two\n");
  await runningBroker(broker.dataDir);
  // The kill may have come before the acknowledgement was stored.
  expect(await rest).toMatch(/^(one\n)?two\n$/);
  const [answer, warning, exit] = await sent;
  expect([JSON.parse(answer).messages, JSON.parse(warning).warning.code, exit]).toEqual([
    2,
    "CONNECTION_LOST",
    [0, null],
  ]);
  receiving.kill("SIGINT");
  expect(await once(receiving, "close")).toEqual([0, null]);
});

test("a refused address gets one line", async () => {
  const { env } = await brokerHolding();
  expectOneLineFailure(await waybill(["send", "a*b", "x"], { env }), 1, /"a\*b"/);
  expectOneLineFailure(await waybill(["receive", "a*b"], { env }), 1, /"a\*b"/);
});

test("with no broker running there is one line, also when a killed one left its connection file", async () => {
  const noBroker = /No broker is running in .*. Start one with `.* start/;
  expectOneLineFailure(await waybill(["send", "orders", "x"]), 1, noBroker);
  const { broker, env } = await brokerHolding();
  await broker.kill();
  expectOneLineFailure(await waybill(["send", "orders", "x"], { env }), 1, noBroker);
  expectOneLineFailure(await waybill(["receive", "orders"], { env }), 1, noBroker);
});
