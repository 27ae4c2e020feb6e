// Remote destinations: qualities, order, retries, expiry, pauses and loops.

import { expect, onTestFinished, test, vi } from "vitest";
import { Sender } from "../../src/amqp/sender.ts";
import { message } from "./messages.ts";
import { pattern } from "./mq.ts";
import { manage } from "./operator.ts";
import {
  beginTransaction,
  bodiesOf,
  browse,
  consumer,
  DMQ,
  deaths,
  delayed,
  depth,
  lettered,
  numbered,
  producer,
  verdict,
} from "./scenes.ts";
import { remote, Sites, twoSites } from "./sites.ts";

const textOf = async (broker, address) => bodiesOf(await broker.drain(address)).join("");
const status = (broker, name = "out") => manage(broker, "remote.show", { name });

/** `abc` has arrived at the far side, whose answers were lost. */
async function inDoubt(settings = {}, parts = {}) {
  const scene = await twoSites(settings);
  scene.sites.mute("b");
  await scene.a.send("out", ...lettered("abc", parts));
  await scene.sites.run();
  expect([depth(scene.a, "out"), depth(scene.b, "q")]).toEqual([3, 3]);
  return scene;
}

test("D61: a send succeeds while the far side is down, and arrives unchanged once it is back", async () => {
  const { sites, a } = await twoSites();
  const startB = await sites.end("b", "stop");
  const sent = [message("a", { fields: { messageId: "m" }, properties: { k: "v" } }), message(pattern(600_000))];
  expect((await a.send("out", ...sent)).map(verdict)).toEqual(["accepted", "accepted"]);
  const b = await startB();
  await sites.run(1000);
  const arrived = await b.drain("q");
  expect(arrived.map(({ bare }, i) => sent[i].subarray(-bare.length).equals(bare))).toEqual([true, true]);
  expect([arrived[0].properties, depth(a, "out")]).toEqual([{ k: "v" }, 0]);
});

test.each([
  ["exactly-once", "abcd"],
  ["at-least-once", "abcabcd"],
  ["at-most-once", "abcd"],
])("D62: when the answers are lost, %s gives %s, whether the link or the sender ends", async (quality, expected) => {
  for (const ending of ["cut", "power cut"] as const) {
    const { sites, b } = await inDoubt({ quality });
    if (ending === "cut") sites.cut("a");
    else await sites.restart("a", ending);
    await sites.brokers.a.send("out", message("d"));
    await sites.run(1000);
    expect([await textOf(b, "q"), depth(sites.brokers.a, "out")]).toEqual([expected, 0]);
  }
});

test.each([
  ["exactly-once", "abcd", undefined],
  ["at-least-once", "abcd", undefined],
  ["at-most-once", "d", 3],
])("D62: when the messages are lost, %s gives %s", async (quality, expected, lost) => {
  const { sites, a, b } = await twoSites({ quality });
  sites.mute("a");
  await a.send("out", ...lettered("abc"));
  await sites.run();
  sites.cut("a", "b");
  await a.send("out", message("d"));
  await sites.run(1000);
  expect([await textOf(b, "q"), a.core.router.discards.get("lost-in-transit")]).toEqual([expected, lost]);
});

test.each([
  ["at-least-once", "at-most-once", "aba"],
  ["at-most-once", "at-least-once", "abb"],
  ["at-least-once", "exactly-once", "ab"],
  ["exactly-once", "at-most-once", "ab"],
])("D62: with %s, and %s for the non-persistent, lost answers give %s", async (quality, other, expected) => {
  const { sites, a, b } = await twoSites({ quality, nonPersistentQuality: other });
  sites.mute("b");
  await a.send("out", message("a"), message("b", { durable: false }));
  await sites.run();
  sites.cut("a");
  await sites.run(1000);
  expect([await textOf(b, "q"), depth(a, "out")]).toEqual([expected, 0]);
});

test("a message in doubt neither expires nor is purged, and is known for what it is after a week's silence", async () => {
  const { sites, a, b } = await inDoubt({ whenExpired: "redirect", timeToLive: "1s" });
  sites.unreachable.add("b");
  sites.cut("a");
  await sites.run(3000);
  expect([(await manage(a, "queue.purge", { name: "out" })).count, depth(a, DMQ)]).toEqual([0, 0]);
  const { clock } = b.core.router;
  const later = clock.elapsed() + 7 * 86_400_000;
  Object.assign(clock, { elapsed: () => later });
  b.core.router.sweep();
  sites.unreachable.clear();
  await sites.run(6000);
  expect([await textOf(b, "q"), depth(a, "out"), depth(a, DMQ)]).toEqual(["abc", 0, 0]);
});

