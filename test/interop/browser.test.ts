// The web service as pages use it: @stomp/stompjs and fetch, in Chromium.

import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import { afterAll, beforeAll, expect, test } from "vitest";
import { sharedBrowser } from "../support/browser.ts";
import { webBroker } from "../support/web-broker.ts";

const require = createRequire(import.meta.url);
/** What it offers to `require` also runs as a plain script. */
const STOMPJS = require.resolve("@stomp/stompjs");
const newPage = sharedBrowser();
const site = createServer((_, response) => response.setHeader("content-type", "text/html").end("<!doctype html>"));
const origin = (host: string) => `http://${host}:${(site.address() as AddressInfo).port}`;

beforeAll(() => once(site.listen(0, "127.0.0.1"), "listening"));
afterAll(() => void site.close());

/** Runs in the page, and gives it `connect`, `post` and `inbox`. */
function addHelpers({ port, login, passcode }) {
  globalThis.connect = (options = {}) =>
    new Promise((resolve, reject) => {
      const client = new StompJs.Client({
        brokerURL: `ws://127.0.0.1:${port}/ws`,
        connectHeaders: { login, passcode },
        reconnectDelay: 0,
        onConnect: () => resolve(client),
        onStompError: ({ headers }) => reject(new Error(headers.message)),
        onWebSocketClose: () => reject(new Error("The WebSocket closed.")),
        ...options,
      });
      client.activate();
    });
  globalThis.inbox = (client, destination, headers) => {
    const start = (stream) => client.subscribe(destination, (message) => stream.enqueue(message), headers);
    const reader = new ReadableStream({ start }).getReader();
    return async () => (await reader.read()).value;
  };
  globalThis.post = (path, body, headers) =>
    fetch(`http://127.0.0.1:${port}${path}`, {
      method: "POST",
      body,
      headers: { authorization: `Basic ${btoa(`${login}:${passcode}`)}`, ...headers },
    });
}

async function visit(host = "localhost") {
  const web = await webBroker({ allowedOrigins: [origin("localhost")] });
  const page = await newPage();
  await page.goto(origin(host));
  await page.addScriptTag({ path: STOMPJS });
  await page.evaluate(addHelpers, { port: web.port, login: web.broker.user, passcode: web.broker.password });
  return { ...web, page };
}

test.each(["1.0", "1.1", "1.2"])("stompjs acknowledges, refuses and commits in STOMP %s", async (version) => {
  const { page, receive } = await visit();
  const seen = await page.evaluate(async (version) => {
    const client = await connect({ stompVersions: new StompJs.Versions([version]) });
    const next = inbox(client, "/queue/work", { ack: "client-individual", selector: "size > 5" });
    client.publish({ destination: "/queue/work", headers: { size: "3" }, body: "small" });
    client.publish({ destination: "/queue/work", headers: { size: "30" }, body: "größer 😀" });
    const first = await next();
    first.nack();
    const again = await next();
    const transaction = client.begin();
    again.ack({ transaction: transaction.id });
    client.publish({ destination: "/queue/done", headers: { transaction: transaction.id }, body: again.body });
    transaction.commit();
    const connected = client.connectedVersion;
    await client.deactivate();
    return [connected, first.body, first.headers.redelivered, again.headers.redelivered];
  }, version);
  expect(seen).toEqual([version, "größer 😀", "false", "true"]);
  const left = [await receive("/queue/work"), await receive("/queue/work"), await receive("/queue/done")];
  expect(left.map((message) => message?.text)).toEqual(["small", undefined, "größer 😀"]);
});

test.each([{}, { splitLargeFrames: true }, { forceBinaryWSFrames: true }])(
  "stompjs with %j gets back large text, any bytes and any header",
  async (options) => {
    const { page } = await visit();
    const note = " a:b\\x\r\nd ";
    const seen = await page.evaluate(
      async ([options, note]) => {
        const client = await connect(options);
        const next = inbox(client, "/topic/news");
        const body = "é€x".repeat(100_000);
        const binaryBody = Uint8Array.from({ length: 300_000 }, (_, i) => i);
        client.publish({ destination: "/topic/news", headers: { note }, body });
        client.publish({ destination: "/topic/news", binaryBody });
        const [text, bytes] = [await next(), await next()];
        return [text.body === body, bytes.binaryBody.join() === binaryBody.join(), text.headers.note];
      },
      [options, note],
    );
    // stompjs trims every value that it reads.
    expect(seen).toEqual([true, true, note.trim()]);
  },
);

test("stompjs hears heart-beats, and gets a reply on a temporary queue", async () => {
  const { page } = await visit();
  const reply = await page.evaluate(async () => {
    const beat = Promise.withResolvers();
    const tolerant = { heartbeatIncoming: 500, heartbeatToleranceMultiplier: 200 };
    const asker = await connect({ ...tolerant, onHeartbeatReceived: beat.resolve });
    const server = await connect();
    const nextReply = inbox(asker, "/temp-queue/replies");
    asker.publish({ destination: "/queue/ask", headers: { "reply-to": "/temp-queue/replies" }, body: "ping" });
    const request = await inbox(server, "/queue/ask")();
    server.publish({ destination: request.headers["reply-to"], body: `${request.body} pong` });
    await beat.promise;
    return (await nextReply()).body;
  });
  expect(reply).toBe("ping pong");
});

test("a page on a listed site sends, receives and acknowledges with fetch, and can read a refusal", async () => {
  const { page } = await visit();
  const seen = await page.evaluate(async () => {
    await post("/send/queue/q", '{"a":1}', { "content-type": "application/json", "waybill-headers": '{"n":"7"}' });
    const message = await post("/receive/queue/q");
    const ack = () => post(`/ack/${message.headers.get("waybill-lease")}`);
    const { n } = JSON.parse(message.headers.get("waybill-headers"));
    return [await message.json(), n, (await ack()).status, (await (await ack()).json()).code];
  });
  expect(seen).toEqual([{ a: 1 }, "7", 204, "NOT_FOUND"]);
});

test("a page on another site gets nowhere, even with the password (F49)", async () => {
  const { page, receive } = await visit("127.0.0.1");
  await expect(page.evaluate(() => connect())).rejects.toThrow("The WebSocket closed.");
  await expect(page.evaluate(() => post("/send/queue/q", "x"))).rejects.toThrow("Failed to fetch");
  expect(await receive("/queue/q")).toBeUndefined();
});
