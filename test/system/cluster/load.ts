// Steady, bounded traffic from waybill/client through every node to every shard, and its audit.

import { setTimeout as sleep } from "node:timers/promises";
import { type Connection, connect } from "../../../src/client/index.ts";
import type { Cluster } from "../../support/cluster.ts";
import { DeliveryAudit } from "../../support/delivery-audit.ts";

const UNITS = 4;
const WINDOW = 24;
/** How far a sender may be ahead of the consumers, who on a busy machine would otherwise never catch up. */
const AHEAD = 100;
const BURST = 4;
const PACE_MS = 40;

export const QUEUES = ["on-a", "on-b", "on-c", "spread"];
export const LOAD_SETTINGS = {
  "services.amqp.allowAnonymous": true,
  // A consumer that is cut off again and again must not kill its messages.
  "delivery.maxAttempts": 1000,
  destinations: JSON.stringify(
    QUEUES.map((name) => (name === "spread" ? { name, distributed: true } : { name, shard: name.at(-1) })),
  ),
};

export class Load implements AsyncDisposable {
  readonly audit = new DeliveryAudit("load");
  /** Failures that a program was told of. */
  readonly errors: string[] = [];
  /** Deliveries with `redelivered` set. */
  marked = 0;
  readonly #cluster: Cluster;
  readonly #connections: Connection[] = [];
  /** By sender and queue. */
  readonly #flows: { name: string; sent: number; confirmed: number }[] = [];
  #isPaused = false;
  #isOver = false;

  /** Each client is given one node's address, and has to learn the others. */
  static async start(cluster: Cluster): Promise<Load> {
    const load = new Load(cluster);
    for (const { name, process } of cluster.nodes) {
      const url = `amqp://127.0.0.1:${process.ports.amqp}`;
      // Senders leave a silent node by themselves. Receivers wait for it, and so hear whatever it says on waking.
      const [sending, receiving] = [await load.#connect(url, {}), await load.#connect(url, { nodeTimeoutMs: 0 })];
      for (const queue of QUEUES) {
        await receiving.listen(queue, (message) => load.#onMessage(message));
        void load.#send(sending, queue, `${name} to ${queue}`);
      }
    }
    return load;
  }

  private constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** Until each sender has had further messages confirmed by each queue, and those have been delivered. */
  async flows(): Promise<void> {
    const goals = this.#flows.map(({ sent }) => sent + UNITS);
    const hasFlowed = ({ name, confirmed }, i) =>
      confirmed >= goals[i] && this.audit.seen.has(idOf(name, goals[i] - 1));
    await this.#cluster.until("messages flow", () => this.errors.length > 0 || this.#flows.every(hasFlowed));
  }

  /** Holds the senders until all that they have sent is confirmed and delivered. */
  async catchUp(): Promise<void> {
    this.#isPaused = true;
    const isDone = () => this.#flows.every(({ sent, confirmed }) => sent === confirmed) && this.audit.owed.length === 0;
    await this.#cluster
      .until("all is delivered", () => this.errors.length > 0 || isDone())
      .catch((error) => {
        throw new Error(`Still owed: ${this.audit.owed.slice(0, 10)}. ${JSON.stringify(this.#flows)}`, {
          cause: error,
        });
      });
    this.#isPaused = false;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#isOver = true;
    await Promise.allSettled(this.#connections.map((connection) => connection.close()));
  }

  async #connect(url: string, options: object): Promise<Connection> {
    const patience = { sendTimeoutMs: 0, timeoutMs: 0, connectTimeoutMs: 2000, closeTimeoutMs: 1000 };
    const onError = (error) => this.errors.push(error.message);
    this.#connections.push(await connect(url, { ...patience, ...options, maxReconnectDelayMs: 300, onError }));
    return this.#connections.at(-1)!;
  }

  async #send(connection: Connection, queue: string, name: string): Promise<void> {
    const flow = { name, sent: 0, confirmed: 0 };
    this.#flows.push(flow);
    const hasRoom = () =>
      flow.sent - flow.confirmed < WINDOW && (flow.sent < AHEAD || this.audit.seen.has(idOf(name, flow.sent - AHEAD)));
    for (; !this.#isOver; await sleep(PACE_MS)) {
      for (let left = BURST; left > 0 && !this.#isPaused && hasRoom(); left--) {
        const [unit, index] = idOf(name, flow.sent++).split("#");
        connection.send(queue, { text: index, unitOfOrder: unit, properties: { unit } }).then(
          () => {
            flow.confirmed++;
            this.audit.confirm(unit, Number(index));
          },
          (error) => this.errors.push(`${name}: ${error.message}`),
        );
      }
    }
  }

  #onMessage(message): void {
    if (message.redelivered) this.marked++;
    this.audit.see({ unit: message.properties.unit, index: Number(message.text()), isMarked: message.redelivered });
  }
}

function idOf(flow: string, serial: number): string {
  return `${flow}/${serial % UNITS}#${Math.floor(serial / UNITS)}`;
}
