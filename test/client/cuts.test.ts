// Exactly once, while the connection is cut at moments that nobody chose: also in a login, an attach or a rollback.

import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { Random } from "../simulation/random.ts";
import { drain, numerals, relayedScene, texts } from "./scene.ts";

const CUTS = 60;

test(`messages are sent, and moved by transactions, once and in order through ${CUTS} cuts`, async () => {
  const settings = { destinations: [{ name: "in", maxAttempts: 1000 }] };
  const { connection, direct, relay, errors } = await relayedScene({ maxReconnectDelayMs: 2 }, settings);
  const random = new Random(CUTS);
  const session = await connection.transactedSession();
  const consumer = await session.consumer("in", { prefetch: 20 });
  const sends = [];

  const sendAndCut = async () => {
    for (let cut = 0; cut < CUTS; cut++) {
      for (let left = random.below(8); left > 0; left--) {
        const padding = "x".repeat(random.below(20) === 0 ? 300_000 : 0);
        sends.push(connection.send("in", { json: [sends.length, padding] }));
        await sleep(random.below(8));
      }
      void relay.lose(random.below(2) === 0 ? "client" : "broker");
      await sleep(random.below(3));
      relay.cut(random.below(3) === 0 ? "client" : undefined);
    }
    await Promise.all([...sends, connection.send("in", { json: ["end"] })]);
  };
  const move = async () => {
    for await (const message of consumer) {
      const [number] = message.json();
      void session.send("out", String(number));
      if (number !== "end" && random.below(2) === 0) continue;
      try {
        await session.commit();
        if (number === "end") return;
      } catch (error) {
        if (error.code !== "TRANSACTION_ROLLED_BACK") throw error;
      }
    }
  };

  await Promise.all([sendAndCut(), move()]);
  await connection.close();
  expect(await texts(drain(direct, "out"))).toEqual([...numerals(sends.length), "end"]);
  expect([await drain(direct, "in"), errors]).toEqual([[], []]);
});
