// Reads the blocks of a backup in their order, and makes each of its stores in an empty log of any kind.

import { randomBytes } from "node:crypto";
import { readU32 } from "../base/bytes.ts";
import { type Clock, SystemClock } from "../base/clock.ts";
import type { Log } from "../store/log.ts";
import { StoreBuilder } from "../store/store-builder.ts";
import { type Block, BlockKind, type Manifest, readManifest, refuseArchive } from "./archive.ts";

export class BackupReader {
  manifest!: Manifest;
  readonly files = new Map<string, Buffer>();
  readonly #blocks: AsyncIterator<Block>;
  #next: Block | undefined;

  /** `use` is called once the manifest and the files have been read. */
  static async read<Result>(blocks: AsyncIterable<Block>, use: (backup: BackupReader) => Promise<Result>) {
    const backup = new BackupReader(blocks[Symbol.asyncIterator]());
    try {
      backup.manifest = readManifest((await backup.take(BlockKind.manifest)) ?? refuseArchive("has no manifest"));
      for (const name of backup.manifest.files)
        backup.files.set(name, (await backup.take(BlockKind.file)) ?? refuseArchive("lacks one of its files"));
      return await use(backup);
    } finally {
      await backup.#blocks.return?.();
    }
  }

  private constructor(blocks: AsyncIterator<Block>) {
    this.#blocks = blocks;
  }

  /** The next block's content, if it is of this kind. It is only borrowed. */
  async take(kind: number): Promise<Buffer | undefined> {
    this.#next ??= (await this.#blocks.next()).value;
    if (this.#next?.kind !== kind) return undefined;
    const { content } = this.#next;
    this.#next = undefined;
    return content;
  }

  /** Makes the next store. Opens and closes the log. After a failure, what is in it does not start. */
  async restoreInto(log: Log, clock: Clock = new SystemClock()): Promise<void> {
    const builder = new StoreBuilder(log, clock, randomBytes(4).readUInt32BE());
    try {
      if ((await log.open()).sizes.size > 0) throw new Error("A backup can be restored only into an empty log.");
      for await (const content of this.all(BlockKind.bodies)) {
        addBodies(builder, content);
        await builder.catchUp();
      }
      for await (const content of this.all(BlockKind.records))
        if (!builder.addRecords(content)) refuseArchive("has a block that makes no sense");
      if (this.manifest.cluster === undefined) this.checkEnd();
      if (!(await builder.finish())) refuseArchive("lacks the body of a message");
    } finally {
      await builder.stop();
      await log.close();
    }
  }

  /** The blocks of this kind that come next. */
  async *all(kind: number): AsyncGenerator<Buffer> {
    for (let content = await this.take(kind); content !== undefined; content = await this.take(kind)) yield content;
  }

  /** After `all`, which has looked at what follows. */
  checkEnd(): void {
    if (this.#next !== undefined) refuseArchive("has a block that makes no sense");
  }
}

function addBodies(builder: StoreBuilder, content: Buffer): void {
  const segment = readU32(content, 0);
  for (let at = 4; at < content.length; ) {
    const end = at + 8 + readU32(content, at + 4);
    if (end > content.length) refuseArchive("has a body that is longer than its block");
    builder.addBody(segment, readU32(content, at), content, at + 8, end);
    at = end;
  }
}
