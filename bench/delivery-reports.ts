// What reports and reassembly cost the broker, each beside what it is to be no dearer than.

import { scalar } from "../src/amqp/values.ts";
import { message } from "../test/simulation/messages.ts";
import { type BrokerProcess, startBrokerProcess } from "../test/support/broker-process.ts";
import type { WaybillOptions } from "./brokers.ts";
import { formatNumber, formatTable } from "./format.ts";
import { cpuMicroseconds, MIB, memoryOf, type Pinning } from "./machine.ts";
import { NUMBER, type Rounds, type Template, TemplateClient } from "./template-client.ts";

export const REPORT_SCENARIOS = ["reports", "reassembly"] as const;

export interface ReportsPlan extends Pinning, WaybillOptions {
  readonly scenarios: readonly string[];
  readonly repeats: number;
  /** Rounds in each turn. */
  readonly count: number;
}

/** Runs so many more rounds, and gives the broker's processor time for each, in microseconds. */
type Load = (count: number) => Promise<number>;

const [FEW, MANY] = [100, 100_000];
const UNUSED_IDS = 50_000_000;
const int = (value: number) => scalar("int", value);

export async function measureReports(plan: ReportsPlan): Promise<string> {
  const rows: string[][] = [];
  const notes = ["Durable messages, each confirmed, delivered and accepted. Times are the broker's processor time."];
  if (plan.scenarios.includes("reports")) rows.push(...(await compareReports(plan)));
  if (plan.scenarios.includes("reassembly")) rows.push(...(await compareReassembly(plan, notes)));
  return `${formatTable(["Work", "Time", "Beside", "Time", "Ratio (target: 1)"], rows)}\n\n${notes.join("\n")}`;
}

async function compareReports(plan: ReportsPlan): Promise<string[][]> {
  await using broker = await start(plan);
  using client = new TemplateClient(broker, "work", ["work", "receipts"]);
  const rows: string[][] = [];
  for (const size of [100, 1024]) {
    const fields = { messageId: `ID:${NUMBER}`, replyTo: "receipts" };
    const template = (properties: object) => ({ bytes: message(Buffer.alloc(size), { fields, properties }) });
    const asking = template({ JMS_IBM_Report_COA: int(256), JMS_IBM_Report_COD: int(2048) });
    // A head of the same size, which asks for nothing.
    const plain = template({ Not_IBM_Report_COA: int(256), Not_IBM_Report_COD: int(2048) });
    const loads = [[asking], [plain, plain, plain]].map((templates) =>
      loadOf(broker, client, { templates, yields: 3 }),
    );
    rows.push(await compare(plan, loads, [`${size} bytes and both reports`, "three such messages"]));
  }
  await broker.stop();
  return rows;
}

async function compareReassembly(plan: ReportsPlan, notes: string[]): Promise<string[][]> {
  await using crowded = await start(plan);
  await using roomy = await start(plan);
  using toCrowded = new TemplateClient(crowded, "parts", ["parts?get=complete"]);
  using toRoomy = new TemplateClient(roomy, "parts", ["parts?get=complete"]);
  const before = memoryOf(crowded.pid).residentBytes;
  await toCrowded.run({ templates: [half(0, 0)], first: 0, count: MANY, yields: 0 });
  await toRoomy.run({ templates: [half(0, 0)], first: 0, count: FEW, yields: 0 });
  const grown = formatNumber((memoryOf(crowded.pid).residentBytes - before) / MIB);
  notes.push(`The broker grew by ${grown} MiB for ${formatNumber(MANY)} incomplete messages.`);

  const rowOf = (work: string, templatesFor: (waiting: number) => Template[]) => {
    const loads = [
      loadOf(crowded, toCrowded, { templates: templatesFor(MANY), yields: 1 }),
      loadOf(roomy, toRoomy, { templates: templatesFor(FEW), yields: 1 }),
    ];
    return compare(plan, loads, [`${work}, ${formatNumber(MANY)} waiting`, `${FEW} waiting`]);
  };
  const rows = [
    await rowOf("A new message of two segments", () => [half(0, UNUSED_IDS), half(1, UNUSED_IDS)]),
    await rowOf("The oldest completed and another begun", (waiting) => [half(0, waiting), half(1, 0)]),
  ];
  // A clean stop lets --cpu-prof write its file.
  await Promise.all([crowded.stop(), roomy.stop()]);
  return rows;
}

function half(which: 0 | 1, ahead: number): Template {
  const properties = { JMS_IBM_MQMD_Offset: int(512 * which), JMS_IBM_MQMD_MsgFlags: int(2 + 4 * which) };
  return { bytes: message(Buffer.alloc(512), { fields: { groupId: NUMBER }, properties }), ahead };
}

function start({ brokerCpu, nodeFlags, settings }: ReportsPlan): Promise<BrokerProcess> {
  return startBrokerProcess({ cpu: brokerCpu, nodeFlags, settings });
}

function loadOf({ pid }: BrokerProcess, client: TemplateClient, rounds: Pick<Rounds, "templates" | "yields">): Load {
  let first = 0;
  return async (count) => {
    const before = cpuMicroseconds(pid);
    await client.run({ ...rounds, first, count });
    first += count;
    return (cpuMicroseconds(pid) - before) / count;
  };
}

/** The two take turns, so that both meet the same noise. The first turns are not counted. */
async function compare({ repeats, count }: ReportsPlan, loads: Load[], names: [string, string]): Promise<string[]> {
  const totals = [0, 0];
  for (let turn = -2; turn < repeats; turn++) {
    for (const [i, load] of loads.entries()) {
      const time = await load(count);
      console.error(`${names[i]}: ${formatNumber(time)} µs`);
      if (turn >= 0) totals[i]! += time / repeats;
    }
  }
  const cells = names.flatMap((name, i) => [name, `${formatNumber(totals[i]!)} µs`]);
  return [...cells, formatNumber(totals[0]! / totals[1]!)];
}
