// The destinations of one shard: finds them by name, and creates them on first use.

import { notAllowed, WaybillError } from "../base/errors.ts";
import { isPattern, METRICS_PREFIX, RESERVED_PREFIX, RETURN_PREFIX, TEMPORARY_PREFIX } from "../base/name-pattern.ts";
import { quote } from "../base/text.ts";
import type { Table } from "../store/table.ts";
import { type Amendment, Amendments } from "./amendments.ts";
import type { RouterContext } from "./context.ts";
import { DEAD_MESSAGE_QUEUE } from "./death.ts";
import { define, type FoundTables, UNCLAIMED_MS } from "./definitions.ts";
import { Destination, type Feed, type Tenancy } from "./destination.ts";
import type { Outboxes } from "./outbound.ts";
import { addressOf, IN_TRANSIT, LAST_RESORT, type Policies, type Policy, TRANSIT_PREFIX } from "./policy.ts";
import { Queue } from "./queue.ts";
import { Reaper } from "./reaper.ts";
import type { Address, DestinationKind } from "./shard.ts";
import { TopicIndex } from "./topic-index.ts";

const ONLY_THE_BROKER_PUBLISHES = "Only the broker sends to the metrics topics. Choose another destination.";
/** Stands for the maker of a temporary destination that a planned move has brought, until that has come too. */
const UNCLAIMED: Tenancy = { owner: {}, lifetime: "close", onDeleted() {} };

export interface CatalogueOptions {
  readonly autoCreate: { readonly queues: boolean; readonly topics: boolean; readonly reapAfter: number };
  readonly limits: { readonly maxDestinations: number };
  /** Text that nobody can guess, different each time. */
  uniqueName(): string;
}

export class Catalogue {
  policies: Policies;
  readonly amendments: Amendments;
  readonly deadMessages: Queue;
  /** Whoever forwards from its queues. Each reviews a queue that becomes an outbox, or ceases to be one. */
  readonly outboxes: Outboxes[] = [];
  /** With the patterns that have subscriptions. */
  readonly topics = new TopicIndex<Destination>();
  readonly reaper: Reaper;
  readonly #context: RouterContext;
  readonly #options: CatalogueOptions;
  readonly #byKind = { queue: new Map<string, Destination>(), topic: new Map<string, Destination>() };
  /** A pattern feeds nothing itself. It is there so that its subscriptions can be counted, paused and purged. */
  readonly #patterns = new Map<string, Destination>();

  constructor(context: RouterContext, options: CatalogueOptions, policies: Policies, found: FoundTables) {
    this.#context = context;
    this.#options = options;
    this.policies = policies;
    this.reaper = new Reaper(context.clock, options, (destination) => this.delete(destination));
    this.amendments = new Amendments(context.store.tables, found);
    for (const [table, { name }] of found.ofType("queue")) this.restore("queue", name, table);
    for (const { kind, name } of [...policies.declared, ...this.amendments.all]) {
      if (!isPattern(name)) this.ensure(kind, name);
    }
    this.deadMessages = this.ensure("queue", DEAD_MESSAGE_QUEUE).queues[0]!;
  }

  /** The dead message queue is not counted. */
  get size(): number {
    return this.#byKind.queue.size - 1 + this.#byKind.topic.size;
  }

