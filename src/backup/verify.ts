// Passes a backup on while checking it, so that none is reported as saved which could not be restored.

import { existsSync, statSync } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { MIB } from "../base/bytes.ts";
import { systemCode, WaybillError } from "../base/errors.ts";
import { describeFileFailure, fillFileAtomically } from "../base/files.ts";
import { quote } from "../base/text.ts";
import { BlockKind, decodeArchive, type Manifest, readManifest, refuseArchive } from "./archive.ts";

const MOST_UNSYNCED_BYTES = 4 * MIB;

export async function copyVerified(
  archive: AsyncIterable<Uint8Array>,
  name: string,
  write: (chunk: Uint8Array) => Promise<unknown>,
): Promise<Manifest> {
  async function* copied(): AsyncGenerator<Uint8Array> {
    for await (const chunk of archive) {
      await write(chunk);
      yield chunk;
    }
  }
  let manifest: Manifest | undefined;
  for await (const { kind, content } of decodeArchive(copied(), name)) {
    if (kind === BlockKind.manifest) manifest = readManifest(content);
  }
  return manifest ?? refuseArchive("has no manifest");
}

/** The file appears, readable only by its owner, once all of it is on the disk. */
export async function saveVerified(archive: AsyncIterable<Uint8Array>, path: string, overwrite: boolean) {
  if (existsSync(path) && !statSync(path).isFile()) {
    throw new WaybillError("USAGE", `${quote(path)} is not a plain file. Name one, or - for standard output.`);
  }
  if (!overwrite && existsSync(path)) {
    throw new WaybillError("IN_USE", `${quote(path)} exists already. Name another file, or add --overwrite.`);
  }
  try {
    return await fillFileAtomically(path, (file) => copyVerified(archive, "The backup", syncingWriter(file)));
  } catch (cause) {
    if (cause instanceof WaybillError || systemCode(cause) === undefined) throw cause;
    const message = `Cannot write ${quote(path)}: ${describeFileFailure(cause)}. Check its directory, or name another file.`;
    throw new WaybillError("OUTPUT_FAILED", message, { cause });
  }
}

/** One great sync at the end would stall the broker's own syncs, if the disk is the same. */
function syncingWriter(file: FileHandle): (chunk: Uint8Array) => Promise<void> {
  let unsyncedBytes = 0;
  return async (chunk) => {
    await file.writeFile(chunk);
    unsyncedBytes += chunk.length;
    if (unsyncedBytes < MOST_UNSYNCED_BYTES) return;
    unsyncedBytes = 0;
    await file.datasync();
  };
}
