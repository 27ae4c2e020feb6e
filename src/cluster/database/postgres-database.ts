// The cluster's database on PostgreSQL. The tables and functions are in store/postgres/cluster-schema.ts.

import { createHash } from "node:crypto";
import type { Connection } from "../../store/postgres/connection.ts";
import type { Database } from "../../store/postgres/database.ts";
import {
  type Changes,
  type ClusterDatabase,
  type DatabaseSession,
  type FactAddress,
  LEASE_MS,
  type SessionListener,
  type ShardRecord,
  type StoredFact,
  type Survey,
  type WriteBatch,
  type WriteOutcome,
} from "./cluster-database.ts";
import type { KeyRange } from "./registry.ts";

const LEASE = `interval '${LEASE_MS} milliseconds'`;
/** An index takes only short keys, so the rest of a long one is replaced by its hash. */
const PLAIN_KEY_BYTES = 1024;
/** Greater than any text and any hash. */
const PAST_ALL_KEYS = Buffer.alloc(33, 0xff);
const WRITE_IN_THE_WAY = -1;

const SURVEY = `
  SELECT format,
    (SELECT coalesce(json_agg(json_build_object(
        'name', name, 'incarnation', nodes.incarnation, 'report', coalesce(leases.report, nodes.report),
        'isDraining', is_draining, 'ageMs', extract(epoch FROM now() - renewed) * 1000,
        'hasFailed', has_failed(lock, renewed, ${LEASE})) ORDER BY name COLLATE "C"), '[]')
      FROM nodes LEFT JOIN leases USING (name)) AS nodes,
    (SELECT coalesce(json_agg(json_build_object(
        'name', name, 'epoch', epoch, 'version', version, 'placement', placement) ORDER BY name COLLATE "C"), '[]')
      FROM shards JOIN placements USING (name)) AS shards
  FROM cluster`;

const CHANGES = `
  SELECT revision, whole AS "isWhole",
    (SELECT coalesce(json_agg(shown(facts)), '[]') FROM facts
      WHERE facts.revision > CASE WHEN whole THEN 0 ELSE $1 END AND (value IS NOT NULL OR NOT whole)) AS facts
  FROM cluster, LATERAL (SELECT $1::bigint NOT BETWEEN forgotten AND revision AS whole) AS asked`;

/** An owner that froze in the middle of a write would hold the shard's row for ever. */
const END_WRITERS = `
  SELECT pg_terminate_backend(pid) FROM pg_stat_activity
  WHERE backend_xid IS NOT NULL AND wait_event = 'ClientRead' AND application_name LIKE 'waybill % ' || $1
    AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'shards'::regclass AND database = datid)`;

type Shown = [space: string, key: string, json: string | null, version: number, holder: string | null];

export class PostgresDatabase implements ClusterDatabase {
  readonly #database: Database;
  readonly #node: string;

  constructor(database: Database, node: string) {
    this.#database = database;
    this.#node = node;
  }

  async connect({ topic, onNotice, onBroken }: SessionListener): Promise<DatabaseSession> {
    const connection = await this.#database.connect(`${topic} ${this.#node}`);
    try {
      await connection.query("SELECT begin_session($1)", [topic]);
    } catch (error) {
      connection.cut("it could not be set up");
      throw error;
    }
    connection.onNotification = () => onNotice();
    void connection.ended.then(onBroken);
    return new PostgresSession(connection);
  }
}

