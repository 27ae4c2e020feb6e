// Waybill's tables, which it makes by itself. The segments' own tables come and go: see journal-tables.ts.

import { WaybillError } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import { CLUSTER_SCHEMA } from "./cluster-schema.ts";
import { type Connection, sqlStateOf } from "./connection.ts";

/** A schema serves one broker or one cluster, and never first the one and then the other. */
export type SchemaUse = "broker" | "cluster";

const VERSION = 1;
/** The state with which `hold_shard` refuses. */
export const FENCED = "WB001";

const SCHEMA = `
  CREATE TABLE waybill (version int NOT NULL, use text NOT NULL);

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
  const { place } = connection;
  await connection.query("SELECT pg_advisory_lock(hashtextextended(current_setting('search_path'), 0))");
  try {
    const survey = (await connection.query<Survey>(SURVEY))[0]!;
    if (survey.hasTables) await checkSchema(connection, use);
    else await createSchema(connection, use, survey);
    for (const risk of risksOf(survey)) logger.warn({ database: place }, risk);
  } finally {
    if (!connection.hasEnded)
      await connection.query("SELECT pg_advisory_unlock(hashtextextended(current_setting('search_path'), 0))");
  }
}

/** Undefined if Waybill has made no tables there. */
export async function useOfSchema(connection: Connection): Promise<SchemaUse | undefined> {
  if (!(await connection.query<Survey>(SURVEY))[0]!.hasTables) return undefined;
  const { version, use } = (await connection.query<{ version: number; use: SchemaUse }>("TABLE waybill"))[0]!;
  if (version <= VERSION) return use;
  throw new WaybillError(
    "STORE_TOO_NEW",
    `The tables in ${connection.place} have version ${version}, and this Waybill reads up to ${VERSION}. ` +
      "Nothing was changed. Start the newer Waybill that made them.",
  );
}

async function checkSchema(connection: Connection, wanted: SchemaUse): Promise<void> {
  const use = await useOfSchema(connection);
  if (use === wanted) return;
  const flag = use === "cluster" ? "--cluster" : "--store";
  throw new WaybillError(
    "DATABASE_UNSUITABLE",
    `The database ${connection.place} belongs to a ${use}. Use it with ${flag}, or add ?schema=NAME to the URL for ` +
      `a new ${wanted}, into which you can restore a backup.`,
  );
}

async function createSchema(connection: Connection, use: SchemaUse, survey: Survey): Promise<void> {
  const { schema, hasSchema, encoding } = survey;
  const refuse = (problem: string, cause?: unknown): never => {
    throw new WaybillError("DATABASE_UNSUITABLE", `The database ${connection.place} ${problem}.`, { cause });
  };
  if (encoding !== "UTF8" && encoding !== "SQL_ASCII")
    refuse(`has the encoding ${encoding}, which cannot hold every name. Create one with --encoding=UTF8`);
  try {
    const create = hasSchema ? "" : `CREATE SCHEMA ${schema};`;
    const tables = use === "cluster" ? SCHEMA + CLUSTER_SCHEMA : SCHEMA;
    await connection.query(`${create} ${tables} INSERT INTO waybill VALUES (${VERSION}, '${use}')`);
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
