// One logged-in connection to Open MQ, with one session. It does one thing at a time, and reads only when asked to,
// so a backlog waits in Open MQ and not here.

import type { Socket } from "node:net";
import { MIB } from "../../../base/bytes.ts";
import { messageOf, WaybillError } from "../../../base/errors.ts";
import { Fifo } from "../../../base/fifo.ts";
import { isLoopback } from "../../../base/host-and-port.ts";
import { printable, quote } from "../../../base/text.ts";
import { Flag, isMessage, PacketType, PROTOCOL_LEVEL, Status } from "../../../protocols/openmq/wire/constants.ts";
import { loginBody } from "../../../protocols/openmq/wire/login.ts";
import { Packet } from "../../../protocols/openmq/wire/packet.ts";
import { PacketReader } from "../../../protocols/openmq/wire/packet-reader.ts";
import { PacketWriter } from "../../../protocols/openmq/wire/packet-writer.ts";
import { int, long, type Properties, type PropertyValues } from "../../../protocols/openmq/wire/properties.ts";
import { digestAnswer, openMqHash } from "../../../security/openmq-digest.ts";
import { dialAdminService, REVEAL, type Source } from "./address.ts";

/** Open MQ reads a whole destination from its store before it first answers about it. */
export const ANSWER_MS = 300_000;
const LARGEST_PACKET_BYTES = 1024 * MIB;
const CLIENT_ACKNOWLEDGE = 2;
export const RUN_AGAIN = "Run the import again, which goes on where this one stopped.";

export class SourceConnection {
  readonly out = new PacketWriter();
  #session: PropertyValues = {};
  readonly #socket: Socket;
  readonly #messages = new Fifo<Packet>();
  readonly #replies = new Fifo<Packet>();
  readonly #reader = new PacketReader({ onPacket: (packet) => this.#take(packet) }, LARGEST_PACKET_BYTES);
  #correlation = 0;
  #failure: WaybillError | undefined;
  #wake = (): void => {};

