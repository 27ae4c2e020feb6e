// What one logged-in client can do, whatever its protocol. Every permission is checked here.

import type { Clock, Task } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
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
  SeriesRequest,
  ShardClient,
  ShardConsumer,
  ShardSeries,
  ShardTransaction,
  SubscriptionDetails,
  SubscriptionName,
  Temporary,
  WholeShard,
} from "../router/shard.ts";
import type { Identity } from "../security/authenticator.ts";
import type { Gate } from "../security/gate.ts";
import type { Rights } from "../security/rights.ts";
import { parseAddress } from "./address.ts";
import { LinkEndings } from "./link-endings.ts";
import type { MessageCounts } from "./message-counts.ts";
import { type OpenLink, Permissions } from "./permissions.ts";
import { chooseProfile, type Profile, UNIT_PER_SESSION } from "./profiles.ts";
import { SessionConsumer } from "./session-consumer.ts";
import { type SenderContext, SessionProducer } from "./session-producer.ts";
import { type Suffix, suffixOf } from "./suffix.ts";

export type {
  ConsumerSink,
  DestinationKind,
  Lifetime,
  Piece,
  ProducerListener,
  Reply,
  Settlement,
  ShardConsumer as SessionConsumer,
  ShardSeries as Series,
  ShardTransaction as Transaction,
  SubscriptionName,
  Temporary,
  WhenFarFull,
} from "../router/shard.ts";
export { InDoubt, UNCONFIRMED } from "../router/shard.ts";

export interface SessionOptions {
  readonly shard: WholeShard;
  readonly clock: Clock;
  readonly gate: Gate;
  readonly logger: Logger;
  /** The name of the service. */
  readonly service: string;
  readonly wire: { readonly messages: MessageCounts };
  /** Read as each session opens. */
  readonly limits: { readonly maxMessageSize: number };
  readonly profiles: readonly Profile[];
  /** Text that nobody can guess, different each time. */
  uniqueName(): string;
}

/** `onReplaced` is also how a client learns that its user may no longer be connected. */
export interface SessionRequest extends Pick<ClientDetails, "clientId" | "peer" | "rivals" | "onReplaced"> {
  readonly user: Identity;
  /** The host name that the client asked for. */
  readonly host: string | undefined;
  /** Its protocol has asked for what a profile's `sharable` gives. */
  readonly sharable?: boolean | undefined;
}

/** An address as the client wrote it, and the kind that its protocol gave beside it. */
export interface Wanted<Text> {
  readonly address: Text;
  readonly kind: DestinationKind | undefined;
}

export class Session implements SenderContext {
  readonly user: Identity;
  readonly maxBodyBytes: number;
  /** A protocol ends many links together through this. `flush` and `close` wait for them. */
  readonly endings: LinkEndings;
  /** Its service's. A consumer's sink counts what it takes, since a sink around that would slow every delivery. */
  readonly counts: MessageCounts;
  arrivingBytes = 0;
  readonly #options: SessionOptions;
  readonly #client: ShardClient;
  readonly #permissions: Permissions;
  readonly #defaultUnit: string | undefined;
  readonly #unitsByScope = new WeakMap<object, string>();

  static open(options: SessionOptions, request: SessionRequest, reply: Reply<Session>): void {
    const rights = options.gate.rightsOf(request.user);
    if (rights instanceof WaybillError) {
      reply(rights);
      return;
    }
    const profile = chooseProfile(options.profiles, request.user.name, request.host);
    const unrestricted = profile?.clientIdPolicy === "unrestricted";
    const sharable = request.sharable === true || profile?.subscriptionSharing === "sharable";
    const endings = new LinkEndings(options.clock);
    const onReplaced = (error: WaybillError): void => {
      request.onReplaced(error);
      // One that takes over the client id must find its subscriptions free.
      if (error.code === "IN_USE") endings.finishNow();
    };
    const { service } = options;
    const details = { ...request, onReplaced, service, user: rights.user, unrestricted, sharable, balancing: profile };
    options.shard.connect(details, (client) => {
      if (client instanceof WaybillError) reply(client);
      else reply(new Session(options, request, rights, client, endings, profile?.unitOfOrder));
    });
  }

