// The benchmark's command line: `npm run bench -- --help`.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { dirname, join } from "node:path";
import { Command } from "commander";
import { projectRoot } from "../test/support/tools/paths.ts";
import { measureBacklog, STANDARD_BACKLOG } from "./backlog.ts";
import { BROKER_IDS, BROKERS, type Broker, type BrokerId } from "./brokers.ts";
import { drawChart } from "./chart.ts";
import { measureClients } from "./client.ts";
import { measureCluster } from "./cluster.ts";
import { measureClusterQueues } from "./cluster-queues.ts";
import { measureReports, REPORT_SCENARIOS } from "./delivery-reports.ts";
import { type DiskFloors, probeDisk } from "./disk-probe.ts";
import { measureDistributed } from "./distributed.ts";
import { FAILOVER_FAULTS, type FailoverPlan, measureFailover } from "./failover.ts";
import {
  bodySize,
  listOf,
  planOf,
  repeats,
  seconds,
  twoCounts,
  type WaybillFlags,
  warmup,
  wholeNumberFrom,
  withWaybillFlags,
} from "./flags.ts";
import { type ForwardingPlan, formatForwarding, measureForwarding } from "./forwarding.ts";
import { type GrowthPlan, measureGrowth } from "./growth.ts";
import { JOBS } from "./growth-jobs.ts";
import { IDLE_WAYS, type IdlePlan, measureIdle, STANDARD_IDLE_COUNT } from "./idle.ts";
import { LOADS, runsOn } from "./loads.ts";
import { measureLogins } from "./logins.ts";
import { describeMachine, onBrokerCpu } from "./machine.ts";
import { MANAGEMENT_PARTS, type ManagementPlan, measureManagement } from "./management.ts";
import { measure } from "./measure.ts";
import { measureOpenMq, OPEN_MQ_LOADS, type OpenMqPlan } from "./openmq.ts";
import { measurePostgres, POSTGRES_RIVALS, type PostgresPlan } from "./postgres.ts";
import { measureProtocols, PROTOCOL_LOADS } from "./protocols.ts";
import { faultsIn, formatReport } from "./report.ts";
import { type Results, summariseDisk } from "./results.ts";
import { formatScale, measureScale, type ScalePlan } from "./scale.ts";
import { SCENARIOS } from "./scale-scenarios.ts";
import { SHAPE_IDS } from "./shapes.ts";
import { measureShovel } from "./shovel.ts";
import { measureWidely, WAY_IDS, type WidePlan } from "./wide.ts";

const PUBLISHED_RESULTS = join(projectRoot, "docs", "benchmark.json");
const PUBLISHED_CHART = join(projectRoot, "docs", "benchmark.svg");
const LOAD_IDS = LOADS.map(({ id }) => id);
const PROTOCOL_LOAD_IDS = PROTOCOL_LOADS.map(({ id }) => id);
const SCENARIO_IDS = Object.keys(SCENARIOS);

interface CompareFlags extends WaybillFlags {
  brokers: BrokerId[];
  loads: string[];
  seconds: number;
  repeats: number;
  json?: string;
}

async function compare(flags: CompareFlags, command: Command): Promise<void> {
  const loads = LOADS.filter(({ id }) => flags.loads.includes(id));
  const loadsOf = (id: BrokerId) => loads.filter((load) => runsOn(load, id));
  const brokers = flags.brokers.filter((id) => loadsOf(id).length > 0);
  if (brokers.length === 0) throw new Error("RabbitMQ runs none of those loads. Add another broker or load.");
  const plan = planOf(flags);
  // Everything is installed first, so that a missing tool shows at once and not minutes in.
  for (const id of brokers) await (BROKERS[id] as Broker).install?.();

  const date = new Date().toISOString().slice(0, 10);
  const results: Results = {
    date,
    machine: describeMachine(),
    seconds: plan.seconds,
    repeats: plan.repeats,
    brokers: {},
  };
  const probes: DiskFloors[] = [];
  for (const id of brokers) {
    // Spread over the run, because a shared disk changes from one minute to the next.
    if (loads.some((load) => load.diskFloor)) probes.push(onBrokerCpu(plan, probeDisk));
    results.brokers[id] = await measure(BROKERS[id], { ...plan, loads: loadsOf(id) });
  }
  if (probes.length > 0) results.disk = summariseDisk(probes);

  console.log(`\n${formatReport(results)}`);
  const json = `${JSON.stringify(results, null, 2)}\n`;
  if (flags.json) save(flags.json, json);
  const fullRun = Object.keys(flags).every((name) => name === "json" || command.getOptionValueSource(name) !== "cli");
  if (fullRun) {
    save(PUBLISHED_RESULTS, json);
    save(PUBLISHED_CHART, drawChart(results));
  }
  if (faultsIn(results).length > 0) process.exitCode = 1;
}

async function scale(flags: WaybillFlags & Pick<ScalePlan, "counts" | "size" | "scenarios">): Promise<void> {
  const results = await measureScale(planOf(flags));
  console.log(`\n${formatScale(results, flags.size)}`);
  if (results.some(({ faults }) => faults.length > 0)) process.exitCode = 1;
}

