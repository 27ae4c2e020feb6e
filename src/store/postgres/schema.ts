// Waybill's tables, which it makes by itself. The segments' own tables come and go: see journal-tables.ts.

import { WaybillError } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import { FORMAT_VERSION, refuseNewer } from "../checkpoint.ts";
import { CLUSTER_SCHEMA } from "./cluster-schema.ts";
import { type Connection, sqlStateOf } from "./connection.ts";

/** A schema serves one broker or one cluster, and never first the one and then the other. */
export type SchemaUse = "broker" | "cluster";

const VERSION = 1;
/** The state with which `hold_shard` refuses. */
export const FENCED = "WB001";

const SCHEMA = `
  CREATE TABLE waybill (version int NOT NULL, use text NOT NULL, is_restoring bool NOT NULL);

  CREATE TABLE shards (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    owner text,
    epoch bigint NOT NULL DEFAULT 0
  );

  CREATE TABLE journals (
    shard int PRIMARY KEY REFERENCES shards,
    opening text NOT NULL,
    newest_segment int NOT NULL DEFAULT 0,
    checkpoint bigint NOT NULL DEFAULT 0
  );

  -- Every write to a journal begins here. The lock makes a takeover wait for the write, or the write see the takeover.
  CREATE FUNCTION hold_shard(shard int, held_epoch bigint) RETURNS bool LANGUAGE plpgsql AS $$
  BEGIN
    PERFORM FROM shards WHERE id = shard AND epoch = held_epoch FOR SHARE;
    IF NOT FOUND THEN RAISE 'the shard has another epoch' USING ERRCODE = '${FENCED}'; END IF;
    RETURN true;
  END $$;`;

const SURVEY = `
  SELECT current_setting('search_path') AS schema, current_schema() IS NOT NULL AS "hasSchema",
    EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'waybill') AS "hasTables",
    current_setting('server_encoding') AS encoding,
    current_setting('full_page_writes')::bool AS "writesFullPages",
    current_setting('synchronous_standby_names') = '' AND EXISTS (SELECT FROM pg_stat_replication) AS "standbysLag"`;

interface Survey {
  /** As SQL quotes it. */
  readonly schema: string;
  readonly hasSchema: boolean;
  readonly hasTables: boolean;
  readonly encoding: string;
  readonly writesFullPages: boolean;
  readonly standbysLag: boolean;
}

/** Makes the tables unless they are there, and checks that they and the server will do. Any number may call it at once. */
export async function prepareSchema(connection: Connection, use: SchemaUse, logger: Logger): Promise<void> {
  await inTurn(connection, async (survey) => {
    if (survey.hasTables) await checkSchema(connection, use);
    else await createSchema(connection, use, survey, false);
    for (const risk of risksOf(survey)) logger.warn({ event: "database.unsafe", database: connection.place }, risk);
  });
}

/** Makes the tables, or takes over those of a restore that did not end. `lock` must keep out any other restore. */
export async function beginRestore(connection: Connection, use: SchemaUse, lock: () => Promise<void>): Promise<void> {
  await inTurn(connection, async (survey) => {
    if (!survey.hasTables) await createSchema(connection, use, survey, true);
    const marks = await marksOf(connection);
    if (marks.is_restoring && marks.use === use) return lock();
    throw new WaybillError(
      "IN_USE",
      `${connection.place} has a store, which a restore never replaces. Add ?schema=NAME to the URL for a new one.`,
    );
  });
}

export async function endRestore(connection: Connection): Promise<void> {
  await connection.query("UPDATE waybill SET is_restoring = false");
}

async function inTurn(connection: Connection, work: (survey: Survey) => Promise<void>): Promise<void> {
  await connection.query("SELECT pg_advisory_lock(hashtextextended(current_setting('search_path'), 0))");
  try {
    await work((await connection.query<Survey>(SURVEY))[0]!);
  } finally {
    if (!connection.hasEnded)
      await connection.query("SELECT pg_advisory_unlock(hashtextextended(current_setting('search_path'), 0))");
  }
}

/** Undefined if Waybill has made no tables there. */
export async function useOfSchema(connection: Connection): Promise<SchemaUse | undefined> {
  return (await connection.query<Survey>(SURVEY))[0]!.hasTables ? (await marksOf(connection)).use : undefined;
}

async function marksOf(connection: Connection): Promise<{ use: SchemaUse; is_restoring: boolean }> {
  const [marks] = await connection.query<{ version: number; use: SchemaUse; is_restoring: boolean }>("TABLE waybill");
  refuseNewer(`The tables in ${connection.place} have version`, marks!.version, VERSION);
  if (marks!.use === "cluster") {
    const [cluster] = await connection.query<{ format: number }>("SELECT format FROM cluster");
    refuseNewer(`The cluster in ${connection.place} has format version`, cluster!.format, FORMAT_VERSION);
  }
  return marks!;
}

export async function checkSchema(connection: Connection, wanted: SchemaUse): Promise<void> {
  const { use, is_restoring } = await marksOf(connection);
  if (is_restoring) {
    const remedy = "Wait for it, or if it was interrupted, run it again.";
    throw new WaybillError("DATABASE_UNSUITABLE", `A restore into ${connection.place} has not ended. ${remedy}`);
  }
  if (use === wanted) return;
  const flag = use === "cluster" ? "--cluster" : "--store";
  throw new WaybillError(
    "DATABASE_UNSUITABLE",
    `The database ${connection.place} belongs to a ${use}. Use it with ${flag}, or add ?schema=NAME to the URL for ` +
      `a new ${wanted}, into which you can restore a backup.`,
  );
}

async function createSchema(connection: Connection, use: SchemaUse, survey: Survey, isRestoring: boolean) {
  const { schema, hasSchema, encoding } = survey;
  const refuse = (problem: string, cause?: unknown): never => {
    throw new WaybillError("DATABASE_UNSUITABLE", `The database ${connection.place} ${problem}.`, { cause });
  };
  if (encoding !== "UTF8" && encoding !== "SQL_ASCII")
    refuse(`has the encoding ${encoding}, which cannot hold every name. Create one with --encoding=UTF8`);
  try {
    const create = hasSchema ? "" : `CREATE SCHEMA ${schema};`;
    const tables = use === "cluster" ? SCHEMA + CLUSTER_SCHEMA : SCHEMA;
    await connection.query(`${create} ${tables} INSERT INTO waybill VALUES (${VERSION}, '${use}', ${isRestoring})`);
  } catch (error) {
    const state = sqlStateOf(error);
    if (state === "42501" || state === "42P06")
      refuse(
        `does not let this user make tables. Have its owner run: CREATE SCHEMA ${schema} AUTHORIZATION the_user`,
        error,
      );
    if (state === "42P07") refuse(`has other tables in the schema ${schema}. Add ?schema=NAME to the URL`, error);
    throw error;
  }
}

function risksOf({ writesFullPages, standbysLag }: Survey): string[] {
  const risks = [];
  if (!writesFullPages) {
    risks.push("The database runs with full_page_writes=off. Unless its disk never tears a page, set that to on.");
  }
  if (standbysLag) {
    risks.push(
      "The database has standbys and waits for none of them, so promoting one can lose confirmed messages. Set synchronous_standby_names.",
    );
  }
  return risks;
}
