// Keeps the catalogue true to this node's shards: forgets destinations that have long ceased to exist, and enters
// any that holds something where the catalogue does not expect it, so that consumers find that.

import type { Destination } from "../../router/destination.ts";
import type { Fact } from "../database/registry.ts";
import { Forgetting } from "../distributed/id-keepers.ts";
import { announced, memberOn, type Placement, placedOn, withMember } from "../distributed/membership.ts";
import type { LocalShard } from "../node/view.ts";
import { type FrontOptions, runningNodes } from "./context.ts";
import { isAbsent, namedBy, type Placements } from "./placements.ts";
import type { SubscriptionKeeper } from "./subscription-keeper.ts";

/** Far longer than a node that still serves can go without hearing of the mark. */
const GRACE_MS = 60_000;
/** Leaves a new one time to be created. */
const UNMARKED_MS = 1000;
const LOOKS_PER_TICK = 250;
const SHORTEST_ROUND_MS = 1000;

export class PlacementKeeper {
  readonly #options: FrontOptions;
  readonly #placements: Placements;
  readonly #subscriptions: SubscriptionKeeper;
  readonly #onLook: (address: string) => void;
  /** When each fact was first seen to be absent here, at its present version. */
  readonly #absent = new Map<string, { readonly version: number; readonly since: number }>();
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

  #review({ key, version, value }: Fact<Placement>): void {
    const { view, clock } = this.#options;
    const named = namedBy(key);
    const here = value.members.flatMap(({ shard }) => view.local.get(shard) ?? []);
    const absent = here.filter(({ router }) => router.catalogue.find(named) === undefined).map(({ name }) => name);
    const marked = value.absentFrom ?? [];
    const write = (placement: Placement | undefined) =>
      this.#placements.space.replace(key, version, placement, () => {});
    const seen = this.#absent.get(key);
    const absentMs = seen?.version === version ? clock.elapsed() - seen.since : 0;
    if (absent.length === 0) this.#absent.delete(key);
    else if (seen?.version !== version) this.#absent.set(key, { version, since: clock.elapsed() });

    if (here.some(({ name }) => marked.includes(name) && !absent.includes(name))) {
      write({ ...value, absentFrom: undefined });
    } else if (absent.some((shard) => !marked.includes(shard))) {
      if (absentMs >= UNMARKED_MS && value.step === undefined)
        write({ ...value, absentFrom: [...new Set([...marked, ...absent])] });
    } else if (absentMs >= GRACE_MS && isAbsent(value) && value.remembering === undefined) {
      // Placed anew, it might land on a shard that does not know its duplicate ids.
      if (here.every(({ router }) => this.#forgetting.isOver(router, key, version))) write(undefined);
    }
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
        { destination: destination.address, shard },
        "Messages were found on a shard that is no member. It will drain.",
      );
      const joined = withMember(placement, { shard, weight: 1, state: "draining" });
      return announced({ ...joined, isRecorded: false }, runningNodes(view));
    });
  }
}
