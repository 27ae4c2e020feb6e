// What the fuzzer needs to know of one way into a parser.

import { crc32 } from "node:zlib";
import { type ErrorCode, WaybillError } from "../../src/base/errors.ts";
import type { Random } from "../simulation/random.ts";

/** Frames, sections, tokens or files: whatever the parser's input is a sequence of. */
export type Input = readonly Buffer[];

export interface Harness {
  /** Valid inputs, from which all others descend. */
  seeds(): Input[] | Promise<Input[]>;
  /** Throws if the product misbehaves. The same input always does the same. */
  run(input: Input): void | Promise<void>;
  /** Changes a part so that it still parses. It may throw if the part does not. */
  reshape?(part: Buffer, random: Random): Buffer;
  /** Puts the sizes in a part right after its bytes were changed. */
  repair?(part: Buffer): Buffer;
  readonly words?: readonly string[];
}

export interface Target {
  /** The source files whose coverage is reported. */
  readonly files: RegExp;
  readonly harnesses: Readonly<Record<string, Harness>>;
}

/** For the choices that a harness makes, so that a replay makes the same. */
export function hashOf(input: Input): number {
  return input.reduce((hash, part) => (part.length === 0 ? hash : crc32(part, hash)), input.length);
}

export function* piecesOf(bytes: Buffer, random: Random): Generator<Buffer> {
  const longest = Math.max(random.pick([1, 3, 9, 100]), bytes.length >> 6);
  for (let at = 0, size = 0; at < bytes.length; at += size) {
    size = random.between(1, longest);
    yield bytes.subarray(at, at + size);
  }
}

/** Lends the bytes as a socket does: with leftovers after them, and overwritten afterwards. */
export function lend(bytes: Buffer, receive: (bytes: Buffer, length: number) => void): void {
  // A socket never reads nothing, which would pass for a sign of life.
  if (bytes.length === 0) return;
  const borrowed = Buffer.concat([bytes, Buffer.from("\n\n\0\0")]);
  receive(borrowed, bytes.length);
  borrowed.fill(0xee);
}

/** Gives back an error that is a clear refusal, and throws any other. */
export function asRefusal(error: unknown, ...codes: ErrorCode[]): WaybillError {
  if (!(error instanceof WaybillError) || !codes.includes(error.code)) throw error;
  return error;
}

/** The result, or the refusal. */
export function attempt<T>(action: () => T, ...codes: ErrorCode[]): T | WaybillError {
  try {
    return action();
  } catch (error) {
    return asRefusal(error, ...codes);
  }
}
