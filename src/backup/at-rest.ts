// Backup, restore, check, salvage and reset of a data directory in which no broker is running.
// Each holds its lock meanwhile. A new journal is made beside its place and renamed into it, and an old one is never deleted.

import { existsSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { WaybillError } from "../base/errors.ts";
import { makeDirectory, syncDirectory, writeFileAtomically } from "../base/files.ts";
import { quote } from "../base/text.ts";
import { checkSameUserAsBroker } from "../security/user-edits.ts";
import { dataDirectoryError, JOURNAL, JOURNAL_DRAFT, openDataDirectory } from "../store/data-directory.ts";
import { systemDisk } from "../store/disk.ts";
import { FileLog } from "../store/file-log.ts";
import type { Log, LogContents } from "../store/log.ts";
import { readAtRest } from "../store/salvage/inspect.ts";
import { type Block, encodeArchive, type Manifest } from "./archive.ts";
import { NO_FILES, readDataFiles } from "./data-files.ts";
import { examine, type Findings } from "./examine.ts";
import { leaveOut, type ResetPart } from "./reset.ts";
import { type Restored, restoreInto } from "./restore.ts";
import { backupBlocks } from "./take.ts";

export function backUpAtRest<Result>(
  directory: string,
  save: (archive: AsyncIterable<Buffer>) => Promise<Result>,
): Promise<Result> {
  return withJournal(directory, async (log, contents) =>
    save(encodeArchive(backupBlocks(await readAtRest(log, contents), await readDataFiles(directory)))),
  );
}

/** A file that the directory has already is kept. Those that differ from the backup's are named. */
export async function restore(
  directory: string,
  blocks: AsyncIterable<Block>,
): Promise<Manifest & { readonly filesKept: string[] }> {
  await checkSameUserAsBroker(directory);
  return withLock(directory, async () => {
    const journal = resolve(directory, JOURNAL);
    if (existsSync(journal)) {
      const remedy = `Name a new directory with --data, or move ${quote(journal)} out of the way.`;
      throw new WaybillError(
        "IN_USE",
        `${quote(resolve(directory))} has a store, which a restore never replaces. ${remedy}`,
      );
    }
    const { manifest, files } = await makeDraft(directory, blocks);
    const present = (await readDataFiles(directory)).files;
    const filesKept = [];
    for (const [name, content] of files) {
      const path = join(directory, name);
      if (existsSync(path)) {
        if (!present.get(name)?.equals(content)) filesKept.push(name);
        continue;
      }
      await makeDirectory(dirname(path));
      await writeFileAtomically(path, content);
    }
    await move(directory, JOURNAL_DRAFT, JOURNAL);
    return { ...manifest, filesKept };
  });
}

export function check(directory: string): Promise<Findings> {
  return withJournal(directory, async (log, contents) => (await examine(log, contents))[0]);
}

/** Changes nothing if the store is sound, or if `confirm` rejects. */
export async function salvage(
  directory: string,
  confirm: (findings: Findings) => Promise<void>,
): Promise<Findings & { readonly damagedCopy?: string }> {
  await checkSameUserAsBroker(directory);
  return withJournal(directory, async (log, contents) => {
    const [findings, sound] = await examine(log, contents);
    if (findings.damage.length === 0) return findings;
    await confirm(findings);
    await makeDraft(directory, backupBlocks(sound, NO_FILES));
    await log.close();
    return { ...findings, damagedCopy: await putAside(directory, "damaged") };
  });
}

/** Returns where the old store is kept. Changes nothing if `confirm` rejects. */
export async function reset(directory: string, part: ResetPart | "all", confirm: () => Promise<void>): Promise<string> {
  await checkSameUserAsBroker(directory);
  // The journal is not even opened, so that a broker can start again however damaged it is.
  if (part === "all") {
    return withStore(directory, async () => {
      await confirm();
      await removeDraft(directory);
      return putAside(directory, "reset");
    });
  }
  return withJournal(directory, async (log, contents) => {
    await confirm();
    const snapshot = await readAtRest(log, contents);
    leaveOut(snapshot, part);
    await makeDraft(directory, backupBlocks(snapshot, NO_FILES));
    await log.close();
    return putAside(directory, "reset");
  });
}

/** The draft, if there is one, takes the journal's place. */
async function putAside(directory: string, why: "damaged" | "reset"): Promise<string> {
  const name = `${JOURNAL}.${why}-${new Date().toISOString().replace(/[-:.]/g, "")}`;
  await move(directory, JOURNAL, name);
  if (existsSync(join(directory, JOURNAL_DRAFT))) await move(directory, JOURNAL_DRAFT, JOURNAL);
  return resolve(directory, name);
}

function removeDraft(directory: string): Promise<void> {
  return rm(join(directory, JOURNAL_DRAFT), { recursive: true, force: true });
}

async function makeDraft(directory: string, blocks: AsyncIterable<Block>): Promise<Restored> {
  await removeDraft(directory);
  try {
    return await restoreInto(logIn(directory, JOURNAL_DRAFT), blocks);
  } catch (error) {
    await removeDraft(directory);
    throw error;
  }
}

async function move(directory: string, from: string, to: string): Promise<void> {
  await rename(join(directory, from), join(directory, to));
  await syncDirectory(directory);
}

function withJournal<Result>(
  directory: string,
  use: (log: Log, contents: LogContents) => Promise<Result>,
): Promise<Result> {
  return withStore(directory, async () => {
    const log = logIn(directory, JOURNAL);
    try {
      return await use(log, await log.open());
    } finally {
      await log.close();
    }
  });
}

async function withStore<Result>(directory: string, use: () => Promise<Result>): Promise<Result> {
  if (existsSync(join(directory, JOURNAL))) return withLock(directory, use);
  const message = `There is no store in ${quote(resolve(directory))}. Name a broker's data directory with --data.`;
  throw new WaybillError("NOT_FOUND", message);
}

async function withLock<Result>(directory: string, use: () => Promise<Result>): Promise<Result> {
  const held = await openDataDirectory(directory);
  try {
    return await use();
  } catch (error) {
    throw error instanceof Error && "errno" in error ? dataDirectoryError(directory, error) : error;
  } finally {
    await held.close();
  }
}

function logIn(directory: string, name: string): Log {
  return new FileLog({ disk: systemDisk, directory: resolve(directory, name), durable: true });
}
