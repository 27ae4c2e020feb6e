// The subscriptions of one shard: who may join, replace or remove each, and how long it lasts.

import { WaybillError } from "../base/errors.ts";
import { isPattern } from "../base/name-pattern.ts";
import { quote } from "../base/text.ts";
import { compileSelector, type Selector } from "../selector/selector.ts";
import type { Table } from "../store/table.ts";
import type { Catalogue } from "./catalogue.ts";
import type { RouterContext } from "./context.ts";
import {
  define,
  type FoundTables,
  type SubscriptionDefinition,
  subscriptionIdOf,
  UNCLAIMED_MS,
} from "./definitions.ts";
import type { Feed } from "./destination.ts";
import { Owners } from "./owners.ts";
import { addressOf } from "./policy.ts";
import { Queue } from "./queue.ts";
import type { ClientDetails, ConsumerRequest, SubscriptionDetails, SubscriptionName } from "./shard.ts";
import {
  isSameSubscription,
  keyOf,
  noSuchSubscription,
  refusalOfJoining,
  refusalOfRequest,
  refusalOfUser,
  subscriptionDeleted,
  termsOf,
} from "./subscription-rules.ts";

export interface SubscriptionsOptions {
  readonly limits: { readonly maxDestinations: number };
  uniqueName(): string;
}

export interface Subscription extends Feed {
  readonly definition: SubscriptionDefinition;
  /** Whether its present consumers let others in. */
  open: boolean;
}

export class Subscriptions {
  readonly byId = new Map<string, Subscription>();
  onDurableEnded: ((definition: SubscriptionDefinition) => void) | undefined;
  readonly #context: RouterContext;
  readonly #options: SubscriptionsOptions;
  readonly #catalogue: Catalogue;
  readonly #owners: Owners;
  readonly #byKey = new Map<string, Subscription>();

  constructor(context: RouterContext, options: SubscriptionsOptions, catalogue: Catalogue, found: FoundTables) {
    this.#context = context;
    this.#options = options;
    this.#catalogue = catalogue;
    this.#owners = new Owners(context.store.tables, found);
    for (const [table, definition] of found.ofType("subscription")) {
      if (definition.isPassing) context.store.tables.undeclare(table);
      const subscription = this.#start(definition, table, compileSelector(definition.selector ?? ""));
      if (definition.isPassing) this.#awaitSubscribers(subscription);
    }
  }

  get queues(): Queue[] {
    return Array.from(this.byId.values(), ({ queue }) => queue);
  }

