// A log in memory, for a broker that is embedded in a test. It outlives the store that is opened on it.

import { lastAtOrBefore } from "../base/search.ts";
import { CHECKPOINT, type Log, type LogContents, type Space } from "./log.ts";

interface Run {
  readonly offset: number;
  readonly bytes: Buffer;
}

/** Stands for the disk: logs that share one fill it together. */
export interface MemoryBudget {
  usedBytes: number;
  readonly capacityBytes: number;
}

export class MemoryLog implements Log {
  readonly alignment = 8;
  readonly #budget: MemoryBudget;
  readonly #segments = new Map<number, Run[]>();
  #newest = 0;

  constructor(budget: MemoryBudget) {
    this.#budget = budget;
  }

  async open(): Promise<LogContents> {
    return { sizes: new Map(Array.from(this.#segments, ([id, runs]) => [id, sizeOf(runs)])), newest: this.#newest };
  }

  async append(segment: number, offset: number, parts: readonly Uint8Array[]): Promise<void> {
    if (offset === 0) this.#replace(segment, []);
    const bytes = Buffer.concat(parts);
    this.#segments.get(segment)!.push({ offset, bytes });
    this.#budget.usedBytes += bytes.length;
    this.#newest = segment;
  }

  async read(segment: number, offset: number, target: Uint8Array): Promise<number> {
    const runs = this.#segments.get(segment) ?? [];
    let count = 0;
    for (let i = lastAtOrBefore(runs, offset, (run) => run.offset); i < runs.length && count < target.length; i++) {
      const run = runs[i];
      if (run !== undefined)
        count += run.bytes.copy(target, count, Math.min(run.bytes.length, offset + count - run.offset));
    }
    return count;
  }

  async drop(segment: number): Promise<void> {
    this.#replace(segment, []);
    this.#segments.delete(segment);
  }

  async replaceCheckpoint(blocks: AsyncIterable<Uint8Array>): Promise<void> {
    const runs: Run[] = [];
    for await (const block of blocks) runs.push({ offset: sizeOf(runs), bytes: Buffer.from(block) });
    this.#replace(CHECKPOINT, runs);
  }

  async setAside(): Promise<string> {
    return "nowhere, as the store is in memory";
  }

  async measure(): Promise<Space> {
    const { capacityBytes, usedBytes } = this.#budget;
    return { freeBytes: capacityBytes - usedBytes, totalBytes: capacityBytes };
  }

  async trim(): Promise<void> {}

  describe(segment: number): string {
    return segment === CHECKPOINT ? "the checkpoint in memory" : `segment ${segment} in memory`;
  }

  async close(): Promise<void> {}

  #replace(segment: number, runs: Run[]): void {
    this.#budget.usedBytes += sizeOf(runs) - sizeOf(this.#segments.get(segment) ?? []);
    this.#segments.set(segment, runs);
  }
}

function sizeOf(runs: readonly Run[]): number {
  const last = runs.at(-1);
  return last === undefined ? 0 : last.offset + last.bytes.length;
}
