// What a message costs a distributed destination, beside an ordinary one. Three nodes, the database and the client
// share the machine, so the rates are a floor. The costs carry over to a real cluster.

import { startCluster } from "../test/support/cluster.ts";
import { amqpLoad, faultsOf, type LoadOptions } from "../test/support/tools/amqp-load.ts";
import type { WaybillOptions } from "./brokers.ts";
import { withChildren } from "./cluster.ts";
import { formatNumber, formatTable } from "./format.ts";
import { cpuMicroseconds } from "./machine.ts";
import { loginOptions } from "./move-messages.ts";

const FAR = { members: ["b", "c"] };
const HASHED = { ...FAR, unitRouting: "hash" };
const EVER_NEW = { units: 10_000_000 };
const WARMUP_SECONDS = 3;

/** The client is on node a. */
const CASES: readonly (readonly [title: string, entry: object, options?: Partial<LoadOptions>])[] = [
  ["One member, on the client's node", { shard: "a" }],
  ["Three members, with affinity", { distributed: true }],
  ["One member, on another node", { shard: "b" }],
  ["Two members on other nodes", FAR],
  ["The same, 1,000 units, stored routes", FAR, { units: 1000 }],
  ["The same, 1,000 units, hashed", HASHED, { units: 1000 }],
  ["The same, a new unit each time, hashed", HASHED, EVER_NEW],
  ["Topic on another node, each delivery to 10 subscribers", { shard: "b" }, { topic: true, consumers: 10 }],
  // Last, since deleting its routes goes on after it.
  ["Two members on other nodes, a new unit each time, stored routes", FAR, EVER_NEW],
];

export async function measureDistributed(plan: WaybillOptions & { seconds: number }): Promise<string> {
  const client = await amqpLoad();
  const entries = CASES.map(([, entry, options], i) => ({
    ...entry,
    name: `/${options?.topic ? "topic" : "queue"}/case${i}`,
  }));
  const settings = { destinations: JSON.stringify(entries), ...plan.settings };
  await using cluster = await startCluster({ nodeFlags: plan.nodeFlags, settings });
  await cluster.settle("at home");
  const spent = () =>
    [cluster.nodes.map(({ process }) => process.pid), withChildren(cluster.postgres.pid)].map((pids) =>
      pids.reduce((sum, pid) => sum + cpuMicroseconds(pid), 0),
    );

  const run = (i: number, seconds: number) => {
    const load = { durable: true, size: 1024, consumers: 2, ...CASES[i]![2], address: entries[i]!.name };
    return client.run({ ...load, ...loginOptions(cluster.node("a").process), seconds, warmup: 0 });
  };
  // Three processes take many seconds to compile their code on cores that they share.
  for (const [i, [, , options]] of CASES.entries()) if (options !== EVER_NEW) await run(i, WARMUP_SECONDS);

  const rows: string[][] = [];
  for (const [i, [title, , options]] of CASES.entries()) {
    const before = spent();
    const report = await run(i, plan.seconds);
    // Across members only units keep their order.
    const faults = faultsOf("members" in entries[i]! && !options ? { ...report, disordered: 0 } : report);
    if (faults.length > 0) throw new Error(`${title}: ${faults.join(", ")}`);
    const costs = spent().map((total, part) => (total - before[part]!) / report.received);
    rows.push([title, ...[report.rate, ...costs].map(formatNumber)]);
    console.error(`  ${rows.at(-1)!.join("  ")}`);
  }
  return formatTable(["Durable, 1 KiB", "msg/s", "Nodes, µs/msg", "Database, µs/msg"], rows);
}
