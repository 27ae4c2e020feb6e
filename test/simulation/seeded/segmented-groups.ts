// The groups that the part for segments sends: each message whole, cut by its sender, or left for the broker to cut.

import { mqMessage, pattern } from "../mq.ts";
import type { Random } from "../random.ts";

export const LARGEST_SEGMENT = 160;

/** One send, which is repeated under its duplicate id until it is confirmed. */
export interface Send {
  readonly name: string;
  readonly bytes: Buffer;
  state?: "sent" | "confirmed";
}

/** What a consumer gets in one delivery. */
export interface Item {
  readonly name: string;
  readonly group: Group;
  readonly body: Buffer;
  /** Those that make up its message. */
  readonly sends: readonly Send[];
  wasSeen?: boolean;
  ack?: "sent" | "confirmed";
}

export interface Group {
  readonly id: string;
  /** In logical order. */
  readonly items: Item[];
  readonly sends: Send[];
  /** Of each message. */
  readonly sizes: number[];
  wasGivenBack?: boolean;
}

export const itemName = (id: string, number = 1, offset = 0) => `${id}/${number}@${offset}`;

export function makeGroup(random: Random, id: string, joins: boolean, report: number, replyTo: string): Group {
  const group: Group = { id, items: [], sends: [], sizes: [] };
  const count = random.between(1, 3);
  const isLone = count === 1 && random.chance(0.5);
  for (let number = 1; number <= count; number++) {
    const data = pattern(random.between(1, 3 * LARGEST_SEGMENT), random.below(251));
    const byBroker = !isLone && random.chance(0.4);
    const stride = byBroker ? LARGEST_SEGMENT : random.between(100, LARGEST_SEGMENT);
    const offsets = Array.from({ length: Math.ceil(data.length / stride) }, (_, i) => i * stride);
    const groupFlags = isLone ? 0 : number === count ? 24 : 8;
    const send = (offset: number, body: Buffer, flags: number): Send => {
      const name = itemName(id, number, offset);
      const mq = { group: id, number, offset, flags: flags | groupFlags, report, replyTo };
      return { name, bytes: mqMessage(body, mq, { properties: { _AMQ_DUPL_ID: name } }) };
    };
    const slice = (offset: number) => data.subarray(offset, offset + stride);
    const sends = byBroker
      ? [send(0, data, 1)]
      : offsets.map((offset) => send(offset, slice(offset), offset === offsets.at(-1) ? 6 : 2));
    for (const offset of joins ? [0] : offsets)
      group.items.push({ name: itemName(id, number, offset), group, sends, body: joins ? data : slice(offset) });
    group.sends.push(...sends);
    group.sizes.push(data.length);
  }
  return group;
}
