// Decides, from each census, which shards this node is to take and which of its own are to move.

import type { Clock } from "../../base/clock.ts";
import { chooseOwner, isCandidate, objection } from "./choices.ts";
import type { Membership } from "./membership.ts";
import { place } from "./place.ts";
import { holderOf, type ReportingNode, type Shard, type ShardAssignment } from "./records.ts";

/** When every node has given a shard up, they all try again after this. */
const NEXT_ROUND_AFTER_MS = 10_000;

export interface PlacerOptions {
  readonly self: string;
  readonly clock: Clock;
  readonly membership: Membership;
  readonly settings: { readonly failback: boolean; readonly failbackAfter: number };
}

export class Placer {
  readonly #options: PlacerOptions;
  /** Since when each shard has been waiting for something, with no break. */
  #waits = new Map<string, number>();
  #earlierWaits = this.#waits;
  readonly #editing = new Set<string>();

  constructor(options: PlacerOptions) {
    this.#options = options;
  }

  /** Returns the shards to take. */
  review(held: { has(shard: string): boolean }): Shard[] {
    const { self, membership } = this.#options;
    const { census } = membership;
    const me = census.nodes.find(({ incarnation }) => incarnation === membership.incarnation);
    this.#earlierWaits = this.#waits;
    this.#waits = new Map();
    if (me === undefined) return [];
    return census.shards.filter((shard) => {
      const holder = holderOf(shard, census);
      if (held.has(shard.name)) {
        if (holder === me) this.#reviewOwn(shard, me);
        return false;
      }
      if (holder !== undefined) return holder === me;
      const chosen = chooseOwner(shard, census);
      if (chosen === undefined) this.#reviewOrphan(shard, me);
      return chosen === self;
    });
  }

  /** Names the node that is to have it next, if any can. */
  async moveAway(name: string): Promise<void> {
    const { self, membership } = this.#options;
    await place(membership, name, (shard) => {
      const target = chooseOwner(shard, membership.census, self);
      const isMine = shard.placement.holder === membership.incarnation;
      return isMine && target !== undefined ? { ...shard.placement, target } : undefined;
    });
  }

  #reviewOwn(shard: Shard, me: ReportingNode): void {
    const { self, membership, settings } = this.#options;
    const { placement } = shard;
    if (placement.target !== undefined || !placement.isOpen) return;
    const target = chooseOwner(shard, membership.census, self);
    if (target === undefined) return;
    const incarnation = membership.census.nodes.find(({ name }) => name === target)!.incarnation;
    const isFailback =
      settings.failback &&
      target === placement.preferred &&
      this.#hasWaited(`${shard.name} for ${incarnation}`, settings.failbackAfter);
    if (isFailback || objection(me, shard) !== undefined) this.#edit(shard, { ...placement, target });
  }

  #reviewOrphan(shard: Shard, me: ReportingNode): void {
    const { placement } = shard;
    const hasFailedHere = objection(me, shard) === undefined && !isCandidate(me, shard);
    if (hasFailedHere && !placement.isStuck && this.#hasWaited(shard.name, NEXT_ROUND_AFTER_MS)) {
      this.#edit(shard, { ...placement, failedOn: [] });
    }
  }

  #hasWaited(what: string, ms: number): boolean {
    const now = this.#options.clock.elapsed();
    const since = this.#earlierWaits.get(what) ?? now;
    this.#waits.set(what, since);
    return now - since >= ms;
  }

  /** If the shard has changed meanwhile, the next review decides anew. */
  #edit({ name, version }: Shard, placement: ShardAssignment): void {
    if (this.#editing.has(name)) return;
    this.#editing.add(name);
    const edit = (shard: Shard) => (shard.version === version ? placement : undefined);
    void place(this.#options.membership, name, edit).then(() => this.#editing.delete(name));
  }
}
