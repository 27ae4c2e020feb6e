// One shard's storage, put together: tables, the journal and the spill, and the upkeep that runs beside them.
// After a failure it does nothing more, since only a fresh look at the log can tell what is really there.

import type { Clock, Task, Timer } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import { BodyReader } from "./body-reader.ts";
import { Journal, type SyncWaiter } from "./journal.ts";
import type { Log, LogHealth, Space } from "./log.ts";
import { PageCache } from "./page-cache.ts";
import { Pressure } from "./pressure.ts";
import { type Recovered, recover } from "./recovery.ts";
import { type Snapshot, type SnapshotSource, takeSnapshot } from "./snapshot.ts";
import { Spill } from "./spill.ts";
import type { Table } from "./table.ts";
import { Tables } from "./tables.ts";
import { Upkeep } from "./upkeep.ts";
import { type Usage, usageOf } from "./usage.ts";

const TICK_MS = 1000;
const SPILL_POLL_MS = 1;
const RETRY_WHEN_FULL_MS = 250;
/** How long a close waits for a log that is away. */
const CLOSE_PATIENCE_MS = 5000;
/** A small disk gets small segments, or it could fill before one can be dropped. */
const FEWEST_SEGMENTS = 32;

export interface StoreOptions {
  readonly log: Log;
  /** For bodies that need not survive a restart. It is emptied at the start and at the end. */
  readonly spillLog: Log;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly segmentBytes: number;
  readonly cacheBytes: number;
  /** How much of its memory the process is using, from 0 to 1. */
  memoryShare(): number;
  /** A random 32-bit number. */
  newSalt(): number;
  onFailure(error: Error): void;
}

export class Store {
  readonly tables: Tables;
  readonly bodies: BodyReader;
  readonly pressure: Pressure;
  /** Called when `congested` may have ended or `pressure` has changed. */
  onRelief: Task = () => {};
  readonly #options: StoreOptions;
  readonly #cache: PageCache;
  readonly #journal: Journal;
  readonly #spill: Spill;
  readonly #upkeep: Upkeep;
  readonly #snapshotParts: Omit<SnapshotSource, "wait">;
  readonly #segmentBytes: number;
  readonly #congestionBytes: number;
  /** Ends each wait of the jobs that run beside the traffic. */
  readonly #waits = new Set<(reason: Error) => void>();
  #writesInFlight = 0;
  #onWritesEnded: Task | undefined;
  #upkeepRun: Promise<void> | undefined;
  #measuring: Promise<void> | undefined;
  #timer: Timer;
  #bytesSinceUpkeep = 0;
  #lastActivity = "";
  #closing = false;
  #failed = false;

  static async open(options: StoreOptions): Promise<Store> {
    const { log, spillLog, newSalt, clock, logger } = options;
    try {
      const recovered = await recover(log, newSalt, clock, logger);
      await wipe(spillLog);
      return new Store(options, recovered, await log.measure());
    } catch (error) {
      await log.close();
      throw error;
    }
  }