  get queues(): Queue[] {
    return [...this.#byKind.queue.values()].flatMap(({ queues }) => queues);
  }

  /** With the patterns that have subscriptions. */
  *destinations(kind?: DestinationKind): Generator<Destination> {
    if (kind !== "topic") yield* this.#byKind.queue.values();
    if (kind === "queue") return;
    yield* this.#byKind.topic.values();
    yield* this.#patterns.values();
  }

  policyOf(kind: DestinationKind, name: string): Policy {
    if (name.startsWith(TRANSIT_PREFIX)) return { ...IN_TRANSIT };
    const policy = name === DEAD_MESSAGE_QUEUE ? { ...LAST_RESORT } : this.policies.of(kind, name);
    const outbound = kind === "queue" ? this.#outboundOf(name) : undefined;
    return Object.assign(policy, this.amendments.find(addressOf(kind, name))?.settings, { outbound });
  }

  /** Stores an operator's settings for a destination, in place of any earlier ones, and puts them into effect. */
  amend(destination: Destination, { created, settings }: Pick<Amendment, "created" | "settings">): void {
    this.amendments.save({ kind: destination.kind, name: destination.name, created, settings });
    this.review(destination);
  }

  /** Follows a change of the settings that apply to it. */
  review(destination: Destination): void {
    destination.changePolicy(this.policyOf(destination.kind, destination.name));
    if (destination.tenancy !== undefined || this.find(destination) !== destination) return;
    if (this.isKept(destination)) this.reaper.mortal.delete(destination);
    else this.reaper.mortal.add(destination);
  }

  /** Whether it stays even when it is not used. */
  isKept({ kind, name, address, policy }: Destination): boolean {
    if (policy.outbound !== undefined && !name.startsWith(RESERVED_PREFIX)) return true;
    return name === DEAD_MESSAGE_QUEUE || this.policies.declares(kind, name) || !!this.amendments.find(address);
  }

  /** For an operator, whom only the limit on their number stops. */
  create(kind: DestinationKind, name: string): Destination | WaybillError {
    return this.#refusalOfOneMore(name) ?? this.#create(kind, name);
  }

  find({ name, kind }: Address): Destination | undefined {
    const { queue, topic } = this.#byKind;
    return (kind === "topic" ? undefined : queue.get(name)) ?? (kind === "queue" ? undefined : topic.get(name));
  }

  /** Creates it if need be, whatever the settings allow. */
  ensure(kind: DestinationKind, name: string): Destination {
    return this.#byKind[kind].get(name) ?? this.#create(kind, name);
  }

  /** As `ensure`, for what the store has. That is temporary only after a planned move. */
  restore(kind: DestinationKind, name: string, table?: Table): Destination {
    const known = this.#byKind[kind].get(name);
    if (known !== undefined || !name.startsWith(TEMPORARY_PREFIX)) return known ?? this.#create(kind, name, table);
    if (table !== undefined) this.#context.store.tables.undeclare(table);
    const brought = this.#create(kind, name, table, UNCLAIMED);
    this.#context.clock.after(UNCLAIMED_MS, () => brought.tenancy === UNCLAIMED && this.delete(brought));
    return brought;
  }

  /** Gives a temporary destination that a planned move has brought back to its maker. */
  reclaim(address: Address, tenancy: Tenancy): Destination | undefined {
    const brought = this.find(address);
    return brought?.tenancy === UNCLAIMED ? Object.assign(brought, { tenancy }) : undefined;
  }

  /** Creates it if need be, and if the settings and the client's rights allow. */
  resolve(address: Address): Destination | WaybillError {
    if (address.name.startsWith(METRICS_PREFIX)) return notAllowed(ONLY_THE_BROKER_PUBLISHES);
    const destination =
      this.refusalOf(address) ?? this.#detour(address) ?? this.find(address) ?? this.#autoCreate(address);
    if (destination instanceof Destination) destination.used = true;
    return destination;
  }

  /** Using a destination that was created automatically takes the same right as causing that. */
  refusalOf(address: Address): WaybillError | undefined {
    if (address.barred === undefined) return undefined;
    const found = this.find(address);
    const kind = found?.kind ?? this.#kindOfNew(address);
    const bar = address.barred[kind];
    if (bar === undefined) return undefined;
    const isAutomatic =
      this.#createsAutomatically(kind, address.name) && (found === undefined || this.reaper.mortal.has(found));
    return bar.unlessDeclared && !isAutomatic ? undefined : notAllowed(bar.explanation);
  }

  createTemporary(
    kind: DestinationKind,
    tenancy: Tenancy,
    name = TEMPORARY_PREFIX + this.#options.uniqueName(),
  ): Destination | WaybillError {
    return this.#refusalOfOneMore(name) ?? this.#create(kind, name, undefined, tenancy);
  }

  /** The maker of a temporary destination has let go of it. */
  letGo(destination: Destination): void {
    if (this.find(destination) === destination) this.reaper.letGo(destination);
  }

  delete(destination: Destination): void {
    if (this.find(destination) !== destination) return;
    this.#byKind[destination.kind].delete(destination.name);
    this.topics.delete(destination);
    this.reaper.mortal.delete(destination);
    this.amendments.erase(destination.address);
    destination.tenancy?.onDeleted(destination);
    const isInUse = destination.producers.size > 0 || destination.queues.some(({ consumerCount }) => consumerCount > 0);
    const message = `${quote(destination.name)} has been deleted. Use a destination that exists.`;
    const error = isInUse ? new WaybillError("DELETED", message) : undefined;
    for (const queue of destination.queues) queue.destroy("destination-deleted", error);
    for (const producer of destination.producers) producer.onClosed(error!);
  }

  findPattern(pattern: string): Destination | undefined {
    return this.#patterns.get(pattern);
  }

  addWildcard(feed: Feed, pattern: string): void {
    const own = this.#patterns.get(pattern) ?? new Destination("topic", pattern, this.policyOf("topic", pattern));
    this.#patterns.set(pattern, own);
    this.topics.add(own);
    for (const topic of [own, ...this.topics.topicsMatching(pattern)]) topic.addFeed(feed);
  }

  removeWildcard(feed: Feed, pattern: string): void {
    const own = this.#patterns.get(pattern)!;
    for (const topic of [own, ...this.topics.topicsMatching(pattern)]) topic.removeFeed(feed);
    if (own.feeds.size > 0) return;
    this.#patterns.delete(pattern);
    this.topics.delete(own);
  }

  #outboundOf(name: string): Policy["outbound"] {
    return this.outboxes.map((owner) => owner.outboundOf(name)).find((outbound) => outbound !== undefined);
  }