test("a far side that has lost its store gets what was in doubt again, with a warning", async () => {
  const { sites, a } = await inDoubt();
  await sites.end("b", "kill");
  const b = await sites.start("b", {});
  await sites.run(1000);
  expect(await textOf(b, "q")).toBe("abc");
  expect(a.logs.filter(({ text }) => text.includes("may be repeats"))).toHaveLength(1);
});

test("a sender that is restored from an old copy has none of its new messages taken for duplicates", async () => {
  const { sites, a, b } = await twoSites();
  await a.send("out", message("a"));
  await sites.run();
  const restore = await sites.end("a", "stop");
  await (await restore()).send("out", ...lettered("bc"));
  await sites.run();
  await sites.end("a", "stop");
  await (await restore()).send("out", ...lettered("de"));
  await sites.run(1000);
  expect(await textOf(b, "q")).toBe("abcde");
});

test("a copy of a sender's store, used meanwhile, makes none of the messages in doubt pass for arrived", async () => {
  const { sites, a, b } = await twoSites();
  await a.send("out", message("a"));
  await sites.run();
  const startCopy = await sites.end("a", "stop");
  const original = await startCopy();
  await sites.run();
  sites.mute("a");
  await original.send("out", ...lettered("bcd"));
  await sites.run();
  const startOriginal = await sites.end("a", "kill");
  await (await startCopy()).send("out", message("x"));
  await sites.run();
  await sites.end("a", "stop");
  await startOriginal();
  await sites.run();
  expect(await textOf(b, "q")).toBe("axbcd");
});

test("the far side keeps one record of a sender, however often that restarts", async () => {
  const { sites, a, b } = await twoSites();
  await a.send("out", message("a"));
  for (const letter of "bc") {
    await (await sites.restart("a", "kill")).send("out", message(letter));
    await sites.run();
  }
  expect([await textOf(b, "q"), b.core.router.forwarders.takeAll().length]).toEqual(["abc", 1]);
});

test("duplicate ids are judged where a message is sent, so that one site's cannot drop another's", async () => {
  const remotes = [remote("out", "b/q")];
  const sites = await Sites.start({ b: {}, a: { remotes }, c: { remotes } });
  const properties = { _AMQ_DUPL_ID: "1" };
  await sites.brokers.a.send("out", ...lettered("ab", { properties }));
  await sites.run();
  await sites.brokers.c.send("out", message("c", { properties }));
  await sites.run();
  expect(await textOf(sites.brokers.b, "q")).toBe("ac");
});

test("a trickle of small messages for a link that takes nothing holds little memory", async () => {
  const { sites, a, b } = await twoSites();
  const stalled = vi.spyOn(Sender.prototype, "canSend").mockReturnValue(false);
  onTestFinished(() => stalled.mockRestore());
  const sender = await producer(a, "out");
  for (let i = 0; i < 100; i++) {
    sender.send(message("x"));
    await sites.run(5);
  }
  // Each that is staged has a buffer of 256 KiB to itself.
  expect((await status(a)).inFlight).toBe(20);
  stalled.mockRestore();
  sites.cut("a");
  await sites.run(1000);
  expect(depth(b, "q")).toBe(100);
});

test("a large message whose link is cut halfway arrives whole, once and in its place", async () => {
  const { sites, a, b } = await twoSites();
  await manage(a, "remote.pause", { name: "out" });
  await a.send("out", message(pattern(6_000_000)), message("z"));
  await manage(a, "remote.resume", { name: "out" });
  await b.until(() => b.core.store.usage().liveBytes > 0);
  expect(depth(b, "q")).toBe(0);
  sites.cut("a");
  await sites.run(2000);
  const [large, ...rest] = bodiesOf(await b.drain("q"));
  expect([large.equals(pattern(6_000_000)), rest]).toEqual([true, ["z"]]);
});

test("no more are on their way than the far side can tell the fate of", async () => {
  const { sites, a, b } = await twoSites();
  sites.mute("b");
  await a.send("out", ...Array(10_050).fill(message("")));
  await sites.run();
  expect([(await status(a)).inFlight, depth(b, "q")]).toEqual([10_000, 10_000]);
  await sites.restart("a", "power cut");
  await sites.run(500);
  expect([depth(sites.brokers.a, "out"), depth(b, "q")]).toEqual([0, 10_050]);
});

test("a far side that cannot tell duplicates is sent nothing until a lower quality is asked for", async () => {
  const sites = await Sites.start({ a: {}, b: {} });
  const { a, b } = sites.brokers;
  sites.tamper = (bytes) => Buffer.from(bytes.toString("latin1").replaceAll("waybill:", "another:"), "latin1");
  await manage(a, "remote.add", remote("out", "b/q"));
  await a.send("out", message("a", { fields: { replyTo: "replies" } }));
  await sites.run();
  expect(await status(a)).toMatchObject({ state: "retrying", lastError: expect.stringContaining("at-least-once") });
  await manage(a, "remote.update", { name: "out", settings: { quality: "at-least-once" } });
  await sites.run();
  expect((await b.drain("q")).map(({ fields }) => fields.replyTo)).toEqual(["replies"]);
});

