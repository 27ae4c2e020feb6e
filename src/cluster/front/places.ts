// The destinations that this node's links use, kept up to date with the catalogue, the shards and the other nodes.

import { TEMPORARY_PREFIX } from "../../base/name-pattern.ts";
import { addressOf } from "../../router/policy.ts";
import type { Candidate } from "../distributed/choice.ts";
import { Demand } from "../distributed/demand.ts";
import type { DestinationMember } from "../distributed/membership.ts";
import type { Routes } from "../distributed/routes.ts";
import type { FrontOptions } from "./context.ts";
import { Place, type PlaceLink } from "./place.ts";
import { type Located, metricsTopicOf, namedBy, type Placements } from "./placements.ts";

export class Places {
  readonly #options: FrontOptions;
  readonly #placements: Placements;
  readonly #routes: Routes;
  readonly #demand: Demand;
  readonly #byAddress = new Map<string, Place>();
  /** Those with several members. */
  readonly #spread = new Set<Place>();
  /** Those whose links have gone, and which are kept for their open transactions and their routes. */
  readonly #unused = new Set<Place>();
  #seed: number;

  constructor(options: FrontOptions, placements: Placements, routes: Routes) {
    this.#options = options;
    this.#placements = placements;
    this.#routes = routes;
    this.#demand = new Demand(options, this.#spread, (place) => this.#refresh(place));
    this.#seed = Number.parseInt(options.uniqueName().slice(-8), 16) || 1;
  }

  get(address: string): Place | undefined {
    return this.#byAddress.get(address);
  }

  join({ kind, name, placement }: Located, link: PlaceLink): Place {
    let place = this.#byAddress.get(addressOf(kind, name));
    if (place === undefined) {
      place = new Place(kind, name, this.#placements.scopeOf({ kind, name }));
      place.placement = placement;
      this.#byAddress.set(place.address, place);
      this.#refresh(place);
    }
    this.#unused.delete(place);
    place.links.add(link);
    return place;
  }

  leave(place: Place, link: PlaceLink): void {
    if (!place.links.delete(link)) return;
    if (place.links.size === 0) this.#unused.add(place);
    if (link.home !== undefined) this.onHomeChanged(place);
  }

  passingSubscribersOf(shard: string): number {
    let count = 0;
    for (const { links } of this.#byAddress.values()) for (const link of links) if (link.isPassingOn?.(shard)) count++;
    return count;
  }

  onHomeChanged(place: Place): void {
    if (this.#spread.has(place)) this.#demand.review(place);
  }

  /** The number for the next choice among the members. */
  turnOf(place: Place, operation: keyof Place["turns"]): number {
    return place.policy.balancing === "random" ? this.random() : place.turns[operation];
  }

  /** Xorshift, which is even enough for balancing. */
  random(): number {
    this.#seed ^= this.#seed << 13;
    this.#seed ^= this.#seed >>> 17;
    this.#seed ^= this.#seed << 5;
    return this.#seed >>> 2;
  }

  onFactChanged(address: string): void {
    for (const affected of [address, metricsTopicOf(namedBy(address))]) {
      const place = this.#byAddress.get(affected);
      if (place !== undefined) this.#refresh(place);
    }
  }

  reviewSettings(address: string): void {
    const place = this.#byAddress.get(address);
    if (place !== undefined && this.#spread.has(place)) place.policy = this.#placements.policyOf(place);
  }

  onViewChanged(): void {
    for (const place of [...this.#byAddress.values()]) this.#refresh(place);
  }

  tick(): void {
    for (const place of this.#unused) {
      if (place.openWork().length > 0 || this.#routes.hasAnyFor(place)) continue;
      this.#unused.delete(place);
      this.#spread.delete(place);
      this.#byAddress.delete(place.address);
    }
    this.#demand.publish();
  }

  stop(): void {
    this.#demand.stop();
  }

  #refresh(place: Place): void {
    const placements = this.#placements;
    const found = placements.find(place);
    const isNeeded = place.scope === "placed" && place.links.size > 0 && !place.name.startsWith(TEMPORARY_PREFIX);
    if (isNeeded && (found === undefined || found.absentFrom !== undefined))
      placements.use(place, place.placement, () => {});
    place.placement = found ?? place.placement;
    place.policy = placements.policyOf(place);
    const { members } = place.placement;
    if (members.length > 1 && place.scope === "placed") this.#spread.add(place);
    else this.#spread.delete(place);
    const wanted = this.#demand.of(place);
    place.candidates = members.map((member) => this.#candidateOf(member, wanted.has(member.shard)));
    for (const link of [...place.links]) if (place.links.has(link)) link.onPlaceChanged();
  }

  #candidateOf({ shard, weight, state, paused = [] }: DestinationMember, hasConsumer: boolean): Candidate {
    const { view } = this.#options;
    const info = view.shards.get(shard);
    const running = info?.state === "serving" ? "up" : info?.state === "moving" ? "moving" : "down";
    return {
      shard,
      node: info?.owner,
      weight,
      state: state === "active" ? running : "leaving",
      isLocal: info?.owner === view.self,
      isOnPreferredNode: info?.owner === info?.preferred,
      hasConsumer,
      hasStore: !this.#demand.isFull(shard),
      paused,
    };
  }
}
