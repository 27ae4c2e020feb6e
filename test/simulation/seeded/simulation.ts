// One seed's run: random steps, then calm, a drain of everything and an audit. The parts supply all the substance.

import { resolveSettings, type SettingsInput } from "../../../src/config/settings.ts";
import { Random } from "../random.ts";
import { type Ending, SimulatedBroker } from "../simulated-broker.ts";
import { Client } from "./client.ts";
import { chooseDestinations, entriesOf, queueOf } from "./destinations.ts";
import { type Part, partMakers } from "./part.ts";
import { type Backlog, type Consumer, type Destination, type Message, type Moment, unsettled } from "./records.ts";

const STEPS = 400;
/** Longer than any delay or short life that a part may choose. */
const CALM_MS = 8000;
/** Longer than the broker remembers anything that is over. */
const IDLE_MS = 150_000;
const FREQUENT_HOOKS = [
  "afterStep",
  "shapeMessage",
  "completeMessage",
  "onAnswer",
  "onSight",
  "onDelivery",
  "mayHaveLapsed",
  "excuse",
] as const;

/** Called with each broker as it starts, to plant a fault. */
export type Sabotage = (broker: SimulatedBroker) => void;

export interface RunOptions<Target> {
  sabotage?: (target: Target) => void;
  isTraced?: boolean;
}

export class Simulation {
  readonly random: Random;
  readonly settings: SettingsInput = { services: { amqp: { idleTimeout: 0 } }, trace: { size: "16KiB" } };
  readonly destinations: Destination[];
  readonly backlogs: Backlog[];
  readonly messages: Message[] = [];
  /** Every connection that there has been. */
  readonly clients: Client[] = [];
  readonly parts: Part[];
  /** What the parts do on each of the frequent occasions, gathered once. */
  readonly hooks: { [Name in (typeof FREQUENT_HOOKS)[number]]: NonNullable<Part[Name]>[] };
  /** Empty unless it is asked for. */
  readonly trace: string[] = [];
  readonly violations: string[] = [];
  readonly reached = new Set<string>();
  broker!: SimulatedBroker;
  /** Every broker that there has been. */
  readonly brokers: SimulatedBroker[] = [];
  restarts = 0;
  /** Cuts a pause between steps short at a chosen moment. A restart ends it. */
  ambush: { isDue(clientsHaveHeard: boolean): boolean; spring(): Promise<void> } | undefined;
  /** An administrator's connection, from the calm on. */
  operator!: Client;
  readonly #sabotage: Sabotage | undefined;
  readonly #isTraced: boolean;
  #crashes = 0;
  #tick = 0;
  #events = 0;

  constructor(seed: number, { sabotage, isTraced = false }: RunOptions<SimulatedBroker> = {}) {
    this.#isTraced = isTraced;
    this.#sabotage = sabotage;
    this.random = new Random(seed);
    this.destinations = chooseDestinations(this.random);
    this.backlogs = this.destinations.filter(({ kind }) => kind === "queue").map((queue) => queueOf(queue, this.now()));
    this.parts = [];
    for (const make of partMakers) {
      const part = make(this);
      if (!part.optional || this.random.chance(0.6)) this.parts.push(part);
    }
    this.hooks = Object.fromEntries(
      FREQUENT_HOOKS.map((name) => [name, this.parts.flatMap((part) => part[name]?.bind(part) ?? [])]),
    );
  }

