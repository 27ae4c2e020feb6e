// A log in PostgreSQL, which one opening of one shard may write to.
//
// Every write holds the shard's row at this log's epoch, and may be repeated: where an answer was lost, the same rows
// are offered again and the primary key settles it. While the database is away, calls wait. Each new connection first
// checks that the database still has all that it confirmed.

import { randomUUID } from "node:crypto";
import { KIB } from "../../base/bytes.ts";
import type { Clock } from "../../base/clock.ts";
import { systemCode, WaybillError } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import { quote } from "../../base/text.ts";
import { sizeOf } from "../disk.ts";
import { CHECKPOINT, type Log, type LogContents, type LogHealth, type Space } from "../log.ts";
import { type Connection, NO_SUCH_TABLE, sqlStateOf } from "./connection.ts";
import { type Database, doesNotSync } from "./database.ts";
import { ALIGNMENT, createTable, describeTable, JournalTables, readInto, sizesOf } from "./journal-tables.ts";
import { Line } from "./line.ts";
import { FENCED } from "./schema.ts";
import { Warnings } from "./warnings.ts";

/** PostgreSQL does not say how much room it has. */
const NO_LIMIT_BYTES = 2 ** 50;
const CHECKPOINT_WRITE_BYTES = 256 * KIB;
const CHECK_EVERY_MS = 900;

export interface PostgresLogOptions {
  readonly database: Database;
  /** The name in its row of `shards`. */
  readonly shard: string;
  /** What the caller has raised that row's epoch to. Each opening needs a new one. */
  readonly epoch: number;
  readonly clock: Clock;
  readonly logger: Logger;
  /** The most that the journal may take of the database. */
  readonly maxBytes?: number | undefined;
  /** Senders are held back when its disk fills, too. */
  readonly spillLog?: Pick<Log, "measure"> | undefined;
}

interface JournalRow {
  readonly id: number;
  readonly epoch: number;
  readonly owner: string | null;
  readonly opening: string | null;
  readonly newest: number;
  readonly checkpoint: number;
}

export class PostgresLog implements Log {
  readonly alignment = ALIGNMENT;
  readonly #options: PostgresLogOptions;
  readonly #ending = new AbortController();
  /** Apart, so that neither a read nor a checkpoint keeps a sender waiting. */
  readonly #appends: Line;
  readonly #reads: Line;
  readonly #upkeep: Line;
  readonly #warnings: Warnings;
  /** Tells this opening from any other, even in a database whose epochs have gone back. */
  readonly #opening = randomUUID();
  /** As confirmed. */
  readonly #sizes = new Map<number, number>();
  /** Tables that are no longer needed and could not be dropped yet. */
  readonly #leftovers = new Set<string>();
  #tables = new JournalTables(0);
  #isOpen = false;
  #newest = 0;
  #checkpoint = 0;
  #lastDraft = 0;
  #isFull = false;
  #isAway = false;
  #checkedAt = 0;
  #isChecking = false;

  constructor(options: PostgresLogOptions) {
    this.#options = options;
    this.#warnings = new Warnings(options);
    const lineFor = (purpose: string) =>
      new Line({
        ...options,
        purpose: `${purpose} ${options.shard}`,
        signal: this.#ending.signal,
        onConnected: (connection) => this.#verify(connection),
        onChange: () => this.#onLineChanged(),
      });
    this.#appends = lineFor("appends");
    this.#reads = lineFor("reads");
    this.#upkeep = lineFor("upkeep");
  }

