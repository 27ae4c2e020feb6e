// The store of a broker that is alone on PostgreSQL. An advisory lock keeps a second broker from starting on it, and
// goes when its holder's session does. Should a second get in while the first is cut off, the epoch stops the first.

import { hostname } from "node:os";
import type { Clock } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { noteStoreElsewhere, refuseStoreInFiles } from "../data-directory.ts";
import type { Connection } from "./connection.ts";
import { Database } from "./database.ts";
import { Line } from "./line.ts";
import { PostgresLog, type PostgresLogOptions } from "./postgres-log.ts";
import { prepareSchema } from "./schema.ts";

export const LONE_SHARD = "broker";
/** Long enough for the server to notice that a killed broker has gone. */
const LOCK_WAIT_MS = 2000;
const LOCK = "hashtextextended(current_setting('search_path'), 1)";
const TRY_LOCK = `SELECT pg_try_advisory_lock(${LOCK}) AS "isHeld"`;
const RETRY_MS = 100;

export interface LoneStore {
  readonly log: PostgresLog;
  /** Closes the log, and lets another broker have the store. */
  close(): Promise<void>;
}

/** `directory` is the broker's data directory, which is told where its messages are. */
export async function openLoneStore(
  url: string,
  directory: string | undefined,
  given: Omit<PostgresLogOptions, "database" | "shard" | "epoch">,
): Promise<LoneStore> {
  const options = { ...given, database: new Database(url) };
  const { database, clock, logger } = options;
  if (directory !== undefined) refuseStoreInFiles(directory);
  const first = await database.connect("lock");
  let epoch: number;
  try {
    await prepareSchema(first, "broker", logger);
    await lockStore(first, clock);
    epoch = await raiseEpoch(first, LONE_SHARD);
    if (directory !== undefined) await noteStoreElsewhere(directory, database.place);
  } catch (error) {
    await first.close();
    throw error;
  }

  const ending = new AbortController();
  const line = new Line({ ...options, purpose: "lock", signal: ending.signal, async onConnected() {}, onChange() {} });
  async function keepLock(): Promise<void> {
    await first.ended;
    // The broken session may hold it for a while yet. If another broker has it, the log will be fenced.
    while (!ending.signal.aborted) {
      await line.run(async (connection) => {
        await connection.query(`SELECT pg_advisory_lock(${LOCK})`);
        await connection.ended;
      });
    }
  }
  keepLock().catch(() => {});

  const log = new PostgresLog({ ...options, shard: LONE_SHARD, epoch });
  return {
    log,
    async close() {
      await log.close();
      ending.abort();
      await Promise.all([first.close(), line.closed()]);
    },
  };
}

/** Until the session ends. */
export async function lockStore(connection: Connection, clock: Clock): Promise<void> {
  for (let waitedMs = 0; waitedMs < LOCK_WAIT_MS; waitedMs += RETRY_MS) {
    if ((await connection.query<{ isHeld: boolean }>(TRY_LOCK))[0]!.isHeld) return;
    await new Promise<void>((resolve) => clock.after(RETRY_MS, resolve));
  }
  const [row] = await connection.query<{ owner: string }>("SELECT owner FROM shards WHERE name = $1", [LONE_SHARD]);
  throw new WaybillError(
    "STORE_LOCKED",
    `The store in ${connection.place} is in use by another broker${row === undefined ? "" : ` (${quote(row.owner)})`}. ` +
      "Stop that one, or add ?schema=NAME to the URL for another store.",
  );
}

/** Makes the shard if need be, and takes it for this process. */
export async function raiseEpoch(connection: Connection, shard: string): Promise<number> {
  const [row] = await connection.query<{ epoch: number }>(
    `INSERT INTO shards (name, owner, epoch) VALUES ($1, $2, 1)
     ON CONFLICT (name) DO UPDATE SET owner = excluded.owner, epoch = shards.epoch + 1 RETURNING epoch`,
    [shard, `process ${process.pid} on ${hostname()}`],
  );
  return row!.epoch;
}
