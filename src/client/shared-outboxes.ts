// The links for sends that name their destination: one for each, kept while it is in use.

import { addressOf, type Destination, isNamed, requireDestination, terminusOf } from "./destination.ts";
import { closed } from "./failures.ts";
import type { Line } from "./line.ts";
import { MessageOutbox } from "./message-outbox.ts";
import { Temporary } from "./temporary.ts";
import { ignore } from "./waiting.ts";

const MOST_IDLE_LINKS = 100;
/** An open link counts as a producer, and keeps a broker from removing an unused destination. */
const LONGEST_IDLE_MS = 60_000;

export class SharedOutboxes {
  readonly #line: Line;
  readonly #byKey = new Map<string | Temporary, MessageOutbox>();
  #trimAtSize = MOST_IDLE_LINKS;

  constructor(line: Line) {
    this.#line = line;
    line.onTick = (now) => this.#closeIdle(now - LONGEST_IDLE_MS);
  }

  to(given: Destination): MessageOutbox {
    requireDestination(given);
    const destination = isNamed(given) ? given : addressOf(given);
    const isOwnKey = typeof destination === "string" || destination instanceof Temporary;
    const key = isOwnKey ? destination : `\0${terminusOf(destination).capabilities}\0${addressOf(destination)}`;
    let outbox = this.#byKey.get(key);
    if (outbox === undefined) {
      if (this.#byKey.size >= this.#trimAtSize) this.#trim();
      outbox = new MessageOutbox(this.#line, isOwnKey ? destination : { ...destination });
      this.#byKey.set(key, outbox);
    }
    return outbox;
  }

  async emptied(): Promise<void> {
    await Promise.all(Array.from(this.#byKey.values(), (outbox) => outbox.emptied()));
  }

  #trim(): void {
    this.#closeIdle(Number.POSITIVE_INFINITY, MOST_IDLE_LINKS / 2);
    // Busy links cannot be closed, and must not be looked at again for each new one.
    this.#trimAtSize = Math.max(MOST_IDLE_LINKS, 2 * this.#byKey.size);
  }

  #closeIdle(usedBefore: number, keep = 0): void {
    for (const [key, outbox] of this.#byKey) {
      if (this.#byKey.size <= keep) break;
      if (!outbox.isEmpty || outbox.usedAt >= usedBefore) continue;
      this.#byKey.delete(key);
      outbox.end(closed("producer")).catch(ignore);
    }
  }
}
