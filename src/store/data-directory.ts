// The directory that holds a broker's files. One broker at a time owns it.

import { existsSync, readFileSync } from "node:fs";
import { access, constants, type FileHandle, readFile, stat } from "node:fs/promises";
import { join, resolve, sep } from "node:path";
import { systemCode, WaybillError } from "../base/errors.ts";
import { describeFileFailure, makeDirectory, unlessMissing, writeFileAtomically } from "../base/files.ts";
import { quote } from "../base/text.ts";
import { isFileLocked, lockFile } from "./file-lock.ts";

export interface DataDirectory {
  /** Absolute. */
  readonly path: string;
  /** Lets another broker have the directory. */
  close(): Promise<void>;
}

export const JOURNAL = "journal";
/** Where a restore, salvage or reset makes a journal, before it takes its place. */
export const JOURNAL_DRAFT = "journal.draft";
/** Says that the directory's messages are in a database, and in which. */
const JOURNAL_ELSEWHERE = "journal.postgres";
const LOCK_FILE = "broker.lock";
// Long enough to outlast a command that only asks whether the directory is in use.
const LOCK_WAIT_MS = 250;

const CHOOSE_ANOTHER = "or choose another directory with --data";
const REMEDIES = new Map([
  ["EACCES", `Run as its owner, give this user the right to read and write it, ${CHOOSE_ANOTHER}.`],
  ["EPERM", `Run as its owner, give this user the right to read and write it, ${CHOOSE_ANOTHER}.`],
  ["EROFS", `Mount it for writing, ${CHOOSE_ANOTHER}.`],
  ["ENOTDIR", `Move the file that is in the way, ${CHOOSE_ANOTHER}.`],
  ["ENOSPC", `Free some space, ${CHOOSE_ANOTHER}.`],
]);

export async function openDataDirectory(givenPath: string): Promise<DataDirectory> {
  const path = resolve(givenPath);
  let lock: FileHandle | undefined;
  try {
    await prepareDataDirectory(path);
    lock = await lockFile(join(path, LOCK_FILE), LOCK_WAIT_MS);
    if (!lock) throw await lockedError(path);
    await lock.truncate();
    await lock.write(`${process.pid}\n`, 0);
    const held = lock;
    return { path, close: () => held.close() };
  } catch (error) {
    await lock?.close();
    throw dataDirectoryError(path, error);
  }
}

/** Makes sure that the directory exists and can be written, without taking it from a broker. */
export async function prepareDataDirectory(path: string): Promise<void> {
  await makeDirectory(resolve(path));
  // With the separator, a plain file fails as "not a directory".
  await access(path + sep, constants.R_OK | constants.W_OK | constants.X_OK);
}

/** A broker that started there would pass for one with no messages. */
export function refuseUnfinishedRestore(path: string): void {
  if (existsSync(join(path, JOURNAL)) || !existsSync(join(path, JOURNAL_DRAFT))) return;
  throw new WaybillError(
    "DATA_DIRECTORY_UNUSABLE",
    `A restore, salvage or reset in ${quote(path)} was interrupted. Run it again, after renaming the newest ` +
      `${JOURNAL}.damaged-* or ${JOURNAL}.reset-*, if there is one, to ${JOURNAL}.`,
  );
}

/** Forgetting `--store` must not look like losing every message. */
export function refuseStoreElsewhere(path: string): void {
  const note = join(path, JOURNAL_ELSEWHERE);
  if (!existsSync(note)) return;
  throw new WaybillError(
    "DATA_DIRECTORY_UNUSABLE",
    `The messages of ${quote(resolve(path))} are in the database ${quote(readFileSync(note, "utf8").trim())}. ` +
      `Name it with --store or --cluster, or delete ${quote(note)} to begin an empty store in files.`,
  );
}

/** Nor must adding it. */
export function refuseStoreInFiles(path: string): void {
  if (!existsSync(join(path, JOURNAL))) return;
  throw new WaybillError(
    "DATA_DIRECTORY_UNUSABLE",
    `${quote(resolve(path))} has a store in files, whose messages would be left behind. Bring them into the ` +
      "database with `waybill backup` and `waybill restore`, and name a new directory with --data.",
  );
}

export function noteStoreElsewhere(path: string, place: string): Promise<void> {
  return writeFileAtomically(join(path, JOURNAL_ELSEWHERE), `${place}\n`);
}

export function isDataDirectoryInUse(path: string): Promise<boolean> {
  return isFileLocked(join(path, LOCK_FILE));
}

/** The user id that the directory's broker runs as, if one has ever run there. */
export async function brokerUserId(path: string): Promise<number | undefined> {
  return (await unlessMissing(stat(join(path, LOCK_FILE))))?.uid;
}

/** Turns the failure of a file operation in the directory into one line with cause and remedy. */
export function dataDirectoryError(path: string, cause: unknown): WaybillError {
  if (cause instanceof WaybillError) return cause;
  const remedy = REMEDIES.get(systemCode(cause) ?? "") ?? `Mend that, ${CHOOSE_ANOTHER}.`;
  const message = `Cannot use the data directory ${quote(resolve(path))}: ${describeFileFailure(cause)}. ${remedy}`;
  return new WaybillError("DATA_DIRECTORY_UNUSABLE", message, { cause });
}

async function lockedError(path: string): Promise<WaybillError> {
  // Windows does not let a locked file be read.
  const pid = Number.parseInt(await readFile(join(path, LOCK_FILE), "utf8").catch(() => ""), 10);
  const owner = Number.isNaN(pid) ? "another broker" : `another broker (process ${pid})`;
  return new WaybillError(
    "DATA_DIRECTORY_LOCKED",
    `The data directory ${quote(path)} is in use by ${owner}. Stop that broker, ${CHOOSE_ANOTHER}.`,
  );
}
