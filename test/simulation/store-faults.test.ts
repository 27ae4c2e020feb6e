// Damage, failing writes and full disks (F3 to F8).

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import { bodiesOf, producer } from "./scenes.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { SimulatedDisk, systemError } from "./simulated-disk.ts";

const MIB = 2 ** 20;
const FIRST = "/journal/0000000001.log";
const CHECKPOINT = "/journal/checkpoint";
const settings = { store: { segmentSize: "64KiB", cacheSize: "8MiB" } };

const many = (count, size, parts = {}) => Array.from({ length: count }, (_, i) => message(`${i}`.padEnd(size), parts));
const segmentsOf = ({ disk }) => disk.paths.filter((path) => /journal.*log$/.test(path));

async function withBatches(...bodies: string[]): Promise<SimulatedBroker> {
  const broker = await SimulatedBroker.start({ settings });
  for (const body of bodies) await broker.send("q", message(body));
  return broker;
}

function flipped(bytes: Buffer, at: number): Buffer {
  const copy = Buffer.from(bytes);
  copy[at] ^= 0x10;
  return copy;
}

/** The offset just past the last byte of the batch at `start` that is not padding. */
const batchEnd = (bytes, start) => start + 32 + bytes.readUInt32BE(start + 16) + bytes.readUInt32BE(start + 20);

test("F3: a last write torn at any offset costs only itself, and later sends survive the next restart", async () => {
  const broker = await withBatches("kept", "torn");
  const whole = broker.disk.contentOf(FIRST);
  const lastByte = whole.findLastIndex((byte) => byte !== 0);
  for (let at = 4096; at <= lastByte; at++) {
    for (const torn of [whole.subarray(0, at), Buffer.from(whole).fill(0, at)]) {
      broker.disk.replace(FIRST, torn);
      const second = await broker.restart("kill");
      await second.send("q", message("later"));
      expect(bodiesOf(await (await second.restart("power cut")).drain("q")), `torn at ${at}`).toEqual([
        "kept",
        "later",
      ]);
    }
  }
});

test("a damaged last batch is kept aside and reported", async () => {
  const broker = await withBatches("kept", "damaged");
  const whole = broker.disk.contentOf(FIRST);
  broker.disk.replace(FIRST, flipped(whole, whole.indexOf("damaged")));
  const again = await broker.restart("kill");
  expect(again.logs).toEqual([{ level: "warn", text: expect.stringMatching(/set aside.*0000000001\.4096\.damaged/) }]);
  expect(again.disk.contentOf("/journal/0000000001.4096.damaged").includes("amaged")).toBe(true);
});

test("F4: any flipped bit before the last batch stops the start, which names the file and the offset", async () => {
  const broker = await withBatches("first", "second");
  await broker.drain("q");
  await broker.stop();
  const whole = broker.disk.contentOf(FIRST);
  let batches = 0;
  // The last batch of a clean stop holds nothing, so every message and acknowledgement is covered.
  for (let start = 0; batchEnd(whole, start) > start + 32; start += 4096, batches++) {
    for (let at = start; at < batchEnd(whole, start); at++) {
      broker.disk.replace(FIRST, flipped(whole, at));
      await expect(broker.restart("kill"), `flipped at ${at}`).rejects.toThrow(
        `${FIRST} has a damaged batch at offset ${start},`,
      );
    }
  }
  expect(batches).toBeGreaterThanOrEqual(4);
});

test("F4: a damaged body in an older file is never delivered", async () => {
  const broker = await withBatches("good", "fragile", "x".repeat(70_000), "next file");
  const whole = broker.disk.contentOf(FIRST);
  broker.disk.replace(FIRST, flipped(whole, whole.indexOf("fragile")));
  const again = await broker.restart("kill");
  const receiver = again.session().receiver("q", 10);
  await again.run();
  expect(receiver.bodies).toEqual(["good"]);
  expect(again.failure?.message).toContain(`${FIRST} has a damaged message at offset 4128`);
  expect(receiver.session.peer.ended).toBe(true);
});

test("F5: a store that lacks any one of its files is refused, and left as it was", async () => {
  const broker = await withBatches(...new Array(6).fill("x".repeat(40_000)));
  const files = [...segmentsOf(broker), CHECKPOINT];
  expect(files.length).toBeGreaterThanOrEqual(4);
  for (const path of files) {
    const changes = [];
    const starting = SimulatedBroker.start({
      disk(clock, random) {
        const disk = broker.disk.afterKill(clock, random);
        disk.replace(path, undefined);
        disk.onChange = (operation) => operation !== "sync" && changes.push(operation);
        return disk;
      },
    });
    await expect(starting).rejects.toThrow(`${path} is missing`);
    expect(changes).toEqual([]);
  }
});

