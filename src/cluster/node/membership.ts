// A node's place in the cluster: it joins, renews its lease, looks at the others, and ends those that have failed.
// Invariant: the lease is taken for valid only while no other node can have ended it, unless by its session's loss.

import { type Clock, coalesce, type Task } from "../../base/clock.ts";
import { messageOf, WaybillError } from "../../base/errors.ts";
import type { Logger } from "../../base/logger.ts";
import { StoppableClock } from "../../base/stoppable-clock.ts";
import { type ClusterDatabase, LEASE_MS, type LeaseCalls } from "../database/cluster-database.ts";
import { KeptSession } from "../database/kept-session.ts";
import type { Census, Report, ShardAssignment } from "./records.ts";
import { formatMismatch, protocolMismatch } from "./versions.ts";

/** Counted from the sending of a renewal, which is before the database starts to count. */
const VALID_MS = LEASE_MS - 1000;
const RENEW_MS = 1000;
const SURVEY_MS = 250;
/** An earlier run's lease has ended by then, even just after a database's start. */
const NAME_FREE_WITHIN_MS = LEASE_MS + 2000;

export interface MembershipOptions {
  readonly name: string;
  readonly run: string;
  readonly database: ClusterDatabase;
  readonly clock: Clock;
  readonly logger: Logger;
  report(): Report;
  onJoined(incarnation: number): void;
  /** There is a new census, or the lease has become valid or has lapsed. */
  onChange(): void;
  /** This node cannot be in the cluster. */
  onRefused(error: WaybillError): void;
}

export class Membership {
  census: Census = { format: 0, nodes: [], shards: [] };
  incarnation: number | undefined;
  /** Since when the lease has been valid without a break. */
  validSince = 0;
  /** Resolves when it first has a lease. */
  readonly joined: Promise<void>;
  #onFirstLease!: Task;
  readonly #options: MembershipOptions;
  readonly #clock: StoppableClock;
  readonly #session: KeptSession;
  readonly #stepSoon: Task;
  #renewedAt = Number.NEGATIVE_INFINITY;
  /** Whether the present session holds the lease. */
  #isBound = false;
  #lastReport = "";
  #isBusy = false;
  #isWanted = false;
  #hasWarned = false;
  #isRetired = false;
  #nameTakenSince: number | undefined;
  #waiting: Task[] = [];

