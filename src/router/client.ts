// One connection, as the router knows it: the owner of a client id and of temporary destinations.

import { notAllowed, WaybillError } from "../base/errors.ts";
import { isPattern, METRICS_PREFIX } from "../base/name-pattern.ts";
import { quote } from "../base/text.ts";
import { compileSelector, type Selector } from "../selector/selector.ts";
import { type Consumer, type Party, Restraint } from "./consumer.ts";
import type { Destination } from "./destination.ts";
import type { Ledger } from "./ledger.ts";
import { consumedElsewhere } from "./outbound.ts";
import { TRANSIT_PREFIX } from "./policy.ts";
import { Producer, type ProducerHost } from "./producer.ts";
import type { Queue } from "./queue.ts";
import { type HeldSeriesRequest, Series } from "./series.ts";
import type {
  Address,
  ClientDetails,
  ConsumerRequest,
  ConsumerSink,
  DestinationKind,
  Lifetime,
  ProducerListener,
  ProducerRequest,
  Reply,
  ShardClient,
  ShardProducer,
  ShardTransaction,
  SubscriptionDetails,
  SubscriptionName,
  Temporary,
} from "./shard.ts";
import type { Subscriptions } from "./subscriptions.ts";
import { Transaction, type Transactions } from "./transactions.ts";

/** The topics on which the broker itself publishes its metrics. */
export interface OwnTopics {
  /** Creates it if need be. */
  open(address: Address): Destination | WaybillError;
  onSubscribed(topic: Destination, subscription: Queue): void;
}

/** What its maker had under the shard's last owner. If that did not bring it along it is made again, unless let go. */
export interface EarlierTemporary {
  readonly name: string;
  readonly isLetGo: boolean;
}

export interface ClientHost extends ProducerHost {
  readonly ownTopics: OwnTopics | undefined;
  /** Set while a topic's producer must wait to be opened. */
  readonly waitingPublishers: (() => void)[] | undefined;
  /** Says whether a destination that is missing is about to be made again, and if so calls `retry` a little later. */
  readonly awaitRemaking: ((address: Address, retry: () => void) => boolean) | undefined;
  readonly senders: Ledger;
  readonly forwarders: Ledger;
  readonly subscriptions: Subscriptions;
  readonly transactions: Transactions;
  flush(done: () => void): void;
  onClientClosed(client: Client): void;
}

export function titleOfConnection(id: number, { user, peer }: ClientDetails): string {
  return `connection ${id} (user ${quote(user.name)}${peer === undefined ? "" : ` at ${peer}`})`;
}

export class Client implements ShardClient, Party {
  readonly number: number;
  readonly id: number;
  readonly shard: string | undefined;
  readonly details: ClientDetails;
  readonly since: number;
  readonly consumers = new Set<Consumer>();
  consumersOpened = 0;
  isPaused = false;
  readonly #host: ClientHost;
  readonly #temporaries = new Set<Destination>();

  constructor(host: ClientHost, details: ClientDetails, number: number) {
    this.#host = host;
    this.details = details;
    this.number = number;
    this.id = details.connection ?? number;
    this.shard = host.shard;
    this.since = host.clock.now();
  }

  /** For people. */
  get title(): string {
    return titleOfConnection(this.id, this.details);
  }

  /** While it is paused its consumers get no messages, and its producers no more credit. */
  setPaused(paused: boolean): void {
    this.isPaused = paused;
    for (const consumer of this.consumers) consumer.restrain(Restraint.paused, paused);
    if (!paused) this.#host.relieve();
  }

  openSeries(request: HeldSeriesRequest, reply: Reply<Series | undefined>): void {
    const ledger = request.lasting ? this.#host.forwarders : this.#host.senders;
    const series = Series.open(ledger, this.details.user.name, request);
    const answer = (): void => this.#host.flush(() => reply(series));
    if (series instanceof Series && !request.continues) this.#host.transactions.whenDecided(series, answer);
    else answer();
  }

