// Recovers a store's salt from its segments, without the checkpoint that states it.

import { BATCH_HEADER_BYTES, BatchFormat } from "./batch-format.ts";
import { CHECKPOINT, type LogContents } from "./log.ts";
import type { LogReader } from "./log-reader.ts";

export interface FoundFormat {
  readonly format: BatchFormat;
  /** Any header yields a salt. The right one also fits the batch's records. */
  readonly isProven: boolean;
}

export async function findFormat(reader: LogReader, { sizes }: LogContents): Promise<FoundFormat> {
  let guess = new BatchFormat(0);
  for (const segment of [...sizes.keys()].filter((id) => id !== CHECKPOINT).sort((a, b) => b - a)) {
    const bytes = await reader.read(segment, 0, BATCH_HEADER_BYTES);
    const format = BatchFormat.fromFirstHeader(bytes, segment);
    const header = format.readHeader(bytes, segment, 0);
    if (header === undefined) continue;
    if ((await format.readRecords(reader, header, segment, 0)) !== undefined) return { format, isProven: true };
    guess = format;
  }
  return { format: guess, isProven: false };
}

/** Under another store's salt no batch is whole, and a full journal would pass for an empty one. */
export function isOfAnotherStore(stated: BatchFormat, { format, isProven }: FoundFormat): boolean {
  return isProven && !format.equals(stated);
}
