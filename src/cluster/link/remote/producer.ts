// A producer of a shard on another node. It is closed only once all its sends have been answered, or nobody cares.

import { copyBytes, readU32, writeU32, writeU48 } from "../../../base/bytes.ts";
import type { Envelope } from "../../../message/envelope.ts";
import type { DestinationKind, ProducerListener, Routing, ShardProducer } from "../../../router/shard.ts";
import { errorFrom, type Party } from "../wire/exchange.ts";
import {
  type FromProducer,
  Kind,
  NONE,
  type ProducerOpened,
  plainRouting,
  SEND_FIELD_BYTES,
  type ToProducer,
} from "../wire/vocabulary.ts";
import type { LinkShare } from "./link-share.ts";
import type { RemoteSeries, RemoteTransaction } from "./transaction.ts";

export class RemoteProducer implements ShardProducer, Party<FromProducer> {
  readonly handle: number;
  kind: DestinationKind | undefined;
  wantsReplyTo: boolean | undefined;
  readonly #share: LinkShare;
  readonly #series: RemoteSeries | undefined;
  readonly #listener: ProducerListener;
  /** As the shard last gave it, before the sends that are on their way. */
  #limit = 0;
  #sendsOnTheWay = 0;
  #bytesOnTheWay = 0;
  #wantsCredit = false;
  #awaitsVerdicts = false;
  #hasPieces = false;
  #routing = "";

  constructor(share: LinkShare, series: RemoteSeries | undefined, listener: ProducerListener) {
    this.#share = share;
    this.#series = series;
    this.#listener = listener;
    this.handle = share.add(this);
  }

  onOpened({ kind, wantsReplyTo, limit }: ProducerOpened): this {
    this.kind = kind;
    this.wantsReplyTo = wantsReplyTo;
    this.#limit = limit;
    return this;
  }

  addFirstPiece({ bytes, start, end }: Envelope, routing: Routing | undefined): void {
    this.#route(routing);
    this.#hasPieces = true;
    this.#share.exchange.carry(Kind.firstPiece, this.handle, bytes, start, end);
    this.#count(end - start);
  }

  addPiece(bytes: Buffer, start: number, end: number): void {
    this.#share.exchange.carry(Kind.piece, this.handle, bytes, start, end);
    this.#count(end - start);
  }

  discardPieces(): void {
    if (this.#hasPieces) this.#share.tell<ToProducer>(this.handle, { is: "discardPieces" });
    this.#hasPieces = false;
  }

  send(
    message: Envelope,
    token: number,
    routing: Routing | undefined,
    transaction: RemoteTransaction | undefined,
  ): void {
    const { exchange } = this.#share;
    const { bytes, start, end } = message;
    const size = SEND_FIELD_BYTES + end - start;
    if (routing !== undefined || this.#routing !== "") this.#route(routing);
    let at = exchange.begin(Kind.send, this.handle, size);
    const out = exchange.pipe.out.bytes;
    at = writeU32(out, writeU32(out, at, token), transaction === undefined ? NONE : transaction.handle);
    copyBytes(bytes, start, end, out, writeU48(out, at, this.#series === undefined ? 0 : this.#series.number));
    this.#hasPieces = false;
    this.#sendsOnTheWay++;
    this.#count(size);
  }

  creditLimit(): number {
    const limit = Math.max(0, this.#limit - this.#sendsOnTheWay);
    if (limit === 0) this.#wantsCredit = true;
    return limit;
  }

  mayContinue(): boolean {
    if (this.#share.hasWindow()) return true;
    this.#share.waitingForWindow.add(this.#listener);
    return false;
  }

  /** The shard says what it refuses before it reports progress. */
  mayYetRefuse(): boolean {
    this.#awaitsVerdicts = this.#sendsOnTheWay > 0;
    return this.#awaitsVerdicts;
  }

  close(): void {
    const share = this.#share;
    share.tell<ToProducer>(this.handle, { is: "close" });
    share.remove(this.handle);
    share.waitingForWindow.delete(this.#listener);
    share.onTakenIn(this.#bytesOnTheWay);
    this.#bytesOnTheWay = 0;
  }

  onRecord(kind: number, bytes: Buffer, start: number): void {
    const first = readU32(bytes, start);
    const second = readU32(bytes, start + 4);
    if (kind === Kind.progress) this.#onProgress(first, second, readU32(bytes, start + 8));
    else for (let i = 0; i < second; i++) this.#listener.onOutcome((first + i) >>> 0, undefined);
  }

  onNotice(notice: FromProducer): void {
    if (notice.is === "refused") this.#listener.onOutcome(notice.token, errorFrom(notice.error));
    else this.#listener.onClosed(errorFrom(notice.error));
  }

  #onProgress(sends: number, bytes: number, limit: number): void {
    this.#sendsOnTheWay -= sends;
    this.#bytesOnTheWay -= bytes;
    this.#limit = limit;
    this.#share.onTakenIn(bytes);
    const hasCredit = this.#wantsCredit && limit > this.#sendsOnTheWay;
    const hasVerdicts = this.#awaitsVerdicts && this.#sendsOnTheWay === 0;
    if (hasCredit) this.#wantsCredit = false;
    if (hasVerdicts) this.#awaitsVerdicts = false;
    if (hasCredit || hasVerdicts) this.#listener.onRelief();
  }

  #count(bytes: number): void {
    this.#bytesOnTheWay += bytes;
    this.#share.bytesOnTheWay += bytes;
  }

  #route(routing: Routing | undefined): void {
    const text = routing === undefined ? "" : JSON.stringify(plainRouting(routing));
    if (text === this.#routing) return;
    const bytes = Buffer.from(text);
    this.#routing = text;
    this.#share.exchange.carry(Kind.routing, this.handle, bytes, 0, bytes.length);
  }
}
