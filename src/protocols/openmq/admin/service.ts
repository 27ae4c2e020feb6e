// Open MQ's admin service, for `imqcmd`. To that it looks like a broker with one queue for requests and one for replies,
// but no message passes through the router, so it answers even when the broker is paused or full.

import { EMPTY, KIB } from "../../../base/bytes.ts";
import type { Task } from "../../../base/clock.ts";
import { messageOf, notAllowed, WaybillError } from "../../../base/errors.ts";
import { Liveness } from "../../../base/liveness.ts";
import type { Endpoint, Transport } from "../../../base/transport.ts";
import type { Identity, Peer } from "../../../security/authenticator.ts";
import { ConnectionSet } from "../../connection-set.ts";
import { failureEntry } from "../../failure-entry.ts";
import type { StreamService } from "../../service.ts";
import { isTemporary } from "../conversion/names.ts";
import { Handshake, type OpenMqOptions } from "../handshake.ts";
import { PacketOutput } from "../output.ts";
import { OK, Request } from "../request.ts";
import { Flag, Item, isMessage, PacketType } from "../wire/constants.ts";
import type { Packet } from "../wire/packet.ts";
import { PacketReader } from "../wire/packet-reader.ts";
import { long } from "../wire/properties.ts";
import { ADMIN_QUEUE, type AdminReply, type AdminRequest } from "./messages.ts";

const LARGEST_PACKET_BYTES = 16 * KIB;
/** Of the one session, producer and consumer that `imqcmd` has. */
const ID = 1;
const IDS = { JMQSessionID: long(ID), JMQProducerID: long(ID), JMQConsumerID: long(ID) };
const ONLY_IMQCMD = "This service is only for imqcmd. Send messages through the jms service.";

export interface ImqcmdOptions extends OpenMqOptions {
  answer(request: AdminRequest, caller: { readonly user: string; readonly peer: string }): Promise<AdminReply>;
}

export class ImqcmdService extends ConnectionSet implements StreamService {
  readonly #options: ImqcmdOptions;

  constructor(options: ImqcmdOptions) {
    super();
    this.#options = options;
  }

  accept(transport: Transport, peer: Peer): Endpoint {
    return this.admit((onEnded) => new ImqcmdConnection(this.#options, transport, peer, onEnded));
  }
}

class ImqcmdConnection implements Endpoint {
  readonly #options: ImqcmdOptions;
  readonly #transport: Transport;
  readonly #peer: Peer;
  readonly #onEnded: Task;
  readonly #output: PacketOutput;
  readonly #liveness: Liveness;
  readonly #reader = new PacketReader({ onPacket: (packet) => this.#take(packet) }, LARGEST_PACKET_BYTES);
  #handshake: Handshake | undefined;
  #user: Identity | undefined;
  #isClosed = false;

  constructor(options: ImqcmdOptions, transport: Transport, peer: Peer, onEnded: Task) {
    this.#options = options;
    this.#transport = transport;
    this.#peer = peer;
    this.#onEnded = onEnded;
    this.#output = new PacketOutput(transport, options.clock);
    this.#liveness = new Liveness(options.clock);
  }

  receive(bytes: Buffer, length: number): void {
    if (this.#isClosed) return;
    this.#liveness.heard = true;
    try {
      this.#reader.receive(bytes, length);
    } catch (error) {
      if (!(error instanceof WaybillError)) throw error;
      this.#close(error);
    }
  }

  drained(): void {
    this.#output.drained();
  }

  inputEnded(): void {
    this.#close();
  }

  shutDown(): void {
    this.#close();
  }

  cutOff(): void {
    this.#close();
  }

  #take(packet: Packet): void {
    const { type } = packet;
    const request = new Request(packet, this.#output);
    if (this.#output.isOverfull) throw new WaybillError("LIMIT_EXCEEDED", "The client reads no answers. Check it.");
    if (type === PacketType.goodbye) {
      request.answer();
      this.#close();
    } else if (this.#user === undefined) this.#greet(request, packet);
    else if (isMessage(type)) this.#command(packet, this.#user);
    else {
      const name = request.properties.text("JMQDestination") ?? ADMIN_QUEUE;
      if (name === ADMIN_QUEUE || (isTemporary(name) && type !== PacketType.addProducer)) request.answer(IDS);
      else request.refuse(notAllowed(ONLY_IMQCMD));
    }
  }

  #greet(request: Request, packet: Packet): void {
    const handshake = this.#handshake;
    if (packet.type !== (handshake === undefined ? PacketType.hello : PacketType.authenticate)) {
      throw new WaybillError("PROTOCOL_VIOLATION", "A packet came before the login. Say hello and log in first.");
    }
    if (handshake === undefined) {
      this.#handshake = new Handshake(this.#options, request, this.#output, ID);
      return;
    }
    this.#await(handshake.logIn(this.#peer, packet.body), (user) => {
      request.conclude(user);
      if (user instanceof WaybillError) return this.#close(user);
      this.#user = user;
      // `imqcmd` pings while it waits for its user to confirm.
      this.#liveness.watch(
        this.#options.idleTimeoutMs,
        () => !this.#reader.isHeld,
        () => this.#close(),
      );
    });
  }

  #command(packet: Packet, user: Identity): void {
    // Asked each time, as the user may have lost the right since the login.
    const rights = this.#options.gate.rightsOf(user);
    if (rights instanceof WaybillError) throw rights;
    if (packet.text(Item.destination) !== ADMIN_QUEUE) throw notAllowed(ONLY_IMQCMD);
    if (packet.wantsReply)
      this.#output.control({ type: PacketType.sendReply, correlation: packet.correlation, properties: OK });
    const replyTo = packet.text(Item.replyTo);
    const request = { properties: packet.properties(), body: Buffer.from(packet.body) };
    this.#await(
      this.#options.answer(request, { user: user.name, peer: this.#peer.address }),
      ({ properties, body }) => {
        const out = this.#output.next();
        out.begin(PacketType.objectMessage, Flag.queue, ID);
        out.textItem(Item.destination, replyTo);
        out.properties(Object.entries(properties));
        out.end(body.length);
        out.append(body);
        this.#output.added();
      },
    );
  }

  /** Reads nothing meanwhile, so one connection has one thing under way. */
  #await<Result>(work: Promise<Result>, then: (result: Result) => void): void {
    this.#reader.isHeld = true;
    this.#transport.pause();
    work.then(
      (result) => {
        if (!this.#isClosed) then(result);
        if (this.#isClosed) return;
        this.#reader.isHeld = false;
        this.#transport.resume();
        this.receive(EMPTY, 0);
      },
      (error) => this.#close(error),
    );
  }

  #close(error?: unknown): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#reader.isHeld = true;
    this.#liveness.stop();
    if (error !== undefined) {
      const facts = failureEntry({ peer: this.#peer.address, user: this.#user?.name }, messageOf(error));
      this.#options.logger.warn(facts, "A connection of imqcmd ended with an error.");
    }
    this.#output.end();
    this.#onEnded();
  }
}
