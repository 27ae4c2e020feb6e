// The kinds of work on a large queue whose cost must grow no faster than the queue. Each checks its own outcome.

import { setTimeout as delay } from "node:timers/promises";
import rhea from "rhea";
import { RheaConnection, terminus } from "../test/interop/clients/rhea.ts";
import { LONGEST_STAGE_SECONDS } from "./move-messages.ts";
import { QUEUE, type Trial } from "./scale-trial.ts";

export interface Scenario {
  queueSettings?: object;
  /** `fillEstimateMs` is about how long a fill of ordinary messages takes. */
  run(trial: Trial, fillEstimateMs: number): Promise<void>;
}

export const SCENARIOS = {
  selector: { run: selectLast },
  delay: { run: deliverDelayed },
  expiry: { run: (trial, estimate) => expire(trial, estimate, "Expiry, dropped", 0) },
  "expiry-kept": {
    queueSettings: { keepExpired: true },
    run: (trial, estimate) => expire(trial, estimate, "Expiry, kept as dead messages", trial.count),
  },
  purge: { run: purge },
} satisfies Record<string, Scenario>;

export type ScenarioId = keyof typeof SCENARIOS;

const DEAD_MESSAGE_QUEUE = "mq.sys.dmq";
const POLL_MS = 5;

async function selectLast(trial: Trial): Promise<void> {
  await trial.time("Plain messages, accepted", async () => (await trial.move({ consumers: 0 })).seconds * 1000);
  await trial.time("Selector matching the last, fresh", () => timeToLastMessage(trial));
  await trial.restart();
  await trial.time("Selector matching the last, restarted", () => timeToLastMessage(trial));
}

// The message is given back, so that it can be looked for again.
async function timeToLastMessage({ broker, count }: Trial): Promise<number> {
  await using client = new RheaConnection(broker);
  await client.roundTrip();
  const node = { kind: "queue", address: QUEUE } as const;
  const source = { ...terminus(node), filter: rhea.filter.selector(`seq = ${count - 1}`) };
  const start = performance.now();
  const { message, delivery } = await (await client.inbox(node, { source })).fetch();
  const ms = performance.now() - start;
  expectEqual("the selected message's number", message.application_properties?.seq, count - 1);
  delivery.release();
  await client.roundTrip();
  return ms;
}

async function deliverDelayed(trial: Trial, fillEstimateMs: number): Promise<void> {
  const dueAt = momentAfterFill(fillEstimateMs);
  await trial.time("Delayed messages, accepted", async () => {
    return (await trial.move({ consumers: 0, dueAt })).seconds * 1000;
  });
  await trial.time("Delayed messages, delivered", async () => {
    expectAhead(dueAt);
    return (await trial.move({ producers: 0, dueAt })).ended_at_ms - dueAt;
  });
}

async function expire(trial: Trial, fillEstimateMs: number, step: string, kept: number): Promise<void> {
  const { broker, count } = trial;
  const expiresAt = momentAfterFill(fillEstimateMs);
  await trial.move({ consumers: 0, expiresAt });
  await trial.time(step, async () => {
    expectAhead(expiresAt);
    expectEqual("the count before expiry", await broker.messagesIn(QUEUE), count);
    await delay(expiresAt - Date.now());
    // The wait for the broker's next sweep is up to a second at any size, and would drown the ratio.
    for (let lastSeenFullAt = expiresAt; ; await delay(POLL_MS)) {
      const askedAt = Date.now();
      const left = await broker.messagesIn(QUEUE);
      if (left === count) lastSeenFullAt = askedAt;
      if (left === 0 && (await broker.messagesIn(DEAD_MESSAGE_QUEUE)) >= kept) return Date.now() - lastSeenFullAt;
      if (askedAt > expiresAt + LONGEST_STAGE_SECONDS * 1000) throw new Error("the messages did not all expire");
    }
  });
  expectEqual("the count of dead messages", await broker.messagesIn(DEAD_MESSAGE_QUEUE), kept);
}

async function purge(trial: Trial): Promise<void> {
  await trial.move({ consumers: 0 });
  await trial.time("Purge", async () => {
    const start = performance.now();
    expectEqual("the number purged", await trial.broker.purge(QUEUE), trial.count);
    return performance.now() - start;
  });
  expectEqual("the count after the purge", await trial.broker.messagesIn(QUEUE), 0);
}

// Every message carries this moment, so it is chosen before the fill, with room for a slow one.
function momentAfterFill(fillEstimateMs: number): number {
  return Math.round(Date.now() + 2 * fillEstimateMs + 3000);
}

function expectAhead(moment: number): void {
  const lateMs = Date.now() - moment;
  if (lateMs >= 0) throw new Error(`the fill was so slow that it overran its messages' time by ${lateMs} ms`);
}

function expectEqual(what: string, actual: unknown, expected: number): void {
  if (actual !== expected) throw new Error(`${what} is ${actual}, not ${expected}`);
}
