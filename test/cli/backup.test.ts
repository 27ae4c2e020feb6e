// `backup`, `restore`, `store check` and `store salvage`, as an operator runs them.

import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { startBroker } from "../../src/broker.ts";
import { connect } from "../../src/client/index.ts";
import { addUser } from "../../src/security/user-edits.ts";
import { connectRhea } from "../support/rhea-connection.ts";
import { testDirectory } from "../support/test-directory.ts";
import { expectOneLineFailure, outputOf, runningBroker, waybill } from "./waybill-command.ts";

const patiently = { timeout: 100_000, interval: 2 };

async function stoppedWith(...bodies: string[]): Promise<string> {
  const data = testDirectory();
  await using broker = await startBroker({ data });
  await using connection = await connect(broker.url);
  for (const text of bodies) await connection.send("orders", { text, messageId: `id of ${text}\u001b[2J` });
  return data;
}

async function ordersIn(data: string): Promise<string[]> {
  await using broker = await startBroker({ data });
  await using connection = await connect(broker.url);
  const texts = [];
  const limit = broker.destination("orders").counts().messages;
  for await (const message of connection.messages("orders", { limit })) texts.push(message.text());
  return texts;
}

test("O16: a backup under load restores, elsewhere, the users, the files and all that was confirmed and not consumed", async () => {
  const source = testDirectory();
  await addUser(source, "ana", { password: "secret" });
  const files = { "objects.yaml": "orders: { type: queue, name: orders }\n", "more/rules.properties": "# rules\n" };
  mkdirSync(join(source, "more"));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(source, name), text);
  const broker = await runningBroker(source, { "store.segmentSize": "256KiB" });

  const bodyOf = (id: number) => `${id};`.repeat(1 + (id % 200));
  const [confirmed, consumed] = [new Set<number>(), new Set<number>()];
  const connection = await connectRhea(broker);
  connection.open_receiver("busy").on("message", ({ message }) => consumed.add(message.message_id));
  const sender = connection.open_sender({ target: {} });
  const ids = new WeakMap();
  let nextId = 0;
  const send = () => {
    const to = nextId % 10 === 0 ? "waiting" : "busy";
    ids.set(sender.send({ to, durable: true, message_id: nextId, body: bodyOf(nextId) }), nextId++);
  };
  sender.on("accepted", ({ delivery }) => confirmed.add(ids.get(delivery)) && send());
  await once(sender, "sendable");
  for (let i = 0; i < 20; i++) send();
  await vi.waitUntil(() => confirmed.size >= 1500, patiently);

  const file = join(source, "backup.wb");
  const confirmedBefore = [...confirmed];
  const saved = JSON.parse(await outputOf(["backup", file, "--data", source, "--json"]));
  const consumedByThen = new Set(consumed);
  expect(confirmed.size).toBeGreaterThan(confirmedBefore.length);
  await broker.kill();
  expect(saved.files).toEqual([...Object.keys(files), "users.json"].sort());
  expect(statSync(file).mode & 0o077).toBe(0);
  expect(readFileSync(join(source, "audit.log"), "utf8")).toContain("A backup was taken.");

  const target = join(testDirectory(), "new");
  expect(await outputOf(["restore", file, "--data", target])).toContain("in 2 queues");
  for (const [name, text] of Object.entries(files)) expect(readFileSync(join(target, name), "utf8")).toBe(text);
  await using restored = await startBroker({ data: target });
  const reader = await connectRhea({ ports: restored.ports, user: "ana", password: "secret" });
  const found = new Map<number, string>();
  for (const address of ["busy", "waiting"]) {
    reader.open_receiver(address).on("message", ({ message }) => found.set(message.message_id, message.body));
  }
  await vi.waitUntil(() => found.size === saved.messages, patiently);
  expect(confirmedBefore.filter((id) => !consumedByThen.has(id) && !found.has(id))).toEqual([]);
  expect([...found].filter(([id, body]) => body !== bodyOf(id))).toEqual([]);
});

test("a stopped broker's backup goes through a pipe, and one that is cut off restores nothing", async () => {
  const { stdoutBytes: archive } = await waybill(["backup", "-", "--data", await stoppedWith("a", "b")]);
  const target = testDirectory();
  const restore = (input) => waybill(["restore", "-", "--data", target], { input });
  expectOneLineFailure(await restore(archive.subarray(0, -1)), 1, /is cut off after \d+ bytes/);
  expect(readdirSync(target)).toEqual(["broker.lock"]);
  expect((await restore(archive)).code).toBe(0);
  expectOneLineFailure(await restore(archive), 1, /has a store, which a restore never replaces/);
  expect(await ordersIn(target)).toEqual(["a", "b"]);
});

test("a broker does not start, as if empty, where a restore was interrupted", async () => {
  const data = testDirectory();
  mkdirSync(join(data, "journal.draft"));
  await expect(startBroker({ data })).rejects.toThrow("was interrupted");
});

test("check names the damage and changes nothing; salvage asks, says what it gave up, and keeps the old store", async () => {
  const data = await stoppedWith("first", "second", "third");
  const segment = join(data, "journal", "0000000001.log");
  const bytes = readFileSync(segment);
  bytes[bytes.lastIndexOf("second")] ^= 1;
  writeFileSync(segment, bytes);
  await expect(startBroker({ data })).rejects.toThrow("waybill store salvage");

  const checked = await waybill(["store", "check", "--data", data]);
  expectOneLineFailure(checked, 1, /The store is damaged/);
  expect(checked.stdout).toMatch(
    /keep 2 messages.*\nIt would give up 1 message .* queue "orders".\n.*"id of second\\u001b/,
  );
  expectOneLineFailure(await waybill(["store", "salvage", "--data", data]), 2, /add --yes/);
  expect(readFileSync(segment).equals(bytes)).toBe(true);

  const report = JSON.parse(await outputOf(["store", "salvage", "--data", data, "--yes", "--json"]));
  expect(report).toMatchObject({ lost: [{ messages: 1 }], sound: { messages: 2 } });
  expect(existsSync(join(report.damagedCopy, "0000000001.log"))).toBe(true);
  expect(await ordersIn(data)).toEqual(["first", "third"]);
});

test.each([
  ["messages", { orders: 0, subscriptions: [0], made: true }],
  ["subscriptions", { orders: 2, subscriptions: [], made: true }],
  ["settings", { orders: 2, subscriptions: [1], made: false }],
  ["all", { orders: undefined, subscriptions: [], made: false }],
])("B191: a reset of %s takes out only that, asks first, and keeps the old store", async (what, expected) => {
  const data = await stoppedWith("small", "large".repeat(100_000));
  {
    await using broker = await startBroker({ data });
    await using connection = await connect(broker.url, { clientId: "reader" });
    await (await connection.consumer("/topic/news", { subscription: "all", durable: true })).close();
    await connection.send("/topic/news", "kept");
    await broker.manage("queue.create", { name: "made" });
  }
  const command = ["store", "reset", what, "--data", data];
  if (what === "all") expectOneLineFailure(await waybill(command), 2, /everything.*--yes/);
  const { oldCopy } = JSON.parse(await outputOf([...command, "--yes", "--json"]));
  expect(readdirSync(oldCopy)).toContain("checkpoint");

  await using broker = await startBroker({ data });
  const queues = new Map((await broker.manage("queue.list", {})).items.map(({ name, messages }) => [name, messages]));
  const subscriptions = (await broker.manage("subscription.list", {})).items.map(({ messages }) => messages);
  expect({ orders: queues.get("orders"), subscriptions, made: queues.has("made") }).toEqual(expected);
});
