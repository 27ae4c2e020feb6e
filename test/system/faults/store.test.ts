// Kills, damaged files and failing writes. What needs a power cut is in test/simulation/power-cut.test.ts.

import { once } from "node:events";
import { constants, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { basename, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { outputOf } from "../../cli/waybill-command.ts";
import { KIB, sized } from "../../support/sizes.ts";
import { until } from "../../support/until.ts";
import { sharedScene } from "./support/lone-scene.ts";

const BLOCK = 4 * KIB;
const scene = sharedScene({ settings: { "store.segmentSize": "256KiB" } });

/** Where a message's body is in the journal. */
function locate(id: string): { file: string; at: number } {
  const file = scene.segments().findLast((path) => readFileSync(path).includes(`${id};`))!;
  return { file, at: readFileSync(file).indexOf(`${id};`) };
}

function flip(file: string, at: number): void {
  const bytes = readFileSync(file);
  bytes[at] ^= 0x10;
  writeFileSync(file, bytes);
}

async function expectRefusedUntouched(words: string): Promise<void> {
  const before = scene.fingerprint();
  expect(await scene.refusedStart()).toContain(words);
  expect(scene.fingerprint()).toEqual(before);
}

test("F1: a confirm waits for a synced write, and a kill in the middle of the sends loses none", async () => {
  const count = sized(2000, 10_000);
  const producer = await scene.producer("f1");
  await producer.send(count / 2);
  const { pid } = scene.broker;
  const writers = scene.handles().flatMap(({ fd, target }) => {
    if (!/journal\/\d+\.log$/.test(target)) return [];
    const flags = Number.parseInt(/flags:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/fdinfo/${fd}`, "utf8"))![1], 8);
    return flags & constants.O_WRONLY ? [flags] : [];
  });
  expect(writers.map((flags) => flags & constants.O_DSYNC)).toEqual([constants.O_DSYNC]);

  scene.saboteur.arm("hold", `f1#${count / 2 + 100};`);
  const outcomes = Promise.all(Array.from({ length: count / 2 }, () => producer.offer()));
  await until(() => scene.saboteur.hasStruck);
  await scene.killAndStart();
  expect(new Set((await outcomes).slice(100).map(({ verdict }) => verdict))).toEqual(new Set(["unanswered"]));
});

test("F2: a new queue and a new subscription survive a kill, each with its three messages", async () => {
  await scene.manage("queue.create", { name: "f2", settings: { maxMessages: 7 } });
  await scene.subscribe("/topic/f2", "f2");
  await Promise.all([scene.send("/queue/f2", 3), scene.send("/topic/f2", 3, { subscriptions: ["f2"] })]);
  await scene.killAndStart();
  expect(await scene.manage("queue.show", { name: "f2" })).toMatchObject({ origin: "managed", messages: 3 });
  expect(await scene.manage("subscription.show", { id: "f2" })).toMatchObject({ messages: 3 });
});

const TEARS = ["cut", "zero-padded"].flatMap((how) => [1, 31, 32, 40, 700, 5000, 9050].map((at) => [how, at] as const));

test.each(sized([TEARS[4]], TEARS))(
  "F3: a last write that is %s after %i bytes costs only itself",
  async (how, kept) => {
    const queue = `f3.${how}.${kept}`;
    const before = await scene.send(queue, 3);
    // The write reaches the file, and the broker ends without having confirmed it.
    scene.saboteur.arm("EIO", `${queue}#3;`);
    const torn = await (await scene.producer(queue)).offer({ size: 9000 });
    await scene.broker.exited;
    scene.audit.voided(torn.id);
    const { file, at } = locate(torn.id);
    const bytes = readFileSync(file);
    const end = at - (at % BLOCK) + kept;
    writeFileSync(file, how === "cut" ? bytes.subarray(0, end) : bytes.fill(0, end));
    await scene.killAndStart();
    const after = await scene.send(queue, 2);
    await scene.killAndStart();
    expect(await scene.drain(queue)).toEqual([...before, ...after]);
  },
);

test("F4: a flipped bit stops the start, which names file and offset, and a salvage says what it gave up", async () => {
  await scene.killAndStart();
  const [consumed] = await scene.send("f4.consumed");
  await scene.drain("f4.consumed");
  const producer = await scene.producer("f4");
  const [[first], [hit], [last]] = [await producer.send(), await producer.send(), await producer.send()];
  await scene.broker.kill();

  const { file, at } = locate(hit);
  const bytes = readFileSync(file);
  const batchAt = (offset: number) => offset - (offset % BLOCK);
  // The last batch before the next message's that has no bodies, and whose records hold a removal.
  let acknowledgement = batchAt(locate(first).at);
  do acknowledgement -= BLOCK;
  while (bytes[acknowledgement + 32] !== 4 && acknowledgement > locate(consumed).at);
  expect(bytes[acknowledgement + 32]).toBe(4);
  for (const damaged of [at, batchAt(at) + 32 + 2, acknowledgement + 32 + 10]) {
    flip(file, damaged);
    await expectRefusedUntouched(`${basename(file)} has a damaged batch at offset ${batchAt(damaged)}`);
    flip(file, damaged);
  }

  flip(file, at);
  expect(await outputOf(["store", "salvage", "--yes", "--data", scene.dataDir])).toMatch(/Gave up 1 message.*f4#1/s);
  scene.audit.voided(hit);
  await scene.start();
  expect(await scene.drain("f4")).toEqual([first, last]);
});

test("F5: a damaged checkpoint, a missing one and a missing segment each stop the start, and nothing is tidied away", async () => {
  const producer = await scene.producer("f5");
  for (let i = 0; i < 4; i++) await producer.send(3, { size: 100 * KIB });
  await scene.broker.kill();
  const checkpoint = scene.journalPath("checkpoint");
  flip(checkpoint, 25);
  await expectRefusedUntouched("checkpoint is damaged at offset");
  flip(checkpoint, 25);
  const aside = join(scene.dataDir, "aside");
  for (const file of [checkpoint, locate("f5#6").file]) {
    renameSync(file, aside);
    await expectRefusedUntouched(`${basename(file)} is missing`);
    renameSync(aside, file);
  }
  await scene.start();
});

test.each(sized<("EIO" | "EROFS")[]>(["EIO"], ["EIO", "EROFS"]))(
  "F6, F7: after one %s nothing is confirmed or written, and the broker stops and says why",
  async (code) => {
    const producer = await scene.producer(code);
    await producer.send(2);
    scene.saboteur.arm(code, `${code}#2;`);
    const outcomes = await Promise.all([producer.offer(), producer.offer()]);
    expect(outcomes.map(({ verdict }) => verdict)).toEqual(["unanswered", "unanswered"]);
    expect(await scene.broker.exited).toEqual({ code: 1, signal: null });
    expect(scene.saboteur.writesSinceStrike).toBe(0);
    expect(scene.broker.output()).toMatch(
      /Cannot write .*\.log \((i\/o error|read-only file system)\)\. Check the disk/,
    );
    await scene.killAndStart();
  },
);

const NAMED_STEPS = ["f9.kept#", "write checkpoint.new", "rename checkpoint.new", "rename 0", "unlink 0"].map(
  (text) => [text, 1] as const,
);
const EVERY_STEP = Array.from({ length: 24 }, (_, i) => ["", i + 1] as const);

test.each(sized([NAMED_STEPS[0], NAMED_STEPS[2], NAMED_STEPS[3]], [...NAMED_STEPS, ...EVERY_STEP]))(
  "F9: a kill during upkeep, at %j number %i, changes no message",
  async (text, nth) => {
    const producer = await scene.producer();
    const consumer = await scene.consumer("f9.busy", { credit: 100 });
    for (let i = 0; i < 24; i++)
      await Promise.all([producer.send(1, { to: "f9.kept" }), producer.send(1, { to: "f9.busy", size: 64 * KIB })]);
    await consumer.receive(24);
    scene.saboteur.arm("kill", text, nth);
    consumer.accept(...consumer.got);
    const closing = consumer.close();
    await Promise.race([closing, scene.broker.exited]);
    await scene.manage("broker.compact").catch(() => {});
    if (text !== "") await until(() => scene.saboteur.hasStruck);
    await scene.killAndStart();
    expect(await scene.depthOf("f9.kept")).toBe(24);
  },
);

test("F9: a kill during recovery, as it sets a torn write aside, changes no message", async () => {
  await scene.send("f9.recovery", 3);
  scene.saboteur.arm("EIO", "f9.recovery#3;");
  const torn = await (await scene.producer("f9.recovery")).offer();
  await scene.broker.exited;
  flip(locate(torn.id).file, locate(torn.id).at);
  scene.audit.voided(torn.id);
  scene.saboteur.arm("kill", "damaged.new", 2);
  await scene.refusedStart();
  expect(scene.saboteur.hasStruck).toBe(true);
  await scene.killAndStart();
  expect(scene.broker.output()).toContain("was set aside");
});

test("F10: a second broker is refused, and a dead one's lock, port and process id block nobody", async () => {
  await scene.send("f10");
  const { pid, ports } = scene.broker;
  expect(await scene.refusedStart()).toContain(`is in use by another broker (process ${pid})`);
  await scene.send("f10");
  await scene.broker.kill();
  const squatter = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void squatter.close());
  await once(squatter, "listening");
  // The files now name a process that lives and a port that answers, as after a reboot they may.
  const connectionFile = join(scene.dataDir, "connection.json");
  const left = JSON.parse(readFileSync(connectionFile, "utf8"));
  writeFileSync(
    connectionFile,
    JSON.stringify({ ...left, pid: process.pid, ports: { ...ports, amqp: squatter.address().port } }),
  );
  writeFileSync(join(scene.dataDir, "broker.lock"), `${process.pid}\n`);
  await scene.start();
});
