// Gathers what the choice of a member depends on, for one producer's messages to one destination.

import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Envelope } from "../../message/envelope.ts";
import type { Balancing } from "../../router/shard.ts";
import type { Place, Work } from "../front/place.ts";
import type { Places } from "../front/places.ts";
import type { FrontTransaction } from "../front/transaction.ts";
import { type Candidate, chooseMember, NO_WISH, type Wish } from "./choice.ts";
import { hashedMember } from "./hash.ts";
import { isInForce } from "./membership.ts";
import type { Route, Routes } from "./routes.ts";
import { unitOf } from "./routing-name.ts";

export const DEFAULT_BALANCING: Balancing = {
  serverAffinity: true,
  loadBalancing: true,
  producerBalancing: "per-member",
};

export interface BalancerOptions {
  readonly place: Place;
  readonly places: Places;
  readonly routes: Routes;
  readonly balancing: Balancing;
  readonly defaultUnit: string | undefined;
  /** Called when a route that a message waited for is known. */
  readonly onRouted: Task;
}

export class Balancer {
  /** As the producer finds them, which may be worse than they are for others. */
  candidates: readonly Candidate[] = [];
  readonly #options: BalancerOptions;
  readonly #wish: { -readonly [Key in keyof Wish]: Wish[Key] };
  #pinned: string | undefined;
  /** Of the last choice. */
  #route: Route | undefined;
  #isFree = false;

  constructor(options: BalancerOptions) {
    const { serverAffinity } = options.balancing;
    this.#options = options;
    this.#wish = { ...NO_WISH, operation: "send", serverAffinity };
  }

  /** Undefined while it waits for the unit's route. The choice counts only once `onSent` is called. */
  choose(
    message: Envelope,
    key: string | undefined,
    transaction: FrontTransaction | undefined,
  ): string | WaybillError | undefined {
    const { place, places, balancing } = this.#options;
    const wish = this.#wish;
    const route = this.routeOf(message, key);
    this.#isFree = route === undefined;
    if (route === null) return undefined;
    if (route instanceof WaybillError) return route;
    wish.route = route;
    wish.perNode = balancing.producerBalancing === "per-node";
    wish.bound = transaction?.bound.get(place);
    wish.near = transaction?.node;
    wish.pinned = this.#pinned;
    wish.turn = balancing.loadBalancing ? places.turnOf(place, "send") : places.random();
    return chooseMember(this.candidates, wish)?.shard ?? removed(route!);
  }

  /** The member that the message must go to, undefined if any will do, or null while that is being looked up. */
  routeOf(message: Envelope, key: string | undefined): string | WaybillError | undefined | null {
    const { place, onRouted } = this.#options;
    this.#route = undefined;
    this.#wish.operation = (place.policy.overridePersistent ?? message.durable) ? "send-persistent" : "send";
    if (place.scope !== "placed") return undefined;
    const unit = this.unitOf(message);
    if (unit === undefined && key === undefined) return undefined;
    const way = this.wayOf(unit, key);
    if (typeof way === "string") return way;
    this.#route = way;
    if (way.answer === undefined) way.waiting.add(onRouted);
    return way.answer ?? null;
  }

  unitOf(message: Envelope): string | undefined {
    return unitOf(message, this.#options.defaultUnit ?? this.#options.place.policy.unitOfOrder);
  }

  /**
   * For a message with a unit, the key of a duplicate id, or both. Copies that are on their way at once must meet,
   * so while nodes may differ about the members, a key has a route as a unit does.
   */
  wayOf(unit: string | undefined, key: string | undefined): Route | string {
    const { place, routes } = this.#options;
    const { placement } = place;
    const name = unit ?? key!;
    const isHashed =
      unit === undefined ? isInForce(placement) : placement.routing === "hash" && placement.step === undefined;
    if (isHashed) return hashedMember(placement.members, name);
    return routes.of(place, name, key === undefined ? this.#chooseForUnit : this.#hashUnit);
  }

  /** `work` is what may keep the message out of its queue for a while. */
  onSent(shard: string, transaction: FrontTransaction | undefined, work: Work | undefined): void {
    const { place } = this.#options;
    const route = this.#route;
    if (route !== undefined && work !== undefined && route.work.at(-1) !== work) route.work.push(work);
    if (!this.#isFree) return;
    if (shard !== this.#pinned && shard !== transaction?.bound.get(place)) place.turns.send++;
    if (this.#pins()) this.#pinned = shard;
    if (transaction === undefined) return;
    transaction.bound.set(place, shard);
    transaction.node ??= this.candidates.find((candidate) => candidate.shard === shard)?.node;
  }

  /** A replicated topic's publisher stays even so, since its order would be lost. */
  unpin(): void {
    if (!this.#keepsOrder()) this.#pinned = undefined;
  }

  #pins(): boolean {
    return !this.#options.balancing.loadBalancing || this.#keepsOrder();
  }

  #keepsOrder(): boolean {
    const { kind, policy } = this.#options.place;
    return kind === "topic" && policy.topicPolicy === "replicated";
  }

  readonly #hashUnit = (unit: string): string => hashedMember(this.#options.place.placement.members, unit);

  readonly #chooseForUnit = (unit: string): string => {
    const { place, places } = this.#options;
    const { routing, isRecorded } = place.placement;
    if (routing === "hash" || !isRecorded) return this.#hashUnit(unit);
    const { operation, serverAffinity } = this.#wish;
    const turn = places.turnOf(place, "send");
    place.turns.send++;
    return chooseMember(place.candidates, { ...NO_WISH, operation, serverAffinity, turn })!.shard;
  };
}

function removed(shard: string): WaybillError {
  const message = `The message's unit of order was on the member ${quote(shard)}, which has just been removed. Send it again.`;
  return new WaybillError("CLUSTER_UNAVAILABLE", message);
}
