// The connections of one service, kept so that a stop can send them away.

import type { Task } from "../base/clock.ts";

interface Member {
  shutDown(): void;
  cutOff(): void;
}

export class ConnectionSet {
  readonly #members = new Set<Member>();
  #onAllGone: Task | undefined;

  shutDown(done: Task): void {
    this.#onAllGone = done;
    if (this.#members.size === 0) done();
    for (const member of this.#members) member.shutDown();
  }

  cutOff(): void {
    for (const member of this.#members) member.cutOff();
  }

  /** `create` is given what the new member is to call when it has ended. */
  protected admit<M extends Member>(create: (onEnded: Task) => M): M {
    const member = create(() => {
      if (this.#members.delete(member) && this.#members.size === 0) this.#onAllGone?.();
    });
    this.#members.add(member);
    return member;
  }
}
