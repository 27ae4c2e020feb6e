// The headers of a message that mean something to the broker. Any other is an application property.

import { ABSENT, type HeaderList, hashOf, matches, Word } from "./header-list.ts";

class StandardHeader extends Word {
  /** The same for all the spellings of one header. */
  readonly slot: number;

  constructor(text: string, slot: number) {
    super(text);
    this.slot = slot;
  }
}

const SPACE = 0x20;
const FEW_HEADERS = 32;

const byHash = new Map<number, StandardHeader>();
let slots = 0;

function standard(text: string, slot = slots++): StandardHeader {
  const header = new StandardHeader(text, slot);
  byHash.set(header.hash, header);
  return header;
}

export const Header = {
  ack: standard("ack"),
  bodyType: standard("jms-body-type"),
  contentEncoding: standard("content-encoding"),
  contentLength: standard("content-length"),
  contentType: standard("content-type"),
  correlationId: standard("correlation-id"),
  delay: standard("AMQ_SCHEDULED_DELAY"),
  deliveryCount: standard("JMSXDeliveryCount"),
  destination: standard("destination"),
  destinationType: standard("destination-type"),
  dueAt: standard("AMQ_SCHEDULED_TIME"),
  expiration: standard("expiration"),
  expires: standard("expires"),
  groupId: standard("group-id"),
  groupSequence: standard("group-sequence"),
  messageId: standard("message-id"),
  messageType: standard("amq-msg-type"),
  ownMessageId: standard("amqp-message-id"),
  persistent: standard("persistent"),
  priority: standard("priority"),
  receipt: standard("receipt"),
  redelivered: standard("redelivered"),
  replyTo: standard("reply-to"),
  subscription: standard("subscription"),
  timestamp: standard("timestamp"),
  transaction: standard("transaction"),
  type: standard("type"),
  userId: standard("user-id"),
} as const;

export const JMS_GROUP_ID = standard("JMSXGroupID", Header.groupId.slot);
export const JMS_GROUP_SEQUENCE = standard("JMSXGroupSeq", Header.groupSequence.slot);
standard("JMSXUserID", Header.userId.slot);

/** Goes before the name of a property that would otherwise be taken for a standard header. */
export const PROPERTY_PREFIX = Buffer.from("property.");

function standardHeader(
  bytes: Uint8Array,
  start: number,
  end: number,
  hash = hashOf(bytes, start, end),
): StandardHeader | undefined {
  const header = byHash.get(hash);
  return header !== undefined && matches(bytes, start, end, header.bytes) ? header : undefined;
}

/** Whether a property of this name could pass for a standard header, also with a client that trims names. */
export function needsPrefix(bytes: Uint8Array, start: number, end: number): boolean {
  let name = start;
  while (matches(bytes, name, Math.min(end, name + PROPERTY_PREFIX.length), PROPERTY_PREFIX))
    name += PROPERTY_PREFIX.length;
  if (name === end || bytes[name]! <= SPACE || bytes[end - 1]! <= SPACE) return true;
  return standardHeader(bytes, name, end) !== undefined;
}

/** Whether a header's name is that of a property with the prefix added. Any other is taken as it is. */
export function isPrefixed(bytes: Uint8Array, start: number, end: number): boolean {
  const rest = start + PROPERTY_PREFIX.length;
  return rest <= end && matches(bytes, start, rest, PROPERTY_PREFIX) && needsPrefix(bytes, rest, end);
}

/** One message's headers, sorted in one pass. Of two with one meaning, the first counts. */
export class SortedHeaders {
  /** The indexes of the headers that are properties; only the first `propertyCount` are this message's. */
  readonly properties: number[] = [];
  propertyCount = 0;
  readonly #indexes = new Int32Array(slots);

  sort(headers: HeaderList): void {
    const indexes = this.#indexes;
    for (let slot = 0; slot < indexes.length; slot++) indexes[slot] = ABSENT;
    this.propertyCount = 0;
    // Comparing each name with all before it is quickest, until there are many.
    const names = headers.count > FEW_HEADERS ? new Set<string>() : undefined;
    for (let i = 0; i < headers.count; i++) {
      const header = standardHeader(headers.bytes, headers.nameStart(i), headers.valueStart(i), headers.hashAt(i));
      if (header === undefined) {
        const isRepeat = names === undefined ? headers.isRepeat(i) : names.size === names.add(headers.name(i)).size;
        if (!isRepeat) this.properties[this.propertyCount++] = i;
      } else if (indexes[header.slot] === ABSENT) indexes[header.slot] = i;
    }
  }

  indexOf(header: StandardHeader): number {
    return this.#indexes[header.slot]!;
  }

  /** Makes a standard header an ordinary property after all. */
  demote(header: StandardHeader): void {
    this.properties[this.propertyCount++] = this.indexOf(header);
    this.#indexes[header.slot] = ABSENT;
  }
}
