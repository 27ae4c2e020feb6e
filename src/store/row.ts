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
  /** It failed along with its consumer or transaction, so it may be innocent. */
  suspect: 32,
  // The sender's own wishes for the message's death.
  keepIfDead: 64,
  dropIfDead: 128,
  logIfDead: 256,
  quietIfDead: 512,
  /** Its unit of order is only a plain message group. */
  group: 1024,

  // The rest are never stored. The first four each keep a message from being offered.
  /** Out of attempts, and waiting for an operator. */
  parked: 1 << 11,
  /** Out with a consumer or a transaction, or on its way to the dead message queue. */
  held: 1 << 12,
  /** Not due yet, or kept back by a pause. */
  delayed: 1 << 13,
  /** Waiting for another message of its unit of order. */
  blocked: 1 << 14,
  /** Cleared when the row is removed. */
  live: 1 << 15,
} as const;

export const NOT_ON_OFFER = RowFlag.parked | RowFlag.held | RowFlag.delayed | RowFlag.blocked;
export const UNSTORED_FLAGS = NOT_ON_OFFER | RowFlag.live;
export const MAX_FAILURES = 0x7fe;
/** In place of a count of failures: the message has died, and a start must finish moving it. */
export const CONDEMNED = 0x7ff;
/** The latest time that a row can hold. */
export const END_OF_TIME = 2 ** 48 - 1;
export const PRIORITY_SHIFT = 16;
export const PRIORITY_MASK = 0xf << PRIORITY_SHIFT;
const FAILURES_SHIFT = 20;

/** Only the name is stored. In memory the row keeps the very object, so its owner needs no look-up to find it. */
export interface Key {
  readonly name: string;
}

/** More that a row's owner has to remember of it. Only the text is stored; in memory the row keeps the object. */
export interface Note {
  readonly text: string;
}

/** A reusable copy of one row. Changing it changes nothing until it is written back to its table. */
export class Row {
  /** The place in the table, which never changes. */
  sequence = 0;
  /** 0 for a row that is only a record, and points at nothing. */
  segment = 0;
  offset = 0;
  size = 0;
  flags = 0;
  priority = 0;
  failures = 0;
  /** Milliseconds since the epoch; 0 is never. */
  expiresAt = 0;
  /** When it may first be delivered; 0 is at once. */
  dueAt = 0;
  /** Its unit of order or, without a body, what it records. */
  key: Key | undefined = undefined;
  note: Note | undefined = undefined;

  /** Flags, priority and failures as one word. */
  get state(): number {
    return this.flags | (this.priority << PRIORITY_SHIFT) | (this.failures << FAILURES_SHIFT);
  }

  set state(word: number) {
    this.flags = word & 0xffff;
    this.priority = (word & PRIORITY_MASK) >> PRIORITY_SHIFT;
    this.failures = word >> FAILURES_SHIFT;
  }

  has(flag: number): boolean {
    return (this.flags & flag) !== 0;
  }

  /** Makes it a row that has the other's body and expiry, and nothing else. */
  pointLike(other: Row): this {
    this.clear().flags = other.flags & (RowFlag.persistent | RowFlag.pieces | RowFlag.shared);
    this.segment = other.segment;
    this.offset = other.offset;
    this.size = other.size;
    this.expiresAt = other.expiresAt;
    return this;
  }

  /** Makes it a row with nothing to say. */
  clear(): this {
    this.state = 0;
    this.segment = 0;
    this.offset = 0;
    this.size = 0;
    this.expiresAt = 0;
    this.dueAt = 0;
    this.key = undefined;
    this.note = undefined;
    return this;
  }
}
