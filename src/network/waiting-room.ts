// The connections of one listener that have not logged in. They are bounded in time and in number.

import type { Logger } from "../base/logger.ts";

/** Longer than an honest login takes, so that clients at a full service do not keep pushing each other out. */
const LOITERING_MS = 2000;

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
  readonly #byHost = new Map<string, Map<Visitor, { timer: NodeJS.Timeout; since: number }>>();
  #count = 0;

  constructor(options: WaitingRoomOptions, warn: Logger["warn"]) {
    this.#options = options;
    this.#warn = warn;
  }

  enter(visitor: Visitor): void {
    if (this.#count >= this.#options.maxAwaitingLogin) this.#makeRoom();
    const visitors = this.#byHost.get(visitor.host) ?? new Map();
    const timer = setTimeout(this.#onTimeUp, this.#options.handshakeTimeout, visitor);
    visitors.set(visitor, { timer, since: performance.now() });
    this.#byHost.set(visitor.host, visitors);
    this.#count++;
  }

  leave(visitor: Visitor): void {
    const visitors = this.#byHost.get(visitor.host);
    clearTimeout(visitors?.get(visitor)?.timer);
    if (!visitors?.delete(visitor)) return;
    if (visitors.size === 0) this.#byHost.delete(visitor.host);
    this.#count--;
  }

  /** For a service at its connection limit, which idle sockets could otherwise fill. Returns whether one has gone. */
  dropLoiterer(): boolean {
    if (this.#count === 0) return false;
    const [visitor, { since }] = this.#oldestOfBusiestHost();
    if (performance.now() - since < LOITERING_MS) return false;
    this.#turnAway(visitor, `The client had not logged in, and ${this.#options.key}.maxConnections was reached.`);
    return true;
  }

  /** Refusing the newcomer would let idle sockets keep everyone out, so the host with the most of them loses one. */
  #makeRoom(): void {
    const reason = `Too many connections have not logged in. If they are real clients, raise ${this.#options.key}.maxAwaitingLogin.`;
    this.#turnAway(this.#oldestOfBusiestHost()[0], reason);
  }

  #oldestOfBusiestHost() {
    const busiest = [...this.#byHost.values()].reduce((most, next) => (next.size > most.size ? next : most));
    return busiest.entries().next().value!;
  }

  readonly #onTimeUp = (visitor: Visitor): void => {
    this.#turnAway(visitor, `The client did not log in within ${this.#options.handshakeTimeout} ms.`);
  };

  #turnAway(visitor: Visitor, reason: string): void {
    this.leave(visitor);
    visitor.turnAway();
    this.#warn({ event: "client.turned-away", peer: visitor.address, reason }, "A client was turned away.");
  }
}
