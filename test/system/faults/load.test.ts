// Deep queues, long work and churn. Work is measured in time on a CPU, which a busy machine does not stretch.

import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { memoryOf } from "../../../bench/machine.ts";
import { connect } from "../../../src/client/index.ts";
import { message } from "../../simulation/messages.ts";
import { freePorts } from "../../support/peers/peer.ts";
import { GC_FLAGS, probe } from "../../support/probe.ts";
import { KIB, MIB, report, sized } from "../../support/sizes.ts";
import { run } from "../../support/tools/child.ts";
import { eventually, until } from "../../support/until.ts";
import { bodyOf } from "./support/audit.ts";
import { sharedScene } from "./support/lone-scene.ts";
import { scriptedAmqp } from "./support/scripted-clients.ts";

/** A quarter of the shortest pause between a lease's renewals. */
const LONGEST_TURN_MS = 250;
const SEGMENT_BYTES = sized(1, 32) * MIB;
const scene = sharedScene({
  settings: { "store.segmentSize": SEGMENT_BYTES, "store.cacheSize": "8MiB", "trace.size": 0 },
  env: { PROBE_TURNS: "1" },
});

const workedMs = () => Number.parseInt(readFileSync(`/proc/${scene.broker.pid}/schedstat`, "latin1"), 10) / 1e6;
const backlog = (address: string, count: number, more = {}) =>
  scene.load({ address, count, size: 100, consumers: 0, ...more });
const purge = async (name: string) => (await scene.manage("queue.purge", { name, confirm: true })).count;

/** Gives the CPU time of the work, during which another client makes round trips. */
async function inSlices(what: string, work: () => Promise<unknown>): Promise<number> {
  const bystander = await scene.producer("bystander");
  await probe(scene.broker);
  const before = workedMs();
  let isDone = false;
  const done = work().finally(() => (isDone = true));
  await Promise.all([done, until(async () => (await bystander.send()) && isDone)]);
  const tookMs = workedMs() - before;
  const { longestTurnMs } = await probe(scene.broker);
  report(what, { tookMs, longestTurnMs, roundTrips: bystander.accepted });
  expect(longestTurnMs, what).toBeLessThan(LONGEST_TURN_MS);
  return tookMs;
}

test("F8: disk use follows live data past three kinds of old message, and the operator sees who holds them", async () => {
  const [bursts, burstBytes, size] = [8, sized(6, 128) * MIB, 16 * KIB];
  const sizeOfJournal = () =>
    readdirSync(scene.journalPath())
      .filter((name) => name !== "reserve")
      .reduce((sum, name) => sum + (statSync(scene.journalPath(name), { throwIfNoEntry: false })?.size ?? 0), 0);
  await scene.subscribe("/topic/f8", "offline");
  const holder = await scene.consumer("f8.held", { credit: bursts });
  await using connection = await connect(scene.url);
  const session = await connection.xaSession();
  let peak = 0;
  for (let burst = 0; burst < bursts; burst++) {
    await Promise.all([scene.send("f8.held"), scene.send("/topic/f8", 1, { subscriptions: ["offline"] })]);
    const id = scene.audit.issue("f8.prepared", 20);
    await session.resource.start(`x${burst}`);
    await session.send("f8.prepared", { messageId: id, text: bodyOf(id, 20) });
    await session.resource.end(`x${burst}`);
    await session.resource.prepare(`x${burst}`);
    scene.audit.confirmed(id);
    await scene.load({ address: "f8.busy", size, count: burstBytes / size, window: 20 });
    peak = Math.max(peak, sizeOfJournal());
  }
  // The newest segment may be a reused file, which keeps its size.
  await until(() => sizeOfJournal() < SEGMENT_BYTES + 2 * MIB);
  report("F8", { passedBytes: bursts * burstBytes, peak, atRest: sizeOfJournal() });
  expect(peak).toBeLessThan((bursts * burstBytes) / 2);

  expect(holder.got).toHaveLength(bursts);
  expect((await scene.manage("consumer.list", { queue: "f8.held" })).items).toMatchObject([
    { user: scene.broker.user, unsettled: bursts },
  ]);
  expect((await scene.manage("subscription.list")).items).toMatchObject([
    { name: "offline", messages: bursts, consumers: 0 },
  ]);
  await scene.killAndStart();
  const { items } = await scene.manage("transaction.list");
  expect(items.map(({ state }) => state)).toEqual(Array(bursts).fill("prepared"));
  for (let burst = 0; burst < bursts; burst++)
    await scene.manage("transaction.commit", { id: `x${burst}`, confirm: true });
});

test("F11: a start on more bytes than the heap is alive but not ready, reports progress, and stays within its limit", async () => {
  const [count, size, heapMib] = [sized(50_000, 1_000_000), KIB, 48];
  await backlog("f11", count, { size });
  await scene.broker.kill();
  const [admin] = await freePorts(1);
  const statusOf = (path: string) =>
    scene.ask(path, undefined, { ...scene.broker, ports: { admin } }).then(({ status }) => status);
  // The start is held where it makes this anew, which is the last step of opening the store.
  rmSync(scene.journalPath("reserve"));
  scene.saboteur.arm("hold", "rename reserve.new");
  const began = performance.now();
  const starting = scene.start({
    settings: { "services.admin.port": admin },
    nodeFlags: [`--max-old-space-size=${heapMib}`],
  });
  await until(() => scene.saboteur.hasStruck);
  expect([await statusOf("/healthz"), await statusOf("/readyz")]).toEqual([200, 503]);
  scene.saboteur.disarm();
  await starting;
  const { peakBytes } = memoryOf(scene.broker.pid);
  report("F11", { count, heapMib, startMs: performance.now() - began, peakBytes });
  expect(await statusOf("/readyz")).toBe(200);
  expect(scene.broker.output()).toMatch(/Recovering the store\..*percent=0.*The store is recovered/s);
  expect(peakBytes).toBeLessThan(200 * MIB);
  await scene.load({ address: "f11", count, size, producers: 0 });
  await until(async () => (await scene.depthOf("f11")) === 0);
  await scene.broker.stop();
  await scene.start();
});

