// Bridges between simulated brokers. Those to other makers' brokers are in test/interop.

import { expect, test } from "vitest";
import { scalar } from "../../src/amqp/values.ts";
import { resolveSettings } from "../../src/config/settings.ts";
import { Forwarding } from "../../src/forwarding/forwarding.ts";
import { message } from "./messages.ts";
import { COA, COD, mqMessage, pattern } from "./mq.ts";
import { manage, refusalOf } from "./operator.ts";
import { bodiesOf, DMQ, deaths, depth, lettered, numbered, producer } from "./scenes.ts";
import { remote, Sites } from "./sites.ts";

const SEEDS = Number(process.env.BRIDGE_SEEDS ?? 1);
const at = (place: string) => `amqp://link:secret@${place}`;
const textOf = async (broker, address) => bodiesOf(await broker.drain(address)).join("");
const status = (broker) => manage(broker, "bridge.show", { name: "x" });
const inRegion = (body: string, region: string) => message(body, { properties: { region } });

/** The site `a` runs the bridge `x`. */
async function bridged(source: string, target: string, bridge = {}, others = {}, seed = 1) {
  const { a = {}, b = {} } = others as Record<string, object>;
  const sites = await Sites.start({ b, c: {}, a: { bridges: [{ name: "x", source, target, ...bridge }], ...a } }, seed);
  return { sites, ...(sites.brokers as Record<"a" | "b" | "c", (typeof sites.brokers)[string]>) };
}

const COURSES = [
  ["pushes", "a", "in", "b", at("b/out")],
  ["pulls", "b", at("b/in"), "a", "out"],
  ["joins two other brokers", "b", at("b/in"), "c", at("c/out")],
  ["joins two local queues", "a", "in", "a", "out"],
];

test.each(COURSES)(
  "D72: one that %s takes what its selector matches, unchanged",
  async (_, from, source, to, target) => {
    const { sites } = await bridged(source, target, { selector: "region = 'eu'" });
    const large = message(pattern(600_000), { properties: { region: "eu" }, fields: { messageId: "m", replyTo: "r" } });
    const sent = [inRegion("a", "eu"), large];
    await sites.brokers[from].send("in", inRegion("b", "us"), ...sent);
    await sites.run(500);
    const arrived = await sites.brokers[to].drain("out");
    expect(arrived.map(({ bare }, i) => sent[i].subarray(-bare.length).equals(bare))).toEqual([true, true]);
    expect(await textOf(sites.brokers[from], "in")).toBe("b");
    expect(await status(sites.brokers.a)).toMatchObject({ state: "forwarding", gives: "exactly-once", forwarded: 2 });
  },
);

test.each(COURSES)(
  "D72: one that %s loses, repeats and reorders nothing through cuts and crashes",
  async (_, from, source, to, target) => {
    const patient = { delivery: { maxAttempts: 2000 } };
    for (let seed = 1; seed <= SEEDS; seed++) {
      const { sites } = await bridged(source, target, { retryDelay: 1, maxRetryDelay: 1 }, { b: patient }, seed);
      const { random } = sites;
      const all = numbered(750);
      for (let round = 0; round < 25; round++) {
        await sites.brokers[from].send("in", ...all.slice(30 * round, 30 * round + 30));
        await sites.run(random.below(40));
        const site = ["a", from, to][random.below(3)]!;
        const fault = random.below(5);
        if (fault === 0) sites.mute(site);
        await sites.run(random.below(8));
        if (fault < 3) sites.cut(site, fault === 2 && from === "b" ? "b" : undefined);
        else await sites.restart(site, fault === 3 ? "kill" : "power cut");
      }
      await sites.run(2000);
      expect(bodiesOf(await sites.brokers[to].drain("out")), `seed ${seed}`).toEqual(all.map((_, i) => String(i)));
      expect([depth(sites.brokers[from], "in"), sites.brokers[from].core.router.transactions.prepared.size]).toEqual([
        0, 0,
      ]);
    }
  },
);

