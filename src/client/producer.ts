// A link of its own to one destination.

import type { Value } from "../amqp/values.ts";
import type { WaybillError } from "../base/errors.ts";
import { check } from "./checks.ts";
import type { Destination } from "./destination.ts";
import { closed } from "./failures.ts";
import type { MessageOutbox } from "./message-outbox.ts";
import type { OutgoingMessage } from "./message-types.ts";
import { abortSignal } from "./options.ts";
import type { SessionState } from "./session-state.ts";
import type { SharedOutboxes } from "./shared-outboxes.ts";
import type { Transaction } from "./transaction.ts";
import { ignore } from "./waiting.ts";

export interface SendOptions {
  /** Makes the call reject with ABORTED. A message that has not left yet is withdrawn. */
  readonly signal?: AbortSignal | undefined;
}

export interface Producer extends AsyncDisposable {
  /** Resolves with the message's id once the broker has confirmed it. Sends that overlap keep their order. */
  send(message: OutgoingMessage, options?: SendOptions): Promise<string>;
  /** Resolves when the connection has room for more unconfirmed sends. */
  ready(): Promise<void>;
  /** Waits for unconfirmed sends first. */
  close(): Promise<void>;
}

const SEND_RULES = { signal: abortSignal };

export function producerOn(outbox: MessageOutbox, session: SessionState): Producer {
  let isClosed = false;
  const find = (): MessageOutbox => {
    if (isClosed) throw closed("producer");
    return outbox;
  };
  const close = async (): Promise<void> => {
    isClosed = true;
    await outbox.close(closed("producer"));
    session.outboxes.delete(outbox);
  };
  return {
    send: (message, options) => sendIn(session, { to: find }, "", message, options),
    ready: () => session.line.unconfirmed.ready(),
    close,
    [Symbol.asyncDispose]: close,
  };
}

/** Never throws: every failure is the promise's, and also the transaction's if there is one. */
export function sendIn(
  session: SessionState,
  outboxes: Pick<SharedOutboxes, "to">,
  destination: Destination,
  message: OutgoingMessage,
  options?: SendOptions,
  correlation?: Value,
): Promise<string> {
  let transaction: Transaction | undefined;
  try {
    session.requireOpen();
    transaction = session.transaction?.();
    if (options !== undefined) check(options, SEND_RULES, "The last argument of send");
    return outboxes.to(destination).send(message, transaction, options?.signal, correlation);
  } catch (error) {
    const failed = Promise.reject(error);
    if (transaction === undefined) return failed;
    transaction.onSend();
    transaction.onSendDone(error as WaybillError);
    failed.catch(ignore);
    return failed;
  }
}
