// Deletes the destinations that last only while they are needed: automatic ones, and temporary ones that were let go.

import type { Clock } from "../base/clock.ts";
import { Slice } from "../base/slice.ts";
import type { Destination } from "./destination.ts";

const LOOKS_PER_TICK = 5000;

interface ReaperOptions {
  readonly autoCreate: { readonly reapAfter: number };
}

export class Reaper {
  /** Least recently looked at first. */
  readonly mortal = new Set<Destination>();
  readonly #clock: Clock;
  readonly #options: ReaperOptions;
  readonly #delete: (destination: Destination) => void;

  constructor(clock: Clock, options: ReaperOptions, deleteOne: (destination: Destination) => void) {
    this.#clock = clock;
    this.#options = options;
    this.#delete = deleteOne;
  }

  /** The maker of a temporary destination has let go of it. */
  letGo(destination: Destination): void {
    if (hasEnded(destination)) this.#delete(destination);
    else this.mortal.add(destination);
  }

  /** Called about once a second. */
  sweep(count = Math.min(LOOKS_PER_TICK, this.mortal.size)): void {
    const now = this.#clock.elapsed();
    const slice = new Slice(this.#clock);
    let left = count;
    for (const destination of this.mortal) {
      if (left-- === 0) return;
      if (!slice.step()) {
        this.#clock.nextTurn(() => this.sweep(left + 1));
        return;
      }
      this.mortal.delete(destination);
      this.mortal.add(destination);
      const ended = hasEnded(destination);
      if (destination.used || !ended) destination.idleSince = now;
      destination.used = !ended;
      const isDue =
        destination.tenancy !== undefined || now - destination.idleSince >= this.#options.autoCreate.reapAfter;
      if (ended && isDue) this.#delete(destination);
    }
  }
}

/** Whether it has none of what keeps it alive. */
function hasEnded({ kind, producers, queues, tenancy }: Destination): boolean {
  const lifetime = tenancy?.lifetime ?? "no-links-or-messages";
  const noLinks = producers.size === 0 && queues.every(({ consumerCount }) => kind === "queue" && consumerCount === 0);
  const noMessages = queues.every(({ isEmpty }) => isEmpty);
  return lifetime === "close" || ((noLinks || lifetime === "no-messages") && (noMessages || lifetime === "no-links"));
}
