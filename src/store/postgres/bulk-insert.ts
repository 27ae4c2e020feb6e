// Inserts a run of bytes as rows, in one trip and one transaction, straight from the buffers that hold them.
// `pg` would copy each parameter, and the server maps fresh memory for each large one. That would cost half as much again.

import type pg from "pg";

/** One row fills one of PostgreSQL's pages, so none is compressed or cut up for TOAST. */
const ROW_BYTES = 8000;
/** Runs the unnamed portal to its end. */
const EXECUTE = Buffer.from("E\0\0\0\x09\0\0\0\0\0", "latin1");
const NO_RESULT_FORMATS = Buffer.alloc(2);
const AFTER_BYTES = Buffer.concat([NO_RESULT_FORMATS, EXECUTE]);
const BEFORE_BYTES = 29;

export interface BulkRows {
  /** Takes each row's offset as a bigint, and then its bytes. */
  readonly insert: string;
  readonly offset: number;
  readonly parts: readonly Uint8Array[];
  /** Runs after the rows, and refuses them all if it fails. */
  readonly condition: string;
}

/** A query of the kind that `pg` lets a caller write for itself. */
export class BulkInsert implements pg.Submittable {
  readonly done: Promise<void>;
  handleReadyForQuery!: () => void;
  handleError!: (error: Error) => void;
  readonly #rows: BulkRows;

  constructor(rows: BulkRows) {
    this.#rows = rows;
    this.done = new Promise((resolve, reject) => {
      this.handleReadyForQuery = () => resolve();
      this.handleError = reject;
    });
  }

  submit(connection: pg.Connection): void {
    const { stream } = connection;
    const { insert, parts, condition } = this.#rows;
    let { offset } = this.#rows;
    stream.cork();
    connection.parse({ name: "", text: insert, types: [] }, false);
    for (const part of parts) {
      for (let at = 0; at < part.length; at += ROW_BYTES) {
        const bytes = part.subarray(at, at + ROW_BYTES);
        stream.write(bindBefore(offset, bytes.length));
        stream.write(bytes);
        stream.write(AFTER_BYTES);
        offset += bytes.length;
      }
    }
    connection.parse({ name: "", text: condition, types: [] }, false);
    connection.bind({}, false);
    connection.execute({}, false);
    connection.sync();
    stream.uncork();
  }

  handleDataRow(): void {}

  handleCommandComplete(): void {}
}

/** A Bind message up to its last parameter's bytes: no names, one format for all (binary), and two parameters. */
function bindBefore(offset: number, size: number): Buffer {
  const head = Buffer.allocUnsafe(BEFORE_BYTES);
  let at = head.write("B");
  at = head.writeInt32BE(BEFORE_BYTES - 1 + size + NO_RESULT_FORMATS.length, at);
  for (const short of [0, 1, 1, 2]) at = head.writeInt16BE(short, at);
  at = head.writeInt32BE(8, at);
  at = head.writeBigInt64BE(BigInt(offset), at);
  head.writeInt32BE(size, at);
  return head;
}
