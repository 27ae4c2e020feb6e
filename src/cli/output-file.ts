// Where `receive --output` writes.
// Invariant: a file's name never leads to part of a message, and `finish` resolves only once the disk holds all of it.

import { createHash, randomBytes } from "node:crypto";
import { open, readdir, realpath, rename, rm, stat } from "node:fs/promises";
import { hostname } from "node:os";
import { dirname, join } from "node:path";
import { MIB } from "../base/bytes.ts";
import { systemCode, WaybillError } from "../base/errors.ts";
import { describeFileFailure, SteadyWriter, syncDirectory } from "../base/files.ts";
import { quote } from "../base/text.ts";
import { syncOutput, writeOutput } from "./output.ts";

export interface Output {
  write(data: Uint8Array): Promise<void>;
  finish(): Promise<void>;
  /** Removes whatever is unfinished. Never rejects. */
  close(): Promise<void>;
}

/** The disk works while the rest arrives, rather than on all of it at the end. */
const SYNC_BYTES = 32 * MIB;

const STANDARD_OUTPUT: Output = { write: writeOutput, finish: syncOutput, close: async () => {} };

/** `-` is standard output. Fails at once if the file cannot be written, before any message is taken. */
export async function openOutput(path: string): Promise<Output> {
  if (path === "-") return STANDARD_OUTPUT;
  const fail = (cause: unknown): never => {
    const message = `Cannot write ${quote(path)}: ${describeFileFailure(cause)}. The message stays in its queue.`;
    throw new WaybillError("OUTPUT_FAILED", message, { cause });
  };
  const output = await openFile(path).catch(fail);
  return { ...output, write: (data) => output.write(data).catch(fail), finish: () => output.finish().catch(fail) };
}

async function openFile(path: string): Promise<Output> {
  const existing = await stat(path).catch((error) => {
    if (systemCode(error) !== "ENOENT" || /[\\/]$/.test(path)) throw error;
  });
  // A device or a pipe cannot be replaced, and a directory refuses.
  if (existing && !existing.isFile()) {
    const device = await open(path, "w");
    return {
      write: (data) => device.writeFile(data),
      finish: () => device.close(),
      close: () => device.close().catch(ignore),
    };
  }
  const target = existing ? await realpath(path) : path;
  const directory = dirname(target);
  await removeAbandonedDrafts(directory).catch(ignore);
  const draftPath = join(directory, `${draftPrefix()}${process.pid}-${randomBytes(4).toString("hex")}.partial`);
  const draft = await open(draftPath, "wx", existing ? existing.mode & 0o777 : 0o666);
  const writer = new SteadyWriter(draft, SYNC_BYTES);
  return {
    write: (data) => writer.write(data),
    async finish() {
      await writer.settled();
      await draft.sync();
      await draft.close();
      await rename(draftPath, target);
      await syncDirectory(directory);
    },
    async close() {
      await draft.close().catch(ignore);
      await rm(draftPath, { force: true }).catch(ignore);
    },
  };
}

/** The host is in it because a process id means nothing to another that shares the directory. */
function draftPrefix(): string {
  return `.waybill-${createHash("sha256").update(hostname()).digest("hex").slice(0, 8)}-`;
}

/** A command that was killed could not remove its own. */
async function removeAbandonedDrafts(directory: string): Promise<void> {
  const prefix = draftPrefix();
  for (const name of await readdir(directory)) {
    const pid = name.startsWith(prefix) && /^(\d+)-[0-9a-f]{8}\.partial$/.exec(name.slice(prefix.length))?.[1];
    if (pid && (Number(pid) === process.pid || !isRunning(Number(pid))))
      await rm(join(directory, name), { force: true });
  }
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return systemCode(error) !== "ESRCH";
  }
}

function ignore(): void {}
