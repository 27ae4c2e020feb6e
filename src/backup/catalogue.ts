// What a cluster keeps in its database beside the journals: its shards, and the facts that outlast its nodes.

import type { ShardAssignment } from "../cluster/node/records.ts";
import { SHARED_FILES } from "../cluster/shared/names.ts";
import type { Connection } from "../store/postgres/connection.ts";
import type { ClusterManifest } from "./archive.ts";

const FACTS_PER_BLOCK = 2000;
const LASTING = "value IS NOT NULL AND incarnation IS NULL";

export async function readCatalogue(connection: Connection) {
  const [cluster] = await connection.query<{ format: number }>("SELECT format FROM cluster");
  const shards = await connection.query<{ name: string; placement: ShardAssignment }>(
    "SELECT name, placement FROM placements ORDER BY name",
  );
  const files = await connection.query<{ key: string; value: string }>(
    `SELECT key, value FROM facts WHERE space = 'files' AND ${LASTING}`,
  );
  return {
    format: cluster!.format,
    shards: shards.map(({ name, placement: { preferred, log } }) => ({
      name,
      preferred,
      isInFiles: log !== "database",
    })),
    sharedFiles: new Map(files.map(({ key, value }) => [JSON.parse(key) as string, Buffer.from(JSON.parse(value))])),
  };
}

/** Each block is a JSON list. The connection is in a transaction. */
export async function* readFacts(connection: Connection): AsyncGenerator<Buffer> {
  await connection.query(`DECLARE lasting CURSOR FOR
    SELECT space, encode(handle, 'hex') AS handle, key, value, revision IS NOT NULL AS mirrored FROM facts WHERE ${LASTING}`);
  for (;;) {
    const facts = await connection.query(`FETCH ${FACTS_PER_BLOCK} FROM lasting`);
    if (facts.length === 0) return;
    yield Buffer.from(JSON.stringify(facts));
  }
}

export async function clearCatalogue(connection: Connection): Promise<void> {
  await connection.query("TRUNCATE facts, placements");
}

/** Every shard comes back in the database, wherever its journal was. */
export async function writeCatalogue(
  connection: Connection,
  { format, shards }: Partial<ClusterManifest> & Pick<ClusterManifest, "shards">,
): Promise<void> {
  await connection.query("UPDATE cluster SET revision = 1, format = coalesce($1, format)", [format]);
  for (const { name, preferred } of shards) {
    const placement: ShardAssignment = { preferred, log: "database", failedOn: [] };
    await connection.query("SELECT place_shard($1, 0, $2, NULL)", [name, JSON.stringify(placement)]);
  }
}

export async function writeFacts(connection: Connection, block: Buffer): Promise<void> {
  await connection.query(
    `INSERT INTO facts (space, handle, key, value, version, revision)
     SELECT space, decode(handle, 'hex'), key, value, nextval('fact_versions'), CASE WHEN mirrored THEN 1 END
     FROM json_to_recordset($1) AS each (space text, handle text, key text, value text, mirrored bool)`,
    [block.toString()],
  );
}

/** So that a lone broker's users and rules hold from the first, whichever node starts first. */
export function writeSharedFiles(connection: Connection, files: ReadonlyMap<string, Buffer>): Promise<void> {
  const facts = SHARED_FILES.filter((name) => files.has(name)).map((name) => ({
    space: "files",
    handle: Buffer.from(name).toString("hex"),
    key: JSON.stringify(name),
    value: JSON.stringify(files.get(name)!.toString()),
    mirrored: true,
  }));
  return writeFacts(connection, Buffer.from(JSON.stringify(facts)));
}
