// The journals as they all were at one moment, read at leisure while their owners go on writing.
// It is what a power cut at that moment would have left, so a transaction across shards is whole or can be settled.

import { CHECKPOINT, type LogContents, type ReadableLog } from "../log.ts";
import { type Connection, NO_SUCH_TABLE, sqlStateOf } from "./connection.ts";
import type { Database } from "./database.ts";
import { ALIGNMENT, describeTable, JournalTables, readInto, sizesOf } from "./journal-tables.ts";

const MOST_TRIES = 50;

export interface StillJournal {
  readonly log: ReadableLog;
  readonly contents: LogContents;
}

export class Still {
  /** Whatever else is read through it is of the same moment. */
  readonly connection: Connection;
  /** By shard. One that has never been opened has none. */
  readonly journals = new Map<string, StillJournal>();

  /** Of one shard, or of all. No table of theirs is dropped until it is closed. */
  static async take(database: Database, shard?: string): Promise<Still> {
    const connection = await database.connect("backup");
    for (let tries = 1; ; tries++) {
      try {
        const still = new Still(connection);
        await still.#begin(shard);
        return still;
      } catch (error) {
        // A table was dropped between the moment and its lock.
        if (sqlStateOf(error) === NO_SUCH_TABLE && tries < MOST_TRIES) continue;
        await connection.close();
        throw error;
      }
    }
  }

  private constructor(connection: Connection) {
    this.connection = connection;
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  async #begin(only: string | undefined): Promise<void> {
    const { connection } = this;
    await connection.query("ROLLBACK");
    await connection.query(
      "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET idle_in_transaction_session_timeout = 0",
    );
    const shards = await connection.query<{ id: number; name: string; newest: number; checkpoint: number }>(
      `SELECT id, name, newest_segment AS newest, checkpoint FROM shards JOIN journals ON shard = id
       WHERE name = coalesce($1, name) AND (checkpoint > 0 OR newest_segment > 0) ORDER BY name`,
      [only],
    );
    const found = [];
    for (const shard of shards) {
      const tables = new JournalTables(shard.id);
      const tableOf = (id: number) => (id === CHECKPOINT ? tables.checkpoint(shard.checkpoint) : tables.segment(id));
      const ids = [...(await tables.list(connection, "segment")), ...(shard.checkpoint > 0 ? [CHECKPOINT] : [])];
      await connection.query(`LOCK TABLE ${ids.map(tableOf).join()} IN ACCESS SHARE MODE`);
      found.push({ ...shard, tableOf, ids });
    }
    for (const { name, newest, tableOf, ids } of found) {
      const sizes = new Map((await sizesOf(connection, ids.map(tableOf))).map((size, i) => [ids[i]!, size]));
      const log: ReadableLog = {
        alignment: ALIGNMENT,
        read: async (id, offset, target) => (sizes.has(id) ? readInto(connection, tableOf(id), offset, target) : 0),
        describe: (id) => describeTable(tableOf(id), connection.place),
      };
      this.journals.set(name, { log, contents: { sizes, newest } });
    }
  }
}
