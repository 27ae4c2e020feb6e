// The benchmark's command line: `npm run bench -- --help`.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { dirname, join } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { projectRoot } from "../test/support/tools/paths.ts";
import { measureBacklog, STANDARD_BACKLOG } from "./backlog.ts";
import { BROKER_IDS, BROKERS, type Broker, type BrokerId, type WaybillOptions } from "./brokers.ts";
import { drawChart } from "./chart.ts";
import { measureClients } from "./client.ts";
import { measureCluster } from "./cluster.ts";
import { measureReports, REPORT_SCENARIOS } from "./delivery-reports.ts";
import { type DiskFloors, probeDisk } from "./disk-probe.ts";
import { measureDistributed } from "./distributed.ts";
import { FAILOVER_FAULTS, type FailoverPlan, measureFailover } from "./failover.ts";
import { type ForwardingPlan, formatForwarding, measureForwarding } from "./forwarding.ts";
import { IDLE_WAYS, type IdlePlan, measureIdle, STANDARD_IDLE_COUNT } from "./idle.ts";
import { LOADS, runsOn } from "./loads.ts";
import { measureLogins } from "./logins.ts";
import { choosePinning, describeMachine, onBrokerCpu } from "./machine.ts";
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

interface WaybillFlags {
  nodeFlag?: string[];
  set?: string[];
}

interface CompareFlags extends WaybillFlags {
  brokers: BrokerId[];
  loads: string[];
  seconds: number;
  repeats: number;
  warmup?: number;
  json?: string;
}

async function compare(flags: CompareFlags, command: Command): Promise<void> {
  const { seconds, repeats } = flags;
  const loads = LOADS.filter(({ id }) => flags.loads.includes(id));
  const loadsOf = (id: BrokerId) => loads.filter((load) => runsOn(load, id));
  const brokers = flags.brokers.filter((id) => loadsOf(id).length > 0);
  if (brokers.length === 0) throw new Error("RabbitMQ runs none of those loads. Add another broker or load.");
  const plan = { ...choosePinning(), ...waybillOptions(flags), seconds, repeats, warmupSeconds: flags.warmup };
  // Everything is installed first, so that a missing tool shows at once and not minutes in.
  for (const id of brokers) await (BROKERS[id] as Broker).install?.();

  const date = new Date().toISOString().slice(0, 10);
  const results: Results = { date, machine: describeMachine(), seconds, repeats, brokers: {} };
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
  const results = await measureScale({ ...flags, ...choosePinning(), ...waybillOptions(flags) });
  console.log(`\n${formatScale(results, flags.size)}`);
  if (results.some(({ faults }) => faults.length > 0)) process.exitCode = 1;
}

