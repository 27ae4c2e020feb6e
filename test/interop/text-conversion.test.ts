// Text, bytes and properties between Qpid JMS, which connects over a WebSocket here, and STOMP and HTTP (A91, A92).

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { FrameParser, frame, type Headers } from "../support/stomp-frames.ts";
import { Child } from "../support/tools/child.ts";
import { javaArguments, loginEnvironment } from "./clients/programs.ts";
import { sharedBroker } from "./shared-broker.ts";

const broker = sharedBroker();
let jms: Child;

const post = (path: string, body?, headers = {}) =>
  fetch(`http://127.0.0.1:${broker.ports.web}${path}`, {
    method: "POST",
    body,
    headers: { authorization: `Basic ${btoa(`${broker.user}:${broker.password}`)}`, ...headers },
  });

beforeAll(async () => {
  const args = [...(await javaArguments("Describer")), `amqpws://127.0.0.1:${broker.ports.web}`];
  jms = new Child("java", args, { env: loginEnvironment(broker) });
});

afterAll(async () => {
  await post("/send/queue/describe");
  expect((await jms.finish(60_000)).code, jms.output).toBe(0);
});

/** Sends the frames on a new connection, and gives the messages once so many have come. */
async function converse(count: number, ...frames: Buffer[]) {
  const parser = new FrameParser();
  const socket = connect(broker.ports.stomp, "127.0.0.1").on("data", (bytes) => parser.add(bytes));
  onTestFinished(() => void socket.destroy());
  await once(socket, "connect");
  const login = frame("CONNECT", { "accept-version": "1.2", login: broker.user, passcode: broker.password });
  socket.write(Buffer.concat([login, ...frames]));
  await jms.until("answer", () => parser.all("MESSAGE").length >= count || parser.all("ERROR").length > 0);
  expect(parser.all("ERROR")).toEqual([]);
  return parser.all("MESSAGE");
}

async function seenByJms(headers: Headers, body: string | Buffer) {
  const replies = String(headers["reply-to"] ?? "/temp-queue/r");
  const [reply] = await converse(
    1,
    frame("SUBSCRIBE", { id: 0, destination: replies }),
    frame("SEND", { destination: "/queue/describe", "reply-to": replies, ...headers }, body),
  );
  return JSON.parse(reply.text);
}

const longText = "é€x".repeat(100_000);
const noise = randomBytes(300_000);

test.each([
  ["no content-length", {}, "größer 😀", { text: "größer 😀" }],
  ["no body", {}, "", { text: "" }],
  ["a content-length", {}, Buffer.of(0, 255), { bytes: "00ff" }],
  ["a textual type", { "content-type": "application/json" }, Buffer.from('"é"'), { text: '"é"' }],
  ["another charset", { "content-type": "text/plain;charset=iso-8859-1" }, Buffer.of(0xe9), { text: "é" }],
  ["large text", { "content-type": "text/plain" }, Buffer.from(longText), { text: longText }],
  ["large bytes that claim to be text", { "content-type": "text/plain" }, noise, { bytes: noise.toString("hex") }],
])("JMS reads a STOMP message with %s", async (_, headers, body, expected) => {
  const { text, bytes } = await seenByJms(headers, body);
  expect({ text, bytes }).toEqual(expected);
});

test("JMS reads a STOMP message's headers", async () => {
  const expires = Date.now() + 3_600_000;
  const fields = { priority: 7, expires, type: "order", "correlation-id": "c1", "reply-to": "/topic/answers" };
  expect(await seenByJms({ ...fields, JMSXGroupID: "g", note: "a\\cé", count: 5 }, "hi")).toEqual({
    ...{ text: "hi", persistent: true, priority: 7, expiration: expires, type: "order", correlationId: "c1" },
    ...{ repliesToTopic: true, group: "g", note: "a:é", count: 5 },
  });
});

test.each([
  ["text/plain", { text: "é" }],
  ["image/png", { bytes: "c3a9" }],
])("JMS reads and answers %s that came over HTTP", async (type, expected) => {
  const sent = await post("/send/queue/describe?reply-to=/queue/http&count=5", "é", { "content-type": type });
  const reply = await post("/receive/queue/http?wait=60");
  expect(await reply.json()).toMatchObject({ ...expected, persistent: true, count: 5 });
  expect(JSON.parse(reply.headers.get("waybill-headers")!)["correlation-id"]).toBe((await sent.json()).messageId);
});

test("STOMP reads each kind of JMS message", async () => {
  const [text, ...others] = await converse(6, frame("SUBSCRIBE", { id: 0, destination: "/queue/samples" }));
  expect(text.text).toBe("größer");
  expect(text.headers).toMatchObject({
    ...{ "content-type": "text/plain;charset=utf-8", persistent: "false", priority: "7", type: "order" },
    ...{ "correlation-id": "c1", "reply-to": "/topic/answers", JMSXGroupID: "g", note: "a\\cb\\n" },
    ...{ "property.priority": "mine", big: "9223372036854775807", share: "0.1", urgent: "true" },
  });
  expect(others.map(({ body, headers }) => [body.toString("hex"), headers["jms-body-type"]])).toEqual(
    [[Buffer.of(0, 255, 10)], ['{"n":7}', "map"], ['["a",1.5]', "stream"], ["€".repeat(200_000)], [""]].map(
      ([body, type]) => [Buffer.from(body).toString("hex"), type],
    ),
  );
});
