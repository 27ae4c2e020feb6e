// One tenure's share of the link to its node: its handles and calls, which end together, and its window for sends.

import { MIB } from "../../../base/bytes.ts";
import type { Clock } from "../../../base/clock.ts";
import type { ProducerListener, Reply } from "../../../router/shard.ts";
import type { Exchange, Party } from "../wire/exchange.ts";

/** The bytes that may be on their way to one shard, which takes them in only as fast as it can store them. */
const SEND_WINDOW_BYTES = 2 * MIB;

export class LinkShare {
  readonly exchange: Exchange;
  readonly clock: Clock;
  isCut = false;
  bytesOnTheWay = 0;
  readonly waitingForWindow = new Set<ProducerListener>();
  readonly #handles = new Set<number>();

  constructor(exchange: Exchange, clock: Clock) {
    this.exchange = exchange;
    this.clock = clock;
  }

  hasWindow(): boolean {
    return this.bytesOnTheWay < SEND_WINDOW_BYTES;
  }

  onTakenIn(bytes: number): void {
    this.bytesOnTheWay -= bytes;
    if (this.waitingForWindow.size === 0 || !this.hasWindow()) return;
    const listeners = [...this.waitingForWindow];
    this.waitingForWindow.clear();
    for (const listener of listeners) listener.onRelief();
  }

  add(party: Party): number {
    const handle = this.exchange.add(party);
    this.#handles.add(handle);
    return handle;
  }

  remove(handle: number): void {
    this.#handles.delete(handle);
    this.exchange.parties.delete(handle);
  }

  tell<Notice>(handle: number, notice: Notice): void {
    this.exchange.tell(handle, notice);
  }

  ask<Notice, Answer>(handle: number, notice: Notice, reply: Reply<Answer>): void {
    this.exchange.ask(this, handle, notice, reply);
  }

  cut(): void {
    this.isCut = true;
    for (const handle of this.#handles) this.remove(handle);
    this.exchange.forgetCallsOf(this);
  }
}
