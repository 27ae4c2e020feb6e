// A temporary destination that is made again, empty and under the same name, wherever its shard moves.

import type { Task } from "../../../base/clock.ts";
import { WaybillError } from "../../../base/errors.ts";
import type { DestinationKind, Lifetime, Reply, Temporary } from "../../../router/shard.ts";
import type { FollowingContext, Guard } from "./context.ts";

export class FollowingTemporary {
  readonly #context: FollowingContext;
  readonly #all: Set<FollowingTemporary>;
  readonly #create: (reply: Reply<Temporary>) => void;
  #inner: Temporary | undefined;
  #name: string | undefined;

  constructor(context: FollowingContext, all: Set<FollowingTemporary>, kind: DestinationKind, lifetime: Lifetime) {
    this.#context = context;
    this.#all = all;
    this.#create = (reply) => context.inner!.createTemporary(kind, lifetime, reply, this.#name);
  }

  open(reply: Reply<Temporary>): void {
    const { course } = this.#context;
    const letGo = (): void =>
      course.inTurn(() => {
        if (this.#all.delete(this)) this.#inner?.letGo();
      });
    course.call({ ask: this.#create }, (inner) => {
      if (inner instanceof WaybillError) return reply(inner);
      this.#inner = inner;
      this.#name = inner.name;
      this.#all.add(this);
      reply({ name: inner.name, letGo });
    });
  }

  /** If it is refused, its links learn that when they are. */
  reopen(guard: Guard, done: Task): void {
    this.#create(
      guard((inner) => {
        if (!(inner instanceof WaybillError)) this.#inner = inner;
        done();
      }),
    );
  }

  onLost(): void {
    this.#inner = undefined;
  }
}
