// Hands each request of a logged-in client to the part that it concerns.

import { notAllowed, WaybillError } from "../../base/errors.ts";
import { limitCount } from "../refusals.ts";
import { Acknowledgements } from "./acknowledgements.ts";
import { Browsers } from "./browsers.ts";
import { ConsumerEvents } from "./consumer-events.ts";
import { Consumers } from "./consumers.ts";
import { awaiting, type OpenMqContext } from "./context.ts";
import { isTemporary, lengthRefusal } from "./conversion/names.ts";
import { ConnectionFlow } from "./flow.ts";
import { Producers } from "./producers.ts";
import type { Request } from "./request.ts";
import { Transactions } from "./transactions.ts";
import { PacketType } from "./wire/constants.ts";
import { writeLong } from "./wire/java-output.ts";
import type { Packet } from "./wire/packet.ts";
import { int } from "./wire/properties.ts";

export class Requests {
  static readonly #HANDLERS: Readonly<Record<number, (all: Requests, request: Request, packet: Packet) => void>> = {
    [PacketType.acknowledge]: (all, request, packet) => all.#acknowledgements.acknowledge(request, packet),
    [PacketType.redeliver]: (all, request, packet) => all.#acknowledgements.redeliver(request, packet),
    [PacketType.resumeFlow]: (all, request) => all.#consumers.resumeFlow(request),
    [PacketType.start]: (all, request) => all.#consumers.setRunning(request, true),
    [PacketType.stop]: (all, request) => all.#consumers.setRunning(request, false),
    [PacketType.createSession]: (all, request) => all.#consumers.createSession(request),
    [PacketType.destroySession]: (all, request) => all.#destroySession(request),
    [PacketType.addConsumer]: (all, request) => all.#consumers.add(request),
    [PacketType.deleteConsumer]: (all, request, packet) => all.#consumers.remove(request, packet),
    [PacketType.addProducer]: (all, request) => all.producers.add(request),
    [PacketType.deleteProducer]: (all, request) => all.#deleteProducer(request),
    [PacketType.createDestination]: (all, request) => all.#createDestination(request),
    [PacketType.destroyDestination]: (all, request) => all.#destroyDestination(request),
    [PacketType.verifyDestination]: (all, request) => all.#browsers.verify(request),
    [PacketType.browse]: (all, request) => all.#browsers.browse(request),
    [PacketType.deliver]: (all, request, packet) => all.#browsers.deliver(request, packet),
    [PacketType.startTransaction]: (all, request, packet) => all.#transactions.start(request, packet),
    [PacketType.endTransaction]: (all, request, packet) => all.#transactions.end(request, packet),
    [PacketType.prepareTransaction]: (all, request, packet) => all.#transactions.prepare(request, packet),
    [PacketType.commitTransaction]: (all, request, packet) => all.#transactions.commit(request, packet),
    [PacketType.rollbackTransaction]: (all, request, packet) => all.#transactions.rollBack(request, packet),
    [PacketType.recoverTransaction]: (all, request) => all.#transactions.recover(request),
    [PacketType.generateUid]: (all, request) => all.#generateUid(request),
    [PacketType.infoRequest]: (all, request) => all.#consumerEvents.onRequest(request),
    [PacketType.getLicense]: (_, request) => request.answer(),
  };

  readonly flow: ConnectionFlow;
  readonly producers: Producers;
  readonly #context: OpenMqContext;
  readonly #consumers: Consumers;
  readonly #consumerEvents: ConsumerEvents;
  readonly #browsers: Browsers;
  readonly #transactions: Transactions;
  readonly #acknowledgements: Acknowledgements;

  constructor(context: OpenMqContext, batch: number) {
    this.#context = context;
    this.flow = new ConnectionFlow(context.output, batch);
    this.#transactions = new Transactions(context);
    this.#consumers = new Consumers(context, this.flow);
    this.#consumerEvents = new ConsumerEvents(context);
    this.#browsers = new Browsers(context, this.flow);
    this.producers = new Producers(context, this.#transactions, this.#consumers.sessions);
    this.#acknowledgements = new Acknowledgements(context, this.#consumers, this.#transactions);
  }

  /** Makes ready for another Session, unless something that the client still has depends on this one. */
  leaveSession(): boolean {
    if (this.producers.byId.size > 0 || this.#consumers.byId.size > 0 || this.#transactions.haveWork) return false;
    this.#browsers.close();
    return true;
  }

  close(unacknowledged: "mark" | "fail"): void {
    this.flow.isStarted = false;
    this.producers.close();
    this.#consumerEvents.close();
    this.#browsers.close();
    this.#transactions.close(unacknowledged);
    this.#consumers.close(unacknowledged);
  }

  /** Throws a WaybillError to refuse the request. */
  handle(request: Request, packet: Packet): void {
    const handler = Requests.#HANDLERS[packet.type];
    if (handler === undefined)
      throw new WaybillError("NOT_SUPPORTED", `Packets of type ${packet.type} are not served. Do without them.`);
    handler(this, request, packet);
  }

  #deleteProducer(request: Request): void {
    this.producers.remove(request.id("JMQProducerID"));
    request.answer();
  }

  #destroySession(request: Request): void {
    const id = request.id("JMQSessionID");
    this.producers.close(id);
    this.#context.output.betweenMessages(() => {
      this.#consumers.destroySession(id);
      this.#transactions.onSessionClosed(id);
      request.answer();
    });
  }

  /** Any other destination is created, or refused, with the producer or consumer that follows. */
  #createDestination(request: Request): void {
    const { seat } = this.#context;
    const { name, kind } = request.destination();
    if (!isTemporary(name) || seat.owns(name)) {
      request.answer();
      return;
    }
    limitCount(seat.temporaryCount, "temporary destinations");
    const refusal = lengthRefusal(name);
    if (refusal !== undefined) throw refusal;
    seat.createTemporary(
      name,
      kind,
      awaiting(this.#context, (error) => request.conclude(error)),
    );
  }

  #destroyDestination(request: Request): void {
    const { name } = request.destination();
    if (!isTemporary(name)) throw notAllowed("A client may delete only its temporary destinations. Ask an operator.");
    this.#context.seat.deleteTemporary(name);
    request.answer();
  }

  #generateUid(request: Request): void {
    const uid = Buffer.alloc(8);
    writeLong(uid, 0, this.#context.nextId());
    request.answer({ JMQQuantity: int(1) }, uid);
  }
}
