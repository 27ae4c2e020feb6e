// Makes edited copies of stored messages, in the order asked, reading them back from the log where it must.
// Only the first piece of a large message is written again.

import { Writer } from "../amqp/writer.ts";
import type { Clock, Task } from "../base/clock.ts";
import { Fifo } from "../base/fifo.ts";
import { MAX_HEAD_BYTES } from "../message/assembler.ts";
import { type Edits, writeEdited } from "../message/edit.ts";
import { Envelope } from "../message/envelope.ts";
import { Row, RowFlag } from "../store/row.ts";
import type { Store } from "../store/store.ts";
import type { Table } from "../store/table.ts";

const JOBS_PER_SLICE = 1000;

export interface Rewrite {
  readonly table: Table;
  readonly sequence: number;
  readonly edits: Edits;
  /** Must add or update the row before it returns. Gets undefined if the message is gone. */
  done(row: Row | undefined): void;
}

export class Rewriter {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #jobs = new Fifo<Rewrite | Task>();
  readonly #envelope = new Envelope();
  readonly #out = new Writer();
  readonly #row = new Row();
  readonly #piece = new Row();

  constructor(store: Store, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
  }

  add(job: Rewrite): void {
    this.#jobs.push(job);
    if (this.#jobs.size === 1) this.#clock.defer(this.#run);
  }

  /** Calls back once the rewrites asked for so far are done. */
  whenDone(task: Task): void {
    if (this.#jobs.size === 0) task();
    else this.#jobs.push(task);
  }

  readonly #run = (): void => {
    const jobs = this.#jobs;
    for (let i = 0; jobs.size > 0; i++) {
      if (i === JOBS_PER_SLICE || (i > 0 && this.#store.congested)) {
        this.#store.whenSynced({ onSynced: () => this.#clock.nextTurn(this.#run) }, 0);
        return;
      }
      const job = jobs.first!;
      if (typeof job === "function") job();
      else if (!this.#attempt(job)) return;
      jobs.shift();
    }
  };

  /** False if the job has to wait for a read. */
  #attempt({ table, sequence, edits, done }: Rewrite): boolean {
    const { bodies, tables } = this.#store;
    const row = this.#row;
    if (table.dropped || !table.find(sequence, row)) {
      done(undefined);
      return true;
    }
    const pieces = row.has(RowFlag.pieces) ? tables.piecesOf(row) : undefined;
    const head = pieces?.find(0, this.#piece) ? this.#piece : row;
    if (!bodies.locate(head)) {
      bodies.fetch(pieces ?? table, head.sequence, this.#run);
      return false;
    }

    const out = this.#out;
    const message = this.#envelope.read(bodies.bytes, bodies.start, bodies.end);
    // A consumer could otherwise grow a message without end, one return at a time.
    const hasRoom = message.bodyStart - message.start <= MAX_HEAD_BYTES;
    writeEdited(out, message, hasRoom ? edits : { ...edits, annotations: undefined });
    tables.writeBody(head, head.has(RowFlag.persistent), out.bytes, 0, out.length);
    if (this.#envelope.read(out.bytes, 0, out.length).verbatim) row.flags |= RowFlag.verbatim;
    out.release();
    if (pieces === undefined) done(row);
    else this.#finishInPieces(pieces, done);
    return true;
  }

  #finishInPieces(old: Table, done: Rewrite["done"]): void {
    const { tables } = this.#store;
    const piece = this.#piece;
    const pieces = tables.createPieces();
    do tables.add(pieces, piece);
    while (old.find(pieces.count, piece));
    this.#row.segment = pieces.id;
    this.#row.size = pieces.bytes;
    done(this.#row);
    tables.releasePieces(pieces);
  }
}
