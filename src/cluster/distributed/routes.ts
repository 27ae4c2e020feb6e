// The stored routes of units of order, as a sending node uses them.
// Invariant: a node sends by a route only while it is listed as a holder, and a route is changed or deleted only while
// it has no holder and its member has none of the unit's messages.

import { hash } from "node:crypto";
import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Router } from "../../router/router.ts";
import type { Fact, Space } from "../database/registry.ts";
import { update } from "../front/calls.ts";
import type { FrontOptions } from "../front/context.ts";
import type { Place, Work } from "../front/place.ts";
import { type Named, namedBy } from "../front/placements.ts";
import { type ClusterView, ownIncarnation } from "../node/view.ts";
import { memberOn } from "./membership.ts";

const IDLE_MS = 5000;
/** All nodes let go of a draining member's units at the same beats, so that a busy unit gets its chance to move. */
const BEAT_MS = 2000;
const LOOK_AGAIN_MS = 50;
const MOST_LOOKS = 10;
const RETRY_MS = 1000;
const LEASE_PATIENCE_MS = 30_000;

export interface StoredRoute {
  readonly address: string;
  readonly unit: string;
  readonly shard: string;
  /** The incarnations of the nodes that are using it. */
  readonly holders: readonly number[];
}

export class Route implements Work {
  /** Undefined while it is being taken or let go. */
  answer: string | WaybillError | undefined;
  isUsed = true;
  usedAt = 0;
  fact: Fact<StoredRoute> | undefined;
  /** This node's incarnation when it took the route. */
  holder = 0;
  readonly waiting = new Set<Task>();
  work: Work[] = [];
  #wasAnswered = false;

  get isOpen(): boolean {
    return !this.#wasAnswered;
  }

  settle(answer: Route["answer"]): void {
    this.answer = answer;
    this.#wasAnswered = true;
    for (const task of [...this.waiting]) if (this.waiting.delete(task)) task();
  }
}

export function routeKey(address: string, unit: string): string {
  return hash("sha256", `${address}\0${unit}`, "base64url");
}

/** One that this node has not heard of yet counts as running. */
export function runningHolders({ holders }: StoredRoute, view: ClusterView): number[] {
  const nodes = [...view.nodes.values()];
  return holders.filter(
    (holder) =>
      nodes.some(({ incarnation, state }) => incarnation === holder && state !== "down") ||
      nodes.every(({ incarnation }) => incarnation < holder),
  );
}

/** How many of the unit's messages the shard has. A prepared transaction may hold any. */
export function sizeOfUnit(router: Router, named: Named, unit: string): number {
  let size = 0;
  for (const queue of router.catalogue.find(named)?.queues ?? []) {
    size += queue.backlog.units.sizeOf(unit) + (router.transactions.hasPreparedSends(queue) ? 1 : 0);
  }
  return size;
}

export class Routes {
  readonly space: Space<StoredRoute>;
  readonly #options: FrontOptions;
  readonly #byPlace = new Map<Place, Map<string, Route>>();
  #incarnation: number | undefined;
  #beat = 0;
  /** Stands for every route while there is no lease, since the other nodes may then have deleted or changed them. */
  readonly #unleased = new Route();
  #leasedAt = 0;

  constructor(options: FrontOptions) {
    this.#options = options;
    this.space = options.registry.space("routes");
    options.peers.answer<StoredRoute>("unit-size", ({ address, unit, shard }, reply) => {
      const router = options.view.local.get(shard)?.router;
      if (router === undefined) return reply(null);
      const size = sizeOfUnit(router, namedBy(address), unit);
      router.flush(() => reply(size));
    });
  }

