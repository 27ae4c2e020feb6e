// The outlets of a producer: its own one, or for an anonymous producer those of the addresses that it has used lately.

import type { Timer } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Address, ProducerListener, Reply, Routing } from "../../router/shard.ts";
import { orFail } from "./calls.ts";
import { type Connection, connectionEnded } from "./connection.ts";
import { DestinationOutlet, type OutletRequest } from "./outlet.ts";
import type { Located } from "./placements.ts";
import type { Outlets } from "./producer.ts";

const IDLE_MS = 5000;
const MOST_OPEN = 10_000;
/** Until a destination has had its say. */
const FIRST_CREDIT = 1000;

export function openOutlet(
  connection: Connection,
  request: OutletRequest,
  listener: ProducerListener,
  reply: Reply<DestinationOutlet>,
): void {
  const open = (located: Located): void => {
    if (connection.isClosed) {
      reply(connectionEnded());
      return;
    }
    const outlet = new DestinationOutlet(connection, located, request, listener);
    outlet.open(request.address, (error) => {
      if (error !== undefined) outlet.close();
      reply(error ?? outlet);
    });
  };
  connection.placements.locate(request.address, undefined, orFail(reply, open));
}

export function ownOutlet(outlet: DestinationOutlet): Outlets {
  return {
    kind: outlet.place.kind,
    wantsReplyTo: outlet.wantsReplyTo,
    for: () => outlet,
    onSending() {},
    soleLeg: () => outlet.sole,
    creditLimit: () => outlet.creditLimit(),
    close: () => outlet.close(),
  };
}

interface Slot {
  readonly address: Address;
  result: DestinationOutlet | WaybillError | undefined;
}

export class AnonymousOutlets implements Outlets {
  readonly kind = undefined;
  /** It cannot know beforehand which of its messages will leave for another site. */
  readonly wantsReplyTo = true;
  readonly #connection: Connection;
  readonly #request: Omit<OutletRequest, "address">;
  readonly #listener: ProducerListener;
  /** By name, oldest first. A name may stand for several addresses. */
  readonly #slots = new Map<string, Slot[]>();
  /** Those that it has sent to since it was last allowed more. */
  readonly #recent = new Set<DestinationOutlet>();
  #last: DestinationOutlet | undefined;
  #timer: Timer | undefined;

  constructor(connection: Connection, request: Omit<OutletRequest, "address">, listener: ProducerListener) {
    this.#connection = connection;
    this.#request = request;
    this.#listener = listener;
  }

  for(routing: Routing | undefined): DestinationOutlet | WaybillError | undefined {
    const address = routing!.to!;
    for (const slot of this.#slots.get(address.name) ?? []) if (isSame(slot.address, address)) return slot.result;
    return this.#open(address).result;
  }

  onSending(outlet: DestinationOutlet): void {
    if (outlet !== this.#last) outlet.unpin();
    this.#last = outlet;
    this.#recent.add(outlet);
  }

  soleLeg(): undefined {
    return undefined;
  }

  creditLimit(): number {
    let limit = this.#recent.size === 0 ? FIRST_CREDIT : Number.POSITIVE_INFINITY;
    for (const outlet of this.#recent) limit = Math.min(limit, outlet.creditLimit());
    if (limit > 0) this.#recent.clear();
    return limit;
  }

  close(): void {
    this.#timer?.cancel();
    for (const slot of [...this.#slots.values()].flat()) this.#drop(slot);
  }

  #open(address: Address): Slot {
    const { hold } = this.#connection;
    const slot: Slot = { address, result: undefined };
    const listener: ProducerListener = {
      onOutcome: (token, error) => this.#listener.onOutcome(token, error),
      onRelief: () => this.#listener.onRelief(),
      onClosed: () => {
        this.#drop(slot);
        hold.resume();
        this.#listener.onRelief();
      },
    };
    if (this.#slots.size >= MOST_OPEN) this.#dropWhere((_, place) => place < MOST_OPEN / 10);
    this.#slots.set(address.name, [...(this.#slots.get(address.name) ?? []), slot]);
    this.#timer ??= this.#connection.options.clock.after(IDLE_MS, this.#dropIdle);
    openOutlet(this.#connection, { ...this.#request, address }, listener, (result) => {
      slot.result = result;
      hold.resume();
      // A refusal holds for the messages that waited for it. Later ones ask again.
      if (result instanceof WaybillError || !this.#slots.get(address.name)?.includes(slot)) this.#drop(slot);
    });
    return slot;
  }

  readonly #dropIdle = (): void => {
    this.#dropWhere((outlet) => {
      const isIdle = !outlet.isUsed;
      outlet.isUsed = false;
      return isIdle;
    });
    this.#timer = this.#slots.size > 0 ? this.#connection.options.clock.after(IDLE_MS, this.#dropIdle) : undefined;
  };

  /** One that the sender is waiting for, or is in the middle of a message to, stays. */
  #dropWhere(isUnwanted: (outlet: DestinationOutlet, place: number) => boolean): void {
    for (const [place, slot] of [...this.#slots.values()].flat().entries()) {
      const outlet = slot.result;
      if (!(outlet instanceof DestinationOutlet) || !isUnwanted(outlet, place) || outlet.isCarrying) continue;
      if (!this.#recent.has(outlet) || outlet.creditLimit() > 0) this.#drop(slot);
    }
  }

  #drop(slot: Slot): void {
    const { name } = slot.address;
    const others = this.#slots.get(name)?.filter((other) => other !== slot) ?? [];
    if (others.length > 0) this.#slots.set(name, others);
    else this.#slots.delete(name);
    if (!(slot.result instanceof DestinationOutlet)) return;
    this.#recent.delete(slot.result);
    slot.result.close();
  }
}

function isSame(a: Address, b: Address): boolean {
  if (a === b) return true;
  return a.kind === b.kind && a.member === b.member && JSON.stringify(a.barred) === JSON.stringify(b.barred);
}
