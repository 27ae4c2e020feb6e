// The messages in a queue that share a group id: which are whole, and which comes next in logical order.

import TinyQueue from "tinyqueue";
import type { Note } from "../../store/row.ts";
import { type Place, Released, type Segment } from "../facts.ts";
import { type Gap, Parts } from "./parts.ts";

export class Member {
  readonly sequence: number;
  readonly place: Place;
  readonly group: Group;
  released: number;
  /** Those that it is joined with and, for a report, all the reports on its message whatever they say. */
  parts: Parts<SegmentMember> | undefined;
  mixed: Parts<SegmentMember> | undefined;
  /** Neither held nor gone. */
  isFree = true;

  constructor(sequence: number, place: Place, group: Group, released: number) {
    this.sequence = sequence;
    this.place = place;
    this.group = group;
    this.released = released;
  }

  get segment(): Segment | undefined {
    return this.place.segment;
  }

  /** Whether every segment of its message is here, or was when a consumer began to take them. */
  get hasAllSegments(): boolean {
    return (
      (this.released & (Released.segments | Released.run)) !== 0 || ((this.mixed ?? this.parts)?.isComplete ?? true)
    );
  }

  get hasAllMessages(): boolean {
    return !this.place.inGroup || (this.released & Released.group) !== 0 || this.group.isWhole;
  }
}

export type SegmentMember = Member & { readonly segment: Segment };

/** How far a group has been delivered in logical order. All that stands at or before this may go out. */
export class Frontier implements Note {
  number = 1;
  offset = 0;
  isInUse = true;
  /** Where it stood when a message was last consumed. */
  text = "";

  get hasEnded(): boolean {
    return this.number === Number.POSITIVE_INFINITY;
  }

  admits({ number, segment }: Place): boolean {
    return number < this.number || (number === this.number && (segment?.offset ?? 0) <= this.offset);
  }

  pass({ number, segment, inGroup, endsGroup }: Place): void {
    if (segment !== undefined && !segment.isLast) {
      if (number === this.number) this.offset = Math.max(this.offset, segment.offset + segment.length);
    } else if (endsGroup || !inGroup || number >= this.number) {
      this.number = endsGroup || !inGroup ? Number.POSITIVE_INFINITY : number + 1;
      this.offset = 0;
    }
  }
}

export function inLogicalOrder(a: Member, b: Member): number {
  return (
    a.place.number - b.place.number || (a.segment?.offset ?? 0) - (b.segment?.offset ?? 0) || a.sequence - b.sequence
  );
}

export class Group {
  readonly id: string;
  readonly frontier: Frontier;
  readonly members = new Set<Member>();
  /** The one consumer that is taking it in logical order. */
  follower: object | undefined;
  /** A consumer has begun to take it as a whole, so it takes no more. */
  isSealed = false;
  /** When a message was last added to it or consumed from it. */
  changedAt = 0;
  /** By sequence number: how many unsegmented messages have it, and the segmented ones that do. */
  readonly #singles = new Map<number, number>();
  readonly #segmented = new Map<number, Parts<SegmentMember>[]>();
  #lastNumber = Number.POSITIVE_INFINITY;
  /** Every number below this has a whole message. */
  #wholeBelow = 1;
  /** Made when logical order is first asked for. It may also list members that are no longer free. */
  #free: TinyQueue<Member> | undefined;

  constructor(id: string, frontier: Frontier) {
    this.id = id;
    this.frontier = frontier;
  }

  /** What has been taken in logical order counts as here. */
  get isWhole(): boolean {
    if (this.#lastNumber === Number.POSITIVE_INFINITY) return false;
    this.#wholeBelow = Math.max(this.#wholeBelow, this.frontier.number);
    while (this.#wholeBelow <= this.#lastNumber && this.#hasWhole(this.#wholeBelow)) this.#wholeBelow++;
    return this.#wholeBelow > this.#lastNumber;
  }

  get isOrdered(): boolean {
    return this.#free !== undefined;
  }

  /** The first free member in logical order, unless something before it is missing. */
  get next(): Member | undefined {
    this.#free ??= new TinyQueue([...this.members], inLogicalOrder);
    while (this.#free.peek()?.isFree === false) this.#free.pop();
    const first = this.#free.peek();
    return first !== undefined && (first.released & Released.group || this.frontier.admits(first.place))
      ? first
      : undefined;
  }

  /** Once it is whole, what comes next begins another group with the same id. */
  accepts({ number, segment, feedback }: Place): boolean {
    if (feedback !== undefined) return true;
    if (this.isSealed || this.frontier.hasEnded) return false;
    if (!this.isWhole) return true;
    return segment !== undefined && (this.#segmented.get(number)?.some((parts) => parts.repeats(segment)) ?? false);
  }

  add(member: Member): void {
    const { number, segment, feedback, endsGroup } = member.place;
    this.members.add(member);
    this.#free?.push(member);
    if (endsGroup) this.#lastNumber = number;
    if (segment === undefined) {
      this.#singles.set(number, (this.#singles.get(number) ?? 0) + 1);
      return;
    }
    const released = member.released & ~Released.group;
    member.parts = this.#join(
      member as SegmentMember,
      `${feedback} ${segment.origin} ${feedback === undefined && released}`,
    );
    if (feedback !== undefined) member.mixed = this.#join(member as SegmentMember, `reports ${released}`);
  }

  remove(member: Member): void {
    const { number } = member.place;
    member.isFree = false;
    this.members.delete(member);
    this.#wholeBelow = Math.min(this.#wholeBelow, number);
    if (member.segment === undefined) {
      const left = this.#singles.get(number)! - 1;
      if (left === 0) this.#singles.delete(number);
      else this.#singles.set(number, left);
    }
    for (const parts of [member.parts, member.mixed]) {
      parts?.remove(member as SegmentMember);
      if (parts?.members.size !== 0) continue;
      const all = this.#segmented.get(number)!;
      all.splice(all.indexOf(parts), 1);
      if (all.length === 0) this.#segmented.delete(number);
    }
  }

  onFreed(member: Member): void {
    member.isFree = true;
    this.#free?.push(member);
  }

  /** The sequence numbers of which nothing is here. */
  gaps(): Gap[] {
    const gaps: Gap[] = [];
    let next = this.frontier.number;
    for (const number of [...this.#singles.keys(), ...this.#segmented.keys()].sort((a, b) => a - b)) {
      if (number > next) gaps.push({ from: next, to: number });
      next = Math.max(next, number + 1);
    }
    if (next > this.#lastNumber || this.frontier.hasEnded) return gaps;
    return [...gaps, this.#lastNumber === Infinity ? { from: next } : { from: next, to: this.#lastNumber + 1 }];
  }

  #hasWhole(number: number): boolean {
    return this.#singles.has(number) || (this.#segmented.get(number)?.some(({ isComplete }) => isComplete) ?? false);
  }

  #join(member: SegmentMember, key: string): Parts<SegmentMember> {
    const { number } = member.place;
    const all = this.#segmented.get(number) ?? [];
    let parts = all.findLast((earlier) => earlier.key === key);
    // Reports of different kinds may well cut a message differently.
    if (
      parts === undefined ||
      (member.place.feedback === undefined ? !parts.accepts(member.segment) : parts.isSealed)
    ) {
      parts = new Parts<SegmentMember>(key);
      this.#segmented.set(number, all);
      all.push(parts);
    }
    parts.add(member);
    return parts;
  }
}