test("a pull is exactly once wherever in its two phases the power fails, and at-least-once is not", async () => {
  const outcomes = { "exactly-once": new Set(), "at-least-once": new Set() };
  for (const [quality, seen] of Object.entries(outcomes)) {
    for (let ms = 0; ms < 70; ms += 5) {
      const { sites, b } = await bridged(at("b/in"), "out", { quality });
      sites.latencyMs = 8;
      await b.send("in", ...lettered("abc"));
      await sites.run(ms);
      sites.mute("a");
      await sites.run(20);
      await sites.restart("a", "power cut");
      await sites.run(1000);
      seen.add(await textOf(sites.brokers.a, "out"));
    }
  }
  expect([...outcomes["exactly-once"]]).toEqual(["abc"]);
  expect([...outcomes["at-least-once"]]).toContain("abcabc");
});

test.each([
  ["here", "a", "/topic/t", "b", at("b/out")],
  ["on another broker", "b", at("b/topic/t"), "a", "out"],
])(
  "D73: a topic %s is collected while the bridge is paused or down, until it is removed",
  async (_, from, source, to, target) => {
    const sites = await Sites.start({ a: {}, b: {} });
    await manage(sites.brokers.a, "bridge.add", { name: "x", source, target, settings: { selector: "region = 'eu'" } });
    await sites.run();
    await manage(sites.brokers.a, "bridge.pause", { name: "x" });
    await sites.brokers[from].send("/topic/t", inRegion("a", "eu"), inRegion("b", "us"));
    await sites.restart("a", "stop");
    await sites.restart("b", "power cut");
    await sites.brokers[from].send("/topic/t", inRegion("c", "eu"));
    await sites.run(2000);
    expect([(await status(sites.brokers.a)).state, await textOf(sites.brokers[to], "out")]).toEqual(["paused", ""]);
    await manage(sites.brokers.a, "bridge.resume", { name: "x" });
    await sites.run(1000);
    expect(await textOf(sites.brokers[to], "out")).toBe("ac");
    await manage(sites.brokers.a, "bridge.remove", { name: "x", confirm: true });
    expect(sites.brokers[from].core.router.subscriptions.byId.size).toBe(0);
    expect((await manage(await sites.restart("a", "kill"), "bridge.list")).items).toEqual([]);
  },
);

test("a changed selector drops nothing that the bridge's subscription has collected", async () => {
  const { sites, a } = await bridged("/topic/t", "out", { paused: true });
  await a.send("/topic/t", message("a"));
  const changed = await sites.restart("a", "stop", {
    bridges: [{ name: "x", source: "/topic/t", target: "out", selector: "n = 1" }],
  });
  expect(await status(changed)).toMatchObject({
    state: "retrying",
    lastError: expect.stringMatching(/holds 1 message/),
  });
  const restored = await sites.restart("a", "stop", { bridges: [{ name: "x", source: "/topic/t", target: "out" }] });
  await sites.run();
  expect(await textOf(restored, "out")).toBe("a");
});

test("a full target makes messages wait in order, and `why` says so; one that can never fit is a dead message", async () => {
  const a = { destinations: [{ name: "out", maxMessages: 2, maxMessageSize: 1024 }] };
  const scene = await bridged(at("b/in"), "out", {}, { a });
  await scene.b.send("in", message("x".repeat(2000)), ...lettered("abcd"));
  await scene.sites.run(500);
  expect(await status(scene.a)).toMatchObject({
    state: "retrying",
    messages: 2,
    undeliverable: 1,
    queue: "mq.bridge.x",
  });
  for (const queue of ["out", "mq.bridge.x"]) {
    const { findings } = await manage(scene.a, "why", { queue });
    expect(findings).toContainEqual(
      expect.objectContaining({ blocking: true, text: expect.stringMatching(/bridge "x".*next retry/) }),
    );
  }
  const first = await textOf(scene.a, "out");
  await scene.sites.run(6000);
  expect(first + (await textOf(scene.a, "out"))).toBe("abcd");
  expect(deaths(await scene.a.drain(DMQ))).toEqual([expect.stringMatching(/UNDELIVERABLE/)]);
});

