// The groups and segmented messages of one queue, kept up to date so that no arrival causes a rescan.
// All of it can be made again from the rows, and from the ledger's record of how far logical order has got.

import { Row, RowFlag } from "../../store/row.ts";
import type { Table } from "../../store/table.ts";
import type { RouterContext } from "../context.ts";
import { factsOf, JsonNote, type Place, Released } from "../facts.ts";
import type { Unit } from "../units.ts";
import { Frontier, Group, Member, type SegmentMember } from "./group.ts";
import type { Parcel } from "./parcel.ts";
import type { Parts } from "./parts.ts";
import { Progress } from "./progress.ts";
import { UnitLane } from "./unit-lane.ts";

/** What a line has asked of the messages that it is given. Those that ask the same share an object. */
export interface GetMode {
  readonly joins: boolean;
  readonly allSegments: boolean;
  readonly allMessages: boolean;
  readonly logicalOrder: boolean;
}

export interface GroupEvents {
  /** The row may now suit a line that has passed it. */
  offer(row: Row): void;
  wake(): void;
}

const row = new Row();
const promoted = new Row();

export class GroupIndex {
  /** Least recently changed first. */
  readonly groups = new Set<Group>();
  /** The wholes that are out with consumers, by the sequence of their first segment. */
  readonly parcels = new Map<number, Parcel>();
  /** The messages that are out under a get option. */
  readonly taken = new Map<number, GetMode>();
  /** How many lines have get options, and how many of those speak of groups. */
  readonly lines = { all: 0, forGroups: 0 };
  readonly #context: RouterContext;
  readonly #table: Table;
  readonly #events: GroupEvents;
  readonly #progress: Progress;
  readonly #members = new Map<number, Member>();
  /** The newest group with each id, and what a start found of those that had been released. */
  readonly #byId = new Map<string, Group>();
  readonly #releasedById = new Map<string, Group>();
  /** The units whose rows are indexed, with a lane for each mode that has looked at them. */
  readonly #units = new Map<Unit<unknown>, UnitLane<GetMode>[]>();
  // A cursor must not be offered anything while it is being read, so offers wait for `flush`.
  readonly #changedUnits = new Set<Unit<unknown>>();
  readonly #changedMessages = new Set<Parts<SegmentMember>>();
  readonly #promoted: number[] = [];

  constructor(context: RouterContext, table: Table, events: GroupEvents) {
    this.#context = context;
    this.#table = table;
    this.#events = events;
    this.#progress = new Progress(context.groupProgress, table);
  }

  memberOf(sequence: number): Member | undefined {
    return this.#members.get(sequence);
  }

  covers(unit: Unit<unknown>): boolean {
    return this.#units.has(unit);
  }

