// The messages in a queue that share a group id: which are whole, and which comes next in logical order.

import TinyQueue from "tinyqueue";
import { type Place, Released, type Segment } from "../facts.ts";
import { type Frontier, START } from "./frontier.ts";
import type { GetMode } from "./get-mode.ts";
import { type Gap, Parts, type PartsKey } from "./parts.ts";

/** A sender that uses one id for everything makes any number of rival messages. Only the latest few are looked at. */
const MOST_RIVALS = 64;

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

  /** What must be complete before it is available by itself. */
  get message(): Parts<SegmentMember> | undefined {
    return this.mixed ?? this.parts;
  }

  /** Whether every segment of its message is here, or was when a consumer began to take them. */
  get hasAllSegments(): boolean {
    return (this.released & (Released.segments | Released.run)) !== 0 || (this.message?.isComplete ?? true);
  }

  get hasAllMessages(): boolean {
    return !this.place.inGroup || (this.released & Released.group) !== 0 || this.group.isWhole;
  }

  /** Wherever it stands in logical order. */
  isReadyFor({ joins, allSegments, allMessages }: GetMode): boolean {
    const { parts } = this;
    if (allMessages && !this.hasAllMessages) return false;
    if (!joins) return !allSegments || this.hasAllSegments;
    return parts === undefined || (parts.isJoinable && parts.leader === this);
  }
}

export type SegmentMember = Member & { readonly segment: Segment };

export function inLogicalOrder(a: Member, b: Member): number {
  return (
    a.place.number - b.place.number || (a.segment?.offset ?? 0) - (b.segment?.offset ?? 0) || a.sequence - b.sequence
  );
}

export class Group {
  readonly id: string;
  /** How far it has got in logical order: for good, and with the messages that are still out. */
  consumed: Frontier;
  delivered: Frontier;
  readonly members = new Set<Member>();
  /** The highest sequence that a member has had. */
  newest: number;
  /** The one consumer that is taking it in logical order. */
  follower: object | undefined;
  /** A consumer has begun to take it as a whole, so it takes no more. */
  isSealed = false;
  /** When a message was last added to it or consumed from it. */
  changedAt = 0;
  /** By sequence number: how many unsegmented messages have it, and the segmented ones that do. */
  #singles: Map<number, number> | undefined;
  readonly #segmented = new Map<number, Parts<SegmentMember>[]>();
  #held = 0;
  #lastNumber = Number.POSITIVE_INFINITY;
  /** Every number below this has a whole message. */
  #wholeBelow = 1;
  /** Made when logical order is first asked for. It may also list members that are no longer free. */
  #free: TinyQueue<Member> | undefined;

  constructor(id: string, consumed = START, newest = -1) {
    this.id = id;
    this.newest = newest;
    this.consumed = consumed;
    this.delivered = consumed;
  }