test("a clean stop waits for the answers, so that not even at-least-once repeats a message", async () => {
  const { sites, a, b } = await twoSites({ quality: "at-least-once" });
  sites.latencyMs = 100;
  await a.send("out", ...lettered("abc"));
  await a.run(10);
  await sites.restart("a", "stop");
  await sites.run(3000);
  expect(await textOf(b, "q")).toBe("abc");
});

test("D64: the delays between retries grow up to their limit", async () => {
  const sites = await Sites.start({
    a: { remotes: [remote("out", "b/q", { retryDelay: "20s", retryMultiplier: 2, maxRetryDelay: "180s" })] },
  });
  await sites.run(665_000);
  const { attempts } = sites;
  expect(attempts.slice(1).map((at, i) => Math.round((at - attempts[i]) / 1000))).toEqual([20, 40, 80, 160, 180, 180]);
  expect(sites.brokers.a.logs.filter(({ level }) => level === "warn")).toHaveLength(1);
});

test("D65: forwarding starts at the commit, and a rollback sends nothing", async () => {
  const { a, b } = await twoSites();
  const sender = await producer(a, "out");
  const [kept, undone] = [await beginTransaction(a, sender.session), await beginTransaction(a, sender.session)];
  for (const bytes of lettered("abc")) kept.send(sender, bytes);
  undone.send(sender, message("x"));
  await undone.rollBack();
  expect(depth(b, "q")).toBe(0);
  await kept.commit();
  expect(await textOf(b, "q")).toBe("abc");
});

test("urgent messages overtake a backlog, but not within their unit, and a unit does not wait for each answer", async () => {
  const { sites, a, b } = await twoSites();
  const unit = { JMS_BEA_UnitOfOrder: "u" };
  await manage(a, "remote.pause", { name: "out" });
  await a.send(
    "out",
    ...lettered("abc", { properties: unit }),
    message("d", { priority: 7, properties: unit }),
    message("!", { priority: 7 }),
  );
  await manage(b, "queue.update", { name: "q", settings: { overridePriority: 4 } });
  sites.latencyMs = 100;
  await manage(a, "remote.resume", { name: "out" });
  await sites.run(200);
  expect(await textOf(b, "q")).toBe("!abcd");
});

test("a delay is kept by the far side, so that the message is there even if the link is not", async () => {
  const { sites, a, b } = await twoSites();
  await a.send("out", message("a", delayed(2000)));
  await sites.run();
  await sites.end("a", "kill");
  expect(await textOf(b, "q")).toBe("");
  await sites.run(2000);
  expect(await textOf(b, "q")).toBe("a");
});

test.each([
  ["full", { maxMessages: 3 }, /no room/],
  ["short of credit", { maxMessages: 3, whenFull: "flow-control" }, /gives no credit/],
])("a far queue that is %s keeps the rest waiting, in order", async (_, limits, said) => {
  const { sites, a, b } = await twoSites({ maxRetryDelay: "300ms" }, { destinations: [{ name: "q", ...limits }] });
  await a.send("out", ...numbered(20));
  await sites.run();
  const { findings } = await manage(a, "why", { queue: "out" });
  expect(findings).toMatchObject([{ cause: "forwarding", blocking: true, text: expect.stringMatching(said) }]);
  const arrived = [];
  for (let round = 0; round < 10; round++) {
    arrived.push(...bodiesOf(await b.drain("q")));
    await sites.run(400);
  }
  expect([arrived, depth(a, DMQ)]).toEqual([Array.from({ length: 20 }, (_, i) => `${i}`), 0]);
});

test("a small message does not slip past a large one for which the far queue has no room", async () => {
  const { sites, a, b } = await twoSites({}, { destinations: [{ name: "q", maxSize: 1000 }] });
  await a.send("out", message("a".repeat(600)), message("b".repeat(600)), message("c"));
  await sites.run();
  expect(depth(b, "q")).toBe(1);
});

test("with give-up, what the far queue has no room for is dead-lettered, and can be replayed", async () => {
  const { sites, a, b } = await twoSites({ whenFarFull: "give-up" }, { destinations: [{ name: "q", maxMessages: 2 }] });
  await a.send("out", ...lettered("abcd"));
  await sites.run();
  expect([await textOf(b, "q"), deaths(await browse(a, DMQ))]).toEqual(["ab", ["c:UNDELIVERABLE", "d:UNDELIVERABLE"]]);
  await manage(a, "message.replay", { all: true });
  await sites.run();
  expect(await textOf(b, "q")).toBe("cd");
});

