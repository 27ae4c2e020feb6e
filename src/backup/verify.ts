// Passes a backup on while checking it, so that none is reported as saved which could not be restored.

import { existsSync, statSync } from "node:fs";
import { MIB } from "../base/bytes.ts";
import { systemCode, WaybillError } from "../base/errors.ts";
import { describeFileFailure, fillFileAtomically, SteadyWriter } from "../base/files.ts";
import { quote } from "../base/text.ts";
import { BlockKind, decodeArchive, type Manifest, readManifest, refuseArchive } from "./archive.ts";

/** Little, as the broker may be syncing to the same disk. */
const BYTES_PER_SYNC = MIB;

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
    return await fillFileAtomically(path, async (file) => {
      const writer = new SteadyWriter(file, BYTES_PER_SYNC);
      const manifest = await copyVerified(archive, "The backup", (chunk) => writer.write(chunk));
      await writer.settled();
      return manifest;
    });
  } catch (cause) {
    if (cause instanceof WaybillError || systemCode(cause) === undefined) throw cause;
    const message = `Cannot write ${quote(path)}: ${describeFileFailure(cause)}. Check its directory, or name another file.`;
    throw new WaybillError("OUTPUT_FAILED", message, { cause });
  }
}
