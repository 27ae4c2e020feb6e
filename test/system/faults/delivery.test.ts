// Resends, failing consumers, dead letters, strange messages and transactions.

import { once } from "node:events";
import rhea from "rhea";
import { expect, test } from "vitest";
import { connect } from "../../../src/client/index.ts";
import { Relay } from "../../support/relay.ts";
import { KIB, sized } from "../../support/sizes.ts";
import { eventually, until } from "../../support/until.ts";
import { type Consumer, DMQ, type Received } from "./support/amqp-clients.ts";
import { bodyOf } from "./support/audit.ts";
import { sharedScene } from "./support/lone-scene.ts";
import { scriptedAmqp, scriptedSends } from "./support/scripted-clients.ts";

const scene = sharedScene({
  settings: { extraServices: "[{ name: watchful, protocol: amqp, port: 0, idleTimeout: 4s }]" },
  destinations: [
    { name: "f24", maxAttempts: 5 },
    { name: "f25", maxAttempts: 3 },
    { name: "f26.full.>", maxMessages: 2, whenFull: "remove-oldest" },
  ],
});

const fail = ({ delivery }: Received) => delivery.modified({ delivery_failed: true });
const holdsNothing = (name: string) => until(async () => (await scene.manage("queue.show", { name })).consumers === 0);
const stateOf = async (queue: string) => (await scene.manage("message.list", { queue })).items;

test("F23: a resend after a lost confirm and a kill is confirmed, and one copy is stored", async () => {
  const relay = await Relay.to(scene.broker.ports.amqp);
  const application_properties = { _AMQ_DUPL_ID: "once" };
  const producer = await scene.producer("f23", await scene.connect({ port: relay.port }));
  const lost = relay.lose("broker");
  const first = producer.offer({ application_properties });
  await Promise.all([lost, until(async () => (await scene.depthOf("f23")) === 1)]);
  // Once this is confirmed, nothing earlier waits to be written.
  await scene.send("f23.other");
  await scene.killAndStart();
  const { id, verdict } = await first;
  expect(verdict).toBe("unanswered");
  expect(await scene.depthOf("f23")).toBe(1);
  await scene.send("f23", 1, { id, application_properties });
  expect(await scene.drain("f23")).toEqual([id]);
});

test("F24: three failures outlast a kill, and the fifth in all moves the message", async () => {
  const [id] = await scene.send("f24");
  const failTimes = async (times: number) => {
    const consumer = await scene.consumer("f24", { credit: times });
    for (let i = 0; i < times; i++) fail((await consumer.receive(i + 1))[i]);
    await consumer.close();
    return consumer.got.map(({ message }) => message.delivery_count ?? 0);
  };
  expect(await failTimes(3)).toEqual([0, 1, 2]);
  await scene.killAndStart();
  expect(await failTimes(2)).toEqual([3, 4]);
  expect([await scene.drain("f24"), await scene.drain(DMQ)]).toEqual([[], [id]]);
});

test("F25: a message that crashes each consumer dies with a reason, and the 99 behind it do not", async () => {
  const [poison, ...innocent] = await scene.send("f25", 100);
  for (let crash = 0; crash < 6 && (await scene.depthOf(DMQ)) === 0; crash++) {
    const consumer = await scene.consumer("f25", { credit: 50 });
    if ((await consumer.receive(1))[0].id !== poison) throw new Error("Another message overtook the first.");
    consumer.die();
    await holdsNothing("f25");
    await until(async () => (await stateOf("f25"))[0].state === "ready");
  }
  expect(await stateOf(DMQ)).toMatchObject([
    { id: expect.stringContaining(poison), diedOf: expect.stringMatching(/\w/) },
  ]);
  expect(await scene.drain("f25")).toEqual(innocent);
});

