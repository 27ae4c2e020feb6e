// Makes one answer of the answers of several shards or nodes.

import type { Call, Plan } from "../host.ts";
import { pageOf, type SortKey } from "../paging.ts";
import {
  type Answer,
  type Asked,
  type Dispatch,
  type Gathered,
  gather,
  outOfReach,
  type WorkName,
} from "./dispatch.ts";

type Rule = (a: number, b: number) => number;

export const most: Rule = Math.max;
export const least: Rule = Math.min;

/** A consumer or producer of a distributed destination is attached to every member. */
export const ACROSS_MEMBERS = {
  oldestSince: least,
  consumers: most,
  activeConsumers: most,
  backupConsumers: most,
  producers: most,
  largestMessageBytes: most,
};

/** Numbers are added unless a rule says otherwise. For the rest, the first that has a value gives it. */
export function addUp<Figures extends object>(all: readonly Figures[], rules: Record<string, Rule> = {}): Figures {
  const sum = new Map<string, unknown>();
  for (const [key, value] of all.flatMap(Object.entries)) {
    const before = sum.get(key);
    if (before === undefined) sum.set(key, value);
    else if (typeof value === "number")
      sum.set(key, rules[key]?.(before as number, value) ?? (before as number) + value);
  }
  return Object.fromEntries(sum) as Figures;
}

export function addUpAlike<Item extends object>(
  items: Item[],
  nameOf: (item: Item) => string,
  rules: Record<string, Rule> = ACROSS_MEMBERS,
) {
  const byName = new Map<string, Item>();
  for (const item of items) {
    const before = byName.get(nameOf(item));
    byName.set(nameOf(item), before === undefined ? item : addUp([before, item], rules));
  }
  return [...byName.values()];
}

/** Each part is asked for one more, which shows whether anything follows the merged page. */
export function oneMore<Input extends { readonly limit: number }>(input: Input): Input {
  return { ...input, limit: input.limit + 1 };
}

export async function mergedPage<Item>(
  { router }: Call,
  input: { readonly limit: number; readonly after?: string | undefined },
  { answers, missing }: Gathered<{ readonly items: Item[]; readonly total?: number | undefined }>,
  keyOf: (item: Item) => SortKey,
  items = [...answers.values()].flatMap((page) => page.items),
) {
  const total = [...answers.values()].reduce((sum, page) => sum + (page.total ?? 0), 0);
  return { ...(await pageOf(router.clock, items, input, { keyOf, describe: (item) => item })), total, missing };
}

/** What all say alike is said once. */
export function together(texts: ReadonlyMap<string, string>, noun: "shard" | "node", isAlikeOnce = false): string {
  const distinct = new Set(texts.values());
  if (texts.size === 1 || (isAlikeOnce && distinct.size === 1)) return [...distinct][0]!;
  return Array.from(texts, ([name, text]) => `On ${noun} ${name}: ${text}`).join(" ");
}

/** Checks it on each shard, and does it on none unless all can be reached. Each shard's part is atomic by itself. */
export async function planOnShards<Name extends WorkName>(
  dispatch: Dispatch,
  call: Call,
  name: Name,
  inputs: ReadonlyMap<string, Asked<Name>>,
): Promise<Plan<Answer<Name> & { done: string }>> {
  const onEach = async <Result>(ask: (shard: string, input: Asked<Name>) => Promise<Result>) =>
    new Map(await Promise.all(Array.from(inputs, async ([shard, input]) => [shard, await ask(shard, input)] as const)));
  await onEach((shard, input) => dispatch.planOn(shard, call, name, input, "check"));
  return {
    warning: async () =>
      together(await onEach((shard, input) => dispatch.planOn(shard, call, name, input, "warning")), "shard"),
    run: async () =>
      combined(await gather([...inputs.keys()], (shard) => dispatch.onShard(shard, call, name, inputs.get(shard)!))),
  };
}

/** The outcome of a change on several shards. */
export function combined<Output>({ answers, missing, notFound }: Gathered<Output>): Output & { done: string } {
  const outputs = answers as Map<string, Output & { done: string }>;
  const done = together(new Map(Array.from(outputs, ([shard, output]) => [shard, output.done])), "shard");
  if (missing !== undefined) {
    const error = outOfReach(missing);
    error.message = `${error.message} ${done}`.trim();
    throw error;
  }
  if (outputs.size === 0) throw notFound;
  return { ...addUp([...outputs.values()]), done };
}