async function protocols(flags: Omit<CompareFlags, "brokers"> & { rabbitmq: boolean }): Promise<void> {
  const loads = PROTOCOL_LOADS.filter(({ id }) => flags.loads.includes(id));
  const plan = { ...planOf(flags), loads };
  const { table, ok } = await measureProtocols(plan, flags.rabbitmq);
  print(table, ok);
}

function print(table: string, ok = true): void {
  console.log(`\n${describeMachine()}\n\n${table}`);
  if (!ok) process.exitCode = 1;
}

function show(): void {
  const results: Results = JSON.parse(readFileSync(PUBLISHED_RESULTS, "utf8"));
  console.log(formatReport(results));
  save(PUBLISHED_CHART, drawChart(results));
}

function save(path: string, content: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  console.error(`Wrote ${path}`);
}

const program = new Command("npm run bench --");
withWaybillFlags(program.command("compare", { isDefault: true }))
  .description("put each broker under each load; with no flags, also write docs/benchmark.json and docs/benchmark.svg")
  .addOption(listOf("brokers", BROKER_IDS))
  .addOption(listOf("loads", LOAD_IDS))
  .addOption(seconds(5))
  .addOption(repeats(3))
  .addOption(warmup())
  .option("--json <file>", "also write the results here")
  .action(compare);
withWaybillFlags(program.command("wide"))
  .description("time untuned shapes of traffic at three sizes, on each store and protocol and on the rivals")
  .addOption(listOf("shapes", SHAPE_IDS))
  .addOption(listOf("ways", WAY_IDS))
  .addOption(seconds(2))
  .addOption(repeats(1))
  .addOption(warmup())
  .action(async (flags: WidePlan & WaybillFlags) => {
    const { table, ok } = await measureWidely(planOf(flags));
    print(table, ok);
  });
withWaybillFlags(program.command("growth"))
  .description("time jobs of the client, the commands, STOMP and the API, and a stop and a start, at three sizes")
  .addOption(listOf("jobs", Object.keys(JOBS)))
  .action(async (flags: WaybillFlags & Pick<GrowthPlan, "jobs">) => {
    const { table, ok } = await measureGrowth(planOf(flags));
    print(table, ok);
  });
withWaybillFlags(program.command("backlog"))
  .description("fill a queue on Waybill, kill the broker, restart it and drain the queue")
  .option("--count <n>", "messages", wholeNumberFrom(1), STANDARD_BACKLOG.count)
  .addOption(bodySize(STANDARD_BACKLOG.size))
  .action(async (flags: WaybillFlags & typeof STANDARD_BACKLOG) => {
    console.log(await measureBacklog(planOf(flags)));
  });
withWaybillFlags(program.command("forwarding"))
  .description("time exactly-once forwarding between two brokers, also with 50 ms of round trip, and RabbitMQ's shovel")
  .option("--count <n>", "messages in each run", wholeNumberFrom(1), 400_000)
  .addOption(bodySize(1024))
  .addOption(repeats(3))
  .option("--no-rabbitmq", "measure Waybill alone")
  .action(async (flags: WaybillFlags & Pick<ForwardingPlan, "count" | "size" | "repeats"> & { rabbitmq: boolean }) => {
    const plan = planOf(flags);
    const results = await measureForwarding(plan);
    // A quarter as many still take it longer.
    const shovel = flags.rabbitmq ? await measureShovel({ ...plan, count: Math.ceil(plan.count / 4) }) : undefined;
    print(formatForwarding(results, shovel));
  });
withWaybillFlags(program.command("scale"))
  .description("time a selector, delay, expiry and a purge on Waybill at two sizes, and other clients' waits meanwhile")
  .option("--counts <small,large>", "messages at the two sizes", twoCounts, [100_000, 1_000_000])
  .addOption(bodySize(100))
  .addOption(listOf("scenarios", SCENARIO_IDS))
  .action(scale);
withWaybillFlags(program.command("protocols"))
  .description("time Waybill through TLS, STOMP, WebSocket and HTTP, and RabbitMQ through STOMP")
  .addOption(listOf("loads", PROTOCOL_LOAD_IDS))
  .addOption(seconds(2))
  .addOption(repeats(3))
  .addOption(warmup())
  .option("--no-rabbitmq", "measure Waybill alone")
  .action(protocols);
withWaybillFlags(program.command("openmq"))
  .description("time Open MQ's Java client on Waybill and on the Open MQ broker")
  .addOption(listOf("loads", Object.keys(OPEN_MQ_LOADS), ["L1", "L3", "L4"]))
  .addOption(seconds(3))
  .addOption(repeats(3))
  .option("--warmup <seconds>", "unmeasured time of each load", wholeNumberFrom(1), 8)
  .option("--no-rival", "measure Waybill alone")
  .action(async (flags: WaybillFlags & OpenMqPlan) => {
    print(await measureOpenMq(planOf(flags)));
  });
