// Holds persistent messages back until the journal says that they may have been delivered.
// The mark runs ahead of the deliveries, as far as they got in the last second, so they seldom wait for it.
// As it follows the messages themselves in the journal, whatever is below it is also stored.

import type { Clock, Task } from "../base/clock.ts";
import type { SyncWaiter } from "../store/journal.ts";
import { type Row, RowFlag } from "../store/row.ts";
import type { Store } from "../store/store.ts";
import type { Table } from "../store/table.ts";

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
  readonly #store: Store;
  readonly #table: Table;
  readonly #clock: Clock;
  readonly #onOpened: Task;
  #windowStartedAt = Number.NEGATIVE_INFINITY;
  #reachedAtWindowStart = 0;
  #lastPace = 0;

  constructor(store: Store, table: Table, clock: Clock, onOpened: Task) {
    this.#store = store;
    this.#table = table;
    this.#clock = clock;
    this.#onOpened = onOpened;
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

  /** Returns whether it has just moved the mark past every message, in which case `onOpened` will follow. */
  advance(): boolean {
    const mark = this.#table.deliveredMark;
    if (mark >= this.#guardedBelow || this.reached === 0) return false;
    const lead = this.#pace();
    const wanted = Math.min(this.#guardedBelow, this.reached + lead);
    // New arrivals are being written anyway. For a backlog, one write serves half of the lead.
    if (wanted <= mark || (wanted < this.#guardedBelow && mark - this.reached >= lead / 2)) return false;
    this.#store.tables.setDeliveredMark(this.#table, wanted);
    this.#store.whenSynced(this, wanted);
    return wanted === this.#guardedBelow;
  }

  /** For a clean stop, once the deliveries that were out have been marked one by one. */
  retract(): void {
    if (this.#table.deliveredMark > this.doubtfulBelow)
      this.#store.tables.setDeliveredMark(this.#table, this.doubtfulBelow);
  }

  onSynced(mark: number): void {
    this.openBelow = mark;
    this.#onOpened();
  }

  #pace(): number {
    const now = this.#clock.elapsed();
    const age = now - this.#windowStartedAt;
    if (age >= PACE_WINDOW_MS) {
      this.#lastPace = age < 2 * PACE_WINDOW_MS ? this.reached - this.#reachedAtWindowStart : 0;
      this.#windowStartedAt = now;
      this.#reachedAtWindowStart = this.reached - 1;
    }
    return Math.min(FARTHEST_LEAD, 4 * Math.max(this.#lastPace, this.reached - this.#reachedAtWindowStart));
  }
}
