// A private PostgreSQL server on loopback.

import { execFileSync } from "node:child_process";
import { chownSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { freePorts, LOOPBACK } from "./peers/peer.ts";
import { cachedBuild } from "./tools/build.ts";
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
  // A copy takes a tenth of the time of initdb.
  const template = await cachedBuild("postgres", [program("initdb")], async (into) => {
    const flags = ["--auth=trust", "--username=postgres", "--no-sync", "--no-locale", "-E", "UTF8"];
    const made = await madeBy("initdb", flags);
    await copy(made, into);
    rmSync(made, { recursive: true });
  });
  const data = emptyDirectory();
  await copy(template, data);
  return serve(settings, options, data);
}

function program(name: string): string {
  return join(VERSIONS, String(Math.max(...readdirSync(VERSIONS).map(Number))), "bin", name);
}

/** It refuses to run as root. */
function account(): { uid: number; gid: number } | undefined {
  const idOf = (flag: string) => Number(execFileSync("id", [flag, "nobody"]));
  return process.getuid?.() === 0 ? { uid: idOf("-u"), gid: idOf("-g") } : undefined;
}

const emptyDirectory = () => mkdtempSync(join(tmpdir(), "waybill-postgres-"));

/** With owners and modes, those of the directory itself included. */
const copy = (from: string, to: string) => run("cp", ["-a", `${from}/.`, to]);

/** A new data directory, which this program of PostgreSQL's has filled. */
async function madeBy(maker: string, args: string[]): Promise<string> {
  const [data, owner] = [emptyDirectory(), account()];
  if (owner) chownSync(data, owner.uid, owner.gid);
  await run(program(maker), [...args, "-D", data], { cwd: data, ...owner });
  return data;
}

async function serve(settings: Settings, { cpu }: PostgresOptions, data: string): Promise<Postgres> {
  const options = { cwd: data, cpu, ...account() };
  const [port] = await freePorts(1);
  const all = { listen_addresses: LOOPBACK, port, unix_socket_directories: "", ...settings };
  const flags = Object.entries(all).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
  let server!: Child;
  const start = async (): Promise<void> => {
    server = new Child(program("postgres"), ["-D", data, ...flags], options);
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
    async startStandby() {
      const args = ["-d", url, "--write-recovery-conf", "--checkpoint=fast", "--no-sync"];
      return serve(settings, { cpu }, await madeBy("pg_basebackup", args));
    },
    async [Symbol.asyncDispose]() {
      await crash();
      rmSync(data, { recursive: true, force: true });
    },
  };
}