  constructor(options: MembershipOptions) {
    this.#options = options;
    this.joined = new Promise((resolve) => {
      this.#onFirstLease = resolve;
    });
    this.#clock = new StoppableClock(options.clock);
    this.#stepSoon = coalesce(this.#clock, () => void this.#step());
    this.#session = new KeptSession({
      ...options,
      topic: "nodes",
      answerWithinMs: VALID_MS,
      onOpened: this.refresh,
      onNotice: this.refresh,
      onBroken: (cause) => this.#onBroken(cause),
    });
  }

  /** Whether this node may deliver from shards that others could take. */
  get isValid(): boolean {
    return this.#isBound && !this.hasLapsed;
  }

  get hasLapsed(): boolean {
    return this.#clock.elapsed() - this.#renewedAt >= VALID_MS;
  }

  start(): void {
    this.#session.open();
    this.#tick();
  }

  /** It will not join again. */
  retire(): void {
    this.#isRetired = true;
  }

  stop(): void {
    this.#isRetired = true;
    this.#isBound = false;
    this.#clock.stop();
    this.#session.close();
  }

  readonly refresh = (): void => {
    this.#isWanted = true;
    this.#stepSoon();
  };

  /** Resolves after a census that began after this call. It waits as long as the database is away. */
  nextCensus(): Promise<void> {
    this.refresh();
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  call<Answer>(ask: (database: LeaseCalls) => Promise<Answer>): Promise<Answer> {
    return this.#session.call(ask);
  }

  readonly #tick = (): void => {
    this.#clock.after(SURVEY_MS, this.#tick);
    this.refresh();
    if (this.hasLapsed) this.#options.onChange();
  };

  async #step(): Promise<void> {
    if (this.#isBusy || this.#isRetired || !this.#session.isOpen) return;
    this.#isBusy = true;
    this.#isWanted = false;
    const waiting = this.#waiting.splice(0);
    const refusal = await this.#exchange().catch(() => {
      this.#waiting.push(...waiting.splice(0));
      return undefined;
    });
    this.#isBusy = false;
    if (this.#isRetired) return;
    if (refusal !== undefined) return this.#options.onRefused(refusal);
    this.#options.onChange();
    for (const resolve of waiting) resolve();
    if (this.#isWanted) this.#stepSoon();
  }

  async #exchange(): Promise<WaybillError | undefined> {
    if (this.incarnation !== undefined) await this.#renew(this.incarnation);
    await this.#survey();
    const report = this.#options.report();
    const mismatch = formatMismatch(report, this.census);
    if (mismatch !== undefined || this.incarnation !== undefined || this.#isRetired) return mismatch;
    return protocolMismatch(report, this.census, this.#options.name) ?? this.#join(report);
  }

  async #survey(): Promise<void> {
    const survey = () => this.call((database) => database.survey<Report, ShardAssignment>());
    const census = await survey();
    const failed = census.nodes.filter(
      ({ lease, incarnation }) => lease?.hasFailed && incarnation !== this.incarnation,
    );
    for (const { incarnation } of failed) await this.call((database) => database.end(incarnation, "if-failed"));
    this.census = failed.length === 0 ? census : await survey();
  }

  async #renew(incarnation: number): Promise<void> {
    const report = this.#options.report();
    const text = JSON.stringify(report);
    const sentAt = this.#clock.elapsed();
    if (this.#isBound && text === this.#lastReport && sentAt - this.#renewedAt < RENEW_MS - SURVEY_MS / 2) return;
    if (await this.call((database) => database.renew(incarnation, this.#options.run, report))) {
      this.#lastReport = text;
      this.#onRenewed(sentAt);
      return;
    }
    if (this.#isRetired) return;
    this.#options.logger.warn(
      { event: "node.rejoining" },
      "The other nodes took this one for failed. It drops their shards and joins again.",
    );
    this.incarnation = undefined;
    this.#isBound = false;
    this.#options.onChange();
  }

  async #join(report: Report): Promise<WaybillError | undefined> {
    const { name, run, onJoined } = this.#options;
    const sentAt = this.#clock.elapsed();
    const incarnation = await this.call((database) => database.join(name, run, report));
    if (incarnation === undefined) {
      this.#nameTakenSince ??= sentAt;
      if (sentAt - this.#nameTakenSince < NAME_FREE_WITHIN_MS) return undefined;
      const message = `Another process is running as node ${name}. Stop it, or give this one another name with --node.`;
      return new WaybillError("IN_USE", message);
    }
    this.#nameTakenSince = undefined;
    this.incarnation = incarnation;
    this.#onRenewed(sentAt);
    onJoined(incarnation);
    this.#onFirstLease();
    await this.#survey();
    return undefined;
  }

  #onRenewed(sentAt: number): void {
    if (this.#hasWarned) this.#options.logger.info({ event: "database.up" }, "The cluster's database answers again.");
    if (!this.isValid) this.validSince = sentAt;
    this.#hasWarned = false;
    this.#renewedAt = sentAt;
    this.#isBound = true;
  }

  #onBroken(cause: unknown): void {
    const { logger, onChange } = this.#options;
    this.#isBound = false;
    this.#nameTakenSince = undefined;
    if (!this.#hasWarned) {
      const message = "The cluster's database is out of reach. Shards that can fail over deliver nothing meanwhile.";
      logger.warn({ event: "database.down", reason: messageOf(cause) }, message);
    }
    this.#hasWarned = true;
    onChange();
  }
}
