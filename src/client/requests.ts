// Request and reply: one temporary queue for a connection's replies, which are matched by their correlation ids.

import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { check } from "./checks.ts";
import { OpenConsumer } from "./consumer.ts";
import { addressOf, type Destination } from "./destination.ts";
import { aborted } from "./failures.ts";
import type { Line } from "./line.ts";
import type { MessageContent, OutgoingMessage } from "./message-types.ts";
import { fieldsOf } from "./message-writer.ts";
import { abortSignal, duration } from "./options.ts";
import { SessionState } from "./session-state.ts";
import type { SharedOutboxes } from "./shared-outboxes.ts";
import { Temporary } from "./temporary.ts";
import { Deferred, ignore, watch } from "./waiting.ts";

export interface RequestOptions {
  /** How long to wait for the reply; 0 is for ever. Default: the connection's `timeoutMs`. */
  readonly timeoutMs?: number | undefined;
  /** Makes the call reject with ABORTED. */
  readonly signal?: AbortSignal | undefined;
}

const RULES = { timeoutMs: duration, signal: abortSignal };

export class Requests {
  readonly #line: Line;
  readonly #outboxes: SharedOutboxes;
  /** Those that have been posted, by correlation id. */
  readonly #waiting = new Map<string, Deferred<MessageContent>>();
  #replies: Promise<Temporary> | undefined;

  constructor(line: Line, outboxes: SharedOutboxes) {
    this.#line = line;
    this.#outboxes = outboxes;
  }

  async request(destination: Destination, message: OutgoingMessage, options: RequestOptions): Promise<MessageContent> {
    check(options, RULES, "The last argument of request");
    const { timeoutMs = this.#line.settings.timeoutMs, signal } = options;
    const fields = fieldsOf(message);
    // A service may copy either id into its reply, so the two are the same.
    const id = fields.messageId ?? `ID:${this.#line.newName()}`;
    if (fields.replyTo !== undefined || fields.correlationId !== undefined) {
      throw new WaybillError("MESSAGE_INVALID", "A request sets replyTo and correlationId itself. Leave them out.");
    }
    if (signal?.aborted) throw aborted(signal);

    const reply = new Deferred<MessageContent>();
    const withdrawal = new AbortController();
    const post = async (): Promise<void> => {
      this.#replies ??= this.#openReplies();
      const queue = await this.#replies;
      while (!queue.isAttached && !withdrawal.signal.aborted) await queue.attached(withdrawal.signal);
      if (withdrawal.signal.aborted) return;
      if (this.#waiting.has(id))
        throw new WaybillError("IN_USE", "Another request has that messageId. Give a new one.");
      this.#waiting.set(id, reply);
      const request = { ...fields, messageId: id, correlationId: id, replyTo: queue };
      await this.#outboxes.to(destination).send(request, undefined, withdrawal.signal);
    };
    const onTimeout = (): void => {
      const problem = `No reply came from ${quote(addressOf(destination))} within ${timeoutMs} ms.`;
      reply.reject(new WaybillError("TIMEOUT", `${problem} Check that something answers there, or wait longer.`));
    };
    const stop = watch(timeoutMs, onTimeout, signal, () => reply.reject(aborted(signal!)));
    post().catch(reply.reject);
    reply.promise.catch(() => withdrawal.abort());
    return reply.promise.finally(() => {
      stop();
      if (this.#waiting.get(id) === reply) this.#waiting.delete(id);
    });
  }

  async #openReplies(): Promise<Temporary> {
    const queue = new Temporary(this.#line, "queue", (lost) => {
      const message =
        "The connection was lost, and the queue for the reply with it. The request may have been handled.";
      this.#failAll(new WaybillError("CONNECTION_LOST", message, { cause: lost.cause }));
    });
    const consumer = new OpenConsumer(new SessionState(this.#line, "auto"), queue, { prefetch: 1000 }, (reply) => {
      this.#waiting.get(reply.correlationId ?? "")?.resolve(reply);
    });
    void consumer.closed.then((error) => {
      this.#replies = undefined;
      this.#failAll(error ?? consumer.inbox.failure!);
      queue.delete().catch(ignore);
    });
    queue.restore();
    await consumer.open();
    return queue;
  }

  #failAll(error: WaybillError): void {
    for (const reply of this.#waiting.values()) reply.reject(error);
  }
}