  /** What has been consumed in logical order counts as here. */
  get isWhole(): boolean {
    if (this.#lastNumber === Number.POSITIVE_INFINITY) return false;
    this.#wholeBelow = Math.max(this.#wholeBelow, this.consumed.number);
    while (this.#wholeBelow <= this.#lastNumber && this.#hasWhole(this.#wholeBelow)) this.#wholeBelow++;
    return this.#wholeBelow > this.#lastNumber;
  }

  get hasFreeMembers(): boolean {
    return this.#held < this.members.size;
  }

  get isOrdered(): boolean {
    return this.#free !== undefined;
  }

  /** The first free member in logical order, unless something before it is missing. */
  get next(): Member | undefined {
    this.#free ??= new TinyQueue([...this.members], inLogicalOrder);
    while (this.#free.peek()?.isFree === false) this.#free.pop();
    const first = this.#free.peek();
    return first !== undefined && (first.released & Released.group || this.delivered.admits(first.place))
      ? first
      : undefined;
  }

  /** Once it is whole, what comes next begins another group with the same id. */
  accepts({ number, segment, feedback }: Place, sequence: number): boolean {
    // After a restart it may seem whole without a row that was passed in logical order but not consumed.
    if (feedback !== undefined || sequence <= this.newest) return true;
    if (this.isSealed || this.delivered.hasEnded) return false;
    if (!this.isWhole) return true;
    return segment !== undefined && this.#rivals(number).some((parts) => parts.repeats(segment));
  }

  add(member: Member): void {
    const { number, segment, feedback, endsGroup } = member.place;
    this.members.add(member);
    this.newest = Math.max(this.newest, member.sequence);
    this.#free?.push(member);
    if (endsGroup) this.#lastNumber = number;
    if (segment === undefined) {
      this.#singles ??= new Map();
      this.#singles.set(number, (this.#singles.get(number) ?? 0) + 1);
      return;
    }
    const released = member.released & ~Released.group;
    const key = feedback ?? (released === 0 ? segment.origin : `${released} ${segment.origin}`);
    member.parts = this.#join(member as SegmentMember, key);
    member.parts.isBegun ||= (released & Released.run) !== 0;
    if (feedback !== undefined) member.mixed = this.#join(member as SegmentMember, `reports ${released}`);
  }

  remove(member: Member): void {
    const { number } = member.place;
    if (!member.isFree) this.#held--;
    member.isFree = false;
    this.members.delete(member);
    this.#wholeBelow = Math.min(this.#wholeBelow, number);
    if (member.segment === undefined) {
      const singles = this.#singles!;
      const left = singles.get(number)! - 1;
      if (left === 0) singles.delete(number);
      else singles.set(number, left);
    }
    for (const parts of [member.parts, member.mixed]) {
      parts?.remove(member as SegmentMember);
      if (parts?.members.size !== 0) continue;
      const all = this.#segmented.get(number)!;
      all.splice(all.indexOf(parts), 1);
      if (all.length === 0) this.#segmented.delete(number);
    }
  }

  onHeld(member: Member): void {
    if (member.isFree) this.#held++;
    member.isFree = false;
  }

  /** Once nothing is out, it stands as it would after a restart. */
  onFreed(member: Member): void {
    member.isFree = true;
    this.#free?.push(member);
    if (--this.#held > 0 || this.isSealed) return;
    this.delivered = this.consumed;
    if (this.consumed === START) this.follower = undefined;
  }

  onConsumed({ place }: Member): void {
    this.consumed = this.consumed.past(place);
    this.delivered = this.delivered.past(place);
  }

  /** The sequence numbers of which nothing is here. */
  gaps(): Gap[] {
    const gaps: Gap[] = [];
    let next = this.consumed.number;
    for (const number of [...(this.#singles?.keys() ?? []), ...this.#segmented.keys()].sort((a, b) => a - b)) {
      if (number > next) gaps.push({ from: next, to: number });
      next = Math.max(next, number + 1);
    }
    if (next > this.#lastNumber || this.consumed.hasEnded) return gaps;
    return [...gaps, this.#lastNumber === Infinity ? { from: next } : { from: next, to: this.#lastNumber + 1 }];
  }

  #hasWhole(number: number): boolean {
    return this.#singles?.has(number) || this.#rivals(number).some(({ isComplete }) => isComplete);
  }

  #rivals(number: number): readonly Parts<SegmentMember>[] {
    const all = this.#segmented.get(number) ?? [];
    return all.length > MOST_RIVALS ? all.slice(-MOST_RIVALS) : all;
  }

  #join(member: SegmentMember, key: PartsKey): Parts<SegmentMember> {
    const { number } = member.place;
    const all = this.#segmented.get(number);
    let parts = this.#rivals(number).findLast((earlier) => earlier.key === key);
    // Reports of different kinds may well cut a message differently.
    if (
      parts === undefined ||
      (member.place.feedback === undefined ? !parts.accepts(member.segment) : parts.isSealed)
    ) {
      parts = new Parts<SegmentMember>(key);
      if (all === undefined) this.#segmented.set(number, [parts]);
      else all.push(parts);
    }
    parts.add(member);
    return parts;
  }
}
