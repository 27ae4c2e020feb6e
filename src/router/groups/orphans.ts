// The parts of messages and groups that are not whole: what each lacks, and their end once nothing more has come.

import { Slice } from "../../base/slice.ts";
import { Reason } from "../../message/mq/constants.ts";
import { Row, RowFlag } from "../../store/row.ts";
import type { Backlog } from "../backlog.ts";
import type { Consumer } from "../consumer.ts";
import type { RouterContext } from "../context.ts";
import { type Death, undeliverable } from "../death.ts";
import type { Policy } from "../policy.ts";
import type { Removals } from "../removals.ts";
import type { Group, Member } from "./group.ts";
import type { Gap } from "./parts.ts";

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

const row = new Row();

export class Orphans {
  readonly #context: RouterContext;
  readonly #backlog: Backlog<Consumer>;
  readonly #policy: Policy;
  readonly #removals: Removals;

  constructor(context: RouterContext, backlog: Backlog<Consumer>, policy: Policy, removals: Removals) {
    this.#context = context;
    this.#backlog = backlog;
    this.#policy = policy;
    this.#removals = removals;
  }

  /** Whether a plain group-id is enough to make a group that can be incomplete. */
  get #countsPlainGroups(): boolean {
    return this.#policy.get?.some((option) => option === "all-messages" || option === "logical-order") ?? false;
  }

  /** Those that have been waiting longest come first. */
  *list(): Generator<Orphan> {
    for (const group of this.#backlog.groups?.groups ?? []) {
      const members = this.#orphansOf(group);
      if (members.length === 0) continue;
      const arrivals = members.map(({ place }) => place.arrivedAt ?? group.changedAt);
      const incomplete = members.filter(({ hasAllSegments }) => !hasAllSegments);
      const messages = new Map(incomplete.map(({ mixed, parts, place }) => [(mixed ?? parts)!, place.number]));
      yield {
        groupId: group.id,
        messages: members.length,
        since: arrivals.reduce((a, b) => Math.min(a, b)),
        lastArrival: arrivals.reduce((a, b) => Math.max(a, b)),
        missingMessages: members.some((member) => this.#lacksMessages(member)) ? group.gaps() : [],
        missingBytes: Array.from(messages, ([parts, sequenceNumber]) => ({ sequenceNumber, gaps: parts.gaps() })),
      };
    }
  }

  /** Called about once a second, if the queue has a time limit. */
  sweep(): void {
    const { chores, clock, expiring } = this.#context;
    const { groups: index, table } = this.#backlog;
    if (table.dropped) expiring.delete(this);
    if (table.dropped || index === undefined) return;
    const limit = clock.now() - this.#policy.orphanTimeout;
    const slice = new Slice(clock);
    for (const group of index.groups) {
      if (group.changedAt > limit || chores.areBehind) return;
      if (!slice.step()) {
        clock.nextTurn(() => this.sweep());
        return;
      }
      index.touch(group, clock.now());
      for (const member of this.#orphansOf(group)) {
        if (table.find(member.sequence, row) && !row.has(RowFlag.held)) this.#removals.die(row, deathOf(member));
      }
      if (group.follower === undefined || group.next !== undefined) continue;
      // A consumer that is waiting for the rest of the group moves on.
      group.follower = undefined;
      index.review(group);
      this.#backlog.wake();
    }
  }

  #orphansOf(group: Group): Member[] {
    return [...group.members].filter((member) => !member.hasAllSegments || this.#lacksMessages(member));
  }

  #lacksMessages({ place, hasAllMessages, group }: Member): boolean {
    const isCounted = this.#countsPlainGroups || place.arrivedAt !== undefined;
    const isNext = group.isOrdered && group.next !== undefined;
    return isCounted && place.feedback === undefined && !hasAllMessages && !isNext;
  }
}

function deathOf({ hasAllSegments }: Member): Death {
  const comment = `The rest of its ${hasAllSegments ? "group" : "message"} did not come within orphanTimeout.`;
  return undeliverable(comment, undefined, hasAllSegments ? Reason.incompleteGroup : Reason.incompleteMessage);
}
