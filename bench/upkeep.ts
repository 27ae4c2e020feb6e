// Times a backup, a restore, a check and a scrape of a large broker, and the longest that each holds up a delivery.
// Run it with `npx tsx bench/upkeep.ts [MESSAGES] [SIZE] [QUEUES]`, after a build.

import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { startBrokerProcess, waybillCommand } from "../test/support/broker-process.ts";
import { askAdmin } from "../test/support/metrics.ts";
import { amqpLoad } from "../test/support/tools/amqp-load.ts";
import { run } from "../test/support/tools/child.ts";
import { scratchDirectory } from "../test/support/tools/paths.ts";

const [count = 1_000_000, size = 1024, queues = 10_000] = process.argv.slice(2).map(Number);
const load = await amqpLoad();
const waybill = (...args: string[]) => run(process.execPath, [waybillCommand, ...args]);

using scratch = scratchDirectory("upkeep");
const config = join(scratch.path, "waybill.yaml");
writeFileSync(config, JSON.stringify({ destinations: Array.from({ length: queues }, (_, i) => ({ name: `q${i}` })) }));
await using broker = await startBrokerProcess({ dataDir: scratch.path });
const login = { port: broker.ports.amqp, user: broker.user, password: broker.password };
await load.run({ ...login, address: "deep", consumers: 0, durable: true, count, size });

async function time(what: string, work: () => Promise<unknown>, isBeside = true): Promise<void> {
  await using pinger = isBeside ? await load.ping({ ...login, address: "ping", seconds: 120 }) : undefined;
  const start = performance.now();
  await work();
  const ms = Math.round(performance.now() - start);
  const held = pinger && `, longest round trip ${((await pinger.stop()).longest_us / 1000).toFixed(1)} ms`;
  console.log(`${what}: ${ms} ms${held ?? ""}`);
}

using elsewhere = scratchDirectory("restored");
const file = join(elsewhere.path, "backup");
await time("Nothing", () => delay(2000));
for (const which of ["First", "Second"]) {
  await time(`${which} scrape of ${queues} queues`, async () => (await askAdmin(broker, "/metrics")).arrayBuffer());
}
await time(`Backup of ${count} messages of ${size} bytes`, () => waybill("backup", file, "--data", broker.dataDir));
await broker.stop();
console.log(`Its size: ${Math.round(statSync(file).size / 2 ** 20)} MiB`);
await time("Restore", () => waybill("restore", file, "--data", elsewhere.path), false);
await time("Check", () => waybill("store", "check", "--data", elsewhere.path), false);
