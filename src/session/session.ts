// What one logged-in client can do, whatever its protocol. Every permission is checked here.

import type { Task } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import type {
  ClientDetails,
  ConsumerRequest,
  ConsumerSink,
  DestinationKind,
  Lifetime,
  ProducerListener,
  Reply,
  SeriesRequest,
  Shard,
  ShardClient,
  ShardConsumer,
  ShardSeries,
  ShardTransaction,
  SubscriptionDetails,
  SubscriptionName,
  Temporary,
} from "../router/shard.ts";
import type { Identity } from "../security/authenticator.ts";
import { admitAddress, parseAddress } from "./address.ts";
import { getOptionsOf } from "./get-options.ts";
import { chooseProfile, type Profile, UNIT_PER_SESSION } from "./profiles.ts";
import { type SenderContext, SessionProducer } from "./session-producer.ts";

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
} from "../router/shard.ts";
export { UNCONFIRMED } from "../router/shard.ts";

export interface SessionOptions {
  readonly shard: Shard;
  readonly maxBodyBytes: number;
  readonly profiles: readonly Profile[];
  /** Text that nobody can guess, different each time. */
  uniqueName(): string;
}

export interface SessionRequest extends Pick<ClientDetails, "clientId" | "rivals" | "onReplaced"> {
  readonly user: Identity;
  /** The host name that the client asked for. */
  readonly host: string | undefined;
}

/** An address as the client wrote it, and the kind that its protocol gave beside it. */
export interface Wanted<Text> {
  readonly address: Text;
  readonly kind: DestinationKind | undefined;
}

export class Session implements SenderContext {
  readonly user: Identity;
  readonly maxBodyBytes: number;
  arrivingBytes = 0;
  readonly #options: SessionOptions;
  readonly #client: ShardClient;
  readonly #defaultUnit: string | undefined;
  readonly #unitsByScope = new WeakMap<object, string>();

  static open(options: SessionOptions, request: SessionRequest, reply: Reply<Session>): void {
    const profile = chooseProfile(options.profiles, request.user.name, request.host);
    const unrestricted = profile?.clientIdPolicy === "unrestricted";
    const sharable = profile?.subscriptionSharing === "sharable";
    options.shard.connect({ ...request, unrestricted, sharable }, (client) =>
      reply(client instanceof WaybillError ? client : new Session(options, request.user, client, profile?.unitOfOrder)),
    );
  }

  private constructor(options: SessionOptions, user: Identity, client: ShardClient, defaultUnit: string | undefined) {
    this.#options = options;
    this.maxBodyBytes = options.maxBodyBytes;
    this.user = user;
    this.#client = client;
    this.#defaultUnit = defaultUnit;
  }

  openSeries(request: SeriesRequest, reply: Reply<ShardSeries>): void {
    this.#client.openSeries(request, reply);
  }

  /** Without an address, each message names its own. `scope` stands for the protocol's own session. */
  openProducer(
    wanted: Wanted<string | undefined> & { readonly series?: ShardSeries | undefined },
    scope: object,
    listener: ProducerListener,
    reply: Reply<SessionProducer>,
  ): void {
    const address =
      wanted.address === undefined
        ? undefined
        : admitAddress(parseAddress(wanted.address, wanted.kind, false), this.user);
    if (address instanceof WaybillError) {
      reply(address);
      return;
    }
    this.#client.openProducer(
      { address, defaultUnit: this.#unitFor(scope), series: wanted.series },
      listener,
      (result) =>
        reply(
          result instanceof WaybillError ? result : new SessionProducer(result, this, address === undefined, listener),
        ),
    );
  }

  openConsumer(
    wanted: Wanted<string> & Omit<ConsumerRequest, "address">,
    sink: ConsumerSink,
    reply: Reply<ShardConsumer>,
  ): void {
    const address = admitAddress(parseAddress(wanted.address, wanted.kind, true), this.user);
    const get = getOptionsOf(wanted.address);
    if (address instanceof WaybillError) reply(address);
    else if (get instanceof WaybillError) reply(get);
    else this.#client.openConsumer({ ...wanted, address, get }, sink, reply);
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
  recover(reply: (xids: string[]) => void): void {
    this.#options.shard.recover(this.user, reply);
  }

  decide(xid: string, commit: boolean, reply: Reply<undefined>): void {
    this.#options.shard.decide(xid, commit, this.user, reply);
  }

  /** Calls back once everything that the client has asked so far has taken effect and is durable. */
  flush(done: Task): void {
    this.#options.shard.flush(done);
  }

  /** Its producers, consumers and transactions have ended before this. */
  close(): void {
    this.#client.close();
  }

  #unitFor(scope: object): string | undefined {
    if (this.#defaultUnit !== UNIT_PER_SESSION) return this.#defaultUnit;
    if (!this.#unitsByScope.has(scope)) this.#unitsByScope.set(scope, this.#options.uniqueName());
    return this.#unitsByScope.get(scope);
  }
}
