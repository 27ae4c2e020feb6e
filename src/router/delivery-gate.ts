// Holds persistent messages back until the journal says that they may have been delivered.
// The mark runs ahead of the deliveries, as far as they got in the last second, so they seldom wait for it.
// As it follows the messages themselves in the journal, whatever is below it is also stored.

import type { SyncWaiter } from "../store/journal.ts";
import { type Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";
import type { RouterContext } from "./context.ts";

const PACE_WINDOW_MS = 1000;
const FARTHEST_LEAD = 8192;

export class DeliveryGate implements SyncWaiter {
  /** Persistent messages below this sequence may go out. */
  openBelow: number;
  /** Messages below this were perhaps delivered before a crash. */
  readonly doubtfulBelow: number;
  /** One past the newest message that a consumer has had or is waiting for. */
  reached = 0;
  /** One past the newest message that has to wait, and the newest that does although it is not persistent. */
  #guardedBelow: number;
  #committedBelow = 0;
  readonly #context: RouterContext;
  readonly #table: Table;
  readonly #waiter: { wake(): void };
  #window = 0;
  #reachedAtWindowStart = 0;
  #lastPace = 0;

  constructor(context: RouterContext, table: Table, waiter: { wake(): void }) {
    this.#context = context;
    this.#table = table;
    this.#waiter = waiter;
    this.openBelow = table.deliveredMark;
    this.doubtfulBelow = table.deliveredMark;
    this.#guardedBelow = table.nextSequence;
  }

  /** `withStoredWork` is for one that a commit adds beside work which a crash could still undo. Returns whether it must wait. */
  onAdded(row: Row, withStoredWork: boolean): boolean {
    const persistent = row.has(RowFlag.persistent);
    if (persistent || withStoredWork) this.#guardedBelow = row.sequence + 1;
    if (!persistent && withStoredWork) this.#committedBelow = row.sequence + 1;
    return persistent || withStoredWork;
  }

  guards(row: Row): boolean {
    return row.has(RowFlag.persistent) || row.sequence < this.#committedBelow;
  }

  /** Returns whether it has just moved the mark past every message, in which case the waiter will be woken. */
  advance(): boolean {
    const mark = this.#table.deliveredMark;
    if (mark >= this.#guardedBelow || this.reached === 0) return false;
    const lead = this.#pace();
    const wanted = Math.min(this.#guardedBelow, this.reached + lead);
    // New arrivals are being written anyway. For a backlog, one write serves half of the lead.
    if (wanted <= mark || (wanted < this.#guardedBelow && mark - this.reached >= lead / 2)) return false;
    this.#context.store.tables.setDeliveredMark(this.#table, wanted);
    this.#context.store.whenSynced(this, wanted);
    return wanted === this.#guardedBelow;
  }

  /** For a clean stop, once the deliveries that were out have been marked one by one. */
  retract(): void {
    if (this.#table.deliveredMark > this.doubtfulBelow)
      this.#context.store.tables.setDeliveredMark(this.#table, this.doubtfulBelow);
  }

  onSynced(mark: number): void {
    this.openBelow = mark;
    this.#waiter.wake();
  }

  #pace(): number {
    const window = this.#context.turnClock.period(PACE_WINDOW_MS);
    if (window !== this.#window) {
      this.#lastPace = window === this.#window + 1 ? this.reached - this.#reachedAtWindowStart : 0;
      this.#window = window;
      this.#reachedAtWindowStart = this.reached - 1;
    }
    return Math.min(FARTHEST_LEAD, 4 * Math.max(this.#lastPace, this.reached - this.#reachedAtWindowStart));
  }
}
