// All that make.ts stored, as clients and operators see it. The checks consume it.

import { expect, onTestFinished } from "vitest";
import { type Broker, type BrokerOptions, startBroker } from "../../../src/broker.ts";
import { type Connection, connect } from "../../../src/client/index.ts";
import { drain, texts } from "../../client/scene.ts";
import { ANA, CENTURY_MS, LARGE, NOWHERE, numberedLink, SETTINGS } from "./fixture.ts";

async function started(options: BrokerOptions = {}): Promise<Broker> {
  const broker = await startBroker(options);
  onTestFinished(() => broker.stop());
  return broker;
}

/** `far` is where the remote destination of that name now leads. */
export async function open(data: string, settings = {}): Promise<{ broker: Broker; far: Broker }> {
  const far = await started();
  const remotes = [{ name: "far", url: `${far.url}/inbox` }];
  return { far, broker: await started({ data, settings: { ...SETTINGS, remotes, ...settings } }) };
}

export function asAna({ ports }: Broker, options = {}): Promise<Connection> {
  return connect(`amqp://127.0.0.1:${ports.amqp}`, { ...ANA, ...options });
}

/** Waits for so many. */
export async function next(connection: Connection, queue: string, limit = 1): Promise<string[]> {
  const all = [];
  for await (const message of connection.messages(queue, { limit })) all.push(message.text());
  return all;
}

/** `alsoPrepared` are the branches that only a cluster's fixture has. */
export async function expectContents({ broker, far }: { broker: Broker; far: Broker }, alsoPrepared: string[] = []) {
  await expectOperatorsView(broker);
  await using ana = await asAna(broker, { clientId: "shop" });
  await expectMessages(ana);
  await expectGroupsAndReports(ana);
  await expectPromisesKept(ana, broker, alsoPrepared);
  await broker.manage("bridge.resume", { name: "ferry" });
  expect(await next(ana, "island")).toEqual(["passenger"]);
  await using there = await connect(far.url);
  expect(await next(there, "inbox")).toEqual(["in doubt"]);
}

async function expectOperatorsView({ manage }: Broker): Promise<void> {
  const counts = Object.fromEntries(
    (await manage("queue.list", {})).items.map(({ name, messages }) => [name, messages]),
  );
  expect(counts).toMatchObject({
    orders: 4,
    managed: 0,
    scheduled: 1,
    units: 3,
    groups: 2,
    "xa.in": 2,
    "xa.out": 1,
    "mq.sys.dmq": 1,
  });
  for (const gone of ["waste", "deleted"]) expect(counts).not.toHaveProperty(gone);
  const managed = await manage("queue.show", { name: "managed" });
  expect(managed).toMatchObject({ origin: "managed", paused: ["production"] });
  expect(managed.settings).toContainEqual(
    expect.objectContaining({ key: "maxMessages", value: "5", source: "operator" }),
  );
  expect((await manage("user.list", {})).items).toMatchObject([{ name: "ana", groups: ["staff"], active: true }]);
  expect(await manage("object.show", { name: "jms/orders" })).toMatchObject({
    type: "queue",
    attributes: { name: "orders" },
  });
  expect(await manage("remote.show", { name: "stranded" })).toMatchObject({
    url: NOWHERE,
    origin: "managed",
    messages: 1,
  });
  expect(await manage("bridge.show", { name: "ferry" })).toMatchObject({
    source: "pier",
    state: "paused",
    messages: 1,
  });
  expect(await manage("subscription.show", { id: "eu" })).toMatchObject({
    user: "ana",
    clientId: "shop",
    selector: "region = 'EU'",
    messages: 1,
  });
  expect((await manage("parked.list", { queue: "units" })).items).toMatchObject([{ unit: "unit", preview: "parked" }]);
  expect((await manage("message.list", { queue: "mq.sys.dmq" })).items).toMatchObject([
    { diedIn: "/queue/rejected", preview: "rejected" },
  ]);
  expect((await manage("message.list", { queue: "failed" })).items).toMatchObject([{ failures: 3 }]);
  const [{ arrivedAt, dueAt }] = (await manage("scheduled.list", { queue: "scheduled" })).items;
  // It is as old as the fixture, and not as this start.
  expect(Math.abs(dueAt! - CENTURY_MS - arrivedAt)).toBeLessThan(5000);
}

