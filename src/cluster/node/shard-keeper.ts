// One shard's time on this node: it is taken, opened, served, restarted in place if it fails, and given up.

import type { Clock, Task } from "../../base/clock.ts";
import { messageOf, systemCode, WaybillError } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import { within } from "../../base/within.ts";
import type { Router } from "../../router/router.ts";
import type { Log } from "../../store/log.ts";
import { LeasedClock } from "./leased-clock.ts";
import type { Membership } from "./membership.ts";
import { Broken, type Ending, Opening } from "./opening.ts";
import { place } from "./place.ts";
import { holderOf, type Shard, type ShardAssignment } from "./records.ts";
import type { LocalShard } from "./view.ts";
import { watchLog } from "./watched-log.ts";

/** How long the links have to finish what is in flight before a planned move. */
const QUIESCE_MS = 5000;
const CLOSE_PATIENCE_MS = 5000;
/** Having served for this long, a shard has all its restarts again (D79). */
const HEALTHY_AFTER_MS = 60_000;

/** Where one opening of a shard keeps its bytes. */
export interface Site {
  readonly log: Log;
  readonly spillLog: Log;
  /** After the logs have been closed. If it fails, only an operator moves the shard again (D84). */
  leave(): Promise<void>;
}

export interface ShardOpening extends Pick<Site, "log" | "spillLog"> {
  readonly name: string;
  readonly routerClock: Clock;
  onFailure(error: Error): void;
}

/** A router with all that runs beside it. */
export interface RunningShard {
  readonly router: Router;
  /** For a clean stop, once every session has closed. The store may be closed when this calls back. */
  finish(done: Task): void;
  stop(): void;
}

export interface ShardKeeperOptions {
  readonly self: string;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly membership: Membership;
  readonly settings: { readonly restartAttempts: number; readonly restartDelay: number; readonly stallTimeout: number };
  openSite(shard: Shard): Promise<Site>;
  openShard(opening: ShardOpening): Promise<RunningShard>;
  onOpened(shard: LocalShard): void;
  beforeMove(shard: LocalShard): Promise<unknown>;
  onClosed(shard: LocalShard, wasPlanned: boolean): void;
}

export class ShardKeeper {
  readonly name: string;
  /** On this node's own disk, where it needs no lease. */
  readonly isPinned: boolean;
  readonly ended: Promise<void>;
  readonly #options: ShardKeeperOptions;
  #incarnation: number;
  #opening: Opening | undefined;
  #serving: Promise<Ending> | undefined;
  #isLeaving = false;
  #isDropped = false;

  constructor(options: ShardKeeperOptions, shard: Shard) {
    this.name = shard.name;
    this.isPinned = shard.placement.log === "local";
    this.#options = options;
    this.#incarnation = options.membership.incarnation!;
    this.ended = this.#run();
  }

  /** Hands the shard over, whether or not a node waits for it. */
  leave(): void {
    this.#isLeaving = true;
    this.#opening?.move();
  }

  /** Ends as a killed process would. Resolves once its files are closed. */
  async drop(): Promise<void> {
    this.#isDropped = true;
    this.#opening?.break({ kind: "dropped" });
    await this.#serving;
  }

  /** For each new census, and each change to the lease. */
  review(): void {
    const { membership, self } = this.#options;
    const opening = this.#opening;
    if (opening === undefined) return;
    const current = membership.census.shards.find(({ name }) => name === this.name);
    // A database that has gone back in time may say anything (F14).
    const isMine = current?.epoch === opening.shard.epoch && current.placement.holder === this.#incarnation;
    if (this.isPinned) this.#holdAgain();
    else if (membership.incarnation !== this.#incarnation || !isMine) {
      opening.break({ kind: "lost" });
      return;
    }
    opening.clock?.resume();
    opening.hasSuccessor = !this.isPinned && (current?.placement.target ?? self) !== self;
    if (opening.hasSuccessor) opening.move();
    this.#checkPulse(opening);
  }

