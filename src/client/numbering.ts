// The client's side of a numbered link, by which it learns what became of messages whose answers were lost.
// Invariant: a name is used at one broker only, so that no other can wrongly say that a number had no effect.

import { randomUUID } from "node:crypto";
import { LinkProperty } from "../amqp/extensions.ts";
import type { Attach } from "../amqp/performatives.ts";
import { numberOf, scalar, type Value } from "../amqp/values.ts";

/** "not-stored" is from a broker that has restarted since. What it was not to store, it may have delivered. */
export type Fate = "took-effect" | "no-effect" | "not-stored" | "unknown";

export class Numbering {
  #name = "";
  #next = 1;
  #isKnown = false;

  /** Whether a broker has answered an attach with this name, so that later ones ask to resume it. */
  get isKnown(): boolean {
    return this.#isKnown;
  }

  take(): number {
    return this.#next++;
  }

  attachProperties(): ReadonlyMap<string, Value> {
    // An attach that went unanswered may have left its name with a broker that is not the next to answer.
    if (!this.#isKnown) this.#name = randomUUID();
    return new Map<string, Value>([
      [LinkProperty.sender, this.#name],
      [LinkProperty.next, scalar("ulong", BigInt(this.#next))],
      [LinkProperty.resume, this.#isKnown],
    ]);
  }

  /** Tells the fate of each number, or returns undefined if the broker that answered cannot. */
  read(answer: Attach): ((number: number) => Fate) | undefined {
    this.#isKnown = true;
    const fateOf = fatesIn(answer);
    const doubtfulBelow = numberOf(answer.properties?.get(LinkProperty.doubtfulBelow)) ?? 0;
    return (
      fateOf && ((number) => (number < doubtfulBelow && fateOf(number) === "no-effect" ? "not-stored" : fateOf(number)))
    );
  }
}

/** Reads the answer to the attach of a numbered link. */
export function fatesIn({ properties }: Attach): ((number: number) => Fate) | undefined {
  const last = numberOf(properties?.get(LinkProperty.last));
  if (last === undefined) return undefined;
  const listed = properties!.get(LinkProperty.gaps);
  const gaps = Array.isArray(listed) ? listed.map((bound) => numberOf(bound) ?? 0) : [];
  const inGap = (number: number): boolean =>
    gaps.some((first, i) => i % 2 === 0 && number >= first && number <= gaps[i + 1]!);
  return (number) => (number > last || inGap(number) ? "no-effect" : "took-effect");
}
