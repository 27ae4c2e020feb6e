// `waybill store check`, `salvage` and `reset`, for a broker that is stopped.

import { Argument, type Command } from "commander";
import type { Findings } from "../backup/examine.ts";
import { WaybillError } from "../base/errors.ts";
import { counted, printable, quote } from "../base/text.ts";
import { approximateSize } from "../base/units.ts";
import { describeContents } from "./backup.ts";
import { commandHint } from "./command-hints.ts";
import { addCommonOptions } from "./common-options.ts";
import { confirm } from "./confirm.ts";
import { answer } from "./output.ts";
import { addStoreOptions, type StoreOptions, whereaboutsOf } from "./whereabouts.ts";

const MOST_IDS_SHOWN = 20;
const UNCOUNTED =
  "Some records are unreadable. Messages that only they named cannot be counted, and consumed ones may be back.";

const RESETS = {
  messages: "every message and prepared transaction",
  subscriptions: "every durable subscription, with its messages",
  settings: "all that operators have created, changed or paused, but no message",
  all: "everything",
} as const;

type Confirmable = StoreOptions & { readonly yes?: boolean };

const loadAtRest = () => import("../backup/at-rest.ts");

export function addStoreCommands(program: Command): void {
  const store = program.command("store").description("check, mend or reset a stopped broker's store");
  const verb = (name: string, description: string) =>
    addStoreOptions(addCommonOptions(store.command(name).description(description)), false);
  verb("check", "read all of a stopped broker's store, and say what is damaged").action(check);
  verb("salvage", "rebuild a damaged store from what is sound, and say what was given up")
    .option("-y, --yes", "do not ask first")
    .action(salvage);
  verb("reset", "take one kind of data, or all, out of a stopped broker's store")
    .addArgument(new Argument("<what>", "what to take out").choices(Object.keys(RESETS)))
    .option("-y, --yes", "do not ask first")
    .action(reset);
}

async function check(options: StoreOptions): Promise<void> {
  const where = await whereaboutsOf(options);
  const findings = await (await loadAtRest()).check(where);
  await answer(options, findings, describe(findings, false));
  if (findings.damage.length === 0) return;
  const remedy = `Restore a backup, or accept the above with \`${commandHint(`store salvage${options.store ? " --store URL" : ""}`, where.directory)}\`.`;
  throw new WaybillError("STORE_CORRUPT", `The store is damaged. ${remedy}`);
}

async function salvage(options: Confirmable): Promise<void> {
  const result = await (await loadAtRest()).salvage(await whereaboutsOf(options), async (findings) => {
    if (options.yes) return;
    const preview = process.stdin.isTTY ? describe(findings, false) : [];
    for (const line of preview) process.stderr.write(`${printable(line)}\n`);
    await confirm("The store will be rebuilt without what `store check` finds damaged. The old one is kept.");
  });
  const { damagedCopy } = result;
  const ending =
    damagedCopy === undefined
      ? "Nothing was changed."
      : `The broker can start again. The damaged store is kept in ${quote(damagedCopy)} until you delete it.`;
  await answer(options, result, [...describe(result, true), ending]);
}

async function reset(what: keyof typeof RESETS, options: Confirmable): Promise<void> {
  const oldCopy = await (await loadAtRest()).reset(await whereaboutsOf(options), what, async () => {
    if (!options.yes) await confirm(`This takes out of the store ${RESETS[what]}. The old store is kept.`);
  });
  await answer(options, { oldCopy }, [
    `Took out of the store ${RESETS[what]}.`,
    `The old store is kept in ${quote(oldCopy)} until you delete it.`,
  ]);
}

function describe({ damage, sound, lost, rehomed, lostRecords }: Findings, isDone: boolean): string[] {
  if (damage.length === 0) return [`The store is sound. It holds ${describeContents(sound)}.`];
  const [kept, gaveUp, put] = isDone
    ? ["Kept", "Gave up", "Put"]
    : ["A salvage would keep", "It would give up", "It would put"];
  return [
    ...damage.map((finding) => `Damage: ${finding}.`),
    `${kept} ${describeContents(sound)}.`,
    ...lost.flatMap(({ from, messages, bytes, ids }) => [
      `${gaveUp} ${counted(messages, "message")} (${approximateSize(bytes)}) of ${from}.`,
      ...ids.slice(0, MOST_IDS_SHOWN).map((id) => `  id, as far as it can be read: ${quote(id)}`),
      ...(ids.length > MOST_IDS_SHOWN ? [`  and ${ids.length - MOST_IDS_SHOWN} more, which --json lists`] : []),
    ]),
    ...rehomed.map(({ queue, messages }) => `${put} ${counted(messages, "message")} of unknown origin in ${queue}.`),
    ...(lostRecords ? [UNCOUNTED] : []),
    ...(!lostRecords && lost.length === 0 ? ["No waiting message is affected."] : []),
  ];
}
