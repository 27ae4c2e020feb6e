// The tables of one shard's journal: one for each segment and checkpoint, whose rows are runs of its bytes.
//
// No row of theirs is ever updated or deleted. A table is dropped whole, which frees its space at once, needs no
// vacuum, and is not held up by anybody's old transaction. Names hold only numbers, so they are safe in a statement.
// Larger rows and TOAST were measured, and made no difference: most of the cost is the kernel's.

import type { Connection } from "./connection.ts";

export const ALIGNMENT = 8;
const TABLES_PER_STATEMENT = 50;

export class JournalTables {
  readonly shardId: number;

  constructor(shardId: number) {
    this.shardId = shardId;
  }

  segment(id: number): string {
    return `journal_${this.shardId}_segment_${id}`;
  }

  checkpoint(number: number): string {
    return `journal_${this.shardId}_checkpoint_${number}`;
  }

  damaged(segment: number, offset: number): string {
    return `journal_${this.shardId}_damaged_${segment}_${offset}`;
  }

  /** Of those that exist. */
  async names(connection: Connection, kind = "[a-z]+"): Promise<string[]> {
    const rows = await connection.query<{ name: string }>(
      `SELECT relname AS name FROM pg_class
       WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' AND relname ~ $1`,
      [`^journal_${this.shardId}_${kind}(_\\d+)+$`],
    );
    return rows.map(({ name }) => name);
  }

  /** Their numbers, in order. */
  async list(connection: Connection, kind: "segment" | "checkpoint"): Promise<number[]> {
    return (await this.names(connection, kind)).map((name) => Number(name.split("_").at(-1))).sort((a, b) => a - b);
  }
}

export function describeTable(table: string, place: string): string {
  return `the table ${table} in ${place}`;
}

export function createTable(table: string): string {
  return `CREATE TABLE IF NOT EXISTS ${table} (start bigint PRIMARY KEY, bytes bytea NOT NULL)
    WITH (autovacuum_enabled = false, toast_tuple_target = 8160)`;
}

export async function sizesOf(connection: Connection, tables: readonly string[]): Promise<number[]> {
  const sizes: number[] = [];
  for (let from = 0; from < tables.length; from += TABLES_PER_STATEMENT) {
    const ends = tables
      .slice(from, from + TABLES_PER_STATEMENT)
      .map((table) => `coalesce((SELECT start + length(bytes) FROM ${table} ORDER BY start DESC LIMIT 1), 0)`);
    const rows = await connection.query<{ size: number }>(`SELECT unnest(ARRAY[${ends.join()}]) AS size`);
    sizes.push(...rows.map(({ size }) => size));
  }
  return sizes;
}

/** Resolves to the number of bytes read. */
export async function readInto(connection: Connection, table: string, offset: number, target: Uint8Array) {
  const rows = await connection.query<{ start: number; part: Buffer }>(
    `SELECT greatest(start, $1) AS start, substring(bytes FROM ($1 - start + 1)::int FOR $2::int) AS part FROM ${table}
     WHERE start >= (SELECT max(start) FROM ${table} WHERE start <= $1) AND start < $1 + $2::int ORDER BY start`,
    [offset, target.length],
  );
  let count = 0;
  for (const { start, part } of rows) {
    if (start !== offset + count) break;
    count += part.copy(target, count);
  }
  return count;
}