async function protocols(flags: Omit<CompareFlags, "brokers"> & { rabbitmq: boolean }): Promise<void> {
  const loads = PROTOCOL_LOADS.filter(({ id }) => flags.loads.includes(id));
  const plan = { ...flags, ...choosePinning(), ...waybillOptions(flags), loads, warmupSeconds: flags.warmup };
  const { table, ok } = await measureProtocols(plan, flags.rabbitmq);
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

function waybillOptions({ nodeFlag, set = [] }: WaybillFlags): WaybillOptions {
  return { nodeFlags: nodeFlag, settings: Object.fromEntries(set.map((setting) => setting.split(/=(.*)/, 2))) };
}

function someOf(known: readonly string[]) {
  return (list: string) =>
    list.split(",").map((wanted) => {
      const name = known.find((candidate) => candidate.toLowerCase() === wanted.toLowerCase());
      if (!name) throw new InvalidArgumentError(`Choose from ${known.join(", ")}.`);
      return name;
    });
}

function wholeNumberFrom(least: number) {
  return (text: string) => {
    if (!/^\d+$/.test(text) || Number(text) < least)
      throw new InvalidArgumentError(`Give a whole number from ${least}.`);
    return Number(text);
  };
}

function twoCounts(list: string): number[] {
  const counts = list.split(",").map(wholeNumberFrom(1));
  if (counts.length !== 2) throw new InvalidArgumentError("Give two numbers, with a comma between them.");
  return counts;
}

function withWaybillFlags(command: Command): Command {
  const collect = (value: string, earlier: string[] = []) => [...earlier, value];
  return command
    .option("--node-flag <flag>", "a flag for Waybill's Node, as in --node-flag=--cpu-prof (repeatable)", collect)
    .option("--set <key=value>", "a Waybill setting (repeatable)", collect);
}

const program = new Command("npm run bench --");
withWaybillFlags(program.command("compare", { isDefault: true }))
  .description("put each broker under each load; with no flags, also write docs/benchmark.json and docs/benchmark.svg")
  .option("--brokers <list>", "comma-separated brokers", someOf(BROKER_IDS), BROKER_IDS)
  .option("--loads <list>", "comma-separated loads", someOf(LOAD_IDS), LOAD_IDS)
  .option("--seconds <n>", "measured time of each run", wholeNumberFrom(1), 5)
  .option("--repeats <n>", "runs of each load", wholeNumberFrom(1), 3)
  .option("--warmup <seconds>", "unmeasured load on each broker (default: what that broker needs)", wholeNumberFrom(0))
  .option("--json <file>", "also write the results here")
  .action(compare);
withWaybillFlags(program.command("wide"))
  .description("time untuned shapes of traffic at three sizes, on each store and protocol and on the rivals")
  .option("--shapes <list>", "comma-separated shapes", someOf(SHAPE_IDS), SHAPE_IDS)
  .option("--ways <list>", "comma-separated brokers and ways", someOf(WAY_IDS), WAY_IDS)
  .option("--seconds <n>", "measured time of each run", wholeNumberFrom(1), 2)
  .option("--repeats <n>", "runs of each load", wholeNumberFrom(1), 1)
  .option("--warmup <seconds>", "unmeasured load on each broker (default: what that broker needs)", wholeNumberFrom(0))
  .action(async (flags: WidePlan & WaybillFlags & { warmup?: number }) => {
    const plan = { ...flags, ...choosePinning(), ...waybillOptions(flags), warmupSeconds: flags.warmup };
    const { table, ok } = await measureWidely(plan);
    console.log(`\n${describeMachine()}\n\n${table}`);
    if (!ok) process.exitCode = 1;
  });
withWaybillFlags(program.command("backlog"))
  .description("fill a queue on Waybill, kill the broker, restart it and drain the queue")
  .option("--count <n>", "messages", wholeNumberFrom(1), STANDARD_BACKLOG.count)
  .option("--size <bytes>", "size of each body", wholeNumberFrom(20), STANDARD_BACKLOG.size)
  .action(async (flags: WaybillFlags & typeof STANDARD_BACKLOG) => {
    console.log(await measureBacklog({ ...flags, ...choosePinning(), ...waybillOptions(flags) }));
  });
withWaybillFlags(program.command("forwarding"))
  .description("time exactly-once forwarding between two brokers, also with 50 ms of round trip, and RabbitMQ's shovel")
  .option("--count <n>", "messages in each run", wholeNumberFrom(1), 400_000)
  .option("--size <bytes>", "size of each body", wholeNumberFrom(20), 1024)
  .option("--repeats <n>", "runs at each distance", wholeNumberFrom(1), 3)
  .option("--no-rabbitmq", "measure Waybill alone")
  .action(async (flags: WaybillFlags & Pick<ForwardingPlan, "count" | "size" | "repeats"> & { rabbitmq: boolean }) => {
    const plan = { ...flags, ...choosePinning(), ...waybillOptions(flags) };
    const results = await measureForwarding(plan);
    // A quarter as many still take it longer.
    const shovel = flags.rabbitmq ? await measureShovel({ ...plan, count: Math.ceil(plan.count / 4) }) : undefined;
    console.log(`\n${describeMachine()}\n\n${formatForwarding(results, shovel)}`);
  });
withWaybillFlags(program.command("scale"))
  .description("time a selector, delay, expiry and a purge on Waybill at two sizes, and other clients' waits meanwhile")
  .option("--counts <small,large>", "messages at the two sizes", twoCounts, [100_000, 1_000_000])
  .option("--size <bytes>", "size of each body", wholeNumberFrom(20), 100)
  .option("--scenarios <list>", "comma-separated scenarios", someOf(SCENARIO_IDS), SCENARIO_IDS)
  .action(scale);
withWaybillFlags(program.command("protocols"))
  .description("time Waybill through TLS, STOMP, WebSocket and HTTP, and RabbitMQ through STOMP")
  .option("--loads <list>", "comma-separated loads", someOf(PROTOCOL_LOAD_IDS), PROTOCOL_LOAD_IDS)
  .option("--seconds <n>", "measured time of each run", wholeNumberFrom(1), 2)
  .option("--repeats <n>", "runs of each load", wholeNumberFrom(1), 3)
  .option("--warmup <seconds>", "unmeasured load on each broker (default: what that broker needs)", wholeNumberFrom(0))
  .option("--no-rabbitmq", "measure Waybill alone")
  .action(protocols);
withWaybillFlags(program.command("openmq"))
  .description("time Open MQ's Java client on Waybill and on the Open MQ broker")
  .option("--loads <list>", "comma-separated loads", someOf(Object.keys(OPEN_MQ_LOADS)), Object.keys(OPEN_MQ_LOADS))
  .option("--seconds <n>", "measured time of each run", wholeNumberFrom(1), 3)
  .option("--repeats <n>", "runs of each load", wholeNumberFrom(1), 3)
  .option("--warmup <seconds>", "unmeasured time of each load", wholeNumberFrom(1), 8)
  .option("--no-rival", "measure Waybill alone")
  .action(async (flags: WaybillFlags & OpenMqPlan) => {
    const table = await measureOpenMq({ ...flags, ...choosePinning(), ...waybillOptions(flags) });
    console.log(`\n${describeMachine()}\n\n${table}`);
  });
withWaybillFlags(program.command("postgres"))
  .description("time L2 on Waybill's PostgreSQL log, RabbitMQ's quorum queue and Artemis's JDBC store")
  .option("--rivals <list>", "comma-separated rivals", someOf(POSTGRES_RIVALS), [...POSTGRES_RIVALS])
  .option("--no-rivals", "measure Waybill alone")
  .option("--loads <list>", "comma-separated loads; only L2 has targets", someOf(LOAD_IDS), ["L2"])
  .option("--seconds <n>", "measured time of each run", wholeNumberFrom(1), 5)
  .option("--repeats <n>", "runs on each broker", wholeNumberFrom(1), 3)
  .option("--warmup <seconds>", "unmeasured load on each broker (default: what that broker needs)", wholeNumberFrom(0))
  .action(async (flags: Omit<CompareFlags, "brokers"> & { rivals: PostgresPlan["rivals"] | false }) => {
    const loads = LOADS.filter(({ id }) => flags.loads.includes(id));
    const chosen = { loads, rivals: flags.rivals || [], warmupSeconds: flags.warmup };
    const { table, ok } = await measurePostgres({ ...flags, ...choosePinning(), ...waybillOptions(flags), ...chosen });
    console.log(`\n${describeMachine()}\n\n${table}`);
    if (!ok) process.exitCode = 1;
  });
withWaybillFlags(program.command("failover"))
  .description("time how soon a deep queue delivers again when its node is killed, frozen or cut off")
  .option(
    "--counts <list>",
    "comma-separated backlogs",
    (list) => list.split(",").map(wholeNumberFrom(10_000)),
    [100_000, 1_000_000],
  )
  .option("--size <bytes>", "size of each body", wholeNumberFrom(20), 1024)
  .option(
    "--faults <list>",
    "comma-separated faults",
    someOf(Object.keys(FAILOVER_FAULTS)),
    Object.keys(FAILOVER_FAULTS),
  )
  .option("--repeats <n>", "times that each fault strikes", wholeNumberFrom(1), 3)
  .action(async (flags: WaybillFlags & Pick<FailoverPlan, "counts" | "size" | "faults" | "repeats">) => {
    const { table, ok } = await measureFailover({ ...flags, ...choosePinning(), ...waybillOptions(flags) });
    console.log(`\n${describeMachine()}\n\n${table}`);
    if (!ok) process.exitCode = 1;
  });
withWaybillFlags(program.command("cluster"))
  .description("time L2 through a queue's own node and through another, with the CPU cost of each process")
  .option("--loads <list>", "comma-separated loads; only L2 has a target", someOf(LOAD_IDS), ["L2"])
  .option("--seconds <n>", "measured time of each run", wholeNumberFrom(1), 5)
  .option("--repeats <n>", "runs through each node", wholeNumberFrom(1), 4)
  .action(async (flags: Omit<CompareFlags, "brokers">) => {
    const loads = LOADS.filter(({ id }) => flags.loads.includes(id));
    const table = await measureCluster({ ...flags, ...choosePinning(), ...waybillOptions(flags), loads });
    console.log(`\n${describeMachine()}\n\n${table}`);
  });
withWaybillFlags(program.command("distributed"))
  .description("time distributed destinations on three nodes, with the CPU cost of the nodes and the database")
  .option("--seconds <n>", "measured time of each case", wholeNumberFrom(1), 5)
  .action(async (flags: WaybillFlags & { seconds: number }) => {
    const table = await measureDistributed({ ...flags, ...waybillOptions(flags) });
    console.log(`\n${describeMachine()}\n\n${table}`);
  });
withWaybillFlags(program.command("client"))
  .description("compare waybill/client with rhea, sending to and receiving from Waybill")
  .option("--seconds <n>", "measured time of each run", wholeNumberFrom(1), 3)
  .option("--repeats <n>", "runs of each client at each size", wholeNumberFrom(1), 3)
  .action(async (flags: WaybillFlags & { seconds: number; repeats: number }) => {
    console.log(await measureClients({ ...flags, ...choosePinning(), ...waybillOptions(flags) }));
  });
withWaybillFlags(program.command("idle"))
  .description("open many idle connections to Waybill, and show the memory that each takes")
  .option("--count <n>", "connections", wholeNumberFrom(1), STANDARD_IDLE_COUNT)
  .option("--ways <list>", "comma-separated ways to connect", someOf(IDLE_WAYS), IDLE_WAYS)
  .action(async (flags: WaybillFlags & Pick<IdlePlan, "count" | "ways">) => {
    console.log(await measureIdle({ ...flags, ...choosePinning(), ...waybillOptions(flags) }));
  });
withWaybillFlags(program.command("reports"))
  .description("time delivery reports beside plain messages, and reassembly with few and many messages waiting")
  .option("--scenarios <list>", "comma-separated scenarios", someOf(REPORT_SCENARIOS), [...REPORT_SCENARIOS])
  .option("--repeats <n>", "turns of each load", wholeNumberFrom(1), 4)
  .option("--count <n>", "messages in each turn", wholeNumberFrom(1), 30_000)
  .action(async (flags: WaybillFlags & { scenarios: string[]; repeats: number; count: number }) => {
    console.log(await measureReports({ ...flags, ...choosePinning(), ...waybillOptions(flags) }));
  });
withWaybillFlags(program.command("logins"))
  .description("time deliveries on Waybill during storms of logins")
  .option("--seconds <n>", "length of each storm", wholeNumberFrom(1), 5)
  .action(async (flags: WaybillFlags & { seconds: number }) => {
    console.log(await measureLogins({ ...flags, ...choosePinning(), ...waybillOptions(flags) }));
  });
withWaybillFlags(program.command("management"))
  .description("time every management operation and some commands on a full Waybill, and the cost of its history")
  .option("--parts <list>", "comma-separated parts", someOf(MANAGEMENT_PARTS), [...MANAGEMENT_PARTS])
  .option("--queues <n>", "queues", wholeNumberFrom(2), 10_000)
  .option("--messages <n>", "messages in the large queue", wholeNumberFrom(3000), 1_000_000)
  .action(async (flags: WaybillFlags & Pick<ManagementPlan, "parts" | "queues" | "messages">) => {
    console.log(`\n${await measureManagement({ ...flags, ...choosePinning(), ...waybillOptions(flags) })}`);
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
