// One session with PostgreSQL. Its statements run in order, and one that gets no answer ends the session.

import type { Socket } from "node:net";
import pg from "pg";
import { messageOf, systemCode, WaybillError } from "../../base/errors.ts";
import { BulkInsert, type BulkRows } from "./bulk-insert.ts";

const CONNECT_PATIENCE_MS = 3000;
const ANSWER_PATIENCE_MS = 30_000;
const GOODBYE_PATIENCE_MS = 1000;
/** Those of a server that is starting, stopping, overloaded or no longer the primary. */
const PASSING_STATES = /^(08|57|40|53[23]00|55P03|25006)/;

export const NO_SUCH_TABLE = "42P01";

const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);

/** Whether the same statement may succeed later, on another connection. It may also have taken effect already. */
export function isOutage(error: unknown): boolean {
  return systemCode(error) === "DATABASE_UNAVAILABLE";
}

/** The five characters by which PostgreSQL named its refusal. */
export function sqlStateOf(error: unknown): string | undefined {
  const { cause } = error as Error;
  return cause instanceof pg.DatabaseError ? cause.code : undefined;
}

export class Connection {
  /** The database's URL without its secrets. */
  readonly place: string;
  /** Resolves with the cause, once the session has ended for whatever reason. */
  readonly ended: Promise<Error>;
  onNotification: (channel: string, payload: string) => void = () => {};
  readonly #client: pg.Client;
  #turn: Promise<unknown> = Promise.resolve();
  #end!: (cause: Error) => void;
  #endedBy: Error | undefined;

  constructor(connectionString: string, place: string, purpose: string) {
    this.place = place;
    this.ended = new Promise((resolve) => {
      this.#end = resolve;
    });
    this.#client = new pg.Client({
      connectionString,
      types,
      application_name: `waybill ${purpose}`,
      connectionTimeoutMillis: CONNECT_PATIENCE_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: 5000,
    });
    this.#client.on("error", (error) => this.cut(messageOf(error)));
    this.#client.on("notification", ({ channel, payload }) => this.onNotification(channel, payload ?? ""));
  }

  /** This machine's address on the way to the database. */
  get localAddress(): string {
    return (this.#client.connection.stream as Socket).localAddress ?? "127.0.0.1";
  }

  get hasEnded(): boolean {
    return this.#endedBy !== undefined;
  }

  async open(): Promise<void> {
    try {
      await this.#client.connect();
    } catch (cause) {
      // An attempt on each address of a host fails with no message but a code.
      this.cut(messageOf(cause) || systemCode(cause)!, cause);
      throw this.#endedBy;
    }
  }

  /**
   * Without `values`, the text may hold several statements. They are one transaction, and the last one's rows come
   * back. A Buffer travels as it is, and a bigint column comes as a number.
   */
  query<Row = unknown>(text: string, values?: readonly unknown[], patienceMs = ANSWER_PATIENCE_MS): Promise<Row[]> {
    return this.#inTurn(patienceMs, async () => {
      const result: pg.QueryResult | pg.QueryResult[] = await this.#client.query(text, values as unknown[]);
      return (Array.isArray(result) ? result.at(-1)! : result).rows;
    });
  }

  /** The parts are borrowed until it settles. */
  insert(rows: BulkRows): Promise<void> {
    return this.#inTurn(ANSWER_PATIENCE_MS, () => this.#client.query(new BulkInsert(rows)).done);
  }

  /** Ends the session at once. What has been sent may still take effect. */
  cut(reason: string, cause?: unknown): void {
    this.#endedBy ??= new WaybillError("DATABASE_UNAVAILABLE", `The database ${this.place} is away (${reason}).`, {
      cause: cause ?? new Error(reason),
    });
    this.#client.connection.stream.destroy();
    this.#end(this.#endedBy);
  }

  /** Does not wait for a statement that is running. */
  async close(): Promise<void> {
    const timer = setTimeout(() => this.cut("the connection was closed"), GOODBYE_PATIENCE_MS);
    await Promise.race([this.ended, this.#client.end()]);
    clearTimeout(timer);
    this.cut("the connection was closed");
  }

  #inTurn<Result>(patienceMs: number, send: () => Promise<Result>): Promise<Result> {
    const result = this.#turn.then(() => this.#run(patienceMs, send));
    this.#turn = result.catch(() => {});
    return result;
  }

  async #run<Result>(patienceMs: number, send: () => Promise<Result>): Promise<Result> {
    if (this.#endedBy !== undefined) throw this.#endedBy;
    const timer = setTimeout(() => this.cut(`it did not answer in ${patienceMs / 1000} s`), patienceMs);
    try {
      return await send();
    } catch (cause) {
      if (cause instanceof pg.DatabaseError && !PASSING_STATES.test(cause.code ?? "")) throw this.#refusal(cause);
      this.cut(messageOf(cause), cause);
      throw this.#endedBy;
    } finally {
      clearTimeout(timer);
    }
  }

  #refusal(cause: pg.DatabaseError): WaybillError {
    const failure = `The database ${this.place} refused a statement (${cause.message}).`;
    return cause.code === "53100"
      ? new WaybillError("STORE_FULL", `${failure} Free some space on its disk.`, { cause })
      : new WaybillError("STORE_FAILED", `${failure} Mend that, and start again: confirmed messages are kept.`, {
          cause,
        });
  }
}
