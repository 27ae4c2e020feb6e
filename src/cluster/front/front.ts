// What a session sees of a cluster: one shard, which has every destination.

import type { Task } from "../../base/clock.ts";
import { StoppableClock } from "../../base/stoppable-clock.ts";
import type { Address, ClientDetails, Reply, ShardClient, User, WholeShard } from "../../router/shard.ts";
import { IdClaims } from "../distributed/id-claims.ts";
import { answerAboutIds } from "../distributed/id-keepers.ts";
import { Members } from "../distributed/members.ts";
import { Routes } from "../distributed/routes.ts";
import { Steward } from "../distributed/steward.ts";
import { type LocalShard, ownIncarnation } from "../node/view.ts";
import { allOf } from "./calls.ts";
import { type ClientParts, FrontClient } from "./client.ts";
import { ClusterClientIds } from "./client-ids.ts";
import { type FrontOptions, isAtHand } from "./context.ts";
import { withoutStrangers } from "./local-only.ts";
import { PlacementKeeper } from "./placement-keeper.ts";
import { Placements } from "./placements.ts";
import { Places } from "./places.ts";
import { RollCall } from "./roll-call.ts";
import { SubscriptionBook } from "./subscription-book.ts";
import { SubscriptionKeeper } from "./subscription-keeper.ts";
import { ClusterSurvey } from "./survey.ts";

const TICK_MS = 250;
const IDS_PER_INCARNATION = 10_000_000;

/** It must be there before any shard opens. */
export class Front implements WholeShard {
  readonly placements: Placements;
  readonly members: Members;
  readonly survey: ClusterSurvey;
  readonly subscriptions: SubscriptionBook;
  /** This node's, by id. */
  readonly connections = new Map<number, FrontClient>();
  readonly #options: FrontOptions;
  readonly #clock: StoppableClock;
  readonly #parts: ClientParts;
  readonly #stops: Task[];
  #lastNumber = 0;

  constructor(given: FrontOptions) {
    const clock = new StoppableClock(given.clock);
    const options = { ...given, clock };
    const { view } = options;
    const placements = new Placements(options);
    const routes = new Routes(options);
    const idClaims = new IdClaims(options);
    const places = new Places(options, placements, routes);
    const book = new SubscriptionBook(options, placements);
    const subscriptions = new SubscriptionKeeper(options, book);
    const steward = new Steward(options, { placements, places, routes, subscriptions });
    const look = (address: string): void => {
      places.reviewSettings(address);
      steward.look(address);
    };
    const keeper = new PlacementKeeper(options, placements, subscriptions, look);
    const rollCall = new RollCall(options, placements, places);
    const clientIds = new ClusterClientIds(options, (done) => this.flush(done));
    answerAboutIds(options, placements);
    this.#options = options;
    this.placements = placements;
    this.members = new Members(options, placements);
    this.survey = new ClusterSurvey(options, placements);
    this.subscriptions = book;
    this.#clock = clock;
    this.#parts = { placements, places, routes, idClaims, book, clientIds, connections: this.connections };

    const onShardOpened = (shard: LocalShard): void => {
      shard.router.node = view.self;
      shard.router.shard = shard.name;
      shard.router.keepLocal = (topic, queues) =>
        placements.scopeOf(topic) === "here" ? withoutStrangers(shard.name, topic, queues) : queues;
      rollCall.onShardOpened(shard);
      subscriptions.onShardOpened(shard);
      keeper.onShardOpened(shard);
      steward.onShardOpened();
    };
    const onChange = (): void => {
      routes.onViewChanged();
      places.onViewChanged();
    };
    this.#stops = [
      () => places.stop(),
      view.watch({ onChange, onShardOpened }),
      options.registry.space("destinations").watch((address) => clock.defer(() => look(address))),
      book.space.watch((key) => subscriptions.review(key)),
      placements.space.watch((address) => {
        places.onFactChanged(address);
        clock.defer(() => steward.look(address));
      }),
    ];
    const tick = (): void => {
      clock.after(TICK_MS, tick);
      for (const part of [places, routes, idClaims, keeper, steward]) part.tick();
    };
    clock.after(TICK_MS, tick);
    routes.onViewChanged();
  }

  connect(details: ClientDetails, reply: Reply<ShardClient>): void {
    const parts = this.#parts;
    parts.clientIds.claim(details, (error) =>
      reply(error ?? new FrontClient(this.#options, parts, details, this.#newId())),
    );
  }

  /** No other node has this incarnation, so no other connection in the cluster has the id. */
  #newId(): number {
    const { view } = this.#options;
    const first = ownIncarnation(view) * IDS_PER_INCARNATION;
    do this.#lastNumber = (this.#lastNumber + 1) % IDS_PER_INCARNATION;
    while (this.connections.has(first + this.#lastNumber));
    return first + this.#lastNumber;
  }

  /** For the shards that are at hand. What a client must hear of the others, its own flush waits for. */
  flush(done: Task): void {
    const { view, reach } = this.#options;
    const shards = [...view.shards.keys()].filter((shard) => isAtHand(view, shard));
    allOf(shards, (shard, flushed) => reach.shard(shard).flush(flushed), done);
  }

  /** The one shard that has the destination, seen from `from`. Undefined if it has several, or is not known here. */
  shardFor(address: Address, from: string): string | undefined {
    const kind = this.placements.kindOf(address);
    if (kind === undefined) return undefined;
    const named = { kind, name: address.name };
    if (this.placements.scopeOf(named) !== "placed") return from;
    const { members, step, absentFrom } = this.placements.find(named) ?? {};
    return members?.length === 1 && step === undefined && absentFrom === undefined ? members[0]!.shard : undefined;
  }

  recover(user: User, reply: Reply<string[]>): void {
    this.#options.transactions.recover(user, reply);
  }

  decide(xid: string, commit: boolean, user: User, reply: Reply<undefined>): void {
    this.#options.transactions.decide(xid, commit, user, reply);
  }

  stop(): void {
    this.#clock.stop();
    for (const stop of this.#stops) stop();
  }
}
