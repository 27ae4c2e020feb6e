// A broker with bystanders, on which one connection says whatever the fuzzer has made up.
// The topic `t` has a witness on each protocol, and what is left in the queue `q` is given to one of them.

import assert from "node:assert";
import { Descriptor } from "../../src/amqp/descriptors.ts";
import { BodyCheck } from "../../src/message/body-check.ts";
import { Envelope } from "../../src/message/envelope.ts";
import { AckMode } from "../../src/protocols/openmq/consumer.ts";
import { int } from "../../src/protocols/openmq/wire/properties.ts";
import { message, section } from "../simulation/messages.ts";
import { OpenMqPeer, queue, topic } from "../simulation/openmq-peer.ts";
import { Random } from "../simulation/random.ts";
import { encodeFrame, type ScriptedSession } from "../simulation/scripted-peer.ts";
import { simulatedPeer } from "../simulation/simulated-server.ts";
import { StompPeer } from "../simulation/stomp-peer.ts";
import { type Harness, hashOf, type Input, lend, piecesOf } from "./harness.ts";
import { MemoryBroker, newLog } from "./memory-broker.ts";
import { IN_PIECES } from "./samples.ts";

/** No word of the fuzzer's is like it, so nothing has a right to touch it. */
const PRIVATE_QUEUE = "x7Kq2mZ9";
const [STORED, LATER] = ["stored", "later"].map((body) => message(body, { properties: { of: "bystander" } }));
const LARGE_SECTION = section(Descriptor.data, Buffer.alloc(IN_PIECES));
/** An empty part stands for a pause, up to a total at which no bystander times out. */
const PAUSE_MS = 2500;
const MOST_PAUSES = 8;

/** Throws unless the bytes are a message that the broker itself would accept. */
export function checkMessage(bytes: Buffer): void {
  new BodyCheck().follow(bytes, new Envelope().read(bytes, 0, bytes.length).bodyStart, bytes.length, true);
}

/** Unlike the scripted peer it does not decode bodies, which are the sender's business. */
function amqpWitness(session: ScriptedSession, address: string) {
  const link = session.receiver(address, 2 ** 30, { senderSettleMode: 1 });
  const onFrame = link.onFrame.bind(link);
  const parts: Buffer[] = [];
  link.onFrame = (frame) => {
    if (frame.kind !== "transfer") return onFrame(frame);
    parts.push(frame.payload);
    if (!frame.more) link.messages.push(Buffer.concat(parts.splice(0)));
  };
  return link;
}

export class Stage {
  readonly log = newLog();
  broker!: MemoryBroker;
  #amqp;
  #stomp;
  #openMq;
  #consumption;
  #own;
  #restOfFrame;

  static async set(): Promise<Stage> {
    const stage = new Stage();
    await stage.#seatBystanders();
    return stage;
  }