test.each(sized([1], [1, 2, 3]))(
  "F26: a kill at write %i of a dead-letter move leaves the message in one place",
  async (nth) => {
    const [id] = await scene.send("f26", 1, { size: 600 * KIB });
    const consumer = await scene.consumer("f26", { credit: 1 });
    const [{ delivery }] = await consumer.receive(1);
    scene.saboteur.arm("kill", "write 0", nth);
    delivery.reject();
    await Promise.race([consumer.close(), scene.broker.exited]);
    await scene.killAndStart();
    await eventually(async () => expect([...(await stateOf("f26")), ...(await stateOf(DMQ))]).toHaveLength(1));
    const [here, there] = [await scene.consumer("f26"), await scene.consumer(DMQ)];
    await until(() => here.got.length + there.got.length > 0);
    expect([...(await here.drain()), ...(await there.drain())]).toEqual([id]);
  },
);

test("F26: no limit fills the dead message queue, and a message that dies there is counted and goes nowhere", async () => {
  await expect(scene.manage("queue.update", { name: DMQ, settings: { maxMessages: 1 } })).rejects.toThrow();
  const ids = await scene.send("f26.full.q", 6);
  await until(async () => (await scene.depthOf(DMQ)) === 4);
  const consumer = await scene.consumer(DMQ, { credit: 1 });
  (await consumer.receive(1))[0].delivery.reject();
  await consumer.close();
  expect((await scene.manage("broker.show")).discarded).toMatchObject({ "rejected-dead-message": 1 });
  scene.audit.voided(ids[0]);
  expect(await scene.drain(DMQ)).toEqual(ids.slice(1, 4));
});

test("F26: a message between two queues that forward to each other ends up dead, once", async () => {
  const [one, other] = ["f26.one", "f26.other"];
  await scene.manage("remote.add", { name: one, url: `${scene.url}/${other}` });
  await scene.manage("remote.add", { name: other, url: `${scene.url}/${one}` });
  const ids = await scene.send(one);
  await until(async () => (await scene.depthOf(DMQ)) === 1);
  expect([await scene.depthOf(one), await scene.depthOf(other)]).toEqual([0, 0]);
  for (const name of [one, other]) await scene.manage("remote.remove", { name, confirm: true });
  const consumer = await scene.consumer(DMQ);
  expect(await consumer.drain()).toEqual(ids);
  expect(consumer.got[0].message.application_properties.JMS_SUN_DMQ_UNDELIVERED_EXCEPTION).toMatch(/loop/);
  await consumer.close();
});

test("F26: of two queues that are each other's error queue, an expired message moves to one and stays", async () => {
  const names = ["f26.left", "f26.right"];
  for (const [i, name] of names.entries()) {
    const settings = { whenExpired: "redirect", errorQueue: names[1 - i] };
    await scene.manage("remote.add", { name, url: `${scene.url}/f26.far`, settings });
    await scene.manage("remote.pause", { name });
  }
  const ids = await scene.send(names[0], 1, { ttl: 200 });
  await until(async () => (await scene.depthOf(names[1])) === 1);
  const [moved] = await stateOf(names[1]);
  expect([moved.id, moved.expiresAt, await scene.depthOf(names[0])]).toEqual([ids[0], undefined, 0]);
  for (const name of names) {
    await scene.manage("remote.remove", { name, confirm: true });
    await scene.manage("queue.resume", { name });
  }
});

test.each(["rolls back", "dies"])(
  "F27: the first of five returns to its place when its transaction %s, and a group is never shared",
  async (end) => {
    for (const [queue, fields] of [
      ["f27.plain", {}],
      ["f27.group", { group_id: "g" }],
    ] as const) {
      const ids = await scene.send(queue, 5, fields);
      const client = await scene.stomp();
      await client.subscribe(queue, { "prefetch-count": 1 });
      const [first] = await client.receive(1);
      await client.ask("BEGIN", { transaction: "t" });
      await client.ask("ACK", { id: first.ack, transaction: "t" });
      if ("group_id" in fields) expect(await scene.drain(queue)).toEqual([]);
      if (end === "dies") client.socket.destroy();
      else for (const command of ["ABORT", "DISCONNECT"]) await client.ask(command, { transaction: "t" });
      await holdsNothing(queue);
      expect(await scene.drain(queue)).toEqual(ids);
    }
  },
);

