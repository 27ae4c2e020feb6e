// A name that clients send to. It feeds one queue or, as a topic, the queue of each subscription.

import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { Envelope } from "../message/envelope.ts";
import { Reason } from "../message/mq/constants.ts";
import type { Selector } from "../selector/selector.ts";
import { Subject } from "../selector/subject.ts";
import { addressOf, type Pause, type Policy, refusesSends } from "./policy.ts";
import type { Queue } from "./queue.ts";
import type { DestinationKind, Lifetime } from "./shard.ts";
import { Traffic } from "./traffic.ts";

export interface Feed {
  readonly queue: Queue;
  readonly selector?: Selector | undefined;
  /** Messages from connections with this client id are left out. */
  readonly exceptFrom?: string | undefined;
}

export interface Tenancy {
  readonly owner: object;
  readonly lifetime: Lifetime;
  onDeleted(destination: Destination): void;
}

/** The descriptor and size that precede a body. */
const BODY_FRAMING = 8;

const subject = new Subject();

export class Destination {
  readonly kind: DestinationKind;
  readonly name: string;
  readonly address: string;
  readonly policy: Policy;
  /** Set for a temporary destination. */
  tenancy: Tenancy | undefined;
  readonly producers = new Set<{ onClosed(error: WaybillError): void }>();
  readonly paused: Set<Pause>;
  /** Whether its settings change the messages that are sent to it. */
  overrides: boolean;
  readonly traffic = new Traffic();
  /** Set by each use, and cleared by the reaper. */
  used = true;
  idleSince = 0;
  isOverThreshold = false;
  /** Its own, and those of the patterns that match it. */
  readonly feeds = new Set<Feed>();
  /** How many of the feeds are a pattern's. */
  wildcards = 0;
  #isClosed: boolean;
  /** Undefined after a change. `queues` is there if no feed has a filter. */
  #routes: { readonly feeds: Feed[]; readonly queues: Queue[] | undefined } | undefined;

  constructor(kind: DestinationKind, name: string, policy: Policy, tenancy?: Tenancy) {
    this.kind = kind;
    this.name = name;
    this.address = addressOf(kind, name);
    this.policy = policy;
    this.tenancy = tenancy;
    this.paused = new Set(policy.paused);
    this.#isClosed = refusesSends([...this.paused]);
    this.overrides = overridesMessages(policy);
  }

  /** Its own queue, or those of the subscriptions that name it. */
  get queues(): Queue[] {
    return this.ownFeeds.map(({ queue }) => queue);
  }

  get ownFeeds(): Feed[] {
    return [...this.feeds].filter((feed) => this.#owns(feed));
  }

  addFeed(feed: Feed): void {
    if (!this.#owns(feed) && !this.feeds.has(feed)) this.wildcards++;
    this.feeds.add(feed);
    this.#routes = undefined;
    if (!this.#owns(feed)) return;
    feed.queue.traffic = this.traffic;
    feed.queue.setPaused(this.paused);
  }

  changePolicy(policy: Policy): void {
    const before = this.policy.paused;
    Object.assign(this.policy, policy);
    this.overrides = overridesMessages(policy);
    for (const queue of this.queues) queue.changePolicy(policy);
    for (const what of before) if (!policy.paused.includes(what)) this.setPaused(what, false);
    for (const what of policy.paused) if (!before.includes(what)) this.setPaused(what, true);
  }

  removeFeed(feed: Feed): void {
    if (!this.#owns(feed) && this.feeds.has(feed)) this.wildcards--;
    if (this.feeds.delete(feed)) this.#routes = undefined;
    this.used ||= this.#owns(feed);
  }

  setPaused(what: Pause, paused: boolean): void {
    if (paused) this.paused.add(what);
    else this.paused.delete(what);
    this.#isClosed = refusesSends([...this.paused]);
    for (const queue of this.queues) queue.setPaused(this.paused);
  }

  refusalOf(bodySize: number): WaybillError | undefined {
    const { address, policy } = this;
    if (this.#isClosed) {
      const message = `${quote(address)} is paused, and takes no messages. Try again once it is resumed.`;
      return new WaybillError("PAUSED", message, { reason: Reason.putsInhibited });
    }
    if (bodySize <= policy.maxMessageSize + BODY_FRAMING) return undefined;
    const message = `The message is over the maxMessageSize of ${quote(address)}, ${policy.maxMessageSize} bytes. Split it, or raise that.`;
    return new WaybillError("LIMIT_EXCEEDED", message, { reason: Reason.tooBigForQueue });
  }

  /** The queues that get this message. The broker's own have no client id. */
  route(message: Envelope, clientId: string | undefined): readonly Queue[] {
    const { feeds, queues } = this.#routes ?? this.#planRoutes();
    if (queues !== undefined) return queues;
    subject.reset(message, 0);
    const matched: Queue[] = [];
    for (let i = 0; i < feeds.length; i++) {
      const { queue, selector, exceptFrom } = feeds[i]!;
      if (
        (exceptFrom === undefined || exceptFrom !== clientId) &&
        (selector === undefined || selector.matches(subject))
      )
        matched.push(queue);
    }
    return matched;
  }

  /** How many more messages of this size flow control allows. */
  roomFor(size: number): number {
    let room = Number.POSITIVE_INFINITY;
    for (const { queue } of (this.#routes ?? this.#planRoutes()).feeds) room = Math.min(room, queue.roomFor(size));
    return room;
  }

  #owns({ queue }: Feed): boolean {
    return queue.address === this.address;
  }

  #planRoutes(): { feeds: Feed[]; queues: Queue[] | undefined } {
    const feeds = [...this.feeds];
    const filtered = feeds.some(({ selector, exceptFrom }) => selector !== undefined || exceptFrom !== undefined);
    this.#routes = { feeds, queues: filtered ? undefined : feeds.map(({ queue }) => queue) };
    return this.#routes;
  }
}

function overridesMessages({ overridePriority, overrideTimeToLive, overridePersistent }: Policy): boolean {
  return (overridePriority ?? overrideTimeToLive ?? overridePersistent) !== undefined;
}
