import { randomBytes } from "node:crypto";
import { once } from "node:events";
import rhea from "rhea";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import { FrameParser, frame } from "../../test/support/stomp-frames.ts";
import { webBroker } from "../../test/support/web-broker.ts";

function dial(port: number, protocols: string[] = [], options = {}) {
  const socket = new WebSocket(`ws://127.0.0.1:${port}/any/path`, protocols, options);
  const messages: { bytes: Buffer; isBinary: boolean }[] = [];
  socket.on("message", (bytes: Buffer, isBinary) => messages.push({ bytes, isBinary })).on("error", () => {});
  onTestFinished(() => socket.terminate());
  const status = new Promise((resolve) => {
    socket.on("open", () => resolve(101)).on("unexpected-response", (_, response) => resolve(response.statusCode));
  });
  return { socket, messages, status };
}

test.each([
  [["v10.stomp", "v11.stomp", "v12.stomp"], 101, "v12.stomp"],
  [["binary", "AMQPWSB10"], 101, "AMQPWSB10"],
  [[], 101, ""],
  [["mqtt"], 400, ""],
])("offering %j gets %i %s, and never compression (A85, A89)", async (offered, expected, protocol) => {
  const { socket, status } = dial((await webBroker()).port, offered);
  expect([await status, socket.protocol, socket.extensions]).toEqual([expected, protocol, ""]);
});

test.each([
  ["a listed page", "https://shop.example", "127.0.0.1:PORT", 101],
  ["a client that names the broker's address", "http://127.0.0.1:PORT", "127.0.0.1:PORT", 101],
  ["a client that names the advertised host", "http://mq.example:PORT", "mq.example:PORT", 101],
  ["another site", "https://shop.example.org", "127.0.0.1:PORT", 403],
  ["another port of this machine", "http://127.0.0.1:1", "127.0.0.1:PORT", 403],
  ["a sandboxed page", "null", "127.0.0.1:PORT", 403],
  ["a page whose name was rebound to this machine", "http://rebound.example:PORT", "rebound.example:PORT", 403],
])("%s gets the answer that its origin deserves (F49)", async (_, origin, host, expected) => {
  const { port } = await webBroker({ allowedOrigins: "HTTPS://Shop.example:443/", advertisedHost: "mq.example" });
  const headers = { origin: origin.replace("PORT", `${port}`), host: host.replace("PORT", `${port}`) };
  expect(await dial(port, ["v12.stomp"], { headers }).status).toBe(expected);
});

test("each STOMP frame is one message, which is text only if it is UTF-8", async () => {
  const { broker, port } = await webBroker();
  const { socket, messages, status } = dial(port, ["v12.stomp"]);
  const bodies = [Buffer.from("é"), Buffer.of(0xff, 0), randomBytes(3_000_000), Buffer.from("last")];
  await status;
  socket.send(frame("CONNECT", { "accept-version": "1.2", login: broker.user, passcode: broker.password }).toString());
  await once(socket, "message");
  socket.send(Buffer.concat(bodies.map((body, receipt) => frame("SEND", { destination: "q", receipt }, body))));
  await vi.waitFor(() => expect(messages).toHaveLength(5), 30_000);
  socket.send(frame("SUBSCRIBE", { id: 0, destination: "q" }));
  await vi.waitFor(() => expect(messages).toHaveLength(9), 30_000);
  const frames = messages.map(({ bytes }) => {
    const parser = new FrameParser();
    parser.add(bytes);
    expect([parser.frames.length, parser.unparsed.length]).toEqual([1, 0]);
    return parser.frames[0];
  });
  expect(frames.slice(5).map(({ body }, i) => body.equals(bodies[i]))).toEqual([true, true, true, true]);
  expect(messages.slice(4).map(({ isBinary }) => isBinary)).toEqual([false, false, true, true, false]);
});

test("one message may hold more frames than the largest body", async () => {
  const { broker, port } = await webBroker({}, { limits: { maxMessageSize: "64KiB" } });
  const { socket, messages, status } = dial(port, ["v12.stomp"]);
  await status;
  socket.send(frame("CONNECT", { login: broker.user, passcode: broker.password }));
  await once(socket, "message");
  const sends = Array(50).fill(frame("SEND", { destination: "q" }, Buffer.alloc(50_000)));
  socket.send(Buffer.concat([...sends, frame("DISCONNECT", { receipt: "all" })]));
  await once(socket, "close");
  expect(`${messages[1]?.bytes}`).toContain("receipt-id:all");
});

test("a stranger cannot make the broker gather a large message (F43)", async () => {
  const { socket, status, messages } = dial((await webBroker({ handshakeTimeout: "1h" })).port, ["v12.stomp"]);
  await status;
  socket.send(Buffer.alloc(1_000_000), { fin: false });
  await once(socket, "close");
  expect(messages).toEqual([]);
});

test("AMQP goes in binary messages within the client's frame size, each header by itself (A86)", async () => {
  const { broker, port } = await webBroker();
  const seen: Buffer[] = [];
  class Watched extends WebSocket {
    constructor(url, protocols) {
      super(url, protocols);
      this.on("message", (bytes: Buffer, isBinary) => seen.push(isBinary ? Buffer.from(bytes) : Buffer.alloc(0)));
    }
  }
  const container = rhea.create_container();
  const details = container.websocket_connect(Watched)(`ws://127.0.0.1:${port}`, ["amqp"], {});
  const login = { username: broker.user, password: broker.password };
  const connection = container.connect({
    connection_details: details,
    ...login,
    max_frame_size: 4096,
    reconnect: false,
  });
  const body = randomBytes(1_000_000);
  const sender = connection.open_sender("q");
  await once(sender, "sendable");
  sender.send({ body });
  const [{ message }] = await once(connection.open_receiver("q"), "message");
  connection.close();
  await once(connection, "connection_close");
  expect(message.body.equals(body)).toBe(true);
  expect(seen.filter(({ length }) => length === 0 || length > 4096)).toHaveLength(0);
  const headers = seen.filter((bytes) => bytes.toString("latin1", 0, 4) === "AMQP");
  expect(headers.map(({ length }) => length)).toEqual([8, 8]);
});