test("F28: a message with damaged properties is refused, and a selector and another protocol carry on", async () => {
  const producer = await scene.producer("f28");
  const damaged = producer.link.send(Buffer.from("005374c10502a1016bee005377a10178", "hex"), undefined, 0);
  await until(() => damaged.remote_settled);
  expect(damaged.remote_state.error.condition).toBe("amqp:decode-error");
  const strange = { k: rhea.types.wrap_list([{ deep: [1] }]) };
  const odd = await producer.offer({ stream: "odd", application_properties: strange });
  const good = await producer.send(4, { application_properties: { k: 1 } });
  const selecting = await scene.consumer("f28", { selector: "k = 1", credit: 2 });
  expect((await selecting.receive(2)).map(({ id }) => id)).toEqual(good.slice(0, 2));
  const client = await scene.stomp();
  await client.subscribe("f28");
  const rest = [...(odd.verdict === "accepted" ? [odd.id] : []), ...good.slice(2)];
  expect((await client.receive(rest.length)).map(({ id }) => id)).toEqual(rest);
});

test("F29: a consumer whose packets vanish loses its messages, its client id and its temporary queue", async () => {
  const ids = await scene.send("f29", 3);
  const sole = { container_id: "vanishing", desired_capabilities: "sole-connection-for-container" };
  const relay = await Relay.to(scene.broker.ports.watchful);
  const connection = await scene.connect({ ...sole, port: relay.port });
  const temporary = connection.open_receiver({ source: { dynamic: true } });
  await once(temporary, "receiver_open");
  await (await scene.consumer("f29", { credit: 3 }, connection)).receive(3);
  const temporaries = async () => (await scene.manage("queue.list", { temporary: true, search: "$temp." })).items;
  expect(await temporaries()).toHaveLength(1);
  void relay.lose("client");
  await holdsNothing("f29");
  await eventually(async () => expect(await temporaries()).toEqual([]));
  const heir: Consumer = await scene.consumer("f29", {}, await scene.connect(sole));
  expect(await heir.drain()).toEqual(ids);
});

test("F30: ids that start just under 2^32 wrap in order, and a long above 2^53 arrives exact", async () => {
  const start = 2 ** 32 - 3;
  const session = Object.assign(scriptedAmqp(scene).begin({ nextOutgoingId: start }), { nextDeliveryId: start });
  const sender = session.sender("f30", { initialDeliveryCount: start });
  const ids = [];
  for (let burst = 0; burst < 3; burst++) ids.push(...(await scriptedSends(scene, sender, "f30", 400)));
  // More credit has been granted since the wrap.
  await until(() => sender.frames.some(({ kind, deliveryCount }) => kind === "flow" && deliveryCount < start));
  expect(await scene.drain("f30")).toEqual(ids);

  const bytes = Buffer.alloc(8);
  bytes.writeBigInt64BE(2n ** 53n + 1n);
  const [id] = await scene.send("f30", 1, { application_properties: { n: rhea.types.wrap_long(bytes) } });
  expect(await scene.drain("f30", { selector: `n = ${2n ** 53n}` })).toEqual([]);
  const client = await scene.stomp();
  await client.subscribe("f30", { selector: `n = ${2n ** 53n + 1n}` });
  await client.receive(1);
  expect(client.parser.all("MESSAGE")[0].headers).toMatchObject({ "message-id": id, n: "9007199254740993" });
});

test.each([1, 2])("F31: a kill at write %i from a commit on leaves all of it or none", async (nth) => {
  const subscriptions = ["one", "two", "three"];
  for (const name of subscriptions) await scene.subscribe("/topic/f31", name);
  await scene.send("f31.in");
  const client = await scene.stomp();
  const transaction = "t";
  await client.subscribe("f31.in");
  const [taken] = await client.receive(1);
  await client.ask("BEGIN", { transaction });
  await client.ask("ACK", { id: taken.ack, transaction });
  await client.send("f31.out", { transaction }, 400 * KIB);
  await client.send("/topic/f31", { transaction }, 20, subscriptions);
  // Once this is confirmed, nothing earlier waits to be written.
  await scene.send("f31.other");
  scene.audit.acknowledged(taken.id);
  scene.saboteur.arm("kill", "write 0", nth);
  const verdict = await client.ask("COMMIT", { transaction });
  await scene.killAndStart();
  const copies = (await scene.manage("subscription.list")).items.map(({ messages }) => messages);
  const found = [await scene.depthOf("f31.in"), (await scene.drain("f31.out")).length, ...copies].join("");
  expect(found).toBeOneOf(verdict === "done" ? ["01111"] : ["01111", "10000"]);
});

