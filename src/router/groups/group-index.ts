// The groups and segmented messages of one queue, kept up to date so that no arrival causes a rescan.
// All of it can be made again from the rows, and from the ledger's record of how far logical order has got.

import { Row, RowFlag } from "../../store/row.ts";
import type { Table } from "../../store/table.ts";
import type { RouterContext } from "../context.ts";
import { factsOf, JsonNote, type Place, Released } from "../facts.ts";
import type { Unit } from "../units.ts";
import { START } from "./frontier.ts";
import { type GetMode, givesParts, speaksOfGroups, type Taking } from "./get-mode.ts";
import { Group, Member } from "./group.ts";
import { type Judge, type OfferEvents, Offers } from "./offers.ts";
import { Progress } from "./progress.ts";

const row = new Row();

export class GroupIndex implements Judge {
  /** Least recently changed first. */
  readonly groups = new Set<Group>();
  /** The deliveries that are out under get options, by their first row. */
  readonly takings = new Map<number, Taking>();
  readonly offers: Offers;
  /** The queue's own get options make a group of every plain group-id, whoever is consuming. */
  coversPlainGroups = false;
  readonly #context: RouterContext;
  readonly #table: Table;
  readonly #progress: Progress;
  readonly #members = new Map<number, Member>();
  /** The newest group with each id, and what a start found of those that had been released. */
  readonly #byId = new Map<string, Group>();
  readonly #releasedById = new Map<string, Group>();
  /** The units whose rows are indexed. */
  readonly #units = new Set<Unit<unknown>>();

  constructor(context: RouterContext, table: Table, events: OfferEvents) {
    this.#context = context;
    this.#table = table;
    this.#progress = new Progress(context.groupProgress, table);
    this.offers = new Offers(context.clock, table, events, this);
  }

  memberOf(sequence: number): Member | undefined {
    return this.#members.get(sequence);
  }

  /** Whether these deliveries were all taken as parts of one group or message. */
  areOneWhole(sequences: readonly number[]): boolean {
    const group = this.#members.get(sequences[0]!)?.group;
    return sequences.every(
      (sequence) => givesParts(this.takings.get(sequence)?.mode) && this.#members.get(sequence)?.group === group,
    );
  }

  covers(unit: Unit<unknown>): boolean {
    return this.#units.has(unit);
  }

