// A disk that keeps only its promises. When the power is cut, each sector and each change to a directory
// that was not synced may be there or not.

import { basename, dirname } from "node:path";
import { EMPTY } from "../../src/base/bytes.ts";
import type { Clock } from "../../src/base/clock.ts";
import type { Disk, DiskFile, OpenMode } from "../../src/store/disk.ts";
import type { Random } from "./random.ts";

const SECTOR = 512;
const BLOCK = 16_384;
const ZEROS = Buffer.alloc(BLOCK);
/** Stands for the long runs of zeros with which a log is laid out, so that they need no copies. */
const BLANK = Buffer.alloc(2 ** 22);

/** A write is some data and then a run of zeros. Either may be empty. */
function copyOf(parts: readonly Uint8Array[], room: number): [Buffer, Buffer] {
  const last = parts.at(-1) ?? EMPTY;
  const blank = BLANK.subarray(0, last.length);
  const endsBlank = blank.equals(last);
  const data = Buffer.concat(endsBlank ? parts.slice(0, -1) : parts).subarray(0, room);
  return [data, blank.subarray(0, endsBlank ? room - data.length : 0)];
}

/** Never changed in place, so that a copy of the disk costs little. */
class Content {
  readonly blocks: readonly Buffer[];
  readonly size: number;

  constructor(blocks: readonly Buffer[] = [], size = 0) {
    this.blocks = blocks;
    this.size = size;
  }

  with(bytes: Buffer, position: number): Content {
    if (bytes.length === 0 && position <= this.size) return this;
    const blocks = [...this.blocks];
    const isBlank = bytes.buffer === BLANK.buffer;
    for (let at = position; at < position + bytes.length; at += BLOCK - (at % BLOCK)) {
      const index = Math.floor(at / BLOCK);
      if (blocks[index] === undefined && isBlank) continue;
      const part = bytes.subarray(at - position, at - position + BLOCK - (at % BLOCK));
      blocks[index] = Buffer.from(blocks[index] ?? ZEROS);
      part.copy(blocks[index], at % BLOCK);
    }
    return new Content(blocks, Math.max(this.size, position + bytes.length));
  }

  read(target: Uint8Array, position: number): number {
    const end = Math.min(this.size, position + target.length);
    for (let at = position; at < end; at += BLOCK - (at % BLOCK)) {
      const block = this.blocks[Math.floor(at / BLOCK)] ?? ZEROS;
      block.copy(target, at - position, at % BLOCK, Math.min(BLOCK, (at % BLOCK) + end - at));
    }
    return Math.max(0, end - position);
  }
}

class File {
  visible: Content;
  durable: Content;
  unsynced: { runs: Buffer[]; position: number }[] = [];

  constructor(content = new Content()) {
    this.visible = content;
    this.durable = content;
  }

  sync(): void {
    this.durable = this.visible;
    this.unsynced = [];
  }

  afterPowerCut(random: Random): File {
    let content = this.durable;
    for (const { runs, position } of this.unsynced) {
      const bytes = Buffer.concat(runs);
      const fate = random.pick(["lost", "whole", "cut short", "holed"]);
      if (fate === "whole") content = content.with(bytes, position);
      if (fate === "cut short") content = content.with(bytes.subarray(0, random.below(bytes.length)), position);
      if (fate !== "holed") continue;
      const torn = Buffer.from(bytes);
      for (let at = 0; at < torn.length; at += SECTOR) {
        if (random.chance(0.3))
          content.read(torn.fill(0, at, Math.min(torn.length, at + SECTOR)).subarray(at, at + SECTOR), position + at);
      }
      content = content.with(torn, position);
    }
    return new File(content);
  }
}

/** Gives a file its one name, or takes that away. */
type NameChange = { file: File; path: string; removed?: boolean };

export class SimulatedDisk implements Disk {
  capacityBytes = 2 ** 30;
  /** Called as each change begins, before it is durable. It may throw to make the change fail. */
  onChange: (operation: string, path: string) => void = () => {};
  /** Turns write-through and sync into nothing, as if they had been left out. */
  ignoresSyncs = false;
  openFiles = 0;
  readonly #clock: Clock;
  readonly #random: Random;
  readonly #names = new Map<string, File>();
  readonly #durableNames = new Map<string, File>();
  #unsyncedNames: NameChange[] = [];

  constructor(clock: Clock, random: Random) {
    this.#clock = clock;
    this.#random = random;
  }

