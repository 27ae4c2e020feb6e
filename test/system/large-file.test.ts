// Files through the real commands and a real broker: of any size, and whatever befalls the receiver.

import { createCipheriv, createHash, randomBytes } from "node:crypto";
import { createReadStream, createWriteStream, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { expect, test } from "vitest";
import { memoryOf } from "../../bench/machine.ts";
import { startBrokerProcess, waybillCommand } from "../support/broker-process.ts";
import { MIB, sized } from "../support/sizes.ts";
import { Child, run } from "../support/tools/child.ts";
import { scratchDirectory } from "../support/tools/paths.ts";

const MEBIBYTES = sized(512, 2048);
const LIMIT_BYTES = 300e6;
const TELL_PEAK = "data:text/javascript,process.on('exit',()=>console.log(process.resourceUsage().maxRSS*1024))";

/** Bytes that never repeat, so that a segment in the wrong place changes the checksum. */
async function writeNoise(path: string, mebibytes: number): Promise<void> {
  const [cipher, zeros] = [createCipheriv("aes-128-ctr", randomBytes(16), randomBytes(16)), Buffer.alloc(MIB)];
  await pipeline(function* () {
    for (let i = 0; i < mebibytes; i++) yield cipher.update(zeros);
  }, createWriteStream(path));
}

async function checksum(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path, { highWaterMark: MIB })) hash.update(chunk);
  return hash.digest("hex");
}

async function measured(args: string[], options) {
  const started = performance.now();
  const lines = (await run(process.execPath, ["--import", TELL_PEAK, waybillCommand, ...args], options))
    .trimEnd()
    .split("\n");
  return { peakBytes: Number(lines.pop()), answer: lines.join("\n"), seconds: (performance.now() - started) / 1000 };
}

test(`a file of ${MEBIBYTES} MiB goes through unchanged while broker and commands each stay under 300 MB`, async () => {
  using directory = scratchDirectory("large-file");
  await using broker = await startBrokerProcess();
  const here = { cwd: directory.path, env: { WAYBILL_DATA: broker.dataDir } };
  await writeNoise(join(directory.path, "in"), MEBIBYTES);
  const sent = await measured(["send", "q", "--file", "in"], here);
  const received = await measured(["receive", "q", "--output", "out"], here);
  console.log({ sent, received, brokerPeakBytes: memoryOf(broker.pid).peakBytes });

  expect(sent.answer).toBe(`Sent ${MEBIBYTES * MIB} bytes in ${MEBIBYTES} segments to "q".`);
  const [before, after] = await Promise.all(["in", "out"].map((name) => checksum(join(directory.path, name))));
  expect(after).toBe(before);
  expect(Math.max(sent.peakBytes, received.peakBytes, memoryOf(broker.pid).peakBytes)).toBeLessThan(LIMIT_BYTES);
});

test("a pipe's 80 MiB outlast a full disk, a killed receiver and a killed broker, and no partial file takes the name", async () => {
  using directory = scratchDirectory("large-file");
  const at = (name: string) => join(directory.path, name);
  await using first = await startBrokerProcess({ settings: { "delivery.maxAttempts": 3 } });
  const here = { cwd: directory.path, env: { WAYBILL_DATA: first.dataDir } };
  const shell = (script: string) => new Child("sh", ["-c", script, process.execPath, waybillCommand], here);
  await writeNoise(at("in"), 80);
  writeFileSync(at("out"), "older");
  const sender = shell('cat in | "$0" "$1" send q');
  await sender.exited;
  expect(sender.output).toMatch(/in 80 segments/);

  // More failures than the delivery limit, since none of them is the message's fault.
  for (const [limit, path] of [
    ["ulimit -f 9001;", "out"],
    ["", "/dev/full"],
    ["", "/dev/full"],
  ]) {
    const full = shell(`${limit} exec "$0" "$1" receive q --output ${path}`);
    expect([(await full.exited).code, full.output]).toEqual([
      1,
      expect.stringMatching(/Cannot write .* stays in its queue/),
    ]);
  }
  expect(readdirSync(directory.path)).toEqual(["in", "out"]);

  // It kills itself just before the rename, when the most is at stake.
  const dying = `data:text/javascript,import fs from 'node:fs/promises';import {syncBuiltinESMExports as sync} from 'node:module';
    fs.rename = () => process.kill(process.pid, 'SIGKILL'); sync();`;
  const killed = new Child(process.execPath, ["--import", dying, waybillCommand, "receive", "q", "-o", "out"], here);
  expect((await killed.exited).signal).toBe("SIGKILL");
  const [draft] = readdirSync(directory.path);
  expect([statSync(at(draft)).size, readFileSync(at("out"), "utf8")]).toEqual([80 * MIB, "older"]);

  await first.kill();
  await using _second = await startBrokerProcess({ dataDir: first.dataDir });
  await measured(["receive", "q", "--output", "out"], here);
  expect([await checksum(at("out")), readdirSync(directory.path)]).toEqual([await checksum(at("in")), ["in", "out"]]);
  expect((await measured(["receive", "q", "--count", "all", "--timeout", "200ms"], here)).answer).toBe("");
});
