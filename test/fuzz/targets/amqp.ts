// AMQP: all that a client can say, single messages, bare values, and all that a broker can say to our client.

import assert from "node:assert";
import { inspect } from "node:util";
import { ProtocolError } from "../../../src/amqp/conditions.ts";
import { decodeValue } from "../../../src/amqp/decode.ts";
import { Capability, LinkProperty } from "../../../src/amqp/extensions.ts";
import { SASL_HEADER } from "../../../src/amqp/handshake.ts";
import { Reader } from "../../../src/amqp/reader.ts";
import { scalar } from "../../../src/amqp/values.ts";
import { MessageView } from "../../../src/client/message-view.ts";
import { message } from "../../simulation/messages.ts";
import { pattern } from "../../simulation/mq.ts";
import { ACCEPTED, beginTransaction, FAILED, REJECTED, RELEASED } from "../../simulation/scenes.ts";
import { lookUpSubscription, source } from "../../simulation/sources.ts";
import { AMQP_WORDS, encodeValues, repairFrame, reshapeFrame, reshapeValues } from "../amqp-shapes.ts";
import { attempt, type Target } from "../harness.ts";
import { IN_PIECES, MESSAGES, MQ_SERIES } from "../samples.ts";
import { conversation, passThroughBroker } from "../stage.ts";
import { GET_OPTIONS } from "../words.ts";
import { clientEnd } from "./amqp-client.ts";

/** A scene with a link that sends to the address, and one that receives from it. */
function linked(address: string, play, { open = {}, from = source(address), sending = {} } = {}) {
  return async (broker) => {
    const session = broker.session({ user: "guest", ...open });
    const [sender, receiver] = [session.sender(address, sending), session.receiver(from, 10)];
    await broker.run();
    const send = async (...messages: Buffer[]) => {
      for (const bytes of messages) sender.send(bytes);
      await broker.run();
    };
    await play({ broker, session, sender, receiver, send });
  };
}

const numbered = new Map().set(LinkProperty.sender, "s").set(LinkProperty.next, scalar("ulong", 1n));
const SCENES = [
  linked("q", async ({ broker, session, sender, receiver, send }) => {
    await send(...MESSAGES.slice(0, 5));
    for (const [i, state] of [ACCEPTED, FAILED, REJECTED, RELEASED].entries())
      receiver.settle(receiver.messages[i], state, i % 2 === 0);
    receiver.grant(5, { drain: true, echo: true });
    sender.detach();
    session.send({ kind: "end" });
    await broker.leave(session.peer);
  }),
  linked(
    "/topic/t",
    async ({ session, receiver, send }) => {
      await send(...MESSAGES);
      receiver.detach(false);
      lookUpSubscription(session, receiver.name).detach();
    },
    { from: source("/topic/t", { selector: "n = 'a' OR JMSPriority < 5", durable: true, shared: true }) },
  ),
  linked("q", async ({ broker, session, sender, receiver, send }) => {
    await send(MESSAGES[1]);
    for (const ending of ["rollBack", "commit", "prepare"]) {
      const transaction = await beginTransaction(broker, session);
      transaction.send(sender, MESSAGES[2]);
      transaction.accept(receiver, receiver.messages.at(-1));
      await transaction[ending]("xid");
      if (ending !== "prepare") continue;
      transaction.coordinator.ask("recover");
      transaction.coordinator.ask("decide", "xid", true);
    }
  }),
  linked("q", ({ send }) => send(...MQ_SERIES.flat()), { from: source("q?get=complete") }),
  linked("q", ({ send }) => send(MESSAGES[1], MESSAGES[3]), {
    from: source("q", { browse: true }),
    open: { desiredCapabilities: [Capability.numberedLinks, "sole-connection-for-container"], idleTimeoutMs: 1000 },
    sending: { properties: numbered, desiredCapabilities: [Capability.numberedLinks] },
  }),
  linked(
    "q",
    async ({ session, sender }) => {
      sender.send(message(pattern(1500)), {}, 500);
      sender.transfer({ deliveryId: 1, tag: Buffer.of(1), more: true }, MESSAGES[0]);
      sender.transfer({ aborted: true });
      session.receiver({ dynamic: true, capabilities: ["temporary-queue"] }, 1);
      session.sender({ dynamic: true, capabilities: ["temporary-topic"] });
      session.sender({}).transfer({ deliveryId: 2, tag: Buffer.of(1), settled: true }, MESSAGES[1]);
    },
    { open: { maxFrameSize: 512 } },
  ),
  linked("/topic/t", ({ send }) => send(message(pattern(IN_PIECES)))),
  async (broker) => {
    const peer = broker.dial();
    peer.sendBytes(SASL_HEADER);
    peer.send({ kind: "sasl-init", mechanism: "SCRAM-SHA-256", response: Buffer.from("n,,n=guest,r=abc") });
    peer.send({ kind: "sasl-response", response: Buffer.from("c=biws,r=abc,p=AAAA") });
  },
];

