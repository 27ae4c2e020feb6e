// Puts messages into Waybill together with the record of which they were, in one transaction.
// Invariant: Open MQ lets go of a message only after that commit, and a recorded message is never put again.
// So wherever either broker or the import stops, each message ends up in Waybill exactly once.

import { MIB } from "../../../base/bytes.ts";
import type { Connection, OutgoingMessage, TransactedSession } from "../../../client/index.ts";
import { Prewritten } from "../../../client/prewritten.ts";
import { CONFIRMED } from "../../../management/imqcmd/verb.ts";
import type { Manage } from "../../../management/table/index.ts";
import { AmqpEncoder } from "../../../protocols/openmq/conversion/to-amqp.ts";
import { At, SYSTEM_ID_BYTES } from "../../../protocols/openmq/wire/constants.ts";
import { writeLong } from "../../../protocols/openmq/wire/java-output.ts";
import type { Packet } from "../../../protocols/openmq/wire/packet.ts";
import { DEAD_MESSAGE_QUEUE } from "../../../router/death.ts";

export function systemIdOf({ bytes, start }: Packet): Buffer {
  return bytes.subarray(start + At.systemId, start + At.systemId + SYSTEM_ID_BYTES);
}

/** A queue, a subscription, or a topic's messages that are not due yet. */
export interface Place {
  /** The same in every run. */
  readonly key: string;
  /** Where its messages are sent. */
  readonly address: string;
  readonly isSubscription: boolean;
}

export class Ledger {
  readonly #session: TransactedSession;
  readonly #address: string;
  /** The old broker's host and port. Those of one cluster can look alike in all else, and then share a ledger. */
  readonly #origin: string;
  /** What earlier runs have put, by place. */
  readonly #earlier = new Map<string, Set<string>>();
  /** What went to a topic before it was due, and so reaches all its subscriptions. */
  readonly #published = new Set<string>();
  readonly #encoder = new AmqpEncoder({ maxBodyBytes: 1024 * MIB });

  private constructor(session: TransactedSession, address: string, origin: string) {
    this.#session = session;
    this.#address = address;
    this.#origin = origin;
  }

  static async open(connection: Connection, address: string, origin: string): Promise<Ledger> {
    const ledger = new Ledger(await connection.transactedSession(), address, origin);
    for await (const record of connection.browse(address)) {
      const key = String(record.properties.place);
      const ids = key.startsWith("/topic/") ? ledger.#published : (ledger.#earlier.get(key) ?? new Set<string>());
      const bytes = Buffer.from(record.bytes());
      for (let at = 0; at < bytes.length; at += SYSTEM_ID_BYTES)
        ids.add(bytes.toString("latin1", at, at + SYSTEM_ID_BYTES));
      ledger.#earlier.set(key, ids);
    }
    return ledger;
  }

  /** Whether an earlier run has put it there. */
  has({ key, isSubscription }: Place, packet: Packet): boolean {
    if (this.#earlier.size === 0) return false;
    const id = systemIdOf(packet).toString("latin1");
    return this.#earlier.get(key)?.has(id) === true || (isSubscription && this.#published.has(id));
  }

  /** Rejects, with none of them put, if Waybill refuses one. */
  async put({ key, address }: Place, packets: readonly Packet[]): Promise<void> {
    const session = this.#session;
    // Open MQ leaves a dead message its expiry, by which it would die for good on arrival.
    if (address === `/queue/${DEAD_MESSAGE_QUEUE}`)
      for (const { bytes, start } of packets) writeLong(bytes, start + At.expiration, 0);
    const sends = packets.map((packet) =>
      session.send(
        address,
        new Prewritten("", (out) => this.#encoder.write(out, packet)) as unknown as OutgoingMessage,
      ),
    );
    sends.push(
      session.send(this.#address, {
        bytes: Buffer.concat(packets.map(systemIdOf)),
        properties: { place: key, origin: this.#origin },
      }),
    );
    const refusal = (await Promise.allSettled(sends)).find((outcome) => outcome.status === "rejected");
    if (refusal === undefined) return session.commit();
    await session.rollback().catch(() => {});
    throw refusal.reason;
  }

  /** For when its broker has no messages left. Resolves to false if it stays, for an unfinished import of another. */
  async discard(manage: Manage): Promise<boolean> {
    const selector = `origin = '${this.#origin.replaceAll("'", "''")}'`;
    await manage("message.delete", { queue: this.#address, selector, ...CONFIRMED });
    if ((await manage("queue.show", { name: this.#address })).messages > 0) return false;
    await manage("queue.delete", { name: this.#address, ...CONFIRMED });
    return true;
  }
}
