// A consumer of a shard on another node. That node sends ahead only as many messages as the sink has room for, and
// only a window of bytes. What the sink then cannot take waits here, and goes back if the sink no longer wants it.

import { EMPTY, readU32, readU48, writeU32 } from "../../../base/bytes.ts";
import { coalesce, type Task, type Timer } from "../../../base/clock.ts";
import { Fifo } from "../../../base/fifo.ts";
import type { Hold } from "../../../router/holds.ts";
import type {
  Abandon,
  ConsumerSink,
  DestinationKind,
  Piece,
  Reply,
  Settlement,
  ShardConsumer,
} from "../../../router/shard.ts";
import { errorFrom, type Party, type Reporter } from "../wire/exchange.ts";
import {
  ACCEPTED_FIELD_BYTES,
  type ConsumerOpened,
  DELIVERY_FIELD_BYTES,
  DELIVERY_WINDOW_BYTES,
  type FromConsumer,
  Kind,
  NONE,
  plainSettlement,
  type ToConsumer,
} from "../wire/vocabulary.ts";
import type { LinkShare } from "./link-share.ts";
import type { RemoteTransaction } from "./transaction.ts";

const MOST_AHEAD = 2 ** 20;
/** How long messages wait here for a sink that has no room, before other consumers may have them. */
const RECALL_AFTER_MS = 50;

const piece = { tag: 0, bytes: EMPTY, start: 0, end: 0, isLast: true, messageBytes: 0 };

export class RemoteConsumer implements ShardConsumer, Party<FromConsumer>, Reporter {
  readonly handle: number;
  kind: DestinationKind = "queue";
  isListed = false;
  readonly #share: LinkShare;
  readonly #sink: ConsumerSink;
  readonly #onLate: Task;
  readonly #passOnSoon: Task;
  readonly #waiting = new Fifo<Piece>();
  /** The tags that the shard has taken back, and whether each has been settled here in that knowledge. */
  readonly #lapsed = new Map<number, boolean>();
  #isBrowser = false;
  #isClosed = false;
  /** The first that the sink has seen nothing of. */
  #nextTag: number;
  #isMidMessage = false;
  #passedBytes = 0;
  #grantedTag: number;
  #grantedBytes = 0;
  /** What arrives meanwhile has been taken back already. */
  #isRecalling = false;
  #recallTimer: Timer | undefined;
  /** Numbers the drains, since the answer to an earlier one may be on its way. */
  #drains = 0;
  #drain: "none" | "asked" | "answered" = "none";
  // The last record of acceptances, which the next may extend.
  #runRecord = -1;
  #runCountAt = 0;
  #runFirstTag = 0;
  #runCount = 0;
  #runTransaction = NONE;
  #runKeeps = false;

  constructor(share: LinkShare, sink: ConsumerSink, nextTag: number, onLate: Task) {
    this.#share = share;
    this.#sink = sink;
    this.#onLate = onLate;
    this.#nextTag = nextTag;
    this.#grantedTag = nextTag;
    this.#passOnSoon = coalesce(share.clock, () => this.#passOn());
    this.handle = share.add(this);
  }

  onOpened({ kind, isBrowser }: ConsumerOpened): this {
    this.kind = kind;
    this.#isBrowser = isBrowser;
    return this;
  }

