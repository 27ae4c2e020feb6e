// Waybill with a deep queue: the memory it takes, how soon it delivers after a crash, and what the drain frees.

import { setTimeout as delay } from "node:timers/promises";
import { RheaConnection } from "../test/interop/clients/rhea.ts";
import { type BrokerProcess, startBrokerProcess } from "../test/support/broker-process.ts";
import { amqpLoad, faultsOf } from "../test/support/tools/amqp-load.ts";
import { scratchDirectory } from "../test/support/tools/paths.ts";
import type { WaybillOptions } from "./brokers.ts";
import { formatMetric, formatNumber, formatTable } from "./format.ts";
import { diskUseBytes, MIB, memoryOf, type Pinning } from "./machine.ts";

export interface BacklogPlan extends Pinning, WaybillOptions {
  count: number;
  size: number;
}

/** The backlog that the targets are set for. */
export const STANDARD_BACKLOG = { count: 1_000_000, size: 1024 };
const TARGET_MEMORY_BYTES = 200_000_000;
const TARGET_FIRST_DELIVERY_MS = 3000;

const QUEUE = "backlog";
const LONGEST_STAGE_SECONDS = 600;
// Space is freed in the background, so disk use is read again after a pause.
const IDLE_SECONDS = 5;

export async function measureBacklog(plan: BacklogPlan): Promise<string> {
  const { count, size, brokerCpu: cpu, nodeFlags, settings } = plan;
  const client = await amqpLoad();
  using data = scratchDirectory("backlog");
  const start = () => startBrokerProcess({ dataDir: data.path, cpu, nodeFlags, settings });

  const rows: string[][] = [];
  let peakBytes = 0;
  const record = (stage: string, broker: BrokerProcess, result = "") => {
    const memory = memoryOf(broker.pid);
    peakBytes = Math.max(peakBytes, memory.peakBytes);
    rows.push([stage, result, ...[memory.residentBytes, memory.peakBytes, diskUseBytes(data.path)].map(mebibytes)]);
  };
  const move = async (stage: string, broker: BrokerProcess, side: { producers: 0 } | { consumers: 0 }) => {
    const login = { port: broker.ports.amqp, user: broker.user, password: broker.password };
    const messages = { address: QUEUE, durable: true, count, size, seconds: LONGEST_STAGE_SECONDS };
    const report = await client.run({ ...login, ...messages, ...side }, plan.clientCpu);
    const moved = report.accepted + report.received;
    const faults = [...faultsOf(report), ...(moved === count ? [] : [`${moved} of ${count} moved`])];
    if (faults.length > 0) throw new Error(`FAULT in "${stage}": ${faults.join(", ")}\n${broker.output()}`);
    record(stage, broker, formatMetric("rate", report.rate));
  };

  await using first = await start();
  record("Empty", first);
  await move("Filled", first, { consumers: 0 });
  await first.kill();

  const spawnedAt = performance.now();
  await using second = await start();
  const firstDeliveryMs = (await timeOfFirstDelivery(second)) - spawnedAt;
  record("Restarted after SIGKILL", second, `first message in ${formatNumber(firstDeliveryMs)} ms`);
  await move("Drained", second, { producers: 0 });
  await delay(IDLE_SECONDS * 1000);
  record(`${IDLE_SECONDS} s later`, second);
  await second.stop();

  const standard = count === STANDARD_BACKLOG.count && size === STANDARD_BACKLOG.size;
  return [
    `${count.toLocaleString("en-US")} durable messages of ${size} bytes. The restart finds the page cache warm.`,
    formatTable(["Stage", "Result", "Resident", "Peak resident", "Disk"], rows),
    ...(standard ? [verdicts(peakBytes, firstDeliveryMs)] : []),
  ].join("\n\n");
}

function mebibytes(bytes: number): string {
  return `${formatNumber(bytes / MIB)} MiB`;
}

function verdicts(peakBytes: number, firstDeliveryMs: number): string {
  const line = (what: string, value: number, target: number, unit: string) =>
    `${what}: ${formatNumber(value)} ${unit} (under ${target} ${unit}) ${value < target ? "met" : "MISSED"}`;
  return [
    line("Peak memory", peakBytes / 1e6, TARGET_MEMORY_BYTES / 1e6, "MB"),
    line("First delivery", firstDeliveryMs / 1000, TARGET_FIRST_DELIVERY_MS / 1000, "s"),
  ].join("\n");
}

// The message is given back, so that the drain can check the whole backlog.
async function timeOfFirstDelivery(broker: BrokerProcess): Promise<number> {
  await using client = new RheaConnection(broker);
  const inbox = await client.inbox({ kind: "queue", address: QUEUE });
  const { delivery } = await inbox.fetch();
  const deliveredAt = performance.now();
  delivery.release();
  return deliveredAt;
}