  get paths(): string[] {
    return [...this.#names.keys()].sort();
  }

  usedBytes(pattern = /./): number {
    let sum = 0;
    for (const [path, file] of this.#names) if (pattern.test(path)) sum += file.visible.size;
    return sum;
  }

  contentOf(path: string): Buffer {
    const { visible } = this.#existing(path);
    const bytes = Buffer.alloc(visible.size);
    visible.read(bytes, 0);
    return bytes;
  }

  /** As another program would: at once, and durably. Without content, the file is removed. */
  replace(path: string, content?: Buffer): void {
    const file = content && new File(new Content().with(content, 0));
    for (const names of [this.#names, this.#durableNames]) file ? names.set(path, file) : names.delete(path);
  }

  /** What a machine would find on it after a power cut now. This disk carries on. */
  afterPowerCut(clock: Clock, random: Random): SimulatedDisk {
    const names = new Map(this.#durableNames);
    for (const change of this.#unsyncedNames) if (random.chance(0.5)) apply(change, names);
    return this.#copy(clock, random, names, (file) => file.afterPowerCut(random));
  }

  /** What a new process would find after this one was killed. */
  afterKill(clock: Clock, random: Random): SimulatedDisk {
    return this.#copy(clock, random, this.#names, (file) =>
      Object.assign(new File(), file, { unsynced: [...file.unsynced] }),
    );
  }

  async open(path: string, mode: OpenMode): Promise<DiskFile> {
    await this.#latency();
    if (mode !== "read" && !this.#names.has(path)) this.#rename("create", { file: new File(), path });
    const file = this.#existing(path);
    this.openFiles++;
    return {
      write: async (parts, position) => {
        const room = this.capacityBytes - this.usedBytes() + file.visible.size - position;
        if (room <= 0) throw systemError("ENOSPC");
        const [data, zeros] = copyOf(parts, room);
        file.visible = file.visible.with(data, position).with(zeros, position + data.length);
        file.unsynced.push({ runs: [data, zeros], position });
        this.onChange("write", path);
        await this.#latency();
        if (mode === "write-through" && !this.ignoresSyncs) file.sync();
        return data.length + zeros.length;
      },
      read: async (target, position) => {
        await this.#latency();
        return file.visible.read(target, position);
      },
      sync: async () => {
        this.onChange("sync", path);
        await this.#latency();
        if (!this.ignoresSyncs) file.sync();
      },
      close: async () => void this.openFiles--,
    };
  }

  async list(directory: string): Promise<Map<string, number>> {
    const inside = [...this.#names].filter(([path]) => dirname(path) === directory);
    return new Map(inside.map(([path, file]) => [basename(path), file.visible.size]));
  }

  async rename(from: string, to: string): Promise<void> {
    await this.#latency();
    this.#rename("rename", { file: this.#existing(from), path: to });
  }

  async remove(path: string): Promise<void> {
    await this.#latency();
    const file = this.#names.get(path);
    if (file !== undefined) this.#rename("remove", { file, path, removed: true });
  }

  async syncDirectory(directory: string): Promise<void> {
    const covered = new Set(this.#unsyncedNames.filter(({ path }) => dirname(path) === directory));
    await this.#latency();
    for (const change of this.#unsyncedNames) if (covered.has(change)) apply(change, this.#durableNames);
    this.#unsyncedNames = this.#unsyncedNames.filter((change) => !covered.has(change));
  }

  async measure() {
    return { freeBytes: Math.max(0, this.capacityBytes - this.usedBytes()), totalBytes: this.capacityBytes };
  }

  #copy(clock: Clock, random: Random, names: Map<string, File>, fateOf: (file: File) => File): SimulatedDisk {
    const disk = Object.assign(new SimulatedDisk(clock, random), { capacityBytes: this.capacityBytes });
    for (const [path, file] of names) {
      disk.#names.set(path, fateOf(file));
      disk.#durableNames.set(path, disk.#names.get(path)!);
    }
    return disk;
  }

  #rename(operation: string, change: NameChange): void {
    apply(change, this.#names);
    this.#unsyncedNames.push(change);
    this.onChange(operation, change.path);
  }

  #existing(path: string): File {
    const file = this.#names.get(path);
    if (file === undefined) throw systemError("ENOENT");
    return file;
  }

  #latency(): Promise<void> {
    return new Promise((resolve) => this.#clock.after(0.05 + this.#random.below(100) / 200, resolve));
  }
}

function apply({ file, path, removed }: NameChange, names: Map<string, File>): void {
  for (const [name, named] of names) if (named === file) names.delete(name);
  if (!removed) names.set(path, file);
}

export function systemError(code: string): Error {
  return Object.assign(new Error(code), { code });
}
