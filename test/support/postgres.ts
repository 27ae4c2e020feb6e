// A private PostgreSQL server on loopback.

import { execFileSync } from "node:child_process";
import { chownSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePorts, LOOPBACK } from "./peers/peer.ts";
import { Child, run } from "./tools/child.ts";
import { ensureInstalled, POSTGRESQL } from "./tools/system-packages.ts";

export interface Postgres extends AsyncDisposable {
  /** The variables by which a client finds it and logs in. */
  readonly env: { PGHOST: string; PGPORT: string; PGUSER: string; PGDATABASE: string };
  /** Ends it without a checkpoint, and starts it again. */
  crashAndRestart(): Promise<void>;
}

const VERSIONS = "/usr/lib/postgresql";

export async function startPostgres(settings: Record<string, string | number> = {}): Promise<Postgres> {
  await ensureInstalled(POSTGRESQL);
  const bin = join(VERSIONS, String(Math.max(...readdirSync(VERSIONS).map(Number))), "bin");
  const data = mkdtempSync(join(tmpdir(), "waybill-postgres-"));
  // It refuses to run as root.
  const isRoot = process.getuid?.() === 0;
  const idOf = (flag: string) => Number(execFileSync("id", [flag, "nobody"]));
  const options = { cwd: data, ...(isRoot && { uid: idOf("-u"), gid: idOf("-g") }) };
  if (isRoot) chownSync(data, options.uid!, options.gid!);
  await run(join(bin, "initdb"), ["--auth=trust", "--username=postgres", "--no-sync", "--no-locale", data], options);

  const [port] = await freePorts(1);
  const all = { listen_addresses: LOOPBACK, port, unix_socket_directories: "", ...settings };
  const flags = Object.entries(all).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
  const launch = async (): Promise<Child> => {
    const child = new Child(join(bin, "postgres"), ["-D", data, ...flags], options);
    await child.until("start", () => child.output.includes("ready to accept connections"));
    return child;
  };
  let server = await launch();
  // Unlike SIGKILL, this also ends its other processes.
  const crash = async (): Promise<void> => {
    if (server.running) process.kill(server.pid, "SIGQUIT");
    await server.exited;
  };
  return {
    env: { PGHOST: LOOPBACK, PGPORT: String(port), PGUSER: "postgres", PGDATABASE: "postgres" },
    async crashAndRestart() {
      await crash();
      server = await launch();
    },
    async [Symbol.asyncDispose]() {
      await crash();
      rmSync(data, { recursive: true, force: true });
    },
  };
}
