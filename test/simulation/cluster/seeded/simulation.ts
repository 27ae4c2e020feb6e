// One seed's run of a cluster: programs at work through overlapping faults, then calm, and an audit.

import { DeliveryAudit } from "../../../support/delivery-audit.ts";
import { Random } from "../../random.ts";
import type { RunOptions } from "../../seeded/simulation.ts";
import { source } from "../../sources.ts";
import { SimulatedCluster } from "../simulated-cluster.ts";
import type { Application } from "./application.ts";
import { FAULTS } from "./faults.ts";
import { MemberChanger } from "./membership.ts";
import { Mover, Receiver } from "./receivers.ts";
import { Resender } from "./resenders.ts";
import { NumberedSender, PlainSender } from "./senders.ts";

const STEPS = 250;
const CALM_WITHIN_MS = 120_000;
const QUIET_MS = 3000;
/** So many that some fall idle, lose their routes and come back. */
const MANY_UNITS = 25;

const SETTINGS = {
  services: { amqp: { idleTimeout: 0 } },
  // A program that is cut off again and again must not kill its messages.
  delivery: { maxAttempts: 2000 },
  // Longer than a clock is ever set wrong by.
  duplicates: { window: "3h" },
  cluster: { failbackAfter: "3s" },
  store: { segmentSize: "64KiB" },
  trace: { size: "16KiB" },
  destinations: [
    { name: "work", shard: "a" },
    { name: "left", shard: "b" },
    { name: "right", shard: "c" },
    { name: "plain", shard: "b" },
    { name: "news", kind: "topic", shard: "c" },
    { name: "spread", distributed: true },
    { name: "hashed", members: ["a", "b"], unitRouting: "hash" },
    { name: "parts", kind: "topic", members: ["b"], topicPolicy: "partitioned" },
  ],
} as const;

export class ClusterSimulation {
  readonly random: Random;
  /** Empty unless it is asked for. */
  readonly trace: string[] = [];
  readonly violations: string[] = [];
  readonly reached = new Set<string>();
  cluster!: SimulatedCluster;
  isCalm = false;
  faults = 0;
  readonly #seed: number;
  readonly #isTraced: boolean;
  readonly #sabotage: ((cluster: SimulatedCluster) => void) | undefined;
  readonly #audits = Object.fromEntries(SETTINGS.destinations.map(({ name }) => [name, new DeliveryAudit(name)]));
  readonly #applications: Pick<Application, "name" | "step" | "isBusy">[] = [];
  /** The nodes on which a fault is at work. */
  readonly #afflicted = new Set<string>();
  #contested: string[] = [];

  constructor(seed: number, { sabotage, isTraced = false }: RunOptions<SimulatedCluster> = {}) {
    this.#isTraced = isTraced;
    this.#seed = seed;
    this.#sabotage = sabotage;
    this.random = new Random(seed);
  }

