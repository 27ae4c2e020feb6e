// What making many queues costs a cluster, and what it then costs to keep and to list them.
// It counts CPU time and statements, which do not depend on what else the machine does.

import { setTimeout as sleep } from "node:timers/promises";
import { manageAt } from "../src/cli/admin-client.ts";
import { findAdmin } from "../src/cli/find-admin.ts";
import { connect } from "../src/client/index.ts";
import { startCluster } from "../test/support/cluster.ts";
import { startPostgres } from "../test/support/postgres.ts";
import { withChildren } from "./cluster.ts";
import { formatNumber, formatTable } from "./format.ts";
import { cpuMicroseconds } from "./machine.ts";
import type { Plan } from "./measure.ts";

const PER_CONNECTION = 200;
const REPEATS = 10;
const IDLE_SECONDS = 3;
const ONE_BY_ONE = 200;

export async function measureClusterQueues(plan: Plan & { readonly counts: readonly number[] }): Promise<string> {
  await using postgres = await startPostgres({ shared_preload_libraries: "pg_stat_statements" });
  const rows: string[][] = [];
  for (const count of plan.counts) {
    await using cluster = await startCluster({ postgres, nodeFlags: plan.nodeFlags, settings: plan.settings });
    await cluster.query("CREATE EXTENSION IF NOT EXISTS pg_stat_statements SCHEMA public");
    const [a, b] = [cluster.node("a"), cluster.node("b")];
    const manage = manageAt(await findAdmin({ data: b.dataDir }));
    const spent = async (): Promise<number[]> => [
      cluster.nodes.reduce((sum, { process }) => sum + cpuMicroseconds(process.pid), 0) / 1000,
      withChildren(postgres.pid).reduce((sum, pid) => sum + cpuMicroseconds(pid), 0) / 1000,
      Number((await cluster.query("SELECT sum(calls) FROM public.pg_stat_statements"))[0].sum),
      performance.now(),
    ];
    const measure = async (title: string, units: number, work: () => Promise<unknown>): Promise<void> => {
      const before = await spent();
      await work();
      const costs = (await spent()).map((total, i) => formatNumber((total - before[i]!) / units));
      rows.push([formatNumber(count), title, ...costs]);
      console.error(`  ${rows.at(-1)!.join("  ")}`);
    };
    const inTurn = (title: string, times: number, act: (i: number) => Promise<unknown>) =>
      measure(title, times, async () => {
        for (let i = 0; i < times; i++) await act(i);
      });

    await manage("cluster.status", {});
    await measure("A queue, made by a send, many at once", count, async () => {
      for (let first = 0; first < count; first += PER_CONNECTION) {
        await using client = await connect(a.url);
        const length = Math.min(PER_CONNECTION, count - first);
        await Promise.all(Array.from({ length }, (_, i) => client.send(`queue.${first + i}`, "x")));
      }
    });
    await using client = await connect(a.url);
    await inTurn("One more, made by a send", ONE_BY_ONE, (i) => client.send(`sent.${i}`, "x"));
    await inTurn("One more, by queue create", ONE_BY_ONE, (i) => manage("queue.create", { name: `made.${i}` }));
    await inTurn("A second at rest", IDLE_SECONDS, () => sleep(1000));
    await inTurn("cluster status", REPEATS, () => manage("cluster.status", {}));
    await inTurn("queue list, a page", REPEATS, () => manage("queue.list", {}));
    await Promise.all(cluster.nodes.map((node) => node.stop()));
  }
  return formatTable(["Queues", "For each", "Nodes' CPU, ms", "Database's CPU, ms", "Statements", "Time, ms"], rows);
}
