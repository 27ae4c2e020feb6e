// One attempt at serving a shard, and the ways in which it can end.

import type { Task } from "../../base/clock.ts";
import type { LeasedClock } from "./leased-clock.ts";
import type { Shard } from "./records.ts";
import type { WatchedLog } from "./watched-log.ts";

export type Ending =
  | { readonly kind: "handed-over" | "lost" | "dropped" }
  | { readonly kind: "failed" | "hung" | "stuck"; readonly error: unknown };

export class Opening {
  readonly shard: Shard;
  readonly clock: LeasedClock | undefined;
  readonly logs: WatchedLog[] = [];
  /** Resolves if it must end at once. */
  readonly broken: Promise<Ending>;
  readonly moveWanted: Promise<void>;
  break!: (ending: Ending) => void;
  move!: Task;
  servingSince: number | undefined;
  hasSuccessor = false;

  constructor(shard: Shard, clock: LeasedClock | undefined) {
    this.shard = shard;
    this.clock = clock;
    this.broken = new Promise((resolve) => {
      this.break = resolve;
    });
    this.moveWanted = new Promise((resolve) => {
      this.move = resolve;
    });
  }

  unlessBroken<Result>(work: Promise<Result>): Promise<Result> {
    return Promise.race([work, this.broken.then((ending) => Promise.reject(new Broken(ending)))]);
  }
}

export class Broken {
  readonly ending: Ending;
  constructor(ending: Ending) {
    this.ending = ending;
  }
}
