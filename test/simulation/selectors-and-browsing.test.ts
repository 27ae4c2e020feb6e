// Choosing messages, and looking at them without taking them.

import { expect, test } from "vitest";
import { Descriptor } from "../../src/amqp/descriptors.ts";
import { map, scalar, symbol } from "../../src/amqp/values.ts";
import { message, section } from "./messages.ts";
import {
  bodiesOf,
  consumer,
  DMQ,
  delayed,
  FAILED,
  lettered,
  REJECTED,
  settle,
  summary,
  verdict,
  withQueue,
} from "./scenes.ts";
import { described, source } from "./sources.ts";

const coloured = (colours: Record<string, string>) =>
  Object.entries(colours).map(([body, colour]) => message(body, { properties: { colour } }));
const RED = { selector: "colour = 'red'" };
const BROWSER = source("q", { browse: true });

test("what a selector does not match is passed over, and keeps its place for others", async () => {
  const broker = await withQueue({}, coloured({ a: "blue", b: "red", c: "green" }));
  const receiver = await consumer(broker, source("q", RED));
  await broker.send("q", ...coloured({ d: "red", e: "blue" }));
  expect(summary(await broker.drain("q"))).toEqual(["a:0", "c:0", "e:0"]);
  expect(receiver.bodies).toEqual(["b", "d"]);
});

test("a message that another consumer gives back is offered to a selector that has gone past it", async () => {
  const broker = await withQueue({}, coloured({ a: "red", b: "red" }));
  const [holder, picky] = [await consumer(broker, "q", 1), await consumer(broker, source("q", RED))];
  await settle(broker, holder, "a", FAILED);
  expect(summary(picky.messages)).toEqual(["b:0", "a:1"]);
});

test("F30: a selector tells apart longs that are equal as doubles", async () => {
  const sent = [0n, 1n, 2n].map((i) => message(`${i}`, { properties: { n: scalar("long", 2n ** 62n + i) } }));
  const broker = await withQueue({}, sent);
  expect(bodiesOf(await broker.drain(source("q", { selector: `n = ${2n ** 62n + 1n}` })))).toEqual(["1"]);
});

test.each([
  ["JMSPriority = 9", { priority: 200 }],
  ["JMSDeliveryMode = 'NON_PERSISTENT'", { durable: false }],
  ["JMSType = 'order'", { fields: { subject: "order" } }],
  ["JMSCorrelationID = 'c1'", { fields: { correlationId: "c1" } }],
  ["JMSXGroupID = 'g'", { fields: { groupId: "g" } }],
  ["JMSTimestamp > 0", { fields: { creationTime: scalar("timestamp", 5n) } }],
])("A27: %s reads the AMQP field", async (selector, parts) => {
  const broker = await withQueue({}, [message("other"), message("wanted", parts)]);
  expect(bodiesOf(await broker.drain(source("q", { selector })))).toEqual(["wanted"]);
});

test("A27: a selector sees the delivery count as it is now", async () => {
  const broker = await withQueue({}, lettered("ab"));
  const second = await consumer(broker, source("q", { selector: "JMSXDeliveryCount = 2" }));
  await settle(broker, await consumer(broker, "q", 1), "a", FAILED);
  expect(second.bodies).toEqual(["a"]);
});

test.each(["q", "/topic/t"])("A25: a selector that does not parse refuses a link to %s", async (address) => {
  const receiver = await consumer(await withQueue(), source(address, { selector: "colour = " }));
  expect([receiver.attached.source, receiver.condition]).toEqual([undefined, "amqp:invalid-field"]);
});

test("A25: a filter is known by its descriptor, and the answer names only those in force", async () => {
  const broker = await withQueue({}, coloured({ a: "blue", b: "red" }));
  const inForce = ["any-key", described(symbol("apache.org:selector-filter:string"), RED.selector)] as const;
  const filter = new Map([["jms-selector", described(symbol("example:other-filter"), "x")], inForce]);
  const receiver = await consumer(broker, { address: "q", filter });
  expect([receiver.attached.source.filter, receiver.bodies]).toEqual([new Map([inForce]), ["b"]]);
});

