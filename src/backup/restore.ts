// Makes a store in an empty log, of any kind, from the blocks of a backup.

import { randomBytes } from "node:crypto";
import { readU32 } from "../base/bytes.ts";
import { type Clock, SystemClock } from "../base/clock.ts";
import type { Log } from "../store/log.ts";
import { StoreBuilder } from "../store/store-builder.ts";
import { type Block, BlockKind, type Manifest, readManifest, refuseArchive } from "./archive.ts";

export interface Restored {
  readonly manifest: Manifest;
  readonly files: ReadonlyMap<string, Buffer>;
}

/** Opens and closes the log. After a failure, what is in it does not start. */
export async function restoreInto(
  log: Log,
  blocks: AsyncIterable<Block>,
  clock: Clock = new SystemClock(),
): Promise<Restored> {
  const builder = new StoreBuilder(log, clock, randomBytes(4).readUInt32BE());
  let manifest: Manifest | undefined;
  const files = new Map<string, Buffer>();
  try {
    if ((await log.open()).sizes.size > 0) throw new Error("A backup can be restored only into an empty log.");
    for await (const { kind, content } of blocks) {
      if (kind === BlockKind.manifest) manifest = readManifest(content);
      else if (kind === BlockKind.file)
        files.set(manifest?.files[files.size] ?? refuseArchive("has a nameless file"), content);
      else if (kind === BlockKind.bodies) addBodies(builder, content);
      else if (kind !== BlockKind.records || !builder.addRecords(content))
        refuseArchive("has a block that makes no sense");
      await builder.catchUp();
    }
    if (manifest === undefined) refuseArchive("has no manifest");
    if (!(await builder.finish())) refuseArchive("lacks the body of a message");
    return { manifest, files };
  } finally {
    await builder.stop();
    await log.close();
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
