// One connection at the front. It has a client on each shard that it has needed.

import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type {
  Address,
  Balancing,
  ClientDetails,
  ConsumerRequest,
  ConsumerSink,
  DestinationKind,
  Lifetime,
  ProducerListener,
  ProducerRequest,
  Reply,
  SeriesRequest,
  ShardClient,
  ShardConsumer,
  ShardProducer,
  ShardSeries,
  ShardTransaction,
  SubscriptionDetails,
  SubscriptionName,
  Temporary,
} from "../../router/shard.ts";
import { DEFAULT_BALANCING } from "../distributed/balancer.ts";
import type { IdClaims } from "../distributed/id-claims.ts";
import type { Routes } from "../distributed/routes.ts";
import { allOf, orFail } from "./calls.ts";
import type { ClusterClientIds } from "./client-ids.ts";
import { type Connection, connectionEnded, memberNamed } from "./connection.ts";
import { FrontConsumer } from "./consumer.ts";
import { type FrontOptions, isAtHand, nearestShard } from "./context.ts";
import { Hold } from "./hold.ts";
import { AnonymousOutlets, openOutlet, ownOutlet } from "./outlets.ts";
import type { Located, Named, Placements } from "./placements.ts";
import type { Places } from "./places.ts";
import { FrontProducer } from "./producer.ts";
import { FrontSeries, shardsToAsk } from "./series.ts";
import type { Entry, SubscriptionBook } from "./subscription-book.ts";
import { FrontTransaction } from "./transaction.ts";

const LAST_SENDS_MS = 15_000;

export interface ClientParts {
  readonly placements: Placements;
  readonly places: Places;
  readonly routes: Routes;
  readonly idClaims: IdClaims;
  readonly book: SubscriptionBook;
  readonly clientIds: ClusterClientIds;
  readonly connections: Map<number, FrontClient>;
}

export class FrontClient implements ShardClient, Connection {
  readonly id: number;
  readonly since: number;
  readonly options: FrontOptions;
  readonly details: ClientDetails;
  readonly placements: Placements;
  readonly places: Places;
  readonly routes: Routes;
  readonly idClaims: IdClaims;
  readonly balancing: Balancing;
  readonly hold = new Hold();
  readonly links: Connection["links"] = new Set();
  isClosed = false;
  readonly #parts: ClientParts;
  readonly #clients = new Map<string, ShardClient>();
  readonly #temporaries = new Set<Named>();
  #hasEnded = false;

  constructor(options: FrontOptions, parts: ClientParts, details: ClientDetails, id: number) {
    this.id = id;
    this.since = options.clock.now();
    this.options = options;
    this.details = details;
    this.placements = parts.placements;
    this.places = parts.places;
    this.routes = parts.routes;
    this.idClaims = parts.idClaims;
    this.balancing = details.balancing ?? DEFAULT_BALANCING;
    this.#parts = parts;
    parts.connections.set(id, this);
  }

  clientOn(shard: string): ShardClient {
    const known = this.#clients.get(shard);
    if (known !== undefined) return known;
    const { reach, view } = this.options;
    const details = { ...this.details, node: view.self, connection: this.id, hasEnded: () => this.#hasEnded };
    reach.shard(shard).connect(details, (client) => this.#clients.set(shard, client as ShardClient));
    const client = this.#clients.get(shard)!;
    if (this.isClosed) this.options.clock.defer(() => client.close());
    return client;
  }

  drop(error: WaybillError): void {
    this.details.onReplaced(error);
  }

  openSeries(request: SeriesRequest, reply: Reply<ShardSeries | undefined>): void {
    const { address } = request;
    const kind = address && this.placements.kindOf(address);
    const placement = kind && this.placements.find({ kind, name: address.name });
    new FrontSeries(this, this.hold, request).open(shardsToAsk(this.options.view, request, placement), reply);
  }

  openProducer(
    request: ProducerRequest & { readonly series?: FrontSeries | undefined },
    listener: ProducerListener,
    reply: Reply<ShardProducer>,
  ): void {
    const { address } = request;
    if (address === undefined) {
      reply(new FrontProducer(this, request, new AnonymousOutlets(this, request, listener), listener));
      return;
    }
    openOutlet(
      this,
      { ...request, address },
      listener,
      orFail(reply, (outlet) => reply(new FrontProducer(this, request, ownOutlet(outlet), listener))),
    );
  }

  openConsumer(request: ConsumerRequest, sink: ConsumerSink, reply: Reply<ShardConsumer>): void {
    const open = (located: Located): void => {
      if (this.isClosed) {
        reply(connectionEnded());
        return;
      }
      const consumer = new FrontConsumer(this, located, sink);
      this.#attach(consumer, request, (error) => {
        if (error !== undefined) consumer.close("release");
        reply(error ?? consumer);
      });
    };
    this.placements.locate(request.address, request.newKind, orFail(reply, open));
  }

