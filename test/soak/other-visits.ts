// What the clients of STOMP, Open MQ, HTTP and the admin API come to do.

import assert from "node:assert";
import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { text as readText } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Flag } from "../../src/protocols/openmq/wire/constants.ts";
import { int, long } from "../../src/protocols/openmq/wire/properties.ts";
import { pattern } from "../simulation/mq.ts";
import { OpenMqPeer, queue, topic } from "../simulation/openmq-peer.ts";
import { StompPeer } from "../simulation/stomp-peer.ts";
import { openStream } from "../support/byte-stream.ts";
import { frame } from "../support/stomp-frames.ts";
import { PATIENCE_MS } from "../support/until.ts";
import { ORDERS, PRICES } from "./amqp-visits.ts";
import type { Site } from "./site.ts";

const stompLine = (site: Site) =>
  site.line(site.random.chance(0.4) ? { ...site.route("web"), webSocket: "v12.stomp" } : site.route("stomp"));

async function stompVisit(site: Site, endsCleanly: boolean): Promise<void> {
  using line = await stompLine(site);
  const { user, password } = site.login();
  const peer = await StompPeer.connect(line, { login: user, passcode: password, "heart-beat": "0,10000" });
  const ask = async (...request) => assert(!(await peer.ask(...request)).ended, JSON.stringify(peer.error));
  await ask("SUBSCRIBE", { id: "o", destination: ORDERS, ack: "client-individual", "prefetch-count": 8 });
  await site.owe("prices", (text) => ask("SEND", { destination: PRICES, "reply-to": "/temp-queue/a" }, text));
  await Promise.all([1, 2, 3].map(() => site.owe("orders", (text) => ask("SEND", { destination: ORDERS }, text))));
  await ask("BEGIN", { transaction: "t" });
  for (const { text, headers } of [...peer.messages]) {
    site.see("orders", text, headers.redelivered === "true");
    peer.send("ACK", { id: headers.ack, transaction: "t" });
  }
  if (endsCleanly) {
    await ask("COMMIT", { transaction: "t" });
    await peer.ask("DISCONNECT");
  } else {
    await ask("SEND", { destination: `/queue/${site.newName()}`, transaction: "t" }, "never committed");
    peer.sendBytes(frame("SEND", { destination: ORDERS }, pattern(400_000)).subarray(0, 300_000));
    await sleep(site.random.below(50));
  }
}

async function openMqVisit(site: Site, endsCleanly: boolean): Promise<void> {
  const overWebSocket = site.random.chance(0.3) && { ...site.route("web"), webSocket: [], path: "/imq/mqjms" };
  using line = await site.line(overWebSocket || site.route("jms"));
  const peer = await OpenMqPeer.dial(line);
  const ok = async (asked) => assert.equal((await asked).status, 200);
  await ok(peer.logIn(...Object.values(site.login())));
  await ok(peer.ask("setClientId", { JMQClientID: site.newName() }));
  const temporary = `temporary_destination://queue/127.0.0.1/${peer.connectionId}/1`;
  await ok(peer.ask("createDestination", { JMQDestination: temporary, JMQDestType: int(0x11) }));
  await ok(peer.consumer(queue("orders"), { JMQSize: int(8) }));
  peer.tell("start");
  const [orders, prices] = [await peer.producer(queue("orders")), await peer.producer(topic("prices"))];
  await site.owe("prices", (text) => ok(prices.send(text)));
  await Promise.all([1, 2, 3].map(() => site.owe("orders", (text) => ok(orders.send(text)))));
  await ok(peer.ask("browse", queue("orders")));
  const transactionId = (await peer.ask("startTransaction")).number("JMQTransactionID");
  const { messages } = peer;
  for (const message of messages) site.see("orders", message.body.toString(), message.has(Flag.redelivered));
  await ok(peer.acknowledge(messages, {}, { transactionId }));
  if (!endsCleanly) return;
  await ok(peer.ask("commitTransaction", { JMQTransactionID: long(transactionId) }));
  await peer.ask("goodbye");
}

async function request(site: Site, { port, tls }, path: string, { body, login = site.broker, method = "POST" } = {}) {
  const auth = `${login.user}:${login.password}`;
  const options = {
    host: "127.0.0.1",
    port,
    path,
    method,
    auth,
    agent: false,
    signal: AbortSignal.timeout(PATIENCE_MS),
  };
  const [response] = await once((tls ? https : http).request({ ...options, ...tls }).end(body), "response");
  return { status: response.statusCode, headers: response.headers, text: await readText(response) };
}

async function expectSuccess(...asked: Parameters<typeof request>) {
  const response = await request(...asked);
  assert(response.status < 300, `${asked[2]} got ${response.status}: ${response.text}`);
  return response;
}

async function httpVisit(site: Site, web): Promise<void> {
  await site.owe("prices", (body) => expectSuccess(site, web, `/send${PRICES}`, { body }));
  await site.owe("orders", (body) => expectSuccess(site, web, `/send${ORDERS}?content-type=text/plain`, { body }));
  const isAbandoned = site.random.chance(0.3);
  const lease = isAbandoned ? "200ms" : "5min";
  const { status, headers, text } = await expectSuccess(site, web, `/receive${ORDERS}?lease=${lease}`);
  if (status === 204 || isAbandoned) return;
  site.see("orders", text, String(JSON.parse(headers["waybill-headers"]).redelivered) === "true");
  await expectSuccess(site, web, `/ack/${headers["waybill-lease"]}`);
}

export const OTHER_VISITS = {
  STOMP: (site: Site) => stompVisit(site, true),
  "STOMP cut in a transaction and a large frame": (site: Site) => stompVisit(site, false),
  "Open MQ": (site: Site) => openMqVisit(site, true),
  "Open MQ cut in a transaction": (site: Site) => openMqVisit(site, false),

  // Apart, since each service keeps a session and its timer for a while, which the idle level must include.
  HTTP: (site: Site) => httpVisit(site, site.route("web", false)),
  HTTPS: (site: Site) => httpVisit(site, site.route("web", true)),

  async "admin API"(site: Site) {
    const [web, admin] = [site.route("web"), site.route("admin")];
    const name = site.newName();
    const call = (path: string, input) => expectSuccess(site, admin, `/api/${path}`, { body: JSON.stringify(input) });
    await expectSuccess(site, web, `/send/queue/${name}`, { body: "deleted with its queue" });
    for (const list of ["queue/list", "connection/list"]) await call(list, {});
    await call("queue/delete", { name, confirm: true });
    await expectSuccess(site, admin, "/metrics", { method: "GET" });
  },

  async "failed logins"(site: Site) {
    const login = { user: site.newName(), password: "wrong" };
    const protocol = site.random.pick(["web", "admin", "stomp", "jms"]);
    if (protocol === "web" || protocol === "admin") {
      const { status } = await request(
        site,
        site.route(protocol),
        protocol === "web" ? `/send${ORDERS}` : "/api/queue/list",
        {
          login,
        },
      );
      return assert(status >= 400);
    }
    using line = await site.line(site.route(protocol));
    if (protocol === "stomp") assert((await StompPeer.connect(line, { login: login.user })).error);
    else assert.notEqual((await (await OpenMqPeer.dial(line)).logIn(login.user, login.password)).status, 200);
  },

  async "strangers who say nothing, or nonsense"(site: Site) {
    const port = site.random.pick(Object.values(site.broker.ports));
    const stream = await openStream({ port }, () => {});
    if (site.random.chance(0.5)) stream.write(pattern(100));
    await sleep(site.random.below(50));
    stream.destroy();
  },
};
