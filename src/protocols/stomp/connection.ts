// One STOMP client, from its first byte to its last: logs it in, and hands each frame to the part that it concerns.

import type { Clock, Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { Liveness } from "../../base/liveness.ts";
import type { Endpoint, Transport } from "../../base/transport.ts";
import type { Identity, Peer } from "../../security/authenticator.ts";
import { InDoubt, Session, type SessionRequest } from "../../session/session.ts";
import { failureEntry } from "../failure-entry.ts";
import { brokerStopping } from "../refusals.ts";
import type { ServiceContext } from "../service.ts";
import type { HeaderList } from "../text/header-list.ts";
import { MessageIds } from "../text/message-ids.ts";
import { Header } from "../text/standard-headers.ts";
import { type ConnectRequest, chooseVersion, readConnect, SHORTEST_BEAT_MS } from "./connect-request.ts";
import { awaiting, type StompContext } from "./context.ts";
import { type FrameHandler, FrameReader, MAX_HEAD_BYTES } from "./frame-reader.ts";
import { FrameWriter } from "./frame-writer.ts";
import { Receipts } from "./receipts.ts";
import { Sends, type SendsParts } from "./sends.ts";
import { Subscriptions } from "./subscriptions.ts";
import { type Command, DIALECTS, VERSIONS, type Version, violation } from "./syntax.ts";
import { Temporaries } from "./temporaries.ts";
import { Transactions } from "./transactions.ts";
import type { Waits } from "./waits.ts";

/** `Liveness` leaves gaps of up to half the time that it is given, so this keeps them to three quarters of a beat. */
const BEATS_PER_TIMEOUT = 1.5;
const MISSED_BEATS = 2;

export class StompConnection implements Endpoint, FrameHandler, StompContext {
  session!: Session;
  ids!: MessageIds;
  hasClientId = false;
  hasLeft = false;
  isClosed = false;
  readonly clock: Clock;
  readonly writer: FrameWriter;
  readonly waits: Waits;
  readonly #options: ServiceContext;
  readonly #peer: Peer;
  readonly #onEnded: Task;
  readonly #reader: FrameReader;
  readonly #receipts: Receipts;
  readonly #liveness: Liveness;
  /** Set once it has logged in. */
  #parts: (SendsParts & { readonly sends: Sends }) | undefined;
  #readOnceWritable: Task | undefined;
  /** The first frame that was refused after later ones had been read. */
  #lateRefusal: { readonly error: WaybillError; readonly receiptId: string | undefined } | undefined;
  #hasHungUp = false;

  constructor(options: ServiceContext, waits: Waits, transport: Transport, peer: Peer, onEnded: Task) {
    this.clock = options.clock;
    this.waits = waits;
    this.writer = new FrameWriter(transport, this.clock);
    this.writer.counts = options.wire;
    this.#options = options;
    this.#peer = peer;
    this.#onEnded = onEnded;
    this.#reader = new FrameReader(this, transport, this.clock);
    this.#receipts = new Receipts(this.writer);
    this.#liveness = new Liveness(this.clock);
  }

  receive(bytes: Buffer, length: number): void {
    this.#liveness.heard = true;
    this.writer.counts.bytesIn += length;
    this.#reader.receive(bytes, length);
  }

  drained(): void {
    this.writer.drained();
    this.onWritable();
  }

  inputEnded(): void {
    this.hasLeft = true;
    this.#parts?.subscriptions.stopHolding();
    this.#readOn();
    this.#reader.inputEnded();
  }

  /** Answers what the client has sent, and then sends it away. */
  shutDown(): void {
    this.#close("mark", brokerStopping());
  }

  /** Sends the client away at once, for when the store cannot answer. */
  cutOff(): void {
    this.#receipts.withdraw();
    this.shutDown();
    this.#finishEndings();
    this.writer.end();
  }

  onHead(command: Command, headers: HeaderList, bodyLength: number): boolean {
    const parts = this.#parts;
    this.writer.counts.framesIn++;
    const isConnect = command === "CONNECT" || command === "STOMP";
    if (parts === undefined) {
      if (!isConnect) throw violation(`A ${command} frame came before the login. Send CONNECT first.`);
      this.#connect(headers);
      return true;
    }
    const { sends, subscriptions, transactions } = parts;
    this.#receipts.onHead(headers);
    if (isConnect) throw violation("The client is connected already. Send CONNECT only once.");
    if (command === "SEND") return sends.onHead(headers, bodyLength);
    if (sends.mustAwaitVerdict(false)) return false;
    if (command === "SUBSCRIBE") return subscriptions.subscribe(headers);
    if (command === "UNSUBSCRIBE") return subscriptions.unsubscribe(headers);
    if (command === "ACK" || command === "NACK") {
      const transaction = transactions.at(headers, headers.find(Header.transaction));
      subscriptions.settle(command, headers, transaction, this.#receipts.isAsked);
    } else if (command === "BEGIN") transactions.begin(headers);
    else if (command !== "DISCONNECT") transactions.end(command, headers);
    else if (!subscriptions.leave()) return false;
    else {
      this.#receipts.onFrameDone();
      this.#close("mark", undefined);
    }
    return true;
  }

  onBody(bytes: Buffer, start: number, end: number): void {
    this.#parts!.sends.onBody(bytes, start, end);
  }

  onBodyEnd(): void {
    this.#parts!.sends.onBodyEnd();
  }

  onFrameDone(): void {
    this.#receipts.onFrameDone();
  }

  onIdle(): void {
    this.#receipts.sendWhenDurable(this.session);
    if (this.writer.isOverfull && !this.hasLeft) this.#readOnceWritable ??= this.hold();
  }

  onEnd(error?: WaybillError): void {
    this.#close("fail", error);
  }

  hold(): Task {
    return this.#reader.hold();
  }

  fail(error: WaybillError): void {
    this.#close("fail", error);
  }

  markFrame(): number {
    return this.#receipts.mark;
  }

  failEarlier(error: WaybillError, mark: number | undefined): void {
    if (this.#lateRefusal !== undefined || this.#hasHungUp) return;
    if (mark === undefined) this.#receipts.withdraw();
    this.#lateRefusal = { error, receiptId: mark === undefined ? undefined : this.#receipts.withdrawFrom(mark) };
    this.fail(error);
  }

  onWritable(): void {
    if (this.writer.blocked) return;
    this.#parts?.subscriptions.onWritable();
    if (!this.writer.isOverfull) this.#readOn();
  }

  #readOn(): void {
    this.#readOnceWritable?.();
    this.#readOnceWritable = undefined;
  }

  #connect(headers: HeaderList): void {
    const version = chooseVersion(headers);
    if (version === undefined) {
      const message = `The client speaks none of the STOMP versions ${VERSIONS.join(", ")}. Put one in accept-version.`;
      throw new WaybillError("NOT_SUPPORTED", message);
    }
    const request = readConnect(headers, version);
    const admitted = awaiting<Identity>(this, (user) => this.isClosed || this.#openSession(user, request, version));
    void this.#options.gate.logIn(this.#peer, request.credentials).then(admitted);
  }

  #openSession(user: Identity, request: ConnectRequest, version: Version): void {
    const { host, clientId } = request;
    const name = this.#options.uniqueName();
    const wanted: SessionRequest = {
      user,
      host,
      clientId: clientId ?? name,
      peer: this.#peer.address,
      rivals: clientId === undefined ? "allow" : "refuse-this",
      onReplaced: (error) => this.#onReplaced(error),
    };
    const opened = awaiting<Session>(this, (session) => {
      if (this.isClosed) return session.close();
      this.session = session;
      this.ids = new MessageIds(name);
      this.hasClientId = clientId !== undefined;
      const temporaries = new Temporaries(this);
      const transactions = new Transactions(this);
      const parts = { temporaries, transactions, subscriptions: new Subscriptions(this, temporaries) };
      this.#parts = { ...parts, sends: new Sends(this, parts) };
      this.#greet(name, request, version);
    });
    Session.open(this.#options, wanted, opened);
  }

  #greet(name: string, { clientBeatMs, brokerBeatMs }: ConnectRequest, version: Version): void {
    const reader = this.#reader;
    this.writer.frame("CONNECTED", {
      version,
      session: name,
      server: `Waybill/${this.#options.version}`,
      "heart-beat": version === "1.0" ? undefined : `${SHORTEST_BEAT_MS},${SHORTEST_BEAT_MS}`,
    });
    this.writer.dialect = DIALECTS[version];
    reader.dialect = DIALECTS[version];
    reader.maxHeadBytes = MAX_HEAD_BYTES;
    const silenceMs = MISSED_BEATS * clientBeatMs;
    const onSilence = (): void =>
      this.fail(new WaybillError("TIMEOUT", `The client was silent for ${silenceMs} ms. Send the heart-beats agreed.`));
    this.#liveness.watch(silenceMs, () => !reader.isHeld, onSilence);
    this.#liveness.beat(BEATS_PER_TIMEOUT * brokerBeatMs, this.writer);
    this.#options.logger.debug(this.#who, "A client connected.");
  }

  #onReplaced(error: WaybillError): void {
    if (error instanceof InDoubt) this.#receipts.withdraw();
    this.#close("mark", error);
    if (error instanceof InDoubt) this.#hangUp(error);
  }

  #close(unacknowledged: "mark" | "fail", error: WaybillError | undefined): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.#reader.stop();
    this.#liveness.stop();
    const { logger } = this.#options;
    if (error === undefined || error.code === "CLOSED") logger.debug(this.#who, "A client disconnected.");
    else logger.warn(failureEntry(this.#who, error.message), "A STOMP connection ended with an error.");
    const parts = this.#parts;
    if (parts === undefined) {
      this.#hangUp(error);
      return;
    }
    parts.sends.close();
    parts.transactions.rollBackAll(unacknowledged);
    parts.subscriptions.close(unacknowledged);
    this.session.close();
    // On a full disk the flush may never come.
    if (error?.code === "STORE_FULL" && !this.#receipts.areOwed) this.#hangUp(error);
    this.session.flush(() => {
      if (!this.#hasHungUp) this.#receipts.sendAll();
      this.#hangUp(error);
    });
  }

  #finishEndings(): void {
    if (this.#parts !== undefined) this.session.endings.finishNow();
  }

  #hangUp(cause: WaybillError | undefined): void {
    if (this.#hasHungUp) return;
    const { error, receiptId } = this.#lateRefusal ?? { error: cause, receiptId: this.#receipts.askedId };
    this.#hasHungUp = true;
    if (error !== undefined) {
      const { message, code, reason } = error;
      const headers = {
        message,
        code,
        reason: reason?.toString(),
        "receipt-id": receiptId,
        version: this.#parts === undefined ? VERSIONS.join(",") : undefined,
        "content-type": "text/plain;charset=utf-8",
        "content-length": String(Buffer.byteLength(message)),
      };
      this.writer.frame("ERROR", headers, message);
    }
    this.writer.end();
    // A broker that is stopping closes its store once all have gone.
    this.#finishEndings();
    this.#onEnded();
  }

  get #who(): Record<string, unknown> {
    return { peer: this.#peer.address, user: this.#parts && this.session.user.name };
  }
}
