// Makes a store in an empty log from the bodies and records of another, whose log may be of any kind.
// The checkpoint comes last, and a store without one does not start, so a half-made store cannot pass for whole.

import { MIB } from "../base/bytes.ts";
import type { Clock, Task } from "../base/clock.ts";
import { lastAtOrBefore } from "../base/search.ts";
import { BatchFormat } from "./batch-format.ts";
import { hasOwnBody } from "./body-walk.ts";
import { checkpointBlocks, declaredTables } from "./checkpoint.ts";
import { Journal } from "./journal.ts";
import type { Log } from "./log.ts";
import { PageCache } from "./page-cache.ts";
import { replayRecords } from "./records.ts";
import { Row } from "./row.ts";
import type { Table } from "./table.ts";

const SEGMENT_BYTES = 32 * MIB;
const CACHE_BYTES = 16 * MIB;
const BACKLOG_BYTES = 4 * MIB;

/** Where the bodies of one old segment have gone, in the order of their old offsets. */
interface Moves {
  readonly oldOffsets: number[];
  readonly segments: number[];
  readonly offsets: number[];
}

const itself = (offset: number): number => offset;

export class StoreBuilder {
  readonly tables = new Map<number, Table>();
  readonly #format: BatchFormat;
  readonly #journal: Journal;
  readonly #moves = new Map<number, Moves>();
  readonly #row = new Row();
  #writing: Promise<unknown> = Promise.resolve();
  #stopped = false;
  #failure: unknown;
  #wake: Task = () => {};

  /** The log is open. `salt` is a random 32-bit number. */
  constructor(log: Log, clock: Clock, salt: number) {
    this.#format = new BatchFormat(salt);
    this.#journal = new Journal({
      log,
      clock,
      format: this.#format,
      cache: new PageCache(CACHE_BYTES),
      segmentBytes: SEGMENT_BYTES,
      start: { segment: 1, offset: 0, batch: 1 },
      write: (_, append, done) => {
        if (this.#stopped) return;
        this.#writing = append().then(done, (error) => {
          this.#failure = error;
          this.#wake();
        });
      },
    });
  }

  /** Bodies come in the order of their old offsets, before any records. */
  addBody(oldSegment: number, oldOffset: number, bytes: Uint8Array, start: number, end: number): void {
    let moves = this.#moves.get(oldSegment);
    if (moves === undefined) {
      moves = { oldOffsets: [], segments: [], offsets: [] };
      this.#moves.set(oldSegment, moves);
    }
    this.#journal.writeBody(bytes, start, end, this.#row);
    moves.oldOffsets.push(oldOffset);
    moves.segments.push(this.#row.segment);
    moves.offsets.push(this.#row.offset);
  }

  /** False if they make no sense. */
  addRecords(records: Buffer): boolean {
    return replayRecords(records, this.tables);
  }

  /** Resolves when the log can take more. */
  async catchUp(): Promise<void> {
    if (this.#journal.backlogBytes > BACKLOG_BYTES) await this.#synced();
  }

  /** False, and no store is made, if a row's body has not been added. */
  async finish(): Promise<boolean> {
    for (const table of this.tables.values()) if (!this.#repoint(table)) return false;
    this.#journal.roll();
    const position = this.#journal.cut();
    await this.#synced();
    const nothing = async (): Promise<void> => {};
    const tables = declaredTables(this.tables);
    await this.#journal.log.replaceCheckpoint(
      checkpointBlocks({ salt: this.#format.salt, position, tables, pause: nothing, synced: nothing }),
    );
    return true;
  }

  /** Resolves once the log may be closed. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.#journal.stop();
    await this.#writing;
  }

  #repoint(table: Table): boolean {
    const row = this.#row;
    for (let next = 0; table.seek(next, row); next = row.sequence + 1) {
      if (!hasOwnBody(row)) continue;
      const moves = this.#moves.get(row.segment);
      const index = moves === undefined ? -1 : lastAtOrBefore(moves.oldOffsets, row.offset, itself);
      if (moves?.oldOffsets[index] !== row.offset) return false;
      row.segment = moves.segments[index]!;
      row.offset = moves.offsets[index]!;
      table.rewrite(row);
    }
    return true;
  }

  async #synced(): Promise<void> {
    await new Promise<void>((resolve) => {
      this.#wake = resolve;
      if (this.#failure === undefined) this.#journal.whenSynced({ onSynced: () => resolve() }, 0);
      else resolve();
    });
    if (this.#failure !== undefined) throw this.#failure;
  }
}
