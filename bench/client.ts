// Compares waybill/client with rhea. Each runs as a process of its own, on one core, against the same broker.

import { fileURLToPath } from "node:url";
import { startBrokerProcess } from "../test/support/broker-process.ts";
import { run } from "../test/support/tools/child.ts";
import type { WaybillOptions } from "./brokers.ts";
import { formatNumber, formatTable } from "./format.ts";
import type { Pinning } from "./machine.ts";
import { median } from "./results.ts";

export interface ClientPlan extends Pinning, WaybillOptions {
  seconds: number;
  repeats: number;
}

const PROGRAM = fileURLToPath(new URL("client-main.js", import.meta.url));
const CLIENTS = ["waybill", "rhea"] as const;
/** `window` bounds the messages that are sent and not yet received, alike for both clients. */
const SIZES = [
  { label: "100 B", size: 100, window: 2000, target: 5 },
  { label: "1 KiB", size: 1024, window: 2000, target: 5 },
  { label: "1 MiB", size: 1024 * 1024, window: 16, target: 1 },
];

export async function measureClients({ seconds, repeats, ...plan }: ClientPlan): Promise<string> {
  await using broker = await startBrokerProcess({ ...plan, cpu: plan.brokerCpu });
  const login = { port: broker.ports.amqp, user: broker.user, password: broker.password };
  const rows: string[][] = [];
  let queues = 0;
  for (const { label, target, ...load } of SIZES) {
    const rates = { waybill: [] as number[], rhea: [] as number[] };
    for (let repeat = 0; repeat < repeats; repeat++) {
      for (const client of CLIENTS) {
        const env = { LOAD: JSON.stringify({ client, ...login, ...load, seconds, queue: `bench-${++queues}` }) };
        rates[client].push(Number(await run(process.execPath, [PROGRAM], { env, cpu: plan.clientCpu })));
      }
    }
    const [ours, theirs] = CLIENTS.map((client) => median(rates[client])) as [number, number];
    const verdict = `${target} ${ours >= target * theirs ? "met" : "MISSED"}`;
    rows.push([label, ...[ours, theirs, ours / theirs].map(formatNumber), verdict]);
  }
  return formatTable(["Body", "waybill/client, msg/s", "rhea, msg/s", "Times rhea", "Target"], rows);
}
