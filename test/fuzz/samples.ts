// Valid messages of every kind that the broker treats in a way of its own.

import { Descriptor } from "../../src/amqp/descriptors.ts";
import { map, scalar, symbol } from "../../src/amqp/values.ts";
import { message, section } from "../simulation/messages.ts";
import {
  COA,
  COD,
  deadLetterData,
  EXPIRATION,
  inGroup,
  mqMessage,
  pattern,
  segment,
  WITH_DATA,
} from "../simulation/mq.ts";
import { Random } from "../simulation/random.ts";
import { delayed } from "../simulation/scenes.ts";
import { anyScalar } from "./amqp-shapes.ts";

/** A message of this size is stored and delivered in pieces. */
export const IN_PIECES = 400_000;

const random = new Random(1);
const TYPES = "ubyte ushort uint ulong byte short int long float double char timestamp uuid decimal64 symbol";
const typed = Object.fromEntries(TYPES.split(" ").map((type) => [type, anyScalar(random, type)]));
const fields = {
  messageId: scalar("uuid", Buffer.alloc(16, 7)),
  to: "q",
  subject: "order",
  replyTo: "replies",
  correlationId: Buffer.from("c"),
  contentType: symbol("text/plain"),
  absoluteExpiryTime: scalar("timestamp", 2n ** 42n),
  creationTime: scalar("timestamp", 1n),
  groupId: "g",
  groupSequence: scalar("uint", 1),
};
const withBody = (jmsType: number, ...body: Buffer[]) => {
  const head = message("", { annotations: { "x-opt-jms-msg-type": scalar("byte", jmsType) } }).subarray(0, -5);
  return Buffer.concat([head, ...body]);
};

export const MESSAGES = [
  message("plain", { durable: false }),
  message(Buffer.from("bytes"), { priority: 9, fields, properties: { ...typed, n: "a", yes: true, none: null } }),
  message("expires", { ttl: 1000, fields: { messageId: scalar("ulong", 1n), correlationId: "ID:1" } }),
  message("later", { ...delayed(1000), properties: { JMS_BEA_UnitOfOrder: "u", _AMQ_DUPL_ID: "d" } }),
  withBody(2, section(Descriptor["amqp-value"], map(Object.entries({ ...typed, inner: map([["a", [true]]]) })))),
  withBody(4, ...[1, 2].map(() => section(Descriptor["amqp-sequence"], [typed.int, "a", Buffer.of(1), null]))),
  withBody(3, ...[1, 2].map((n) => section(Descriptor.data, Buffer.of(n))), section(Descriptor.footer, map([]))),
  Buffer.concat([
    section(Descriptor["delivery-annotations"], map([[symbol("x-opt-waybill-hops"), scalar("uint", 1)]])),
    section(Descriptor["amqp-value"], { type: "array", of: "int", descriptors: [typed.ulong], items: [typed.int] }),
  ]),
];

const report = COA * WITH_DATA + COD + EXPIRATION * WITH_DATA;
export const MQ_SERIES = [
  [0, 100, 200].map((from) => segment(from, from + 100, 300, { report })),
  [1, 2].map((n) =>
    message("typed as text", {
      fields: { messageId: `id${n}`, replyTo: "replies", groupSequence: scalar("uint", n) },
      annotations: { "x-opt-jms-msg-type": scalar("byte", 5) },
      properties: {
        JMS_IBM_Report_COA: "256",
        JMS_IBM_Report_Pass_Msg_ID: "128",
        JMS_IBM_MQMD_GroupId: "ID:0a0b",
        JMS_IBM_Last_Msg_In_Group: n === 2 && "True",
      },
    }),
  ),
  [1, 2].map((n) => mqMessage("alike", { report: COA + COD, id: `id${n}` })),
  [mqMessage(pattern(100), { feedback: 260, flags: 6, offset: 2 ** 31 - 1, length: 500, group: "M" })],
  [2, 1].map((number) => inGroup("g", number, 2)),
  [mqMessage(deadLetterData(), { report, flags: 1 }, { ttl: 1000, properties: { JMS_IBM_Format: "MQDEAD" } })],
];
