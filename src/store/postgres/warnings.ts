// What others do to the database that costs it space: a transaction that stays open, and a reader that holds tables.

import type { Clock } from "../../base/clock.ts";
import type { Logger } from "../../base/logger.ts";
import { counted } from "../../base/text.ts";
import type { Connection } from "./connection.ts";

/** How long either may last before it is worth a word. */
const PATIENCE_MS = 60_000;

// Any user may see these columns of another's session, but not when its transaction began.
const SURVEY = `
  SELECT current_setting('fsync')::bool AS syncs, pid, horizon::text FROM (SELECT) AS always LEFT JOIN (
    SELECT pid, horizon FROM pg_stat_activity, LATERAL (VALUES (backend_xmin), (backend_xid)) AS held (horizon)
    WHERE horizon IS NOT NULL AND pid <> pg_backend_pid() AND coalesce(datname, current_database()) = current_database()
    ORDER BY age(horizon) DESC, pid LIMIT 1
  ) AS oldest ON true`;

interface Condition {
  readonly identity: string;
  readonly since: number;
  warning: string | undefined;
}

export class Warnings {
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #conditions = new Map<string, Condition>();

  constructor({ clock, logger }: { readonly clock: Clock; readonly logger: Logger }) {
    this.#clock = clock;
    this.#logger = logger;
  }

  get current(): string[] {
    return [...this.#conditions.values()].flatMap(({ warning }) => warning ?? []);
  }

  /** Resolves to whether the server still syncs, which a reload of its settings can change. */
  async survey(connection: Connection): Promise<boolean> {
    type Survey = { syncs: boolean; pid: number | null; horizon: string | null };
    const { syncs, pid, horizon } = (await connection.query<Survey>(SURVEY))[0]!;
    this.#note(
      "transaction",
      pid === null ? undefined : `${pid} ${horizon}`,
      `The database's process ${pid} has had a transaction open for over a minute, which keeps PostgreSQL from clearing dead rows. Find it in pg_stat_activity, and end it.`,
    );
    return syncs;
  }

  noteLeftovers(count: number): void {
    this.#note(
      "leftovers",
      count === 0 ? undefined : "some",
      `Another session, such as pg_dump's, keeps ${counted(count, "table")} of consumed messages from being dropped. Find it in pg_locks.`,
    );
  }

  #note(kind: string, identity: string | undefined, warning: string): void {
    const now = this.#clock.elapsed();
    const condition = this.#conditions.get(kind);
    if (identity === undefined) this.#conditions.delete(kind);
    else if (condition?.identity !== identity) this.#conditions.set(kind, { identity, since: now, warning: undefined });
    else if (now - condition.since >= PATIENCE_MS) {
      if (condition.warning === undefined) this.#logger.warn({ event: "database.space" }, warning);
      condition.warning = warning;
    }
  }
}
