// Whether each job, done through the client, the commands, STOMP or the API, costs no more than its size asks.

import { connect } from "waybill/client";
import { startBrokerProcess } from "../test/support/broker-process.ts";
import { scratchDirectory } from "../test/support/tools/paths.ts";
import type { WaybillOptions } from "./brokers.ts";
import { formatNumber, formatTable } from "./format.ts";
import { JOBS, type Job, type Scene } from "./growth-jobs.ts";
import { cpuMicroseconds, type Pinning } from "./machine.ts";

export interface GrowthPlan extends Pinning, WaybillOptions {
  jobs: string[];
}

/** Of the usual size. */
const SIZES = [0.1, 1, 10];
/** Twice the work's own growth, which is past what noise explains. */
const TOO_STEEP = 20;

export async function measureGrowth(plan: GrowthPlan): Promise<{ table: string; ok: boolean }> {
  const rows: string[][] = [];
  let ok = true;
  for (const id of plan.jobs) {
    const job = JOBS[id]!;
    const runs = [];
    for (const share of SIZES) runs.push(await timeJob(plan, job, job.usual * share));
    const [usual, large] = [runs[1]!, runs[2]!];
    const growth = large.ms / usual.ms;
    ok &&= growth < TOO_STEEP;
    const figures = [job.usual, ...runs.map(({ ms }) => ms), large.cpuMs, growth].map((figure) =>
      Number.isNaN(figure) ? "" : formatNumber(figure),
    );
    rows.push([job.title, ...figures, growth < TOO_STEEP ? "" : "TOO STEEP"]);
    console.error(`  ${id}: ${figures.join("  ")}`);
  }
  const times = ["A tenth, ms", "Usual, ms", "Tenfold, ms", "Tenfold, broker's CPU, ms"];
  return { table: formatTable(["Job", "Usual size", ...times, "Growth (work: 10)", ""], rows), ok };
}

async function timeJob({ brokerCpu: cpu, nodeFlags, settings }: GrowthPlan, job: Job, size: number) {
  using scratch = scratchDirectory("growth");
  const start = () => startBrokerProcess({ dataDir: scratch.path, cpu, nodeFlags, settings });
  const broker = await start();
  const { user, password, ports } = broker;
  const open = () => connect(`amqp://127.0.0.1:${ports.amqp}`, { user, password, reconnectAttempts: 0, onError() {} });
  const scene: Scene = { broker, start, open, client: await open() };
  const spent = () => (job.endsBroker ? Number.NaN : cpuMicroseconds(broker.pid));
  try {
    const timed = await job.prepare(scene, size);
    const [startedAt, cpuBefore] = [performance.now(), spent()];
    await timed();
    const ms = performance.now() - startedAt;
    return { ms, cpuMs: (spent() - cpuBefore) / 1000 };
  } finally {
    await scene.broker.kill();
  }
}
