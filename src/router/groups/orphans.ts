// The parts of messages and groups that are not whole: what each lacks, and their end once nothing more has come.

import { Slice } from "../../base/slice.ts";
import { Reason } from "../../message/mq/constants.ts";
import { Row, RowFlag } from "../../store/row.ts";
import type { Backlog } from "../backlog.ts";
import type { Consumer } from "../consumer.ts";
import type { RouterContext } from "../context.ts";
import { undeliverable } from "../death.ts";
import type { Policy } from "../policy.ts";
import type { Removals } from "../removals.ts";
import type { Group, Member, SegmentMember } from "./group.ts";
import type { GroupIndex } from "./group-index.ts";
import type { Gap, Parts } from "./parts.ts";

export interface Orphan {
  readonly groupId: string;
  /** How many of its messages and segments are waiting for the rest. */
  readonly messages: number;
  /** When the first and the last of those came, in milliseconds since the epoch. */
  readonly since: number;
  readonly lastArrival: number;
  /** The sequence numbers of which the group has nothing. */
  readonly missingMessages: readonly Gap[];
  /** The bytes that each of its segmented messages lacks. */
  readonly missingBytes: readonly { readonly sequenceNumber: number; readonly gaps: readonly Gap[] }[];
}

interface Lack extends Pick<Orphan, "missingMessages" | "missingBytes"> {
  readonly members: readonly Member[];
}

const [BY_LACK_OF_SEGMENTS, BY_LACK_OF_MESSAGES] = [
  undeliverable("The rest of its message did not come within orphanTimeout.", undefined, Reason.incompleteMessage),
  undeliverable("The rest of its group did not come within orphanTimeout.", undefined, Reason.incompleteGroup),
];

const row = new Row();

export class Orphans {
  readonly #context: RouterContext;
  readonly #backlog: Backlog<Consumer>;
  readonly #policy: Policy;
  readonly #removals: Removals;
  #isSweeping = false;

  constructor(context: RouterContext, backlog: Backlog<Consumer>, policy: Policy, removals: Removals) {
    this.#context = context;
    this.#backlog = backlog;
    this.#policy = policy;
    this.#removals = removals;
  }

  /** Those that have been waiting longest come first. */
  *list(): Generator<Orphan> {
    const index = this.#backlog.groups;
    for (const group of index?.groups ?? []) {
      const { members, ...missing } = lackOf(group, index!.coversPlainGroups);
      if (members.length === 0) continue;
      const arrivals = members.map(({ place }) => place.arrivedAt ?? group.changedAt);
      const since = arrivals.reduce((a, b) => Math.min(a, b));
      const lastArrival = arrivals.reduce((a, b) => Math.max(a, b));
      yield { groupId: group.id, messages: members.length, since, lastArrival, ...missing };
    }
  }

  /** Called about once a second, if the queue has a time limit. */
  sweep(): void {
    const { groups: index, table } = this.#backlog;
    if (table.dropped) this.#context.expiring.delete(this);
    else if (index !== undefined && !this.#isSweeping) this.#continue(this.#steps(index));
  }

  #continue(steps: Iterator<void>): void {
    const { chores, clock, store } = this.#context;
    const slice = new Slice(clock);
    // A dead message is written again, which must wait like any other send.
    do this.#isSweeping = !this.#backlog.table.dropped && store.pressure.state !== "red" && !steps.next().done;
    while (this.#isSweeping && slice.step() && !chores.areBehind);
    if (this.#isSweeping) chores.whenDone(() => clock.nextTurn(() => this.#continue(steps)));
  }

  *#steps(index: GroupIndex): Generator<void> {
    const { orphanTimeout } = this.#policy;
    const limit = this.#context.clock.now() - orphanTimeout;
    for (const group of index.groups) {
      if (group.changedAt > limit || orphanTimeout === 0) return;
      index.touch(group);
      for (const member of lackOf(group, index.coversPlainGroups).members) {
        const death = member.hasAllSegments ? BY_LACK_OF_MESSAGES : BY_LACK_OF_SEGMENTS;
        if (this.#backlog.table.find(member.sequence, row) && !row.has(RowFlag.held)) this.#removals.die(row, death);
        yield;
      }
      if (group.follower !== undefined && group.next === undefined) {
        // A consumer that is waiting for the rest of the group moves on.
        group.follower = undefined;
        index.review(group);
        this.#backlog.wake();
      }
      yield;
    }
  }
}

/** What has been consumed in logical order is not missing. */
function lackOf(group: Group, countsPlainGroups: boolean): Lack {
  const all = [...group.members];
  const messages = new Map<Parts<SegmentMember> | undefined, Lack["missingBytes"][number]>();
  for (const { hasAllSegments, message, place } of all) {
    if (hasAllSegments || messages.has(message)) continue;
    messages.set(message, { sequenceNumber: place.number, gaps: message!.gaps(group.consumed.reachIn(place.number)) });
  }
  const missingBytes = [...messages.values()].filter(({ gaps }) => gaps.length > 0);

  const isCounted = countsPlainGroups || all.some(({ place }) => place.arrivedAt !== undefined);
  const awaitsGroup = ({ place, hasAllMessages }: Member) =>
    isCounted && place.feedback === undefined && !hasAllMessages;
  const missingMessages = all.some(awaitsGroup) ? group.gaps() : [];
  const isOrphan = (member: Member) => messages.get(member.message)?.gaps.length || awaitsGroup(member);
  const members = missingBytes.length + missingMessages.length > 0 ? all.filter(isOrphan) : [];
  return { members, missingMessages, missingBytes };
}
