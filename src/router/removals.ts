// The ways in which messages leave a queue without being accepted: death, expiry, eviction and purging.

import { isTagged, numberOf, textOf } from "../amqp/values.ts";
import type { Task } from "../base/clock.ts";
import { Slice } from "../base/slice.ts";
import type { Edits } from "../message/edit.ts";
import { Envelope, Property } from "../message/envelope.ts";
import { Reason } from "../message/mq/constants.ts";
import { CONDEMNED, Row, RowFlag } from "../store/row.ts";
import type { Backlog } from "./backlog.ts";
import type { Consumer } from "./consumer.ts";
import type { DiscardReason, RouterContext } from "./context.ts";
import type { Cursor } from "./cursor.ts";
import {
  asDeadMessage,
  BY_EXPIRY,
  DEAD_MESSAGE_QUEUE,
  type Death,
  deathEdits,
  expiryMustWait,
  isKept,
  isLogged,
  undeliverable,
} from "./death.ts";
import { definitionOf, subscriptionIdOf } from "./definitions.ts";
import { factsOf, wants } from "./facts.ts";
import { addressOf, type Policy } from "./policy.ts";
import { rewrite } from "./rewrite.ts";
import { NO_CLIENT, Step } from "./trace/history.ts";

const LONGEST_COMMENT = 1024;
const LAST_RESORT = addressOf("queue", DEAD_MESSAGE_QUEUE);
const DELETIONS = {
  purged: "An operator purged its queue.",
  deleted: "An operator deleted it.",
  "destination-deleted": "An operator deleted its queue or subscription.",
} satisfies Partial<Record<DiscardReason, string>>;

const row = new Row();
const original = new Row();
const firstPiece = new Row();
const envelope = new Envelope();

export class Removals {
  /** Dead, but still in the table until they have been moved. */
  readonly leaving = { messages: 0, bytes: 0 };
  readonly #context: RouterContext;
  readonly #backlog: Backlog<Consumer>;
  readonly #policy: Policy;
  readonly #address: string;
  readonly #onRoom: Task;
  #evictions: Cursor | undefined;
  #sweeping = false;

  constructor(context: RouterContext, backlog: Backlog<Consumer>, policy: Policy, address: string, onRoom: Task) {
    this.#context = context;
    this.#backlog = backlog;
    this.#policy = policy;
    this.#address = address;
    this.#onRoom = onRoom;
  }