  /** Begins to take it if need be. `choose` gives the member for a unit that has none. */
  of(place: Place, unit: string, choose: (unit: string) => string): Route {
    if (!this.#options.view.hasLease) return this.#unleased;
    let routes = this.#byPlace.get(place);
    if (routes === undefined) {
      routes = new Map();
      this.#byPlace.set(place, routes);
    }
    let route = routes.get(unit);
    if (route === undefined) {
      route = new Route();
      routes.set(unit, route);
      this.#take(place, unit, route, choose);
    }
    route.isUsed = true;
    return route;
  }

  /** Its place must then be kept, or a second one would take routes that the first lets go of. */
  hasAnyFor(place: Place): boolean {
    return this.#byPlace.has(place);
  }

  /** Those that are being taken, perhaps by the members as they were. */
  undecided(place: Place): Route[] {
    return [...(this.#byPlace.get(place)?.values() ?? [])].filter(({ isOpen }) => isOpen);
  }

  /** A node that was taken for failed has lost its hold on them all. */
  onViewChanged(): void {
    const incarnation = ownIncarnation(this.#options.view);
    if (incarnation !== this.#incarnation) this.#byPlace.clear();
    this.#incarnation = incarnation;
  }

  tick(): void {
    const { clock, view } = this.#options;
    const now = clock.elapsed();
    const beat = Math.floor(clock.now() / BEAT_MS);
    const isBeat = beat !== this.#beat;
    this.#beat = beat;
    if (view.hasLease) this.#leasedAt = now;
    this.#unleased.settle(now - this.#leasedAt < LEASE_PATIENCE_MS ? undefined : withoutLease(view.self));
    for (const [place, routes] of this.#byPlace) {
      const unwanted = new Map<string, string[]>();
      for (const [unit, route] of routes) {
        if (route.isUsed) route.usedAt = now;
        route.isUsed = false;
        const { answer } = route;
        if (route.work.length > 0) route.work = route.work.filter(({ isOpen }) => isOpen);
        if (answer === undefined || route.work.length > 0) continue;
        const shard = answer instanceof WaybillError ? "" : answer;
        if (shard !== "" && now - route.usedAt < IDLE_MS && !(isBeat && isDraining(place, shard))) continue;
        route.answer = undefined;
        if (!unwanted.get(shard)?.push(unit)) unwanted.set(shard, [unit]);
      }
      for (const [shard, units] of unwanted) {
        const letGo = (): void => {
          for (const unit of units) this.#letGo(place, unit, routes);
        };
        // What has been sent by a route must be in its queue before anyone may find that empty.
        if (shard === "") letGo();
        else this.#options.reach.whenArrived(shard, letGo);
      }
      if (routes.size === 0) this.#byPlace.delete(place);
    }
  }

  #take(place: Place, unit: string, route: Route, choose: (unit: string) => string): void {
    const { view, clock, peers } = this.#options;
    const { address } = place;
    const key = routeKey(address, unit);
    const self = ownIncarnation(view);
    route.holder = self;
    const others = (stored: StoredRoute) => runningHolders(stored, view).filter((holder) => holder !== self);
    let looks = 0;
    let lastSize = Number.POSITIVE_INFINITY;

    const onWritten = (written: { isDone: boolean; fact: Fact<StoredRoute> | undefined } | WaybillError): void => {
      if (written instanceof WaybillError) {
        route.settle(written);
        return;
      }
      route.fact = written.fact;
      const shard = written.isDone ? written.fact!.value.shard : undefined;
      // The member may have been removed while the write was on its way.
      if (shard !== undefined && memberOn(place.placement, shard) !== undefined) route.settle(shard);
      else consider(written.fact);
    };
    const write = (fact: Fact<StoredRoute>, shard: string): void =>
      this.space.replace(
        key,
        fact.version,
        { address, unit, shard, holders: [...others(fact.value), self] },
        onWritten,
      );
    const consider = (fact: Fact<StoredRoute> | undefined | WaybillError): void => {
      if (fact instanceof WaybillError) {
        route.settle(fact);
        return;
      }
      if (fact === undefined) {
        this.space.claim(key, { address, unit, shard: choose(unit), holders: [self] }, onWritten);
        return;
      }
      const { shard } = fact.value;
      const owner = view.shards.get(shard)?.owner;
      if (memberOn(place.placement, shard) === undefined) {
        this.#ifGone(place, shard, route, (isGone) => write(fact, isGone ? choose(unit) : shard));
        return;
      }
      if (!isDraining(place, shard) || owner === undefined || ++looks > MOST_LOOKS) {
        write(fact, shard);
        return;
      }
      const lookAgain = () => clock.after(LOOK_AGAIN_MS, () => this.space.read(key, consider));
      if (others(fact.value).length > 0) return void lookAgain();
      // It waits only for as long as consumers are emptying the unit.
      peers.ask<number | null>(owner, "unit-size", fact.value, (size) => {
        if (size === 0) return write(fact, choose(unit));
        if (typeof size !== "number" || size >= lastSize) return write(fact, shard);
        lastSize = size;
        lookAgain();
      });
    };
    consider(undefined);
  }

  /** A shard that is no member here may be one that another node has heard of first. */
  #ifGone(place: Place, shard: string, route: Route, proceed: (isGone: boolean) => void): void {
    this.#options.registry.catchUp((error) =>
      error === undefined ? proceed(memberOn(place.placement, shard) === undefined) : route.settle(error),
    );
  }

  #letGo(place: Place, unit: string, routes: Map<string, Route>): void {
    const { clock } = this.#options;
    const route = routes.get(unit)!;
    const key = routeKey(place.address, unit);
    const self = route.holder;
    const withoutSelf = (stored: StoredRoute | undefined) =>
      stored?.holders.includes(self)
        ? { ...stored, holders: stored.holders.filter((holder) => holder !== self) }
        : stored;
    const done = (result: unknown): void => {
      if (result instanceof WaybillError) return void clock.after(RETRY_MS, readFirst);
      routes.delete(unit);
      route.settle(undefined);
    };
    const readFirst = (): void =>
      this.space.read(key, (fact) =>
        fact instanceof WaybillError ? done(fact) : update(this.space, key, fact, withoutSelf, done),
      );
    if (route.fact?.value.holders.includes(self)) update(this.space, key, route.fact, withoutSelf, done);
    else readFirst();
  }
}

function isDraining({ placement }: Place, shard: string): boolean {
  return (memberOn(placement, shard)?.state ?? "draining") === "draining";
}

function withoutLease(node: string): WaybillError {
  const problem = `The node ${quote(node)} is cut off from the database, which has the routes of units of order.`;
  return new WaybillError("CLUSTER_UNAVAILABLE", `${problem} Send it again later, or through another node.`);
}