  resume(): void {
    if (this.#waiting.size > 0) this.#passOnSoon();
    this.#share.exchange.list(this);
  }

  setDraining(draining: boolean): void {
    // A sink that has used up its credit ends its drain by itself, and that is the only word of a fall in its room.
    this.resume();
    if (draining === (this.#drain !== "none")) return;
    this.#drain = draining ? "asked" : "none";
    this.#tell({ is: "drain", drain: draining ? ++this.#drains : undefined });
  }

  settle(tag: number, how: Settlement): boolean {
    const hasLapsed = this.#lapsed.size > 0 && this.#lapsed.has(tag);
    if (hasLapsed) this.#lapsed.set(tag, true);
    this.#settle(NONE, tag, how, false);
    return !hasLapsed;
  }

  settleIn(transaction: RemoteTransaction, tag: number, how: Settlement, keep: boolean): void {
    if (this.#lapsed.size > 0) this.#lapsed.delete(tag);
    this.#settle(transaction.handle, tag, how, keep);
  }

  close(unsettled: Abandon): void {
    this.#end();
    this.#tell({ is: "close", nextTag: this.#nextTag, unsettled });
  }

  putOnHold(reply: Reply<Hold | undefined>): void {
    this.#end();
    this.#share.ask<ToConsumer, Hold | undefined>(this.handle, { is: "hold", nextTag: this.#nextTag }, reply);
  }

  onRecord(_kind: number, bytes: Buffer, start: number, end: number): void {
    piece.tag = readU32(bytes, start);
    piece.messageBytes = readU48(bytes, start + 4);
    piece.isLast = bytes[start + 10] === 1;
    piece.bytes = bytes;
    piece.start = start + DELIVERY_FIELD_BYTES;
    piece.end = end;
    if (this.#isRecalling) {
      this.#countPassed(piece);
    } else if (this.#waiting.size === 0 && this.#sink.canTake()) {
      this.#pass(piece);
    } else {
      const copy = Buffer.from(bytes.subarray(piece.start, end));
      this.#waiting.push({ ...piece, bytes: copy, start: 0, end: copy.length });
      this.#share.exchange.list(this);
    }
  }

  onNotice(notice: FromConsumer): void {
    if (notice.is === "closed") {
      this.#sink.onClosed(errorFrom(notice.error));
    } else if (notice.is === "empty") {
      if (this.#drain === "asked" && notice.drain === this.#drains) this.#drain = "answered";
      this.#passOn();
    } else if (notice.is === "lapsed") {
      if (!this.#isRecalling || this.#isSeen(notice.tag)) this.#lapsed.set(notice.tag, false);
    } else {
      if (!this.#lapsed.get(notice.tag)) this.#onLate();
      this.#lapsed.delete(notice.tag);
    }
  }

  report(): void {
    if (this.#isOver()) return;
    const { exchange, clock } = this.#share;
    const room = Math.min(MOST_AHEAD, this.#sink.room!());
    const tag = (this.#nextTag + room) >>> 0;
    if (room === 0 && this.#waiting.size > 0) this.#recallTimer ??= clock.after(RECALL_AFTER_MS, () => this.#recall());
    if (tag === this.#grantedTag && (this.#passedBytes - this.#grantedBytes) >>> 0 < DELIVERY_WINDOW_BYTES / 8) return;
    this.#grantedTag = tag;
    this.#grantedBytes = this.#passedBytes;
    const at = exchange.begin(Kind.grant, this.handle, 8);
    const { bytes } = exchange.pipe.out;
    writeU32(bytes, writeU32(bytes, at, tag), this.#passedBytes);
  }

  #isOver(): boolean {
    return this.#isClosed || this.#share.isCut;
  }

  #isSeen(tag: number): boolean {
    return ((tag - this.#nextTag) | 0) < 0;
  }

  #pass(next: Piece): void {
    this.#nextTag = (next.tag + 1) >>> 0;
    this.#isMidMessage = !next.isLast;
    this.#countPassed(next);
    this.#sink.take(next);
  }

  #countPassed({ start, end }: Piece): void {
    this.#passedBytes = (this.#passedBytes + DELIVERY_FIELD_BYTES + end - start) >>> 0;
    this.#share.exchange.list(this);
  }

  #passOn(): void {
    const waiting = this.#waiting;
    while (!this.#isOver() && waiting.size > 0 && this.#sink.canTake()) this.#pass(waiting.shift()!);
    if (this.#isOver() || waiting.size > 0 || this.#drain !== "answered") return;
    this.#drain = "none";
    this.#sink.onEmpty();
  }

  /** A browser holds nothing, and could not be given the same messages again. */
  #recall(): void {
    this.#recallTimer = undefined;
    if (this.#isOver() || this.#isBrowser || this.#isMidMessage) return;
    if (this.#waiting.size === 0 || this.#sink.room!() > 0) return;
    while (this.#waiting.size > 0) this.#countPassed(this.#waiting.shift()!);
    for (const tag of this.#lapsed.keys()) if (!this.#isSeen(tag)) this.#lapsed.delete(tag);
    this.#isRecalling = true;
    this.#share.ask<ToConsumer, undefined>(this.handle, { is: "recall", nextTag: this.#nextTag }, () => {
      this.#isRecalling = false;
    });
    if (this.#drain === "none") return;
    this.#drain = "asked";
    this.#tell({ is: "drain", drain: ++this.#drains });
  }

  #settle(transaction: number, tag: number, how: Settlement, keep: boolean): void {
    if (this.#isBrowser) return;
    if (how.kind !== "accept") {
      this.#tell({ is: "settle", tag, how: plainSettlement(how), transaction, keep });
      return;
    }
    const { exchange } = this.#share;
    const isNext = tag === (this.#runFirstTag + this.#runCount) >>> 0;
    if (
      !isNext ||
      !exchange.isLast(this.#runRecord) ||
      transaction !== this.#runTransaction ||
      keep !== this.#runKeeps
    ) {
      const at = exchange.begin(Kind.accepted, this.handle, ACCEPTED_FIELD_BYTES);
      const { bytes } = exchange.pipe.out;
      this.#runCountAt = writeU32(bytes, writeU32(bytes, at, transaction), tag);
      bytes[this.#runCountAt + 4] = keep ? 1 : 0;
      this.#runRecord = exchange.written;
      this.#runFirstTag = tag;
      this.#runCount = 0;
      this.#runTransaction = transaction;
      this.#runKeeps = keep;
    }
    writeU32(exchange.pipe.out.bytes, this.#runCountAt, ++this.#runCount);
  }

  #tell(notice: ToConsumer): void {
    this.#share.tell(this.handle, notice);
  }

  #end(): void {
    this.#isClosed = true;
    this.#recallTimer?.cancel();
    this.#share.remove(this.handle);
  }
}
