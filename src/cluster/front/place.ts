// One destination, for as long as links of this node use it: its members, and how each of them stands.

import { addressOf, type Policy } from "../../router/policy.ts";
import type { DestinationKind } from "../../router/shard.ts";
import type { Candidate } from "../distributed/choice.ts";
import type { DestinationPlacement } from "../distributed/membership.ts";

export interface PlaceLink {
  /** For a consumer, the member that it counts for when producers choose. */
  readonly home?: string | undefined;
  /** The members have changed, or how they stand. */
  onPlaceChanged(): void;
  /** For a consumer, whether it would get what is sent to this member. */
  reaches?(shard: string): boolean;
  /** Whether it is to have a subscription on the shard that ends with it. */
  isPassingOn?(shard: string): boolean;
}

/** A transaction or a large message: sends that have been given a member, but are not yet in its queue. */
export interface Work {
  readonly isOpen: boolean;
}

export class Place {
  readonly kind: DestinationKind;
  readonly name: string;
  readonly address: string;
  /** "placed" has a fact in the catalogue. The others follow from the name. */
  readonly scope: "placed" | "everywhere" | "here";
  readonly links = new Set<PlaceLink>();
  placement!: DestinationPlacement;
  policy!: Policy;
  candidates: readonly Candidate[] = [];
  /** The positions of round-robin, which all of a node's clients share. */
  readonly turns = { send: 0, receive: 0 };
  #work: Work[] = [];
  #pruneAt = 0;

  constructor(kind: DestinationKind, name: string, scope: Place["scope"]) {
    this.kind = kind;
    this.name = name;
    this.address = addressOf(kind, name);
    this.scope = scope;
  }

  noteWork(work: Work): void {
    if (this.#work.push(work) > this.#pruneAt) this.#pruneAt = 2 * this.openWork().length + 16;
  }

  openWork(): Work[] {
    this.#work = this.#work.filter(({ isOpen }) => isOpen);
    return [...this.#work];
  }
}