test("F5: a checkpoint with any byte damaged or missing is refused", async () => {
  const broker = await withBatches("stays");
  await broker.send("passes", ...many(100, 2000));
  await broker.drain("passes");
  await broker.run(5000);
  const whole = broker.disk.contentOf(CHECKPOINT);
  expect(whole.includes('"q"')).toBe(true);
  for (let at = 0; at < whole.length; at++) {
    for (const damaged of [flipped(whole, at), whole.subarray(0, at)]) {
      broker.disk.replace(CHECKPOINT, damaged);
      await expect(broker.restart("kill"), `at ${at}`).rejects.toThrow(CHECKPOINT);
    }
  }
});

test("a store of a newer format is refused", async () => {
  const broker = await withBatches("a");
  broker.disk.replace(CHECKPOINT, broker.disk.contentOf(CHECKPOINT).fill(2, 11, 12));
  await expect(broker.restart("kill")).rejects.toMatchObject({
    code: "STORE_TOO_NEW",
    message: expect.stringContaining("version 2"),
  });
});

test("F6: after a failed write nothing is confirmed or tried again, and the broker stops", async () => {
  const broker = await withBatches("confirmed");
  const sender = broker.session().sender("q");
  await broker.run();
  let writes = 0;
  broker.disk.onChange = () => {
    if (++writes === 1) throw systemError("EIO");
  };
  const { answers } = sender.send(message("unconfirmed"));
  await broker.run(5000);
  await broker.stop();
  expect({ answers, writes, ended: sender.session.peer.ended }).toEqual({ answers: [], writes: 1, ended: true });
  expect(broker.failure).toMatchObject({ code: "STORE_FAILED", message: expect.stringContaining(FIRST) });
  expect(broker.disk.openFiles).toBe(0);
  expect(bodiesOf(await (await broker.restart("power cut")).drain("q"))[0]).toBe("confirmed");
});

function onSmallDisk(): Promise<SimulatedBroker> {
  return SimulatedBroker.start({
    settings: { store: { cacheSize: "8MiB" } },
    disk: (clock, random) => Object.assign(new SimulatedDisk(clock, random), { capacityBytes: 16 * MIB }),
  });
}

test.each([true, false])(
  "F7: a full disk refuses clearly, and works again once drained (durable: %s)",
  async (durable) => {
    let broker = await onSmallDisk();
    const sender = await producer(broker, "q");
    const outcomes = [];
    while (outcomes.at(-1)?.kind !== "rejected") {
      await broker.until(() => sender.credit > 0);
      const { answers } = sender.send(message("x".repeat(50_000), { durable }));
      await broker.until(() => answers.length > 0);
      outcomes.push(answers[0]);
    }
    expect((await producer(broker, "q")).condition).toBe("amqp:resource-limit-exceeded");
    expect(outcomes.at(-1).error).toMatchObject({
      kind: "error",
      condition: "amqp:resource-limit-exceeded",
      description: expect.stringMatching(/MiB of space left. Consume messages, or free some space/),
    });
    const accepted = outcomes.filter(({ kind }) => kind === "accepted").length;
    expect(accepted * 50_000).toBeGreaterThan(10 * MIB);

    if (durable) broker = await broker.restart("power cut");
    expect(await broker.drain("q")).toHaveLength(accepted);
    await broker.run(3000);
    expect(await broker.send("q", message("again", { durable }))).toEqual([{ kind: "accepted" }]);
  },
);

test("F7: when something else fills the disk, the reserve lets consumers carry on", async () => {
  const broker = await onSmallDisk();
  await broker.send("q", ...many(20, 100_000));
  broker.disk.replace("/other/file", Buffer.alloc(broker.disk.capacityBytes - broker.disk.usedBytes()));
  expect(await broker.drain("q")).toHaveLength(20);
  expect(await (await broker.restart("power cut")).drain("q")).toEqual([]);
});

test("F7: a write that finds no room at all waits for some, unconfirmed", async () => {
  const broker = await onSmallDisk();
  const sender = broker.session().sender("q");
  await broker.run();
  broker.disk.replace("/other/file", Buffer.alloc(broker.disk.capacityBytes));
  const waiting = sender.send(message("waits"));
  await broker.run(3000);
  const refused = sender.send(message("refused"));
  await broker.run();
  expect([waiting.answers, refused.answers[0].kind]).toEqual([[], "rejected"]);
  expect((await producer(broker, "q")).condition).toBe("amqp:resource-limit-exceeded");
  broker.disk.replace("/other/file", undefined);
  await broker.run(3000);
  expect(waiting.answers).toEqual([{ kind: "accepted" }]);
  expect(bodiesOf(await (await broker.restart("power cut")).drain("q"))).toEqual(["waits"]);
});

