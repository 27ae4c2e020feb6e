// Distributed destinations on real nodes and a real database, through the client and the command line.

import { afterAll, beforeAll, expect, test } from "vitest";
import { connect } from "../../../src/client/index.ts";
import { waybill } from "../../cli/waybill-command.ts";
import { type Cluster, startCluster } from "../../support/cluster.ts";

const UNITS = 200;

let cluster: Cluster;
beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster?.[Symbol.asyncDispose]());

async function command(node: string, ...words: string[]) {
  const { code, stdout, stderr } = await waybill([...words, "--data", cluster.node(node).dataDir, "--json"]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return JSON.parse(stdout);
}

test("units stay whole and in order while a queue in use is spread out, and its first member removed", async () => {
  await using sending = await connect(cluster.node("a").url);
  await using receiving = await connect(cluster.node("b").url);
  const received = Array.from({ length: UNITS }, (): number[] => []);
  let rounds = 0;
  const sendRound = async () => {
    const round = rounds++;
    await Promise.all(
      received.map((_, unit) => sending.send("orders", { text: `${unit} ${round}`, unitOfOrder: `u${unit}` })),
    );
  };
  const members = async () => (await command("c", "member", "list", "orders")).items;
  const whileSending = async (work: Promise<unknown>) => {
    let isDone = false;
    const done = work.finally(() => {
      isDone = true;
    });
    while (!isDone && rounds < 2000)
      await Promise.all([sendRound(), new Promise((resolve) => setTimeout(resolve, 100))]);
    await done;
  };

  await sendRound();
  await whileSending(command("b", "queue", "update", "orders", "distributed=true"));
  await whileSending(
    cluster.until(
      "all are members",
      async () => (await members()).filter(({ state }) => state === "active").length === 3,
    ),
  );
  await whileSending(command("c", "member", "remove", "orders", "a"));
  expect((await members()).map(({ state, messages }) => [state, messages])).toEqual([
    ["removing", rounds * UNITS],
    ["active", 0],
    ["active", 0],
  ]);

  await receiving.listen("orders", ({ body }) => {
    const [unit, round] = body.split(" ").map(Number);
    received[unit].push(round);
  });
  await whileSending(cluster.until("the member is gone", async () => (await members()).length === 2));
  await sendRound();
  await cluster.until("all is delivered", () => received.every(({ length }) => length >= rounds));
  expect(new Set(received.map(String))).toEqual(new Set([String(Array.from({ length: rounds }, (_, i) => i))]));
});

test("the longest names fit the database", async () => {
  const long = (first: number) =>
    Array.from({ length: 1024 }, (_, i) => String.fromCodePoint(first + ((i * 7919) % 9001))).join("");
  const [topic, clientId, name] = [long(0x4e00), long(0x5e00), long(0x6e00)];
  await using subscriber = await connect(cluster.node("a").url, { clientId });
  await using publisher = await connect(cluster.node("b").url);
  const consumer = await subscriber.consumer(`/topic/${topic}`, { subscription: name, durable: true });
  await publisher.send(`/topic/${topic}`, "far");
  const received = await consumer.receive();
  await received.acknowledge();
  expect(received.body).toBe("far");
});
