// Asks a running Open MQ what `imqcmd` would.

import { randomBytes, randomUUID } from "node:crypto";
import { EMPTY } from "../../../base/bytes.ts";
import { WaybillError } from "../../../base/errors.ts";
import { printable } from "../../../base/text.ts";
import { unlessGone } from "../../../management/imqcmd/verb.ts";
import { type Fields, type Plain, readGraph } from "../../../protocols/openmq/admin/graph-reader.ts";
import { PROPERTIES, Table, writeGraph } from "../../../protocols/openmq/admin/graph-writer.ts";
import { ADMIN_QUEUE, AdminType } from "../../../protocols/openmq/admin/messages.ts";
import { classOf, type Named } from "../../../protocols/openmq/conversion/names.ts";
import {
  At,
  DestinationType,
  Flag,
  Item,
  PacketType,
  Status,
  SYSTEM_ID_BYTES,
} from "../../../protocols/openmq/wire/constants.ts";
import { writeLong } from "../../../protocols/openmq/wire/java-output.ts";
import { int, long, type PropertyValues } from "../../../protocols/openmq/wire/properties.ts";
import type { Source } from "./address.ts";
import { ANSWER_MS, SourceConnection } from "./source-connection.ts";

const NO_ACKNOWLEDGE = 32768;
const IDS_PER_PAGE = 500;

/** Names here are as Open MQ spells them. */
export function about({ kind, name }: Named): PropertyValues {
  return { JMQDestination: name, JMQDestType: int(DestinationType[kind]) };
}

export class SourceAdmin {
  readonly #connection: SourceConnection;
  readonly #replyTo: string;

  private constructor(connection: SourceConnection, replyTo: string) {
    this.#connection = connection;
    this.#replyTo = replyTo;
  }

  static async open(source: Source): Promise<SourceAdmin> {
    const connection = await SourceConnection.open(source, undefined, NO_ACKNOWLEDGE);
    const replyTo = `temporary_destination://queue/waybill/${randomUUID()}/1`;
    const temporary = { JMQDestination: replyTo, JMQDestType: int(DestinationType.queue | DestinationType.temporary) };
    const admin = new SourceAdmin(connection, replyTo);
    try {
      await connection.request(PacketType.createDestination, temporary);
      await connection.addConsumer(temporary, -1);
      await admin.#ask(AdminType.hello, {});
      return admin;
    } catch (error) {
      await admin.close();
      throw error;
    }
  }

  async properties(): Promise<Map<Plain, Plain>> {
    return tableOf(await this.#ask(AdminType.getBrokerProperties, {}));
  }

  /** Each is a DestinationInfo. Until a destination is loaded, its subscriptions count as empty. */
  async destinations(): Promise<Fields[]> {
    return listOf(await this.#ask(AdminType.getDestinations, { JMQLoadDestination: true }));
  }

  /** It has no fields if there is no such destination. */
  async destination(named: Named): Promise<Fields> {
    const asking = this.#ask(AdminType.getDestinations, { ...about(named), JMQLoadDestination: true });
    return listOf((await unlessGone(asking)) ?? null)[0] ?? {};
  }

  /** Each is a DurableInfo. */
  async durables(topic?: string): Promise<Fields[]> {
    return listOf(await this.#ask(AdminType.getDurables, { JMQDestination: topic })).filter(
      ({ isDurable }) => isDurable,
    );
  }

  async transactions(): Promise<Map<Plain, Plain>[]> {
    return listOf(await this.#ask(AdminType.getTransactions, {})).map(tableOf);
  }

  /** Only a debugging command tells. Undefined if it does not. */
  async isNoLocal({ uidString }: Fields): Promise<boolean | undefined> {
    const query = { JMQCommand: "query", JMQCommandArg: "con", JMQTarget: String(uidString) };
    const answer = await this.#ask(AdminType.debug, query, writeGraph(new Table({}, PROPERTIES))).catch((error) => {
      if (error.code !== "REFUSED") throw error;
      return null;
    });
    const noLocal = tableOf(answer).get("noLocal");
    return noLocal === "true" ? true : noLocal === "false" ? false : undefined;
  }

  /** The id and timestamp of every message that it holds, whether due or not. */
  async messagesOf(destination: Named): Promise<{ id: string; timestamp: number }[]> {
    const all: { id: string; timestamp: number }[] = [];
    for (let start = 0; all.length === start; start += IDS_PER_PAGE) {
      const page = { JMQStartMessageIndex: long(start), JMQMaxNumMsgsRetrieved: long(IDS_PER_PAGE) };
      const found = listOf(await this.#ask(AdminType.getMessages, { ...about(destination), ...page })).map(tableOf);
      all.push(...found.map((one) => ({ id: String(one.get("MessageID")), timestamp: Number(one.get("Timestamp")) })));
    }
    return all;
  }

  async deleteMessage(destination: Named, id: string): Promise<void> {
    await this.#ask(AdminType.deleteMessage, { ...about(destination), JMQMessageID: id });
  }

  close(): Promise<void> {
    return this.#connection.close();
  }

  async #ask(type: number, properties: PropertyValues, body: Buffer = EMPTY): Promise<Plain> {
    const { out } = this.#connection;
    out.begin(PacketType.objectMessage, Flag.queue, 0);
    const idAt = writeLong(out.bytes, out.start + At.systemId, Date.now());
    out.bytes.set(randomBytes(SYSTEM_ID_BYTES - 8), idAt);
    out.textItem(Item.destination, ADMIN_QUEUE);
    out.textItem(Item.destinationClass, classOf({ kind: "queue", name: ADMIN_QUEUE }));
    out.textItem(Item.replyTo, this.#replyTo);
    out.properties(Object.entries({ JMQMessageType: int(type), ...properties }));
    out.end(body.length);
    out.append(body);
    this.#connection.flush();
    const reply = await this.#connection.message(ANSWER_MS);
    if (reply === undefined) throw this.#connection.giveUp();
    const answer = reply.properties();
    if (answer.number("JMQStatus") === Status.ok) return readGraph(reply.body);
    const code = answer.number("JMQStatus") === Status.notFound ? "NOT_FOUND" : "REFUSED";
    throw new WaybillError(code, `Open MQ says: ${printable(answer.text("JMQErrorString") ?? "it failed")}.`);
  }
}

function listOf(answer: Plain): Fields[] {
  return Array.isArray(answer) ? answer.map((item) => Object(item)) : [];
}

function tableOf(answer: Plain): Map<Plain, Plain> {
  return answer instanceof Map ? answer : new Map();
}