withWaybillFlags(program.command("postgres"))
  .description("time L2 on Waybill's PostgreSQL log, RabbitMQ's quorum queue and Artemis's JDBC store")
  .addOption(listOf("rivals", POSTGRES_RIVALS))
  .option("--no-rivals", "measure Waybill alone")
  .addOption(listOf("loads", LOAD_IDS, ["L2"]))
  .addOption(seconds(5))
  .addOption(repeats(3))
  .addOption(warmup())
  .action(async (flags: Omit<CompareFlags, "brokers"> & { rivals: PostgresPlan["rivals"] | false }) => {
    const loads = LOADS.filter(({ id }) => flags.loads.includes(id));
    const chosen = { loads, rivals: flags.rivals || [] };
    const { table, ok } = await measurePostgres({ ...planOf(flags), ...chosen });
    print(table, ok);
  });
withWaybillFlags(program.command("failover"))
  .description("time how soon a deep queue delivers again when its node is killed, frozen or cut off")
  .option(
    "--counts <list>",
    "comma-separated backlogs",
    (list) => list.split(",").map(wholeNumberFrom(10_000)),
    [100_000, 1_000_000],
  )
  .addOption(bodySize(1024))
  .addOption(listOf("faults", Object.keys(FAILOVER_FAULTS)))
  .addOption(repeats(3))
  .action(async (flags: WaybillFlags & Pick<FailoverPlan, "counts" | "size" | "faults" | "repeats">) => {
    const { table, ok } = await measureFailover(planOf(flags));
    print(table, ok);
  });
withWaybillFlags(program.command("cluster"))
  .description("time L2 through a queue's own node and through another, with the CPU cost of each process")
  .addOption(listOf("loads", LOAD_IDS, ["L2"]))
  .addOption(seconds(5))
  .addOption(repeats(4))
  .action(async (flags: Omit<CompareFlags, "brokers">) => {
    const loads = LOADS.filter(({ id }) => flags.loads.includes(id));
    print(await measureCluster({ ...planOf(flags), loads }));
  });
withWaybillFlags(program.command("cluster-queues"))
  .description("count the CPU time and statements that making, keeping and listing many queues cost three nodes")
  .option(
    "--counts <list>",
    "comma-separated numbers of queues",
    (list) => list.split(",").map(wholeNumberFrom(1)),
    [1000, 10_000],
  )
  .action(async (flags: WaybillFlags & { counts: number[] }) => {
    print(await measureClusterQueues(planOf(flags)));
  });
withWaybillFlags(program.command("distributed"))
  .description("time distributed destinations on three nodes, with the CPU cost of the nodes and the database")
  .addOption(seconds(5))
  .action(async (flags: WaybillFlags & { seconds: number }) => {
    print(await measureDistributed(planOf(flags)));
  });
withWaybillFlags(program.command("client"))
  .description("compare waybill/client with rhea, sending to and receiving from Waybill")
  .addOption(seconds(3))
  .addOption(repeats(3))
  .action(async (flags: WaybillFlags & { seconds: number; repeats: number }) => {
    console.log(await measureClients(planOf(flags)));
  });
withWaybillFlags(program.command("idle"))
  .description("open many idle connections to Waybill, and show the memory that each takes")
  .option("--count <n>", "connections", wholeNumberFrom(1), STANDARD_IDLE_COUNT)
  .addOption(listOf("ways", IDLE_WAYS))
  .action(async (flags: WaybillFlags & Pick<IdlePlan, "count" | "ways">) => {
    console.log(await measureIdle(planOf(flags)));
  });
withWaybillFlags(program.command("reports"))
  .description("time delivery reports beside plain messages, and reassembly with few and many messages waiting")
  .addOption(listOf("scenarios", REPORT_SCENARIOS))
  .addOption(repeats(4))
  .option("--count <n>", "messages in each turn", wholeNumberFrom(1), 30_000)
  .action(async (flags: WaybillFlags & { scenarios: string[]; repeats: number; count: number }) => {
    console.log(await measureReports(planOf(flags)));
  });
withWaybillFlags(program.command("logins"))
  .description("time deliveries on Waybill during storms of logins")
  .option("--seconds <n>", "length of each storm", wholeNumberFrom(1), 5)
  .action(async (flags: WaybillFlags & { seconds: number }) => {
    console.log(await measureLogins(planOf(flags)));
  });
withWaybillFlags(program.command("management"))
  .description("time every management operation and some commands on a full Waybill, and the cost of its history")
  .addOption(listOf("parts", MANAGEMENT_PARTS))
  .option("--queues <n>", "queues", wholeNumberFrom(2), 10_000)
  .option("--messages <n>", "messages in the large queue", wholeNumberFrom(3000), 1_000_000)
  .action(async (flags: WaybillFlags & Pick<ManagementPlan, "parts" | "queues" | "messages">) => {
    console.log(`\n${await measureManagement(planOf(flags))}`);
  });
program.command("show").description("print the last full run's tables and redraw its chart").action(show);

// Exiting kills the brokers and clients that we started and removes their data; dying of a signal would not.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

await program.parseAsync().catch((error: Error) => {
  console.error(error.message);
  if (error.cause instanceof Error) console.error(error.cause.message);
  process.exit(1);
});
