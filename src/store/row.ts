// What the index knows of one stored message, without its body.

export const RowFlag = {
  /** The body is in the journal rather than in the spill. */
  persistent: 1,
  /** The body is the rows of another table, whose id stands in `segment`. */
  pieces: 2,
  /** Rows of other tables may point at the same body. */
  shared: 4,
  /** The stored bytes can be delivered as they are, the first time. */
  verbatim: 8,
  /** A consumer may have had it, although no failure was counted. */
  redelivered: 16,
  /** Out with a consumer, or otherwise not on offer. Never stored. */
  held: 1 << 10,
  /** Cleared when the row is removed. Never stored. */
  live: 1 << 11,
} as const;

export const MAX_FAILURES = 0x7fff;
const FLAG_BITS = 0xfff;
export const UNSTORED_FLAGS = RowFlag.held | RowFlag.live;

/** A reusable copy of one row. Changing it changes nothing until it is written back to its table. */
export class Row {
  /** The place in the table, which never changes. */
  sequence = 0;
  segment = 0;
  offset = 0;
  size = 0;
  flags = 0;
  priority = 0;
  failures = 0;
  /** Milliseconds since the epoch; 0 is never. */
  expiresAt = 0;

  /** Flags, priority and failures as one word. */
  get state(): number {
    return this.flags | (this.priority << 12) | (this.failures << 16);
  }

  set state(word: number) {
    this.flags = word & FLAG_BITS;
    this.priority = (word >> 12) & 0xf;
    this.failures = word >> 16;
  }

  has(flag: number): boolean {
    return (this.flags & flag) !== 0;
  }

  /** Points this row at the body of another. */
  takeBodyOf(other: Row): void {
    const placement = RowFlag.persistent | RowFlag.pieces | RowFlag.shared;
    this.segment = other.segment;
    this.offset = other.offset;
    this.size = other.size;
    this.flags = (this.flags & ~placement) | (other.flags & placement);
  }
}
