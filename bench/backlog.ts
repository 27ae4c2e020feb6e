// Waybill with a deep queue: the memory it takes, how soon it delivers after a crash, and what the drain frees.

import { setTimeout as delay } from "node:timers/promises";
import { RheaConnection } from "../test/interop/clients/rhea.ts";
import { type BrokerProcess, startBrokerProcess } from "../test/support/broker-process.ts";
import type { LoadOptions } from "../test/support/tools/amqp-load.ts";
import { scratchDirectory } from "../test/support/tools/paths.ts";
import type { WaybillOptions } from "./brokers.ts";
import { formatMetric, formatNumber, formatTable, formatVerdict } from "./format.ts";
import { diskUseBytes, MIB, memoryOf, type Pinning } from "./machine.ts";
import { moveMessages } from "./move-messages.ts";

export interface BacklogPlan extends Pinning, WaybillOptions {
  count: number;
  size: number;
}

/** The backlog that the targets for peak memory and first delivery are set for. */
export const STANDARD_BACKLOG = { count: 1_000_000, size: 1024 };
const TARGET_MEMORY_BYTES = 200_000_000;
const TARGET_FIRST_DELIVERY_MS = 3000;
/** The backlog that the target for memory per message is set for. */
const DEEP_BACKLOG = { count: 10_000_000, size: 100 };
const TARGET_BYTES_PER_MESSAGE = 40;

const QUEUE = "backlog";
// Space is freed in the background, so disk use is read again after a pause.
const IDLE_SECONDS = 5;

export async function measureBacklog(plan: BacklogPlan): Promise<string> {
  const { count, size } = plan;
  const baseline = await residentWithoutBacklog(plan);
  using data = scratchDirectory("backlog");

  const rows: string[][] = [];
  let peakBytes = 0;
  const record = (stage: string, broker: BrokerProcess, result = "") => {
    const memory = memoryOf(broker.pid);
    peakBytes = Math.max(peakBytes, memory.peakBytes);
    rows.push([stage, result, ...[memory.residentBytes, memory.peakBytes, diskUseBytes(data.path)].map(mebibytes)]);
    return memory.residentBytes;
  };

  await using first = await start(plan, data.path);
  record("Empty", first);
  const filled = record("Filled", first, await move("fill", plan, first, { consumers: 0 }));
  await first.kill();

  const spawnedAt = performance.now();
  await using second = await start(plan, data.path);
  const firstDeliveryMs = (await timeOfFirstDelivery(second)) - spawnedAt;
  const restarted = record("Restarted after SIGKILL", second, `first message in ${formatNumber(firstDeliveryMs)} ms`);
  record("Drained", second, await move("drain", plan, second, { producers: 0 }));
  await delay(IDLE_SECONDS * 1000);
  record(`${IDLE_SECONDS} s later`, second);
  await second.stop();

  const isFor = (backlog: typeof STANDARD_BACKLOG) => count === backlog.count && size === backlog.size;
  const perMessage = (stage: string, residentBytes: number, baselineBytes: number) => {
    const what = `Memory per waiting message ${stage}, above ${mebibytes(baselineBytes)}`;
    const bytes = (residentBytes - baselineBytes) / count;
    return isFor(DEEP_BACKLOG)
      ? formatVerdict(what, bytes, TARGET_BYTES_PER_MESSAGE, "bytes")
      : `${what}: ${formatNumber(bytes)} bytes`;
  };
  const standardVerdicts = [
    formatVerdict("Peak memory", peakBytes / 1e6, TARGET_MEMORY_BYTES / 1e6, "MB"),
    formatVerdict("First delivery", firstDeliveryMs / 1000, TARGET_FIRST_DELIVERY_MS / 1000, "s"),
  ];
  return [
    `${count.toLocaleString("en-US")} durable messages of ${size} bytes. The restart finds the page cache warm.\n` +
      "Memory per message is what is resident above a broker whose consumer kept up with the same messages.",
    formatTable(["Stage", "Result", "Resident", "Peak resident", "Disk"], rows),
    [
      perMessage("after the fill", filled, baseline.filled),
      perMessage("after the restart", restarted, baseline.restarted),
      ...(isFor(STANDARD_BACKLOG) ? standardVerdicts : []),
    ].join("\n"),
  ].join("\n\n");
}

// Restarted too, since a broker that has seen traffic holds heap and buffers which a new one does not.
async function residentWithoutBacklog(plan: BacklogPlan): Promise<{ filled: number; restarted: number }> {
  using data = scratchDirectory("no-backlog");
  await using first = await start(plan, data.path);
  await move("run without a backlog", plan, first, {});
  const filled = memoryOf(first.pid).residentBytes;
  await first.kill();
  await using second = await start(plan, data.path);
  return { filled, restarted: memoryOf(second.pid).residentBytes };
}

function start({ brokerCpu: cpu, nodeFlags, settings }: BacklogPlan, dataDir: string): Promise<BrokerProcess> {
  return startBrokerProcess({ dataDir, cpu, nodeFlags, settings });
}

/** Gives the rate, as text. */
async function move(stage: string, plan: BacklogPlan, broker: BrokerProcess, side: Partial<LoadOptions>) {
  const { count, size, clientCpu } = plan;
  const { rate } = await moveMessages(broker, { address: QUEUE, count, size, ...side }, clientCpu).catch((error) => {
    throw new Error(`FAULT in the ${stage}: ${error.message}\n${broker.output()}`);
  });
  return formatMetric("rate", rate);
}

function mebibytes(bytes: number): string {
  return `${formatNumber(bytes / MIB)} MiB`;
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
