// One line's view of a queue under its get options: which rows it may have, and what goes out with each.

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { Reason } from "../../message/mq/constants.ts";
import { Row, RowFlag } from "../../store/row.ts";
import type { Table } from "../../store/table.ts";
import type { GetOption } from "../shard.ts";
import type { Unit } from "../units.ts";
import { Frontier, type Group, inLogicalOrder, type Member } from "./group.ts";
import type { GetMode, GroupIndex } from "./group-index.ts";
import { joinSegments, type Parcel } from "./parcel.ts";

const OUT_OF_REACH = RowFlag.held | RowFlag.delayed | RowFlag.parked;

const modes = new Map<string, GetMode>();
const part = new Row();

/** Undefined if there are no options. */
export function modeOf(options: readonly GetOption[]): GetMode | undefined {
  if (options.length === 0) return undefined;
  const joins = options.includes("complete");
  const allMessages = options.includes("all-messages");
  const allSegments = joins || allMessages || options.includes("all-segments");
  const mode = { joins, allSegments, allMessages, logicalOrder: options.includes("logical-order") };
  const name = JSON.stringify(mode);
  if (!modes.has(name)) modes.set(name, mode);
  return modes.get(name);
}

export class Gatherer {
  readonly mode: GetMode;
  /** What `gather` last made, if that took joining. */
  parcel: Parcel | undefined;
  /** The first segment of a whole that was passed over for its size. */
  #tooLarge: { readonly sequence: number; readonly bytes: number } | undefined;
  readonly #index: GroupIndex;
  readonly #table: Table;
  readonly #isBrowser: boolean;
  /** In logical order, the group that is under way. A browser has a list of its own, with the next one last. */
  #group: Group | undefined;
  #unbrowsed: Member[] = [];

  constructor(index: GroupIndex, table: Table, mode: GetMode, isBrowser: boolean) {
    this.mode = mode;
    this.#index = index;
    this.#table = table;
    this.#isBrowser = isBrowser;
    this.#count(1);
  }

  /** While it is, only `next` may go out. */
  get isFollowing(): boolean {
    const group = this.#group;
    if (group !== undefined && (group.frontier.hasEnded || group.isSealed) && group.next === undefined) this.letGo();
    if (this.#group !== undefined && this.#group.follower !== this) this.#group = undefined;
    while (this.#unbrowsed.length > 0 && !this.#isReady(this.#unbrowsed.at(-1)!)) this.#unbrowsed.pop();
    return this.#group !== undefined || this.#unbrowsed.length > 0;
  }

  /** Reads the next message of the group that it is following, if that is ready. */
  next(row: Row): boolean {
    const member = this.#unbrowsed.at(-1) ?? this.#group?.next;
    if (member === undefined || !this.#isReady(member) || !this.#table.find(member.sequence, row)) return false;
    if (row.has(OUT_OF_REACH)) this.#unbrowsed.length = 0;
    return !row.has(OUT_OF_REACH);
  }

  /** Whether its options have a say in the unit. If not, the unit's own order holds. */
  governs(unit: Unit<unknown>): boolean {
    if (this.mode.allMessages || this.mode.logicalOrder) this.#index.cover(unit);
    return this.#index.covers(unit);
  }

  /** `inUnitOrder` also asks that no earlier row of the unit would do. */
  allows(row: Row, inUnitOrder: boolean): boolean {
    const index = this.#index;
    return inUnitOrder
      ? index.firstOf(row.key as Unit<unknown>, this.mode) === row.sequence
      : index.allows(row.sequence, this.mode);
  }

  /** Returns whether all that goes with the row can go now, or else a segment that has expired. */
  gather(row: Row, now: number, mostBytes: number): boolean | Row {
    const parts = this.mode.joins ? this.#index.memberOf(row.sequence)?.parts : undefined;
    this.parcel = undefined;
    if (parts === undefined || parts.members.size === 1) return true;
    const parcel = joinSegments(parts.inOrder());
    for (const sequence of parcel.sequences) {
      if (!this.#table.find(sequence, part) || part.has(OUT_OF_REACH)) return false;
      if (part.expiresAt !== 0 && part.expiresAt <= now) return part;
    }
    if (parcel.dataBytes <= mostBytes) this.parcel = parcel;
    else this.#tooLarge ??= { sequence: row.sequence, bytes: parcel.dataBytes };
    return this.parcel !== undefined;
  }

  /** The error for a whole that is still there and can never be given as one. */
  refusal(): WaybillError | undefined {
    const member = this.#tooLarge && this.#index.memberOf(this.#tooLarge.sequence);
    if (member === undefined || !member.isFree) {
      this.#tooLarge = undefined;
      return undefined;
    }
    const problem = `The message ${quote(member.place.groupId)} has ${this.#tooLarge!.bytes} bytes, over limits.maxMessageSize`;
    const remedy = "It can be read only segment by segment: use get=all-segments,logical-order.";
    return new WaybillError("MESSAGE_TOO_LARGE", `${problem}, so it cannot be delivered complete. ${remedy}`, {
      reason: Reason.tooBigForBroker,
    });
  }

  /** Comes before the rows are held. */
  onTaking(sequences: readonly number[]): void {
    const first = this.#index.memberOf(sequences[0]!);
    if (first === undefined) return;
    if (!this.#isBrowser) this.#index.taken.set(first.sequence, this.mode);
    if (!this.#isBrowser && this.parcel !== undefined) this.#index.parcels.set(first.sequence, this.parcel);
    if (!this.mode.logicalOrder) return;
    if (this.#isBrowser) {
      if (this.#unbrowsed.pop() === undefined) this.#unbrowsed = followersOf(first).reverse();
      return;
    }
    this.#group = first.group;
    first.group.follower = this;
    for (const sequence of sequences) first.group.frontier.pass(this.#index.memberOf(sequence)!.place);
  }

  /** Leaves the rest of its group to whoever asks. */
  letGo(): void {
    const group = this.#group;
    this.#group = undefined;
    if (group?.follower !== this) return;
    group.follower = undefined;
    this.#index.review(group);
  }

  close(): void {
    this.letGo();
    this.#count(-1);
  }

  #isReady(member: Member): boolean {
    return member.isFree && this.#index.isReady(member, this.mode);
  }

  #count(change: number): void {
    const { lines } = this.#index;
    lines.all += change;
    if (this.mode.allMessages || this.mode.logicalOrder) lines.forGroups += change;
  }
}

/** The free members of its group that come after it without a hole. */
function followersOf(first: Member): Member[] {
  const frontier = Object.assign(new Frontier(), first.group.frontier);
  const reachable: Member[] = [];
  for (const member of [...first.group.members].sort(inLogicalOrder)) {
    if (!first.group.isSealed && !frontier.admits(member.place)) break;
    frontier.pass(member.place);
    if (member.isFree && member !== first) reachable.push(member);
  }
  return reachable;
}
