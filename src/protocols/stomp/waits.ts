// Which of a broker's STOMP clients wait for room, and where. One that waits is not read, and so neither are its ACKs.
// Clients that each hold messages of the destination which the next is waiting for would therefore wait for good.

export interface Waiter {
  /** The destinations whose messages it has yet to acknowledge. */
  heldDestinations(): Iterable<string>;
}

export class Waits {
  readonly #byDestination = new Map<string, Set<Waiter>>();

  add(waiter: Waiter, destination: string): void {
    if (!this.#byDestination.get(destination)?.add(waiter)) this.#byDestination.set(destination, new Set([waiter]));
  }

  delete(waiter: Waiter, destination: string): void {
    const waiters = this.#byDestination.get(destination);
    if (waiters?.delete(waiter) && waiters.size === 0) this.#byDestination.delete(destination);
  }

  /** Whether room in the destination hangs on the waiter's own ACKs, directly or through others who wait. */
  wouldWaitForItself(waiter: Waiter, destination: string): boolean {
    // Both grow while they are walked.
    const heldUp = new Set([waiter]);
    const seen = new Set<string>();
    for (const each of heldUp) {
      for (const held of each.heldDestinations()) {
        if (held === destination) return true;
        if (!seen.has(held)) for (const next of this.#byDestination.get(held) ?? []) heldUp.add(next);
        seen.add(held);
      }
    }
    return false;
  }
}
