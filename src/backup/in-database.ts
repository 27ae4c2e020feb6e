// The store of a lone broker in PostgreSQL. A new journal is made as another shard, which then takes the old one's name.

import { SystemClock } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import { silentLogger } from "../base/logger.ts";
import type { LogContents, ReadableLog } from "../store/log.ts";
import type { Connection } from "../store/postgres/connection.ts";
import type { Database } from "../store/postgres/database.ts";
import { JournalTables } from "../store/postgres/journal-tables.ts";
import { LONE_SHARD, lockStore, raiseEpoch } from "../store/postgres/lone-store.ts";
import { PostgresLog } from "../store/postgres/postgres-log.ts";
import { checkSchema, useOfSchema } from "../store/postgres/schema.ts";
import { Still } from "../store/postgres/still.ts";
import type { RestingStore } from "./resting-store.ts";
import type { BackupReader } from "./restore.ts";

const DRAFT = "draft";

export class StoreInDatabase implements RestingStore {
  readonly #database: Database;
  readonly #connection: Connection;

  /** Keeps any broker out meanwhile. */
  static async hold<Result>(database: Database, use: (store: RestingStore) => Promise<Result>): Promise<Result> {
    const connection = await database.connect("store");
    try {
      if ((await useOfSchema(connection)) === undefined) throw noStoreIn(database);
      await checkSchema(connection, "broker");
      await lockStore(connection, new SystemClock());
      return await use(new StoreInDatabase(database, connection));
    } finally {
      await connection.close();
    }
  }

  private constructor(database: Database, connection: Connection) {
    this.#database = database;
    this.#connection = connection;
  }

  async read<Result>(use: (log: ReadableLog, contents: LogContents) => Promise<Result>): Promise<Result> {
    const still = await Still.take(this.#database, LONE_SHARD);
    try {
      const journal = still.journals.get(LONE_SHARD);
      if (journal === undefined) throw noStoreIn(this.#database);
      return await use(journal.log, journal.contents);
    } finally {
      await still.close();
    }
  }

  async makeDraft(backup: BackupReader | undefined): Promise<void> {
    await removeShards(this.#connection, DRAFT);
    await backup?.restoreInto(await logOfNewShard(this.#database, this.#connection, DRAFT));
  }

  async putAside(label: string): Promise<string> {
    const [old] = await this.#connection.query<{ id: number }>(`
      UPDATE shards SET name = '${label}', epoch = epoch + 1 WHERE name = '${LONE_SHARD}';
      UPDATE shards SET name = '${LONE_SHARD}' WHERE name = '${DRAFT}';
      SELECT id FROM shards WHERE name = '${label}'`);
    if (old === undefined) throw noStoreIn(this.#database);
    return `${this.#database.place}, tables journal_${old.id}_*`;
  }
}

export async function logOfNewShard(database: Database, connection: Connection, shard: string): Promise<PostgresLog> {
  const epoch = await raiseEpoch(connection, shard);
  return new PostgresLog({ database, shard, epoch, clock: new SystemClock(), logger: silentLogger });
}

/** With their journals. Without a name, all of them. */
export async function removeShards(connection: Connection, name?: string): Promise<void> {
  const shards = await connection.query<{ id: number }>(
    "UPDATE shards SET epoch = epoch + 1 WHERE name = coalesce($1, name) RETURNING id",
    [name],
  );
  for (const { id } of shards) {
    for (const table of await new JournalTables(id).names(connection)) await connection.query(`DROP TABLE ${table}`);
    await connection.query(`DELETE FROM journals WHERE shard = ${id}; DELETE FROM shards WHERE id = ${id}`);
  }
}

export function noStoreIn({ place }: Database): WaybillError {
  return new WaybillError("NOT_FOUND", `There is no store in ${place}. Check the URL's database and schema.`);
}
