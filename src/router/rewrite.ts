// Makes an edited copy of a stored message, reading it back from the log if it must.
// Only the first piece of a large message is written again.

import { ProtocolError } from "../amqp/conditions.ts";
import { Writer } from "../amqp/writer.ts";
import { MAX_HEAD_BYTES } from "../message/assembler.ts";
import { type Edits, writeEdited } from "../message/edit.ts";
import { Envelope } from "../message/envelope.ts";
import { Row, RowFlag } from "../store/row.ts";
import type { Store } from "../store/store.ts";
import type { Table } from "../store/table.ts";
import type { Chore } from "./chores.ts";

const envelope = new Envelope();
const out = new Writer();
const row = new Row();
const piece = new Row();

/** `done` must add or update the row before it returns. It gets undefined if the message is gone by then. */
export function rewrite(
  { bodies, tables }: Store,
  table: Table,
  sequence: number,
  editsFor: (message: Envelope) => Edits,
  done: (copy: Row | undefined, edits?: Edits) => void,
): Chore {
  return (resume) => {
    if (table.dropped || !table.find(sequence, row)) {
      done(undefined);
      return true;
    }
    const oldPieces = row.has(RowFlag.pieces) ? tables.piecesOf(row) : undefined;
    const stored = tables.headOf(row, piece);
    if (!bodies.locate(stored)) {
      bodies.fetch(oldPieces ?? table, stored.sequence, resume);
      return false;
    }

    const message = envelope.read(bodies.bytes, bodies.start, bodies.end);
    const edits = editsFor(message);
    writeEdited(out, message, edits);
    if (edits.annotations !== undefined && !isWithinLimits()) {
      out.release();
      writeEdited(out, message, { ...edits, annotations: undefined });
    }
    if (envelope.read(out.bytes, 0, out.length).verbatim) row.flags |= RowFlag.verbatim;
    const persistent = edits.durable || row.has(RowFlag.persistent);
    tables.writeMessage(row, persistent, out.view(), edits.withoutBody ? undefined : oldPieces, 1, () => {
      out.release();
      done(row, edits);
    });
    return true;
  };
}

/** A consumer could otherwise grow a message past every limit, one return at a time. */
function isWithinLimits(): boolean {
  try {
    return new Envelope().read(out.bytes, 0, out.length).bodyStart <= MAX_HEAD_BYTES;
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
    return false;
  }
}
