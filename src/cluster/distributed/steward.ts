// One node's part in changing members: it steers the members on its own shards towards what is wanted of them, and
// answers each step of a change once that is safe. Only a shard's owner steers, so unlike settings cannot quarrel.

import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { purge } from "../../router/control.ts";
import type { Destination } from "../../router/destination.ts";
import { addressOf, type Pause } from "../../router/policy.ts";
import type { Router } from "../../router/router.ts";
import { allOf, firstError, gather } from "../front/calls.ts";
import { type FrontOptions, runningNodes } from "../front/context.ts";
import type { Work } from "../front/place.ts";
import { type Named, namedBy, type Placements } from "../front/placements.ts";
import type { Places } from "../front/places.ts";
import type { SubscriptionKeeper } from "../front/subscription-keeper.ts";
import { Forgetting } from "./id-keepers.ts";
import {
  announced,
  answered,
  type DestinationMember,
  type DestinationPlacement,
  isInForce,
  memberOn,
  retired,
  settled,
  steered,
  wantedOn,
  withIdsForgotten,
} from "./membership.ts";
import { RouteCount, RouteSweep } from "./route-sweep.ts";
import { type Routes, routeKey } from "./routes.ts";

const PAUSES: readonly Pause[] = ["production", "insertion", "consumption"];
const CLAIMS_AT_ONCE = 1000;
/** A node that has not been heard of for this long is not new, but has been removed. */
const UNKNOWN_NODE_MS = 10_000;

export interface StewardParts {
  readonly placements: Placements;
  readonly places: Places;
  readonly routes: Routes;
  readonly subscriptions: SubscriptionKeeper;
}

/** What this node has done about the step that a destination is at. */
interface Progress {
  readonly step: string;
  readonly seenAt: number;
  /** What was under way when the step was first seen. */
  readonly work: readonly Work[];
  /** What is being worked on, and so is not to be begun again. */
  readonly tasks: Set<unknown>;
}

export class Steward {
  readonly #sweep: RouteSweep;
  readonly #options: FrontOptions;
  readonly #parts: StewardParts;
  /** The destinations that have several members, or a change under way. */
  readonly #watched = new Map<string, Progress>();
  /** Those with a write on its way, which a second look would only repeat. */
  readonly #writing = new Set<string>();
  readonly #forgetting = new Forgetting();

  constructor(options: FrontOptions, parts: StewardParts) {
    this.#options = options;
    this.#parts = parts;
    this.#sweep = new RouteSweep(options, parts.placements, parts.routes.space);
  }

