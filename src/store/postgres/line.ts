// A connection that comes back. Work is repeated until the database answers, so it must be safe to do twice.
// Invariant: the session that broke has ended on the server too before anything is repeated.

import type { Clock } from "../../base/clock.ts";
import { type Connection, isOutage } from "./connection.ts";
import type { Database } from "./database.ts";

const FIRST_RETRY_MS = 25;
const SLOWEST_RETRY_MS = 500;

const OWN_SESSION = "SELECT pid, backend_start::text AS started FROM pg_stat_activity WHERE pid = pg_backend_pid()";
const END_SESSION = `
  SELECT pg_terminate_backend(pid, 5000) AS "hasEnded" FROM pg_stat_activity WHERE pid = $1 AND backend_start = $2`;

export interface LineOptions {
  readonly database: Database;
  readonly clock: Clock;
  readonly purpose: string;
  /** Ends the line, and rejects all work with its reason. */
  readonly signal: AbortSignal;
  /** Runs on each new connection before any work does. */
  onConnected(connection: Connection): Promise<void>;
  /** `outage` has begun, or has ended. */
  onChange(): void;
}

export class Line {
  /** Why work is waiting, while it is. */
  outage: Error | undefined;
  readonly #options: LineOptions;
  #connection: Connection | undefined;
  #session: { pid: number; started: string } | undefined;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(options: LineOptions) {
    this.#options = options;
    options.signal.addEventListener("abort", () => void this.#connection?.close());
  }

  /** Pieces of work run one at a time, in order. */
  run<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result> {
    const result = this.#turn.then(() => this.#persist(work));
    this.#turn = result.catch(() => {});
    return result;
  }

  query<Row>(text: string, values?: readonly unknown[]): Promise<Row[]> {
    return this.run((connection) => connection.query<Row>(text, values));
  }

  /** Resolves once the signal has taken effect. */
  async closed(): Promise<void> {
    await this.#turn;
    await this.#connection?.ended;
  }

  async #persist<Result>(work: (connection: Connection) => Promise<Result>): Promise<Result> {
    const { signal } = this.#options;
    for (let delayMs = FIRST_RETRY_MS; ; delayMs = Math.min(2 * delayMs, SLOWEST_RETRY_MS)) {
      try {
        signal.throwIfAborted();
        const result = await work(this.#connection?.hasEnded === false ? this.#connection : await this.#connect());
        this.#note(undefined);
        return result;
      } catch (error) {
        signal.throwIfAborted();
        this.#note(isOutage(error) ? (error as Error) : undefined);
        if (!isOutage(error)) throw error;
      }
      await this.#pause(delayMs);
    }
  }

  async #connect(): Promise<Connection> {
    const { database, purpose, signal, onConnected } = this.#options;
    const connection = await database.connect(purpose, signal);
    this.#connection = connection;
    try {
      signal.throwIfAborted();
      if (this.#session !== undefined) {
        const { pid, started } = this.#session;
        const [old] = await connection.query<{ hasEnded: boolean }>(END_SESSION, [pid, started]);
        if (old?.hasEnded === false) connection.cut("an earlier session has not ended yet");
      }
      this.#session = (await connection.query<{ pid: number; started: string }>(OWN_SESSION))[0];
      await onConnected(connection);
      return connection;
    } catch (error) {
      await connection.close();
      throw error;
    }
  }

  #note(outage: Error | undefined): void {
    const hasChanged = (outage === undefined) !== (this.outage === undefined);
    this.outage = outage;
    if (hasChanged) this.#options.onChange();
  }

  #pause(delayMs: number): Promise<void> {
    const { clock, signal } = this.#options;
    return new Promise((resolve) => {
      const wake = (): void => {
        timer.cancel();
        signal.removeEventListener("abort", wake);
        resolve();
      };
      const timer = clock.after(delayMs, wake);
      signal.addEventListener("abort", wake);
    });
  }
}
