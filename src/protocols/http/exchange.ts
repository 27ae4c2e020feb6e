// One HTTP request and its answer, as the logic sees them. The server that parses and writes them is elsewhere.

import type { Task } from "../../base/clock.ts";

/** Names and values in turn. */
export type ResponseHeaders = string[];

export interface Exchange {
  readonly method: string;
  /** The path and query, as they were sent. */
  readonly target: string;
  /** True once the answer has gone, or the caller has. */
  readonly isOver: boolean;
  /** Called at that moment. */
  onOver: ((wasAnswered: boolean) => void) | undefined;
  /** Follows a no from `write`. */
  onDrained: Task | undefined;
  /** The name is in lower case. */
  header(name: string): string | undefined;
  /** The bytes are only borrowed. */
  readBody(onBytes: (bytes: Buffer) => void, onEnd: Task): void;
  pause(): void;
  resume(): void;
  beginAnswer(status: number, headers: ResponseHeaders): void;
  /** The bytes are only borrowed. Returns whether more may follow at once. */
  write(bytes: Buffer, isLast: boolean): boolean;
  /** Breaks the connection, so that a part of an answer cannot pass for the whole. */
  abort(): void;
}
