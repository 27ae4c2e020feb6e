// Walks round the stored routes, and deletes those of this node's members that have neither senders nor messages.

import { WaybillError } from "../../base/errors.ts";
import type { Fact, Space } from "../database/registry.ts";
import type { FrontOptions } from "../front/context.ts";
import { namedBy, type Placements } from "../front/placements.ts";
import { hashedMember } from "./hash.ts";
import { memberOn } from "./membership.ts";
import { runningHolders, type StoredRoute, sizeOfUnit } from "./routes.ts";

const PAGE = 1000;
const REST_MS = 500;

/** What one whole round found of one destination. */
export class RouteCount {
  readonly byShard = new Map<string, number>();
  /** Those that lead elsewhere than the hash does. */
  offHash = 0;
}

export interface Round {
  readonly startedAt: number;
  readonly byAddress: Map<string, RouteCount>;
}

export class RouteSweep {
  last: Round | undefined;
  readonly #options: FrontOptions;
  readonly #placements: Placements;
  readonly #space: Space<StoredRoute>;
  #round: Round | undefined;
  #after: string | undefined;
  #notBefore = 0;

  constructor(options: FrontOptions, placements: Placements, space: Space<StoredRoute>) {
    this.#options = options;
    this.#placements = placements;
    this.#space = space;
  }

  tick(): void {
    const { clock } = this.#options;
    if (clock.elapsed() < this.#notBefore) return;
    this.#notBefore = Number.POSITIVE_INFINITY;
    this.#round ??= { startedAt: clock.elapsed(), byAddress: new Map() };
    const round = this.#round;
    this.#space.list({ after: this.#after, limit: PAGE }, (facts) => {
      this.#notBefore = clock.elapsed() + REST_MS;
      if (facts instanceof WaybillError) return;
      const kept = facts.filter((fact) => !this.#deleteIfSpent(fact));
      // One that is being deleted still counts, as that may lose to a sender.
      for (const { value } of facts) this.#count(round, value);
      this.#after = facts.length < PAGE ? undefined : facts.at(-1)!.key;
      if (this.#after === undefined) {
        this.last = round;
        this.#round = undefined;
      } else if (kept.length < PAGE * 0.9) {
        // It keeps pace with senders whose every message is a new unit.
        this.#notBefore = 0;
        clock.nextTurn(() => this.tick());
      }
    });
  }

  #deleteIfSpent({ key, version, value }: Fact<StoredRoute>): boolean {
    const { view } = this.#options;
    const router = view.local.get(value.shard)?.router;
    const isSpent = router
      ? sizeOfUnit(router, namedBy(value.address), value.unit) === 0
      : !view.shards.has(value.shard) && !this.#isMember(value);
    if (!isSpent || runningHolders(value, view).length > 0) return false;
    const remove = (): void => this.#space.replace(key, version, undefined, () => {});
    // The unit's last acknowledgement must outlast a crash, or its message would come back behind its successors.
    if (router) router.flush(remove);
    else remove();
    return true;
  }

  #isMember({ address, shard }: StoredRoute): boolean {
    const placement = this.#placements.space.peek(address)?.value;
    return placement !== undefined && memberOn(placement, shard) !== undefined;
  }

  #count({ byAddress }: Round, { address, unit, shard }: StoredRoute): void {
    const count = byAddress.get(address) ?? new RouteCount();
    const placement = this.#placements.space.peek(address)?.value;
    byAddress.set(address, count);
    count.byShard.set(shard, (count.byShard.get(shard) ?? 0) + 1);
    if (placement?.routing !== "hash" || memberOn(placement, shard) === undefined) return;
    if (hashedMember(placement.members, unit) !== shard) count.offHash++;
  }
}
