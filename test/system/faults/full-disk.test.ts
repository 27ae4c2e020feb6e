// A real file system that runs out of space: tmpfs, or at full size and as root, ext4.

import { rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, expect, test } from "vitest";
import { httpCaller } from "../../security/callers.ts";
import { queue } from "../../simulation/openmq-peer.ts";
import { IS_FULL, KIB, MIB, sized } from "../../support/sizes.ts";
import { until } from "../../support/until.ts";
import { DMQ } from "./support/amqp-clients.ts";
import { sharedScene } from "./support/lone-scene.ts";
import { scriptedOpenMq } from "./support/scripted-clients.ts";
import { SmallDisk } from "./support/small-disk.ts";

const CLEARLY = /MiB of space left\..*Consume messages, or free some space/;
const disk = new SmallDisk();
afterAll(() => disk[Symbol.asyncDispose]());
const scene = sharedScene({
  settings: { "services.web.enabled": true, "services.jms.enabled": true },
  destinations: [{ name: "expiring", keepExpired: true }],
  async place() {
    await disk.mount(IS_FULL && process.getuid?.() === 0 ? "ext4" : "tmpfs", 32 * MIB);
    return `${disk.path}/data`;
  },
});

afterEach(() => disk.free());

const pressureIs = (state: string) => until(async () => (await scene.manage("broker.show")).pressure === state);
const offer = async (address: string) => (await (await scene.producer(address)).offer()).verdict;

async function spaceReturns(): Promise<void> {
  disk.free();
  scene.saboteur.disarm();
  await pressureIs("green");
}

/** Fills the disk just as the broker is about to write the text. */
async function fillAt(text: string, cause: () => unknown): Promise<void> {
  scene.saboteur.arm("hold", text);
  void cause();
  await until(() => scene.saboteur.hasStruck);
  disk.fill();
  scene.saboteur.disarm();
}

test.each(sized([true], [true, false]))(
  "F7: filled by the broker (persistent: %s), it refuses clearly, restarts, is purged and resumes",
  async (durable) => {
    const kept = await scene.send("kept", 5);
    const producer = await scene.producer("filler");
    const outcomes = [];
    do outcomes.push(await producer.offer({ size: 200 * KIB, durable }));
    while (outcomes.at(-1).verdict === "accepted");
    expect(outcomes.pop().verdict).toMatch(CLEARLY);
    expect(outcomes.length * 200 * KIB).toBeGreaterThan(16 * MIB);
    expect((await (await scene.stomp()).send("kept")).verdict).toMatch(CLEARLY);

    if (durable) await scene.killAndStart();
    expect(await scene.drain("kept")).toEqual(kept);
    expect(await scene.manage("queue.purge", { name: "filler", confirm: true })).toMatchObject({
      count: outcomes.length,
    });
    for (const { id } of outcomes) scene.audit.voided(id);
    await pressureIs("green");
  },
);

test("F7: filled by another program, the reserve lets a restart, a consumer and a purge work", async () => {
  const [kept, purged] = [await scene.send("kept", 20, { size: 10 * KIB }), await scene.send("purged", 5)];
  await scene.broker.kill();
  disk.fill();
  await scene.start();
  expect(await offer("kept")).toMatch(CLEARLY);
  expect(await scene.drain("kept")).toEqual(kept);
  expect(await scene.manage("queue.purge", { name: "purged", confirm: true })).toMatchObject({ count: 5 });
  for (const id of purged) scene.audit.voided(id);
  expect(await scene.broker.stop()).toEqual({ code: 0, signal: null });
  await scene.start();
  await spaceReturns();
});

test("F7: with the reserve taken too, a start says so, and loses nothing", async () => {
  await scene.send("kept", 5);
  disk.fill();
  await pressureIs("red");
  await scene.broker.kill();
  // Replacing these would give back a block each.
  for (const name of ["connection.json", "broker.lock"]) rmSync(join(scene.dataDir, name));
  disk.fill();
  expect(await scene.refusedStart()).toContain("no space left on device. Free some space");
  disk.free();
  await scene.killAndStart();
});

test("F7: a send that the disk fills under is written short, stays unconfirmed, and is whole when space returns", async () => {
  const producer = await scene.producer("sent");
  let outcome: Promise<{ verdict: string }>;
  await fillAt("sent#0;", () => (outcome = producer.offer({ size: 3 * MIB })));
  await pressureIs("red");
  expect(await offer("refused")).toMatch(CLEARLY);
  expect((await (await scene.stomp()).send("refused")).verdict).toMatch(CLEARLY);
  const { ports, user, password } = scene.broker;
  using overHttp = await httpCaller({ port: ports.web }, { user, password });
  await expect(overHttp.send("/queue/refused")).rejects.toThrow(CLEARLY);
  const openMq = await scriptedOpenMq(scene);
  await openMq.logIn(user, password);
  expect((await openMq.ask("addProducer", queue("sent"))).text("JMQReason")).toMatch(CLEARLY);
  expect(producer.accepted).toBe(0);
  await spaceReturns();
  expect((await outcome!).verdict).toBeOneOf(["accepted", expect.stringMatching(CLEARLY)]);
  await scene.killAndStart();
});