  openProducer(
    request: ProducerRequest & { readonly series?: Series | undefined },
    listener: ProducerListener,
    reply: Reply<ShardProducer>,
  ): void {
    const { address, defaultUnit, series, forwarded, isRelaying, haltsAtRefusal } = request;
    const { catalogue, store, awaitRemaking } = this.#host;
    const destination = store.pressure.refusal ?? (address && catalogue.resolve(address));
    if (destination instanceof WaybillError) {
      const retry = () => this.openProducer(request, listener, reply);
      if (destination.code !== "NOT_FOUND" || !awaitRemaking?.(address!, retry)) reply(destination);
    } else if (destination !== undefined && destination.producers.size >= destination.policy.maxProducers) {
      const message = `${quote(destination.address)} has all the producers that it allows. Close one, or raise maxProducers.`;
      reply(new WaybillError("LIMIT_EXCEEDED", message));
    } else {
      const options = {
        client: this,
        destination,
        address,
        defaultUnit,
        series,
        forwarded,
        isRelaying,
        haltsAtRefusal,
        listener,
      };
      const producer = new Producer(this.#host, options);
      if (destination?.kind !== "topic" || !this.#host.waitingPublishers?.push(() => reply(producer))) reply(producer);
    }
  }

  openConsumer(request: ConsumerRequest, sink: ConsumerSink, reply: Reply<Consumer>): void {
    let selector: Selector | undefined;
    try {
      selector = compileSelector(request.selector ?? "");
    } catch (error) {
      if (!(error instanceof WaybillError)) throw error;
      reply(error);
      return;
    }
    const result = this.#attach(request, sink, selector);
    const mustBeStored = !(result instanceof WaybillError) && result.kind === "topic" && request.subscription.durable;
    if (mustBeStored) this.#host.flush(() => reply(result));
    else reply(result);
  }

  checkBars(address: Address, reply: Reply<undefined>): void {
    reply(this.#host.catalogue.refusalOf(address));
  }

  createTemporary(
    kind: DestinationKind,
    lifetime: Lifetime,
    reply: Reply<Temporary>,
    earlier?: EarlierTemporary,
  ): void {
    const { catalogue } = this.#host;
    const onDeleted = (gone: Destination): boolean => this.#temporaries.delete(gone);
    const tenancy = { owner: this, lifetime, onDeleted };
    const destination =
      (earlier && catalogue.reclaim({ kind, name: earlier.name }, tenancy)) ??
      (earlier?.isLetGo
        ? new WaybillError("NOT_FOUND", `${quote(earlier.name)} has ended. Make another.`)
        : catalogue.createTemporary(kind, tenancy, earlier?.name));
    if (destination instanceof WaybillError) {
      reply(destination);
      return;
    }
    this.#temporaries.add(destination);
    reply({ name: destination.name, letGo: () => catalogue.letGo(destination) });
  }

  findSubscription(name: SubscriptionName, reply: Reply<SubscriptionDetails>): void {
    reply(this.#host.subscriptions.find(this.details, name));
  }

  unsubscribe(name: SubscriptionName, reply: Reply<undefined>): void {
    reply(this.#host.subscriptions.unsubscribe(this.details, name));
  }

  begin(): ShardTransaction {
    return new Transaction(this.#host.transactions, this);
  }

  flush(done: () => void): void {
    this.#host.flush(done);
  }

  close(): void {
    for (const destination of this.#temporaries) this.#host.catalogue.delete(destination);
    this.#host.onClientClosed(this);
  }

  #attach(request: ConsumerRequest, sink: ConsumerSink, selector: Selector | undefined): Consumer | WaybillError {
    const { catalogue, subscriptions } = this.#host;
    const { name, kind = catalogue.find(request.address)?.kind ?? request.newKind } = request.address;
    const ownTopics = name.startsWith(METRICS_PREFIX) ? this.#host.ownTopics : undefined;
    const destination =
      ownTopics?.open(request.address) ??
      (isPattern(name) ? undefined : catalogue.resolve({ ...request.address, kind }));
    if (destination instanceof WaybillError) return destination;
    if (destination?.tenancy !== undefined && destination.tenancy.owner !== this) {
      const message = `${quote(destination.name)} is temporary. Only the connection that made it may consume from it.`;
      return notAllowed(message);
    }
    const isCourier = this.details.service === "cluster" && name.startsWith(TRANSIT_PREFIX);
    if (destination?.policy.outbound !== undefined && !isCourier && (!request.browse || destination.name !== name)) {
      return consumedElsewhere(name);
    }
    const { redeliveryDelayMs, standsBy } = request;
    const shared = { sink, client: this, redeliveryDelayMs, standsBy };
    if (destination?.kind === "queue") {
      return destination.queues[0]!.attach(
        { ...shared, kind: "queue", isBrowser: request.browse },
        selector,
        request.get,
      );
    }
    const queue = subscriptions.subscribe(this.details, request, selector);
    if (!(queue instanceof WaybillError)) ownTopics?.onSubscribed(destination!, queue);
    return queue instanceof WaybillError
      ? queue
      : queue.attach({ ...shared, kind: "topic", isBrowser: false }, undefined, request.get);
  }
}