  isDetoured(address: Address): boolean {
    return this.outboxes.some((owner) => owner.detourOf(address) !== undefined);
  }

  #detour(address: Address): Destination | WaybillError | undefined {
    for (const owner of this.outboxes) {
      const name = owner.detourOf(address);
      if (name !== undefined) return this.#byKind.queue.get(name) ?? this.create("queue", name);
    }
    return undefined;
  }

  #kindOfNew({ name, kind }: Address): DestinationKind {
    return kind ?? this.policies.kindOfNew(name);
  }

  #createsAutomatically(kind: DestinationKind, name: string): boolean {
    return this.#options.autoCreate[`${kind}s`] || this.policies.covers(kind, name);
  }

  #autoCreate(address: Address): Destination | WaybillError {
    return this.refusalOfNew(address) ?? this.#create(this.#kindOfNew(address), address.name);
  }

  /** Why it would not be created on first use. */
  refusalOfNew(address: Address): WaybillError | undefined {
    const { name, kind: asked } = address;
    const notFound = (why: string) =>
      new WaybillError("NOT_FOUND", `There is no ${asked ?? "destination"} ${quote(name)}. ${why}.`);
    if (name.startsWith(RESERVED_PREFIX))
      return notFound(`Names that begin with "${RESERVED_PREFIX}" are the broker's`);
    if (name.startsWith(TEMPORARY_PREFIX))
      return notFound("A temporary destination ends with the connection that made it");
    if (name.startsWith(RETURN_PREFIX)) return notFound("Send to the reply-to of a forwarded message just as it came");
    const kind = this.#kindOfNew(address);
    if (!this.#createsAutomatically(kind, name)) {
      return notFound(`Check the name, declare it under destinations, or switch on autoCreate.${kind}s`);
    }
    return this.#refusalOfOneMore(name);
  }

  #refusalOfOneMore(name: string): WaybillError | undefined {
    const { maxDestinations } = this.#options.limits;
    if (this.size < maxDestinations) return undefined;
    const message = `${quote(name)} was not created: there are ${maxDestinations} destinations. Raise limits.maxDestinations.`;
    return new WaybillError("LIMIT_EXCEEDED", message);
  }

  #create(kind: DestinationKind, name: string, found?: Table, tenancy?: Tenancy): Destination {
    const policy = this.policyOf(kind, name);
    const destination = new Destination(kind, name, policy, tenancy);
    this.#byKind[kind].set(name, destination);
    if (tenancy === undefined && !this.isKept(destination)) this.reaper.mortal.add(destination);
    if (kind === "queue") {
      const table = found ?? this.#context.store.tables.create(define({ type: "queue", name }), tenancy === undefined);
      destination.addFeed({ queue: new Queue(this.#context, table, destination.address, policy) });
    } else {
      this.topics.add(destination);
      for (const { feeds } of this.topics.patternsMatching(name)) for (const feed of feeds) destination.addFeed(feed);
    }
    return destination;
  }
}