  get messages(): string[] {
    return Object.values(this.#audits).flatMap(({ seen }) => [...seen]);
  }

  async run(): Promise<this> {
    try {
      await this.#start();
      for (let step = 0; step < STEPS && this.violations.length === 0; step++) await this.#step();
      if (this.violations.length === 0) await this.#calmDown();
      if (this.violations.length === 0) this.#auditTransactions();
    } catch (error) {
      this.check(false, `the run was cut short by ${error.stack}`);
    }
    return this;
  }

  readonly sleep = (ms: number) => new Promise<void>((resolve) => this.cluster.clock.after(ms, resolve));

  note(text: string, details?: unknown): void {
    if (!this.#isTraced) return;
    const json = JSON.stringify(details, (_, value) => (typeof value === "bigint" ? `${value}` : value));
    this.trace.push(`${this.cluster?.clock.elapsed().toFixed(1)} ${text} ${json ?? ""}`.trimEnd());
  }

  check(holds: unknown, violation: string): void {
    if (holds) return;
    this.violations.push(violation);
    this.note(`VIOLATION: ${violation}`);
  }

  reach(situation: string, isReached: unknown = true): void {
    if (isReached) this.reached.add(situation);
  }

  async #start(): Promise<void> {
    const audits = this.#audits;
    const onLog = (node: string, text: string) => this.note(`[${node}] ${text}`);
    this.cluster = await SimulatedCluster.start({ seed: this.#seed, settings: SETTINGS, onLog });
    this.#sabotage?.(this.cluster);
    const subscribers = ["news", "parts"].map(
      (name) => new Receiver(this, `from-${name}`, audits[name], source(`/topic/${name}`, { durable: true }), { name }),
    );
    for (const subscriber of subscribers) subscriber.step();
    await this.cluster.until(() => subscribers.every(({ isAttached }) => isAttached));
    const movers = [1, 2].map((n) => new Mover(this, `mover${n}`, audits.work, "work"));
    for (const mover of movers)
      mover.targets = ["left", "right"].map((address) => ({ address, audit: audits[address] }));
    this.#applications.push(
      ...subscribers,
      ...movers,
      ...["left", "right", "plain", "plain", "spread", "spread", "hashed"].map(
        (queue, n) => new Receiver(this, `receiver${n}`, audits[queue], queue),
      ),
      new NumberedSender(this, "to-work", "work", audits.work),
      new NumberedSender(this, "to-spread", "spread", audits.spread),
      new PlainSender(this, "to-plain", "plain", audits.plain),
      new PlainSender(this, "to-news", "/topic/news", audits.news),
      new NumberedSender(this, "to-hashed", "hashed", audits.hashed, MANY_UNITS),
      new NumberedSender(this, "to-parts", "/topic/parts", audits.parts, MANY_UNITS),
      ...["spread", "hashed"].map((name) => new Resender(this, `again-to-${name}`, name, audits[name])),
      ...["spread", "hashed"].map((name) => new MemberChanger(this, { kind: "queue", name })),
      new MemberChanger(this, { kind: "topic", name: "parts" }),
    );
  }

  async #step(): Promise<void> {
    const { cluster, random } = this;
    for (const application of this.#applications) application.step();
    if (!this.isCalm && random.chance(0.05)) {
      // In the middle of what the programs have just begun.
      await cluster.run(random.below(60) / 10);
      this.#afflict();
    }
    await cluster.run(random.chance(0.7) ? random.between(5, 40) : random.between(100, 600));
    for (const { violations } of Object.values(this.#audits))
      for (const text of violations.splice(0)) this.check(false, text);
    for (const { name, failure } of cluster.nodes) this.check(!failure, `node ${name} failed: ${failure}`);
    this.#checkOwners();
  }

  #afflict(): void {
    const spared = this.cluster.running.filter(({ name }) => !this.#afflicted.has(name));
    if (spared.length < 2) return;
    const node = this.random.pick(spared);
    const [what, fault] = this.random.pick(Object.entries(FAULTS));
    this.note(`FAULT: node ${node.name} ${what}`);
    this.reach(what);
    this.faults++;
    this.#afflicted.add(node.name);
    fault(node, this).then(
      () => this.#afflicted.delete(node.name) && this.note(`OVER: node ${node.name} ${what}`),
      (error) => this.check(false, `a fault was cut short by ${error.stack}`),
    );
  }

  /** The end of a session takes a moment to reach its node, so only what lasts from one step to the next counts. */
  #checkOwners(): void {
    const claims = this.cluster.running.flatMap(({ view }) => (view.membership.isValid ? [...view.local.keys()] : []));
    const contested = claims.filter((shard, i) => claims.indexOf(shard) < i);
    for (const shard of contested) this.check(!this.#contested.includes(shard), `shard ${shard} has two owners`);
    this.#contested = contested;
  }

  async #calmDown(): Promise<void> {
    const { clock } = this.cluster;
    this.note("the calm begins");
    this.isCalm = true;
    const deadline = clock.elapsed() + CALM_WITHIN_MS;
    const unfinished = () => [
      ...[...this.#afflicted].map((name) => `the fault of node ${name} goes on`),
      ...this.cluster.nodes.flatMap(({ name, core }) => (core?.cluster.view.isServing ? [] : `${name} does not serve`)),
      ...Object.values(this.#audits).flatMap(({ name, owed }) =>
        owed.length > 0 ? `${name}: ${owed[0]} is lost` : [],
      ),
      ...this.#applications.flatMap(({ name, isBusy }) => (isBusy ? `${name} still waits` : [])),
      ...this.#unmoved().map((id) => `${id} was never moved`),
    ];
    for (let busyAt = clock.elapsed(); clock.elapsed() - busyAt < QUIET_MS && this.violations.length === 0; ) {
      await this.#step();
      if (unfinished().length > 0) busyAt = clock.elapsed();
      this.check(busyAt < deadline, unfinished().slice(0, 5).join("; "));
    }
    this.reach("a write that an epoch refused", this.cluster.database.fenced > 0);
    this.reach("a marked repeat", this.#audits.plain.repeats > 0);
  }

  /** By the id that each had in `work`. */
  #movedTo(queue: string): string[] {
    return [...this.#audits[queue].seen].map((id) => id.replace(/:(\d+) by .*/, "#$1"));
  }

  #unmoved(): string[] {
    const moved = [new Set(this.#movedTo("left")), new Set(this.#movedTo("right"))];
    return [...this.#audits.work.seen].filter((id) => !moved.every((ids) => ids.has(id)));
  }

  #auditTransactions(): void {
    const { left, right } = this.#audits;
    for (const id of [...left.seen, ...right.seen]) {
      this.check(left.seen.has(id) && right.seen.has(id), `half of the transaction of ${id} took effect`);
    }
    const moved = this.#movedTo("left");
    for (const [i, id] of moved.entries()) this.check(moved.indexOf(id) === i, `${id} was moved twice`);
    for (const name of this.#applications.flatMap((application) => (application as Mover).rolledBack ?? [])) {
      this.check(!left.seen.has(`${name}#0`), `${name} was rolled back, and took effect`);
    }
  }
}