  async #seatBystanders(): Promise<void> {
    const broker = await MemoryBroker.start(this.log);
    const session = broker.session({ containerId: PRIVATE_QUEUE });
    this.broker = broker;
    this.#amqp = amqpWitness(session, "/topic/t");
    this.#stomp = await StompPeer.connect(broker);
    this.#stomp.send("SUBSCRIBE", { id: "t", destination: "/topic/t" });
    this.#openMq = await OpenMqPeer.connect(broker);
    const JMQSessionID = (await this.#openMq.ask("createSession", { JMQAckMode: int(AckMode.none) })).get(
      "JMQSessionID",
    );
    this.#consumption = { JMQSessionID, JMQSize: int(2 ** 30) };
    await this.#openMq.ask("addConsumer", { ...topic("t"), ...this.#consumption });
    this.#own = broker.session({ containerId: `${PRIVATE_QUEUE}2` }).sender(PRIVATE_QUEUE);
    await broker.run(0);
    this.#own.send(STORED);
    // Half a frame waits in the broker all the while.
    const frame = encodeFrame(
      { kind: "transfer", handle: 0, deliveryId: 1, tag: Buffer.of(1), settled: true },
      0,
      LATER,
    );
    this.#own.session.peer.sendBytes(frame.subarray(0, 40));
    this.#restOfFrame = frame.subarray(40);
    await broker.run(0);
  }

  /** Returns all that the broker answered. With `random`, each part arrives in pieces. */
  async converse(service: string, input: Input, random?: Random): Promise<Buffer> {
    const { broker } = this;
    const answers: Buffer[] = [];
    let hasEnded = false;
    const transport = {
      write: (bytes) => answers.push(Buffer.from(bytes)) > 0,
      end: () => (hasEnded = true),
      pause() {},
      resume() {},
    };
    const endpoint = (await broker.serve(service)).accept(transport, simulatedPeer());
    let pauses = 0;
    for (const part of input) {
      if (hasEnded) break;
      for (const piece of random ? piecesOf(part, random) : [part]) lend(piece, endpoint.receive.bind(endpoint));
      await broker.run(part.length === 0 && pauses++ < MOST_PAUSES ? PAUSE_MS : 0);
    }
    endpoint.inputEnded();
    await broker.run(0);
    if (!hasEnded) await broker.run(PAUSE_MS);
    assert(hasEnded, "The broker keeps a connection whose client has gone.");
    const said = Buffer.concat(answers);
    assert(!said.includes("amqp:internal-error"), `The broker answered with an internal error: ${said.subarray(-300)}`);
    return said;
  }

  /** Checks the bystanders, and stops the broker. `choice` picks among the checks that cannot all be made. */
  async strike(choice: number): Promise<void> {
    const { broker } = this;
    const { session } = this.#amqp;
    const counts = [this.#amqp, this.#stomp, this.#openMq].map(({ messages }) => messages.length);
    assert(new Set(counts).size === 1, `AMQP, STOMP and Open MQ were given ${counts.join(", ")} messages of a topic.`);
    const links = [this.#amqp, amqpWitness(session, "mq.sys.dmq"), amqpWitness(session, "/queue/replies")];
    if (choice % 3 === 0) links.push(amqpWitness(session, "/queue/q"));
    else if (choice % 3 === 1) this.#stomp.send("SUBSCRIBE", { id: "q", destination: "/queue/q" });
    else this.#openMq.tell("addConsumer", { ...queue("q"), ...this.#consumption });
    this.#own.session.peer.sendBytes(this.#restOfFrame);
    const own = amqpWitness(session, PRIVATE_QUEUE);
    await broker.run(0);

    assert.ifError(broker.failure);
    assert.deepEqual(own.messages, [STORED, LATER], "A bystander's messages are not whole.");
    assert(![session.peer, this.#stomp, this.#openMq].some(({ ended }) => ended), "A bystander's connection ended.");
    assert.equal(this.#stomp.parser.unparsed.length, 0, "A STOMP bystander was given part of a frame.");
    for (const packet of this.#openMq.messages) packet.properties();
    for (const link of links) {
      assert.equal(link.condition, undefined, "A bystander's link ended.");
      link.messages.forEach(checkMessage);
    }
    await broker.stop();
    assert.equal(broker.clock.pendingTimers, 0, "A timer outlives the broker.");
    const complaints = broker.logs.filter(({ level, text }) => level === "error" || text.includes("[object Object]"));
    assert.deepEqual(complaints, []);
    // Whatever it stored, it must be able to start on.
    if (choice % 5 === 0) await (await MemoryBroker.start(this.log)).stop();
  }
}

/** What a scripted client says in a scene. The ids that the broker gave it are the same when that is said again. */
async function record(service: string, scene: (broker: MemoryBroker) => Promise<unknown>): Promise<Input> {
  const { broker } = await Stage.set();
  const served = await broker.serve(service);
  const accept = served.accept.bind(served);
  const parts: Buffer[] = [];
  served.accept = (transport, peer) => {
    const endpoint = accept(transport, peer);
    const receive = (bytes, length) => {
      if (length > 0) parts.push(Buffer.from(bytes.subarray(0, length)));
      endpoint.receive(bytes, length);
    };
    return { receive, drained() {}, inputEnded() {} };
  };
  await scene(broker);
  return [...parts, Buffer.alloc(0)];
}

/** That of SCRAM is the one thing that the seed does not decide. */
function withoutNonce(answers: Buffer): string {
  return answers.toString("latin1").replace(/.{24},s=/gs, "");
}

/** The harness for all that a client of this service can say. `comparable` drops what pieces may rightly change. */
export function conversation(service: string, scenes, comparable = withoutNonce): Pick<Harness, "seeds" | "run"> {
  return {
    seeds: () => Promise.all(scenes.map((scene) => record(service, scene))),
    async run(input) {
      const hash = hashOf(input);
      const stage = await Stage.set();
      const answers = await stage.converse(service, input);
      await stage.strike(hash);
      if (hash % 4 !== 0) return;
      const again = await (await Stage.set()).converse(service, input, new Random(hash));
      assert(
        comparable(again) === comparable(answers),
        "The same bytes were answered differently when they came in pieces.",
      );
    },
  };
}

/** Sends messages over AMQP, to the queue and to the topic, and has the queue's joined or cut as `getOptions` say. */
export async function passThroughBroker(messages: Input, getOptions: readonly string[]): Promise<void> {
  const hash = hashOf(messages);
  const stage = await Stage.set();
  const { broker } = stage;
  const session = broker.session();
  const senders = [session.sender("/queue/q"), session.sender("/topic/t")];
  await broker.run(0);
  const sent = messages.slice(0, 20);
  // Small inputs are quick to change, so it is here that some are made large.
  if (hash % 23 === 0) sent.push(Buffer.concat([...sent.splice(-1), LARGE_SECTION]));
  const deliveries = sent.flatMap((bytes) => senders.map((sender) => sender.send(bytes)));
  await broker.run(hash % 2 === 0 ? PAUSE_MS : 0);
  const wasTold = senders.some(({ condition }) => condition) || deliveries.every(({ answers }) => answers.length === 1);
  assert(wasTold, "A message was neither accepted nor refused.");
  const option = getOptions[(hash >>> 8) % (2 * getOptions.length)];
  const taker = option && amqpWitness(broker.session(), `/queue/q?${option}`);
  await broker.run(0);
  taker?.messages.forEach(checkMessage);
  await stage.strike(hash);
}
