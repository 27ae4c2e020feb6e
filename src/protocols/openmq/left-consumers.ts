// The consumers that a client has closed and that still hold messages, by what a later request may find them under.

import type { Consumer } from "./consumer.ts";

export class LeftConsumers {
  readonly #byLikeness = new Map<string, Set<Consumer>>();
  readonly #bySubscription = new Map<string, Set<Consumer>>();

  add(consumer: Consumer): void {
    for (const [index, key] of this.#entriesOf(consumer)) index.set(key, (index.get(key) ?? new Set()).add(consumer));
  }

  delete(consumer: Consumer): void {
    for (const [index, key] of this.#entriesOf(consumer)) {
      if (index.get(key)?.delete(consumer) && index.get(key)!.size === 0) index.delete(key);
    }
  }

  /** One that can go on as the new consumer. */
  like(likeness: string): Consumer | undefined {
    return this.#byLikeness.get(likeness)?.values().next().value;
  }

  onSubscription(name: string): Consumer[] {
    return [...(this.#bySubscription.get(name) ?? [])];
  }

  #entriesOf({ options: { likeness, subscriptionName, isPrivate } }: Consumer): [Map<string, Set<Consumer>>, string][] {
    const entries: [Map<string, Set<Consumer>>, string][] = [];
    // A private one has given up its link.
    if (!isPrivate) entries.push([this.#byLikeness, likeness]);
    if (subscriptionName !== undefined) entries.push([this.#bySubscription, subscriptionName]);
    return entries;
  }
}
