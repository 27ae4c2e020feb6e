// Adding, changing and removing remote destinations.

import { expect, test } from "vitest";
import { resolveSettings } from "../../src/config/settings.ts";
import { Forwarding } from "../../src/forwarding/forwarding.ts";
import { parseRemoteUrl } from "../../src/forwarding/remote-url.ts";
import { message } from "./messages.ts";
import { manage, refusalOf } from "./operator.ts";
import { bodiesOf, consumer, depth, lettered } from "./scenes.ts";
import { remote, Sites, twoSites } from "./sites.ts";

test("one that is added takes the queue's messages along, outlasts a power cut, and can be led elsewhere", async () => {
  const sites = await Sites.start({ a: {}, b: {}, c: {} });
  await sites.brokers.a.send("out", message("a"));
  expect((await manage(sites.brokers.a, "remote.add", remote("out", "b/q"))).done).toContain(
    "amqp://link@b:5672/q. The 1 message",
  );
  await sites.run();
  const a = await sites.restart("a", "power cut");
  await a.send("out", message("b"));
  await sites.run();
  await manage(a, "remote.update", { name: "out", settings: { url: "amqp://link:secret@c/other" } });
  await a.send("out", message("c"));
  await sites.run();
  const { b, c } = sites.brokers;
  expect([bodiesOf(await b.drain("q")), bodiesOf(await c.drain("other"))]).toEqual([["a", "b"], ["c"]]);
});

test("a change while messages are in doubt repeats none, and a removal leaves them in an ordinary queue", async () => {
  const sites = await Sites.start({ a: {}, b: {} });
  const { a, b } = sites.brokers;
  const leaveInDoubt = async (letters: string) => {
    await sites.run();
    sites.mute("b");
    await a.send("out", ...lettered(letters));
    await sites.run();
  };
  await manage(a, "remote.add", remote("out", "b/q"));
  await leaveInDoubt("ab");
  await manage(a, "remote.update", { name: "out", settings: { whenExpired: "log" } });
  await leaveInDoubt("c");
  expect(await refusalOf(a, "remote.remove", { name: "out", confirm: false })).toContain("may have 1 of them already");
  await manage(a, "remote.remove", { name: "out" });
  const restarted = await sites.restart("a", "kill");
  expect([bodiesOf(await b.drain("q")), bodiesOf(await restarted.drain("out"))]).toEqual([["a", "b", "c"], ["c"]]);
  expect((await manage(restarted, "remote.list")).items).toEqual([]);
});

test("what a vanished entry left in doubt stays held, `why` says so, and the entry's return settles it", async () => {
  const { sites, a, b } = await twoSites();
  sites.mute("b");
  await a.send("out", message("a"));
  await sites.run();
  const without = await sites.restart("a", "kill", {});
  expect([await without.drain("out"), (await manage(without, "why", { queue: "out" })).findings[0].cause]).toEqual([
    [],
    "forwarding",
  ]);
  const again = await sites.restart("a", "kill", a.options.settings);
  await sites.run();
  expect([depth(again, "out"), depth(b, "q")]).toEqual([0, 1]);
});

test("new settings start, change and end the declared ones, and spare an operator's", async () => {
  const { sites, a, b } = await twoSites({}, {}, { remotes: [remote("out", "b/q"), remote("old", "b/q")] });
  await manage(a, "remote.add", remote("own", "b/own"));
  const local = await consumer(a, "new");
  Forwarding.of(a.core.router)!.declare(
    resolveSettings({ remotes: [remote("out", "b/r"), remote("new", "b/s")] }).remotes,
  );
  for (const name of ["out", "old", "new", "own"]) await a.send(name, message(name));
  await sites.run();
  expect([depth(a, "old"), ...["q", "r", "s", "own"].map((name) => depth(b, name))]).toEqual([1, 0, 1, 1, 1]);
  expect(local.condition).toBe("amqp:unauthorized-access");
});

test("what cannot be done is refused with its remedy", async () => {
  const { a } = await twoSites();
  await consumer(a, "busy");
  const add = (name, settings = {}) => refusalOf(a, "remote.add", { ...remote(name, "b/q"), settings });
  expect(await add("out")).toMatch(/^IN_USE.*remote update/);
  expect(await add("busy")).toMatch(/^IN_USE.*has consumers/);
  expect(await add("mq.x")).toContain("does not begin with mq.");
  expect(await add("x", { qualty: "at-most-once" })).toContain("quality");
  expect(await add("x", { passwordFile: "secret" })).toContain("only in the settings file");
  expect(await add("x", { caFile: "ca.pem" })).toContain("amqps://");
  expect(await add("x", { errorQueue: "errors" })).toContain("whenExpired is redirect");
  expect(await refusalOf(a, "remote.remove", { name: "out" })).toContain("settings file");
  expect(await refusalOf(a, "queue.delete", { name: "out" })).toContain("remote remove");
  expect(await refusalOf(a, "remote.show", { name: "x" })).toMatch(/^NOT_FOUND/);
});

test.each([
  [" AMQP://u:p%40ss@Host/a.b ", "a.b", undefined, "amqp://u@Host:5672/a.b"],
  ["amqps://[::1]/topic/caf%C3%A9", "café", "topic", "amqps://[::1]:5671/topic/caf%C3%A9"],
  ["amqp://u:p@ss@h:1//queues/x", "/queues/x", undefined, "amqp://u@h:1//queues/x"],
  ["amqp://h//topic/x", "x", "topic", "amqp://h:5672/topic/x"],
])("the URL %j", (text, address, kind, shown) => {
  expect(parseRemoteUrl(text)).toMatchObject({ address, kind, shown });
});

test.each([
  "amqp://u:hunter2@h",
  "amqp://u:12/hunter2@h/q",
  "amqp://u:hunter2#@h/q",
  "http://u:hunter2@h/q",
  "amqp://u:hunter2@h/%",
  "amqp://u:hunter2@h:x/q",
])("the URL %j is refused, and not repeated", (url) => {
  expect(() => resolveSettings({ remotes: [{ name: "r", url }] })).toThrow(/^(?!.*hunter2).*url is not valid/);
});