async function expectMessages(ana: Connection): Promise<void> {
  const orders = await drain(ana, "orders");
  expect(await texts(orders)).toEqual(["urgent", "first", "lasting", LARGE]);
  expect(orders[2].properties).toEqual({ n: 2n ** 53n + 1n });
  expect(Math.abs(orders[2].expiresAt! - orders[2].timestamp! - CENTURY_MS)).toBeLessThan(5000);
  for (const queue of ["held", "suspects"]) {
    const messages = await drain(ana, queue);
    expect(messages.map((message) => [message.text(), message.redelivered])).toEqual([
      ["one", true],
      ["two", true],
    ]);
  }
  const left = { scheduled: [], units: ["grouped"], wishes: ["true", "false"], numbered: ["client", "forwarder"] };
  for (const [queue, expected] of Object.entries(left)) expect(await texts(drain(ana, queue)), queue).toEqual(expected);
  expect(await texts(drain(ana, "/topic/prices", { subscription: "eu", selector: "region = 'EU'" }))).toEqual(["EU"]);
  expect((await texts(drain(ana, "/topic/>", { subscription: "all", shared: true }))).slice(0, 2)).toEqual([
    "EU",
    "US",
  ]);
  await expect(ana.send("forbidden", "no")).rejects.toMatchObject({ code: "NOT_ALLOWED" });
}

async function expectGroupsAndReports(ana: Connection): Promise<void> {
  expect(await texts(drain(ana, "groups?get=all-messages,logical-order"))).toEqual(["2", "3"]);
  expect(await texts(drain(ana, "sequence?get=logical-order"))).toEqual(["2"]);
  expect(await drain(ana, "segments?get=complete")).toEqual([]);
  const properties = { JMS_IBM_MQMD_MsgFlags: 6, JMS_IBM_MQMD_Offset: 5 };
  await ana.send("segments", { bytes: Buffer.from("and half"), groupId: "s", properties });
  expect((await drain(ana, "segments?get=complete")).map((whole) => Buffer.from(whole.bytes()).toString())).toEqual([
    "half and half",
  ]);

  expect(await texts(drain(ana, "tracked"))).toEqual(["tracked"]);
  const reports = [];
  for await (const { correlationId, properties } of ana.messages("receipts", { limit: 2 })) {
    reports.push([correlationId, properties.JMS_IBM_Feedback]);
  }
  expect(await drain(ana, "receipts")).toEqual([]);
  expect(reports.sort()).toEqual([
    ["ID:expired", 258],
    ["ID:tracked", 260],
  ]);
}

async function expectPromisesKept(ana: Connection, { ports }: Broker, alsoPrepared: string[]): Promise<void> {
  await ana.send("unique", { text: "twice", properties: { _AMQ_DUPL_ID: "id" } });
  expect(await texts(drain(ana, "unique"))).toEqual(["once"]);
  for (const kind of ["client", "forwarder"] as const) {
    const sender = await numberedLink(ports.amqp, kind, 100);
    expect(sender.properties["waybill:last"], kind).toBe(7);
    sender.connection.close();
  }

  const { resource } = await ana.xaSession();
  expect(await resource.recover()).toEqual([...alsoPrepared, "branch"]);
  expect([await texts(drain(ana, "xa.in")), await drain(ana, "xa.out")]).toEqual([["free"], []]);
  await resource.commit("branch");
  expect([await drain(ana, "xa.in"), await texts(drain(ana, "xa.out"))]).toEqual([[], ["RESERVED"]]);
}
