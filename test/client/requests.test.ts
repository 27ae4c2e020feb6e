// Request and reply.

import { expect, test } from "vitest";
import { drain, failsWith, numerals, relayedScene, scene } from "./scene.ts";

test("each of many requests gets its own reply, in whatever order they are answered", async () => {
  const { connection, open } = await scene();
  const service = await open();
  const replies = Promise.all(numerals(200).map((text) => connection.request("double", text)));
  const requests = [];
  for await (const request of service.messages("double", { limit: 200 })) requests.unshift(request);
  await Promise.all(requests.map((request) => service.reply(request, { json: 2 * request.json() })));
  expect((await replies).map((reply) => reply.json())).toEqual(numerals(200).map((n) => 2 * n));
});

test("a request ends at its time-out or signal, and a late reply answers no other", async () => {
  const { connection } = await scene();
  const consumer = await connection.consumer("q");
  await expect(connection.request("void", "", { timeoutMs: 5 })).rejects.toEqual(failsWith("TIMEOUT", /"void"/));
  const stop = new AbortController();
  const abandoned = connection.request("q", "first", { signal: stop.signal });
  const first = await consumer.receive();
  stop.abort();
  await expect(abandoned).rejects.toEqual(failsWith("ABORTED"));
  const reply = connection.request("q", "second");
  await connection.reply(first, "late");
  await connection.reply(await consumer.receive(), "right");
  expect((await reply).text()).toBe("right");
});

test("a reply to a client that has gone is no error, and one to a message without replyTo is", async () => {
  const { connection, open } = await scene();
  const asker = await open();
  const unanswered = expect(asker.request("q", "")).rejects.toEqual(failsWith("CLOSED"));
  const request = await (await connection.consumer("q")).receive();
  await Promise.all([asker.close(), unanswered]);
  expect(await connection.reply(request, "too late")).toBe(false);
  await connection.send("plain", "");
  const [plain] = await drain(connection, "plain");
  await expect(connection.reply(plain, "")).rejects.toEqual(failsWith("ADDRESS_INVALID"));
});

test("a reply to a client that has gone does not undo its transaction", async () => {
  const { connection, open, depth } = await scene();
  const asker = await open();
  await asker.send("q", { replyTo: await asker.temporaryQueue() });
  await asker.close();
  const session = await connection.transactedSession();
  expect(await session.reply(await (await session.consumer("q")).receive(), "too late")).toBe(false);
  await session.commit();
  expect(depth("q")).toBe(0);
});

test("a reconnection fails the requests that wait, and later ones work", async () => {
  const { connection, direct, reconnect } = await relayedScene();
  const consumer = await direct.consumer("q");
  const cutOff = expect(connection.request("q", "")).rejects.toEqual(failsWith("CONNECTION_LOST", /may have been/));
  await consumer.receive();
  await Promise.all([reconnect(), cutOff]);
  const reply = connection.request("q", "");
  await direct.reply(await consumer.receive(), "again");
  expect((await reply).text()).toBe("again");
});
