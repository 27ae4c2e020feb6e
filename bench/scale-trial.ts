// One broker with one large queue, and the timing of work on it while other clients use other queues.

import { amqpLoad, faultsOf, type LoadOptions, type LoadReport } from "../test/support/tools/amqp-load.ts";
import { scratchDirectory } from "../test/support/tools/paths.ts";
import type { WaybillOptions } from "./brokers.ts";
import { type EmbeddedBroker, startEmbeddedBroker } from "./embedded-broker.ts";
import type { Pinning } from "./machine.ts";
import { LONGEST_STAGE_SECONDS, loginOptions, moveMessages } from "./move-messages.ts";

export interface TrialPlan extends Pinning, WaybillOptions {
  count: number;
  size: number;
}

export interface Timing {
  step: string;
  ms: number;
  /** The longest round trips of the two bystanders. */
  transientWaitMs: number;
  durableWaitMs: number;
}

export const QUEUE = "large";
// Without it the smaller size would pay for compiling, and flatter the ratio.
const WARMUP = { address: "warm-up", count: 100_000 };

export class Trial implements AsyncDisposable {
  readonly timings: Timing[] = [];
  readonly #plan: TrialPlan;
  readonly #queueSettings: object;
  readonly #data = scratchDirectory("scale");
  #broker: EmbeddedBroker | undefined;

  constructor(plan: TrialPlan, queueSettings: object = {}) {
    this.#plan = plan;
    this.#queueSettings = queueSettings;
  }

  get count(): number {
    return this.#plan.count;
  }

  get broker(): EmbeddedBroker {
    if (!this.#broker) throw new Error("The trial's broker is not running.");
    return this.#broker;
  }

  /** Gives how long the warm-up's pace would take over `count` messages, in milliseconds. */
  async start(): Promise<number> {
    await this.restart();
    const { rate } = await this.move(WARMUP);
    return (this.count / rate) * 1000;
  }

  async restart(): Promise<void> {
    await this.#stopBroker();
    const destinations = [{ name: QUEUE, ...this.#queueSettings }];
    const cpu = this.#plan.brokerCpu;
    this.#broker = await startEmbeddedBroker({ ...this.#plan, dataDir: this.#data.path, cpu, destinations });
  }

  move(options: Partial<LoadOptions>): Promise<LoadReport> {
    const { count, size, clientCpu } = this.#plan;
    return moveMessages(this.broker, { address: QUEUE, count, size, ...options }, clientCpu);
  }

  /** `work` gives its own time in milliseconds, since only it knows what was mere waiting. */
  async time(step: string, work: () => Promise<number>): Promise<void> {
    await using transient = await this.#bystander(false);
    await using durable = await this.#bystander(true);
    const ms = await work();
    const [transientWaitMs, durableWaitMs] = (await Promise.all([transient.stop(), durable.stop()])).map(longestWaitMs);
    this.timings.push({ step, ms, transientWaitMs: transientWaitMs!, durableWaitMs: durableWaitMs! });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    using _ = this.#data;
    await this.#stopBroker();
  }

  async #bystander(durable: boolean) {
    // A queue of its own each time: a client's last acknowledgement may be cut off when it exits.
    const address = `bystander-${this.timings.length}-${durable ? "durable" : "transient"}`;
    const options = { ...loginOptions(this.broker), address, durable, seconds: 2 * LONGEST_STAGE_SECONDS };
    return (await amqpLoad()).ping(options, this.#plan.clientCpu);
  }

  async #stopBroker(): Promise<void> {
    await using _ = this.#broker;
    this.#broker = undefined;
  }
}

export function longestWaitMs(report: LoadReport): number {
  const faults = faultsOf(report);
  if (faults.length > 0) throw new Error(`a bystander's messages: ${faults.join(", ")}`);
  return report.longest_us / 1000;
}
