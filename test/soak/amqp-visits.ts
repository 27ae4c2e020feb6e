// What AMQP clients come to do: ours for the features, and a stock one for leaving without a word.

import assert from "node:assert";
import { once } from "node:events";
import { MIB } from "../../src/base/bytes.ts";
import { COA, COD, pattern } from "../simulation/mq.ts";
import { connectRhea } from "../support/rhea-connection.ts";
import { PATIENCE_MS } from "../support/until.ts";
import type { Site } from "./site.ts";

export const ORDERS = "/queue/orders";
export const PRICES = "/topic/prices";
const patiently = { timeoutMs: PATIENCE_MS };

async function next(consumer) {
  const message = await consumer.receive(patiently);
  assert(message, "A message did not come.");
  await message.acknowledge();
  return message;
}

export const AMQP_VISITS = {
  async "AMQP queue and topic"(site: Site) {
    await using client = await site.client();
    const send = (book, to) => site.owe(book, (text) => client.send(to, text));
    await Promise.all([send("prices", PRICES), ...Array.from({ length: 20 }, () => send("orders", ORDERS))]);
    await using consumer = await client.consumer(ORDERS, { prefetch: 10 });
    for (let left = 30; left > 0; left--) {
      const message = await consumer.receive({ timeoutMs: 50 });
      if (message === undefined) break;
      site.see("orders", message.text(), message.redelivered);
      void message.acknowledge();
    }
  },

  async "AMQP transactions"(site: Site) {
    await using client = await site.client();
    const queue = `/queue/${site.newName()}`;
    await using session = await client.transactedSession();
    await session.send(queue, "undone");
    await session.rollback();
    await site.owe("orders", (text) => Promise.all([session.send(ORDERS, text), session.commit()]));
    await using branch = await client.xaSession();
    await branch.resource.start(queue);
    await branch.send(queue, "prepared");
    for (const step of ["end", "prepare", "commit"]) await branch.resource[step](queue);
    assert.equal((await next(await client.consumer(queue))).text(), "prepared");
  },

  async "AMQP durable subscription with a selector"(site: Site) {
    const name = site.newName();
    const [topic, options] = [`/topic/${name}`, { subscription: name, selector: `owner = '${name}'` }];
    await using client = await site.client({ clientId: name });
    await (await client.consumer(topic, options)).close();
    for (const owner of ["other", name, name]) await client.send(topic, { text: owner, properties: { owner } });
    const consumer = await client.consumer(topic, options);
    assert.equal((await next(consumer)).text(), name);
    await consumer.close();
    await client.unsubscribe(name);
  },

  async "AMQP reports to a temporary queue"(site: Site) {
    await using client = await site.client();
    const [queue, replyTo] = [`/queue/${site.newName()}`, await client.temporaryQueue()];
    await client.send(queue, {
      text: "tracked",
      replyTo,
      unitOfOrder: queue,
      properties: { JMS_IBM_MQMD_Report: COA + COD },
    });
    await next(await client.consumer(queue));
    const reports = await client.consumer(replyTo);
    const feedback = [await next(reports), await next(reports)].map(({ properties }) => properties.JMS_IBM_Feedback);
    assert.deepEqual(feedback, [259, 260]);
    await client.send(replyTo, "left to go with the queue");
  },

  async "AMQP expiry, delay and a dead letter"(site: Site) {
    const { user, password } = site.broker;
    await using client = await site.client({ user, password });
    const name = site.newName();
    await client.send(`/queue/${name}.unread`, { text: "expires", timeToLiveMs: 100 });
    await client.send(name, { text: "dies", delayMs: 50, properties: { name } });
    await (await (await client.consumer(name)).receive(patiently)).reject("It is no good.");
    assert.equal((await next(await client.consumer("mq.sys.dmq", { selector: `name = '${name}'` }))).text(), "dies");
  },

  async "AMQP large message"(site: Site) {
    await using client = await site.client();
    const [queue, bytes] = [`/queue/${site.newName()}`, pattern(site.random.between(MIB / 4, MIB))];
    const consumer = await client.consumer(queue);
    for (const persistent of [true, false]) {
      await client.send(queue, { bytes, persistent });
      assert((await next(consumer)).bytes().equals(bytes), "A large message changed.");
    }
  },

  async "AMQP cut with messages in hand"(site: Site) {
    const connection = await connectRhea(site.broker);
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const receiver = connection.open_receiver({ source: ORDERS, autoaccept: false, credit_window: 0 });
    receiver.on("message", ({ message }) => site.see("orders", String(message.body), message.delivery_count > 0));
    receiver.add_credit(3);
    connection.open_receiver({ source: { dynamic: true } });
    connection.open_receiver(PRICES);
    const sender = connection.open_sender(ORDERS);
    await once(sender, "sendable", { signal });
    await site.owe("orders", (body) => sender.send({ body, durable: true }) && once(sender, "accepted", { signal }));
    connection.socket.resetAndDestroy();
  },

  async "AMQP failed login"(site: Site) {
    const login = site.client({ user: site.newName(), password: "wrong" });
    await assert.rejects(login, ({ code }) => code === "LOGIN_REFUSED" || code === "CONNECTION_FAILED");
  },
};
