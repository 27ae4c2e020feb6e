// STOMP: all that a client can say, and its frames by themselves.

import { Header } from "../../../src/protocols/text/standard-headers.ts";
import { pattern } from "../../simulation/mq.ts";
import type { Random } from "../../simulation/random.ts";
import { StompPeer } from "../../simulation/stomp-peer.ts";
import type { Target } from "../harness.ts";
import { anyNumber, changedText } from "../mutate.ts";
import { IN_PIECES } from "../samples.ts";
import { conversation } from "../stage.ts";
import { MESSAGE_WORDS } from "../words.ts";
import { checkFrames } from "./stomp-frames.ts";

const COMMANDS = "CONNECT STOMP SEND SUBSCRIBE UNSUBSCRIBE ACK NACK BEGIN COMMIT ABORT DISCONNECT".split(" ");
const NAMES = [
  ...Object.values(Header).map(({ text }) => text),
  ...MESSAGE_WORDS.filter((word) => /^(JMS|_AMQ)/.test(word)),
  ...`id selector durable-subscription-name x-queue-name shared durable auto-delete no-local browser subscription-type requeue
    prefetch-count activemq.prefetchSize consumer-window-size accept-version heart-beat client-id host property.type`.split(
    /\s+/,
  ),
];
const VALUES = [
  ...MESSAGE_WORDS,
  ...`auto client client-individual ANYCAST MULTICAST text bytes map 1.0 1.1 1.2 500,500 \\c \\n \\r \\\\ \\x /amq/queue/q
    /exchange/amq.topic/t /reply-queue/a`.split(/\s+/),
];

function reshape(frame: Buffer, random: Random): Buffer {
  const headEnd = frame.indexOf("\n\n");
  const lines = frame.toString("utf8", 0, headEnd).split("\n");
  const at = random.below(lines.length);
  const [name, old = ""] = lines[at].split(/:(.*)/s);
  const value = random.chance(0.25) ? anyNumber(random) : changedText(old, VALUES, random);
  if (random.chance(0.4)) lines.splice(at + 1, 0, `${changedText(name, NAMES, random)}:${value}`);
  else if (at === 0) lines[0] = random.pick(COMMANDS);
  else lines.splice(at, 1, ...(random.chance(0.8) ? [`${name}:${value}`] : []));
  return Buffer.concat([Buffer.from(lines.join(random.chance(0.97) ? "\n" : "\r\n")), frame.subarray(headEnd)]);
}

function loggedIn(version: string, play: (peer: StompPeer) => Promise<unknown>) {
  const headers = { "accept-version": version, login: "guest", "client-id": "c", "heart-beat": "9000,1000" };
  return async (broker) => play(await StompPeer.connect(broker, headers));
}

const rich = {
  "content-type": "text/plain;charset=utf-8",
  "correlation-id": "ID:AMQP_ULONG:1",
  "amqp-message-id": "ID:1",
  "reply-to": "/queue/replies",
  priority: 7,
  type: "order",
  expiration: 1000,
  JMSXGroupID: "g",
  JMSXGroupSeq: 1,
  n: "a\\cb",
};
const naming = ({ headers }) => ({ id: headers.ack, "message-id": headers["message-id"], subscription: "s" });

const SCENES = [
  ...["1.0", "1.1", "1.2"].map((version) =>
    loggedIn(version, async (peer) => {
      await peer.ask("SUBSCRIBE", { id: "s", destination: "/queue/q", ack: "client-individual", "prefetch-count": 5 });
      await peer.ask("SEND", { destination: "/queue/q", ...rich }, "text");
      await peer.ask("SEND", { destination: "/queue/q", persistent: false }, pattern(20));
      await peer.ask("ACK", naming(peer.messages[0]));
      if (version !== "1.0") await peer.ask("NACK", naming(peer.messages[1]));
      peer.sendBytes("\r\n\n");
      await peer.ask("UNSUBSCRIBE", { id: "s" });
      await peer.ask("DISCONNECT");
    }),
  ),
  loggedIn("1.2", async (peer) => {
    const subscription = { id: "s", destination: "/topic/t", "durable-subscription-name": "d" };
    await peer.ask("SUBSCRIBE", { ...subscription, ack: "client", selector: "n <> 'x'" });
    await peer.ask("SEND", { destination: "/topic/t", ...rich }, "é");
    for (const ending of ["ABORT", "COMMIT"]) {
      await peer.ask("BEGIN", { transaction: "x" });
      await peer.ask("SEND", { destination: "/topic/t", transaction: "x", AMQ_SCHEDULED_DELAY: 10 }, Buffer.of(0, 1));
      await peer.ask("ACK", { ...naming(peer.messages.at(-1)), transaction: "x" });
      await peer.ask(ending, { transaction: "x" });
    }
    await peer.ask("UNSUBSCRIBE", subscription);
  }),
  loggedIn("1.2", async (peer) => {
    await peer.ask("SEND", { destination: "/queue/q", "reply-to": "/temp-queue/a", JMS_IBM_MQMD_Report: 256 }, "ask");
    for (const [offset, flags] of [2, 6].entries()) {
      const segment = { "group-id": "m", JMS_IBM_MQMD_MsgFlags: flags, JMS_IBM_MQMD_Offset: offset };
      await peer.ask("SEND", { destination: "/queue/q", ...segment }, "x");
    }
    await peer.ask("SUBSCRIBE", { id: "b", destination: "/queue/q", browser: true });
    await peer.ask("SUBSCRIBE", { id: "s", destination: "/queue/q?get=complete" });
  }),
  loggedIn("1.2", (peer) => peer.ask("SEND", { destination: "/topic/t" }, "é".repeat(IN_PIECES / 2))),
  loggedIn("1.2", (peer) => peer.ask("SEND", { destination: "/topic/t" }, pattern(IN_PIECES))),
];

/** The receipts of one read share a wait, so where they fall among the messages depends on the pieces. */
function withReceiptsLast(answers: Buffer): string {
  const receipt = /RECEIPT\nreceipt-id:[^\n]*\n\n\0/g;
  const text = answers.toString("latin1");
  return text.replace(receipt, "") + text.match(receipt);
}

const connection = {
  ...conversation("stomp", SCENES, withReceiptsLast),
  reshape,
  words: [...NAMES, ...VALUES, "\n\n"],
};
const eachFrame = async () =>
  (await connection.seeds()).slice(2, 5).flatMap((frames) => frames.map((frame) => [frame]));

export const stomp: Target = {
  files: /^src\/protocols\/(stomp|text)\//,
  harnesses: { connection, frames: { ...connection, seeds: eachFrame, run: checkFrames } },
};
