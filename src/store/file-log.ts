// A log as a directory of segment files.
//
// A sync is about twice as fast when it changes no file size, so small appends land on zeros that were written
// ahead of them, and a dropped file is reused for the next segment.
//
// Beside the `.log` segments and the checkpoint are `.spare` files that await reuse, `newest`, which holds the newest
// segment's number so that its loss is noticed, and `reserve`, which is given up if something else fills the disk.

import { join } from "node:path";
import { KIB, MIB } from "../base/bytes.ts";
import { systemCode, WaybillError } from "../base/errors.ts";
import { describeFileFailure } from "../base/files.ts";
import { type Disk, type DiskFile, sizeOf, withFile, writeAll } from "./disk.ts";
import { CHECKPOINT, type Log, type LogContents, type Space } from "./log.ts";

const SEGMENT_NAME = /^(\d{10})\.(log|spare)$/;
const NEWEST = "newest";
/** Space that is given up when the disk fills, so that acknowledgements can still be written. */
const RESERVE = "reserve";
const RESERVE_BYTES = 8 * MIB;
const MAX_SPARES = 4;
const MAX_OPEN_READERS = 32;
const SMALL_APPEND = 64 * KIB;
const ZEROS_AHEAD = 512 * KIB;

let zeros: Buffer | undefined;

export interface FileLogOptions {
  readonly disk: Disk;
  readonly directory: string;
  /** False for a log whose content need not outlive the process. */
  readonly durable: boolean;
}

export class FileLog implements Log {
  readonly alignment = 4 * KIB;
  readonly #disk: Disk;
  readonly #directory: string;
  readonly #durable: boolean;
  readonly #sizes = new Map<number, number>();
  readonly #spares: { path: string; size: number }[] = [];
  /** Least recently used first. */
  readonly #readers = new Map<number, Promise<DiskFile>>();
  #writer: { segment: number; file: DiskFile; size: number } | undefined;
  #hasReserve = false;
  #roomy = true;

  constructor({ disk, directory, durable }: FileLogOptions) {
    this.#disk = disk;
    this.#directory = directory;
    this.#durable = durable;
  }

  open(): Promise<LogContents> {
    return this.#explained("open", this.#directory, async () => {
      const files = await this.#disk.list(this.#directory);
      for (const [name, size] of files) {
        const [, id, kind] = SEGMENT_NAME.exec(name) ?? [];
        if (kind === "log") this.#sizes.set(Number(id), size);
        else if (kind === "spare") this.#spares.push({ path: this.#path(name), size });
        else if (this.#path(name) === this.describe(CHECKPOINT)) this.#sizes.set(CHECKPOINT, size);
      }
      this.#hasReserve = files.has(RESERVE);
      if (this.#durable) await this.#syncWhatAKillLeft();
      return { sizes: new Map(this.#sizes), newest: files.has(NEWEST) ? await this.#readNewest() : 0 };
    });
  }

  append(segment: number, offset: number, parts: readonly Uint8Array[]): Promise<void> {
    const writer = this.#writer;
    if (writer?.segment !== segment) {
      const started = this.#explained("write", segment, () => this.#startSegment(segment));
      return started.then(() => this.append(segment, offset, parts));
    }
    const end = offset + sizeOf(parts);
    const padded = this.#durable && this.#roomy && end > writer.size && end - offset < SMALL_APPEND;
    writer.size = Math.max(writer.size, padded ? end + ZEROS_AHEAD : end);
    this.#sizes.set(segment, writer.size);
    const written = writeAll(writer.file, padded ? [...parts, zeroBlock()] : parts, offset);
    return written.catch((cause) => this.#explain("write", segment, cause));
  }

  read(segment: number, offset: number, target: Uint8Array): Promise<number> {
    return this.#explained("read", segment, async () => {
      const file = await this.#reader(segment);
      return file.read(target, offset);
    });
  }

  drop(segment: number): Promise<void> {
    return this.#explained("remove", segment, async () => {
      await this.#closeFiles(segment);
      const size = this.#sizes.get(segment) ?? 0;
      this.#sizes.delete(segment);
      const path = this.describe(segment);
      if (!this.#durable || !this.#roomy || this.#spares.length >= MAX_SPARES) return this.#disk.remove(path);
      const spare = { path: path.replace(/log$/, "spare"), size };
      await this.#disk.rename(path, spare.path);
      this.#spares.push(spare);
    });
  }

