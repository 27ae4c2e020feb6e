// Numbers the messages of a group, and refuses what would leave it looking whole when it is not.

import { messageOf, WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { MessageFlag, MqProperty, Reason } from "../../message/mq/constants.ts";
import { check, flag, text } from "../checks.ts";
import type { MessageFields, OutgoingMessage } from "../message-types.ts";
import { fieldsOf } from "../message-writer.ts";
import type { SendOptions } from "../producer.ts";
import { type Membership, newGroupId, type Outlet, sendStream } from "./send-stream.ts";
import type { GroupPlace, GroupSender, SentStream, StreamOptions, StreamSource } from "./stream-types.ts";

export interface GroupOptions {
  /** By default a new one. */
  readonly groupId?: string | undefined;
}

export class OpenGroup implements GroupSender {
  readonly groupId: string;
  readonly #outlet: Outlet;
  readonly #unconfirmed = new Set<Promise<unknown>>();
  /** The connection's default, until the first message has settled it. */
  #persistent: boolean;
  #count = 0;
  #takesMore = true;
  #isWhole = false;
  #failure: { readonly cause: unknown } | undefined;

  constructor(outlet: Outlet, options: GroupOptions, persistent: boolean) {
    check(options, { groupId: text }, "The group");
    this.#outlet = outlet;
    this.groupId = options.groupId ?? newGroupId();
    this.#persistent = persistent;
  }

  async send(message: OutgoingMessage, { last, ...options }: SendOptions & GroupPlace = {}): Promise<string> {
    const fields = fieldsOf(message);
    return this.#add(fields, last, (shared, { sequenceNumber, flags }) => {
      const properties = { ...fields.properties, [MqProperty.flags]: flags };
      return this.#outlet.send({ ...fields, ...shared, groupSequence: sequenceNumber, properties }, options);
    });
  }

  async sendStream(source: StreamSource, { last, ...options }: StreamOptions & GroupPlace = {}): Promise<SentStream> {
    return this.#add(options, last, (shared, member) =>
      sendStream(this.#outlet, source, { ...options, ...shared }, member),
    );
  }

  async close(): Promise<void> {
    this.#takesMore = false;
    await Promise.all(this.#unconfirmed);
    if (this.#count > 0 && (!this.#isWhole || this.#failure !== undefined)) throw this.#incomplete();
  }

  [Symbol.asyncDispose](): Promise<void> {
    // A failed send has been told to its caller already.
    return this.close().catch((error) => {
      if (this.#failure === undefined) throw error;
    });
  }

  #add<Result>(
    fields: MessageFields,
    last: boolean | undefined,
    send: (shared: Pick<MessageFields, "groupId" | "persistent">, member: Membership) => Promise<Result>,
  ): Promise<Result> {
    check({ last }, { last: flag }, "The message's place");
    const { groupId } = this;
    const { persistent = this.#persistent } = fields;
    if (this.#failure !== undefined) throw this.#incomplete();
    if (!this.#takesMore) throw new WaybillError("CLOSED", `The group ${quote(groupId)} has ended. Begin another.`);
    if (fields.groupId !== undefined || fields.groupSequence !== undefined) {
      throw new WaybillError("USAGE", "A group gives its messages their groupId and groupSequence. Leave them out.");
    }
    if (this.#count > 0 && persistent !== this.#persistent) {
      const problem = "A restart would leave a hole in a group that is only partly persistent. Send all of it alike.";
      throw new WaybillError("MESSAGE_INVALID", problem, { reason: Reason.mixedPersistence });
    }
    this.#persistent = persistent;
    this.#takesMore = !last;
    const flags = MessageFlag.inGroup | (last ? MessageFlag.lastInGroup : 0);
    const sent = send({ groupId, persistent }, { sequenceNumber: ++this.#count, flags });
    const settled: Promise<unknown> = sent
      .then(
        () => (this.#isWhole ||= last === true),
        (cause) => (this.#failure ??= { cause }),
      )
      .finally(() => this.#unconfirmed.delete(settled));
    this.#unconfirmed.add(settled);
    // The last answers for the whole group.
    return last ? sent.then((result) => this.close().then(() => result)) : sent;
  }

  #incomplete(): WaybillError {
    const cause = this.#failure?.cause;
    const why = this.#failure
      ? `one of its messages failed. ${messageOf(cause)}`
      : "none was sent with { last: true }.";
    const message = `The group ${quote(this.groupId)} is not whole, and what it has sent are orphans: ${why}`;
    return new WaybillError("INCOMPLETE", message, { cause, reason: Reason.incompleteGroup });
  }
}