  /** A member's pauses hold from its first moment. */
  onShardOpened(): void {
    for (const { key, value } of this.#parts.placements.space.entries())
      if (value.members.some(({ paused }) => paused)) this.look(key);
  }

  tick(): void {
    const { space } = this.#parts.placements;
    if (this.#watched.size > 0 || this.#sweep.last?.byAddress.size !== 0) this.#sweep.tick();
    for (const address of [...this.#watched.keys()]) {
      const { step, members = [] } = space.peek(address)?.value ?? {};
      if (step !== undefined || members.some(({ state }) => state !== "active")) this.look(address);
    }
  }

  /** The one member, or none, that there is of most destinations costs little here. */
  look(address: string): void {
    const { view } = this.#options;
    const { placements } = this.#parts;
    const named = namedBy(address);
    const fact = placements.space.peek(address);
    if (fact === undefined || fact.holder !== undefined) return void this.#watched.delete(address);
    const placement = fact.value;
    const isPlain = placement.members.length === 1 && placement.step === undefined;
    if (isPlain) this.#watched.delete(address);
    const progress = isPlain ? undefined : this.#progressOf(address, placement);
    for (const { name, router } of view.local.values()) {
      const member = memberOn(placement, name);
      const destination = router.catalogue.find(named);
      if (member !== undefined && destination !== undefined && (!isPlain || member.paused))
        applyPauses(destination, member);
      if (progress !== undefined && member?.state === "draining") this.#drain(named, placement, name, router, progress);
    }
    if (progress !== undefined) this.#answer(address, placement, progress);
    if (placement.absentFrom === undefined) this.#change(named, (now) => this.#steer(named, now));
    if (placement.remembering !== undefined) this.#change(named, (now) => this.#forgetIds(address, now));
  }

  #forgetIds(address: string, placement: DestinationPlacement): DestinationPlacement {
    for (const { name, router } of this.#options.view.local.values()) {
      if (!placement.remembering?.includes(name) || memberOn(placement, name) !== undefined) continue;
      if (this.#forgetting.isOver(router, address, placement.change ?? 0)) return withIdsForgotten(placement, name);
    }
    return placement;
  }

  #progressOf(address: string, placement: DestinationPlacement): Progress {
    const step = stepOf(placement);
    const known = this.#watched.get(address);
    if (known?.step === step) return known;
    const place = this.#parts.places.get(address);
    const routes = place === undefined ? [] : this.#parts.routes.undecided(place);
    const work = [...(place?.openWork() ?? []), ...routes];
    const progress = {
      step,
      seenAt: this.#options.clock.elapsed(),
      work,
      tasks: new Set(),
    };
    this.#watched.set(address, progress);
    return progress;
  }

  #steer(named: Named, placement: DestinationPlacement): DestinationPlacement {
    const { view } = this.#options;
    const nodes = runningNodes(view);
    let next = placement;
    for (const { name, router } of view.local.values()) {
      const policy = router.catalogue.policyOf(named.kind, named.name);
      next = steered(next, name, wantedOn(next, policy, name), nodes);
      if (name !== next.members[0]!.shard || next.routing === policy.unitRouting) continue;
      next = { ...next, routing: policy.unitRouting };
      if (next.members.length > 1) next = announced(next, nodes);
    }
    return next;
  }

  #answer(address: string, placement: DestinationPlacement, progress: Progress): void {
    const { view } = this.#options;
    const named = namedBy(address);
    const { step, waitsFor = [], members } = placement;
    const { tasks } = progress;
    const strike = (names: readonly string[], task: string): void =>
      this.#parts.placements.change(
        named,
        (now) => (now && stepOf(now) === progress.step ? answered(now, names, runningNodes(view)) : now),
        () => tasks.delete(task),
      );
    const begin = (task: string): boolean => tasks.size < tasks.add(task).size;
    const strikeGone = (isGone: (name: string) => boolean): void => {
      if (waitsFor.some(isGone) && begin("gone")) strike(waitsFor.filter(isGone), "gone");
    };

    if (step === "settling") {
      const isSettled = view.local.has(members[0]!.shard) && this.#routesSince(address, progress)?.offHash === 0;
      if (isSettled) this.#change(named, (now) => (stepOf(now) === progress.step ? settled(now) : now));
    } else if (step === "recording") {
      for (const { name, epoch, router } of view.local.values()) {
        // A router that stops answers nothing more, so each opening has its own try.
        const task = `record ${name} ${epoch}`;
        if (!waitsFor.includes(name) || !begin(task)) continue;
        this.#record(address, name, router, (isDone) => (isDone ? strike([name], task) : tasks.delete(task)));
      }
      strikeGone((shard) => memberOn(placement, shard) === undefined);
    } else if (step !== undefined) {
      const unknown = this.#options.clock.elapsed() - progress.seenAt > UNKNOWN_NODE_MS ? "down" : "new";
      strikeGone((node) => (view.nodes.get(node)?.state ?? unknown) === "down");
      if (!waitsFor.includes(view.self) || !this.#isReady(address, placement, progress) || !begin("self")) return;
      // What was sent under the earlier step is in its queue before the next begins.
      const arrived = ({ shard }: DestinationMember, done: Task) => this.#options.reach.whenArrived(shard, done);
      allOf(members, arrived, () => strike([view.self], "self"));
    }
  }