  private constructor(options: StoreOptions, recovered: Recovered, space: Space) {
    const { clock, log } = options;
    const { format, checkpoint } = recovered;
    const segmentBytes = Math.min(options.segmentBytes, space.totalBytes / FEWEST_SEGMENTS);
    const cache = new PageCache(options.cacheBytes);
    const shared = { cache, clock, format, write: this.#write };
    const journal = new Journal({ ...shared, log, segmentBytes, start: recovered.next });
    const spill = new Spill({ ...shared, log: options.spillLog });
    for (const [id, segment] of recovered.segments) journal.segments.set(id, segment);
    const tables = new Tables(recovered.tables, journal, spill, clock);
    const bodies = new BodyReader({ cache, format, areaOf: (row) => tables.areaOf(row), fail: this.#fail });
    const pressure = new Pressure(
      { ...options, rowCount: () => tables.rowCount, onChange: () => this.onRelief() },
      space,
    );
    pressure.measured(space);

    this.tables = tables;
    this.bodies = bodies;
    this.pressure = pressure;
    this.#options = options;
    this.#cache = cache;
    this.#journal = journal;
    this.#spill = spill;
    this.#segmentBytes = segmentBytes;
    this.#congestionBytes = Math.min(cache.capacityBytes / 4, 2 * segmentBytes);
    const parts = { clock, format, journal, spill, tables, bodies, pressure };
    this.#upkeep = new Upkeep({ ...parts, segmentBytes, checkpoint, wait: this.#wait });
    this.#snapshotParts = parts;
    this.#timer = clock.after(TICK_MS, this.#tick);
  }

  /** The logs are behind, and whoever brings more should wait for `onRelief`. */
  get congested(): boolean {
    return this.#journal.backlogBytes + this.#spill.backlogBytes > this.#congestionBytes;
  }

  /** For the broker's own work that found it `congested`: calls back in a later turn, when that may have ended. */
  whenLessCongested(task: Task): void {
    const { clock } = this.#options;
    // A sync says nothing of the spill, and comes at once if the journal is idle.
    const onSynced = () => (this.#spill.backlogBytes > 0 ? clock.after(SPILL_POLL_MS, task) : clock.nextTurn(task));
    this.#journal.whenSynced({ onSynced }, 0);
  }

  /** Calls back once every change made so far is durable: at once if it is, and always in order. */
  whenSynced(waiter: SyncWaiter, token: number): void {
    this.#journal.whenSynced(waiter, token);
  }

  /** As `whenSynced`, for a confirm that a client awaits, and that it may follow at once with more work. */
  answerWhenSynced(waiter: SyncWaiter, token: number): void {
    this.#journal.answerWhenSynced(waiter, token);
  }

  /** Runs the task as the last part of the present atomic change. It may change tables, but store no bodies. */
  beforeSealing(task: Task): void {
    this.#journal.beforeSealing(task);
  }

  /** Writes nothing more, as if the process had been killed. It must still be closed. */
  abandon(): void {
    this.#failed = true;
    this.#journal.stop();
    this.#stopJobs();
    this.#options.log.abandon?.();
  }

  health(): LogHealth {
    return this.#options.log.health?.() ?? { outage: undefined, warnings: [] };
  }

  /** All that is durable at one moment, for reading at leisure. Its segments stay until it lets go of them. */
  snapshot(): Promise<Snapshot> {
    return this.#insteadOfUpkeep(() => takeSnapshot({ ...this.#snapshotParts, wait: this.#wait }));
  }

  /** Makes the non-persistent messages of these tables durable. For when nothing else uses the store any more. */
  keepSpilled(tables: readonly Table[]): Promise<void> {
    return this.#insteadOfUpkeep(() => this.#upkeep.keepSpilled(tables));
  }

  /** Tidies up now, as a quiet store does by itself. */
  async compact(): Promise<void> {
    for (let before = Number.POSITIVE_INFINITY; this.usage().usedBytes < before; await this.#upkeepRun) {
      while (this.#upkeepRun !== undefined) await this.#upkeepRun;
      before = this.usage().usedBytes;
      this.#runUpkeep(true);
    }
  }

  usage(): Usage {
    return usageOf([this.#journal, this.#spill]);
  }

  async close(): Promise<void> {
    const { clock, log, spillLog } = this.#options;
    const patience = log.abandon && clock.after(CLOSE_PATIENCE_MS, () => log.abandon?.());
    this.#stopJobs();
    await this.#upkeepRun;
    await this.#measuring;
    if (!this.#failed) {
      this.#journal.writeLastBatch();
      await new Promise<unknown>((resolve) => {
        this.#waits.add(resolve);
        this.#journal.whenSynced({ onSynced: resolve }, 0);
      });
    }
    this.#failed = true;
    this.#journal.stop();
    await new Promise<void>((resolve) => {
      this.#onWritesEnded = resolve;
      if (this.#writesInFlight === 0) resolve();
    });
    // What these leave behind is only clutter, which the next start removes.
    await Promise.allSettled([log.trim(), wipe(spillLog)]);
    patience?.cancel();
    await Promise.allSettled([log.close(), spillLog.close()]);
  }

  /** So that no segment is dropped under the job. */
  async #insteadOfUpkeep<Result>(job: () => Promise<Result>): Promise<Result> {
    while (this.#upkeepRun !== undefined) await this.#upkeepRun;
    const running = job();
    const ended = (): void => {
      this.#upkeepRun = undefined;
    };
    this.#upkeepRun = running.then(ended, ended);
    return running;
  }

  readonly #write = (bytes: number, append: () => Promise<void>, done: Task): void => {
    const ended = (): boolean => {
      if (--this.#writesInFlight === 0) this.#onWritesEnded?.();
      return !this.#failed;
    };
    this.#writesInFlight++;
    append().then(
      () => {
        if (!ended()) return;
        done();
        this.#onWritten(bytes);
      },
      (error) => {
        if (!ended()) return;
        if (!isFull(error)) return this.#fail(error);
        this.pressure.wrote(this.pressure.freeBytes);
        this.#wait((retry) => this.#options.clock.after(RETRY_WHEN_FULL_MS, retry)).then(
          () => this.#write(bytes, append, done),
          () => this.#fail(error),
        );
      },
    );
  };

  #onWritten(bytes: number): void {
    this.pressure.wrote(bytes);
    if (this.pressure.needsMeasuring) this.#measure();
    this.#bytesSinceUpkeep += bytes;
    if (this.#bytesSinceUpkeep >= this.#segmentBytes) this.#runUpkeep(this.pressure.state === "red");
    this.onRelief();
  }

  readonly #tick = (): void => {
    this.#timer = this.#options.clock.after(TICK_MS, this.#tick);
    const { tail } = this.#spill;
    const activity = [this.#journal.replayCost, tail.id, tail.size, this.tables.rowCount].join();
    const quiet = activity === this.#lastActivity;
    this.#lastActivity = activity;
    if (quiet || this.pressure.memoryIsTight) this.#cache.trim();
    this.#measure();
    this.#runUpkeep(quiet || this.pressure.state === "red");
  };

  #measure(): void {
    if (this.#closing) return;
    this.#measuring ??= this.#options.log
      .measure()
      .then((space) => this.pressure.measured(space), this.#onJobError)
      .finally(() => {
        this.#measuring = undefined;
      });
  }

  #runUpkeep(thorough: boolean): void {
    if (this.#upkeepRun !== undefined || this.#closing) return;
    this.#bytesSinceUpkeep = 0;
    // From a fresh turn, since upkeep seals batches and must never do so in the middle of a change.
    this.#upkeepRun = this.#wait((done) => this.#options.clock.nextTurn(done))
      .then(() => this.#upkeep.run(thorough))
      .catch(this.#onJobError)
      .finally(() => {
        this.#upkeepRun = undefined;
      });
  }

  /** A job that ran out of space has changed nothing, and is tried again at the next tick. */
  readonly #onJobError = (error: unknown): void => {
    if (!this.#closing && !isFull(error)) this.#fail(error);
  };

  readonly #wait = (start: (done: Task) => void): Promise<void> =>
    new Promise((resolve, reject) => {
      if (this.#closing) throw new Error("The store is closing.");
      this.#waits.add(reject);
      start(() => {
        this.#waits.delete(reject);
        resolve();
      });
    });

  #stopJobs(): void {
    this.#closing = true;
    this.#timer.cancel();
    this.bodies.stop();
    for (const end of this.#waits) end(new Error("The store is closing."));
    this.#waits.clear();
  }

  readonly #fail = (error: unknown): void => {
    if (this.#failed) return;
    this.abandon();
    this.#options.onFailure(asError(error));
  };
}

async function wipe(log: Log): Promise<void> {
  for (const segment of (await log.open()).sizes.keys()) await log.drop(segment);
}

function isFull(error: unknown): boolean {
  return error instanceof WaybillError && error.code === "STORE_FULL";
}

function asError(error: unknown): Error {
  return error instanceof Error ? error : new Error(String(error));
}
