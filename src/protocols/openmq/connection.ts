// One Open MQ client, from its first byte to its last: logs it in, gives it its client id, and sends it away.

import { EMPTY, KIB, MIB } from "../../base/bytes.ts";
import type { Clock, Task, Timer } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { Liveness } from "../../base/liveness.ts";
import type { Endpoint, Transport } from "../../base/transport.ts";
import type { Identity, Peer } from "../../security/authenticator.ts";
import type { ServiceCounts } from "../counts.ts";
import { failureEntry } from "../failure-entry.ts";
import { brokerStopping } from "../refusals.ts";
import { claimOf, isSameClaim } from "./client-id.ts";
import { awaiting, type OpenMqContext } from "./context.ts";
import { Handshake, type OpenMqOptions } from "./handshake.ts";
import { PacketOutput } from "./output.ts";
import { Request } from "./request.ts";
import { Requests } from "./requests.ts";
import { type Claim, type Occupant, Seat } from "./seat.ts";
import { Flag, isMessage, PacketType, Status } from "./wire/constants.ts";
import type { Packet } from "./wire/packet.ts";
import { MAX_PACKET_HEAD_BYTES, type PacketHandler, PacketReader } from "./wire/packet-reader.ts";
import { int } from "./wire/properties.ts";

const MOST_BYTES_BEFORE_LOGIN = 16 * KIB;
/** Room to acknowledge 400,000 messages at once, however small messages must be. */
const LEAST_PACKET_LIMIT = 16 * MIB;
/** Under TLS, a client that finds the connection closed reports that in place of the refused login. */
const REFUSAL_LINGER_MS = 1000;
const GoodbyeReason = { shutdown: 1, killed: 3 } as const;

export class OpenMqConnection implements Endpoint, PacketHandler, OpenMqContext, Occupant {
  seat!: Seat;
  isClosed = false;
  isReconnected = false;
  readonly id: number;
  readonly clock: Clock;
  readonly output: PacketOutput;
  readonly counts: ServiceCounts;
  readonly #options: OpenMqOptions;
  readonly #transport: Transport;
  readonly #peer: Peer;
  readonly #lingering: Set<Seat>;
  readonly #onEnded: Task;
  readonly #reader = new PacketReader(this, MOST_BYTES_BEFORE_LOGIN);
  readonly #liveness: Liveness;
  #handshake: Handshake | undefined;
  /** Set once it has logged in. */
  #requests: Requests | undefined;
  #lastId: number;
  #holds = 0;
  #isReading = false;
  #isPaused = false;
  #hasLeft = false;
  #hasTriedLogin = false;
  #readOnceWritable: Task | undefined;
  #refusalTimer: Timer | undefined;

  constructor(options: OpenMqOptions, transport: Transport, peer: Peer, lingering: Set<Seat>, onEnded: Task) {
    this.id = 1 + Number.parseInt(options.uniqueName().slice(0, 13), 16);
    this.clock = options.clock;
    this.output = new PacketOutput(transport, this.clock);
    this.counts = options.wire;
    this.output.counts = this.counts;
    this.#options = options;
    this.#transport = transport;
    this.#peer = peer;
    this.#lingering = lingering;
    this.#onEnded = onEnded;
    this.#liveness = new Liveness(this.clock);
    this.#lastId = this.id;
  }