test.each([
  ["discard", {}, { dead: 0, errors: 0, logged: 0, expiredThere: 0 }],
  ["log", {}, { dead: 0, errors: 0, logged: 1, expiredThere: 0 }],
  ["redirect", {}, { dead: 1, errors: 0, logged: 0, expiredThere: 0 }],
  ["redirect", { errorQueue: "errors" }, { dead: 0, errors: 1, logged: 0, expiredThere: 0 }],
  ["always-forward", {}, { dead: 0, errors: 0, logged: 0, expiredThere: 1 }],
])("D66: a message that expires while it waits, under %s %o", async (whenExpired, more, expected) => {
  const { sites, a, b } = await twoSites(
    { whenExpired, ...more },
    { destinations: [{ name: "q", keepExpired: true }] },
  );
  await manage(a, "remote.pause", { name: "out" });
  await a.send("out", message("x", { ttl: 500, fields: { messageId: "stale-1" } }), message("y", { ttl: 60_000 }));
  await sites.run(2000);
  await manage(a, "remote.resume", { name: "out" });
  await sites.run(2000);
  expect({
    dead: depth(a, DMQ),
    errors: (await a.drain("errors")).length,
    logged: a.logs.filter(({ text }) => /expired.*stale-1/.test(text)).length,
    expiredThere: depth(b, DMQ),
  }).toEqual(expected);
  const [left] = await b.drain("q");
  expect([left.body, left.ttl < 56_100]).toEqual(["y", true]);
});

test("D67: sends, forwarding and receiving are paused apart, and a pause outlasts a restart", async () => {
  const { sites, b } = await twoSites();
  await manage(sites.brokers.a, "remote.pause", { name: "out" });
  const a = await sites.restart("a", "kill");
  await a.send("out", message("a"));
  await sites.run();
  expect([depth(b, "q"), (await status(a)).state]).toEqual([0, "paused"]);

  await manage(a, "remote.pause", { name: "out", incoming: true });
  expect((await a.send("out", message("x"))).map(verdict)).toEqual(["amqp:precondition-failed"]);

  await manage(b, "queue.update", { name: "q", settings: { acceptForwarded: false } });
  await manage(a, "remote.resume", { name: "out" });
  await b.send("q", message("b"));
  await sites.run();
  expect(await status(a)).toMatchObject({ messages: 1, lastError: expect.stringContaining("acceptForwarded") });
  await manage(b, "queue.update", { name: "q", unset: ["acceptForwarded"] });
  await sites.run(1000);
  expect(await textOf(b, "q")).toBe("ba");
});

test("a remote topic takes what is published to its name, and nobody consumes from it here", async () => {
  const sites = await Sites.start({ b: {}, a: { remotes: [remote("out", "b/topic/prices")] } });
  const { a, b } = sites.brokers;
  const subscriber = await consumer(b, "/topic/prices");
  await a.send("/topic/out", message("a"));
  await a.send("out", message("b"));
  expect([(await consumer(a, "out")).condition, (await consumer(a, "/topic/out")).condition]).toEqual(
    Array(2).fill("amqp:unauthorized-access"),
  );
  expect(subscriber.bodies).toEqual(["a", "b"]);
});

test("a loop is cut, and its message dead-lettered once", async () => {
  const sites = await Sites.start({ b: { remotes: [remote("q", "a/q")] }, a: { remotes: [remote("q", "b/q")] } });
  const { a, b } = sites.brokers;
  await a.send("q", message("a"));
  await sites.run(2000);
  const dead = await a.drain(DMQ);
  expect(dead.map(({ properties }) => properties.JMS_SUN_DMQ_UNDELIVERED_EXCEPTION)).toEqual([
    expect.stringContaining("forwarded 10 times"),
  ]);
  expect([depth(a, "q"), depth(b, "q"), depth(b, DMQ)]).toEqual([0, 0, 0]);
});

test("over there a message has the rights of the link's user, and no user-id from here", async () => {
  const { sites, a, b } = await twoSites();
  await a.send("out", message("a", { fields: { userId: Buffer.from("admin") } }));
  await sites.run();
  expect((await b.drain("q")).map(({ fields }) => fields.userId)).toEqual([null]);
  b.setRules("connection.NORMAL.allow.user=*", "queue.create.allow.user=*", "queue.q.produce.allow.user=admin");
  await a.send("out", message("b"));
  await sites.run(1000);
  expect(await status(a)).toMatchObject({
    state: "retrying",
    messages: 1,
    lastError: expect.stringContaining("may not produce"),
  });
});

test.each(["consumer", "connection"])("a forwarder whose %s an operator closes carries on", async (noun) => {
  const { sites, a, b } = await inDoubt();
  const { items } = await manage(a, `${noun}.list`);
  await manage(a, `${noun}.close`, { id: items[0].id });
  sites.cut("a");
  await a.send("out", message("d"));
  await sites.run(1000);
  expect(await textOf(b, "q")).toBe("abcd");
});
