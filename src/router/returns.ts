// Takes back the messages that consumers do not accept, and decides whether each is tried again, parked or dead.

import type { Value } from "../amqp/values.ts";
import type { Task } from "../base/clock.ts";
import { Slice } from "../base/slice.ts";
import { END_OF_TIME, MAX_FAILURES, Row, RowFlag } from "../store/row.ts";
import type { Backlog } from "./backlog.ts";
import type { Consumer } from "./consumer.ts";
import type { RouterContext } from "./context.ts";
import { COULD_NOT_BE_PUT, undeliverable } from "./death.ts";
import type { Dispatcher } from "./dispatcher.ts";
import { isLoose } from "./facts.ts";
import { addressOf, type Policy, TRANSIT_PREFIX } from "./policy.ts";
import type { Removals } from "./removals.ts";
import { rewrite } from "./rewrite.ts";
import type { Abandon } from "./shard.ts";
import { NO_CLIENT, Step } from "./trace/history.ts";

/** The last two are failures of the consumer, whose cause may lie elsewhere. It had just this message, or several. */
type Cause = Abandon | "lost-alone" | "lost-together";

export interface ReturnsParts {
  readonly backlog: Backlog<Consumer>;
  readonly dispatcher: Dispatcher;
  readonly removals: Removals;
  readonly policy: Policy;
  readonly address: string;
}

const row = new Row();

export class Returns {
  readonly #context: RouterContext;
  readonly #parts: ReturnsParts;
  /** How many calls of `all` have yet to finish. */
  #underWay = 0;

  constructor(context: RouterContext, parts: ReturnsParts) {
    this.#context = context;
    this.#parts = parts;
  }

  /** Whether a message is out of attempts, and is to hold up its unit for that. */
  mustPark(failed: Row): boolean {
    const { maxAttempts, whenUnitFails } = this.#parts.policy;
    return failed.failures >= maxAttempts && failed.key !== undefined && whenUnitFails === "park" && !isLoose(failed);
  }

  /** The segments of a whole come back together, and fare alike. `delayMs` is the wait that their consumer asked for. */
  one(sequence: number, cause: Cause, delayMs = 0): void {
    const { backlog } = this.#parts;
    if (backlog.table.dropped || !backlog.table.find(sequence, row)) return;
    const { failures } = row;
    for (const part of backlog.bundleOf(sequence)) {
      if (!backlog.table.find(part, row)) continue;
      row.failures = failures;
      this.#takeBack(cause, delayMs);
    }
  }

  reject(sequence: number, reason: string | undefined): void {
    const { backlog, removals, address } = this.#parts;
    const isInTransit = address.startsWith(addressOf("queue", TRANSIT_PREFIX));
    const comment = isInTransit ? COULD_NOT_BE_PUT : "A consumer rejected the message.";
    for (const part of backlog.bundleOf(sequence)) {
      if (!backlog.table.find(part, row)) continue;
      row.failures++;
      removals.die(row, undeliverable(comment, reason));
    }
  }

  #takeBack(cause: Cause, delayMs: number): void {
    const { backlog, dispatcher, policy, removals } = this.#parts;
    if (cause === "lost-alone" || cause === "lost-together") row.flags |= RowFlag.suspect;
    const counts =
      cause === "fail" ||
      cause === "lost-alone" ||
      (cause === "lost-together" && row.failures < policy.maxAttempts - 1);
    if (counts) this.#countFailure(delayMs);
    else if (cause !== "release") row.flags |= RowFlag.redelivered;
    this.#note(counts ? Step.failed : Step.returned);

