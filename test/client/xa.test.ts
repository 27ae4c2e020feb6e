// Two-phase commit through `XAResource`.

import { expect, test } from "vitest";
import { drain, failsWith, numerals, relayedScene, scene, texts } from "./scene.ts";

/** The branch "x" has taken "a" from `in` and sent "A" to `out`, and has ended. */
async function ended() {
  const all = await relayedScene();
  await all.direct.send("in", "a");
  const session = await all.connection.xaSession();
  const { resource } = session;
  const consumer = await session.consumer("in", { limit: 1 });
  await resource.start("x");
  await session.send("out", (await consumer.receive()).text().toUpperCase());
  await resource.end("x");
  const visible = async () => texts([...(await drain(all.direct, "in")), ...(await drain(all.direct, "out"))]);
  return { ...all, session, resource, visible };
}

test.each([
  ["commit", ["A"]],
  ["rollback", ["a"]],
])("a prepared branch outlasts its connection, and another can %s it", async (decision, expected) => {
  const { connection, direct, resource, visible } = await ended();
  await resource.prepare("x");
  await connection.close();
  expect(await visible()).toEqual([]);
  const other = (await direct.xaSession()).resource;
  expect(await other.recover()).toEqual(["x"]);
  await other[decision]("x");
  expect([await other.recover(), await visible()]).toEqual([[], expected]);
  await expect(other[decision]("x")).rejects.toEqual(failsWith("NOT_FOUND"));
});

test("an ended branch can be resumed, and committed in one phase", async () => {
  const { session, resource, visible } = await ended();
  await resource.start("y");
  await session.send("out", "never");
  await resource.end("y");
  await resource.start("x");
  await session.send("out", "B");
  await resource.end("x");
  await resource.rollback("y");
  await resource.commit("x", { onePhase: true });
  expect(await visible()).toEqual(["A", "B"]);
});

test("a branch that was ended as failed, or cut by a reconnection, is not prepared", async () => {
  const { session, resource, visible, reconnect } = await ended();
  await reconnect();
  await resource.start("y");
  await session.send("out", "never");
  await resource.end("y", { failed: true });
  for (const xid of ["x", "y"])
    await expect(resource.prepare(xid)).rejects.toEqual(failsWith("TRANSACTION_ROLLED_BACK"));
  expect([await resource.recover(), await visible()]).toEqual([[], ["a"]]);
});

test("a prepare or a decision whose answer was lost succeeds", async () => {
  const { resource, visible, losing } = await ended();
  await losing("broker", () => resource.prepare("x"));
  await losing("broker", () => resource.commit("x"));
  expect(await visible()).toEqual(["A"]);
});

test("a decision that never arrived is sent again", async () => {
  const { resource, visible, losing } = await ended();
  await resource.prepare("x");
  await losing("client", () => resource.commit("x"));
  expect(await visible()).toEqual(["A"]);
});

test("a prepare that never arrived is known to be rolled back", async () => {
  const { resource, visible, losing } = await ended();
  await expect(losing("client", () => resource.prepare("x"))).rejects.toEqual(failsWith("TRANSACTION_ROLLED_BACK"));
  expect(await visible()).toEqual(["a"]);
});

test("an xid that is already prepared is refused, and the first branch stays", async () => {
  const { session, resource, visible } = await ended();
  await resource.prepare("x");
  await resource.start("x");
  await session.send("out", "twin");
  await resource.end("x");
  await expect(resource.prepare("x")).rejects.toEqual(failsWith("TRANSACTION_ROLLED_BACK"));
  await resource.commit("x");
  expect(await visible()).toEqual(["A"]);
});

test("recover lists more branches than one frame holds", async () => {
  const { resource } = await ended();
  const xids = numerals(300).map((text) => text.padStart(512, "é"));
  for (const xid of xids) {
    await resource.start(xid);
    await resource.end(xid);
    await resource.prepare(xid);
  }
  expect(await resource.recover()).toEqual(xids.sort());
});

test("calls out of turn say what to do first", async () => {
  const { session, resource } = await ended();
  await expect(session.send("out", "")).rejects.toEqual(failsWith("USAGE", /start\(xid\)/));
  await expect(session.listen("in", () => {})).rejects.toEqual(failsWith("NOT_SUPPORTED"));
  await expect(resource.commit("x")).rejects.toEqual(failsWith("USAGE", /not prepared/));
  await expect(resource.end("x")).rejects.toEqual(failsWith("USAGE", /not active/));
  await expect(resource.prepare("unknown")).rejects.toEqual(failsWith("NOT_FOUND"));
  await expect(resource.forget("x")).rejects.toEqual(failsWith("NOT_FOUND"));
  await expect(resource.start("")).rejects.toEqual(failsWith("USAGE", /not an xid/));
  await resource.start("x");
  await expect(resource.start("y")).rejects.toEqual(failsWith("USAGE", /still active/));
  await expect(resource.prepare("x")).rejects.toEqual(failsWith("USAGE", /still active/));
});

test("a loop outside a branch fails, and leaves no consumer holding messages", async () => {
  const { connection } = await scene();
  await connection.send("q", "a");
  const loop = (await connection.xaSession()).messages("q")[Symbol.asyncIterator]();
  await expect(loop.next()).rejects.toEqual(failsWith("USAGE"));
  expect(await texts(drain(connection, "q"))).toEqual(["a"]);
});
