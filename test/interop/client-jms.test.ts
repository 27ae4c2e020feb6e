// What Qpid JMS makes of waybill/client's messages, and the client of the answers that Java builds from their values.

import { beforeAll, expect, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import { drain } from "../client/scene.ts";
import { run } from "../support/tools/child.ts";
import { javaArguments, loginEnvironment } from "./clients/programs.ts";
import { sharedBroker } from "./shared-broker.ts";

const typed = (type, value) => ({ type, value });
/** What is sent, what Java sees, and what comes back. */
const VALUES = {
  a: [true, "Boolean:true", true],
  b: [typed("byte", -8), "Byte:-8", typed("byte", -8)],
  c: [typed("short", 300), "Short:300", typed("short", 300)],
  d: [7, "Integer:7", typed("int", 7)],
  e: [2 ** 40, "Long:1099511627776", typed("long", 2n ** 40n)],
  f: [2n ** 63n - 1n, "Long:9223372036854775807", typed("long", 2n ** 63n - 1n)],
  g: [typed("float", 0.5), "Float:0.5", typed("float", 0.5)],
  h: [0.1, "Double:0.1", typed("double", 0.1)],
  i: [typed("double", 2), "Double:2.0", typed("double", 2)],
  j: ["é🌍", "String:é🌍", "é🌍"],
  k: [null, "null", null],
};
const column = (index) => Object.fromEntries(Object.entries(VALUES).map(([name, row]) => [name, row[index]]));
const inJava = Object.entries(column(1))
  .map((entry) => entry.join("="))
  .join(", ");
const plain = { a: true, b: -8, c: 300, d: 7, e: 2 ** 40, f: 2n ** 63n - 1n, g: 0.5, h: 0.1, i: 2, j: "é🌍", k: null };
const bytes = Buffer.of(1, 255);

const CASES = [
  [{ text: "é🌍" }, "TextMessage é🌍", "text", "é🌍"],
  [{ json: { a: [1] } }, 'TextMessage {"a":[1]}', "text", '{"a":[1]}'],
  [{ bytes }, "BytesMessage [1, -1]", "bytes", bytes],
  [{ bytes, contentType: "text/plain" }, "BytesMessage [1, -1]", "bytes", bytes],
  [{ bytes: Buffer.of() }, "BytesMessage []", "bytes", Buffer.of()],
  [{ map: { ...column(0), z: bytes } }, `MapMessage {${inJava}, z=[1, -1]}`, "map", { ...plain, z: bytes }],
  [{ map: {} }, "MapMessage {}", "map", {}],
  [
    { stream: [...Object.values(column(0)), bytes] },
    `StreamMessage [${Object.values(column(1)).join(", ")}, [1, -1]]`,
    "stream",
    [...Object.values(plain), bytes],
  ],
  [{}, "Message", "none", undefined],
] as const;

const broker = sharedBroker();
let printed: string[];
let ids: string[];
let replies;

beforeAll(async () => {
  const { ports, user, password } = broker;
  await using connection = await connect(`amqp://127.0.0.1:${ports.amqp}`, { user, password });
  const replyTo = { kind: "queue", name: "replies" } as const;
  const fields = { replyTo, properties: column(0), subject: "s", correlationId: "c", priority: 7, timeToLiveMs: 1e7 };
  ids = await Promise.all(CASES.map(([body]) => connection.send("requests", { ...body, ...fields })));
  const args = [...(await javaArguments("Types")), "requests", String(CASES.length)];
  printed = (await run("java", args, { env: { ...loginEnvironment(broker), LC_ALL: "C.UTF-8" } })).split("\n");
  replies = await drain(connection, replyTo);
});

test.each(CASES.map((row, index) => [row[1].slice(0, 30), index] as const))("%s, there and back", (_, index) => {
  const [, seen, bodyType, body] = CASES[index];
  expect(printed[index]).toBe(`${seen} {${inJava}} type=s correlation=c priority=7 mode=2 expires=true replyTo=queue`);
  const reply = replies[index];
  expect([reply.bodyType, reply.body, reply.typedProperties]).toEqual([bodyType, body, column(2)]);
  expect([reply.correlationId, reply.replyTo]).toEqual([ids[index], { kind: "topic", name: "news" }]);
});
