// Decides when the consumer that holds part of a unit of order may have more of it before settling.
// By default it may not, since a prefetched message would overtake the retry of a failed one.

import type { Clock, Task } from "../base/clock.ts";
import { Row } from "../store/row.ts";
import type { Backlog } from "./backlog.ts";
import type { Consumer } from "./consumer.ts";
import type { Policy } from "./policy.ts";
import type { Unit } from "./units.ts";

/** A consumer that settles nothing for this long is taken to be waiting for more of its message groups. */
const BATCH_WAIT_MS = 1000;

const row = new Row();

export class FollowUps {
  /** The units whose holders may have more. */
  readonly due = new Set<Unit<Consumer>>();
  readonly #clock: Clock;
  readonly #backlog: Backlog<Consumer>;
  readonly #prefetch: number | undefined;
  readonly #draining: ReadonlySet<Consumer>;
  readonly #wake: Task;
  readonly #watched = new Set<Consumer>();

  constructor(clock: Clock, backlog: Backlog<Consumer>, policy: Policy, draining: ReadonlySet<Consumer>, wake: Task) {
    this.#clock = clock;
    this.#backlog = backlog;
    this.#prefetch = policy.unitPrefetch;
    this.#draining = draining;
    this.#wake = wake;
  }

  allows({ holder, held, enlisted, size, isPlainGroup }: Unit<Consumer>): boolean {
    if (held === 0 || held === size || holder === undefined || holder.closed) return false;
    if (held - enlisted < (this.#prefetch ?? 1) || (this.#draining.size > 0 && this.#draining.has(holder))) return true;
    return isPlainGroup && holder.settlesInBatches;
  }

  consider(unit: Unit<Consumer>): void {
    if (this.allows(unit)) {
      this.due.add(unit);
      this.#wake();
    } else if (
      unit.isPlainGroup &&
      this.#prefetch === undefined &&
      unit.holder !== undefined &&
      unit.size > unit.held
    ) {
      this.#watch(unit.holder);
    }
  }

  /** A consumer that asks for all there is also gets the rest of the units that it holds. */
  onDraining(consumer: Consumer): void {
    this.#considerUnitsOf(consumer);
  }

  #considerUnitsOf(consumer: Consumer): void {
    const { table, units } = this.#backlog;
    if (!units.any || table.dropped) return;
    for (const tag of consumer.heldTags()) {
      if (table.find(consumer.sequenceOf(tag)!, row) && row.key !== undefined) this.consider(units.of(row));
    }
  }

  #watch(consumer: Consumer): void {
    if (consumer.closed || this.#watched.has(consumer)) return;
    const { settlements } = consumer;
    this.#watched.add(consumer);
    this.#clock.after(BATCH_WAIT_MS, () => {
      this.#watched.delete(consumer);
      if (consumer.settlements === settlements) consumer.settlesInBatches = true;
      this.#considerUnitsOf(consumer);
    });
  }
}
