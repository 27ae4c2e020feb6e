// Ways to combine calls that answer by callback.

import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Reply } from "../../router/shard.ts";
import type { Fact, Space } from "../database/registry.ts";

const PAGE = 1000;

/** Makes the calls side by side, and gives their results in the order of the items. */
export function gather<Item, Result>(
  items: Iterable<Item>,
  call: (item: Item, reply: (result: Result) => void) => void,
  done: (results: Result[]) => void,
): void {
  const all = [...items];
  const results = new Array<Result>(all.length);
  let left = all.length;
  if (left === 0) done(results);
  for (const [i, item] of all.entries()) {
    call(item, (result) => {
      results[i] = result;
      if (--left === 0) done(results);
    });
  }
}

/** As `gather`, for calls that have no result. */
export function allOf<Item>(items: Iterable<Item>, call: (item: Item, done: Task) => void, done: Task): void {
  gather<Item, void>(items, call, () => done());
}

export function firstError(results: readonly unknown[]): WaybillError | undefined {
  return results.find((result) => result instanceof WaybillError);
}

/** Passes an error straight to `reply`. */
export function orFail<Result>(reply: (error: WaybillError) => void, proceed: (result: Result) => void): Reply<Result> {
  return (result) => (result instanceof WaybillError ? reply(result) : proceed(result));
}

/** All the facts whose keys start with the prefix. */
export function listAll<Value>(space: Space<Value>, prefix: string, reply: Reply<Fact<Value>[]>): void {
  const found: Fact<Value>[] = [];
  const next = (): void => space.list({ prefix, after: found.at(-1)?.key, limit: PAGE }, onPage);
  const onPage = orFail(reply, (page: Fact<Value>[]) => {
    found.push(...page);
    if (page.length < PAGE) reply(found);
    else next();
  });
  next();
}

/**
 * Writes what `change` makes of a fact, and starts again from what stands if another write came first. `known` is
 * the best guess at that. Undefined stands for no fact. To change nothing, return the same value or an error.
 */
export function update<Value>(
  space: Space<Value>,
  key: string,
  known: Fact<Value> | undefined,
  change: (value: Value | undefined) => Value | undefined | WaybillError,
  reply: Reply<Value | undefined> = () => {},
): void {
  const value = change(known?.value);
  if (value instanceof WaybillError || value === known?.value) {
    reply(value);
    return;
  }
  const onWritten = orFail(reply, ({ isDone, fact }: { isDone: boolean; fact: Fact<Value> | undefined }) =>
    isDone ? reply(value) : update(space, key, fact, change, reply),
  );
  if (known === undefined) space.claim(key, value!, onWritten);
  else space.replace(key, known.version, value, onWritten);
}
