import { randomBytes } from "node:crypto";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { once } from "node:events";
import { connect } from "node:net";
import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { webBroker } from "../../test/support/web-broker.ts";

const MIB = 2 ** 20;
const statusOf = async (response: Promise<Response>) => (await response).status;

/** Writes the bytes in parts of these sizes, and gives all that the broker says before it hangs up. */
async function converse(port: number, text: string, sizes = [text.length]): Promise<string> {
  const socket = connect({ host: "127.0.0.1", port, noDelay: true }).setEncoding("latin1");
  let answer = "";
  socket.on("data", (part) => (answer += part)).on("error", () => {});
  const closed = new Promise((resolve) => socket.on("close", resolve));
  await once(socket, "connect");
  for (let at = 0, i = 0; at < text.length; at += sizes[i++ % sizes.length]) {
    socket.write(text.slice(at, at + sizes[i % sizes.length]), "latin1");
    await setImmediate();
  }
  await closed;
  return answer;
}

describe("sending", () => {
  test("a message keeps its body, type and headers, and is gone once acknowledged", async () => {
    const { post, receive } = await webBroker();
    const headers = { "content-type": "text/csv", "waybill-headers": '{"Größe":"a\\r\\nb","n":7}' };
    const { messageId } = await (
      await post("/send/queue/a%2Fb%20é?priority=7&Region=eu+west", "é,1", {
        ...headers,
        "waybill-headers": Buffer.from(headers["waybill-headers"]).toString("latin1"),
      })
    ).json();
    const got = await receive("/queue/a/b%20é?selector=Region='eu west'");
    expect([got.text, got.response.headers.get("content-type")]).toEqual(["é,1", "text/csv"]);
    expect(got.headers).toMatchObject({
      "message-id": messageId,
      destination: "/queue/a/b é",
      persistent: "true",
      priority: "7",
      Größe: "a\r\nb",
      n: "7",
    });
    expect(await statusOf(post(`/ack/${got.lease}`))).toBe(204);
    expect(await statusOf(post(`/ack/${got.lease}`))).toBe(404);
    expect(await receive("/queue/a/b%20é")).toBeUndefined();
  });

  test("a repeat with the same Idempotency-Key gets the same answer and adds nothing", async () => {
    const { post, receive } = await webBroker();
    const send = async (text) => (await post("/send/q", text, { "idempotency-key": "k" })).json();
    expect(await send("first")).toEqual(await send("second"));
    expect([(await receive("/q")).text, await receive("/q")]).toEqual(["first", undefined]);
  });

  test("large bodies arrive whole, with a length or in chunks", async () => {
    const { post, receive } = await webBroker();
    const body = randomBytes(9 * MIB);
    await post("/send/q", body);
    await post("/send/q", new Blob([body]).stream(), {}, { duplex: "half" });
    for (let i = 0; i < 2; i++) expect((await receive("/q")).body.equals(body)).toBe(true);
  });

  test.each([[[0xe9, 0x20]], [[0xc3]]])("a large text that ends in %j is refused, and leaves nothing", async (end) => {
    const { post, receive } = await webBroker();
    const body = Buffer.concat([Buffer.alloc(MIB, "a"), Buffer.from(end)]);
    expect(await statusOf(post("/send/q", body, { "content-type": "text/plain" }))).toBe(400);
    expect(await receive("/q")).toBeUndefined();
  });

  test("a body over the limit is refused, before it is sent if the caller asks first", async () => {
    const { port, post, authorization } = await webBroker({}, { limits: { maxMessageSize: "1KiB" } });
    expect(await statusOf(post("/send/q", new Blob([randomBytes(MIB)]).stream(), {}, { duplex: "half" }))).toBe(413);
    const head = `POST /send/q HTTP/1.1\r\nHost: x\r\nAuthorization: ${authorization}\r\nExpect: 100-continue\r\n`;
    expect(await converse(port, `${head}Content-Length: 2000\r\n\r\n`)).toMatch(/^HTTP\/1.1 413 /);
  });

  test("a send to a full flow-controlled queue waits for room", async () => {
    const { post, receive } = await webBroker(
      {},
      { destinations: [{ name: "q", maxMessages: 1, whenFull: "flow-control" }] },
    );
    await post("/send/q", "a");
    const second = statusOf(post("/send/q", "b"));
    const first = await receive("/q");
    expect(await receive("/q?wait=100ms")).toBeUndefined();
    await post(`/ack/${first.lease}`);
    expect([await second, (await receive("/q")).text]).toEqual([200, "b"]);
  });
});

