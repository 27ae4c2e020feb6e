// Times every management operation on a full broker, with how long other clients wait meanwhile,
// and the commands, and what the history of messages costs.

import { execFile } from "node:child_process";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { manageAt } from "../src/cli/admin-client.ts";
import { findAdmin } from "../src/cli/find-admin.ts";
import { type Manage, operationEntries } from "../src/management/table/index.ts";
import { type BrokerProcess, startBrokerProcess, waybillCommand } from "../test/support/broker-process.ts";
import { amqpLoad } from "../test/support/tools/amqp-load.ts";
import type { WaybillOptions } from "./brokers.ts";
import { formatNumber, formatTable, formatVerdict } from "./format.ts";
import { LOADS } from "./loads.ts";
import { cpuMicroseconds, type Pinning } from "./machine.ts";
import { buildScene, type SceneSize, STOPPING_STEPS, stepsOn } from "./management-scene.ts";
import { loginOptions, moveMessages } from "./move-messages.ts";
import { longestWaitMs } from "./scale-trial.ts";

export const MANAGEMENT_PARTS = ["operations", "trace"] as const;

export interface ManagementPlan extends SceneSize, Pinning, WaybillOptions {
  readonly parts: readonly string[];
}

const LIMITS = { waitMs: 50, commandMs: 250, tracePercent: 5 };
const COMMANDS = [
  "broker show",
  "queue list",
  "queue show large",
  "message list large",
  "why large",
  "trace ID:absent",
  "queue pause queue.0",
];
const COMMAND_ROUNDS = 5;
const [TRACE_TURNS, MESSAGES_PER_TURN] = [40, 100_000];

export async function measureManagement(plan: ManagementPlan): Promise<string> {
  const sections = [];
  if (plan.parts.includes("operations")) sections.push(await measureOperations(plan));
  if (plan.parts.includes("trace")) sections.push(await measureHistory(plan));
  return sections.join("\n\n");
}

async function measureOperations(plan: ManagementPlan): Promise<string> {
  await using broker = await start(plan);
  const manage = manageAt(await findAdmin({ data: broker.dataDir }));
  await using _clients = await buildScene(broker, manage, plan, plan.clientCpu);
  const commands = await timeCommands(broker);
  const untimed = new Set(operationEntries.map(([name]) => name));
  const rows: string[][] = [];
  let longestMs = 0;
  for await (const steps of stepsOn(manage, plan)) {
    const options = { ...loginOptions(broker), address: `bystander-${rows.length}`, seconds: 600 };
    await using bystander = await (await amqpLoad()).ping(options, plan.clientCpu);
    const times = [];
    for (const [name, input] of steps) times.push(await timed(() => (manage as Manage)(name, input as never)));
    const waitMs = longestWaitMs(await bystander.stop());
    longestMs = Math.max(longestMs, waitMs);
    for (const [i, [name, , note]] of steps.entries()) {
      untimed.delete(name);
      rows.push([note ? `${name}: ${note}` : name, `${formatNumber(times[i]!)} ms`, `${formatNumber(waitMs)} ms`]);
      console.error(rows.at(-1)!.join("  "));
    }
  }
  // These are there to stop delivery, so nobody waits beside them.
  for (const [name, input, note] of STOPPING_STEPS) {
    untimed.delete(name);
    const ms = await timed(() => (manage as Manage)(name, input as never));
    rows.push([note ? `${name}: ${note}` : name, `${formatNumber(ms)} ms`, ""]);
  }
  for (const [name, ms] of await timeRestartAndStop(broker, manage)) {
    untimed.delete(name);
    rows.push([`${name}: to its end`, `${formatNumber(ms)} ms`, ""]);
  }
  return [
    `${formatNumber(plan.queues)} queues, each with a consumer, and one of ${formatNumber(plan.messages)} messages.`,
    formatTable(["Operation", "Time", "Another client's longest round trip"], rows),
    `${formatVerdict("Longest round trip", longestMs, LIMITS.waitMs, "ms")}. Left out: ${[...untimed].join(", ")}.`,
    commands,
  ].join("\n\n");
}

async function timeRestartAndStop({ dataDir: data, exited }: BrokerProcess, manage: Manage) {
  // Each start has a new login.
  const { authorization } = await findAdmin({ data });
  const hasStarted = async () =>
    (await findAdmin({ data }).catch(() => ({ authorization }))).authorization !== authorization;
  const restartMs = await timed(async () => {
    await manage("broker.restart", { confirm: true });
    while (!(await hasStarted())) await delay(10);
  });
  const again = manageAt(await findAdmin({ data }));
  const stopMs = await timed(() => Promise.all([again("broker.stop", { confirm: true }), exited]));
  return [
    ["broker.restart", restartMs],
    ["broker.stop", stopMs],
  ] as const;
}

async function timeCommands({ dataDir }: BrokerProcess): Promise<string> {
  // Node would read all of NODE_EXTRA_CA_CERTS at each start, if that is set.
  const node = (...words: string[]) => promisify(execFile)(process.execPath, words, { env: {} });
  const times = COMMANDS.map((): number[] => []);
  // In rounds, so that a busy moment of the machine does not fall on one command alone.
  for (let round = 0; round < COMMAND_ROUNDS; round++) {
    for (const [i, words] of COMMANDS.entries())
      times[i]!.push(await timed(() => node(waybillCommand, ...words.split(" "), "--data", dataDir)));
  }
  const medians = times.map((own) => median(own));
  const rows = COMMANDS.map((words, i) => [`waybill ${words}`, `${formatNumber(medians[i]!)} ms`]);
  const verdict = formatVerdict("Slowest command", Math.max(...medians), LIMITS.commandMs, "ms");
  return `${formatTable(["Command", `Median of ${COMMAND_ROUNDS}`], rows)}\n\n${verdict}`;
}

/** The two brokers take turns, so that both meet the same noise. The first turns are not counted. */
async function measureHistory(plan: ManagementPlan): Promise<string> {
  await using kept = await start(plan);
  await using off = await start({ ...plan, settings: { ...plan.settings, "trace.size": 0 } });
  const { options } = LOADS.find(({ id }) => id === "L2")!;
  const losses: number[] = [];
  for (let turn = -3; turn < TRACE_TURNS; turn++) {
    const costs = new Map<BrokerProcess, number>();
    for (const broker of turn % 2 === 0 ? [kept, off] : [off, kept]) {
      const before = cpuMicroseconds(broker.pid);
      await moveMessages(broker, { ...options, address: `turn${turn}`, count: MESSAGES_PER_TURN }, plan.clientCpu);
      costs.set(broker, (cpuMicroseconds(broker.pid) - before) / MESSAGES_PER_TURN);
    }
    console.error(`With the history ${formatNumber(costs.get(kept)!)} µs, without ${formatNumber(costs.get(off)!)} µs`);
    if (turn >= 0) losses.push(100 * (costs.get(kept)! / costs.get(off)! - 1));
  }
  const [low, high] = [0.25, 0.75].map((share) => formatNumber(median(losses, share)));
  const verdict = formatVerdict(
    "The history's share of processor time on L2",
    median(losses),
    LIMITS.tracePercent,
    "%",
  );
  return `${verdict}. The median of ${TRACE_TURNS} turns, whose middle half runs from ${low} to ${high} %.`;
}

function start({ brokerCpu, nodeFlags, settings }: ManagementPlan): Promise<BrokerProcess> {
  return startBrokerProcess({ cpu: brokerCpu, nodeFlags, settings });
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

function median(values: readonly number[], share = 0.5): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length * share)]!;
}
