import { once } from "node:events";
import { chmodSync, readdirSync, readFileSync, statSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { drain, scene } from "../client/scene.ts";
import { pattern } from "../simulation/mq.ts";
import { testDirectory } from "../support/test-directory.ts";
import { expectOneLineFailure, outputOf, outputUntil, spawnWaybill, waybill } from "./waybill-command.ts";

const M = pattern(2500);
const IN_THREE = ["--file", "m.bin", "--segment-size", "1000"];

async function workplace() {
  const parts = await scene();
  const cwd = testDirectory();
  writeFileSync(join(cwd, "m.bin"), M);
  return { ...parts, cwd, here: { cwd, env: { WAYBILL_URL: parts.broker.url } } };
}

test("--track shows each segment arriving and being consumed, while --output writes the whole", async () => {
  const { cwd, here, depth } = await workplace();
  const [tracked, written] = await Promise.all([
    outputOf(["send", "q", ...IN_THREE, "--track"], here),
    outputOf(["receive", "q", "--output", "copy.bin"], here),
  ]);
  const ranges = ["0 to 1000", "1000 to 2000", "2000 to 2500"];
  const lines = tracked.trimEnd().split("\n");
  expect(lines.filter((line) => line !== 'Sent 2500 bytes in 3 segments to "q".')).toEqual([
    ...ranges.map((range) => `arrived   bytes ${range}`),
    ...ranges.map((range) => `consumed  bytes ${range}`),
    "Delivered: all of it has been consumed.",
  ]);
  expect([lines.length, written]).toEqual([8, 'Wrote 2500 bytes to "copy.bin".\n']);
  expect([readFileSync(join(cwd, "copy.bin")), readdirSync(cwd), depth("q")]).toEqual([M, ["copy.bin", "m.bin"], 0]);
});

test("--track fails with the cause when the message dies, and with what is left when time runs out", async () => {
  const { here, connection } = await workplace();
  const rejecting = connection.listen("refused", (message) => message.reject());
  const [dead, late] = await Promise.all([
    waybill(["send", "refused", "hello", "--track"], here),
    waybill(["send", "q", ...IN_THREE, "--track", "--timeout", "1ms", "--json"], here),
    rejecting,
  ]);
  expectOneLineFailure(dead, 1, /not delivered\. A consumer rejected.*Not consumed: bytes 0 to 5\./);
  expect(dead.stdout).toMatch(/^failed {4}bytes 0 to 5: A consumer rejected/m);
  expect([late.code, JSON.parse(late.stderr).error.code]).toEqual([1, "TIMEOUT"]);
  expect(JSON.parse(late.stdout.trimEnd().split("\n").at(-1)!)).toEqual({
    state: "waiting",
    missing: [{ from: 0, to: 2500 }],
  });
});

test("--track fails when its message is purged", async () => {
  const { here, broker } = await workplace();
  const child = spawnWaybill(["send", "q", "hello", "--track"], here);
  const ending = Promise.all([text(child.stderr), once(child, "close")]);
  await outputUntil(child, "arrived");
  await broker.destination("q").purge();
  const [stderr, [code]] = await ending;
  expect([code, stderr]).toEqual([1, expect.stringMatching(/not delivered\. An operator purged its queue/)]);
});

test("an interrupted --track leaves the message sent", async () => {
  const { here, connection } = await workplace();
  const child = spawnWaybill(["send", "q", "--file", "m.bin", "--track"], here);
  await outputUntil(child, "Sent 2500 bytes to");
  child.kill("SIGINT");
  const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, "close")]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/still sent\. Not consumed: bytes 0 to 2500/)]);
  expect((await drain(connection, "q")).map((message) => message.bytes())).toEqual([M]);
});

test("--output replaces a file through its link and keeps its mode; a map is written as JSON; - is a pipe", async () => {
  const { cwd, here, connection } = await workplace();
  chmodSync(join(cwd, "m.bin"), 0o600);
  symlinkSync("m.bin", join(cwd, "link"));
  await connection.send("a", { map: { total: 7 } });
  await connection.sendStream("b", M, { segmentBytes: 100 });
  const [json, piped] = await Promise.all([
    outputOf(["receive", "a", "-o", "link", "--json"], here),
    waybill(["receive", "b", "-o", "-"], here),
  ]);
  expect(JSON.parse(json)).toMatchObject({ address: "a", output: "link", bytes: 11 });
  const path = join(cwd, "m.bin");
  expect([readFileSync(path, "utf8"), statSync(path).mode & 0o777, piped.stdoutBytes]).toEqual([
    '{"total":7}',
    0o600,
    M,
  ]);
});

test("with nowhere to write, or no whole message, --output takes nothing and leaves nothing", async () => {
  const { cwd, here, connection, depth } = await workplace();
  await connection.send("q", "kept");
  await connection.send("part", { bytes: M, groupId: "M", properties: { JMS_IBM_MQMD_MsgFlags: 2 } });
  const [lost, partial, many] = await Promise.all([
    waybill(["receive", "q", "-o", "no/such"], here),
    waybill(["receive", "part", "-o", "m.bin", "--timeout", "50ms"], here),
    waybill(["receive", "q", "-o", "x", "--count", "2"], here),
  ]);
  expectOneLineFailure(lost, 1, /Cannot write "no\/such": no such file/);
  expectOneLineFailure(partial, 1, /no whole message/);
  expectOneLineFailure(many, 2, /one message/);
  expect([depth("q"), depth("part"), readdirSync(cwd), readFileSync(join(cwd, "m.bin"))]).toEqual([1, 1, ["m.bin"], M]);
});

test("a file is not cut into more segments than a reader can join", async () => {
  const { cwd, here } = await workplace();
  truncateSync(join(cwd, "m.bin"), 5_000_000);
  expectOneLineFailure(await waybill(["send", "q", "-f", "m.bin", "--segment-size", "16"], here), 2, /at least 20\./);
});
