// `connection.json`: how a running broker tells local programs that it is ready, and how to reach it.

import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { systemCode, WaybillError } from "../base/errors.ts";
import { writeFileAtomically } from "../base/files.ts";
import { quote } from "../base/text.ts";
import { dataDirectoryError } from "../store/data-directory.ts";

export interface ConnectionDetails {
  readonly pid: number;
  readonly user: string;
  readonly password: string;
  /** Of every service that runs, by its name. */
  readonly ports: Readonly<Record<string, number>>;
}

const FILE_NAME = "connection.json";

export async function writeConnectionFile(directory: string, details: ConnectionDetails): Promise<void> {
  const { pid, user, password, ports } = details;
  try {
    await writeFileAtomically(join(directory, FILE_NAME), `${JSON.stringify({ pid, user, password, ports })}\n`);
  } catch (error) {
    throw dataDirectoryError(directory, error);
  }
}

export function removeConnectionFile(directory: string): Promise<void> {
  return rm(join(directory, FILE_NAME), { force: true });
}

/** Undefined when there is no file. A broker that was killed leaves its file behind. */
export async function readConnectionFile(directory: string): Promise<ConnectionDetails | undefined> {
  const path = join(directory, FILE_NAME);
  let details: unknown;
  try {
    details = JSON.parse(await readFile(path, "utf8"));
  } catch (error) {
    if (systemCode(error) === "ENOENT") return undefined;
    // A syntax error is dropped, since its text may quote the password.
    if (!(error instanceof SyntaxError)) throw dataDirectoryError(directory, error);
  }
  if (!isConnectionDetails(details)) {
    throw new WaybillError("CONNECTION_FAILED", `${quote(path)} is damaged. Restart the broker, which writes it anew.`);
  }
  return details;
}

// Checked without the schema library, which would slow the start of every command.
function isConnectionDetails(value: unknown): value is ConnectionDetails {
  const { pid, user, password, ports } = (value ?? {}) as Partial<ConnectionDetails>;
  return Number.isInteger(pid) && typeof user === "string" && typeof password === "string" && ports instanceof Object;
}
