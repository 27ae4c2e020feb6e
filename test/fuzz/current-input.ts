// The input that is being run, in memory that the watchdog can still read after the worker has hung or died.

import { MIB } from "../../src/base/bytes.ts";
import type { Input } from "./harness.ts";

export interface Case {
  readonly harness: string;
  readonly input: Input;
}

export class CurrentInput {
  readonly memory: SharedArrayBuffer;
  readonly #counts: Int32Array;
  readonly #bytes: Buffer;

  constructor(memory = new SharedArrayBuffer(4 * MIB)) {
    this.memory = memory;
    this.#counts = new Int32Array(memory, 0, 2);
    this.#bytes = Buffer.from(memory, 8);
  }

  /** How many have been begun. */
  get count(): number {
    return Atomics.load(this.#counts, 0);
  }

  set({ harness, input }: Case): void {
    let at = this.#bytes.writeUInt32BE(input.length + 1);
    for (const part of [Buffer.from(harness), ...input]) {
      at = this.#bytes.writeUInt32BE(part.length, at);
      at += part.copy(this.#bytes, at);
    }
    Atomics.add(this.#counts, 0, 1);
  }

  get(): Case {
    let at = 4;
    const [harness = "", ...input] = Array.from({ length: this.#bytes.readUInt32BE() }, () => {
      const start = at + 4;
      at = start + this.#bytes.readUInt32BE(at);
      return Buffer.from(this.#bytes.subarray(start, at));
    });
    return { harness: String(harness), input };
  }
}

export function casesToText(cases: readonly Case[]): string {
  return JSON.stringify(cases.map(({ harness, input }) => [harness, ...input.map((part) => part.toString("base64"))]));
}

export function casesFromText(text: string): Case[] {
  return JSON.parse(text).map(([harness, ...parts]) => ({
    harness,
    input: parts.map((part) => Buffer.from(part, "base64")),
  }));
}
