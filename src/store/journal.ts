// Group commit. Bodies and records gather in the open batch while the one before it is being written.
// Invariant: a batch is sealed only between turns, so all that one call into the store records is atomic.

import { copyBytes, MIB } from "../base/bytes.ts";
import { type Clock, coalesce, type Task, type Timer } from "../base/clock.ts";
import { Area, type Segment, type Write } from "./area.ts";
import { alignUp, BATCH_HEADER_BYTES, type BatchFormat, type Position } from "./batch-format.ts";
import type { Log } from "./log.ts";
import { Muster } from "./muster.ts";
import { type Extent, type PageCache, SLAB_BYTES } from "./page-cache.ts";
import { RecordWriter } from "./records.ts";
import type { Row } from "./row.ts";

/** How long that which nobody waits for, such as most acknowledgements, may wait for a batch to join. */
const LAZY_WRITE_MS = 5;
/** What one more batch costs at start-up, in bytes of records that could have been replayed instead. */
const BATCH_REPLAY_COST = 1024;

export interface SyncWaiter {
  onSynced(token: number): void;
}

export interface JournalOptions {
  readonly log: Log;
  readonly cache: PageCache;
  readonly clock: Clock;
  readonly format: BatchFormat;
  readonly segmentBytes: number;
  /** Where the first batch goes: the start of a segment. */
  readonly start: Position;
  readonly write: Write;
}

class Batch {
  readonly segment: Segment;
  readonly position: Position;
  readonly extents: Extent[] = [];
  readonly waiters: SyncWaiter[] = [];
  readonly tokens: number[] = [];
  lastWords: Task[] | undefined;
  /** How many of the waiters answer a client. */
  answers = 0;
  end = 0;

  constructor(segment: Segment, number: number) {
    this.segment = segment;
    this.position = { segment: segment.id, offset: segment.size, batch: number };
  }
}

export class Journal extends Area {
  /** Grows with each batch; the difference since a checkpoint is what a start would have to replay. */
  replayCost = 0;
  protected readonly alwaysInLog = true;
  readonly #options: JournalOptions;
  readonly #records = new RecordWriter();
  readonly #flushSoon: Task;
  readonly #muster = new Muster();
  /** Sealed and not yet durable, oldest first. */
  readonly #sealed: Batch[] = [];
  #sealedBytes = 0;
  #open: Batch | undefined;
  #nextNumber: number;
  #urgent = false;
  #writing = false;
  #writeStartedAt = 0;
  /** Drifts up, so that it follows a disk which has slowed. */
  #quickestWriteMs = 0;
  #lazyTimer: Timer | undefined;

  constructor(options: JournalOptions) {
    super(options.log, options.cache, options.start.segment);
    this.#options = options;
    this.#nextNumber = options.start.batch;
    // Deferred twice, so that whatever else this turn has deferred can still join the batch.
    this.#flushSoon = coalesce(
      options.clock,
      coalesce(options.clock, () => this.#flush()),
    );
  }

  get backlogBytes(): number {
    const open = this.#open;
    return this.#sealedBytes + this.#records.length + (open === undefined ? 0 : this.tail.size - open.position.offset);
  }

