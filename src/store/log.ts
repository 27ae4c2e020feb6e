// Where the journal's bytes are kept. A log knows segments and offsets, and nothing of what they mean.

/** The checkpoint is read like a segment, under this number. Real segments count from 1. */
export const CHECKPOINT = 0;

export interface LogContents {
  /** The size of each segment, and of the checkpoint. Bytes past the last append may hold anything. */
  readonly sizes: ReadonlyMap<number, number>;
  /** A segment known to have been started, so that the loss of the newest does not go unseen; 0 if none. */
  readonly newest: number;
}

export interface Space {
  readonly freeBytes: number;
  readonly totalBytes: number;
}

export interface LogHealth {
  /** Why calls are waiting, while they are. */
  readonly outage: string | undefined;
  /** What does no harm yet, with its remedy. */
  readonly warnings: readonly string[];
}

/** All that it takes to read a log that has been opened. */
export type ReadableLog = Pick<Log, "alignment" | "read" | "describe">;

/** A write that finds no room rejects with STORE_FULL and may be repeated. Any other failure is final. */
export interface Log {
  /** Appends start at multiples of this, so that none rewrites a block that holds an earlier one. */
  readonly alignment: number;
  /** Changes nothing that is stored. Everything that can be read afterwards is durable. */
  open(): Promise<LogContents>;
  /** Resolves once the bytes are durable. One at a time; offset 0 starts the segment. */
  append(segment: number, offset: number, parts: readonly Uint8Array[]): Promise<void>;
  /** Resolves to the number of bytes read, which is short only at the end of the segment. */
  read(segment: number, offset: number, target: Uint8Array): Promise<number>;
  drop(segment: number): Promise<void>;
  /** Replaces the checkpoint as a whole, or not at all. Each block is only borrowed. */
  replaceCheckpoint(blocks: AsyncIterable<Uint8Array>): Promise<void>;
  /** Keeps damaged bytes for a person to look at, and says where. */
  setAside(segment: number, offset: number, bytes: Uint8Array): Promise<string>;
  measure(): Promise<Space>;
  /** Gives back the space that is kept only for speed. */
  trim(): Promise<void>;
  /** The space past a segment's appends that only dropping it gives back, such as the rest of a reused file. */
  slackBytes?(segment: number, appendedBytes: number): number;
  /** What to call a segment in a message. */
  describe(segment: number): string;
  /** For a log on another machine, whose calls wait while that is away. */
  health?(): LogHealth;
  /** Makes such calls fail, now and from now on. A write among them may still take effect. */
  abandon?(): void;
  close(): Promise<void>;
}
