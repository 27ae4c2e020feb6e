// One connection for each client id, and the profiles that change that.

import { expect, test } from "vitest";
import { scalar, symbol } from "../../src/amqp/values.ts";
import { consumer, lettered } from "./scenes.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { source } from "./sources.ts";

const APP = { containerId: "app" };
const SOLE = { ...APP, desiredCapabilities: ["sole-connection-for-container"] };
const REPLACING = { ...SOLE, properties: new Map([["sole-connection-enforcement-policy", scalar("uint", 1)]]) };

async function connected(opens: object[], profiles = []) {
  const broker = await SimulatedBroker.start({ settings: { profiles } });
  const peers = [];
  for (const open of opens) {
    peers.push(broker.connect(open));
    await broker.run();
  }
  return { broker, peers, ended: peers.map((peer) => peer.ended) };
}

test("the broker offers what JMS looks for", async () => {
  const { peers } = await connected([SOLE]);
  expect(peers[0].of("open")[0].offeredCapabilities).toEqual(
    expect.arrayContaining(["ANONYMOUS-RELAY", "DELAYED_DELIVERY", "SHARED-SUBS", "sole-connection-for-container"]),
  );
});

test.each([
  ["neither asks to be alone", [APP, APP], [false, false]],
  ["the first asks", [SOLE, APP], [false, true]],
  ["the second asks", [APP, SOLE], [false, true]],
  ["the second asks to replace", [SOLE, REPLACING], [true, false]],
  ["another user asks to replace", [SOLE, { ...REPLACING, user: "stranger" }], [false, true]],
])("A7: two connections with one id, when %s", async (_, opens, expected) => {
  expect((await connected(opens)).ended).toEqual(expected);
});

test("A8: a refused id is reported as JMS expects, and is free again once its holder has gone", async () => {
  const { broker, peers } = await connected([SOLE, SOLE]);
  expect(peers[1].of("open")[0].properties.get("amqp:connection-establishment-failed")).toBe(true);
  expect(peers[1].error).toMatchObject({
    condition: "amqp:invalid-field",
    info: new Map().set("waybill:code", symbol("CLIENT_ID_IN_USE")).set("invalid-field", symbol("container-id")),
  });
  const whileHeld = broker.connect(SOLE);
  await broker.run();
  peers[0].vanish();
  const afterwards = broker.connect(SOLE);
  await broker.run();
  expect([whileHeld.ended, afterwards.ended]).toEqual([true, false]);
});

test("A7: a connection that replaces another can take its durable subscription at once", async () => {
  const broker = await SimulatedBroker.start();
  const attach = (open) => consumer(broker, source("/topic/t", { durable: true }), 9, open, { name: "s" });
  const old = await attach(SOLE);
  await broker.send("/topic/t", ...lettered("a"));
  await broker.run();
  expect((await attach(REPLACING)).messages).toMatchObject([{ body: "a", deliveryCount: 1 }]);
  expect(old.session.peer.error.condition).toBe("amqp:resource-locked");
});

test("D96: the first profile that lists the user or the host name applies", async () => {
  const profiles = [
    { name: "strict", users: ["auditor"] },
    { name: "loose", users: ["pool"], hosts: ["pool.example"], clientIdPolicy: "unrestricted" },
  ];
  const others = [{ user: "pool" }, { hostname: "Pool.Example" }, { user: "auditor", hostname: "pool.example" }, {}];
  const { ended } = await connected([SOLE, ...others.map((other) => ({ ...SOLE, ...other }))], profiles);
  expect(ended).toEqual([false, false, false, true, true]);
});

test("D100: unrestricted connections have subscriptions of their own, also after a restart", async () => {
  const profiles = [{ name: "loose", hosts: ["loose"], clientIdPolicy: "unrestricted" }];
  const { broker } = await connected([], profiles);
  const attach = (on, open) => consumer(on, source("/topic/t", { durable: true }), 9, open, { name: "s" });
  const opens = [SOLE, { ...SOLE, hostname: "loose" }];
  for (const open of opens) await attach(broker, open);
  await broker.send("/topic/t", ...lettered("a"));
  const again = await broker.restart("stop");
  for (const open of opens) expect((await attach(again, open)).bodies).toEqual(["a"]);
});

test.each([
  ["the same in all", [{}, "one"], [{}, "two"], APP, 2],
  ["different selectors", [{}, "one"], [{ selector: "JMSPriority = 4" }, "two"], APP, 4],
  ["different client ids", [{}, "one"], [{}, "two"], { containerId: "other" }, 4],
  ["one durable name", [{ durable: true }, "s"], [{ durable: true }, "s"], APP, 2],
  ["different durable names", [{ durable: true }, "one"], [{ durable: true }, "two"], APP, 4],
] as const)("D99: two sharable subscribers with %s", async (_, first, second, secondOpen, deliveries) => {
  const { broker } = await connected([], [{ name: "p", users: ["admin"], subscriptionSharing: "sharable" }]);
  const attach = ([options, name], open) => consumer(broker, source("/topic/t", options), 9, open, { name });
  const receivers = [await attach(first, APP), await attach(second, secondOpen)];
  await broker.send("/topic/t", ...lettered("ab"));
  await broker.run();
  expect(receivers.map(({ bodies }) => bodies.length)).toEqual([deliveries / 2, deliveries / 2]);
});

test("a client id may have 1,024 characters", async () => {
  const { ended } = await connected([1024, 1025].map((length) => ({ containerId: "c".repeat(length) })));
  expect(ended).toEqual([false, true]);
});
