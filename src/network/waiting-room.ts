// The connections of one listener that have not logged in. They are bounded in time and in number.

import type { Logger } from "../base/logger.ts";

export interface Visitor {
  readonly host: string;
  readonly address: string;
  turnAway(): void;
}

export interface WaitingRoomOptions {
  readonly key: string;
  readonly maxAwaitingLogin: number;
  readonly handshakeTimeout: number;
}

export class WaitingRoom {
  readonly #options: WaitingRoomOptions;
  readonly #warn: Logger["warn"];
  /** The oldest of each host comes first. */
  readonly #byHost = new Map<string, Map<Visitor, NodeJS.Timeout>>();
  #count = 0;

  constructor(options: WaitingRoomOptions, warn: Logger["warn"]) {
    this.#options = options;
    this.#warn = warn;
  }

  enter(visitor: Visitor): void {
    if (this.#count >= this.#options.maxAwaitingLogin) this.#makeRoom();
    const visitors = this.#byHost.get(visitor.host) ?? new Map();
    visitors.set(visitor, setTimeout(this.#onTimeUp, this.#options.handshakeTimeout, visitor));
    this.#byHost.set(visitor.host, visitors);
    this.#count++;
  }

  leave(visitor: Visitor): void {
    const visitors = this.#byHost.get(visitor.host);
    clearTimeout(visitors?.get(visitor));
    if (!visitors?.delete(visitor)) return;
    if (visitors.size === 0) this.#byHost.delete(visitor.host);
    this.#count--;
  }

  /** Refusing the newcomer would let idle sockets keep everyone out, so the host with the most of them loses one. */
  #makeRoom(): void {
    const busiest = [...this.#byHost.values()].reduce((most, next) => (next.size > most.size ? next : most));
    const reason = `Too many connections have not logged in. If they are real clients, raise ${this.#options.key}.maxAwaitingLogin.`;
    this.#turnAway(busiest.keys().next().value!, reason);
  }

  readonly #onTimeUp = (visitor: Visitor): void => {
    this.#turnAway(visitor, `The client did not log in within ${this.#options.handshakeTimeout} ms.`);
  };

  #turnAway(visitor: Visitor, reason: string): void {
    this.leave(visitor);
    visitor.turnAway();
    this.#warn({ peer: visitor.address, reason }, "A client was turned away.");
  }
}