  #isReady(address: string, { members }: DestinationPlacement, { work }: Progress): boolean {
    const links = [...(this.#parts.places.get(address)?.links ?? [])];
    const joining = members.filter(({ state }) => state === "joining");
    return (
      !work.some(({ isOpen }) => isOpen) &&
      joining.every(({ shard }) => links.every((link) => link.reaches?.(shard) ?? true))
    );
  }

  #record(address: string, shard: string, router: Router, done: (isDone: boolean) => void): void {
    const { registry } = this.#options;
    const queues = router.catalogue.find(namedBy(address))?.queues ?? [];
    // Which units a prepared transaction adds to is known only once it is decided.
    if (queues.some((queue) => router.transactions.hasPreparedSends(queue))) {
      done(false);
      return;
    }
    const units = [...new Set(queues.flatMap(({ backlog }) => backlog.units.names()))];
    const claim = (unit: string, reply: (result: unknown) => void): void =>
      this.#parts.routes.space.claim(routeKey(address, unit), { address, unit, shard, holders: [] }, reply);
    const proceed = (result: unknown): void => {
      if (result instanceof WaybillError) {
        done(false);
        return;
      }
      if (units.length > 0) {
        gather(units.splice(-CLAIMS_AT_ONCE), claim, (all) => proceed(firstError(all)));
        return;
      }
      this.#parts.subscriptions.reviewTopic(namedBy(address));
      router.flush(() => done(true));
    };
    registry.catchUp(proceed);
  }

  #drain(named: Named, placement: DestinationPlacement, shard: string, router: Router, progress: Progress): void {
    const wanted = wantedOn(placement, router.catalogue.policyOf(named.kind, named.name), shard);
    if (!isInForce(placement) || (wanted !== "remove" && wanted !== "discard")) return;
    const destination = router.catalogue.find(named);
    const queues = destination?.queues ?? [];
    if (wanted === "discard" && !progress.tasks.has(router) && queues.some(({ isEmpty }) => !isEmpty)) {
      progress.tasks.add(router);
      void purge(router.clock, queues).then(() => progress.tasks.delete(router));
    }
    const isEmpty = () => queues.every(({ isEmpty }) => isEmpty);
    const routes = this.#routesSince(addressOf(named.kind, named.name), progress);
    if (!isEmpty() || routes === undefined || routes.byShard.has(shard)) return;
    router.flush(() =>
      this.#change(named, (now) => {
        if (stepOf(now) !== progress.step || memberOn(now, shard) === undefined || !isEmpty()) return now;
        this.#options.logger.info(
          { event: "destination.member-drained", destination: named.name, shard },
          "A member has drained, and is being removed.",
        );
        return retired(now, shard);
      }),
    );
  }

  /** Undefined until a whole round has been made since the step began. */
  #routesSince(address: string, { seenAt }: Progress): RouteCount | undefined {
    const { last } = this.#sweep;
    return last === undefined || last.startedAt <= seenAt
      ? undefined
      : (last.byAddress.get(address) ?? new RouteCount());
  }

  #change(named: Named, change: (placement: DestinationPlacement) => DestinationPlacement): void {
    const address = addressOf(named.kind, named.name);
    if (this.#writing.has(address)) return;
    this.#writing.add(address);
    this.#parts.placements.change(
      named,
      (now) => now && change(now),
      () => this.#writing.delete(address),
    );
  }
}

function stepOf({ change, step }: DestinationPlacement): string {
  return `${change} ${step}`;
}

function applyPauses(destination: Destination, { paused = [] }: DestinationMember): void {
  for (const what of PAUSES) {
    const isWanted = paused.includes(what) || destination.policy.paused.includes(what);
    if (destination.paused.has(what) !== isWanted) destination.setPaused(what, isWanted);
  }
}