  replaceCheckpoint(blocks: AsyncIterable<Uint8Array>): Promise<void> {
    return this.#explained("write", CHECKPOINT, async () => {
      await this.#writeWhole(this.describe(CHECKPOINT), blocks);
      await this.#closeFiles(CHECKPOINT);
      await this.#disk.syncDirectory(this.#directory);
    });
  }

  async setAside(segment: number, offset: number, bytes: Uint8Array): Promise<string> {
    const path = this.describe(segment).replace(/log$/, `${offset}.damaged`);
    await this.#explained("write", path, () => this.#writeWhole(path, [bytes]));
    return path;
  }

  measure(): Promise<Space> {
    return this.#explained("measure", this.#directory, async () => {
      const space = await this.#disk.measure(this.#directory);
      const reserveBytes = Math.min(RESERVE_BYTES, space.totalBytes / 32);
      this.#roomy = space.freeBytes > 8 * reserveBytes;
      if (space.freeBytes < reserveBytes / 8) await this.#giveUpSpace();
      else if (this.#durable && this.#roomy && !this.#hasReserve) await this.#makeReserve(reserveBytes);
      return space;
    });
  }

  async trim(): Promise<void> {
    for (const { path } of this.#spares.splice(0)) await this.#disk.remove(path);
  }

  slackBytes(segment: number, appendedBytes: number): number {
    return Math.max(0, (this.#sizes.get(segment) ?? 0) - appendedBytes - ZEROS_AHEAD);
  }

  describe(segment: number): string {
    return this.#path(segment === CHECKPOINT ? "checkpoint" : `${digits(segment)}.log`);
  }

  async close(): Promise<void> {
    for (const segment of [...this.#readers.keys(), this.#writer?.segment ?? CHECKPOINT])
      await this.#closeFiles(segment);
  }

  #path(name: string): string {
    return join(this.#directory, name);
  }

  /** A killed process can leave bytes that read back well but are not on the disk yet. */
  async #syncWhatAKillLeft(): Promise<void> {
    const last = [...this.#sizes.keys()].reduce((a, b) => Math.max(a, b), CHECKPOINT);
    if (last !== CHECKPOINT) await withFile(this.#disk, this.describe(last), "write", (file) => file.sync());
    await this.#disk.syncDirectory(this.#directory);
  }

  async #readNewest(): Promise<number> {
    const text = Buffer.alloc(20);
    await withFile(this.#disk, this.#path(NEWEST), "read", (file) => file.read(text, 0));
    // It is written twice and never synced. Halves that differ are a torn write, which says nothing.
    return Number(/^(\d{10})\1$/.exec(text.toString())?.[1] ?? 0);
  }

  async #startSegment(segment: number): Promise<void> {
    const previous = this.#writer;
    this.#writer = undefined;
    await previous?.file.close();
    const path = this.describe(segment);
    const spare = this.#spares.pop();
    if (spare !== undefined) await this.#disk.rename(spare.path, path);
    const file = await this.#disk.open(path, this.#durable ? "write-through" : "write");
    try {
      if (this.#durable) await this.#announce(segment);
    } catch (error) {
      await file.close();
      throw error;
    }
    this.#writer = { segment, file, size: spare?.size ?? 0 };
  }

  async #announce(segment: number): Promise<void> {
    await this.#disk.syncDirectory(this.#directory);
    // Only after that sync, so that it never names a file which a power cut can take back.
    await withFile(this.#disk, this.#path(NEWEST), "write", (newest) =>
      newest.write([Buffer.from(digits(segment).repeat(2))], 0),
    );
  }

  #reader(segment: number): Promise<DiskFile> {
    const reader = this.#readers.get(segment) ?? this.#disk.open(this.describe(segment), "read");
    this.#readers.delete(segment);
    this.#readers.set(segment, reader);
    if (this.#readers.size > MAX_OPEN_READERS) void this.#closeReader(this.#readers.keys().next().value!);
    return reader;
  }

  async #closeReader(segment: number): Promise<void> {
    const reader = this.#readers.get(segment);
    this.#readers.delete(segment);
    // A failure to open has been reported to whoever wanted to read.
    await reader?.then((file) => file.close()).catch(() => {});
  }

  async #closeFiles(segment: number): Promise<void> {
    const writer = this.#writer;
    if (writer?.segment === segment) {
      this.#writer = undefined;
      await writer.file.close();
    }
    await this.#closeReader(segment);
  }

  async #writeWhole(path: string, blocks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<void> {
    const draft = `${path}.new`;
    await this.#disk.remove(draft);
    try {
      await withFile(this.#disk, draft, "write-through", async (file) => {
        let position = 0;
        for await (const block of blocks) {
          await writeAll(file, [block], position);
          position += block.length;
        }
      });
      await this.#disk.rename(draft, path);
    } catch (error) {
      await this.#disk.remove(draft);
      throw error;
    }
  }

  async #makeReserve(size: number): Promise<void> {
    const block = zeroBlock().subarray(0, size);
    await this.#writeWhole(this.#path(RESERVE), new Array<Buffer>(Math.floor(size / block.length)).fill(block));
    this.#hasReserve = true;
  }

  async #giveUpSpace(): Promise<void> {
    this.#roomy = false;
    this.#hasReserve = false;
    await this.#disk.remove(this.#path(RESERVE));
    await this.trim();
  }

  #explained<T>(verb: string, subject: number | string, action: () => Promise<T>): Promise<T> {
    return action().catch((cause) => this.#explain(verb, subject, cause));
  }

  async #explain(verb: string, subject: number | string, cause: unknown): Promise<never> {
    const code = systemCode(cause);
    if (cause instanceof WaybillError || code === undefined) throw cause;
    const failure = `Cannot ${verb} ${typeof subject === "number" ? this.describe(subject) : subject}`;
    if (code !== "ENOSPC" && code !== "EDQUOT") {
      const remedy = "Check the disk and its permissions, then start the broker again: confirmed messages are kept.";
      throw new WaybillError("STORE_FAILED", `${failure} (${describeFileFailure(cause)}). ${remedy}`, { cause });
    }
    await this.#giveUpSpace();
    throw new WaybillError("STORE_FULL", `${failure}: the disk is full. Free some space on it.`, { cause });
  }
}

function digits(segment: number): string {
  return String(segment).padStart(10, "0");
}

function zeroBlock(): Buffer {
  zeros ??= Buffer.alloc(ZEROS_AHEAD);
  return zeros;
}