  checkBars(address: Address, reply: Reply<undefined>): void {
    const { view } = this.options;
    const kind = this.placements.kindOf(address) ?? address.kind;
    const members = (kind && this.placements.find({ kind, name: address.name })?.members) ?? [];
    const shard = members.find((member) => isAtHand(view, member.shard))?.shard ?? nearestShard(view);
    this.clientOn(shard).checkBars({ ...address, kind }, reply);
  }

  createTemporary(kind: DestinationKind, lifetime: Lifetime, reply: Reply<Temporary>): void {
    const shard = nearestShard(this.options.view);
    const enter = (temporary: Temporary): void => {
      const named = { kind, name: temporary.name };
      const letGo = (): void => {
        temporary.letGo();
        if (lifetime === "close" && this.#temporaries.delete(named)) this.placements.removeTemporary(named);
      };
      if (this.isClosed) {
        reply(temporary);
        return;
      }
      this.#temporaries.add(named);
      this.placements.addTemporary(named, shard, (result) => {
        if (result instanceof WaybillError) letGo();
        reply(result instanceof WaybillError ? result : { name: named.name, letGo });
      });
    };
    this.clientOn(shard).createTemporary(kind, lifetime, orFail(reply, enter));
  }

  findSubscription(name: SubscriptionName, reply: Reply<SubscriptionDetails>): void {
    this.#parts.book.find(
      this.details,
      name,
      orFail(reply, ({ live }) => reply(live!)),
    );
  }

  unsubscribe(name: SubscriptionName, reply: Reply<undefined>): void {
    // A flush that follows must wait for this.
    const release = this.hold.block();
    this.#parts.book.unsubscribe(this, name, (error) => {
      reply(error);
      release();
    });
  }

  begin(): ShardTransaction {
    return new FrontTransaction(this.options.transactions.begin(this), this);
  }

  flush(done: Task): void {
    const flushAll = (then: Task) => allOf(this.#clients.values(), (client, flushed) => client.flush(flushed), then);
    // Settlements are not held, and a shard that fails meanwhile must know that their answer is awaited.
    if (!this.hold.isEmpty) flushAll(() => {});
    this.hold.inTurn(() => flushAll(done));
  }

  close(): void {
    const { hold } = this;
    this.#hasEnded = true;
    // Its last sends still go out. What they wait for may never answer a connection that has been dropped.
    const timer = hold.isEmpty ? undefined : this.options.clock.after(LAST_SENDS_MS, () => hold.abandon());
    hold.inTurn(() => {
      timer?.cancel();
      this.isClosed = true;
      for (const link of this.links) link.close("mark");
      for (const client of this.#clients.values()) client.close();
      for (const temporary of this.#temporaries) this.placements.removeTemporary(temporary);
    });
    this.#parts.clientIds.release(this.details);
    this.#parts.connections.delete(this.id);
  }

  #attach(consumer: FrontConsumer, asked: ConsumerRequest, reply: Reply<undefined>): void {
    const { view, uniqueName } = this.options;
    const { book } = this.#parts;
    const { place, kind } = consumer;
    const member = memberNamed(place, asked.address, view.homeShard);
    if (member instanceof WaybillError) {
      reply(member);
      return;
    }
    // Every member of a replicated topic shows all its messages.
    const only = kind === "topic" && place.policy.topicPolicy === "replicated" ? undefined : member?.shard;
    const address = { ...asked.address, kind, member: undefined };
    const request = { ...asked, address, home: view.homeShard };
    if (kind === "queue") {
      consumer.open(request, only, reply);
      return;
    }
    if (!request.subscription.durable) {
      consumer.open({ ...request, serials: { own: uniqueName(), ended: [] } }, only, reply);
      return;
    }

    const attach = ({ serials, isNew, key, home }: Entry): void =>
      consumer.open({ ...request, serials, home }, only, (error) =>
        error !== undefined && isNew && error.code !== "IN_USE"
          ? book.end({ key, serial: serials.own }, () => reply(error))
          : reply(error),
      );
    const enter = (): void =>
      book.enter(this, request, place.scope === "here" ? place.candidates[0]!.shard : only, orFail(reply, attach));
    // Members install what the book has, so the client's rights are checked before it is written.
    if (address.barred === undefined) enter();
    else this.checkBars(address, orFail(reply, enter));
  }
}
