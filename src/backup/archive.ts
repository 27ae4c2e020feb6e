// The layout of a backup, which is written and read as a stream:
//
//   file  = "WAYBILL BACKUP\n", format version, manifest, files, store, end
//   store = bodies, records; or for a cluster, that after each shard's name, and then the facts
//   block = kind, size, checksum (of kind and content, continuing that of the block before), content
//
// The checksums form a chain and the end is a block of its own, so nothing can be cut off, left out or moved.

import { MIB, readU32, writeU32 } from "../base/bytes.ts";
import { continueChecksum } from "../base/checksum.ts";
import { WaybillError } from "../base/errors.ts";
import { FORMAT_VERSION, refuseNewer } from "../store/checkpoint.ts";
import { belongsInBackup, SIGNATURE } from "./data-files.ts";

const VERSION = 1;
const PREAMBLE = Buffer.concat([SIGNATURE, Buffer.of(VERSION)]);
const PREFIX_BYTES = 9;
const LARGEST_BLOCK = 256 * MIB;

export const BlockKind = {
  /** JSON. */
  manifest: 1,
  /** The content of the manifest's next file. */
  file: 2,
  /** A segment's number, and then the offset, size and bytes of some of its bodies. */
  bodies: 3,
  /** As in the journal. */
  records: 4,
  end: 5,
  /** The name of the shard whose bodies and records follow. */
  shard: 6,
  /** JSON: some of the facts in a cluster's registry. */
  facts: 7,
} as const;

export interface Block {
  readonly kind: number;
  readonly content: Buffer;
}

export interface Contents {
  readonly messages: number;
  readonly bytes: number;
  readonly queues: number;
  readonly subscriptions: number;
  readonly preparedTransactions: number;
}

export interface ClusterManifest {
  readonly format: number;
  readonly shards: readonly { readonly name: string; readonly preferred: string }[];
  /** Those whose messages are in files on another node. */
  readonly shardsLeftOut: readonly string[];
}

export interface Manifest extends Contents {
  readonly takenAt: string;
  /** Of the Waybill that took it. */
  readonly version: string;
  /** Relative to the data directory, with `/` between names. */
  readonly files: readonly string[];
  /** Those that were too large. */
  readonly filesLeftOut: readonly string[];
  readonly cluster?: ClusterManifest | undefined;
}

/** Each block is only borrowed, and each chunk that comes out is the reader's to keep. */
export async function* encodeArchive(blocks: AsyncIterable<Block>): AsyncGenerator<Buffer> {
  let checksum = 0;
  let lead = PREAMBLE;
  const encode = ({ kind, content }: Block): Buffer => {
    const prefix = Buffer.alloc(PREFIX_BYTES, kind);
    checksum = withBlock(checksum, kind, content);
    writeU32(prefix, writeU32(prefix, 1, content.length), checksum);
    return Buffer.concat([lead, prefix, content]);
  };
  for await (const block of blocks) {
    yield encode(block);
    lead = Buffer.alloc(0);
  }
  yield encode({ kind: BlockKind.end, content: Buffer.alloc(0) });
}

/** Yields only blocks that are intact, and throws unless the archive is whole. `name` is for errors. */
export async function* decodeArchive(chunks: AsyncIterable<Uint8Array>, name: string): AsyncGenerator<Block> {
  const input = new ChunkReader(chunks[Symbol.asyncIterator]());
  const invalid = (problem: string) => new WaybillError("BACKUP_INVALID", `${name} ${problem}.`);
  const take = async (count: number): Promise<Buffer> => {
    const bytes = await input.take(count);
    if (bytes.length === count) return bytes;
    throw invalid(`is cut off after ${input.offset} bytes. Copy it again, or take another backup`);
  };
  try {
    if (!(await input.take(SIGNATURE.length)).equals(SIGNATURE)) {
      throw invalid("is not a backup. Name a file that `waybill backup` wrote, and unpack it if it was compressed");
    }
    const [version] = await take(1);
    refuseNewer(`${name} has format version`, version!, VERSION);
    if (version !== VERSION) throw invalid("has no valid format version. Copy it again, or use another backup");
    for (let checksum = 0; ; ) {
      const damaged = `is damaged in the block at offset ${input.offset}. Copy it again, or use another backup`;
      const prefix = await take(PREFIX_BYTES);
      if (readU32(prefix, 1) > LARGEST_BLOCK) throw invalid(damaged);
      const block = { kind: prefix[0]!, content: await take(readU32(prefix, 1)) };
      checksum = withBlock(checksum, block.kind, block.content);
      if (checksum !== readU32(prefix, 5)) throw invalid(damaged);
      if (block.kind === BlockKind.end) break;
      yield block;
    }
    const { offset } = input;
    if ((await input.take(1)).length > 0) throw invalid(`goes on after its end at offset ${offset}. Copy it again`);
  } finally {
    await input.close();
  }
}

export function readManifest(content: Buffer): Manifest {
  let manifest: Manifest;
  let areFilesSafe: boolean;
  try {
    manifest = JSON.parse(content.toString());
    areFilesSafe = manifest.files.every(belongsInBackup);
  } catch {
    refuseArchive("has a manifest that makes no sense");
  }
  refuseNewer("The backup's cluster has format version", manifest.cluster?.format ?? FORMAT_VERSION, FORMAT_VERSION);
  if (!areFilesSafe) refuseArchive("names a file that does not belong in a data directory");
  return manifest;
}

/** For what is wrong although its checksum is right. */
export function refuseArchive(problem: string): never {
  throw new WaybillError("BACKUP_INVALID", `The backup ${problem}, so Waybill did not write it. Use another.`);
}

function withBlock(checksum: number, kind: number, content: Buffer): number {
  return continueChecksum(continueChecksum(checksum, Buffer.of(kind)), content);
}

class ChunkReader {
  offset = 0;
  readonly #chunks: AsyncIterator<Uint8Array>;
  #rest: Uint8Array = Buffer.alloc(0);

  constructor(chunks: AsyncIterator<Uint8Array>) {
    this.#chunks = chunks;
  }

  /** Short only at the end. */
  async take(count: number): Promise<Buffer> {
    const parts: Uint8Array[] = [];
    for (let left = count; left > 0; ) {
      if (this.#rest.length === 0) {
        const { done, value } = await this.#chunks.next();
        if (done) break;
        this.#rest = value;
      }
      const part = this.#rest.subarray(0, left);
      this.#rest = this.#rest.subarray(part.length);
      this.offset += part.length;
      left -= part.length;
      parts.push(part);
    }
    return Buffer.concat(parts);
  }

  async close(): Promise<void> {
    await this.#chunks.return?.();
  }
}
