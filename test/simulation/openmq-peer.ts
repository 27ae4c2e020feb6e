// A scripted Open MQ client of a simulated broker.

import { readGraph } from "../../src/protocols/openmq/admin/graph-reader.ts";
import { At, Flag, Item, isMessage, PacketType } from "../../src/protocols/openmq/wire/constants.ts";
import { writeLong } from "../../src/protocols/openmq/wire/java-output.ts";
import { loginBody } from "../../src/protocols/openmq/wire/login.ts";
import { Packet } from "../../src/protocols/openmq/wire/packet.ts";
import { PacketReader } from "../../src/protocols/openmq/wire/packet-reader.ts";
import { PacketWriter } from "../../src/protocols/openmq/wire/packet-writer.ts";
import { int, long } from "../../src/protocols/openmq/wire/properties.ts";
import { PeerTransport } from "./peer-transport.ts";
import { type SimulatedBroker, simulatedPeer } from "./simulated-broker.ts";

const services = new WeakMap();

export const queue = (name: string) => ({ JMQDestination: name, JMQDestType: int(1) });
export const topic = (name: string) => ({ JMQDestination: name, JMQDestType: int(2) });

export class OpenMqPeer extends PeerTransport {
  readonly packets: Packet[] = [];
  connectionId = 0;
  readonly #broker: SimulatedBroker;
  readonly #reader = new PacketReader({ onPacket: (packet) => this.#keep(packet) }, 2 ** 30);
  /** Beyond 32 bits, as it is in a client that has run for long. */
  #correlation = 2 ** 40;
  #sequence = 0;

  static async dial(broker: SimulatedBroker, loopback = true): Promise<OpenMqPeer> {
    const peer = new OpenMqPeer(broker);
    if (!services.has(broker)) services.set(broker, await broker.serve("jms"));
    peer.endpoint = services.get(broker).accept(peer, simulatedPeer(loopback));
    return peer;
  }

  /** Logs in and starts. */
  static async connect(broker: SimulatedBroker, user = "admin", hello = {}): Promise<OpenMqPeer> {
    const peer = await OpenMqPeer.dial(broker);
    await peer.logIn(user, "secret", hello);
    peer.tell("start");
    return peer;
  }

  private constructor(broker: SimulatedBroker) {
    super();
    this.#broker = broker;
  }

  get messages(): Packet[] {
    return this.packets.filter(({ type }) => isMessage(type));
  }

  get texts(): string[] {
    return this.messages.map(({ body }) => body.toString());
  }

  /** Each as its destination's name, and 1 if that has consumers. */
  get consumerEvents(): string[] {
    const tables = this.of("info").map(({ body }) => readGraph(body));
    return tables.map((table) => `${table.get("JMQDestination")} ${table.get("JMQConsumerInfoType")}`);
  }

  of(type: keyof typeof PacketType): Packet[] {
    return this.packets.filter((packet) => packet.type === PacketType[type]);
  }

  async logIn(user: string, password: string, hello = {}) {
    this.connectionId = (await this.ask("hello", { JMQProtocolLevel: int(500), ...hello })).number("JMQConnectionID");
    return this.ask("authenticate", {}, loginBody({ user, credential: btoa(password) }));
  }

  /** Returns its correlation number. */
  tell(type: keyof typeof PacketType, properties = {}, body?: Buffer, more = {}): number {
    const { flags = 0, items = {}, systemId } = more;
    const out = new PacketWriter();
    out.begin(PacketType[type], flags, ++this.#correlation, 4);
    systemId?.copy(out.bytes, At.systemId);
    for (const [item, value] of Object.entries(items))
      typeof value === "string" ? out.textItem(Item[item], value) : out.longItem(Item[item], value);
    out.properties(Object.entries(properties));
    out.end(body?.length ?? 0);
    if (body) out.append(body);
    this.sendBytes(out.take());
    return this.#correlation;
  }

  /** Gives the properties of the reply, with its status, after waiting for whatever follows from the request. */
  async ask(type: keyof typeof PacketType, properties = {}, body?: Buffer, more = {}) {
    const correlation = this.tell(type, properties, body, { ...more, flags: (more.flags ?? 0) | Flag.wantsReply });
    await this.#broker.until(() => this.ended || this.replyTo(correlation) !== undefined);
    await this.#broker.run();
    const reply = this.replyTo(correlation);
    const all = reply?.properties();
    return Object.assign(all ?? {}, { status: all?.number("JMQStatus"), body: reply?.body });
  }

  replyTo(correlation: number): Packet | undefined {
    return this.packets.find((packet) => !isMessage(packet.type) && packet.correlation === correlation);
  }

  async producer(destination) {
    const reply = await this.ask("addProducer", destination);
    const describe = ({ flags = 0, items = {}, systemId = this.#nextSystemId() }) => ({
      flags: flags | Flag.persistent | (destination.JMQDestType.value === 1 ? Flag.queue : 0),
      items: { producerId: reply.number("JMQProducerID"), ...items },
      systemId,
    });
    return {
      reply,
      send: (body, more = {}) =>
        this.ask(more.type ?? "textMessage", more.properties, Buffer.from(body), describe(more)),
      post: (body, more = {}) => this.tell("textMessage", {}, Buffer.from(body), describe(more)),
    };
  }

  async consumer(destination, properties = {}) {
    const JMQSessionID = (await this.ask("createSession", { JMQAckMode: int(2) })).get("JMQSessionID");
    const reply = await this.ask("addConsumer", { ...destination, JMQSessionID, JMQSize: int(1000), ...properties });
    return { status: reply.status, JMQSessionID, JMQConsumerID: reply.get("JMQConsumerID") };
  }

  async watch(destination, JMQRequestOff = false) {
    this.tell("infoRequest", { ...destination, JMQRequestType: int(3), JMQRequestOff });
    await this.#broker.run(100);
  }

  acknowledge(messages: Packet[], properties = {}, items = {}) {
    return this.ask("acknowledge", properties, entriesOf(messages), { items });
  }

  reconnecting() {
    return { JMQReconnectable: true, JMQConnectionID: long(this.connectionId) };
  }

  sendBytes(bytes: Buffer): void {
    for (let at = 0; at < bytes.length; at += 200_000) this.lend(bytes.subarray(at, at + 200_000));
  }

  protected read(bytes: Buffer): void {
    this.#reader.receive(bytes);
  }

  #keep({ bytes, start, end }: Packet): void {
    this.packets.push(new Packet().read(Buffer.from(bytes.subarray(start, end)), 0, end - start));
  }

  #nextSystemId(): Buffer {
    const id = Buffer.alloc(32);
    writeLong(id, 0, Math.floor(this.#broker.clock.now()));
    id.write("ff000000a4bbc2988df9ffff7f0000010000c9b4", 8, "hex");
    id.writeInt32BE(++this.#sequence, 28);
    return id;
  }
}

export function systemIdOf({ bytes }: Packet): Buffer {
  return bytes.subarray(At.systemId, At.systemId + 32);
}

export function entriesOf(messages: Packet[]): Buffer {
  return Buffer.concat(
    messages.flatMap((one) => [one.bytes.subarray(At.correlation, At.correlation + 8), systemIdOf(one)]),
  );
}
