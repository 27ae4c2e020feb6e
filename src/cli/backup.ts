// `waybill backup` and `waybill restore`.

import { createReadStream } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import type { Contents, Manifest } from "../backup/archive.ts";
import type { Whereabouts } from "../backup/at-rest.ts";
import { WaybillError } from "../base/errors.ts";
import { shellWord } from "../base/shell-word.ts";
import { counted, quote } from "../base/text.ts";
import { approximateSize } from "../base/units.ts";
import { isDataDirectoryInUse } from "../store/data-directory.ts";
import { commandHint } from "./command-hints.ts";
import { addCommonOptions, type CommonOptions, dataDirectoryOf, notEmpty } from "./common-options.ts";
import { addAdminOptions, adminUrlOf, findAdmin } from "./find-admin.ts";
import { standardInput, unreadable } from "./input.ts";
import { answer, writeOutput } from "./output.ts";
import { interruption } from "./stop-signals.ts";
import { addStoreOptions, databaseInSettings, type StoreOptions, whereaboutsOf } from "./whereabouts.ts";

const STANDARD_STREAM = "-";

interface BackupOptions extends StoreOptions {
  readonly overwrite?: boolean;
}

export function addBackupCommands(program: Command): void {
  const backup = program
    .command("backup")
    .description("save a broker's messages, users and settings in one file, whether it runs or not")
    .argument("<file>", "the file to write, or - for standard output")
    .option("--overwrite", "replace the file if it exists, once the new backup is whole");
  addStoreOptions(addAdminOptions(backup), true).action(backUp);
  const restoring = program
    .command("restore")
    .description("make a data directory, and its store, from a backup")
    .argument("<file>", "the backup, or - for standard input")
    .option("--dry-run", "only check that the backup is whole, and say what it holds");
  addStoreOptions(addCommonOptions(restoring), true)
    .option("--node <name>", "in a cluster, the node whose shard is to have a lone broker's messages", notEmpty)
    .action(restore);
}

async function backUp(file: string, options: BackupOptions): Promise<void> {
  const { copyVerified, saveVerified } = await import("../backup/verify.ts");
  if (file === STANDARD_STREAM) {
    if (process.stdout.isTTY)
      throw new WaybillError("USAGE", "A backup is not for a terminal. Name a file, or pipe it.");
    await withArchive(options, (archive) => copyVerified(archive, "The backup", writeOutput));
    return;
  }
  const manifest = await withArchive(options, (archive) =>
    saveVerified(untilStopped(archive), file, options.overwrite === true),
  );
  await answer(options, { file: resolve(file), ...manifest }, [
    `Saved a backup in ${quote(resolve(file))}.`,
    ...describeBackup(manifest),
    `It holds secrets, so keep it private. To use it: ${commandHint(`restore ${shellWord(file)}`, "NEW-DIRECTORY")}`,
  ]);
}

async function withArchive(
  options: StoreOptions,
  save: (archive: AsyncIterable<Uint8Array>) => Promise<Manifest>,
): Promise<Manifest> {
  // If that cannot be told, opening the directory will say why.
  const isRunning = () => isDataDirectoryInUse(dataDirectoryOf(options)).catch(() => false);
  const namesDatabase = (options.store ?? options.cluster) !== undefined;
  if (!namesDatabase && (adminUrlOf(options) !== undefined || (await isRunning()))) return save(download(options));
  const { backUpAtRest } = await import("../backup/at-rest.ts");
  return backUpAtRest(await whereaboutsOf(options), save);
}

/** Ctrl-C must not leave a large unfinished file behind. */
async function* untilStopped(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const signal = interruption();
  for await (const chunk of chunks) {
    signal.throwIfAborted();
    yield chunk;
  }
}

async function* download(options: CommonOptions): AsyncGenerator<Uint8Array> {
  const { requestAdmin } = await import("./admin-client.ts");
  const response = await requestAdmin(await findAdmin(options), "/api/backup", {});
  try {
    yield* response;
  } catch (cause) {
    const message = "The backup broke off, and none was saved. See why with `waybill audit list`, and try again.";
    throw new WaybillError("CONNECTION_LOST", message, { cause });
  }
}

async function restore(file: string, options: StoreOptions & { readonly dryRun?: boolean }): Promise<void> {
  const name = file === STANDARD_STREAM ? "The input" : quote(file);
  if (options.dryRun) {
    const { copyVerified } = await import("../backup/verify.ts");
    const manifest = await copyVerified(chunksOf(file), name, async () => {});
    return answer(options, manifest, [`${name} is a whole backup.`, ...describeBackup(manifest)]);
  }
  const where = await whereaboutsOf(options);
  const { directory, database } = where;
  const [{ decodeArchive }, atRest] = await Promise.all([
    import("../backup/archive.ts"),
    import("../backup/at-rest.ts"),
  ]);
  const restored = await atRest.restore(where, decodeArchive(chunksOf(file), name));
  await answer(options, { data: resolve(directory), ...restored }, [
    `Restored the backup into ${quote(resolve(directory))}${restored.database ? ` and ${restored.database}` : ""}.`,
    ...describeBackup(restored),
    ...restored.filesKept.map((path) => `${quote(path)} was there already and is kept, though the backup's differs.`),
    ...(await strayDatabaseNote(where)),
    `Start the broker with: ${commandHint(`start${database === undefined ? "" : flagsOf(database)}`, directory)}`,
  ]);
}

function flagsOf({ isCluster, node }: NonNullable<Whereabouts["database"]>): string {
  return isCluster ? ` --cluster URL --node ${node === undefined ? "NAME" : shellWord(node)}` : " --store URL";
}

/** The settings that came back may still name the database that the backup was taken from. */
async function strayDatabaseNote({ directory, database }: Whereabouts): Promise<string[]> {
  const named = await databaseInSettings(directory).catch(() => undefined);
  if (named === undefined || named.url === database?.url) return [];
  return [
    `The settings in waybill.yaml name another database. Change ${named.isCluster ? "cluster" : "store"}.url there.`,
  ];
}

async function* chunksOf(file: string): AsyncGenerator<Uint8Array> {
  try {
    yield* file === STANDARD_STREAM ? standardInput() : createReadStream(file, { highWaterMark: 2 ** 20 });
  } catch (cause) {
    throw unreadable(quote(file), cause);
  }
}

function describeBackup(manifest: Manifest): string[] {
  const { cluster } = manifest;
  return [
    `  taken     ${manifest.takenAt}`,
    `  store     ${describeContents(manifest)}`,
    ...(cluster === undefined ? [] : [`  shards    ${cluster.shards.map(({ name }) => name).join(", ")}`]),
    ...(cluster?.shardsLeftOut ?? []).map(
      (name) =>
        `  left out  the messages of the shard ${quote(name)}, which are in files. Take a backup on its node too.`,
    ),
    `  files     ${manifest.files.join(", ") || "none"}`,
    ...manifest.filesLeftOut.map((path) => `  left out  ${path}, which is too large`),
  ];
}

export function describeContents({ messages, bytes, queues, subscriptions, preparedTransactions }: Contents): string {
  const places = `${counted(queues, "queue")} and ${counted(subscriptions, "durable subscription")}`;
  const prepared = preparedTransactions > 0 ? `, and ${counted(preparedTransactions, "prepared transaction")}` : "";
  return `${counted(messages, "message")} (${approximateSize(bytes)}) in ${places}${prepared}`;
}