    if (counts && this.mustPark(row)) {
      this.#note(Step.parked);
      row.flags |= RowFlag.parked;
      const fields = { destination: this.#parts.address, unit: row.key!.name, failures: row.failures };
      this.#context.logger.warn(
        { event: "message.parked", ...fields },
        "A message is parked, and holds up its unit until it is retried or skipped.",
      );
    } else if (counts && row.failures >= policy.maxAttempts) {
      removals.die(row, undeliverable(`Its delivery failed ${row.failures} times.`));
      return;
    }
    const mustBeStored = cause !== "release" && row.has(RowFlag.persistent);
    backlog.release(row, mustBeStored);
    if (!mustBeStored) return;
    // The count is stored before the next attempt, or a message that brings the broker down would never run out.
    dispatcher.suspend();
    this.#context.store.whenSynced(dispatcher, 0);
  }

  annotated(sequence: number, cause: Cause, annotations: ReadonlyMap<string, Value>, delayMs = 0): void {
    const { backlog, dispatcher } = this.#parts;
    const { chores, store } = this.#context;
    const done = (edited: Row | undefined): void => {
      if (edited !== undefined) {
        const { totals } = this.#context;
        totals.bytes -= backlog.table.bytes;
        store.tables.update(backlog.table, edited);
        totals.bytes += backlog.table.bytes;
      }
      this.one(sequence, cause, delayMs);
      dispatcher.onSynced();
    };
    dispatcher.suspend();
    chores.add(rewrite(store, backlog.table, sequence, () => ({ annotations }), done));
  }

  /** For the messages that one consumer had together. Nothing overtakes them while they come back. */
  all(sequences: readonly number[], how: Abandon, delayMs = 0): void {
    const { backlog, dispatcher } = this.#parts;
    const isAlone = sequences.length === 1 || backlog.groups?.areOneWhole(sequences);
    const cause = how !== "fail" ? how : isAlone ? "lost-alone" : "lost-together";
    let next = 0;
    const run = (): boolean => {
      const slice = new Slice(this.#context.clock);
      while (next < sequences.length && slice.step()) this.one(sequences[next++]!, cause, delayMs);
      return next === sequences.length;
    };
    if (run()) return;
    dispatcher.suspend();
    this.#underWay++;
    this.#context.chores.add((resume) => {
      const finished = run();
      if (finished) this.#underWay--;
      if (finished) dispatcher.onSynced();
      else this.#context.clock.nextTurn(resume);
      return finished;
    });
  }

  /** Calls back once the messages of the consumers that have gone are no longer held. */
  whenAllAreBack(task: Task): void {
    if (this.#underWay === 0) task();
    else this.#context.chores.whenDone(task);
  }

  /** Gives the parked messages of one unit, or of all, a fresh start, or moves them on. Returns how many. */
  unpark(unit: string | undefined, action: "retry" | "skip", most = Number.POSITIVE_INFINITY): number {
    const { backlog, removals } = this.#parts;
    let count = 0;
    for (const sequence of backlog.parked) {
      if (count === most) break;
      if (!backlog.table.find(sequence, row) || row.has(RowFlag.held) || (unit !== undefined && row.key!.name !== unit))
        continue;
      count++;
      if (action === "skip") {
        removals.die(row, undeliverable("It was parked, and an operator skipped it."));
        continue;
      }
      row.failures = 0;
      row.dueAt = 0;
      row.flags = (row.flags | RowFlag.redelivered) & ~RowFlag.suspect;
      this.#note(Step.retried);
      backlog.unpark(row);
    }
    return count;
  }

  #note(step: number): void {
    this.#context.history.note(step, this.#parts.backlog.table, row.sequence, NO_CLIENT, row.failures);
  }

  #countFailure(askedDelayMs: number): void {
    const { redeliveryMultiplier, maxRedeliveryDelay } = this.#parts.policy;
    const redeliveryDelay = this.#parts.policy.redeliveryDelay || Math.min(askedDelayMs, maxRedeliveryDelay);
    if (redeliveryDelay > 0) {
      const grown = redeliveryDelay * redeliveryMultiplier ** row.failures;
      const delay = Math.min(grown, Math.max(redeliveryDelay, maxRedeliveryDelay));
      row.dueAt = Math.min(END_OF_TIME, Math.ceil(this.#context.clock.now() + delay));
    }
    row.failures = Math.min(MAX_FAILURES, row.failures + 1);
  }
}
