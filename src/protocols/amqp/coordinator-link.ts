// A link on which a client declares, prepares, commits and rolls back transactions.

import { oneOf } from "../../amqp/composite.ts";
import { Condition, malformed, ProtocolError } from "../../amqp/conditions.ts";
import { Descriptor } from "../../amqp/descriptors.ts";
import { LONGEST_XID } from "../../amqp/extensions.ts";
import type { Ending } from "../../amqp/link.ts";
import {
  ACCEPTED,
  type AmqpError,
  type DeliveryState,
  decide,
  declare,
  discharge,
  prepare,
  recover,
} from "../../amqp/performatives.ts";
import { Reader } from "../../amqp/reader.ts";
import type { Receiver, ReceiverHandler } from "../../amqp/receiver.ts";
import { ByteBuffer } from "../../base/byte-buffer.ts";
import { KIB } from "../../base/bytes.ts";
import { WaybillError } from "../../base/errors.ts";
import { Envelope } from "../../message/envelope.ts";
import type { Reply, Series } from "../../session/session.ts";
import { notSupported, toAmqpError } from "./errors.ts";
import type { LinkContext } from "./link-context.ts";
import { endSeries, historyProperties, withSeries } from "./numbered-link.ts";
import type { OpenTransaction } from "./open-transactions.ts";

const CREDIT = 1000;
const LARGEST_COMMAND = 16 * KIB;
/** So that an answer fits a frame, however long its xids are. */
const XIDS_PER_ANSWER = 16;
const CAPABILITIES = ["amqp:local-transactions", "amqp:multi-txns-per-ssn", "amqp:multi-ssns-per-txn"];

const commands = oneOf(declare, discharge, prepare, decide, recover);
const envelope = new Envelope();
const reader = new Reader();

type Answer = (result: DeliveryState | WaybillError) => void;

export class CoordinatorLink implements ReceiverHandler {
  readonly #context: LinkContext;
  readonly #link: Receiver;
  readonly #command = new ByteBuffer();
  #series: Series | undefined;

  constructor(context: LinkContext, link: Receiver) {
    this.#context = context;
    this.#link = link;
  }

  open(): void {
    const link = this.#link;
    withSeries(this.#context, link, (series) => {
      const target = { kind: "coordinator", capabilities: CAPABILITIES } as const;
      this.#series = series;
      link.attach({ source: link.remote!.source, target, properties: historyProperties(series) }, this);
      link.grant(CREDIT);
    });
  }

  onPayload(bytes: Buffer, start: number, end: number, more: boolean): void {
    const link = this.#link;
    const { deliveryId, presettled } = link;
    this.#command.append(bytes, start, end);
    if (this.#command.length > LARGEST_COMMAND) {
      const message = `A transaction command may have ${LARGEST_COMMAND} bytes. Send messages on another link.`;
      this.#context.refuse(link, new WaybillError("MESSAGE_TOO_LARGE", message));
    } else if (!more) {
      this.#obey((result) => this.#answer(deliveryId, presettled, result));
      this.onAborted();
    }
  }

  onAborted(): void {
    this.#command.release();
    if (this.#link.credit <= CREDIT / 2) this.#link.grant(CREDIT);
  }

  onDetached(ending: Ending): void {
    endSeries(this.#context, this.#series, ending.orderly);
    this.#command.release();
    this.#context.transactions.rollBackAllOf(this, this.#context.stopping);
  }

  #obey(answer: Answer): void {
    const { session, transactions } = this.#context;
    const command = this.#read();
    if (command instanceof WaybillError) {
      answer(command);
    } else if (command.kind === "discharge") {
      this.#discharge(command.transactionId, command.fail ?? false, answer);
      if (!command.fail) this.#series?.advance();
    } else if (command.kind === "prepare") {
      this.#prepare(command.transactionId, command.xid, answer);
    } else if (command.kind === "decide") {
      session.decide(command.xid, command.commit, (error) => answer(error ?? ACCEPTED));
    } else if (command.kind === "recover") {
      const isLater = (xid: string): boolean => xid > (command.after ?? "");
      session.recover((all) => {
        if (all instanceof WaybillError) answer(all);
        else answer({ kind: "recovered", xids: all.filter(isLater).sort().slice(0, XIDS_PER_ANSWER) });
      });
    } else if (command.globalId !== undefined) {
      answer(notSupported("distributed transactions over standard AMQP", "Declare a local one"));
    } else {
      const declared = transactions.add(session.begin(), this);
      answer(declared instanceof WaybillError ? declared : { kind: "declared", transactionId: declared.id });
    }
  }

  #read(): ReturnType<typeof commands.read> | WaybillError {
    const { bytes, length } = this.#command;
    try {
      reader.reset(bytes, envelope.read(bytes, 0, length).bodyStart, length);
      if (reader.descriptor() !== Descriptor["amqp-value"]) throw malformed("a transaction command must be a value");
      return commands.read(reader);
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      return new WaybillError("MESSAGE_INVALID", error.message);
    }
  }

  #discharge(id: Uint8Array, fail: boolean, answer: Answer): void {
    const { transactions } = this.#context;
    const transaction = transactions.find(id);
    if (transaction instanceof WaybillError) {
      answer(transaction);
    } else if (fail) {
      transactions.rollBack(transaction);
      answer(ACCEPTED);
    } else {
      transaction.work.commit(this.#conclude(transaction, answer), this.#series);
      // With another transaction open, the client may be waiting for the outcome of a send.
      if (transactions.isEmpty && !this.#link.presettled) this.#link.channel.wire.output.expectAnswer();
    }
  }

  #prepare(id: Uint8Array, xid: string, answer: Answer): void {
    const transaction = this.#context.transactions.find(id);
    if (transaction instanceof WaybillError) {
      answer(transaction);
      return;
    }
    if (xid === "" || xid.length > LONGEST_XID) {
      transaction.work.fail(
        new WaybillError("USAGE", `The transaction was rolled back. Give it an xid of 1 to ${LONGEST_XID} characters.`),
      );
    }
    transaction.work.prepare(xid, this.#conclude(transaction, answer));
  }

  /** Takes the transaction off the connection, and returns what hears of its outcome. */
  #conclude(transaction: OpenTransaction, answer: Answer): Reply<undefined> {
    this.#context.transactions.remove(transaction);
    return (error) => {
      answer(error ?? ACCEPTED);
      transaction.tell(error === undefined);
    };
  }

  #answer(deliveryId: number, presettled: boolean, result: DeliveryState | WaybillError): void {
    const link = this.#link;
    if (!(result instanceof WaybillError)) {
      if (!presettled) link.settle(deliveryId, result);
    } else if (!presettled && link.remote!.source?.outcomes?.includes("amqp:rejected:list")) {
      link.settle(deliveryId, { kind: "rejected", error: rejectionFor(this.#context.product, result) });
    } else {
      this.#context.refuse(link, result);
    }
  }
}

/** Qpid JMS reports a commit as in doubt if it is rejected with the condition for a rollback, and else as rolled back. */
function rejectionFor(product: string | undefined, error: WaybillError): AmqpError {
  const standard = toAmqpError(error);
  const isMisread = product === "QpidJMS" && standard.condition === Condition.transactionRollback;
  return isMisread ? { ...standard, condition: Condition.preconditionFailed } : standard;
}
