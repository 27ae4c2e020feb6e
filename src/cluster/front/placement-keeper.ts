// Keeps the catalogue true to this node's shards: forgets destinations that have long ceased to exist, and enters
// any that holds something where the catalogue does not expect it, so that consumers find that.

import type { Task } from "../../base/clock.ts";
import type { Destination } from "../../router/destination.ts";
import type { Reply } from "../../router/shard.ts";
import type { Fact } from "../database/registry.ts";
import { Forgetting } from "../distributed/id-keepers.ts";
import {
  announced,
  type DestinationMember,
  type DestinationPlacement,
  memberOn,
  placedOn,
  withMember,
} from "../distributed/membership.ts";
import type { LocalShard } from "../node/view.ts";
import { gather } from "./calls.ts";
import { type FrontOptions, runningNodes } from "./context.ts";
import { isAbsent, namedBy, type Placements } from "./placements.ts";
import type { SubscriptionKeeper } from "./subscription-keeper.ts";

/** Far longer than a node that still serves can go without hearing of the mark. */
const GRACE_MS = 60_000;
/** Leaves a new one time to be created. */
const UNMARKED_MS = 1000;
const LOOKS_PER_TICK = 250;
const SHORTEST_ROUND_MS = 1000;

/** Of a destination from this node's shards, at one version of its fact. */
interface Absence {
  readonly version: number;
  readonly since: number;
  /** The shards that no longer remember any of its duplicate ids. */
  readonly forgetful: Set<string>;
}

interface Question {
  readonly key: string;
  readonly version: number;
  readonly shard: string;
}

export class PlacementKeeper {
  readonly #options: FrontOptions;
  readonly #placements: Placements;
  readonly #subscriptions: SubscriptionKeeper;
  readonly #onLook: (address: string) => void;
  readonly #absent = new Map<string, Absence>();
  readonly #forgetting = new Forgetting();
  #round: Iterator<void> | undefined;
  #nextRoundAt = 0;

  constructor(
    options: FrontOptions,
    placements: Placements,
    subscriptions: SubscriptionKeeper,
    onLook: (address: string) => void,
  ) {
    this.#options = options;
    this.#placements = placements;
    this.#subscriptions = subscriptions;
    this.#onLook = onLook;
    options.peers.answer<Question>("ids-forgotten", ({ key, version, shard }, reply) => {
      const absence = this.#absent.get(key);
      reply(absence?.version === version && absence.forgetful.has(shard));
    });
  }

  onShardOpened({ name, router }: LocalShard): void {
    for (const destination of router.catalogue.destinations()) this.#adopt(destination, name);
  }

  tick(): void {
    const now = this.#options.clock.elapsed();
    if (this.#round === undefined && now < this.#nextRoundAt) return;
    if (this.#round === undefined) this.#nextRoundAt = now + SHORTEST_ROUND_MS;
    this.#round ??= this.#looks();
    for (let i = 0; i < LOOKS_PER_TICK && this.#round !== undefined; i++) {
      if (this.#round.next().done) this.#round = undefined;
    }
  }

  *#looks(): Generator<void> {
    const { view } = this.#options;
    const { space } = this.#placements;
    for (const fact of space.entries()) {
      if (fact.holder === undefined) this.#review(fact);
      yield this.#onLook(fact.key);
    }
    for (const key of this.#absent.keys()) if (space.peek(key) === undefined) this.#absent.delete(key);
    for (const shard of [...view.local.values()]) {
      for (const destination of shard.router.catalogue.destinations()) {
        if (view.local.get(shard.name) !== shard) break;
        yield this.#adopt(destination, shard.name);
      }
    }
  }

  #review(fact: Fact<DestinationPlacement>): void {
    const { key, version, value } = fact;
    const { view, clock } = this.#options;
    const named = namedBy(key);
    const here = value.members.flatMap(({ shard }) => view.local.get(shard) ?? []);
    const absent = here.filter(({ router }) => router.catalogue.find(named) === undefined).map(({ name }) => name);
    const marked = value.absentFrom ?? [];
    const write = (placement: DestinationPlacement | undefined) =>
      this.#placements.space.replace(key, version, placement, () => {});
    const seen = this.#absent.get(key);
    const absentMs = seen?.version === version ? clock.elapsed() - seen.since : 0;
    if (absent.length === 0) this.#absent.delete(key);
    else if (seen?.version !== version)
      this.#absent.set(key, { version, since: clock.elapsed(), forgetful: new Set() });

    if (here.some(({ name }) => marked.includes(name) && !absent.includes(name))) {
      write({ ...value, absentFrom: undefined });
    } else if (absent.some((shard) => !marked.includes(shard))) {
      if (absentMs >= UNMARKED_MS && value.step === undefined)
        write({ ...value, absentFrom: [...new Set([...marked, ...absent])] });
    } else if (absentMs >= GRACE_MS && isAbsent(value) && value.remembering === undefined) {
      // Placed anew, it might land on a shard that does not know its duplicate ids.
      const { forgetful } = seen!;
      for (const { name, router } of here)
        if (!forgetful.has(name) && this.#forgetting.isOver(router, key, version)) forgetful.add(name);
      if (forgetful.has(value.members[0]!.shard)) this.#ifAllForgot(fact, () => write(undefined));
    }
  }

  #ifAllForgot({ key, version, value }: Fact<DestinationPlacement>, then: Task): void {
    const { view, peers } = this.#options;
    const ask = ({ shard }: DestinationMember, reply: Reply<boolean>): void => {
      const owner = view.shards.get(shard)?.owner;
      if (owner === undefined) reply(false);
      else peers.ask(owner, "ids-forgotten", { key, version, shard } satisfies Question, reply);
    };
    gather(value.members, ask, (answers) => answers.every((answer) => answer === true) && then());
  }

  #adopt(destination: Destination, shard: string): void {
    const { view, logger } = this.#options;
    const placements = this.#placements;
    const known = placements.space.peek(destination.address)?.value;
    if (destination.tenancy !== undefined || (known !== undefined && memberOn(known, shard) !== undefined)) return;
    // A member that has been removed still has its parts of the subscriptions, until their consumers have let go.
    if (known !== undefined) this.#subscriptions.reviewFeedsOf(destination);
    const { kind, queues } = destination;
    // A subscription that the book has not heard of is kept for its subscriber even when it is empty.
    const holdsSomething = queues.some(
      ({ isEmpty, table }) => !isEmpty || (kind === "topic" && table.durable && !known),
    );
    if (!holdsSomething || placements.scopeOf(destination) !== "placed") return;
    placements.change(destination, (placement) => {
      if (placement === undefined) return placedOn([shard], destination.policy);
      if (memberOn(placement, shard) !== undefined) return placement;
      logger.warn(
        { event: "destination.stray-member", destination: destination.address, shard },
        "Messages were found on a shard that is no member. It will drain.",
      );
      const joined = withMember(placement, { shard, weight: 1, state: "draining" });
      return announced({ ...joined, isRecorded: false }, runningNodes(view));
    });
  }
}
