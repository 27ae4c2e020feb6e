// A client's transaction at the front: ends only after its held sends, and remembers which members it has used.

import type { Task } from "../../base/clock.ts";
import type { WaybillError } from "../../base/errors.ts";
import type { Reply, ShardTransaction } from "../../router/shard.ts";
import type { SpanningTransaction, SpreadSeries } from "../transactions/coordination.ts";
import type { Connection } from "./connection.ts";
import type { Place, Work } from "./place.ts";

export class FrontTransaction implements ShardTransaction, Work {
  readonly used = new Set<Place>();
  /** By destination, the member that it has chosen. */
  readonly bound = new Map<Place, string>();
  /** The node of the first member that it chose. */
  node: string | undefined;
  /** For when its settlements can no longer be handed back to their consumers. */
  readonly whenTaken: Task[] = [];
  readonly #spanning: SpanningTransaction;
  readonly #connection: Connection;
  #hasEnded = false;

  constructor(spanning: SpanningTransaction, connection: Connection) {
    this.#spanning = spanning;
    this.#connection = connection;
  }

  /** A connection that is dropped never hears how its commit ended. */
  get isOpen(): boolean {
    return !this.#hasEnded && !this.#connection.isClosed;
  }

  on(shard: string): ShardTransaction {
    return this.#spanning.on(shard);
  }

  fail(error: WaybillError): void {
    this.#spanning.fail(error);
  }

  commit(reply: Reply<undefined>, series?: SpreadSeries): void {
    this.#connection.hold.inTurn(() => this.#spanning.commit(this.#ending(reply), series));
  }

  rollBack(claimed: "fail" | "mark"): void {
    this.#connection.hold.inTurn(() => {
      this.#hasEnded = true;
      this.#spanning.rollBack(claimed);
    });
  }

  prepare(xid: string, reply: Reply<undefined>): void {
    this.#connection.hold.inTurn(() => this.#spanning.prepare(xid, this.#ending(reply)));
  }

  #ending(reply: Reply<undefined>): Reply<undefined> {
    return (error) => {
      this.#hasEnded = true;
      if (error === undefined) for (const task of this.whenTaken) task();
      reply(error);
    };
  }
}