test("F40: a selector finds the only match behind a deep queue, others go on, and an arrival restarts nothing", async () => {
  const count = sized(60_000, 500_000);
  await backlog("f40", count, { size: 200 });
  const wanted = { application_properties: { wanted: true } };
  await scene.send("f40", 1, wanted);
  const producer = await scene.producer("f40");
  let consumer: Awaited<ReturnType<typeof scene.consumer>>;
  const scanMs = await inSlices("F40 scan", async () => {
    consumer = await scene.consumer("f40", { selector: "wanted" });
    await consumer.receive(1);
  });
  const arrivals = 20;
  const arrivalsMs = await inSlices("F40 arrivals", async () => {
    for (let i = 1; i <= arrivals; i++) await Promise.all([producer.send(1, wanted), consumer.receive(i + 1)]);
  });
  expect(arrivalsMs / arrivals).toBeLessThan(scanMs / 4);
  await consumer!.close();
  expect(await purge("f40")).toBe(count);
});

test("F41: browsing, a LIKE with 30 wildcards, a mass return, a purge and expiry are all done in slices", async () => {
  const [count, held] = [sized(40_000, 1_000_000), sized(10_000, 100_000)];
  await backlog("f41", count);
  await inSlices("F41 browse", async () => {
    const filter = { queue: "f41", selector: "absent = 1" };
    for (let page = await scene.manage("message.list", filter); page.next; )
      page = await scene.manage("message.list", { ...filter, after: page.next });
  });

  await scene.send("f41.like", 20, { application_properties: { text: "a".repeat(10_000) } });
  await inSlices("F41 LIKE", async () =>
    expect(await scene.drain("f41.like", { selector: `text LIKE '${"%a".repeat(29)}%b'` })).toEqual([]),
  );

  const peer = scriptedAmqp(scene);
  const receiver = peer.begin().receiver("f41", held);
  await until(() => receiver.messages.length === held);
  await inSlices("F41 return", async () => {
    peer.sendBytes(Buffer.from("not a frame"));
    await until(async () => (await scene.manage("queue.show", { name: "f41" })).unsettled === 0);
  });
  await inSlices("F41 purge", async () => expect(await purge("f41")).toBe(count));

  await scene.manage("queue.create", { name: "f41.brief", settings: { overrideTimeToLive: sized("1s", "60s") } });
  await backlog("f41.brief", count);
  await inSlices("F41 expiry", () => until(async () => (await scene.depthOf("f41.brief")) === 0));
  expect((await scene.manage("broker.show")).discarded).toMatchObject({ expired: count });
});

test("F42: rounds of connect, temporary queue, request and abrupt close leave heap, store, labels, timers and sockets flat", async () => {
  const rounds = sized(600, 50_000);
  const service = await scene.connect();
  const replies = service.open_sender({ target: {} }).on("rejected", () => {});
  service
    .open_receiver("f42")
    .on("message", (got) => replies.send({ to: got.message.reply_to, durable: true, body: "reply" }));
  // rhea would take four times as long as the broker.
  const round = async () => {
    let socket: Socket;
    const peer = scriptedAmqp(scene, {}, (its, bytes) => {
      socket = its;
      socket.cork();
      socket.write(bytes);
      process.nextTick(() => socket.uncork());
    });
    const when = (holds: () => unknown) =>
      new Promise<void>((resolve) => (peer.afterFrame = () => holds() && resolve()));
    const session = peer.begin();
    const [answers, requests] = [session.receiver({ dynamic: true }, 1), session.sender("f42")];
    await when(() => requests.credit > 0);
    requests.send(message("request", { fields: { replyTo: answers.attached.source.address } }));
    await when(() => answers.messages.length > 0);
    socket!.resetAndDestroy();
  };
  const levelsAfter = async (count: number) => {
    for (let done = 0; done < count; done += 20) await Promise.all(Array.from({ length: 20 }, round));
    await eventually(async () =>
      expect(await scene.manage("broker.show")).toMatchObject({ connections: 1, messages: 0 }),
    );
    await scene.manage("broker.compact");
    const { diskUsedBytes, queues } = await scene.manage("broker.show");
    const metrics = await scene.ask("/metrics");
    const series = (await metrics.text()).split("\n").length;
    return { diskUsedBytes, queues, series, handles: scene.handles().length, ...(await probe(scene.broker)) };
  };
  const warm = await levelsAfter(rounds / 3);
  const last = await levelsAfter((2 * rounds) / 3);
  report("F42", { rounds, warm, last });
  expect(last.heapUsed - warm.heapUsed).toBeLessThan(1.5 * MIB);
  expect(last.diskUsedBytes).toBeLessThan(2 * MIB);
  for (const level of ["queues", "series"]) expect(last[level], level).toBeLessThanOrEqual(warm[level]);
  for (const level of ["timers", "handles"]) expect(last[level], level).toBeLessThan(warm[level] + 5);
});

test("F42: an embedded broker starts and stops again and again with a flat heap, and the process ends unaided", async () => {
  const script = join(import.meta.dirname, "support", "embedded-churn.js");
  const { warm, last } = JSON.parse(
    await run(process.execPath, [...GC_FLAGS, script, String(sized(30, 500))], { timeoutMs: 300_000 }),
  );
  report("F42 embedded", { warm, last });
  expect(last - warm).toBeLessThan(2 * MIB);
});