test.each(["space returns", "the broker is killed"])(
  "F7: a commit that the disk fills under is whole or absent when %s",
  async (end) => {
    await scene.send("in");
    const client = await scene.stomp();
    await client.subscribe("in");
    const [taken] = await client.receive(1);
    await client.ask("BEGIN", { transaction: "t" });
    await client.ask("ACK", { id: taken.ack, transaction: "t" });
    const sends = [];
    // These pass the zeros that were written ahead, so the commit needs new blocks.
    for (let i = 0; i < 4; i++) sends.push((await client.send("out", { transaction: "t" }, 200 * KIB)).id);
    let answer: Promise<string>;
    scene.audit.acknowledged(taken.id);
    await fillAt("write 0", () => (answer = client.ask("COMMIT", { transaction: "t" })));
    if (end !== "space returns") await scene.broker.kill();
    else await pressureIs("red");
    disk.free();
    const verdict = await answer!;
    if (end === "space returns") expect(verdict).toBe("done");
    await scene.killAndStart();
    const found = [await scene.drain("in"), await scene.drain("out")];
    expect(found).toBeOneOf(
      verdict === "done"
        ? [[[], sends]]
        : [
            [[], sends],
            [[taken.id], []],
          ],
    );
  },
);

test.each(["held#", "write checkpoint.new"])(
  "F7: a compaction that the disk fills under, at %j, loses nothing and goes on",
  async (step) => {
    const producer = await scene.producer();
    const waste = [];
    for (let i = 0; i < 12; i++) {
      await producer.send(1, { to: "held", size: 150 * KIB });
      waste.push(...(await producer.send(4, { to: "waste", size: 150 * KIB })));
    }
    for (const id of waste) scene.audit.voided(id);
    await fillAt(step, () => scene.manage("queue.purge", { name: "waste", confirm: true }));
    await until(() => scene.saboteur.hasStruck);
    await spaceReturns();
    await until(async () => (await scene.manage("broker.show")).diskUsedBytes < 5 * MIB);
    await scene.killAndStart();
  },
);

test("F7: a start on a read-only file system says so, and works once that is mended", async () => {
  await scene.send("kept", 3);
  await scene.broker.kill();
  await disk.remount("ro");
  expect(await scene.refusedStart()).toContain("read-only file system. Mount it for writing");
  await disk.remount("rw");
  await scene.start();
});

test("F39: under a disk alarm a move and a bridge add nothing, expiry leaves room, and a sender waits for the last alarm", async () => {
  const size = 100 * KIB;
  await scene.manage("queue.create", { name: "target" });
  await scene.manage("bridge.add", { name: "b", source: "bridged", target: "target", settings: { paused: true } });
  await Promise.all([scene.send("moved", 10, { size }), scene.send("bridged", 10, { size })]);
  // Held, they cannot expire before the alarm.
  const holder = await scene.consumer("expiring", { credit: 30 });
  await scene.consumer("canary", { credit: 1 }, holder.connection);
  await scene.send("expiring", 30, { size, ttl: 1500 });
  scene.audit.acknowledged((await scene.send("canary", 1, { ttl: 1500 }))[0]);
  disk.fill(2 * MIB);
  await pressureIs("red");
  await scene.manage("setting.set", { settings: { "limits.maxMessages": 5 } });
  holder.die();
  await scene.manage("bridge.resume", { name: "b" });
  const move = () => scene.manage("message.move", { queue: "moved", all: true, to: "target", confirm: true });
  expect(await move()).toMatchObject({ count: 0, left: 10 });
  // This one is dropped, which takes no room, and so shows that the others are overdue.
  await until(async () => (await scene.depthOf("canary")) === 0);
  expect([await scene.drain("expiring"), await scene.depthOf("target")]).toEqual([[], 0]);
  // Their copies in the dead message queue would not all fit.
  expect(disk.freeBytes).toBeGreaterThan(256 * KIB);

  await spaceReturns();
  expect(await offer("target")).toContain("limits.maxMessages");
  await scene.manage("setting.set", { unset: ["limits.maxMessages"] });
  expect(await move()).toMatchObject({ count: 10 });
  await until(async () => (await scene.depthOf("target")) === 20 && (await scene.depthOf(DMQ)) === 30);
  await scene.manage("bridge.remove", { name: "b", confirm: true });
});
