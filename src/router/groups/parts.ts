// The segments of one logical message that are in a queue, and whether they cover all of it.

import TinyQueue from "tinyqueue";
import type { Segment } from "../facts.ts";

/** From an offset or a number, up to but not including another. Without an end, that is not known yet. */
export interface Gap {
  readonly from: number;
  readonly to?: number;
}

export interface Part {
  readonly sequence: number;
  readonly segment: Segment;
}

/** Only segments with the same key are joined. */
export type PartsKey = string | number | undefined;

const byOffset = (a: Part, b: Part): number => a.segment.offset - b.segment.offset || a.sequence - b.sequence;
const shapeOf = ({ offset, length, isLast }: Segment): string => `${offset}+${length}${isLast ? "." : ""}`;

export class Parts<Member extends Part> {
  readonly key: PartsKey;
  readonly members = new Set<Member>();
  /** It takes no more. */
  isSealed = false;
  /** A consumer has taken its first run, and it was complete then. */
  isBegun = false;
  /** Its owner has acted on its being complete. */
  isAnnounced = false;
  /** How many members have each offset and length, which all have the same data. */
  readonly #shapes = new Map<string, { readonly checksum: number; count: number }>();
  #lastShapes = 0;
  #distinctBytes = 0;
  #farthest = 0;
  /** The length of the whole; infinite while no last segment is here. */
  #end = Number.POSITIVE_INFINITY;
  /** No segment covers this offset. Unless one has left since it was worked out, all below it is covered. */
  #reach = 0;
  #isStale = false;
  /** The segments that begin beyond the reach. */
  #ahead: TinyQueue<Member> | undefined;
  #leader: Member | undefined;

  constructor(key: PartsKey) {
    this.key = key;
  }

  get isComplete(): boolean {
    if (this.#distinctBytes < this.#end || this.#reach < this.#end) return false;
    if (this.#isStale) {
      this.#isStale = false;
      this.#reach = 0;
      this.#ahead = undefined;
      for (const member of this.members) this.#extend(member);
    }
    return this.#reach >= this.#end;
  }

  get isJoinable(): boolean {
    return this.members.size > 0 && (this.isBegun || this.isComplete);
  }

  /** The member with the lowest offset. */
  get leader(): Member {
    this.#leader ??= [...this.members].reduce((a, b) => (byOffset(a, b) < 0 ? a : b));
    return this.#leader;
  }

  inOrder(): Member[] {
    return [...this.members].sort(byOffset);
  }

  repeats(segment: Segment): boolean {
    return !this.isSealed && this.#shapes.get(shapeOf(segment))?.checksum === segment.checksum;
  }

  /** One that contradicts what is here belongs to another message, whose sender has used the same id. */
  accepts(segment: Segment): boolean {
    if (this.isSealed || this.#shapes.has(shapeOf(segment))) return this.repeats(segment);
    const end = segment.offset + segment.length;
    const fitsEnd = segment.isLast
      ? end >= this.#farthest && (end === this.#end || this.#end === Infinity)
      : end <= this.#end;
    return fitsEnd && !this.isComplete;
  }

  add(member: Member): void {
    const { offset, length, isLast, checksum } = member.segment;
    const name = shapeOf(member.segment);
    const shape = this.#shapes.get(name);
    this.members.add(member);
    if (this.#leader !== undefined && byOffset(member, this.#leader) < 0) this.#leader = member;
    if (shape !== undefined) {
      shape.count++;
      return;
    }
    this.#shapes.set(name, { checksum, count: 1 });
    this.#distinctBytes += length;
    this.#farthest = Math.max(this.#farthest, offset + length);
    if (isLast) this.#lastShapes++;
    if (isLast) this.#end = offset + length;
    this.#extend(member);
  }

  remove(member: Member): void {
    const name = shapeOf(member.segment);
    this.members.delete(member);
    if (member === this.#leader) this.#leader = undefined;
    if (--this.#shapes.get(name)!.count > 0) return;
    this.#shapes.delete(name);
    this.#distinctBytes -= member.segment.length;
    if (member.segment.isLast && --this.#lastShapes === 0) this.#end = Number.POSITIVE_INFINITY;
    this.isAnnounced = false;
    this.#isStale = true;
    if ((this.#ahead?.length ?? 0) <= 2 * this.members.size) return;
    // Most of those ahead have gone, so it is cheaper to know nothing.
    this.#ahead = undefined;
    this.#reach = Number.POSITIVE_INFINITY;
  }

  /** Leaves out those below `from`. */
  gaps(from: number): Gap[] {
    const gaps: Gap[] = [];
    let reach = Math.max(0, from);
    for (const { segment } of this.inOrder()) {
      if (segment.offset > reach) gaps.push({ from: reach, to: segment.offset });
      reach = Math.max(reach, segment.offset + segment.length);
    }
    return reach < this.#end ? [...gaps, { from: reach }] : gaps;
  }

  #extend(member: Member): void {
    if (member.segment.offset > this.#reach) {
      this.#ahead ??= new TinyQueue<Member>([], byOffset);
      this.#ahead.push(member);
      return;
    }
    for (let next: Member | undefined = member; next !== undefined; next = this.#takeReached()) {
      this.#reach = Math.max(this.#reach, next.segment.offset + next.segment.length);
    }
  }

  #takeReached(): Member | undefined {
    const nearest = this.#ahead?.peek();
    return nearest !== undefined && nearest.segment.offset <= this.#reach ? this.#ahead!.pop() : undefined;
  }
}