  async #run(): Promise<void> {
    const { clock, logger, settings } = this.#options;
    const shard = this.name;
    for (let restarts = 0; ; restarts++) {
      const taken = await this.#take();
      if (taken === undefined) return;
      const opening = new Opening(taken, this.isPinned ? undefined : new LeasedClock(clock, this.#options.membership));
      this.#opening = opening;
      if (this.#isDropped) return;
      if (this.#isLeaving) return this.#release({});
      this.#serving = this.#serve(opening);
      const ending = await this.#serving;
      this.#opening = undefined;
      if (ending.kind === "handed-over") {
        logger.info({ event: "shard.handed-over", shard }, "A shard has been handed over.");
        return this.#release({ wasHandedOver: true });
      }
      if (ending.kind === "lost")
        logger.warn({ event: "shard.lost", shard }, "A shard is no longer this node's, and has been dropped here.");
      if (!("error" in ending)) return;

      const problem = `On node ${this.#options.self}: ${messageOf(ending.error)}`;
      if (clock.elapsed() - (opening.servingSince ?? clock.elapsed()) >= HEALTHY_AFTER_MS) restarts = 0;
      if (ending.kind !== "failed" || restarts >= settings.restartAttempts || this.#isLeaving) {
        logger.error(
          { event: "shard.given-up", shard, reason: messageOf(ending.error) },
          "A shard has failed, and this node gives it up.",
        );
        return this.#release({ problem, isStuck: ending.kind === "stuck" || undefined }, true);
      }
      logger.warn(
        { event: "shard.restarted", shard, reason: messageOf(ending.error) },
        "A shard has failed, and is started again here.",
      );
      await this.#edit((placement) => ({ ...placement, isOpen: false, problem }));
      await new Promise<void>((resolve) => clock.after(settings.restartDelay, resolve));
    }
  }

  #take(): Promise<Shard | undefined> {
    const { membership, self } = this.#options;
    const take = (shard: Shard): ShardAssignment | undefined => {
      if (this.isPinned) this.#incarnation = membership.incarnation ?? this.#incarnation;
      const holder = this.#incarnation;
      const isFree = (holderOf(shard, membership.census)?.incarnation ?? holder) === holder;
      if (!isFree || membership.incarnation !== holder || this.#isDropped) return undefined;
      const { placement } = shard;
      // A move whose target could not take the shard ends here instead.
      const target = placement.holder === holder ? placement.target : placement.target && self;
      return { ...placement, holder, owner: self, isOpen: false, target };
    };
    return place(membership, this.name, take, self);
  }

  async #serve(opening: Opening): Promise<Ending> {
    const { openSite, clock } = this.#options;
    const finding = openSite(opening.shard);
    const ending = await opening
      .unlessBroken(finding)
      .then((site) => this.#serveAt(site, opening))
      .catch((error): Ending => (error instanceof Broken ? error.ending : { kind: "failed", error }));
    const leaving = finding.then(
      (site) => site.leave(),
      () => {},
    );
    const left = leaving.then(
      () => ending,
      (error): Ending => ({ kind: "stuck", error }),
    );
    // Whoever is to have it next needs what the site's leaving does, but a hung disk may never let go.
    return ending.kind === "hung" || ending.kind === "dropped" ? within(clock, CLOSE_PATIENCE_MS, left, ending) : left;
  }

  async #serveAt(site: Site, opening: Opening): Promise<Ending> {
    const options = this.#options;
    const { clock } = options;
    const { name, epoch, placement } = opening.shard;
    opening.logs.push(watchLog(site.log, clock), watchLog(site.spillLog, clock));
    const starting = options.openShard({
      name,
      log: opening.logs[0]!.log,
      spillLog: opening.logs[1]!.log,
      routerClock: opening.clock ?? clock,
      onFailure: (error) =>
        opening.break(systemCode(error) === "STORE_FENCED" ? { kind: "lost" } : { kind: "failed", error }),
    });
    let running: RunningShard | undefined;
    let open: LocalShard | undefined;
    let closing: Promise<void> | undefined;
    try {
      running = await opening.unlessBroken(starting);
      const { router, finish, stop } = running;
      // Before anything is written, so that the next owner knows that a crash may have come between.
      await opening.unlessBroken(this.#noteServing(epoch));
      const local = { name, epoch, router, wasHandedOver: placement.wasHandedOver === true };
      open = local;
      opening.servingSince = clock.elapsed();
      options.onOpened(local);
      this.review();

      await opening.unlessBroken(opening.moveWanted);
      await opening.unlessBroken(within(clock, QUIESCE_MS, options.beforeMove(local), undefined));
      await opening.unlessBroken(new Promise<void>(finish));
      stop();
      open = undefined;
      options.onClosed(local, true);
      if (opening.hasSuccessor) await opening.unlessBroken(router.keepAllMessages());
      closing = router.store.close();
      await opening.unlessBroken(closing);
      return { kind: "handed-over" };
    } catch (error) {
      site.log.abandon?.();
      if (running !== undefined) abandon(running);
      if (open !== undefined) options.onClosed(open, false);
      const closed = starting.then((late) => {
        if (running === undefined) abandon(late);
        return closing ?? late.router.store.close();
      });
      const isHung = error instanceof Broken && error.ending.kind === "hung";
      await within(clock, isHung ? 0 : CLOSE_PATIENCE_MS, Promise.allSettled([closed]), undefined);
      throw error;
    }
  }

  async #noteServing(epoch: number): Promise<void> {
    const { self, logger } = this.#options;
    const noted = await this.#edit((placement) => ({
      ...placement,
      isOpen: true,
      served: { node: self, epoch },
      target: placement.target === self ? undefined : placement.target,
      wasHandedOver: undefined,
    }));
    if (noted === undefined) throw new Broken({ kind: "lost" });
    logger.info({ event: "shard.served", shard: this.name, epoch }, "A shard is served here.");
  }

  async #release(changes: Partial<ShardAssignment>, hasFailed = false): Promise<void> {
    await this.#edit(({ holder, failedOn, target, ...kept }) => ({
      ...kept,
      ...changes,
      isOpen: false,
      target: target === this.#options.self ? undefined : target,
      failedOn: hasFailed ? [...failedOn, holder!] : failedOn,
    }));
  }

  /** Does nothing once another has the shard. */
  #edit(change: (placement: ShardAssignment) => ShardAssignment): Promise<Shard | undefined> {
    const edit = ({ placement }: Shard) => (placement.holder === this.#incarnation ? change(placement) : undefined);
    return place(this.#options.membership, this.name, edit);
  }

  /** A pinned shard has served on while its node was taken for failed. */
  #holdAgain(): void {
    const { membership } = this.#options;
    const holder = membership.incarnation;
    if (holder === undefined || holder === this.#incarnation) return;
    this.#incarnation = holder;
    void place(membership, this.name, ({ placement }) => ({ ...placement, holder: this.#incarnation }));
  }

  /** Time without a lease is not counted, as the database may have been away for everyone. */
  #checkPulse(opening: Opening): void {
    const { membership, clock, settings } = this.#options;
    const since = Math.max(membership.validSince, Math.min(...opening.logs.map((log) => log.waitingSince())));
    if (this.isPinned || !membership.isValid || clock.elapsed() - since < settings.stallTimeout) return;
    const message = `Its store has not answered for ${settings.stallTimeout / 1000} s. Check that node's disk and network.`;
    opening.break({ kind: "hung", error: new WaybillError("STORE_FAILED", message) });
  }
}

function abandon({ router, stop }: RunningShard): void {
  router.store.abandon();
  stop();
}