  die(dying: Row, death: Death): void {
    if (death === BY_EXPIRY && this.#policy.outbound?.whenExpired === "log" && !dying.has(RowFlag.held)) {
      this.#logAndExpire(dying);
      return;
    }
    const context = this.#context;
    const isLastResort = this.#address === LAST_RESORT;
    const kept = !isLastResort && isKept(dying, death, this.#policy);
    context.history.remark(kept ? Step.died : Step.discarded, this.#backlog.table, dying.sequence, death.comment);
    if (isLogged(dying, context)) {
      context.logger.info(
        { event: "message.died", destination: this.#address, reason: death.reason, kept },
        `A message died. ${death.comment}`,
      );
    }
    this.#backlog.groups?.onLeaving(dying);
    if (!kept) this.#report(dying, death, false);
    if (kept) this.#move(dying, death);
    else if (death === BY_EXPIRY) this.#discard(dying, "expired");
    else this.#discard(dying, isLastResort ? "rejected-dead-message" : "dead-message-not-kept");
    this.#onRoom();
  }

  /** Finishes the move of a message that had been condemned when the broker stopped. */
  finish(sequence: number): void {
    if (!this.#backlog.table.find(sequence, row)) return;
    row.failures = 1;
    this.#move(row, undeliverable("It was found undeliverable just before the broker stopped."));
  }

  /** False if consumers hold all that is left. */
  evictOne(): boolean {
    const byPriority = this.#policy.whenFull === "remove-low-priority";
    this.#evictions ??= this.#backlog.openCursor(RowFlag.held);
    if (!this.#evictions.peekOldest(row, byPriority)) return false;
    this.die(row, {
      reason: byPriority ? "LOW_PRIORITY" : "OLDEST",
      comment: "Its destination was full.",
      feedback: Reason.queueFull,
    });
    return true;
  }

  /** Removes the expired messages that nobody holds. */
  sweep(): void {
    const { table } = this.#backlog;
    if (table.dropped || !table.mayExpire) this.#context.expiring.delete(this);
    else if (!this.#sweeping && this.#policy.outbound?.whenExpired !== "always-forward") this.#sweepFrom(0);
  }

  /** Removes all that is there now and that nobody holds. */
  purge(reason: keyof typeof DELETIONS, done: (count: number) => void): void {
    const { chores, clock, history } = this.#context;
    const { table } = this.#backlog;
    const end = table.nextSequence;
    let next = 0;
    let count = 0;
    const run = (): void => {
      const slice = new Slice(clock);
      const from = next;
      let mayHaveReported = false;
      while (slice.step() && !table.dropped && table.seekState(next, RowFlag.held, 0, row) && row.sequence < end) {
        next = row.sequence + 1;
        mayHaveReported ||= row.note !== undefined;
        this.reportDeletion(row, reason);
        this.#discard(row, reason);
        count++;
      }
      history.notePurge(table, from, next);
      this.#onRoom();
      if (!slice.isSpent) done(count);
      else if (mayHaveReported) chores.whenDone(() => clock.nextTurn(run));
      else clock.nextTurn(run);
    };
    run();
  }

  /** For a message that an operator is about to remove, and whose sender would otherwise wait for ever. */
  reportDeletion(message: Row, reason: keyof typeof DELETIONS): void {
    if (message.note !== undefined)
      this.#context.reports.raise(message, "exception", Reason.deleted, DELETIONS[reason]);
  }

  #sweepFrom(start: number): void {
    const { chores, clock, store } = this.#context;
    const { table } = this.#backlog;
    const now = clock.now();
    let next = start;
    const slice = new Slice(clock);
    while (slice.step() && !chores.areBehind && !table.dropped && table.seekExpired(next, now, row)) {
      next = row.sequence + 1;
      if (!row.has(RowFlag.held) && !expiryMustWait(row, this.#policy, store.pressure)) this.die(row, BY_EXPIRY);
    }
    this.#sweeping = slice.isSpent || chores.areBehind;
    if (this.#sweeping) chores.whenDone(() => clock.nextTurn(() => this.#sweepFrom(next)));
  }

  /** Its id may have to be read back first. */
  #logAndExpire(expired: Row): void {
    const { chores, logger, store } = this.#context;
    const { table } = this.#backlog;
    const { sequence } = expired;
    this.#backlog.hold(expired, undefined);
    chores.add((resume) => {
      if (table.dropped || !table.find(sequence, original)) return true;
      const { bodies, tables } = store;
      const head = tables.headOf(original, firstPiece);
      if (!bodies.locate(head)) {
        bodies.fetch(head === original ? table : tables.piecesOf(original), head.sequence, resume);
        return false;
      }
      const id = envelope.read(bodies.bytes, bodies.start, bodies.end).property(Property.messageId);
      const bytes = isTagged(id) && id.type === "uuid" ? id.value : id;
      const shown = bytes instanceof Uint8Array ? Buffer.from(bytes).toString("hex") : (textOf(id) ?? numberOf(id));
      logger.info(
        { event: "message.expired", destination: this.#address, id: shown },
        "A message expired before it could be forwarded.",
      );
      this.die(original, BY_EXPIRY);
      return true;
    });
  }

  #report(dead: Row, death: Death, isMoved: boolean): void {
    const isPlainExpiry = death === BY_EXPIRY && (!isMoved || wants(dead, "expiry"));
    const comment =
      death.exception === undefined ? death.comment : `${death.comment} ${death.exception}`.slice(0, LONGEST_COMMENT);
    this.#context.reports.raise(dead, isPlainExpiry ? "expiry" : "exception", death.feedback, comment);
  }

  #discard(discarded: Row, reason: DiscardReason): void {
    this.#backlog.remove(discarded);
    this.#context.countDiscards(reason, 1);
  }

  #move(dying: Row, death: Death): void {
    const context = this.#context;
    const { table } = this.#backlog;
    const { sequence, size, failures } = dying;
    const address = factsOf(dying).journey?.to?.name ?? this.#address;
    const errorQueue = death === BY_EXPIRY ? this.#policy.outbound?.errorQueue : undefined;
    if (!dying.has(RowFlag.held)) this.#backlog.hold(dying, undefined);
    this.leaving.messages++;
    this.leaving.bytes += size;
    const moved = (copy: Row | undefined, edits?: Edits): void => {
      this.leaving.messages--;
      this.leaving.bytes -= size;
      if (copy === undefined) return;
      context.addDeadMessage(asDeadMessage(copy, edits?.withoutBody ?? false), errorQueue);
      if (!table.find(sequence, original)) return;
      this.#report(original, death, true);
      this.#backlog.remove(original);
    };
    const editsFor = (message: Envelope): Edits => {
      const definition = definitionOf(table);
      const subscription = definition.type === "subscription" ? subscriptionIdOf(definition) : undefined;
      context.history.identify(message, NO_CLIENT);
      return deathEdits(context, message, death, { address, subscription }, failures);
    };
    if (context.chores.attempt(rewrite(context.store, table, sequence, editsFor, moved))) return;
    // A consumer's verdict may be part of a commit, so it is stored now even though the move comes later.
    if (death.feedback !== Reason.backedOut || !table.find(sequence, original)) return;
    original.failures = CONDEMNED;
    context.store.tables.update(table, original);
  }
}