  private constructor(socket: Socket) {
    this.#socket = socket;
    const fail = (why: string): void => {
      this.#failure ??= new WaybillError("CONNECTION_LOST", `The connection to Open MQ was lost: ${why}. ${RUN_AGAIN}`);
      this.#wake();
    };
    socket.on("readable", () => this.#wake());
    socket.on("error", (error) => fail(printable(messageOf(error))));
    socket.on("close", () => fail("it was closed"));
  }

  static async open(source: Source, identity?: PropertyValues, mode = CLIENT_ACKNOWLEDGE): Promise<SourceConnection> {
    const connection = new SourceConnection(await dialAdminService(source));
    try {
      await connection.#logIn(source);
      if (identity) await connection.request(PacketType.setClientId, identity);
      const session = await connection.request(PacketType.createSession, { JMQAckMode: int(mode) });
      connection.#session = { JMQAckMode: int(mode), JMQSessionID: long(session.long("JMQSessionID") ?? 0) };
      connection.tell(PacketType.start, {});
      return connection;
    } catch (error) {
      connection.#socket.destroy();
      throw error;
    }
  }

  /** Rejects with REFUSED unless the reply says that it went well. */
  async request(type: number, properties: PropertyValues, body?: Uint8Array): Promise<Properties> {
    const correlation = ++this.#correlation;
    this.out.control({
      type,
      correlation,
      flags: Flag.wantsReply,
      properties: { ...this.#session, ...properties },
      body,
    });
    this.flush();
    const reply = (await this.#reply(type + 1)).properties();
    const status = reply.number("JMQStatus");
    if (status === Status.ok) return reply;
    throw new WaybillError(
      "REFUSED",
      `Open MQ answered ${status}: ${printable(reply.text("JMQReason") ?? "no reason")}.`,
    );
  }

  tell(type: number, properties: PropertyValues): void {
    this.out.control({ type, properties });
    this.flush();
  }

  flush(): void {
    this.#socket.write(this.out.take());
  }

  /** Resolves to its id. */
  async addConsumer(properties: PropertyValues, credit: number): Promise<bigint> {
    const usual = { JMQNoLocal: false, JMQReconnect: false, JMQSize: int(credit) };
    return (await this.request(PacketType.addConsumer, { ...usual, ...properties })).long("JMQConsumerID") ?? 0n;
  }

  /** Undefined if no byte came for that long. */
  async message(patienceMs: number): Promise<Packet | undefined> {
    while (this.#messages.size === 0) if (!(await this.#read(patienceMs))) return undefined;
    return this.#messages.shift();
  }

  /** Once Open MQ has answered, the client id is free and what was not acknowledged is back in its place. */
  async close(): Promise<void> {
    if (this.#failure === undefined) await this.request(PacketType.goodbye, { JMQBlock: true }).catch(() => {});
    this.#socket.destroy();
  }

  async #logIn({ user, password, isTls, mayRevealPassword }: Source): Promise<void> {
    const hello = {
      JMQProtocolLevel: int(PROTOCOL_LEVEL),
      JMQUserAgent: "waybill import",
      JMQRBufferSize: int(10_000),
    };
    await this.request(PacketType.hello, hello);
    const challenge = await this.#reply(PacketType.authenticateRequest);
    const isDigest = challenge.properties().text("JMQAuthType") === "digest";
    if (!isDigest && !isTls && !mayRevealPassword && !isLoopback(this.#socket.remoteAddress ?? "")) {
      const remedy = `End the URL of --from in /ssladmin for TLS, or in ${REVEAL}.`;
      throw new WaybillError("NOT_ALLOWED", `The password was not sent, as anyone between could read it. ${remedy}`);
    }
    const credential = isDigest
      ? digestAnswer(openMqHash(user, password), challenge.body.toString())
      : Buffer.from(password).toString("base64");
    const login = loginBody({ user, credential });
    await this.request(PacketType.authenticate, { JMQAuthType: isDigest ? "digest" : "basic" }, login).catch(
      (cause) => {
        if (cause.code !== "REFUSED") throw cause;
        const remedy = "Check the password, and that the user may use imqcmd.";
        throw new WaybillError("LOGIN_REFUSED", `Open MQ refused the login of ${quote(user)}. ${remedy}`, { cause });
      },
    );
  }

  async #reply(type: number): Promise<Packet> {
    for (;;) {
      while (this.#replies.size > 0) {
        const packet = this.#replies.shift()!;
        if (packet.type === type) return packet;
      }
      if (!(await this.#read(ANSWER_MS))) throw this.giveUp();
    }
  }

  giveUp(): WaybillError {
    this.#failure = new WaybillError("TIMEOUT", `Open MQ has not answered for ${ANSWER_MS / 1000} s. ${RUN_AGAIN}`);
    return this.#failure;
  }

  /** False if nothing came in time. */
  async #read(patienceMs: number): Promise<boolean> {
    for (;;) {
      const bytes: Buffer | null = this.#socket.read();
      if (bytes !== null) {
        this.#reader.receive(bytes);
        return true;
      }
      if (this.#failure) throw this.#failure;
      let timer: NodeJS.Timeout | undefined;
      const isWoken = await new Promise<boolean>((resolve) => {
        this.#wake = () => resolve(true);
        timer = setTimeout(resolve, patienceMs, false);
      });
      clearTimeout(timer);
      if (!isWoken) return false;
    }
  }

  #take(borrowed: Packet): void {
    const bytes = Buffer.from(borrowed.bytes.subarray(borrowed.start, borrowed.end));
    const packet = new Packet().read(bytes, 0, bytes.length);
    if (packet.type === PacketType.ping) {
      if (packet.wantsReply) this.tell(PacketType.ping + 1, { JMQStatus: int(Status.ok) });
      return;
    }
    (isMessage(packet.type) ? this.#messages : this.#replies).push(packet);
    if (isMessage(packet.type) && packet.has(Flag.connectionPaused)) this.tell(PacketType.resumeFlow, {});
  }
}
