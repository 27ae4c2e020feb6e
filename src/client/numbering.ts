// The client's side of a numbered link, by which it learns what became of messages whose answers were lost.
// Invariant: a name is used at one broker only, so that no other can wrongly say that a number had no effect.

import { randomUUID } from "node:crypto";
import { LinkProperty } from "../amqp/extensions.ts";
import type { Attach } from "../amqp/performatives.ts";
import { numberOf, scalar, type Value } from "../amqp/values.ts";

export type Fate = "took-effect" | "no-effect" | "unknown";

export class Numbering {
  readonly #name = randomUUID();
  #next = 1;
  #asked = 0;
  #answered = 0;

  /** Whether the name has been given in more than one attach. */
  get isReused(): boolean {
    return this.#asked > 1;
  }

  take(): number {
    return this.#next++;
  }

  attachProperties(): ReadonlyMap<string, Value> {
    this.#asked++;
    return new Map<string, Value>([
      [LinkProperty.sender, this.#name],
      [LinkProperty.next, scalar("ulong", BigInt(this.#next))],
    ]);
  }

  /** Tells the fate of each number, or returns undefined if the broker that answered cannot. */
  read({ properties }: Attach): ((number: number) => Fate) | undefined {
    const last = numberOf(properties?.get(LinkProperty.last));
    // After an attach that went unanswered, a broker may know the name from that attach alone.
    const mayBeStranger = ++this.#answered < this.#asked && last === 0;
    if (last === undefined || mayBeStranger) return undefined;
    const listed = properties!.get(LinkProperty.gaps);
    const gaps = Array.isArray(listed) ? listed.map((bound) => numberOf(bound) ?? 0) : [];
    const inGap = (number: number): boolean =>
      gaps.some((first, i) => i % 2 === 0 && number >= first && number <= gaps[i + 1]!);
    return (number) => (number > last || inGap(number) ? "no-effect" : "took-effect");
  }
}