  /** Indexes the rows that the unit has, and from then on those that join it. */
  cover(unit: Unit<unknown>): void {
    if (this.#units.has(unit)) return;
    this.#units.add(unit);
    for (const sequence of unit.sequences) if (this.#table.find(sequence, row)) this.#add(row);
  }

  allows(sequence: number, mode: GetMode): boolean {
    const member = this.#members.get(sequence);
    if (member === undefined) return true;
    const { group } = member;
    return member.isReadyFor(mode) && (!mode.logicalOrder || (group.follower === undefined && group.next === member));
  }

  /** The row is in the table, and has a unit. */
  onAdded(added: Row): void {
    const unit = added.key as Unit<unknown>;
    if (this.#units.has(unit)) this.#add(added);
    else if (factsOf(added).place?.arrivedAt !== undefined || this.#wantsPlainGroups()) this.cover(unit);
    this.onUnitChanged(unit);
  }

  onHeld({ sequence }: Row): void {
    const member = this.#members.get(sequence);
    if (member === undefined) return;
    member.group.onHeld(member);
    this.#promoteNext(member.group);
  }

  /** The row has come back, fallen due or been unblocked. */
  onChanged(changed: Row): void {
    const { sequence } = changed;
    if (!this.#units.has(changed.key as Unit<unknown>) || changed.has(RowFlag.held)) return;
    // One that is parked may yet be skipped, which is as good as a rejection.
    if (!changed.has(RowFlag.parked)) this.takings.delete(sequence);
    const member = this.#members.get(sequence);
    if (member?.isFree === false) member.group.onFreed(member);
    this.offers.promote(sequence);
    if (member !== undefined) this.#promoteAround(member);
  }

  onUnitChanged(unit: Unit<unknown>): void {
    if (this.#units.has(unit)) this.offers.onUnitChanged(unit);
  }

  /** Comes before a message, or the first segment of a whole, is accepted or dies. What was begun can be finished. */
  onLeaving(leaving: Row): void {
    const member = this.#members.get(leaving.sequence);
    const taking = this.takings.get(leaving.sequence);
    if (member === undefined || (taking === undefined && member.isFree)) return;
    const { group, released } = member;
    this.touch(group);
    if (taking === undefined) return;
    const { mode, sequences, joined } = taking;
    const message = mode.joins ? member.parts : member.message;
    const how = mode.joins ? Released.run : Released.segments;
    if ((mode.joins ? joined === "run" : mode.allSegments) && (released & how) === 0 && message?.isComplete) {
      this.#release(message.members, sequences, how);
      message.isSealed = true;
      message.isBegun ||= mode.joins;
    }
    if (released & Released.group) return;
    const isWholeGroup = mode.allMessages && member.place.inGroup && group.isWhole;
    const before = group.consumed;
    if (mode.logicalOrder) for (const sequence of sequences) group.onConsumed(this.#members.get(sequence)!);
    if (isWholeGroup || group.delivered.hasEnded) {
      this.#release(group.members, sequences, Released.group);
      group.isSealed = true;
      if (before !== START) this.#progress.erase(group.id);
    } else if (group.consumed !== before) {
      this.#progress.save(group, leaving.has(RowFlag.persistent));
    }
  }

  onRemoved(removed: Row): void {
    const unit = removed.key as Unit<unknown>;
    const member = this.#members.get(removed.sequence);
    this.onUnitChanged(unit);
    if (unit.size === 0) this.#units.delete(unit);
    if (member === undefined) return;
    this.takings.delete(member.sequence);
    this.#members.delete(member.sequence);
    member.group.remove(member);
    if (member.parts?.members.size) this.offers.onMessageChanged(member.parts);
    this.review(member.group);
  }

  /** The group has lost a member or its follower. */
  review(group: Group): void {
    this.#promoteNext(group);
    if (group.members.size > 0 || group.follower !== undefined) return;
    this.groups.delete(group);
    if (this.#byId.get(group.id) === group) this.#byId.delete(group.id);
    else if (this.#releasedById.get(group.id) === group) this.#releasedById.delete(group.id);
  }

  /** Moves the group to the end of the order of age. A start does so too: the broker's absence is no sender's fault. */
  touch(group: Group): void {
    group.changedAt = this.#context.clock.now();
    this.groups.delete(group);
    this.groups.add(group);
  }

  #wantsPlainGroups(): boolean {
    for (const mode of this.offers.modes) if (speaksOfGroups(mode)) return true;
    return this.coversPlainGroups;
  }

  #add(added: Row): void {
    const { place = implicitPlace(added), released = 0 } = factsOf(added);
    if (place === undefined) return;
    const group = this.#groupFor(place, added.sequence, released);
    const member = new Member(added.sequence, place, group, released);
    const wasWhole = group.isWhole;
    this.#members.set(member.sequence, member);
    group.add(member);
    if (added.has(RowFlag.held)) group.onHeld(member);
    this.touch(group);

    const { message } = member;
    const completes = message?.isComplete && !message.isAnnounced;
    if (message !== undefined) message.isAnnounced = message.isComplete;
    const ready = !wasWhole && group.isWhole ? group.members : completes ? message.members : [];
    for (const { sequence } of ready) this.offers.promote(sequence);
    this.#promoteAround(member);
  }

  #groupFor(place: Place, sequence: number, released: number): Group {
    const isReleased = (released & Released.group) !== 0;
    const byId = isReleased ? this.#releasedById : this.#byId;
    const known = byId.get(place.groupId);
    if (known !== undefined && (isReleased || known.accepts(place, sequence))) return known;
    const isSequel = isReleased || known !== undefined;
    const group = isSequel ? new Group(place.groupId) : this.#progress.restore(place.groupId);
    group.isSealed = isReleased;
    byId.set(place.groupId, group);
    return group;
  }

  #release(members: ReadonlySet<Member>, leaving: readonly number[], how: number): void {
    if (members.size === leaving.length) return;
    const spared = new Set(leaving);
    for (const member of members) {
      if (member.released & how || spared.has(member.sequence) || !this.#table.find(member.sequence, row)) continue;
      member.released |= how;
      row.note = new JsonNote({ ...factsOf(row), released: member.released });
      this.#context.store.tables.update(this.#table, row);
    }
  }

  #promoteAround({ parts, group }: Member): void {
    if (parts !== undefined) this.offers.onMessageChanged(parts);
    this.#promoteNext(group);
  }

  #promoteNext(group: Group): void {
    const next = group.isOrdered ? group.next : undefined;
    if (next !== undefined) this.offers.promote(next.sequence);
  }
}

function implicitPlace({ key, flags }: Row): Place | undefined {
  return flags & RowFlag.group ? { groupId: key!.name, number: 1, inGroup: true } : undefined;
}