  async open(): Promise<LogContents> {
    await this.#run(this.#appends, async (connection) => {
      this.#tables = new JournalTables((await this.#ownRow(connection)).id);
      const tables = this.#tables;
      await connection.query(`${this.#hold()};
        INSERT INTO journals (shard, opening) VALUES (${tables.shardId}, '${this.#opening}')
        ON CONFLICT (shard) DO UPDATE SET opening = excluded.opening`);
      ({ newest: this.#newest, checkpoint: this.#checkpoint } = await this.#ownRow(connection));
      const ids = await tables.list(connection, "segment");
      for (const number of await tables.list(connection, "checkpoint")) {
        this.#lastDraft = number;
        if (number === this.#checkpoint) ids.push(CHECKPOINT);
        else this.#leftovers.add(tables.checkpoint(number));
      }
      const names = ids.map((id) => this.#tableOf(id));
      for (const [i, size] of (await sizesOf(connection, names)).entries()) this.#sizes.set(ids[i]!, size);
    });
    this.#isOpen = true;
    return { sizes: new Map(this.#sizes), newest: this.#newest };
  }

  async append(segment: number, offset: number, parts: readonly Uint8Array[]): Promise<void> {
    try {
      if (!this.#sizes.has(segment)) await this.#startSegment(segment);
      await this.#insert(this.#appends, this.#tables.segment(segment), offset, parts);
    } catch (error) {
      this.#isFull = systemCode(error) === "STORE_FULL";
      throw error;
    }
    this.#sizes.set(segment, offset + sizeOf(parts));
    this.#isFull = false;
  }

  async read(segment: number, offset: number, target: Uint8Array): Promise<number> {
    if (!this.#sizes.has(segment)) return 0;
    return this.#run(this.#reads, (connection) => readInto(connection, this.#tableOf(segment), offset, target));
  }

  drop(segment: number): Promise<void> {
    this.#sizes.delete(segment);
    this.#leftovers.add(this.#tables.segment(segment));
    return this.#dropLeftovers();
  }

  async replaceCheckpoint(blocks: AsyncIterable<Uint8Array>): Promise<void> {
    const number = ++this.#lastDraft;
    const table = this.#tables.checkpoint(number);
    let size = 0;
    try {
      await this.#write(createTable(table));
      for await (const parts of gathered(blocks)) {
        await this.#insert(this.#upkeep, table, size, parts);
        size += sizeOf(parts);
      }
    } catch (error) {
      this.#leftovers.add(table);
      throw error;
    }
    // If this fails the table is kept, since an earlier try, whose answer was lost, may have made it the checkpoint.
    const named = await this.#write(`UPDATE journals SET checkpoint = ${number}
      WHERE shard = ${this.#tables.shardId} AND (SELECT sum(length(bytes)) FROM ${table}) = ${size} RETURNING 1`);
    if (named.length === 0) throw this.#wentBack();
    this.#sizes.set(CHECKPOINT, size);
    if (this.#checkpoint > 0) this.#leftovers.add(this.#tables.checkpoint(this.#checkpoint));
    this.#checkpoint = number;
    await this.#dropLeftovers();
  }

  async setAside(segment: number, offset: number, bytes: Uint8Array): Promise<string> {
    const table = this.#tables.damaged(segment, offset);
    await this.#write(createTable(table));
    await this.#insert(this.#upkeep, table, offset, [bytes]);
    return describeTable(table, this.#options.database.place);
  }

  /** Never waits for the database. It is also when an idle log learns that the database or the shard has gone. */
  async measure(): Promise<Space> {
    this.#ending.signal.throwIfAborted();
    this.#checkSoon();
    const { maxBytes: totalBytes = NO_LIMIT_BYTES, spillLog } = this.#options;
    let freeBytes = this.#isFull ? 0 : totalBytes;
    for (const size of this.#sizes.values()) freeBytes = Math.max(0, freeBytes - size);
    const local = await spillLog?.measure();
    return { freeBytes: Math.min(freeBytes, local?.freeBytes ?? freeBytes), totalBytes };
  }

  async trim(): Promise<void> {
    await this.#dropLeftovers();
  }

  health(): LogHealth {
    return { outage: this.#outage()?.message, warnings: this.#warnings.current };
  }

  describe(segment: number): string {
    return describeTable(this.#tableOf(segment), this.#options.database.place);
  }

  abandon(): void {
    const message = `The store was closed before the database ${this.#options.database.place} had answered.`;
    this.#ending.abort(new WaybillError("STORE_FAILED", `${message} Confirmed messages are kept.`));
  }

  async close(): Promise<void> {
    this.abandon();
    await Promise.all([this.#appends, this.#reads, this.#upkeep].map((line) => line.closed()));
  }

  #tableOf(segment: number): string {
    return segment === CHECKPOINT ? this.#tables.checkpoint(this.#checkpoint) : this.#tables.segment(segment);
  }

  #hold(): string {
    return `SELECT hold_shard(${this.#tables.shardId}, ${this.#options.epoch})`;
  }

  async #startSegment(segment: number): Promise<void> {
    const announce = `UPDATE journals SET newest_segment = ${segment} WHERE shard = ${this.#tables.shardId}`;
    await this.#write(`${createTable(this.#tables.segment(segment))}; ${announce}`, this.#appends);
    this.#sizes.set(segment, 0);
    this.#newest = segment;
  }

  /** The shard's row is held last, so that a writer which freezes halfway through cannot keep a takeover waiting. */
  #insert(line: Line, table: string, offset: number, parts: readonly Uint8Array[]): Promise<void> {
    const insert = `INSERT INTO ${table} VALUES ($1, $2) ON CONFLICT DO NOTHING`;
    return this.#run(line, (connection) => connection.insert({ insert, offset, parts, condition: this.#hold() }));
  }

  #write<Row>(statements: string, line = this.#upkeep): Promise<Row[]> {
    return this.#run(line, (connection) => connection.query<Row>(`${this.#hold()}; ${statements}`));
  }

  /** One that something else is reading, as pg_dump does, is left for later. */
  async #dropLeftovers(): Promise<void> {
    for (const table of this.#leftovers) {
      const [dropped] = await this.#write(`DO $$ BEGIN
        LOCK TABLE ${table} NOWAIT; DROP TABLE ${table};
        EXCEPTION WHEN undefined_table OR lock_not_available THEN NULL; END $$;
        SELECT 1 WHERE to_regclass('${table}') IS NULL`);
      if (dropped !== undefined) this.#leftovers.delete(table);
    }
    this.#warnings.noteLeftovers(this.#leftovers.size);
  }

  /** Any failure but a full disk is final, and ends all other work too. */
  async #run<Result>(line: Line, work: (connection: Connection) => Promise<Result>): Promise<Result> {
    try {
      return await line.run((connection) => work(connection).catch((error) => this.#explain(error, connection)));
    } catch (error) {
      if (systemCode(error) !== "STORE_FULL") this.#ending.abort(error);
      throw error;
    }
  }

  async #explain(error: unknown, connection: Connection): Promise<never> {
    // A new owner may also have dropped the table.
    if ([FENCED, NO_SUCH_TABLE].includes(sqlStateOf(error) ?? "")) await this.#ownRow(connection);
    throw error;
  }

  async #ownRow(connection: Connection): Promise<JournalRow> {
    const { shard, epoch } = this.#options;
    const [row] = await connection.query<JournalRow>(
      `SELECT id, epoch, owner, opening, newest_segment AS newest, checkpoint
       FROM shards LEFT JOIN journals ON shard = id WHERE name = $1`,
      [shard],
    );
    if (row === undefined || row.epoch < epoch) throw this.#wentBack();
    if (row.epoch === epoch) return row;
    throw new WaybillError(
      "STORE_FENCED",
      `The store in ${connection.place} has been taken over${row.owner === null ? "" : ` by ${quote(row.owner)}`}, ` +
        "so nothing more is written to it from here. Confirmed messages are kept.",
    );
  }

  async #verify(connection: Connection): Promise<void> {
    if (!this.#isOpen) return;
    const tailBytes = this.#newest === 0 ? 0 : (this.#sizes.get(this.#newest) ?? 0);
    const confirmed = { newest: this.#newest, checkpoint: this.#checkpoint, size: tailBytes };
    try {
      const { opening, newest, checkpoint } = await this.#ownRow(connection);
      if (opening !== this.#opening || newest < confirmed.newest || checkpoint < confirmed.checkpoint)
        throw this.#wentBack();
      if (confirmed.size === 0) return;
      const [size] = await sizesOf(connection, [this.#tables.segment(confirmed.newest)]);
      if (size! < confirmed.size) throw this.#wentBack();
    } catch (error) {
      if (sqlStateOf(error) !== NO_SUCH_TABLE) throw error;
      // A table is missing, which is in order only if this log has dropped it meanwhile.
      if (confirmed.size === 0 || this.#sizes.has(confirmed.newest)) throw this.#wentBack();
    }
  }

  #wentBack(): WaybillError {
    return new WaybillError(
      "STORE_ROLLED_BACK",
      `The database ${this.#options.database.place} has lost writes that it had confirmed, as when a lagging standby ` +
        "is promoted. Confirmed messages may be missing, and consumed ones may be back. A new start goes on from " +
        "what it has now. To prevent this, set synchronous_standby_names.",
    );
  }

  #checkSoon(): void {
    const now = this.#options.clock.elapsed();
    if (this.#isChecking || now - this.#checkedAt < CHECK_EVERY_MS) return;
    this.#checkedAt = now;
    this.#isChecking = true;
    const check = async (connection: Connection): Promise<void> => {
      await this.#ownRow(connection);
      if (!(await this.#warnings.survey(connection))) throw doesNotSync(connection.place);
    };
    // A failure has ended the log, and the next call is told.
    this.#run(this.#upkeep, check)
      .then(() => this.#dropLeftovers())
      .catch(() => {})
      .finally(() => {
        this.#isChecking = false;
      });
  }

  #outage(): Error | undefined {
    return this.#appends.outage ?? this.#upkeep.outage ?? this.#reads.outage;
  }

  #onLineChanged(): void {
    const { logger, database, shard } = this.#options;
    const outage = this.#outage();
    if (this.#isAway === (outage !== undefined)) return;
    this.#isAway = outage !== undefined;
    const fields = { database: database.place, shard };
    if (outage === undefined) logger.info({ event: "database.up", ...fields }, "The database answers again.");
    else
      logger.warn(
        { event: "database.down", ...fields },
        `Nothing is confirmed until the database is back. ${outage.message}`,
      );
  }
}

/** Fewer and larger, since each write costs a commit. */
async function* gathered(blocks: AsyncIterable<Uint8Array>): AsyncGenerator<Buffer[]> {
  let parts: Buffer[] = [];
  let size = 0;
  for await (const block of blocks) {
    parts.push(Buffer.from(block));
    size += block.length;
    if (size < CHECKPOINT_WRITE_BYTES) continue;
    yield parts;
    parts = [];
    size = 0;
  }
  if (size > 0) yield parts;
}
