// What one logged-in client can do, whatever its protocol. Every permission is checked here.

import type { Task } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import type { ConsumerSink, DestinationKind, ProducerListener, Reply, Shard, ShardConsumer } from "../router/shard.ts";
import type { Identity } from "../security/authenticator.ts";
import { admitAddress } from "./address.ts";
import { type SenderContext, SessionProducer } from "./session-producer.ts";

export type {
  Abandon,
  ConsumerSink,
  DestinationKind,
  Piece,
  ProducerListener,
  ShardConsumer as SessionConsumer,
} from "../router/shard.ts";
export { UNCONFIRMED } from "../router/shard.ts";

export interface SessionOptions {
  readonly shard: Shard;
  readonly maxBodyBytes: number;
}

export class Session implements SenderContext {
  readonly user: Identity;
  readonly maxBodyBytes: number;
  readonly #shard: Shard;

  constructor({ shard, maxBodyBytes }: SessionOptions, user: Identity) {
    this.#shard = shard;
    this.maxBodyBytes = maxBodyBytes;
    this.user = user;
  }

  /** Without an address, each message names its own. */
  openProducer(
    text: string | undefined,
    kind: DestinationKind | undefined,
    listener: ProducerListener,
    reply: Reply<SessionProducer>,
  ): void {
    const address = text === undefined ? undefined : admitAddress(text, kind, this.user);
    if (address instanceof WaybillError) {
      reply(address);
      return;
    }
    this.#shard.openProducer(address, listener, (result) =>
      reply(
        result instanceof WaybillError ? result : new SessionProducer(result, this, address === undefined, listener),
      ),
    );
  }

  openConsumer(text: string, kind: DestinationKind | undefined, sink: ConsumerSink, reply: Reply<ShardConsumer>): void {
    const address = admitAddress(text, kind, this.user);
    if (address instanceof WaybillError) reply(address);
    else this.#shard.openConsumer(address, sink, reply);
  }

  /** Calls back once everything that the client has asked so far has taken effect and is durable. */
  flush(done: Task): void {
    this.#shard.flush(done);
  }
}