describe("leases", () => {
  test.each([
    ["release", "/q", undefined],
    ["nack", "/q", "2"],
    ["reject", "/mq.sys.dmq", undefined],
  ])("after /%s the message is in %s", async (verb, where, count) => {
    const { post, receive } = await webBroker();
    await post("/send/q", "a");
    expect(await statusOf(post(`/${verb}/${(await receive("/q")).lease}`))).toBe(204);
    const again = await receive(where);
    expect([again.text, again.headers.JMSXDeliveryCount]).toEqual(["a", count]);
  });

  test("one that expires fails its delivery, and a waiting caller gets the message", async () => {
    const { post, receive } = await webBroker({}, { delivery: { maxAttempts: 2 } });
    await post("/send/q", "a");
    const first = await receive("/q?lease=100ms");
    const second = await receive("/q?wait=60");
    expect([second.headers.JMSXDeliveryCount, await statusOf(post(`/ack/${first.lease}`))]).toEqual(["2", 404]);
    await post(`/renew/${second.lease}?lease=100ms`);
    expect((await receive("/mq.sys.dmq?wait=30")).text).toBe("a");
  });

  test("belong to their user, and are bounded in number", async () => {
    const { port, post, receive } = await webBroker({ allowAnonymous: true, maxLeases: 2 });
    for (const text of "abc") await post("/send/q", text);
    const [{ lease }] = [await receive("/q"), await receive("/q")];
    expect(await statusOf(fetch(`http://127.0.0.1:${port}/ack/${lease}`, { method: "POST" }))).toBe(404);
    expect(await statusOf(post("/receive/q"))).toBe(429);
    await post(`/ack/${lease}`);
    expect(await receive("/other")).toBeUndefined();
  });

  test("a group goes to one caller at a time", async () => {
    const { post, receive } = await webBroker();
    for (const text of "ab") await post("/send/q?group-id=g", text);
    const first = await receive("/q");
    expect(await receive("/q")).toBeUndefined();
    await post(`/ack/${first.lease}`);
    expect((await receive("/q")).text).toBe("b");
  });

  test("a caller that hangs up, while it waits or in the middle of a body, loses nothing", async () => {
    const { broker, port, authorization, post, receive } = await webBroker({}, { destinations: [{ name: "q" }] });
    const poll = () => {
      const socket = connect(port, "127.0.0.1");
      socket.write(`POST /receive/q?wait=60 HTTP/1.1\r\nHost: x\r\nAuthorization: ${authorization}\r\n\r\n`);
      return socket;
    };
    const waiting = poll();
    await vi.waitFor(() => expect(broker.destination("q").counts().consumers).toBe(1), 30_000);
    await once(waiting.end().resume(), "close");
    await post("/send/q", Buffer.alloc(30 * MIB));
    const reading = poll();
    const [start] = await once(reading, "data");
    reading.destroy();
    expect(start.toString("latin1")).toContain('"redelivered":"false"');
    expect((await receive("/q?wait=30")).body.length).toBe(30 * MIB);
  });

  test("a topic is read through a subscription, which keeps messages between requests", async () => {
    const { post, receive } = await webBroker();
    await receive("/topic/price.*?subscription=s");
    await post("/send/topic/price.oil", "a");
    const got = await receive("/topic/price.*?subscription=s");
    expect([got.headers.destination, await statusOf(post("/unsubscribe/s"))]).toEqual(["/topic/price.oil", 409]);
    await post(`/ack/${got.lease}`);
    expect([await statusOf(post("/unsubscribe/s")), await statusOf(post("/unsubscribe/s"))]).toEqual([204, 404]);
  });

  test("headers too long for an answer are fetched by the lease", async () => {
    const { post, receive } = await webBroker();
    await post(`/send/q?long=${"x".repeat(20_000)}`, "a");
    const { headers, lease } = await receive("/q");
    expect([headers, (await (await post(`/headers/${lease}`)).json()).long.length]).toEqual([null, 20_000]);
  });

  test("a stop answers a waiting caller", async () => {
    const { broker, post } = await webBroker({}, { destinations: [{ name: "q" }] });
    const waiting = statusOf(post("/receive/q?wait=300"));
    await vi.waitFor(() => expect(broker.destination("q").counts().consumers).toBe(1), 30_000);
    await broker.stop();
    expect(await waiting).toBe(503);
  });

  test("a wait may outlast idleTimeout, but an idle connection may not", async () => {
    const { port, authorization } = await webBroker({ idleTimeout: "300ms" });
    const request = `POST /receive/q?wait=700ms HTTP/1.1\r\nHost: x\r\nAuthorization: ${authorization}\r\n\r\n`;
    expect(await converse(port, request)).toMatch(/^HTTP\/1.1 204 /);
  });
});