test.each([symbol("amqp:sql-filter"), scalar("ulong", 0x173n), symbol("amqp:application-properties-filter")])(
  "A25: an OASIS filter refuses its link, which would otherwise take what the filter leaves out (%#)",
  async (descriptor) => {
    const broker = await withQueue({}, coloured({ a: "blue" }));
    const receiver = await consumer(broker, { address: "q", filter: new Map([["f", described(descriptor, "x")]]) });
    expect([receiver.condition, receiver.bodies]).toEqual(["amqp:invalid-field", []]);
  },
);

test("F28: messages with damaged or strange properties hold up no selector", async () => {
  const properties = (value) => section(Descriptor["application-properties"], map([["colour", value]]));
  const body = section(Descriptor["amqp-value"], "strange");
  const damaged = Buffer.concat([Buffer.from("005374c10502a1016bee", "hex"), body]);
  const strange = [[["red"]], Buffer.from("red"), scalar("char", 0x72), map([])].map((value) =>
    Buffer.concat([properties(value), body]),
  );
  const broker = await withQueue();
  const outcomes = await broker.send("q", damaged, ...strange, Buffer.alloc(0), ...coloured({ good: "red" }));
  expect(verdict(outcomes[0])).toBe("amqp:decode-error");
  expect(bodiesOf(await (await broker.restart("stop")).drain(source("q", { selector: "colour LIKE 'r%'" })))).toEqual([
    "good",
  ]);
});

test("a selector reads the properties of a large message that is only on disk", async () => {
  const large = (colour) => message(colour.padEnd(700_000), { properties: { colour } });
  const broker = await (await withQueue({}, [large("blue"), large("red")])).restart("stop");
  expect(bodiesOf(await broker.drain(source("q", RED))).map((body) => body.trim())).toEqual(["red"]);
});

test("A28: a browser sees the waiting messages in order, but not those delayed or out", async () => {
  const broker = await withQueue({}, [message("out"), message("later", delayed(60_000)), ...lettered("ab")]);
  await consumer(broker, "q", 1);
  await broker.send("q", message("urgent", { priority: 9 }));
  expect(bodiesOf(await broker.drain(BROWSER))).toEqual(["urgent", "a", "b"]);
});

test("A28: a browser changes nothing, whatever its outcomes and however it leaves", async () => {
  const broker = await withQueue({}, lettered("abcd"));
  const browser = await consumer(broker, BROWSER);
  for (const [index, state] of [undefined, REJECTED, FAILED].entries()) browser.settle(browser.messages[index], state);
  await broker.run();
  browser.session.peer.vanish();
  expect([browser.bodies, browser.attached.source.distributionMode]).toEqual([[..."abcd"], "copy"]);
  expect(summary(await (await broker.restart("power cut")).drain("q"))).toEqual(["a:0", "b:0", "c:0", "d:0"]);
});

test("A28: a browser applies its selector, and goes on from where its credit ended", async () => {
  const broker = await withQueue({}, coloured({ a: "red", b: "blue", c: "red", d: "red" }));
  const browser = await consumer(broker, source("q", { ...RED, browse: true }), 2);
  expect(browser.bodies).toEqual(["a", "c"]);
  browser.grant(5, { drain: true });
  await broker.run();
  expect([browser.bodies, browser.frames.at(-1).drain]).toEqual([["a", "c", "d"], true]);
});

test.each([
  ["a subject", (value) => ({ fields: { subject: value } })],
  ["a flag for its death", (value) => ({ properties: { JMS_SUN_TRUNCATE_MSG_BODY: value } })],
])("F28: %s, however deeply nested, is refused on arrival or can be read later", async (_, partsWith) => {
  const sent = [];
  for (let depth = 0, value = null; depth < 70; depth++, value = described(symbol("d"), [value]))
    sent.push(message("nested", { ttl: 2000, ...partsWith(value) }));
  const broker = await withQueue({ keepExpired: true });
  const verdicts = (await broker.send("q", ...sent)).map(verdict);
  expect(new Set(verdicts)).toEqual(new Set(["accepted", "amqp:decode-error"]));
  expect(await broker.drain(source("q", { selector: "JMSType = 'a'" }))).toEqual([]);
  await broker.run(4000);
  expect(broker.control(DMQ).counts().messages).toBe(verdicts.filter((kind) => kind === "accepted").length);
});
