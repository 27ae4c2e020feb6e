// Takes the messages of one place out of Open MQ, in order and in batches.

import { MIB } from "../../../base/bytes.ts";
import { writeSystemId } from "../../../protocols/openmq/conversion/message-id.ts";
import type { Named } from "../../../protocols/openmq/conversion/names.ts";
import { Flag, Item, PacketType, SYSTEM_ID_BYTES } from "../../../protocols/openmq/wire/constants.ts";
import { JavaOutput } from "../../../protocols/openmq/wire/java-output.ts";
import type { Packet } from "../../../protocols/openmq/wire/packet.ts";
import { int, long, type PropertyValues } from "../../../protocols/openmq/wire/properties.ts";
import type { Source } from "./address.ts";
import { type Ledger, type Place, systemIdOf } from "./ledger.ts";
import type { SourceAdmin } from "./source-admin.ts";
import { ANSWER_MS, SourceConnection } from "./source-connection.ts";
import type { Target } from "./target.ts";

const MESSAGES_PER_BATCH = 500;
const BYTES_PER_BATCH = 16 * MIB;
const LULL_MS = 250;
/** What Open MQ counts but does not hand out for this many lulls in a row is left. */
const MOST_LULLS = 20;

export interface Tally {
  /** Put into Waybill by this run. */
  moved: number;
  /** Put by an earlier run, and only now let go of by Open MQ. */
  earlier: number;
}

export interface Tap {
  /** For SET_CLIENTID and for ADD_CONSUMER. */
  readonly identity?: PropertyValues | undefined;
  readonly consumer: PropertyValues;
  readonly meanBytes: number;
  /** Asks Open MQ how many messages it should still hand out. */
  waiting(): Promise<number>;
}

export interface MoverParts {
  readonly source: Source;
  readonly admin: SourceAdmin;
  readonly ledger: Ledger;
  readonly target: Target;
}

export class Mover {
  readonly #parts: MoverParts;

  constructor(parts: MoverParts) {
    this.#parts = parts;
  }

  /** Takes as many as were waiting at the start, so that a producer cannot keep it going for ever. */
  async drain(place: Place, tap: Tap, tally: Tally): Promise<void> {
    let wanted = await tap.waiting();
    if (wanted <= 0) return;
    const most = batchFor(tap.meanBytes);
    const connection = await SourceConnection.open(this.#parts.source, tap.identity);
    try {
      const id = await connection.addConsumer(tap.consumer, Math.min(wanted, most));
      for (let lulls = 0; wanted > 0 && lulls < MOST_LULLS; ) {
        const batch = await gather(connection, wanted);
        if (batch.length === 0) {
          lulls++;
          wanted = Math.min(wanted, await tap.waiting());
          continue;
        }
        lulls = 0;
        wanted -= batch.length;
        await this.#put(place, batch, tally);
        await connection.request(PacketType.acknowledge, {}, entriesOf(id, batch));
        if (wanted > 0 && batch.at(-1)!.has(Flag.linkPaused)) {
          connection.tell(PacketType.resumeFlow, { JMQConsumerID: long(id), JMQSize: int(Math.min(wanted, most)) });
        }
      }
    } finally {
      await connection.close();
    }
  }

  /** No consumer is given a message that is not due, so these are read and deleted by their ids. */
  async takeDelayed(place: Place, destination: Named, meanBytes: number, tally: Tally): Promise<void> {
    const most = batchFor(meanBytes);
    const { source, admin } = this.#parts;
    const listed = await admin.messagesOf(destination);
    const connection = await SourceConnection.open(source);
    try {
      for (let start = 0; start < listed.length; start += most) {
        const ids = new Map<string, string>();
        for (const { id, timestamp } of listed.slice(start, start + most)) {
          const bytes = Buffer.alloc(SYSTEM_ID_BYTES);
          if (writeSystemId(id, timestamp, bytes, 0)) ids.set(bytes.toString("hex"), id);
        }
        if (ids.size === 0) continue;
        await connection.request(
          PacketType.deliver,
          { JMQConsumerID: long(1) },
          Buffer.from([...ids.keys()].join(""), "hex"),
        );
        const read: Packet[] = [];
        while (!read.at(-1)?.has(Flag.lastOfBatch))
          read.push((await connection.message(ANSWER_MS)) ?? fail(connection));
        const batch = read.filter((packet) => packet.number(Item.deliveryTime) > Date.now());
        await this.#put(place, batch, tally);
        for (const packet of batch)
          await admin.deleteMessage(destination, ids.get(systemIdOf(packet).toString("hex"))!);
      }
    } finally {
      await connection.close();
    }
  }

  async #put(place: Place, batch: readonly Packet[], tally: Tally): Promise<void> {
    const { ledger, target } = this.#parts;
    const fresh = batch.filter((packet) => !ledger.has(place, packet));
    if (fresh.length > 0) {
      await target.checkRoom(place.address, fresh.length, sizeOf(fresh));
      await ledger.put(place, fresh);
    }
    tally.moved += fresh.length;
    tally.earlier += batch.length - fresh.length;
  }
}

function batchFor(meanBytes: number): number {
  return Math.max(1, Math.min(MESSAGES_PER_BATCH, Math.floor(BYTES_PER_BATCH / (meanBytes + 1))));
}

/** Until the credit is used up, or there is a lull. */
async function gather(connection: SourceConnection, most: number): Promise<Packet[]> {
  const batch: Packet[] = [];
  for (let bytes = 0; batch.length < most && bytes < BYTES_PER_BATCH && !batch.at(-1)?.has(Flag.linkPaused); ) {
    const packet = await connection.message(LULL_MS);
    if (packet === undefined) break;
    batch.push(packet);
    bytes += packet.end;
  }
  return batch;
}

function sizeOf(batch: readonly Packet[]): number {
  return batch.reduce((sum, { end }) => sum + end, 0);
}

function entriesOf(consumerId: bigint, batch: readonly Packet[]): Buffer {
  const out = new JavaOutput();
  for (const packet of batch) {
    out.long(consumerId);
    out.append(systemIdOf(packet));
  }
  return out.take();
}

function fail(connection: SourceConnection): never {
  throw connection.giveUp();
}