test.each([true, false])("F8: old messages do not pin the files around them (durable: %s)", async (durable) => {
  const broker = await SimulatedBroker.start({ settings: { store: { segmentSize: "1MiB", cacheSize: "8MiB" } } });
  const holder = broker.session().receiver("held", 100);
  let peak = 0;
  for (let burst = 0; burst < 60; burst++) {
    await broker.send("held", message(`held ${burst}`, { durable }));
    await broker.send("waiting", message(`waiting ${burst}`, { durable }));
    await broker.send("busy", ...many(20, 50_000, { durable }));
    await broker.drain("busy");
    await broker.run(200);
    peak = Math.max(peak, broker.disk.usedBytes(/log$|spare$/));
  }
  expect(peak).toBeLessThan(12 * MIB);
  await broker.run(5000);
  expect(broker.disk.usedBytes(/log$|spare$/)).toBeLessThan(2 * MIB);

  holder.session.peer.vanish();
  const reader = durable ? await broker.restart("power cut") : broker;
  for (const queue of ["held", "waiting"]) {
    expect(bodiesOf(await reader.drain(queue))).toEqual(Array.from({ length: 60 }, (_, burst) => `${queue} ${burst}`));
  }
});

test("a quiet store gives back a reused file of which it has written little", async () => {
  const broker = await SimulatedBroker.start({ settings: { store: { segmentSize: "4MiB", cacheSize: "8MiB" } } });
  const isReusing = () => broker.disk.paths.some((path) => path.endsWith(".spare"));
  const pass = async () => {
    await broker.send("q", ...many(1, 200_000));
    await broker.drain("q");
  };
  const passUntil = async (isDone: () => boolean) => {
    for (let left = 100; left > 0 && !isDone(); left--) await pass();
    expect(isDone()).toBe(true);
  };
  await passUntil(isReusing);
  const newest = segmentsOf(broker).at(-1);
  await passUntil(() => segmentsOf(broker).at(-1) !== newest);
  await broker.run(5000);
  expect(broker.disk.usedBytes(/log$|spare$/)).toBeLessThan(MIB);
});

test("F11: a slow recovery says how far it has got", async () => {
  const broker = await withBatches(...Array(6).fill("x".repeat(70_000)));
  const slowDisk = (clock, random) => {
    const disk = broker.disk.afterKill(clock, random);
    const open = disk.open.bind(disk);
    disk.open = (path, mode) => new Promise<void>((done) => clock.after(1500, done)).then(() => open(path, mode));
    return disk;
  };
  const { logs } = await SimulatedBroker.start({ settings, disk: slowDisk });
  const percents = logs.flatMap(({ text }) => /^Recovering.*"percent":(\d+)/.exec(text)?.slice(1).map(Number) ?? []);
  expect(new Set(percents).size).toBeGreaterThan(2);
  expect(Math.max(...percents)).toBeLessThanOrEqual(100);
  expect(logs.map(({ text }) => text).join()).toContain("The store is recovered.");
});

test("a backlog larger than the cache is read back in order, whatever its mix", async () => {
  const broker = await SimulatedBroker.start({ settings: { store: { cacheSize: "8MiB" } } });
  const sizeOf = (i) => (i % 400 === 7 ? 1_500_000 : 1 + ((i * 7919) % 20_000));
  const sent = Array.from({ length: 3000 }, (_, i) =>
    message(Buffer.alloc(sizeOf(i), `${i}`), { durable: i % 3 === 0 }),
  );
  await broker.send("q", ...sent);
  expect(broker.disk.usedBytes(/spill/)).toBeGreaterThan(10 * MIB);
  const received = await broker.drain("q");
  expect(received.map(({ bytes }, i) => bytes.equals(sent[i]))).toEqual(sent.map(() => true));
  await broker.run(5000);
  expect(broker.disk.usedBytes(/spill/)).toBe(0);
});

test("a large message that is cut off by a crash leaves nothing behind", async () => {
  const broker = await SimulatedBroker.start({ settings });
  const sender = broker.session().sender("q");
  await broker.run();
  const bytes = message(Buffer.alloc(5 * MIB, "x"));
  const { id } = sender.beginSending();
  for (let at = 0; at < 4 * MIB; at += 100_000)
    sender.transfer({ deliveryId: id, more: true }, bytes.subarray(at, at + 100_000));
  await broker.run(500);
  expect(broker.disk.usedBytes(/log$/)).toBeGreaterThan(3 * MIB);
  const again = await broker.restart("power cut");
  await again.run(5000);
  expect(await again.drain("q")).toEqual([]);
  expect(again.disk.usedBytes(/log$|spare$/)).toBeLessThan(MIB);
});