/** Where the reading ended and what it gave, or undefined if the bytes were refused. */
function read(bytes: Buffer, how: (reader: Reader) => unknown) {
  const reader = new Reader().reset(bytes);
  try {
    return { value: how(reader), end: reader.position };
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
    return undefined;
  }
}

function checkValues(bytes: Buffer): void {
  // The limit on array items that take no bytes is for all that one reader reads.
  const whole = new Reader().reset(bytes);
  for (let rest = bytes; rest.length > 0; ) {
    const [checked, decoded] = [read(rest, (reader) => reader.check()), read(rest, decodeValue)];
    assert.equal(checked?.end, decoded?.end, "The check and the decoder disagree.");
    if (decoded === undefined || read(rest, () => whole.check()) === undefined) return;
    assert.equal(read(rest, (reader) => reader.skip())?.end, decoded.end, "A skip ends elsewhere.");
    assert.deepStrictEqual(read(encodeValues([decoded.value]), decodeValue)?.value, decoded.value);
    rest = rest.subarray(decoded.end);
  }
}

const VIEWS = Object.entries(Object.getOwnPropertyDescriptors(MessageView.prototype))
  .filter(([name]) => name !== "constructor")
  .map(([, { get, value }]) => get ?? value);

function checkClientView(bytes: Buffer): void {
  const view = new MessageView(bytes);
  for (const look of [...VIEWS, () => inspect(view)])
    attempt(() => look.call(view), "MESSAGE_INVALID", "BODY_TYPE_MISMATCH");
}

/** A wide descriptor, a boolean with a byte, a null for a map, a wide list and map, and arrays of items that take no bytes. */
const RARE_ENCODINGS = [
  "00800000000000000070c003015601" + "00537440",
  "d0000000050000000140",
  "d100000006000000024041",
  "f0000000050000000340",
  "e00802e002ff4102ff42",
];

const ofFrames = { reshape: reshapeFrame, repair: repairFrame, words: AMQP_WORDS };
const ofMessages = { seeds: () => MESSAGES.map((bytes) => [bytes]), reshape: reshapeValues, words: AMQP_WORDS };

export const amqp: Target = {
  files: /^src\/(amqp|protocols\/amqp|message\/(envelope|body-check|assembler)|client\/message-view)/,
  harnesses: {
    connection: { ...ofFrames, ...conversation("amqp", SCENES) },
    message: { ...ofMessages, run: (input) => passThroughBroker(input, GET_OPTIONS) },
    values: {
      ...ofMessages,
      seeds: () => [...ofMessages.seeds(), ...RARE_ENCODINGS.map((hex) => [Buffer.from(hex, "hex")])],
      run(input) {
        input.forEach(checkValues);
        input.forEach(checkClientView);
      },
    },
    client: { ...ofFrames, ...clientEnd },
  },
};