  /** The records of the open batch. */
  get records(): RecordWriter {
    if (this.#open === undefined) this.#begin();
    return this.#records;
  }

  writeBody(bytes: Uint8Array, start: number, end: number, row: Row): void {
    if (this.#open === undefined) this.#begin();
    this.appendBody(bytes, start, end, row);
    if (!this.#isFull(this.#open!)) return;
    this.#urgent = true;
    this.#flushSoon();
  }

  /** Calls back once everything recorded so far is durable: at once if it is, and always in order. */
  whenSynced(waiter: SyncWaiter, token: number): void {
    const batch = this.#open ?? this.#sealed.at(-1);
    if (batch === undefined) {
      waiter.onSynced(token);
      return;
    }
    batch.waiters.push(waiter);
    batch.tokens.push(token);
    if (batch === this.#open) this.#hurry();
  }

  answerWhenSynced(waiter: SyncWaiter, token: number): void {
    if (this.#open !== undefined) this.#open.answers++;
    this.whenSynced(waiter, token);
  }

  /** The task may add records, which are then atomic with all that has been recorded so far. */
  beforeSealing(task: Task): void {
    if (this.#open === undefined) this.#begin();
    this.#open!.lastWords ??= [];
    this.#open!.lastWords.push(task);
  }

  /** Seals the open batch, and returns where the next will stand. */
  cut(): Position {
    if (this.#open !== undefined) this.#seal(this.#open);
    this.#flushSoon();
    return { segment: this.tail.id, offset: this.tail.size, batch: this.#nextNumber };
  }

  roll(): void {
    if (this.cut().offset > 0) this.startSegment(this.tail.id + 1);
  }

  /** Writes a batch even if it is empty, which proves that the one before it was written whole. */
  writeLastBatch(): void {
    this.cut();
    this.#begin();
    this.cut();
  }

  stop(): void {
    this.#lazyTimer?.cancel();
    this.#writing = true;
  }

  protected onNewExtent(extent: Extent): void {
    extent.slab.pins++;
    this.#open!.extents.push(extent);
  }

  #hurry(): void {
    if (this.#urgent) return;
    this.#urgent = true;
    this.#flushSoon();
  }

  #begin(): void {
    this.#open = new Batch(this.tail, this.#nextNumber++);
    this.tail.holds++;
    if (this.extent !== undefined) this.onNewExtent(this.extent);
    this.allocate(BATCH_HEADER_BYTES);
    if (this.#lazyTimer === undefined) this.#flushLater(this.#open);
  }

  #flushLater(batch: Batch): void {
    this.#lazyTimer = this.#options.clock.after(LAZY_WRITE_MS, () => {
      this.#lazyTimer = undefined;
      if (this.#open === batch) this.#hurry();
      else if (this.#open !== undefined) this.#flushLater(this.#open);
    });
  }

  #seal(batch: Batch): void {
    if (batch.lastWords !== undefined) for (const task of batch.lastWords) task();
    const { format, segmentBytes } = this.#options;
    const { offset, segment } = batch.position;
    const bodiesStart = offset + BATCH_HEADER_BYTES;
    const records = this.#records.view();
    for (const { slab, start, end, shift } of batch.extents) {
      const from = Math.max(start, bodiesStart);
      format.sealBodies(slab.bytes, from + shift, end + shift, segment, from);
    }
    const first = batch.extents.find(({ end }) => end > offset)!;
    format.writeHeader(first.slab.bytes, offset + first.shift, batch.position, this.tail.size - bodiesStart, records);

    for (let from = 0; from < records.length; from += SLAB_BYTES) {
      const to = Math.min(records.length, from + SLAB_BYTES);
      const at = this.allocate(to - from);
      copyBytes(records, from, to, this.extent!.slab.bytes, at);
    }
    const padding = alignUp(this.tail.size, this.log.alignment) - this.tail.size;
    const at = this.allocate(padding);
    this.extent!.slab.bytes.fill(0, at, at + padding);

    batch.end = this.tail.size;
    this.replayCost += records.length + BATCH_REPLAY_COST;
    this.#records.release();
    this.#sealed.push(batch);
    this.#sealedBytes += batch.end - offset;
    this.#open = undefined;
    this.#urgent = false;
    if (batch.end >= segmentBytes) this.startSegment(segment + 1);
  }

  /** Senders stall behind a huge write, so a quick disk gets several smaller ones. A slow one needs them large. */
  #isFull({ position }: Batch): boolean {
    return this.tail.size - position.offset >= MIB * Math.max(2, this.#quickestWriteMs / 2);
  }

  #sealIfDue(open: Batch): void {
    const { clock } = this.#options;
    if (this.#isFull(open)) this.#seal(open);
    else if (this.#sealed.length > 0) return;
    else if (this.#muster.shouldWait(open.answers, clock.elapsed())) clock.nextTurn(this.#flushSoon);
    else this.#seal(open);
  }

  #flush(): void {
    const open = this.#open;
    if (open !== undefined && this.#urgent) this.#sealIfDue(open);
    const batch = this.#sealed[0];
    if (batch === undefined || this.#writing) return;
    this.#writing = true;
    this.#writeStartedAt = this.#options.clock.elapsed();
    const { segment, offset } = batch.position;
    const parts = batch.extents.map((extent) =>
      extent.view(Math.max(extent.start, offset), Math.min(extent.end, batch.end)),
    );
    const append = () => this.log.append(segment, offset, parts);
    this.#options.write(batch.end - offset, append, () => this.#onWritten(batch));
  }

  #onWritten(batch: Batch): void {
    const now = this.#options.clock.elapsed();
    this.#quickestWriteMs = Math.min(this.#quickestWriteMs + 0.1, now - this.#writeStartedAt);
    this.#muster.onWritten(batch.answers + (this.#open?.answers ?? 0), this.#writeStartedAt, now);
    batch.segment.writtenBytes = batch.end;
    batch.segment.holds--;
    for (const { slab } of batch.extents) this.cache.unpin(slab);
    this.#sealedBytes -= batch.end - batch.position.offset;
    const { waiters, tokens } = batch;
    // The batch stays listed meanwhile, so that a waiter which joins now keeps its place in the order.
    for (let i = 0; i < waiters.length; i++) waiters[i]!.onSynced(tokens[i]!);
    this.#sealed.shift();
    this.#writing = false;
    if (this.#urgent || this.#sealed.length > 0) this.#flushSoon();
  }
}
