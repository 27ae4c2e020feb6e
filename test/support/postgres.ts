// A private PostgreSQL server on loopback.

import { execFileSync } from "node:child_process";
import { chownSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { freePorts, LOOPBACK } from "./peers/peer.ts";
import { Child, run } from "./tools/child.ts";
import { ensureInstalled, POSTGRESQL } from "./tools/system-packages.ts";

type Settings = Record<string, string | number>;

export interface Postgres extends AsyncDisposable {
  /** The variables by which a client finds it and logs in. */
  readonly env: { PGHOST: string; PGPORT: string; PGUSER: string; PGDATABASE: string };
  readonly port: number;
  readonly pid: number;
  readonly url: string;
  readonly dataDirectory: string;
  /** A URL whose schema nothing has used yet. */
  freshUrl(): string;
  /** Runs statements in a session of their own, and gives the rows of the last. */
  query<Row = Record<string, unknown>>(text: string, values?: unknown[]): Promise<Row[]>;
  /** Ends it without a checkpoint. */
  crash(): Promise<void>;
  start(): Promise<void>;
  crashAndRestart(): Promise<void>;
  /** Another server, which begins as a copy of this one and follows it until it is promoted. */
  startStandby(): Promise<Postgres>;
}

export interface PostgresOptions {
  /** Pins the server, with all its processes, to this CPU. */
  readonly cpu?: number | undefined;
}

const VERSIONS = "/usr/lib/postgresql";

export async function startPostgres(settings: Settings = {}, options: PostgresOptions = {}): Promise<Postgres> {
  await ensureInstalled(POSTGRESQL);
  return serve(settings, options, [
    "initdb",
    "--auth=trust",
    "--username=postgres",
    "--no-sync",
    "--no-locale",
    "-E",
    "UTF8",
  ]);
}

/** `maker` is the command that fills the data directory. */
async function serve(settings: Settings, { cpu }: PostgresOptions, [maker, ...making]: string[]): Promise<Postgres> {
  const bin = join(VERSIONS, String(Math.max(...readdirSync(VERSIONS).map(Number))), "bin");
  const data = mkdtempSync(join(tmpdir(), "waybill-postgres-"));
  // It refuses to run as root.
  const isRoot = process.getuid?.() === 0;
  const idOf = (flag: string) => Number(execFileSync("id", [flag, "nobody"]));
  const options = { cwd: data, ...(isRoot && { uid: idOf("-u"), gid: idOf("-g") }) };
  if (isRoot) chownSync(data, options.uid!, options.gid!);
  await run(join(bin, maker!), [...making, "-D", data], options);

  const [port] = await freePorts(1);
  const all = { listen_addresses: LOOPBACK, port, unix_socket_directories: "", ...settings };
  const flags = Object.entries(all).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
  let server!: Child;
  const start = async (): Promise<void> => {
    server = new Child(join(bin, "postgres"), ["-D", data, ...flags], { ...options, cpu });
    await server.until("start", () => /ready to accept (read-only )?connections/.test(server.output));
  };
  // Unlike SIGKILL, this also ends its other processes.
  const crash = async (): Promise<void> => {
    if (server.running) process.kill(server.pid, "SIGQUIT");
    await server.exited;
  };
  await start();
  const url = `postgres://postgres@${LOOPBACK}:${port}/postgres`;
  let schemas = 0;
  return {
    env: { PGHOST: LOOPBACK, PGPORT: String(port), PGUSER: "postgres", PGDATABASE: "postgres" },
    port: port!,
    get pid() {
      return server.pid;
    },
    url,
    dataDirectory: data,
    freshUrl: () => `${url}?schema=test_${++schemas}`,
    async query(text, values) {
      const client = new pg.Client(url).on("error", () => {});
      await client.connect();
      try {
        return [await client.query(text, values)].flat().at(-1)!.rows;
      } finally {
        await client.end();
      }
    },
    crash,
    start,
    async crashAndRestart() {
      await crash();
      await start();
    },
    startStandby: () =>
      serve(settings, { cpu }, ["pg_basebackup", "-d", url, "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]),
    async [Symbol.asyncDispose]() {
      await crash();
      rmSync(data, { recursive: true, force: true });
    },
  };
}
