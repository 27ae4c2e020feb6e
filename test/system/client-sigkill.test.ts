// waybill/client's promise, exactly once, against a real broker that is killed again and again.

import { expect, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import { Random } from "../simulation/random.ts";
import { AMQP_ONLY, startBrokerProcess } from "../support/broker-process.ts";
import { testDirectory } from "../support/test-directory.ts";

const KILLS = 50;
const MESSAGES = 100_000;
const PER_LIFE = Math.floor(MESSAGES / (KILLS + 1));
const PER_COMMIT = 50;

test(`${MESSAGES} sends each reach a transacted consumer once, in order, through ${KILLS} kills`, async () => {
  const dataDir = testDirectory();
  const start = () => startBrokerProcess({ dataDir, settings: AMQP_ONLY });
  let broker = start();
  await using _ = { [Symbol.asyncDispose]: async () => (await broker)[Symbol.asyncDispose]() };
  // Each broker has a new port and password.
  const relocate = async () => {
    const { ports, user, password } = await broker;
    return { urls: `amqp://127.0.0.1:${ports.amqp}`, user, password };
  };
  const errors = [];
  const options = { relocate, reconnectDelayMs: 1, maxReconnectDelayMs: 5, onError: (error) => errors.push(error) };
  await using sending = await connect(await relocate(), options);
  await using receiving = await connect(await relocate(), options);

  const random = new Random(1);
  const committed: number[] = [];
  const cutOff = { sends: 0, commits: 0, rollbacks: 0 };
  let posted = 0;
  let confirmed = 0;
  let kills = 0;
  let onProgress = () => {};
  const reached = (goal: () => boolean) =>
    new Promise<void>((resolve) => {
      onProgress = () => goal() && resolve();
      onProgress();
    });

  const consume = async () => {
    const session = await receiving.transactedSession();
    const consumer = await session.consumer("in");
    while (committed.length < MESSAGES) {
      const batch = [];
      while (batch.length < Math.min(PER_COMMIT, MESSAGES - committed.length)) {
        batch.push(Number((await consumer.receive()).text()));
      }
      const killsBefore = kills;
      try {
        await session.commit();
        committed.push(...batch);
      } catch (error) {
        if (error.code !== "TRANSACTION_ROLLED_BACK") throw error;
        cutOff.rollbacks++;
      }
      if (kills > killsBefore) cutOff.commits++;
      onProgress();
    }
  };

  const produceAndKill = async () => {
    const producer = await sending.producer("in");
    const sends = [];
    const post = (upTo: number) => {
      for (; posted < upTo; posted++) sends.push(producer.send(String(posted)).then(() => onProgress(++confirmed)));
    };
    while (kills < KILLS) {
      // Each life has work of its own, and ends with the second half of it under way.
      const half = kills * PER_LIFE + PER_LIFE / 2;
      const goal = half - PER_COMMIT - random.below(PER_LIFE / 4);
      post(half);
      await reached(() => committed.length >= goal);
      post((kills + 1) * PER_LIFE);
      await new Promise((resolve) => setTimeout(resolve, random.below(8)));
      if (confirmed < posted) cutOff.sends++;
      kills++;
      broker = (await broker).kill().then(start);
      await broker;
    }
    post(MESSAGES);
    await Promise.all(sends);
  };

  await Promise.all([consume(), produceAndKill()]);
  expect(committed.findIndex((number, index) => number !== index)).toBe(-1);
  expect(await (await sending.consumer("in")).receive({ timeoutMs: 0 })).toBeUndefined();
  await receiving.close();
  expect(await (await sending.consumer("in")).receive({ timeoutMs: 0 })).toBeUndefined();
  expect(errors).toEqual([]);
  // Kills that all fell in idle moments would prove nothing.
  expect(Object.values(cutOff)).not.toContain(0);
});