  receive(bytes: Buffer, length: number): void {
    if (this.isClosed) return;
    this.#liveness.heard = true;
    this.output.counts.bytesIn += length;
    this.#isReading = true;
    try {
      this.#reader.receive(bytes, length);
    } catch (error) {
      if (!(error instanceof WaybillError)) throw error;
      this.fail(error);
    }
    this.#isReading = false;
    if (this.isClosed) return;
    if (this.output.isOverfull && !this.#hasLeft) this.#readOnceWritable ??= this.hold();
    if (this.#hasLeft && this.#holds === 0) this.#close("fail", undefined, true);
    else if (this.#isPaused !== this.#holds > 0) {
      this.#isPaused = !this.#isPaused;
      this.#transport[this.#isPaused ? "pause" : "resume"]();
    }
  }

  drained(): void {
    this.output.drained();
    if (this.output.blocked) return;
    this.#requests?.flow.wake();
    if (!this.output.isOverfull) this.#readOn();
  }

  /** What the client sent is still read, but it is given nothing more. */
  inputEnded(): void {
    this.#hasLeft = true;
    if (this.#requests !== undefined) this.#requests.flow.isStarted = false;
    this.#readOn();
    if (!this.#isReading) this.receive(EMPTY, 0);
  }

  /** Answers what the client has sent, and then sends it away. */
  shutDown(): void {
    this.#close("mark", brokerStopping());
  }

  /** Sends the client away at once, for when the store cannot answer. */
  cutOff(): void {
    this.shutDown();
    this.#finishEndings();
    this.output.end();
  }

  onReplaced(error: WaybillError): void {
    this.#close("mark", error, error.code === "CONNECTION_LOST");
    this.#finishEndings();
    // What the client is waiting for may never be known.
    this.#hangUp(error);
  }

  nextId(): number {
    return ++this.#lastId;
  }

  hold(): Task {
    this.#holds++;
    this.#reader.isHeld = true;
    return () => {
      if (--this.#holds > 0 || this.isClosed) return;
      this.#reader.isHeld = false;
      // Not at once, since whatever has called may be in the middle of something that a packet would disturb.
      if (!this.#isReading) this.clock.defer(() => this.receive(EMPTY, 0));
    };
  }

  fail(error: WaybillError): void {
    this.#close(error.code === "DELETED" ? "mark" : "fail", error, error.code === "TIMEOUT");
  }

  warn(error: WaybillError): void {
    this.#options.logger.warn(
      { event: "client.refused", ...this.#who(), reason: error.message },
      "An Open MQ client was refused.",
    );
  }

  takesInPieces(head: Packet): boolean {
    return this.#requests !== undefined && isMessage(head.type) && this.#requests.producers.takesInPieces(head);
  }

  onBody(bytes: Buffer, start: number, end: number, isLast: boolean): void {
    this.#requests!.producers.onBody(bytes, start, end, isLast);
  }

  onPacket(packet: Packet): void {
    const { type } = packet;
    this.output.counts.framesIn++;
    if (this.#requests !== undefined && isMessage(type)) {
      this.#requests.producers.send(packet);
      return;
    }
    if (type === PacketType.ping + 1) return;
    const request = new Request(packet, this.output);
    if (type === PacketType.ping) request.answer();
    else if (type === PacketType.goodbye) this.#close("mark", undefined, false, request);
    else if (this.#requests === undefined) this.#greet(request, packet);
    else {
      try {
        if (type === PacketType.setClientId) this.#setClientId(request);
        else this.#requests.handle(request, packet);
      } catch (error) {
        if (!(error instanceof WaybillError) || error.code === "PROTOCOL_VIOLATION") throw error;
        request.refuse(error);
      }
    }
  }

  #greet(request: Request, packet: Packet): void {
    const handshake = this.#handshake;
    if (packet.type !== (handshake === undefined ? PacketType.hello : PacketType.authenticate)) {
      const message = `A packet of type ${packet.type} came before the login. Say hello and log in first.`;
      throw new WaybillError("PROTOCOL_VIOLATION", message);
    }
    if (handshake === undefined) {
      this.#handshake = new Handshake(this.#options, request, this.output, this.id);
      return;
    }
    this.#hasTriedLogin = true;
    const refuse = (error: WaybillError): void => {
      request.refuse(error);
      this.hold();
      this.#refusalTimer = this.clock.after(REFUSAL_LINGER_MS, () => this.fail(error));
    };
    const seated = awaiting<Seat>(this, (seat) => {
      if (seat instanceof WaybillError) refuse(seat);
      else if (this.#sit(seat)) this.#serve(request, handshake);
    });
    void handshake.logIn(this.#peer, packet.body).then((user) => {
      if (this.isClosed) return;
      if (user instanceof WaybillError) return refuse(user);
      this.isReconnected = handshake.earlierId !== 0;
      const earlier = Seat.reclaim(this.#options, user, handshake.earlierId);
      if (earlier === undefined) this.#openSeat(user, undefined, seated);
      else seated(earlier);
    });
  }

  #serve(login: Request, { batch }: Handshake): void {
    const { idleTimeoutMs, logger } = this.#options;
    this.#requests = new Requests(this, batch);
    this.#reader.maxPacketBytes = Math.max(LEAST_PACKET_LIMIT, this.seat.session.maxBodyBytes + MAX_PACKET_HEAD_BYTES);
    login.answer();
    const silence = `The client answered no ping for ${idleTimeoutMs} ms. Check it and the network.`;
    const onSilence = (): void => this.fail(new WaybillError("TIMEOUT", silence));
    this.#liveness.watch(idleTimeoutMs, () => this.#holds === 0 || this.#readOnceWritable !== undefined, onSilence);
    // A client that is being sent something sends no pings of its own, so it is asked whatever else goes out.
    const heartbeat = (): void => this.output.control({ type: PacketType.ping, flags: Flag.wantsReply });
    this.#liveness.beat(idleTimeoutMs, { active: false, blocked: false, heartbeat });
    logger.debug(this.#who(), "A client connected.");
  }

  #setClientId(request: Request): void {
    const earlier = this.seat;
    const { user } = earlier.session;
    const claim = claimOf(request, user.name);
    if (isSameClaim(claim, earlier.claim)) {
      request.answer();
    } else if (!this.#requests!.leaveSession()) {
      const message = "The client id cannot change while the connection is in use. Set it first.";
      request.refuse(new WaybillError("REFUSED", message), Status.badRequest);
    } else {
      const seated = awaiting<Seat>(this, (seat) => {
        if (seat instanceof WaybillError) return request.refuse(seat);
        if (!this.#sit(seat)) return;
        earlier.vacate(false, this.#lingering);
        request.answer();
      });
      this.#openSeat(user, claim, seated);
    }
  }

  #openSeat(user: Identity, claim: Claim | undefined, reply: (seat: Seat | WaybillError) => void): void {
    Seat.open(this.#options, user, this.#peer.address, claim, reply);
  }

  /** False if the connection has ended while it waited. */
  #sit(seat: Seat): boolean {
    if (this.isClosed) seat.close();
    else {
      seat.occupy(this);
      this.seat = seat;
    }
    return !this.isClosed;
  }

  #readOn(): void {
    this.#readOnceWritable?.();
    this.#readOnceWritable = undefined;
  }

  #close(unacknowledged: "mark" | "fail", error: WaybillError | undefined, isLost = false, goodbye?: Request): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.#reader.isHeld = true;
    this.#liveness.stop();
    this.#refusalTimer?.cancel();
    const { logger } = this.#options;
    const problem = error ?? (this.#hasTriedLogin ? undefined : this.#handshake?.flaw);
    if (problem === undefined || problem.code === "CLOSED") logger.debug(this.#who(), "A client disconnected.");
    else logger.warn(failureEntry(this.#who(), problem.message), "An Open MQ connection ended with an error.");
    const finish = (): void => {
      goodbye?.answer();
      this.#hangUp(error);
    };
    if (this.#requests === undefined) {
      finish();
      return;
    }
    const { seat } = this;
    this.#requests.close(unacknowledged);
    seat.vacate(isLost && this.#handshake!.willReconnect, this.#lingering);
    seat.session.flush(finish);
  }

  #finishEndings(): void {
    if (this.#requests !== undefined) this.seat.session.endings.finishNow();
  }

  #hangUp(error: WaybillError | undefined): void {
    if (error !== undefined && this.#requests !== undefined) {
      const reason = error.code === "CLOSED" ? GoodbyeReason.shutdown : GoodbyeReason.killed;
      const properties = { JMQExit: false, JMQGoodbyeReason: int(reason), JMQGoodbyeReasonString: error.message };
      this.output.control({ type: PacketType.goodbye, properties });
    }
    this.output.end();
    this.#onEnded();
  }

  #who(): Record<string, unknown> {
    return { peer: this.#peer.address, user: this.#requests && this.seat.session.user.name };
  }
}