describe("refusals", () => {
  test.each([
    ["/send/q", { authorization: "Bearer x" }, 401, "LOGIN_REFUSED"],
    ["/send/q", { origin: "https://elsewhere.example" }, 403, "NOT_ALLOWED"],
    ["/send/q", { "waybill-headers": "[1" }, 400, "USAGE"],
    ["/send/q?priority=a.%20b", {}, 400, "PROTOCOL_VIOLATION"],
    ["/send/%ff", {}, 400, "USAGE"],
    ["/send/queue/", {}, 400, "ADDRESS_INVALID"],
    ["/receive/q?selecter=x", {}, 400, "USAGE"],
    ["/receive/q?wait=forever", {}, 400, "USAGE"],
    ["/receive/topic/t", {}, 400, "USAGE"],
    ["/constructor/q", {}, 404, "NOT_FOUND"],
  ])("%s with %j gets %i, with cause and remedy", async (path, headers, status, code) => {
    const response = await (await webBroker()).post(path, "", headers);
    const sentence = expect.stringMatching(/^[A-Z"].*\.$/);
    expect([response.status, await response.json()]).toEqual([status, { code, cause: sentence, remedy: sentence }]);
  });

  test("a wrong password is refused also on a connection that has logged in", async () => {
    const { post, receive } = await webBroker();
    expect(await receive("/q")).toBeUndefined();
    const response = await post("/send/q", "", { authorization: "Basic eDp5" });
    expect([response.status, (await response.json()).code]).toEqual([401, "LOGIN_REFUSED"]);
    expect(response.headers.get("www-authenticate")).toMatch(/^Basic /);
    expect(await receive("/q")).toBeUndefined();
  });

  test("a GET takes no message, and a stored type cannot become a page or a header (F49)", async () => {
    const { post, receive } = await webBroker();
    await post("/send/q", "<script>", { "content-type": "text/html" });
    await post("/send/q?content-type=text/html%0d%0aSet-Cookie:a=b", Buffer.from("<script>"));
    expect(await statusOf(post("/receive/q", undefined, {}, { method: "GET" }))).toBe(405);
    expect(Object.fromEntries((await receive("/q")).response.headers)).toMatchObject({
      "content-security-policy": "sandbox; default-src 'none'",
      "x-content-type-options": "nosniff",
      "content-disposition": "attachment",
    });
    const { headers } = (await receive("/q")).response;
    expect([headers.get("content-type"), headers.get("set-cookie")]).toEqual(["application/octet-stream", null]);
  });

  test("a login on a connection does not serve a later request that lacks it", async () => {
    const { port, authorization } = await webBroker();
    const request = (header) => `POST /receive/q HTTP/1.1\r\nHost: x\r\n${header}\r\n\r\n`;
    const answer = await converse(port, request(`Authorization: ${authorization}`) + request("Connection: close"));
    expect(answer.match(/HTTP\/1.1 \d+/g)).toEqual(["HTTP/1.1 204", "HTTP/1.1 401"]);
  });

  test("what is not HTTP, or has endless headers, is told so (F43)", async () => {
    const { port } = await webBroker();
    expect(await converse(port, "AMQP\x03\x01\0\0")).toMatch(/^HTTP\/1.1 400 .*"remedy"/s);
    expect(await converse(port, `POST / HTTP/1.1\r\nX: ${"x".repeat(65_600)}`)).toMatch(/^HTTP\/1.1 431 .*"remedy"/s);
  });
});

test("a connection that offers HTTP/2 with every request, as Java's client does, does not grow", async () => {
  const { port, authorization } = await webBroker();
  const listeners: number[] = [];
  const count = ({ socket }) => listeners.push(socket.eventNames().flatMap((name) => socket.listeners(name)).length);
  subscribe("http.server.request.start", count);
  onTestFinished(() => void unsubscribe("http.server.request.start", count));
  const socket = connect({ host: "127.0.0.1", port });
  const offer = "Connection: Upgrade\r\nUpgrade: h2c";
  for (let i = 0; i < 5; i++) {
    socket.write(`POST /receive/q HTTP/1.1\r\nHost: x\r\nAuthorization: ${authorization}\r\n${offer}\r\n\r\n`);
    expect(`${await once(socket, "data")}`).toMatch(/^HTTP\/1.1 204/);
  }
  socket.destroy();
  expect(listeners).toEqual(Array(5).fill(listeners[0]));
});

test("pipelined requests have the same effect however their bytes are split (F44)", async () => {
  const { port, authorization, post, receive } = await webBroker();
  const framing = fc.constantFrom("length", "chunks", "offer of HTTP/2");
  const sends = fc.array(fc.string({ unit: "binary-ascii", minLength: 1 }), { minLength: 1, maxLength: 3 });
  await fc.assert(
    fc.asyncProperty(
      sends,
      framing,
      fc.array(fc.integer({ min: 1, max: 90 }), { minLength: 1 }),
      async (all, how, sizes) => {
        // A client that offers another protocol must await the answer before it sends more.
        const bodies = how === "offer of HTTP/2" ? all.slice(0, 1) : all;
        const requests = bodies.map((body, i) => {
          const offer = how === "offer of HTTP/2" ? "Connection: Upgrade\r\nUpgrade: h2c\r\n" : "";
          const head = `POST /send/q HTTP/1.1\r\nHost: x\r\nAuthorization: ${authorization}\r\n${offer}${i === bodies.length - 1 ? "Connection: close\r\n" : ""}`;
          if (how !== "chunks") return `${head}Content-Length: ${body.length}\r\n\r\n${body}`;
          return `${head}Transfer-Encoding: chunked\r\n\r\n${[...body].map((c) => `1\r\n${c}\r\n`).join("")}0\r\n\r\n`;
        });
        expect((await converse(port, requests.join(""), sizes)).match(/HTTP\/1.1 \d+/g)).toEqual(
          bodies.map(() => "HTTP/1.1 200"),
        );
        for (const body of bodies) {
          const { text, lease } = await receive("/q");
          expect(text).toBe(body);
          await post(`/ack/${lease}`);
        }
      },
    ),
    { numRuns: 40 },
  );
});

test("any target and headers get an answer that blames the request, if anything", async () => {
  const { port, authorization } = await webBroker();
  const words =
    "queue/ topic/ q ? & = % %00 %0a %c3%a9 \xe9 * > . lease selector subscription get priority expires reply-to message-id ID:AMQP_UUID: 1 -1 __proto__";
  const rest = fc.array(fc.constantFrom(...words.split(" "))).map((parts) => parts.join(""));
  const verb = fc.constantFrom(
    "send",
    "send",
    "receive",
    "receive",
    "ack",
    "renew",
    "reject",
    "headers",
    "unsubscribe",
    "",
  );
  const json = fc.oneof(fc.constant("{}"), fc.json({ maxDepth: 1 }), fc.stringMatching(/^[ -~]*$/));
  await fc.assert(
    fc.asyncProperty(verb, rest, json, async (action, target, headers) => {
      const request = `POST /${action}/${target} HTTP/1.1\r\nHost: x\r\nAuthorization: ${authorization}\r\nWaybill-Headers: ${headers}\r\nConnection: close\r\n\r\n`;
      expect(await converse(port, request)).toMatch(/^HTTP\/1.1 (20[04]|4\d\d .*"code":)/s);
    }),
    { numRuns: 300 },
  );
});