  /** Indexes the rows that the unit has, and from then on those that join it. */
  cover(unit: Unit<unknown>): void {
    if (this.#units.has(unit)) return;
    this.#units.set(unit, []);
    for (const sequence of unit.members) if (this.#table.find(sequence, row)) this.#add(row);
  }

  /** The unit's first free row that the mode allows. */
  firstOf(unit: Unit<unknown>, mode: GetMode): number | undefined {
    const lanes = this.#units.get(unit)!;
    let lane = lanes.find((candidate) => candidate.mode === mode);
    if (lane === undefined) {
      lane = new UnitLane(mode);
      lanes.push(lane);
      this.onUnitChanged(unit);
    }
    return lane.first(unit.members, (sequence) => this.#isCandidate(sequence, mode));
  }

  /** Whether the member is ready for the mode, wherever it stands in logical order. */
  isReady(member: Member, mode: GetMode): boolean {
    const { parts } = member;
    if (mode.allMessages && !member.hasAllMessages) return false;
    if (!mode.joins) return !mode.allSegments || member.hasAllSegments;
    return parts === undefined || (isJoinable(parts) && parts.leader === member);
  }

  allows(sequence: number, mode: GetMode): boolean {
    const member = this.#members.get(sequence);
    if (member === undefined) return true;
    const { group } = member;
    return (
      this.isReady(member, mode) && (!mode.logicalOrder || (group.follower === undefined && group.next === member))
    );
  }

  /** Offers what has changed since the last call. */
  flush(): void {
    for (const parts of this.#changedMessages) if (isJoinable(parts)) this.#promote(parts.leader.sequence);
    this.#changedMessages.clear();
    for (const sequence of this.#promoted) if (this.#table.find(sequence, row)) this.#events.offer(row);
    this.#promoted.length = 0;
    for (const unit of this.#changedUnits) {
      for (const { mode } of this.#units.get(unit) ?? []) {
        const first = this.firstOf(unit, mode);
        if (first !== undefined && this.#table.find(first, row)) this.#events.offer(row);
      }
    }
    this.#changedUnits.clear();
  }

  /** The row is in the table, and has a unit. */
  onAdded(added: Row): void {
    const unit = added.key as Unit<unknown>;
    if (this.#units.has(unit)) this.#add(added);
    else if (this.lines.forGroups > 0 || factsOf(added).place?.arrivedAt !== undefined) this.cover(unit);
    this.onUnitChanged(unit);
  }

  onHeld({ sequence }: Row): void {
    const member = this.#members.get(sequence);
    if (member === undefined) return;
    member.isFree = false;
    this.#promoteNext(member.group);
  }

  /** The row has come back, fallen due or been unblocked. */
  onChanged(changed: Row): void {
    const { sequence } = changed;
    const unit = changed.key as Unit<unknown>;
    const member = this.#members.get(sequence);
    if (!this.#units.has(unit) || changed.has(RowFlag.held)) return;
    this.taken.delete(sequence);
    if (member?.isFree === false) member.group.onFreed(member);
    this.#promote(sequence);
    if (member !== undefined) this.#promoteAround(member);
  }

  onUnitChanged(unit: Unit<unknown>): void {
    if (this.lines.all === 0 || !this.#units.has(unit)) return;
    this.#changedUnits.add(unit);
    this.#events.wake();
  }

  /** Comes before the removal of a message, or of all the segments of a whole. */
  onAccepting(sequences: readonly number[], isPersistent: boolean): void {
    const mode = this.taken.get(sequences[0]!);
    const member = this.#members.get(sequences[0]!);
    if (member === undefined) return;
    const { group, released } = member;
    this.touch(group, this.#context.clock.now());
    if (mode === undefined) return;
    const leaving = new Set(sequences);
    const message = mode.joins ? member.parts : (member.mixed ?? member.parts);
    const how = mode.joins ? Released.run : Released.segments;
    const leavesRest = mode.joins ? this.parcels.get(member.sequence)?.isWhole === false : mode.allSegments;
    if (leavesRest && message?.isComplete && (released & how) === 0) {
      this.#release(message.members, leaving, how);
      message.isSealed = true;
    }
    const isOver = group.frontier.hasEnded || (mode.allMessages && member.place.inGroup && group.isWhole);
    if (isOver && (released & Released.group) === 0) {
      this.#release(group.members, leaving, Released.group);
      group.isSealed = true;
    }
    if (group.isSealed) this.#progress.erase(group);
    else if (mode.logicalOrder) this.#progress.save(group, isPersistent);
  }

  onRemoved(removed: Row): void {
    const unit = removed.key as Unit<unknown>;
    const member = this.#members.get(removed.sequence);
    this.taken.delete(removed.sequence);
    this.onUnitChanged(unit);
    if (unit.size === 0) this.#units.delete(unit);
    if (member === undefined) return;
    this.#members.delete(member.sequence);
    member.group.remove(member);
    this.#promoteAround(member);
    this.review(member.group);
  }

  /** The group has lost a member or its follower. */
  review(group: Group): void {
    this.#promoteNext(group);
    if (group.members.size > 0 || group.follower !== undefined) return;
    group.frontier.isInUse = false;
    this.groups.delete(group);
    for (const byId of [this.#byId, this.#releasedById]) if (byId.get(group.id) === group) byId.delete(group.id);
  }

  /** Moves the group to the end of the order of age. */
  touch(group: Group, now: number): void {
    group.changedAt = Math.max(group.changedAt, now);
    this.groups.delete(group);
    this.groups.add(group);
  }

  #add(added: Row): void {
    const { place = implicitPlace(added), released = 0 } = factsOf(added);
    if (place === undefined) return;
    const group = this.#groupFor(place, released);
    const member = new Member(added.sequence, place, group, released);
    const wasWhole = group.isWhole;
    member.isFree = !added.has(RowFlag.held);
    this.#members.set(member.sequence, member);
    group.add(member);
    this.touch(group, place.arrivedAt ?? this.#context.clock.now());

    const message = member.mixed ?? member.parts;
    const completes = message?.isComplete && !message.isAnnounced;
    if (message !== undefined) message.isAnnounced = message.isComplete;
    const ready = !wasWhole && group.isWhole ? group.members : completes ? message.members : [];
    for (const { sequence } of ready) this.#promote(sequence);
    this.#promoteAround(member);
  }

  #groupFor(place: Place, released: number): Group {
    const isReleased = (released & Released.group) !== 0;
    const byId = isReleased ? this.#releasedById : this.#byId;
    const known = byId.get(place.groupId);
    if (known !== undefined && (isReleased || known.accepts(place))) return known;
    const group = new Group(place.groupId, isReleased ? new Frontier() : this.#progress.restore(place.groupId));
    group.isSealed = isReleased;
    byId.set(place.groupId, group);
    return group;
  }

  #release(members: Iterable<Member>, leaving: ReadonlySet<number>, how: number): void {
    for (const member of members) {
      if (leaving.has(member.sequence) || !this.#table.find(member.sequence, row)) continue;
      member.released |= how;
      row.note = new JsonNote({ ...factsOf(row), released: member.released });
      this.#context.store.tables.update(this.#table, row);
    }
  }

  #isCandidate(sequence: number, mode: GetMode): boolean {
    return this.#table.find(sequence, row) && !row.has(RowFlag.held) && this.allows(sequence, mode);
  }

  #promoteAround({ parts, group }: Member): void {
    if (parts?.members.size === 0) this.#changedMessages.delete(parts);
    else if (parts !== undefined) this.#changedMessages.add(parts);
    this.#promoteNext(group);
  }

  #promoteNext(group: Group): void {
    const next = group.isOrdered ? group.next : undefined;
    if (next !== undefined) this.#promote(next.sequence);
  }

  /** The row may have become ready for some mode. */
  #promote(sequence: number): void {
    if (!this.#table.find(sequence, promoted) || promoted.has(RowFlag.held)) return;
    const unit = promoted.key as Unit<unknown>;
    const lanes = this.#units.get(unit) ?? [];
    // With no line to read them, starting again later is cheaper than keeping them up.
    if (this.lines.all === 0) lanes.length = 0;
    for (const lane of lanes) lane.offer(sequence);
    if (this.lines.all > 0 && this.#members.get(sequence)?.place.isLoose) this.#promoted.push(sequence);
    this.onUnitChanged(unit);
  }
}

function implicitPlace({ key, flags }: Row): Place | undefined {
  return flags & RowFlag.group ? { groupId: key!.name, number: 1, inGroup: true } : undefined;
}

function isJoinable(parts: Parts<SegmentMember>): boolean {
  const [member] = parts.members;
  return member !== undefined && (parts.isComplete || (member.released & Released.run) !== 0);
}
