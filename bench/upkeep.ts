// Times a backup, a restore, a check and a scrape of a large broker, and the longest that each holds up a delivery.
// Run it with `npx tsx bench/upkeep.ts [MESSAGES] [SIZE] [QUEUES]`, after a build.

import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { startBrokerProcess, waybillCommand } from "../test/support/broker-process.ts";
import { amqpLoad } from "../test/support/tools/amqp-load.ts";
import { run } from "../test/support/tools/child.ts";
import { scratchDirectory } from "../test/support/tools/paths.ts";
import { choosePinning, memoryOf } from "./machine.ts";
import { loginOptions, moveMessages } from "./move-messages.ts";

const [count = 1_000_000, size = 1024, queues = 10_000] = process.argv.slice(2).map(Number);
const { brokerCpu, clientCpu } = choosePinning();
const load = await amqpLoad();
// On the pinger's core, and giving way to it, so that a long round trip is the broker's doing.
const politely = (...command: string[]) => run("nice", ["-n", "19", ...command], { cpu: clientCpu });
const waybill = (...args: string[]) => politely(process.execPath, waybillCommand, ...args);

using scratch = scratchDirectory("upkeep");
const config = join(scratch.path, "waybill.yaml");
writeFileSync(config, JSON.stringify({ destinations: Array.from({ length: queues }, (_, i) => ({ name: `q${i}` })) }));
await using broker = await startBrokerProcess({ dataDir: scratch.path, cpu: brokerCpu });
await moveMessages(broker, { address: "deep", consumers: 0, count, size }, clientCpu);

async function time(what: string, work: () => Promise<unknown>, isBeside = true): Promise<void> {
  await using pinger = isBeside
    ? await load.ping({ ...loginOptions(broker), address: "ping", durable: true, seconds: 120 }, clientCpu)
    : undefined;
  const start = performance.now();
  await work();
  const ms = Math.round(performance.now() - start);
  const held = pinger && `, longest round trip ${((await pinger.stop()).longest_us / 1000).toFixed(1)} ms`;
  console.log(`${what}: ${ms} ms${held ?? ""}`);
}

using elsewhere = scratchDirectory("restored");
const file = join(elsewhere.path, "backup");
const ask = (path: string) =>
  politely(
    "curl",
    "-fso",
    "/dev/null",
    "-u",
    `${broker.user}:${broker.password}`,
    `http://127.0.0.1:${broker.ports.admin}${path}`,
  );
await time("Nothing", () => delay(2000));
for (const which of ["First", "Second"]) {
  await time(`${which} scrape of ${queues} queues`, () => ask("/metrics"));
}
const before = memoryOf(broker.pid).residentBytes;
await time(`Backup of ${count} messages of ${size} bytes`, () => waybill("backup", file, "--data", broker.dataDir));
console.log(`Memory that it took: ${Math.round((memoryOf(broker.pid).peakBytes - before) / 2 ** 20)} MiB at most`);
await broker.stop();
console.log(`Its size: ${Math.round(statSync(file).size / 2 ** 20)} MiB`);
await time("Restore", () => waybill("restore", file, "--data", elsewhere.path), false);
await time("Check", async () => console.log((await waybill("store", "check", "--data", elsewhere.path)).trim()), false);