test("chosen dead messages can be bridged to an error queue, and one that does not fit stays dead", async () => {
  const selector = "JMS_WAYBILL_DMQ_DESTINATION = '/queue/q'";
  const destinations = [
    { name: "q", keepExpired: true },
    { name: "errors", maxMessageSize: 1024 },
  ];
  const { sites, a } = await bridged(DMQ, "errors", { selector }, { a: { destinations } });
  await a.send("q", ...["x".repeat(2000), "a"].map((body) => message(body, { ttl: 1 })));
  await sites.run(2500);
  expect([await textOf(a, "errors"), depth(a, DMQ), (await status(a)).undeliverable]).toEqual(["a", 1, 1]);
});

test("a message over the broker's limit stays at the source, and the rest pass it", async () => {
  const { sites, a, b } = await bridged(at("b/in"), "out", {}, { a: { limits: { maxMessageSize: 1024 } } });
  await b.send("in", message(pattern(300_000)), message("a"));
  await sites.run(500);
  expect([await textOf(a, "out"), depth(b, "in")]).toEqual(["a", 1]);
  expect(await status(a)).toMatchObject({
    leftAtSource: 1,
    lastError: expect.stringMatching(/left at the source.*limit/),
  });
});

test.each([
  ["exactly-once", { maxMessages: 2 }],
  ["exactly-once", { maxSize: 2500 }],
  ["at-least-once", { maxSize: 2500 }],
])("at the broker's own limit, a pull %s waits without using up the source's attempts: %j", async (quality, limits) => {
  const { sites, a, b } = await bridged(at("b/in"), "out", { quality }, { a: { limits } });
  await b.send("in", ...[..."abcde"].map((letter) => message(letter.repeat(1000))));
  let arrived = "";
  for (const waitMs of [80_000, 3000, 3000, 3000]) {
    await sites.run(waitMs);
    arrived += bodiesOf(await a.drain("out"))
      .map((body) => body[0])
      .join("");
  }
  expect([arrived, depth(b, DMQ)]).toEqual(["abcde", 0]);
});

test("a unit of order is pulled in order, and not one message to a round trip", async () => {
  const { sites, a, b } = await bridged(at("b/in"), "out");
  sites.latencyMs = 25;
  await b.send("in", ...numbered(300, { fields: { groupId: "u" } }));
  await sites.run(3000);
  expect(depth(a, "out")).toBe(300);
  expect(
    (await manage(a, "message.list", { queue: "out", limit: 300 })).items.map(({ preview }) => Number(preview)),
  ).toEqual([...Array(300).keys()]);
});

test("nothing is pulled while the target cannot be reached", async () => {
  const { sites, b } = await bridged(at("b/in"), at("nowhere/out"));
  await b.send("in", ...lettered("abc"));
  await sites.run(1000);
  expect(await manage(b, "queue.show", { name: "in" })).toMatchObject({ messages: 3, unsettled: 0 });
});

test("a loop of bridges ends in a dead message", async () => {
  const back = { name: "back", source: at("b/q"), target: "q" };
  const sites = await Sites.start({ b: {}, a: { bridges: [back, { name: "x", source: "q", target: at("b/q") }] } });
  await sites.brokers.a.send("q", message("a"));
  await sites.run(3000);
  expect(
    (await sites.brokers.a.drain(DMQ)).map(({ properties }) => properties.JMS_SUN_DMQ_UNDELIVERED_EXCEPTION),
  ).toEqual([expect.stringMatching(/crossed 10 bridges/)]);
});

test("a pulled message speaks for no user here, and cannot have reports put on a queue here", async () => {
  const { sites, a, b } = await bridged(at("b/in"), "out");
  const fields = { userId: Buffer.from("admin"), replyTo: "payments" };
  await b.send("in", message("a", { fields, properties: { JMS_IBM_Report_COA: scalar("int", 0x100) } }));
  await sites.run(500);
  expect((await a.drain("out"))[0].bare.includes("admin")).toBe(false);
  expect([await a.drain("payments"), depth(a, DMQ)]).toEqual([[], 1]);
});

test("a second bridge does not give a pulled message the right to have reports put on a queue here", async () => {
  const bridges = [
    { name: "x", source: at("b/in"), target: "middle" },
    { name: "y", source: "middle", target: "out" },
  ];
  const sites = await Sites.start({ b: {}, a: { bridges } });
  const { a, b } = sites.brokers;
  await b.send("in", mqMessage("a", { report: COA, replyTo: "payments" }));
  await sites.run(500);
  expect([depth(a, "out"), await a.drain("payments")]).toEqual([1, []]);
});