test("F32: a prepared branch outlasts a kill and the time-out, keeps its messages locked, and takes effect once", async () => {
  const [taken] = await scene.send("f32.in");
  const made = scene.audit.issue("f32.out", 20);
  await using first = await connect(scene.url, { reconnectAttempts: 0, onError() {} });
  const session = await first.xaSession();
  const consumer = await session.consumer("f32.in", { limit: 1 });
  await session.resource.start("branch");
  await consumer.receive();
  await session.send("f32.out", { messageId: made, text: bodyOf(made, 20) });
  await session.resource.end("branch");
  await session.resource.prepare("branch");
  await scene.killAndStart({ settings: { "transactions.timeout": "1ms" } });

  // This one's end shows that the time-out has been applied.
  const open = await scene.stomp();
  await open.ask("BEGIN", { transaction: "t" });
  scene.audit.voided((await open.send("f32.out", { transaction: "t" })).id);
  await until(async () => (await scene.manage("transaction.list")).items.every(({ state }) => state !== "open"));
  await scene.manage("setting.set", { unset: ["transactions.timeout"] });

  await using second = await connect(scene.url);
  const { resource } = await second.xaSession();
  expect([await resource.recover(), await scene.drain("f32.in"), await scene.drain("f32.out")]).toEqual([
    ["branch"],
    [],
    [],
  ]);
  await resource.commit("branch");
  scene.audit.consumed(taken);
  await expect(resource.commit("branch")).rejects.toMatchObject({ code: "NOT_FOUND" });
  expect(await scene.drain("f32.out")).toEqual([made]);
});

test.each(["SEND", "COMMIT"])(
  "F33: a %s that comes after its transaction has ended is refused, and joins no other",
  async (late) => {
    const client = await scene.stomp();
    await client.ask("BEGIN", { transaction: "old" });
    await client.ask("ABORT", { transaction: "old" });
    await client.ask("BEGIN", { transaction: "new" });
    scene.audit.voided((await client.send("f33", { transaction: "new" })).id);
    const headers = { transaction: "old" };
    const verdict = late === "SEND" ? (await client.send("f33", headers)).verdict : await client.ask("COMMIT", headers);
    expect(verdict).toContain('"old"');
    await eventually(async () => expect(await scene.depthOf("f33")).toBe(0));
  },
);

test.each([
  ["transactions.maxMessages", 5],
  ["transactions.maxSize", "4KiB"],
  ["transactions.timeout", "1ms"],
])("F34: a transaction that is never committed is listed with its owner, until %s ends it", async (key, value) => {
  const client = await scene.stomp();
  const send = async () => scene.audit.voided((await client.send("f34", { transaction: "t" }, KIB)).id);
  await client.ask("BEGIN", { transaction: "t" });
  await send();
  const [{ id: connection }] = (await scene.manage("connection.list")).items;
  const listed = [{ state: "open", user: scene.broker.user, connection, messages: 1 }];
  expect((await scene.manage("transaction.list")).items).toMatchObject(listed);
  await scene.manage("setting.set", { settings: { [key]: value } });
  await client.ask("ABORT", { transaction: "t" });
  await client.ask("BEGIN", { transaction: "t" });
  await until(async () => {
    await send();
    return client.error;
  });
  await scene.manage("setting.set", { unset: [key] });
  expect(client.error).toContain(key.split(".")[1]);
  await eventually(async () => expect(await scene.depthOf("f34")).toBe(0));
});
