// One line's view of a queue under its get options: which rows it may have, and what goes out with each.

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { Reason } from "../../message/mq/constants.ts";
import { Row, RowFlag } from "../../store/row.ts";
import type { Table } from "../../store/table.ts";
import type { Unit } from "../units.ts";
import { type GetMode, givesParts, speaksOfGroups } from "./get-mode.ts";
import { type Group, inLogicalOrder, type Member } from "./group.ts";
import type { GroupIndex } from "./group-index.ts";
import { joinSegments, type Parcel } from "./parcel.ts";

const OUT_OF_REACH = RowFlag.held | RowFlag.delayed | RowFlag.parked;

const part = new Row();

export class Gatherer {
  readonly mode: GetMode;
  /** What `gather` last made, if that took joining. */
  parcel: Parcel | undefined;
  /** The sizes of the wholes that were passed over as too large, by their first segment. */
  readonly #tooLarge = new Map<number, number>();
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
    index.offers.addLine(mode);
  }

  /** While it is, only `next` may go out. */
  get isFollowing(): boolean {
    const group = this.#group;
    if (group !== undefined && (group.delivered.hasEnded || group.isSealed) && group.next === undefined) this.letGo();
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
    if (speaksOfGroups(this.mode)) this.#index.cover(unit);
    return this.#index.covers(unit);
  }

  /** `inUnitOrder` also asks that no earlier row of the unit would do. */
  allows(row: Row, inUnitOrder: boolean): boolean {
    const index = this.#index;
    return inUnitOrder
      ? index.offers.firstOf(row.key as Unit<unknown>, this.mode) === row.sequence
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
    else this.#tooLarge.set(row.sequence, parcel.dataBytes);
    return this.parcel !== undefined;
  }

  /** The error for a whole that is still there and can never be given as one. */
  refusal(): WaybillError | undefined {
    for (const [sequence, bytes] of this.#tooLarge) {
      const member = this.#index.memberOf(sequence);
      if (member !== undefined && this.#isReady(member)) return tooLarge(member.place.groupId, bytes);
      this.#tooLarge.delete(sequence);
    }
    return undefined;
  }

  /** Comes before the rows are held. */
  onTaking({ sequence }: Row): void {
    const first = this.#index.memberOf(sequence);
    if (first === undefined) return;
    const { mode, parcel } = this;
    const { group } = first;
    const sequences = parcel?.sequences ?? [sequence];
    const joined = parcel && (parcel.isWhole ? "whole" : "run");
    if (!this.#isBrowser) this.#index.takings.set(sequence, { mode, sequences, joined });
    if (!mode.logicalOrder) return;
    if (this.#isBrowser) {
      if (this.#unbrowsed.pop() === undefined) this.#unbrowsed = followersOf(first).reverse();
      return;
    }
    this.#group = group;
    group.follower = this;
    for (const taken of sequences) group.delivered = group.delivered.past(this.#index.memberOf(taken)!.place);
  }

  /** Whether more of the row's group is to come, without which its consumer may be unable to settle it. */
  hasMoreOf({ sequence }: Row): boolean {
    const group = this.#index.memberOf(sequence)?.group;
    if (group === undefined || !givesParts(this.mode)) return false;
    return group.hasFreeMembers || (group.follower === this && this.isFollowing);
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
    this.#index.offers.removeLine(this.mode);
  }

  #isReady(member: Member): boolean {
    return member.isFree && member.isReadyFor(this.mode);
  }
}

function tooLarge(groupId: string, bytes: number): WaybillError {
  const problem = `The message ${quote(groupId)} has ${bytes} bytes, over limits.maxMessageSize, so it cannot be delivered complete.`;
  const remedy = "It can be read only segment by segment: use get=all-segments,logical-order.";
  return new WaybillError("MESSAGE_TOO_LARGE", `${problem} ${remedy}`, { reason: Reason.tooBigForBroker });
}

/** The free members of its group that come after it without a hole. */
function followersOf(first: Member): Member[] {
  let frontier = first.group.delivered;
  const reachable: Member[] = [];
  for (const member of [...first.group.members].sort(inLogicalOrder)) {
    if (!first.group.isSealed && !frontier.admits(member.place)) break;
    frontier = frontier.past(member.place);
    if (member.isFree && member !== first) reachable.push(member);
  }
  return reachable;
}
