// Subscriptions that an operator makes ahead of their clients, as an import does.

import { expect, test } from "vitest";
import { startBroker } from "../../src/broker.ts";
import { connect } from "../../src/client/index.ts";
import { PASSWORD, securedBroker } from "./secured-broker.ts";

const own = { topic: "prices", name: "all", clientId: "billing" };

async function receive(port: number, user: string, topic = "prices") {
  await using client = await connect(`amqp://127.0.0.1:${port}`, { user, password: PASSWORD, clientId: "billing" });
  for await (const message of client.messages(`/topic/${topic}`, { subscription: "all", limit: 1 }))
    return message.acknowledge() && message.text();
}

test("a subscription made for nobody goes to the first user who opens it on its topic, also after a restart", async () => {
  await using scene = await securedBroker({ users: { ana: {}, bo: {} } });
  const { broker, data } = scene;
  await broker.manage("topic.create", { name: "prices" });
  const { id } = await broker.manage("subscription.create", own);
  for (const body of ["first", "second"]) await broker.manage("message.send", { address: "/topic/prices", body });
  await expect(broker.manage("subscription.create", own)).rejects.toMatchObject({ code: "IN_USE" });

  await expect(receive(broker.ports.amqp, "bo", "other")).rejects.toMatchObject({ code: "NOT_ALLOWED" });
  expect(await receive(broker.ports.amqp, "ana")).toBe("first");
  await broker.stop();
  await using again = await startBroker({ data });
  await expect(receive(again.ports.amqp, "bo")).rejects.toMatchObject({ code: "NOT_ALLOWED" });
  expect(await again.manage("subscription.show", { id })).toMatchObject({ user: "ana", messages: 1 });
});

test("a move reaches one subscription alone, whatever its selector", async () => {
  await using broker = await startBroker();
  await broker.manage("topic.create", { name: "prices" });
  const { id } = await broker.manage("subscription.create", { ...own, selector: "n = 1", owner: "ana" });
  await broker.manage("subscription.create", { topic: "prices", name: "other", shared: true });
  await broker.manage("message.send", { address: "held" });
  await broker.manage("message.move", { queue: "held", to: `/subscription/${id}`, all: true, confirm: true });
  const { items } = await broker.manage("subscription.list", {});
  expect(items.map(({ name, user, messages }) => [name, user, messages])).toEqual([
    ["all", "ana", 1],
    ["other", "", 0],
  ]);
});
