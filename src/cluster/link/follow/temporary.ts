// A temporary destination that keeps its name wherever its shard goes. A planned move brings its messages along.

import type { Task } from "../../../base/clock.ts";
import { WaybillError } from "../../../base/errors.ts";
import type { DestinationKind, Lifetime, Reply, Temporary } from "../../../router/shard.ts";
import type { FollowingContext, Guard } from "./context.ts";

/** One that lasts only while it has links is not let go again before other nodes have opened theirs. */
const LINKS_RETURN_MS = 3000;

export class FollowingTemporary {
  readonly #context: FollowingContext;
  readonly #all: Set<FollowingTemporary>;
  readonly #kind: DestinationKind;
  readonly #lifetime: Lifetime;
  #inner: Temporary | undefined;
  #name = "";
  #isLetGo = false;

  constructor(context: FollowingContext, all: Set<FollowingTemporary>, kind: DestinationKind, lifetime: Lifetime) {
    this.#context = context;
    this.#all = all;
    this.#kind = kind;
    this.#lifetime = lifetime;
  }

  open(reply: Reply<Temporary>): void {
    const context = this.#context;
    const ask = (answer: Reply<Temporary>): void => context.inner!.createTemporary(this.#kind, this.#lifetime, answer);
    context.course.call({ ask }, (inner) => {
      if (inner instanceof WaybillError) return reply(inner);
      this.#inner = inner;
      this.#name = inner.name;
      this.#all.add(this);
      reply({ name: inner.name, letGo: () => this.#letGo() });
    });
  }

  /** If it is refused, its links learn that when they are. */
  reopen(guard: Guard, done: Task): void {
    const { inner: client, clock } = this.#context;
    const reopened: Reply<Temporary> = (inner) => {
      if (inner instanceof WaybillError) {
        if (this.#isLetGo) this.#all.delete(this);
      } else {
        this.#inner = inner;
        if (this.#isLetGo) clock.after(LINKS_RETURN_MS, () => this.#inner === inner && this.#letGo());
      }
      done();
    };
    client!.createTemporary(this.#kind, this.#lifetime, guard(reopened), { name: this.#name, isLetGo: this.#isLetGo });
  }

  onLost(): void {
    this.#inner = undefined;
  }

  #letGo(): void {
    this.#context.course.inTurn(() => {
      this.#isLetGo = true;
      if (this.#lifetime === "close") this.#all.delete(this);
      this.#inner?.letGo();
      this.#inner = undefined;
    });
  }
}