  private constructor(
    options: SessionOptions,
    { onReplaced }: SessionRequest,
    rights: Rights,
    client: ShardClient,
    endings: LinkEndings,
    defaultUnit: string | undefined,
  ) {
    this.#options = options;
    this.maxBodyBytes = options.limits.maxMessageSize;
    this.user = rights.user;
    this.endings = endings;
    this.counts = options.wire.messages;
    this.#client = client;
    this.#permissions = new Permissions(rights, client, options.logger, onReplaced);
    options.gate.guests.add(this.#permissions);
    this.#defaultUnit = defaultUnit;
  }

  /** For a session that a new login joins, which must not miss an edit that open connections have yet to hear of. */
  reviewRights(): void {
    this.#options.gate.review([this.#permissions]);
  }

  /** `wanted` is where all its messages go, if that is known. */
  openSeries(request: SeriesRequest, wanted: Wanted<string> | undefined, reply: Reply<ShardSeries | undefined>): void {
    const address = wanted && parseAddress(wanted.address, wanted.kind, false);
    this.#client.openSeries({ ...request, address: address instanceof WaybillError ? undefined : address }, reply);
  }

  /** Without an address, each message names its own. `scope` stands for the protocol's own session. */
  openProducer(
    wanted: Wanted<string | undefined> & Pick<ProducerRequest, "series" | "forwarded" | "haltsAtRefusal">,
    scope: object,
    listener: ProducerListener,
    reply: Reply<SessionProducer>,
  ): void {
    const permissions = this.#permissions;
    const { rights } = permissions;
    const address =
      wanted.address === undefined
        ? undefined
        : permissions.admit(parseAddress(wanted.address, wanted.kind, false), "produce");
    if (address instanceof WaybillError) {
      reply(address);
      return;
    }
    const { series, forwarded, haltsAtRefusal } = wanted;
    const request = { address, defaultUnit: this.#unitFor(scope), series, forwarded, haltsAtRefusal };
    this.#client.openProducer(request, listener, (result) => {
      if (result instanceof WaybillError) return reply(result);
      if (address === undefined) return reply(new SessionProducer(result, this, true, listener));
      const link: OpenLink = { use: "produce", name: address.name, kind: result.kind!, owner: listener };
      const producer = new SessionProducer(result, this, false, listener, () => permissions.forget(link));
      permissions.follow(link, rights, () => reply(producer));
    });
  }

  admitTarget(text: string, kind: DestinationKind | undefined): Address | WaybillError {
    return this.#permissions.admitTarget(text, kind);
  }

  admitReplyTo(text: string, kind: DestinationKind | undefined): Address | WaybillError {
    return this.#permissions.admitReplyTo(text, kind);
  }

  openConsumer(
    wanted: Wanted<string> & Omit<ConsumerRequest, "address">,
    sink: ConsumerSink,
    reply: Reply<ShardConsumer>,
  ): void {
    const permissions = this.#permissions;
    const { rights } = permissions;
    const use = wanted.browse ? "browse" : "consume";
    const address = permissions.admit(parseAddress(wanted.address, wanted.kind, true), use);
    if (address instanceof WaybillError) {
      reply(address);
      return;
    }
    const get = (suffixOf(wanted.address) as Suffix | undefined)?.get;
    this.#client.openConsumer({ ...wanted, address, get }, sink, (result) => {
      if (result instanceof WaybillError) return reply(result);
      const link: OpenLink = { use, name: address.name, kind: result.kind, owner: sink };
      permissions.follow(link, rights, () => reply(new SessionConsumer(result, () => permissions.forget(link))));
    });
  }

  /** For one who is to publish to all of them. */
  findTopics(pattern: string, reply: Reply<string[]>): void {
    const address = this.#admitPattern({ address: pattern, kind: "topic" });
    if (address instanceof WaybillError) reply(address);
    else this.#options.shard.survey.findTopics(address.name, reply);
  }

  /** Only one who may send to a destination is told. */
  haveConsumers(wanted: readonly Wanted<string>[], reply: (answers: (boolean | WaybillError)[]) => void): void {
    const addresses = wanted.map((one) => this.#admitPattern(one));
    const admitted = addresses.filter((address): address is Address => !(address instanceof WaybillError));
    this.#options.shard.survey.haveConsumers(admitted, (answers) => {
      let next = 0;
      reply(addresses.map((address) => (address instanceof WaybillError ? address : answers[next++]!)));
    });
  }

  createTemporary(kind: DestinationKind, lifetime: Lifetime, reply: Reply<Temporary>): void {
    this.#client.createTemporary(kind, lifetime, reply);
  }

  findSubscription(name: SubscriptionName, reply: Reply<SubscriptionDetails>): void {
    this.#client.findSubscription(name, reply);
  }

  unsubscribe(name: SubscriptionName, reply: Reply<undefined>): void {
    this.#client.unsubscribe(name, reply);
  }

  begin(): ShardTransaction {
    return this.#client.begin();
  }

  /** Lists the prepared transactions that the user may decide. */
  recover(reply: Reply<string[]>): void {
    this.#options.shard.recover(this.user, reply);
  }

  decide(xid: string, commit: boolean, reply: Reply<undefined>): void {
    this.#options.shard.decide(xid, commit, this.user, reply);
  }

  /** Calls back once everything that the client has asked so far has taken effect and is durable. */
  flush(done: Task): void {
    if (this.endings.areDone) this.#client.flush(done);
    else this.#flushAfterEndings(done);
  }

  /** Its producers, consumers and transactions have ended before this, or are among its `endings`. */
  close(): void {
    this.#options.gate.guests.delete(this.#permissions);
    this.endings.afterAll(() => this.#client.close());
  }

  #flushAfterEndings(done: Task): void {
    this.endings.afterAll(() => this.#client.flush(done));
  }

  #admitPattern({ address, kind }: Wanted<string>): Address | WaybillError {
    return this.#permissions.admit(parseAddress(address, kind, true), "produce");
  }

  #unitFor(scope: object): string | undefined {
    if (this.#defaultUnit !== UNIT_PER_SESSION) return this.#defaultUnit;
    if (!this.#unitsByScope.has(scope)) this.#unitsByScope.set(scope, this.#options.uniqueName());
    return this.#unitsByScope.get(scope);
  }
}
