// A broker with every plain service on, as it is installed. test/security has each path of each protocol.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { outputOf } from "../../cli/waybill-command.ts";
import { amqpCaller, FORBIDDEN, httpCaller, NO_LOGIN, stompCaller } from "../../security/callers.ts";
import { queue } from "../../simulation/openmq-peer.ts";
import { eventually, until } from "../../support/until.ts";
import { sharedScene } from "./support/lone-scene.ts";
import { scriptedOpenMq } from "./support/scripted-clients.ts";

const PASSWORD = "correct horse battery";
const INVALID_LOGIN = 413;
const CALLERS = { amqp: amqpCaller, stomp: stompCaller, web: httpCaller };
const scene = sharedScene({
  settings: {
    ...Object.fromEntries(["web", "jms", "imqcmd", "portmapper"].map((name) => [`services.${name}.enabled`, true])),
    "log.level": "debug",
  },
});

function allow(...rules: string[]): void {
  const lines = ["version=JMQFileAccessControlModel/100", "connection.NORMAL.allow.user=*", ...rules];
  writeFileSync(join(scene.dataDir, "accesscontrol.properties"), lines.join("\n"));
}

const routeTo = (service: string) => ({ port: scene.broker.ports[service] });
const connectAs = (username: string) => scene.connect({ username, password: PASSWORD });
const everyQueue = async () => (await scene.manage("queue.list")).items.map(({ name }) => name);

test("F46: no well-known login and no missing one works on any port, and each listens on loopback", async () => {
  for (const login of [{ user: "guest", password: "guest" }, { user: "admin", password: "admin" }, undefined]) {
    for (const [service, dial] of Object.entries(CALLERS)) {
      const attempt = async () => {
        using caller = await dial(routeTo(service), login);
        await caller.send("/queue/f46");
      };
      await expect(attempt(), `${service} as ${login?.user}`).rejects.toThrow(NO_LOGIN);
    }
    const headers = {
      connection: "close",
      ...(login && { authorization: `Basic ${btoa(`${login.user}:${login.password}`)}` }),
    };
    expect((await fetch(`http://127.0.0.1:${scene.broker.ports.admin}/api/queue/list`, { headers })).status).toBe(401);
    for (const service of login ? ["jms", "imqcmd"] : []) {
      const hello = service === "imqcmd" ? { JMQConnectionType: "ADMIN" } : {};
      expect((await (await scriptedOpenMq(scene, service)).logIn(login!.user, login!.password, hello)).status).toBe(
        INVALID_LOGIN,
      );
    }
  }
  const hosts = (await scene.manage("service.list")).items.map(({ url }) => new URL(url).hostname);
  expect(new Set(hosts)).toEqual(new Set(["127.0.0.1"]));
  expect(await everyQueue()).not.toContain("f46");
});

test("F47: nothing works before the login, nor beyond a user's rights, and the log names the missing right", async () => {
  for (const command of ["SEND", "SUBSCRIBE", "BEGIN", "ACK", "COMMIT"]) {
    expect(await scene.stranger().ask(command, { destination: "f47", id: 1, transaction: "t" })).toContain("CONNECT");
  }
  for (const request of ["createDestination", "addProducer", "addConsumer", "browse"] as const) {
    expect((await (await scriptedOpenMq(scene)).ask(request, queue("f47"))).status).not.toBe(200);
  }

  await scene.manage("user.add", { name: "limited", password: PASSWORD });
  allow(
    "queue.*.produce.allow.user=*",
    "queue.secret.produce.deny.user=*",
    "topic.open.consume.allow.user=*",
    "topic.create.allow.user=*",
  );
  await scene.manage("queue.create", { name: "secret" });
  await scene.killAndStart();
  const temporary = (await scene.connect()).open_receiver({ source: { dynamic: true } });
  const theirs = await until(() => temporary.source?.address);
  const login = { user: "limited", password: PASSWORD };
  for (const service of ["amqp", "stomp"]) {
    for (const attempt of [
      (caller) => caller.send("/queue/f47"),
      (caller) => caller.send("/queue/secret", { relay: true }),
      (caller) => caller.listen("/topic/>"),
      (caller) => caller.listen(theirs),
    ]) {
      using caller = await CALLERS[service](routeTo(service), login);
      await expect(attempt(caller), `${service} ${attempt}`).rejects.toThrow(FORBIDDEN);
    }
  }
  await expect(scene.manage("cluster.status", {}, { ...scene.broker, ...login })).rejects.toThrow(/admin/);
  await eventually(() => {
    for (const right of [/limited.*f47.*right .*create/, /limited.*secret.*right .*produce/])
      expect(scene.broker.output()).toMatch(right);
  });
  expect(await everyQueue()).not.toContain("f47");
});

