// What a client says of the messages that it holds: consumed, dead, or to be delivered again.

import { WaybillError } from "../../base/errors.ts";
import type { Settlement } from "../../session/session.ts";
import { ACCEPT, FAIL, RELEASE } from "../settlements.ts";
import { AckMode, type JmsSession } from "./consumer.ts";
import type { Consumers } from "./consumers.ts";
import type { OpenMqContext } from "./context.ts";
import { systemIdAt } from "./conversion/from-amqp.ts";
import type { Request } from "./request.ts";
import type { Transactions } from "./transactions.ts";
import { ENTRY_BYTES, Item } from "./wire/constants.ts";
import { malformed, readLong } from "./wire/java-input.ts";
import type { Packet } from "./wire/packet.ts";

const AckType = { undeliverable: 1, dead: 2 } as const;
const DEAD_BY_EXPIRY = 1;
const ACCOUNTING_MODES = new Set<number>([AckMode.transacted, AckMode.auto, AckMode.client, AckMode.dupsOk]);
/** The broker's clock decides whether it has expired, and a client whose clock is ahead is not offered it again. */
const EXPIRED: Settlement = { kind: "return", failed: false, notHere: true };

export class Acknowledgements {
  readonly #context: OpenMqContext;
  readonly #consumers: Consumers;
  readonly #transactions: Transactions;

  constructor(context: OpenMqContext, consumers: Consumers, transactions: Transactions) {
    this.#context = context;
    this.#consumers = consumers;
    this.#transactions = transactions;
  }

  acknowledge(request: Request, packet: Packet): void {
    const { bytes, end } = packet;
    const how = settlementOf(request);
    const transactionId = how.kind === "return" ? 0 : packet.number(Item.transactionId);
    const transaction = transactionId === 0 ? undefined : this.#transactions.join(transactionId).transaction;
    // It asks only whether the transaction still holds them, which its commit will tell.
    const start = request.properties.isTrue("JMQValidate") ? end : firstEntryOf(packet);
    let mustBeStored = false;
    let wasLate = false;
    let session: JmsSession | undefined;
    for (let at = start; at < end; at += ENTRY_BYTES) {
      const consumer = this.#consumers.byId.get(readLong(bytes, at));
      const systemId = systemIdAt(bytes, at + 8);
      if (consumer?.holds(systemId)) {
        session = consumer.options.session;
        mustBeStored ||= consumer.hasPersistent && !consumer.options.isPrivate;
        if (!consumer.settle(systemId, how, transaction)) wasLate = true;
      } else if (how === ACCEPT) wasLate = true;
    }
    if (how === ACCEPT) releaseUnseen(session);
    if (wasLate) {
      const message = "A message was acknowledged after the broker had taken it back. Expect it again.";
      const error = new WaybillError("NOT_ACKNOWLEDGED", message);
      transaction?.fail(error);
      request.refuse(error);
    } else if (mustBeStored && transaction === undefined && packet.wantsReply) {
      this.#context.seat.session.flush(() => request.answer());
    } else request.answer();
  }

  /** Those that were acknowledged in a transaction are not held any more. Its rollback, which follows, returns them. */
  redeliver(request: Request, packet: Packet): void {
    const { bytes, end } = packet;
    const how = request.properties.isTrue("JMQSetRedelivered") ? FAIL : RELEASE;
    const branch = this.#transactions.find(packet.number(Item.transactionId));
    const isRollingBack = branch !== undefined && (branch.xid === undefined || branch.isEnded);
    let session: JmsSession | undefined;
    for (let at = firstEntryOf(packet); at < end; at += ENTRY_BYTES) {
      const consumer = this.#consumers.byId.get(readLong(bytes, at));
      if (consumer === undefined) continue;
      session = consumer.options.session;
      if (isRollingBack && !session.awaitsRollback) branch.whenFinished(holdBack(session));
      const systemId = systemIdAt(bytes, at + 8);
      if (consumer.holds(systemId)) consumer.settle(systemId, how);
    }
    if (how === FAIL) releaseUnseen(session);
    request.answer();
  }
}

/** In these modes an acknowledgement, or a recovery, leaves nothing that the client has seen unaccounted for. */
function releaseUnseen(session: JmsSession | undefined): void {
  if (session === undefined || !ACCOUNTING_MODES.has(session.ackMode)) return;
  for (const consumer of session.consumers) consumer.releaseKept();
}

/** Returns what lets its session go on. */
function holdBack(session: JmsSession): () => void {
  session.awaitsRollback = true;
  return () => {
    session.awaitsRollback = false;
    for (const consumer of session.consumers) consumer.resume();
  };
}

function firstEntryOf(packet: Packet): number {
  if (packet.bodyBytes % ENTRY_BYTES !== 0) throw malformed("a list of messages ends in the middle of one");
  return packet.bodyStart;
}

function settlementOf(request: Request): Settlement {
  const type = request.id("JMQAckType");
  if (type !== AckType.dead) return type === AckType.undeliverable ? FAIL : ACCEPT;
  if (request.id("JMQDeadReason") === DEAD_BY_EXPIRY) return EXPIRED;
  return { kind: "reject", reason: request.properties.text("JMS_SUN_DMQ_UNDELIVERED_COMMENT") };
}
