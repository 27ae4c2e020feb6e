// A client's transaction at the front: ends only after its held sends, and remembers which members it has used.

import type { Task } from "../../base/clock.ts";
import type { WaybillError } from "../../base/errors.ts";
import type { Reply, ShardTransaction } from "../../router/shard.ts";
import type { SpanningTransaction, SpreadSeries } from "../transactions/coordination.ts";
import type { Hold } from "./hold.ts";
import type { Place, Work } from "./place.ts";

export class FrontTransaction implements ShardTransaction, Work {
  isOpen = true;
  readonly used = new Set<Place>();
  /** By destination, the member that it has chosen. */
  readonly bound = new Map<Place, string>();
  /** The node of the first member that it chose. */
  node: string | undefined;
  /** For when its settlements can no longer be handed back to their consumers. */
  readonly whenTaken: Task[] = [];
  readonly #spanning: SpanningTransaction;
  readonly #hold: Hold;

  constructor(spanning: SpanningTransaction, hold: Hold) {
    this.#spanning = spanning;
    this.#hold = hold;
  }

  on(shard: string): ShardTransaction {
    return this.#spanning.on(shard);
  }

  fail(error: WaybillError): void {
    this.#spanning.fail(error);
  }

  commit(reply: Reply<undefined>, series?: SpreadSeries): void {
    this.#hold.inTurn(() => this.#spanning.commit(this.#ending(reply), series));
  }

  rollBack(claimed: "fail" | "mark"): void {
    this.#hold.inTurn(() => {
      this.isOpen = false;
      this.#spanning.rollBack(claimed);
    });
  }

  prepare(xid: string, reply: Reply<undefined>): void {
    this.#hold.inTurn(() => this.#spanning.prepare(xid, this.#ending(reply)));
  }

  #ending(reply: Reply<undefined>): Reply<undefined> {
    return (error) => {
      this.isOpen = false;
      if (error === undefined) for (const task of this.whenTaken) task();
      reply(error);
    };
  }
}