test("F48: delivery stops when a right is taken away, and when the user is removed", async () => {
  const rights = (...queues: string[]) =>
    allow("queue.create.allow.user=*", ...queues.map((name) => `queue.${name}.consume.allow.user=leaver`));
  await scene.manage("user.add", { name: "leaver", password: PASSWORD });
  rights("f48.a", "f48.b");
  const attach = (name: string) =>
    until(async () => {
      await scene.send(name);
      const consumer = await scene.consumer(name, {}, await connectAs("leaver"));
      return (await until(() => consumer.error ?? consumer.got.length)) === consumer.error ? undefined : consumer;
    });
  const [a, b] = [await attach("f48.a"), await attach("f48.b")];
  rights("f48.b");
  expect(await until(() => a.error)).toContain("f48.a");
  expect(b.link.is_open()).toBe(true);
  await scene.manage("user.remove", { name: "leaver", confirm: true });
  await until(() => !b.connection.is_open());
  for (const name of ["f48.a", "f48.b"]) {
    const later = await scene.send(name);
    expect((await scene.drain(name)).at(-1)).toBe(later[0]);
  }
});

test("F48: a console's ticket ends after a minute, and its session after 12 hours", async () => {
  const call = (path: string, init: RequestInit, headers = {}) =>
    fetch(`http://127.0.0.1:${scene.broker.ports.admin}/api/${path}`, {
      ...init,
      headers: { connection: "close", ...headers },
    });
  const newTicket = async () => (await (await scene.ask("/api/session/ticket", {})).json()).ticket;
  const redeem = (ticket: string) => call("session", { method: "POST", body: JSON.stringify({ ticket }) });
  const { token } = await (await redeem(await newTicket())).json();
  const [status, late] = [
    async () => (await call("queue/list", {}, { authorization: `Bearer ${token}` })).status,
    await newTicket(),
  ];
  try {
    scene.saboteur.shiftSteadyClock(61);
    expect([(await redeem(late)).status, await status()]).toEqual([401, 200]);
    scene.saboteur.shiftSteadyClock(11 * 3600);
    expect(await status()).toBe(200);
    scene.saboteur.shiftSteadyClock(12 * 3600);
    expect(await status()).toBe(401);
  } finally {
    await scene.broker.kill();
    scene.saboteur.shiftSteadyClock(0);
    await scene.start();
  }
});

test("F49: escapes stay text in the command's output and the log, other origins are refused, and no secret is logged", async () => {
  const hostile = "\u001b]0;title\u0007<script>\nFORGED";
  const connection = await scene.connect({ container_id: hostile });
  await (await scene.producer("f49<b", connection)).send(1, {
    stream: "f49",
    application_properties: { [hostile]: hostile },
  });
  await scene.stranger().ask("CONNECT", { login: "\u001b[2J", passcode: "hunter2 hunter2" });
  const listed = await outputOf(["connection", "list", "--data", scene.dataDir]);
  expect(listed).toContain("<script>");

  const { ports, user, password } = scene.broker;
  const purge = await fetch(`http://127.0.0.1:${ports.admin}/api/queue/purge`, {
    method: "POST",
    headers: {
      authorization: `Basic ${btoa(`${user}:${password}`)}`,
      origin: "http://elsewhere.example",
      connection: "close",
    },
    body: JSON.stringify({ name: "f49<b", confirm: true }),
  });
  expect([purge.status, await scene.depthOf("f49<b")]).toEqual([403, 1]);
  expect((await scene.ask("/")).headers.get("content-security-policy")).toContain("frame-ancestors 'none'");
  await until(() => scene.broker.output().includes("[2J"));
  for (const text of [listed, scene.broker.output()]) {
    expect(text).not.toMatch(/[^\P{Cc}\n]|^FORGED/mu);
    for (const secret of ["hunter2", PASSWORD, password]) expect(text).not.toContain(secret);
  }
});