class PostgresSession implements DatabaseSession {
  readonly #connection: Connection;
  /** The number of the advisory lock that this session holds. */
  #lock: number | undefined;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async join(name: string, run: string, report: unknown): Promise<number | undefined> {
    const values = [name, run, await this.#takeLock(), JSON.stringify(report)];
    return (await this.#value<number | null>("join_cluster($1, $2, $3, $4)", values)) ?? undefined;
  }

  async renew(incarnation: number, run: string, report: unknown): Promise<boolean> {
    return this.#value("renew_lease($1, $2, $3, $4)", [
      incarnation,
      run,
      await this.#takeLock(),
      JSON.stringify(report),
    ]);
  }

  async end(incarnation: number, when: "if-failed" | "now"): Promise<void> {
    await this.#value(`end_lease($1, $2, ${LEASE})`, [incarnation, when === "now"]);
  }

  async survey<Report, Placement>(): Promise<Survey<Report, Placement>> {
    type Found = Survey<Report, Placement>;
    type NodeRow = Omit<Found["nodes"][number], "lease"> & { ageMs: number | null; hasFailed: boolean };
    const [row] = await this.#connection.query<Omit<Found, "nodes"> & { nodes: NodeRow[] }>(SURVEY);
    const nodes = row!.nodes.map(({ ageMs, hasFailed, ...node }) => ({
      ...node,
      lease: ageMs === null ? undefined : { ageMs, hasFailed },
    }));
    return { ...row!, nodes };
  }

  async place<Placement>(name: string, version: number, placement: Placement, newOwner?: string) {
    const values = [name, version, JSON.stringify(placement), newOwner];
    const epoch = await this.#value<number | null>("place_shard($1, $2, $3, $4)", values);
    if (epoch === WRITE_IN_THE_WAY) await this.#connection.query(END_WRITERS, [name]);
    if (epoch === null || epoch === WRITE_IN_THE_WAY) return undefined;
    return { name, epoch, version: version + 1, placement } as ShardRecord<Placement>;
  }

  async setDraining(name: string, isDraining: boolean): Promise<void> {
    await this.#change("UPDATE nodes SET is_draining = $2 WHERE name = $1", [name, isDraining]);
  }

  async remove(name: string): Promise<void> {
    await this.#change("DELETE FROM nodes WHERE name = $1 AND name NOT IN (SELECT name FROM leases)", [name]);
  }

  async raiseFormat(format: number): Promise<void> {
    await this.#change("UPDATE cluster SET format = greatest(format, $1)", [format]);
  }

  async write({ writer, number, incarnation, writes }: WriteBatch): Promise<WriteOutcome[] | undefined> {
    const rows = writes.map(({ space, key, expects, json, isTied, isMirrored }, place) => ({
      place,
      space,
      handle: handleOf(key).toString("hex"),
      key: JSON.stringify(key),
      expects: String(expects),
      value: json,
      is_tied: isTied,
      is_mirrored: isMirrored,
    }));
    const values = [writer, number, incarnation, JSON.stringify(rows)];
    const outcomes = await this.#value<[number, boolean, Shown | null][] | null>("write_facts($1, $2, $3, $4)", values);
    return outcomes?.sort(([a], [b]) => a - b).map(([, isDone, fact]) => ({ isDone, fact: storedOf(fact) }));
  }

  async read(addresses: readonly FactAddress[]): Promise<(StoredFact | undefined)[]> {
    const rows = await this.#connection.query<{ fact: Shown | null }>(
      `SELECT (SELECT shown(facts) FROM facts WHERE (space, handle) = (asked.space, asked.handle) AND value IS NOT NULL) AS fact
       FROM unnest($1::text[], $2::bytea[]) WITH ORDINALITY AS asked (space, handle, place) ORDER BY place`,
      [addresses.map(({ space }) => space), addresses.map(({ key }) => handleOf(key))],
    );
    return rows.map(({ fact }) => storedOf(fact));
  }

  async list(space: string, { prefix = "", after, limit }: KeyRange): Promise<StoredFact[]> {
    const start = Buffer.from(prefix).subarray(0, PLAIN_KEY_BYTES);
    const rows = await this.#connection.query<{ fact: Shown }>(
      `SELECT shown(facts) AS fact FROM facts
       WHERE space = $1 AND handle BETWEEN $2 AND $3 AND ($4::bytea IS NULL OR handle > $4) AND value IS NOT NULL
         AND starts_with(key, $5) ORDER BY handle LIMIT $6`,
      [
        space,
        start,
        Buffer.concat([start, PAST_ALL_KEYS]),
        after === undefined ? undefined : handleOf(after),
        JSON.stringify(prefix).slice(0, -1),
        limit,
      ],
    );
    return rows.map(({ fact }) => storedOf(fact)!);
  }

  async changesSince(revision: number | undefined): Promise<Changes> {
    const [row] = await this.#connection.query<Omit<Changes, "facts"> & { facts: Shown[] }>(CHANGES, [revision ?? -1]);
    return { ...row!, facts: row!.facts.map((fact) => storedOf(fact)!) };
  }

  async forget(revision: number): Promise<void> {
    await this.#value("forget_facts($1)", [revision]);
  }

  close(): void {
    this.#connection.cut("the connection was closed");
  }

  async #takeLock(): Promise<number> {
    this.#lock ??= await this.#value<number>("take_lock()", []);
    return this.#lock;
  }

  async #change(statement: string, values: readonly unknown[]): Promise<void> {
    await this.#connection.query(`WITH done AS (${statement}) SELECT tell('nodes')`, values);
  }

  async #value<Value>(call: string, values: readonly unknown[]): Promise<Value> {
    return (await this.#connection.query<{ value: Value }>(`SELECT ${call} AS value`, values))[0]!.value;
  }
}

function handleOf(key: string): Buffer {
  const bytes = Buffer.from(key);
  if (bytes.length <= PLAIN_KEY_BYTES) return bytes;
  return Buffer.concat([bytes.subarray(0, PLAIN_KEY_BYTES), createHash("sha256").update(bytes).digest()]);
}

function storedOf(shown: Shown | null): StoredFact | undefined {
  if (shown === null) return undefined;
  const [space, key, json, version, holder] = shown;
  return { space, key: JSON.parse(key), json: json ?? undefined, version, holder: holder ?? undefined };
}
