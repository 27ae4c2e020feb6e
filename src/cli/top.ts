// `waybill top`: the broker's totals and its busiest destinations, shown again and again.

import { setTimeout as sleep } from "node:timers/promises";
import { type Command, InvalidArgumentError, Option } from "commander";
import { counted, printable } from "../base/text.ts";
import { approximateSize, DURATION_FORM, parseDuration } from "../base/units.ts";
import { type InputOf, type Manage, type OutputOf, operations } from "../management/table/index.ts";
import { spanText } from "../management/words.ts";
import { manageAt } from "./admin-client.ts";
import type { CommonOptions } from "./common-options.ts";
import { addAdminOptions, findAdmin } from "./find-admin.ts";
import { rowsOf } from "./operation-output.ts";
import { answer, writeOutput } from "./output.ts";
import { onStopSignal } from "./stop-signals.ts";

interface TopOptions extends CommonOptions {
  readonly sort: InputOf<"queue.list">["sort"];
  readonly search?: string;
  readonly topics?: boolean;
  readonly interval: number;
  readonly count?: number;
}

const LINES_ABOVE_ROWS = 6;
const ROWS_WITHOUT_SCREEN = 20;
const OWN_SCREEN = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const USUAL_SCREEN = "\x1b[?7h\x1b[?25h\x1b[?1049l";

export function addTopCommand(program: Command): void {
  const orders = operations["queue.list"].input.shape.sort.unwrap().options;
  const command = program
    .command("top")
    .description("watch the broker and its fullest queues; q ends it")
    .addOption(new Option("--sort <order>", "which come first").choices(orders).default("messages"))
    .option("--search <text>", "only the names that hold this")
    .option("--topics", "show topics in place of queues")
    .addOption(new Option("--interval <duration>", "the time between samples").default(1000, "1s").argParser(interval))
    .option("--count <number>", "stop after this many samples", samples);
  addAdminOptions(command).action(top);
}

async function top(options: TopOptions): Promise<void> {
  const manage = manageAt(await findAdmin(options));
  const { stdin, stdout } = process;
  const hasScreen = stdout.isTTY && stdin.isTTY && !options.json && options.count === undefined;
  const stopping = new AbortController();
  onStopSignal(() => stopping.abort());
  if (hasScreen) {
    await writeOutput(OWN_SCREEN);
    // In raw mode Ctrl-C is only a character.
    stdin.setRawMode(true).on("data", (keys) => ["q", "\x03"].some((key) => keys.includes(key)) && stopping.abort());
  }
  try {
    for (let left = options.count ?? Number.POSITIVE_INFINITY; left > 0 && !stopping.signal.aborted; left--) {
      const limit = hasScreen ? Math.min(200, Math.max(1, stdout.rows - LINES_ABOVE_ROWS)) : ROWS_WITHOUT_SCREEN;
      const { fields, lines } = await sample(manage, options, limit);
      if (hasScreen) await writeOutput(`\x1b[H${lines.map((line) => `${printable(line)}\x1b[K`).join("\n")}\x1b[J`);
      else await answer(options, fields, [...lines, ""]);
      if (left > 1) await sleep(options.interval, undefined, { signal: stopping.signal }).catch(() => {});
    }
  } finally {
    if (hasScreen) {
      stdin.setRawMode(false).pause();
      await writeOutput(USUAL_SCREEN);
    }
  }
}

async function sample(manage: Manage, { sort, search, topics }: TopOptions, limit: number) {
  const name = topics ? "topic.list" : "queue.list";
  const [broker, { items }] = await Promise.all([manage("broker.show", {}), manage(name, { sort, search, limit })]);
  const fields = { broker, [topics ? "topics" : "queues"]: items };
  return { fields, lines: [...headOf(broker), "", ...rowsOf(name, items, false)] };
}

function headOf(broker: OutputOf<"broker.show">): string[] {
  const [held, memory, used, free] = [
    broker.bytes,
    broker.memoryUsedBytes,
    broker.diskUsedBytes,
    broker.diskFreeBytes,
  ].map(approximateSize);
  const counts = [
    counted(broker.connections, "connection"),
    counted(broker.queues, "queue"),
    counted(broker.topics, "topic"),
  ];
  return [
    `${broker.name}  ${broker.state}  up ${spanText(broker.now - broker.startedAt)}  ${counts.join(", ")}`,
    `Messages  ${broker.messages} (${held}), ${broker.deadMessages} dead  in ${Math.round(broker.inPerSecond)}/s  out ${Math.round(broker.outPerSecond)}/s`,
    `Room      ${broker.pressure}  memory ${memory} (${Math.round(100 * broker.memoryShare)}%)  disk ${used}, ${free} free`,
  ];
}

function interval(text: string): number {
  const ms = parseDuration(text) ?? 0;
  if (ms >= 100 && ms <= 86_400_000) return ms;
  throw new InvalidArgumentError(`It must be ${DURATION_FORM}, from 100ms to 1d.`);
}

function samples(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number of at least 1.");
}
