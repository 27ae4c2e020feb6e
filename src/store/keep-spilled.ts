// Moves a table's non-persistent rows into the journal, so that they outlast a planned move to another node.
// Replay cannot put a row between others, so only a checkpoint that follows makes them all safe.

import type { CompactionContext } from "./compaction.ts";
import { Row, RowFlag } from "./row.ts";
import type { Table } from "./table.ts";

const ROWS_PER_SLICE = 20_000;
const BYTES_PER_SLICE = 4 * 2 ** 20;

/** Resolves to whether there were any. */
export async function keepSpilled(context: CompactionContext, wanted: readonly Table[]): Promise<boolean> {
  const { tables, bodies, wait, pause } = context;
  let hasKept = false;
  let rows = 0;
  let bytes = 0;

  async function keep(table: Table): Promise<void> {
    const row = new Row();
    for (let next = 0; !table.dropped && table.seek(next, row); ) {
      const { sequence } = row;
      if (!row.has(RowFlag.persistent)) {
        if (row.has(RowFlag.pieces)) {
          await keep(tables.piecesOf(row));
          if (table.dropped || !table.find(sequence, row)) continue;
          row.flags |= RowFlag.persistent;
        } else if (row.size === 0) {
          row.flags |= RowFlag.persistent;
        } else if (bodies.locate(row)) {
          tables.writeBody(row, true, bodies.bytes, bodies.start, bodies.end);
          bytes += row.size;
        } else {
          await wait((done) => bodies.fetch(table, sequence, done));
          continue;
        }
        tables.update(table, row);
        hasKept = true;
      }
      next = sequence + 1;
      if (++rows < ROWS_PER_SLICE && bytes < BYTES_PER_SLICE) continue;
      rows = 0;
      bytes = 0;
      await pause();
    }
  }

  for (const table of wanted) if (table.durable) await keep(table);
  return hasKept;
}
