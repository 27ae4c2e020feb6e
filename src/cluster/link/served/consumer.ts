// A consumer that another node has opened here. It takes what that node has granted, while the link keeps up.

import { copyBytes, readU32, writeU32, writeU48 } from "../../../base/bytes.ts";
import { WaybillError } from "../../../base/errors.ts";
import type { Consumer } from "../../../router/consumer.ts";
import type { ConsumerSink, Piece, Reply, Settlement } from "../../../router/shard.ts";
import type { LocalClient } from "../local-tenure.ts";
import { headerEnd, isWorthSharing } from "../wire/repeats.ts";
import {
  type ConsumerOpened,
  DELIVERY_FIELD_BYTES,
  DELIVERY_WINDOW_BYTES,
  type FromConsumer,
  Kind,
  NONE,
  settlementFrom,
  type ToClient,
  type ToConsumer,
} from "../wire/vocabulary.ts";
import { Served } from "./served.ts";
import type { ServedTransaction } from "./transaction.ts";

const ACCEPT: Settlement = { kind: "accept" };

export class ServedConsumer extends Served<ToConsumer> implements ConsumerSink {
  readonly #client: LocalClient;
  /** Unset while a durable subscription is being stored. */
  #consumer: Consumer | undefined;
  #nextTag = 0;
  #grantedTag = 0;
  #isMidMessage = false;
  #sentBytes = 0;
  #passedBytes = 0;
  #drain = 0;

  constructor(parent: Served<never>, handle: number, client: LocalClient) {
    super(parent.exchange, parent, handle);
    this.#client = client;
  }

  open({ request, from }: Extract<ToClient, { is: "consumer" }>, reply: Reply<ConsumerOpened>): void {
    this.#nextTag = from.nextTag;
    this.#grantedTag = from.nextTag;
    this.#client.openConsumer(request, from, this, (opened) => {
      if (opened instanceof WaybillError) {
        this.forget();
        return reply(opened);
      }
      const { consumer, gone } = opened;
      this.#consumer = consumer;
      if (consumer.kind === "topic") this.exchange.subscribers.add(this);
      if (this.isGone) this.release();
      reply({ kind: consumer.kind, isBrowser: consumer.isBrowser, gone });
    });
  }

  canTake(): boolean {
    if (!this.#isMidMessage && ((this.#grantedTag - this.#nextTag) | 0) <= 0) return false;
    if ((this.#sentBytes - this.#passedBytes) >>> 0 >= DELIVERY_WINDOW_BYTES) return false;
    if (!this.exchange.pipe.isFull()) return true;
    this.exchange.waitingForRoom.add(this.#resume);
    return false;
  }

  take({ tag, bytes, start, end, isLast, messageBytes, isShared }: Piece): void {
    const { exchange, handle } = this;
    const size = DELIVERY_FIELD_BYTES + end - start;
    const shares = isShared && exchange.subscribers.size > 1 && isWorthSharing(end - start);
    // The header is written anew for each delivery that has a count or a time to live.
    const ownEnd = !shares ? end : this.#isMidMessage ? start : headerEnd(bytes, start, end);
    let at = shares
      ? exchange.beginSharing(Kind.delivery, handle, DELIVERY_FIELD_BYTES + ownEnd - start, bytes, ownEnd, end)
      : exchange.begin(Kind.delivery, handle, size);
    const out = exchange.pipe.out.bytes;
    at = writeU48(out, writeU32(out, at, tag), messageBytes);
    out[at] = isLast ? 1 : 0;
    copyBytes(bytes, start, ownEnd, out, at + 1);
    this.#nextTag = (tag + 1) >>> 0;
    this.#isMidMessage = !isLast;
    this.#sentBytes = (this.#sentBytes + size) >>> 0;
  }

  onLapsed(tag: number): void {
    this.#tell({ is: "lapsed", tag });
  }

  onEmpty(): void {
    this.#tell({ is: "empty", drain: this.#drain });
  }

  onRecord(kind: number, bytes: Buffer, start: number): void {
    if (kind === Kind.grant) {
      this.#grantedTag = readU32(bytes, start);
      this.#passedBytes = readU32(bytes, start + 4);
      this.#resume();
      return;
    }
    const transaction = readU32(bytes, start);
    const first = readU32(bytes, start + 4);
    const count = readU32(bytes, start + 8);
    const keep = bytes[start + 12] === 1;
    for (let i = 0; i < count; i++) this.#settle(transaction, (first + i) >>> 0, ACCEPT, keep);
  }

  onNotice(notice: ToConsumer, reply: Reply<unknown>): void {
    const consumer = this.#consumer!;
    if (notice.is === "settle") {
      this.#settle(notice.transaction, notice.tag, settlementFrom(notice.how), notice.keep);
    } else if (notice.is === "drain") {
      this.#drain = notice.drain ?? 0;
      consumer.setDraining(notice.drain !== undefined);
    } else {
      this.#nextTag = notice.nextTag;
      this.#isMidMessage = false;
      consumer.continueFrom(notice.nextTag);
      if (notice.is === "recall") {
        reply(undefined);
        return;
      }
      this.forget();
      this.exchange.subscribers.delete(this);
      if (notice.is === "close") consumer.close(notice.unsettled);
      else this.#client.putOnHold(consumer, reply);
    }
  }

  protected release(): void {
    this.exchange.subscribers.delete(this);
    this.#consumer?.close("mark");
  }

  readonly #resume = (): void => {
    if (!this.isGone && this.canTake()) this.#consumer!.resume();
  };

  #settle(transaction: number, tag: number, how: Settlement, keep: boolean): void {
    if (transaction !== NONE)
      this.#consumer!.settleIn(this.find<ServedTransaction>(transaction)!.transaction, tag, how, keep);
    else if (!this.#consumer!.settle(tag, how)) this.#tell({ is: "late", tag });
  }

  #tell(notice: FromConsumer): void {
    this.exchange.tell(this.handle, notice);
  }
}
