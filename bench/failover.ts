// How long a deep queue's consumer waits when the queue's node is lost. It receives through another node.

import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "../src/client/index.ts";
import { type Cluster, type ClusterNode, startCluster } from "../test/support/cluster.ts";
import type { WaybillOptions } from "./brokers.ts";
import { formatNumber, formatTable } from "./format.ts";
import type { Pinning } from "./machine.ts";
import { moveMessages } from "./move-messages.ts";

interface Fault {
  readonly title: string;
  readonly targetSeconds?: number;
  readonly isCut?: boolean;
  begin(node: ClusterNode): unknown;
  end(node: ClusterNode): unknown;
}

const heal = (node: ClusterNode) => node.cutFrom(undefined);

export const FAILOVER_FAULTS = {
  kill: { title: "SIGKILL", targetSeconds: 2, begin: (node) => node.kill(), end: (node) => node.start() },
  stop: { title: "SIGTERM", begin: (node) => node.stop(), end: (node) => node.start() },
  freeze: { title: "SIGSTOP", targetSeconds: 10, begin: (node) => node.freeze(), end: (node) => node.thaw() },
  database: {
    title: "Cut from the database",
    targetSeconds: 10,
    isCut: true,
    begin: (node) => node.cutFrom("database"),
    end: heal,
  },
  peers: {
    title: "Cut from its peers",
    targetSeconds: 10,
    isCut: true,
    begin: (node) => node.cutFrom("peers"),
    end: heal,
  },
} satisfies Record<string, Fault>;

export interface FailoverPlan extends Pinning, WaybillOptions {
  counts: readonly number[];
  size: number;
  faults: readonly (keyof typeof FAILOVER_FAULTS)[];
  repeats: number;
}

/** The backlog that the targets are set for. */
const TARGET_COUNT = 100_000;
const QUEUE = "backlog";
const PACE_MS = 10;

export async function measureFailover(plan: FailoverPlan): Promise<{ table: string; ok: boolean }> {
  const rows: string[][] = [];
  for (const count of plan.counts) {
    const faults: Fault[] = plan.faults.map((id) => FAILOVER_FAULTS[id]);
    await using cluster = await startCluster({
      nodeFlags: plan.nodeFlags,
      settings: { "cluster.failbackAfter": 0, destinations: `[{name: ${QUEUE}, shard: a}]`, ...plan.settings },
      canBeCut: faults.some(({ isCut }) => isCut),
    });
    await moveMessages(
      cluster.node("a").process,
      { address: QUEUE, count, size: plan.size, consumers: 0 },
      plan.clientCpu,
    );
    for (const fault of faults) {
      const seconds: number[] = [];
      while (seconds.length < plan.repeats) seconds.push((await timeUntilResumed(cluster, fault)) / 1000);
      seconds.sort((a, b) => a - b);
      const target = count <= TARGET_COUNT ? fault.targetSeconds : undefined;
      const verdict = target === undefined ? "" : `${target} s ${seconds.at(-1)! < target ? "met" : "MISSED"}`;
      const times = [seconds[seconds.length >> 1]!, seconds.at(-1)!].map((time) => `${formatNumber(time)} s`);
      rows.push([count.toLocaleString("en-US"), fault.title, ...times, verdict]);
      console.error(rows.at(-1)!.join("  "));
    }
  }
  const table = formatTable(["Waiting", "Fault", "Median", "Longest", "Target"], rows);
  return {
    table: `From the fault until delivery resumes, with durable messages of ${plan.size} bytes.\n\n${table}`,
    ok: !table.includes("MISSED"),
  };
}

/** A node that is cut off delivers for a while yet, so it is the end of the longest pause that counts. */
async function timeUntilResumed(cluster: Cluster, fault: Fault): Promise<number> {
  const owner = cluster.node("a");
  await using connection = await connect(cluster.node("c").url, { prefetch: 0, timeoutMs: 0 });
  const consumer = await connection.consumer(QUEUE);
  const arrivals: number[] = [];
  let isOver = false;
  const receiving = (async () => {
    for (; !isOver; await sleep(PACE_MS)) {
      (await consumer.receive())!.acknowledge();
      arrivals.push(performance.now());
    }
  })();
  const moreArrive = (goal = arrivals.length + 10) => cluster.until("messages arrive", () => arrivals.length >= goal);

  await moreArrive();
  const faultAt = performance.now();
  await fault.begin(owner);
  await cluster.settle();
  await moreArrive();
  isOver = true;
  await receiving;
  await fault.end(owner);
  await cluster.settle("at home");

  const times = [faultAt, ...arrivals.filter((at) => at > faultAt)];
  const pauses = times.slice(1).map((at, i) => at - times[i]!);
  return times[pauses.indexOf(Math.max(...pauses)) + 1]! - faultAt;
}