test("a bridge into a remote destination opens no way back to a reply-to that nobody has checked", async () => {
  const { sites, a, b } = await bridged("in", "out", {}, { a: { remotes: [remote("out", "b/q")] } });
  await a.send("in", mqMessage("a", { type: 1, replyTo: "payroll" }), mqMessage("b", { report: COD }));
  await sites.run(500);
  const replyTos = (await b.drain("q")).map(({ fields }) => fields.replyTo);
  expect(replyTos).toEqual(["payroll", expect.stringMatching(/^\$return\..*replies$/)]);
});

test.each(COURSES)("one that %s takes no sender's duplicate id for another's", async (_, from, source, to, target) => {
  const { sites } = await bridged(source, target);
  for (const user of ["ann", "bob"]) {
    (await producer(sites.brokers[from], "in", { user })).send(message(user, { properties: { _AMQ_DUPL_ID: "1" } }));
    await sites.run(200);
  }
  expect(await textOf(sites.brokers[to], "out")).toBe("annbob");
});

test.each(["amqp:/link:secret@b/out", "amqp//link:secret@b/out", "link:secret@b/out"])(
  "the mistyped URL %s is refused unseen, and not taken for the name of a queue",
  (target) => {
    const resolve = () => resolveSettings({ bridges: [{ name: "x", source: "in", target }] });
    expect(resolve).toThrow(/The URL must read/);
    expect(resolve).not.toThrow(/secret/);
  },
);

test("one whose source becomes a remote destination takes none of that one's messages", async () => {
  const { sites, a, b, c } = await bridged("in", at("b/out"));
  Forwarding.of(a.core.router)!.declare(resolveSettings({ remotes: [remote("in", "c/q")] }).remotes);
  await sites.run(1000);
  await a.send("in", ...lettered("abcd"));
  await sites.run();
  expect([await textOf(c, "q"), await textOf(b, "out")]).toEqual(["abcd", ""]);
  expect((await status(a)).lastError).toContain("stands for a destination on another broker");
});

test("an operator sees no password, and changes only the bridges that operators added", async () => {
  const { sites, a } = await bridged("in", at("b/out"));
  await manage(a, "bridge.add", { name: "y", source: "amqp://link@b/back", target: "here", password: "secret" });
  await manage(a, "bridge.update", { name: "y", settings: { target: "there" } });
  await sites.brokers.b.send("back", message("a"));
  await sites.run(500);
  expect(await textOf(a, "there")).toBe("a");
  const shown = [await status(a), await manage(a, "bridge.show", { name: "y" }), await manage(a, "audit.list")];
  expect(JSON.stringify(shown)).not.toContain("secret");
  expect(await refusalOf(a, "bridge.remove", { name: "x", confirm: true })).toMatch(/REFUSED/);
  expect(await refusalOf(a, "bridge.add", { name: "y", source: "p", target: "q" })).toMatch(/IN_USE/);
  expect(await refusalOf(a, "bridge.update", { name: "y", settings: { passwordFile: "f" } })).toMatch(
    /SETTING_INVALID/,
  );
});

test.each([
  [{ source: "amqp://u:secret@host" }, /source is not valid/],
  [{ target: "q" }, /same as the source/],
  [{ target: "mq.sys.dmq" }, /cannot be a bridge's target/],
  [{ selector: "a =" }, /selector is not valid/],
  [{ target: at("b/q"), targetFactory: "f" }, /remove targetFactory/],
  [{ source: "amqp://u@a/q", target: "amqp://u@b/q", password: "secret" }, /both brokers/],
  [{ caFile: "ca.pem" }, /is for an end that is a URL/],
  [{ name: "a|b" }, /name is not valid/],
])("the settings refuse %j", (entry, problem) => {
  const resolve = () => resolveSettings({ bridges: [{ name: "x", source: "q", target: "r", ...entry }] });
  expect(resolve).toThrow(problem);
  expect(resolve).not.toThrow(/secret/);
});