  /** Ends at the first violation, since what follows one is seldom worth reading. */
  async run(): Promise<this> {
    try {
      await this.#start();
      const actions = this.parts.flatMap(({ actions = [] }) => actions);
      const weighted = actions.flatMap(([weight, act]) => Array.from({ length: weight }, () => act));
      for (let step = 0; step < STEPS && this.violations.length === 0; step++) {
        await this.random.pick(weighted)();
        for (const hook of this.hooks.afterStep) hook();
        if (this.random.chance(0.6)) await this.#pause();
      }
      for (const phase of [this.#calmDown, this.#drain, this.#audit, this.#fallIdle])
        if (this.violations.length === 0) await phase.call(this);
    } catch (error) {
      this.check(false, `the run was cut short by ${error.stack}`);
    }
    return this;
  }

  now(): Moment {
    return { tick: this.#tick++, ms: this.broker?.clock.now() ?? 0, restarts: this.restarts, crashes: this.#crashes };
  }

  note(text: string, details?: unknown): void {
    this.#events++;
    if (!this.#isTraced) return;
    const ms = this.broker?.clock.now() ?? 0;
    const json = JSON.stringify(details, (_, value) => (typeof value === "bigint" ? `${value}` : value));
    this.trace.push(`${ms} ${text} ${json ?? ""}`.trimEnd());
  }

  check(holds: unknown, violation: string): void {
    if (holds) return;
    this.violations.push(violation);
    this.note(`VIOLATION: ${violation}`);
  }

  reach(situation: string, isReached: unknown = true): void {
    if (isReached) this.reached.add(situation);
  }

  each(call: (part: Part) => void): void {
    this.parts.forEach(call);
  }

  judgeRefusal(error: { condition: string }, destination: Destination | undefined): void {
    const explained = this.parts.some((part) => part.explainsRefusal?.(error.condition, destination));
    this.check(explained, `${destination?.address} refused without cause: ${JSON.stringify(error)}`);
  }

  get readyClients(): Client[] {
    return this.clients.filter(({ isReady }) => isReady);
  }

  get readyConsumers(): Consumer[] {
    const ready: Consumer[] = [];
    for (const { consumers } of this.readyClients)
      for (const consumer of consumers) if (!consumer.left) ready.push(consumer);
    return ready;
  }

  /** Acts on one of the items, if there are any. */
  withAny<T>(items: readonly T[], act: (item: T) => unknown): unknown {
    return items.length > 0 ? act(this.random.pick(items)) : undefined;
  }

  /** The operator's view of a destination, which may have been reaped or never made. */
  control({ name, kind }: Pick<Destination, "name" | "kind">) {
    try {
      return this.broker.control(name, kind);
    } catch (error) {
      if (error.code !== "NOT_FOUND") throw error;
      return undefined;
    }
  }

  async restart(ending: Ending, downtimeMs: number): Promise<void> {
    this.note(`the broker ends by ${ending}`);
    for (const client of this.clients) if (!client.hasLeft) client.giveUp("lost");
    if (ending === "stop") await this.broker.stop();
    else this.#crashes++;
    this.restarts++;
    this.ambush = undefined;
    this.#adopt(await this.broker.restart(ending === "stop" ? "kill" : ending, this.settings, downtimeMs));
    await this.#inTurn("afterRestart");
  }

  /** Lets the diligent consumers accept what they are given, until nothing has happened for `quietMs`. */
  async runUntilQuiet(quietMs: number): Promise<void> {
    const isBehind = ({ diligent, deliveries }: Consumer) => diligent && deliveries.some(({ end }) => !end);
    for (let round = 0; round < 10_000 && this.violations.length === 0; round++) {
      for (const delivery of this.readyConsumers.filter(isBehind).flatMap(unsettled))
        delivery.consumer.client.settle(delivery, "accepted");
      const events = this.#events;
      // A client that the broker was not reading may have become able to settle.
      const isBusy = () => this.#events > events || this.readyConsumers.some(isBehind);
      await this.broker.clock.run(quietMs, isBusy);
      if (!isBusy()) return;
    }
    this.check(this.violations.length > 0, "the broker never came to rest");
  }

  async #start(): Promise<void> {
    for (const destination of this.destinations) {
      if (destination.origin !== "first use") this.each((part) => part.configure?.(destination));
    }
    this.settings.destinations = [...entriesOf(this.destinations), ...(this.settings.destinations ?? [])];
    this.note("settings", this.settings);
    const { settings } = this;
    const seed = this.random.below(2 ** 30);
    this.#adopt(await SimulatedBroker.start({ settings, resolved: resolveSettings(settings), seed }));
  }

  #adopt(broker: SimulatedBroker): void {
    this.broker = broker;
    this.brokers.push(broker);
    this.#sabotage?.(broker);
  }

  async #pause(): Promise<void> {
    const [{ ambush }, events] = [this, this.#events];
    const isSprung = () => ambush?.isDue(this.#events > events) ?? false;
    await this.broker.clock.run(this.#pauseMs(), isSprung);
    if (!isSprung()) return;
    await ambush!.spring();
    for (const hook of this.hooks.afterStep) hook();
  }

  /** Mostly less than a trip to the disk, so that steps land in the middle of each other's work. */
  #pauseMs(): number {
    const { random } = this;
    if (random.chance(0.02)) return random.between(200, 1500);
    return random.chance(0.2) ? random.between(2, 40) : random.below(100) / 100;
  }

  async #inTurn(hook: "afterRestart" | "calmDown" | "beforeDraining" | "drain" | "audit" | "cleanUp" | "whenIdle") {
    for (const part of this.parts) await part[hook]?.();
  }

  async #calmDown(): Promise<void> {
    this.note("the calm begins");
    this.operator = new Client(this, "operator", "admin");
    await this.broker.run(500);
    await this.#inTurn("calmDown");
    for (const consumer of this.readyConsumers) {
      const staysWithout = consumer.backlog.lasting || consumer.backlog.isQueue;
      if (staysWithout) consumer.client.detach(consumer);
      else consumer.client.makeDiligent(consumer);
    }
    await this.runUntilQuiet(CALM_MS);
  }

  async #drain(): Promise<void> {
    this.note("the drain begins");
    await this.#inTurn("beforeDraining");
    for (let events = -1; events < this.#events && this.violations.length === 0; ) {
      events = this.#events;
      await this.#inTurn("drain");
      await this.runUntilQuiet(1500);
    }
  }

  #audit(): Promise<void> {
    return this.#inTurn("audit");
  }

  async #fallIdle(): Promise<void> {
    await this.#inTurn("cleanUp");
    for (const client of this.readyClients) client.close();
    await this.broker.run(IDLE_MS);
    await this.#inTurn("whenIdle");
  }
}