  /** Empty while nobody has taken it. */
  ownerOf({ definition }: Subscription): string {
    return definition.user || (this.#owners.of(definition.serial) ?? "");
  }

  /** Returns the queue to attach to. A new durable subscription is on disk after the next flush. */
  subscribe(client: ClientDetails, request: ConsumerRequest, selector: Selector | undefined): Queue | WaybillError {
    const { name, durable, shared } = request.subscription;
    const unfit = refusalOfRequest(request);
    if (unfit !== undefined) return unfit;
    const wanted = termsOf(client, request, selector);
    let key = "";
    if (durable || shared) key = keyOf(client, request.subscription, durable);
    else if (client.sharable) key = JSON.stringify([client.unrestricted, client.clientId, client.user.name, wanted]);

    const brought = key === "" && request.serials && this.byId.get(subscriptionIdOf({ serial: request.serials.own }));
    if (brought && brought.queue.consumerCount === 0) {
      this.#endWithConsumers(brought);
      return brought.queue;
    }

    const earlier = this.#byKey.get(key);
    if (earlier !== undefined && request.serials?.ended.includes(earlier.definition.serial))
      this.end(earlier, subscriptionDeleted());
    const existing = this.#byKey.get(key);
    if (existing !== undefined) {
      // Only one who may consume from its topic gets this far with that topic. An administrator needs no claim.
      const isClaim = this.ownerOf(existing) === "" && existing.definition.topic === wanted.topic && !client.user.admin;
      const user = isClaim ? client.user.name : this.ownerOf(existing);
      const refusal = refusalOfJoining(client, { ...existing.definition, user }, request.subscription);
      if (refusal !== undefined) return refusal;
      const isSame = isSameSubscription(existing.definition, wanted);
      const isIdle = existing.queue.consumerCount === 0;
      if (isIdle) existing.open = shared || client.sharable;
      if (!isIdle && !(isSame && existing.open && (shared || client.sharable))) {
        const remedy = isSame ? "Close its consumer first, or share it" : "Close its consumers before changing it";
        return new WaybillError("IN_USE", `The subscription ${quote(name)} is in use. ${remedy}.`);
      }
      if (isSame && isClaim) this.#owners.claim(existing.definition.serial, user);
      if (isSame) return existing.queue;
      this.end(existing);
    } else if (durable && this.#byKey.size >= this.#options.limits.maxDestinations) {
      return new WaybillError(
        "LIMIT_EXCEEDED",
        `There are ${this.#byKey.size} subscriptions. Raise limits.maxDestinations.`,
      );
    }

    const serial = request.serials?.own ?? this.#options.uniqueName();
    const definition = {
      type: "subscription",
      key,
      user: client.user.name,
      ...wanted,
      serial,
      home: request.home,
      isPassing: durable ? undefined : true,
    } as const;
    const subscription = this.#create(definition, durable, selector);
    subscription.open = shared || client.sharable;
    return subscription.queue;
  }

  /** Starts this shard's part of a durable subscription that spans several, unless it has one by that key. */
  install(definition: SubscriptionDefinition): void {
    if (!this.#byKey.has(definition.key)) this.#create(definition, true, compileSelector(definition.selector ?? ""));
  }

  withKey(key: string): Subscription | undefined {
    return this.#byKey.get(key);
  }

  find(client: ClientDetails, name: SubscriptionName): SubscriptionDetails | WaybillError {
    const subscription = this.#durable(client, name);
    return subscription instanceof WaybillError ? subscription : subscription.definition;
  }

  unsubscribe(client: ClientDetails, name: SubscriptionName): WaybillError | undefined {
    const subscription = this.#durable(client, name);
    if (subscription instanceof WaybillError) return subscription;
    if (subscription.queue.consumerCount > 0) {
      return new WaybillError(
        "IN_USE",
        `The subscription ${quote(name.name)} is in use, and was kept. Close its consumers first.`,
      );
    }
    this.end(subscription);
    return undefined;
  }

  #durable(client: ClientDetails, name: SubscriptionName): Subscription | WaybillError {
    const subscription = this.#byKey.get(keyOf(client, name, true));
    if (subscription === undefined) return noSuchSubscription(name);
    return (
      refusalOfUser(client, { ...subscription.definition, user: this.ownerOf(subscription) }, name.name) ?? subscription
    );
  }

  #create(definition: SubscriptionDefinition, durable: boolean, selector: Selector | undefined): Subscription {
    const { tables } = this.#context.store;
    const table = tables.create(define(definition), false);
    if (durable) tables.declare(table);
    return this.#start(definition, table, selector);
  }

  #start(definition: SubscriptionDefinition, table: Table, selector: Selector | undefined): Subscription {
    const { key, topic, exceptFrom } = definition;
    const catalogue = this.#catalogue;
    const queue = new Queue(this.#context, table, addressOf("topic", topic), catalogue.policyOf("topic", topic));
    const subscription = { definition, queue, selector, exceptFrom, open: false };
    this.byId.set(subscriptionIdOf(definition), subscription);
    if (key !== "") this.#byKey.set(key, subscription);
    if (!table.durable) this.#endWithConsumers(subscription);
    if (isPattern(topic)) catalogue.addWildcard(subscription, topic);
    else catalogue.restore("topic", topic).addFeed(subscription);
    return subscription;
  }

  #endWithConsumers(subscription: Subscription): void {
    const { queue } = subscription;
    queue.onConsumerLeft = () => queue.consumerCount === 0 && this.end(subscription);
  }

  /** For one that a planned move has brought. Those who share one come back in any order, and may leave at once. */
  #awaitSubscribers(subscription: Subscription): void {
    const { queue } = subscription;
    const stay = (): void => {};
    queue.onConsumerLeft = stay;
    this.#context.clock.after(UNCLAIMED_MS, () => {
      // Otherwise it has been claimed, or its consumers have left only for the next move.
      if (queue.onConsumerLeft !== stay) return;
      this.#endWithConsumers(subscription);
      queue.onConsumerLeft!();
    });
  }

  /** Its consumers, if it has any, are sent away with the error. */
  end(subscription: Subscription, error?: WaybillError): void {
    const { key, topic } = subscription.definition;
    const id = subscriptionIdOf(subscription.definition);
    if (this.byId.get(id) !== subscription) return;
    this.byId.delete(id);
    const isDurable = subscription.queue.table.durable;
    this.#byKey.delete(key);
    this.#owners.forget(subscription.definition.serial);
    if (isPattern(topic)) this.#catalogue.removeWildcard(subscription, topic);
    else this.#catalogue.find({ kind: "topic", name: topic })?.removeFeed(subscription);
    subscription.queue.destroy("subscriber-left", error);
    if (isDurable) this.onDurableEnded?.(subscription.definition);
  }
}
