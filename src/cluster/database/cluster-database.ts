// All that a node asks of the database. Each call is one statement, so a node that freezes holds no row's lock.
// A call that rejects may have taken effect or not.

import type { KeyRange } from "./registry.ts";

/** By the database's clock. */
export const LEASE_MS = 6000;

export interface NodeRecord<Report> {
  readonly name: string;
  readonly incarnation: number;
  /** What it said with its last renewal. */
  readonly report: Report;
  readonly isDraining: boolean;
  /** Undefined once that incarnation has ended, which is for good. */
  readonly lease: { readonly ageMs: number; readonly hasFailed: boolean } | undefined;
}

export interface ShardRecord<Placement> {
  readonly name: string;
  readonly epoch: number;
  /** Of the placement. */
  readonly version: number;
  readonly placement: Placement;
}

export interface Survey<Report, Placement> {
  readonly format: number;
  /** Both in order of their names. */
  readonly nodes: readonly NodeRecord<Report>[];
  readonly shards: readonly ShardRecord<Placement>[];
}

export interface FactAddress {
  readonly space: string;
  readonly key: string;
}

export interface StoredFact extends FactAddress {
  /** JSON. Undefined only among changes, for a fact that was deleted. */
  readonly json: string | undefined;
  readonly version: number;
  readonly holder: string | undefined;
}

export interface FactWrite extends FactAddress {
  /** The version that the fact must have, or that there must be none, or that it must be tied to this incarnation. */
  readonly expects: number | "none" | "mine" | "none-or-mine";
  readonly json: string | undefined;
  readonly isTied: boolean;
  readonly isMirrored: boolean;
}

export interface WriteBatch {
  /** A batch that is sent again under the same writer and number gets its first answer, and changes nothing. */
  readonly writer: string;
  readonly number: number;
  readonly incarnation: number;
  readonly writes: readonly FactWrite[];
}

export interface WriteOutcome {
  readonly isDone: boolean;
  readonly fact: StoredFact | undefined;
}

export interface Changes {
  readonly revision: number;
  /** These are all the mirrored facts there are, since the changes that were asked for are not known. */
  readonly isWhole: boolean;
  readonly facts: readonly StoredFact[];
}

/** A lease has failed when it has run out or its session has ended, but never within one lease of a database's start. */
export interface LeaseCalls {
  /**
   * Starts an incarnation, whose lease is bound to this session. Undefined while one of another run has not ended.
   * A `run` other than the last ends a drain.
   */
  join(name: string, run: string, report: unknown): Promise<number | undefined>;
  /** Also binds the lease to this session. False if the incarnation has ended. */
  renew(incarnation: number, run: string, report: unknown): Promise<boolean>;
  /** Ends the incarnation and deletes the facts that are tied to it. */
  end(incarnation: number, when: "if-failed" | "now"): Promise<void>;
  survey<Report, Placement>(): Promise<Survey<Report, Placement>>;
  /**
   * Replaces the placement if it still has this version, which is 0 for a new shard. With `newOwner` the epoch
   * rises, after which no earlier owner can write.
   */
  place<Placement>(
    shard: string,
    version: number,
    placement: Placement,
    newOwner?: string,
  ): Promise<ShardRecord<Placement> | undefined>;
  setDraining(name: string, isDraining: boolean): Promise<void>;
  /** Does nothing while it has a lease. */
  remove(name: string): Promise<void>;
  /** Never lowers it. */
  raiseFormat(format: number): Promise<void>;
}

export interface FactCalls {
  /** Undefined, with nothing changed, if it would tie a fact to an incarnation that has ended. */
  write(batch: WriteBatch): Promise<WriteOutcome[] | undefined>;
  read(addresses: readonly FactAddress[]): Promise<(StoredFact | undefined)[]>;
  list(space: string, range: KeyRange): Promise<StoredFact[]>;
  /** To mirrored facts. Revisions are given in the order of their commits, so none is passed over (F16). */
  changesSince(revision: number | undefined): Promise<Changes>;
  /** Forgets the deletions up to this revision. */
  forget(revision: number): Promise<void>;
}

export interface DatabaseSession extends LeaseCalls, FactCalls {
  /** At once, whatever is under way. */
  close(): void;
}

export interface SessionListener {
  /** What it is to be told of. A notice may be lost. */
  readonly topic: "nodes" | "facts";
  onNotice(): void;
  onBroken(cause: unknown): void;
}

export interface ClusterDatabase {
  connect(listener: SessionListener): Promise<DatabaseSession>;
}
