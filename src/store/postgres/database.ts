// Where the database is, and how a session with it begins: on the primary, with settings under which a commit is durable.

import { messageOf, WaybillError } from "../../base/errors.ts";
import { Connection, sqlStateOf } from "./connection.ts";
import { parseDatabaseUrl } from "./url.ts";

const OLDEST_SERVER = 14;

/** These override whatever the server, the database or the role has. */
const SESSION_SETTINGS = {
  default_transaction_isolation: "read committed",
  bytea_output: "hex",
  client_min_messages: "warning",
  jit: "off",
  statement_timeout: "0",
  lock_timeout: "0",
  idle_session_timeout: "0",
  // The locks of a machine that has vanished are released in about 10 s.
  tcp_keepalives_idle: "4",
  tcp_keepalives_interval: "2",
  tcp_keepalives_count: "3",
  tcp_user_timeout: "10000",
};

const BEGIN_SESSION = `
  SELECT current_setting('server_version_num')::int / 10000 AS version,
    current_setting('fsync')::bool AS syncs,
    current_setting('transaction_read_only')::bool AS "isReadOnly",
    CASE WHEN current_setting('synchronous_commit') = 'remote_apply' THEN set_config('synchronous_commit', 'remote_apply', false)
      ELSE set_config('synchronous_commit', 'on', false) END,
    (SELECT count(set_config(key, value, false)) FROM json_each_text($1) WHERE current_setting(key, true) IS NOT NULL)`;

export class Database {
  /** The URL without its secrets, for messages. */
  readonly place: string;
  readonly schema: string;
  /** The one that last worked comes first. */
  #hosts: readonly string[];

  constructor(url: string) {
    ({ place: this.place, schema: this.schema, connectionStrings: this.#hosts } = parseDatabaseUrl(url));
  }

  /** `purpose` is shown in pg_stat_activity. Rejects with DATABASE_UNAVAILABLE if no host is a primary that lets us in. */
  async connect(purpose: string, signal?: AbortSignal): Promise<Connection> {
    const failures: WaybillError[] = [];
    for (const host of this.#hosts) {
      signal?.throwIfAborted();
      const connection = this.#connectionTo(host, purpose);
      const cut = () => connection.cut("the connection was closed");
      signal?.addEventListener("abort", cut);
      try {
        await connection.open();
        await this.#begin(connection);
        this.#hosts = [host, ...this.#hosts.filter((other) => other !== host)];
        return connection;
      } catch (error) {
        cut();
        if ((error as WaybillError).code !== "DATABASE_UNAVAILABLE") throw error;
        failures.push(error as WaybillError);
      } finally {
        signal?.removeEventListener("abort", cut);
      }
    }
    const reasons = failures.map(({ cause }) => messageOf(cause) || (cause as { code?: string }).code).join("; ");
    const message = `Cannot connect to the database ${this.place} (${reasons}). ${remedyFor(failures[0]!, reasons)}`;
    throw new WaybillError("DATABASE_UNAVAILABLE", message, { cause: failures[0]!.cause });
  }

  #connectionTo(host: string, purpose: string): Connection {
    try {
      return new Connection(host, this.place, purpose);
    } catch (error) {
      const problem = `The URL of the database ${this.place} cannot be used (${messageOf(error)}).`;
      throw new WaybillError("SETTING_INVALID", `${problem} Check its escapes and the files that it names.`);
    }
  }

  async #begin(connection: Connection): Promise<void> {
    const settings = JSON.stringify({ ...SESSION_SETTINGS, search_path: `"${this.schema}"` });
    type Server = { version: number; syncs: boolean; isReadOnly: boolean };
    const { version, syncs, isReadOnly } = (await connection.query<Server>(BEGIN_SESSION, [settings], 5000))[0]!;
    if (isReadOnly) {
      connection.cut("it is a standby, or read-only");
      throw await connection.ended;
    }
    if (version < OLDEST_SERVER) {
      const problem = `The database ${this.place} is PostgreSQL ${version}.`;
      throw new WaybillError("DATABASE_UNSUITABLE", `${problem} Upgrade it to ${OLDEST_SERVER} or later.`);
    }
    if (!syncs) throw doesNotSync(this.place);
  }
}

export function doesNotSync(place: string): WaybillError {
  return new WaybillError(
    "DATABASE_UNSUITABLE",
    `The database ${place} runs with fsync=off, so a power cut would lose confirmed messages. Set fsync=on.`,
  );
}

function remedyFor(failure: WaybillError, reasons: string): string {
  const state = sqlStateOf(failure) ?? "";
  if (state === "3D000") return "Create it with createdb, or name another.";
  if (state.startsWith("28") || /password/i.test(reasons))
    return "Check the user, the password (in the URL or in PGPASSWORD) and the server's pg_hba.conf.";
  if (/SSL|certificate/i.test(reasons))
    return "Name the server's authority with ?sslrootcert=FILE. On a network that you trust, add ?sslmode=disable.";
  return "Check that it runs, and that the URL names its primary.";
}
