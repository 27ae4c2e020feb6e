// The head of an AMQP message, which is every section before the body: checked and located in one pass.
// Only what routing always needs is decoded. The rest is read from the bytes when something asks.

import { malformed } from "../amqp/conditions.ts";
import { decodeValue } from "../amqp/decode.ts";
import { Descriptor } from "../amqp/descriptors.ts";
import { MAP8, NULL, STRING8, SYMBOL8, WIDE } from "../amqp/format-codes.ts";
import { Reader } from "../amqp/reader.ts";
import { numberOf, type Value } from "../amqp/values.ts";
import type { Writer } from "../amqp/writer.ts";
import { EMPTY, readU32 } from "../base/bytes.ts";

/** The fields of the properties section, by their place in it. */
export const Property = {
  messageId: 0,
  userId: 1,
  to: 2,
  subject: 3,
  replyTo: 4,
  correlationId: 5,
  contentType: 6,
  contentEncoding: 7,
  absoluteExpiryTime: 8,
  creationTime: 9,
  groupId: 10,
  groupSequence: 11,
  replyToGroupId: 12,
} as const;

export const PROPERTY_COUNT = 13;
export const DEFAULT_PRIORITY = 4;
export const NO_TTL = -1;

const reader = new Reader();

/** Reused from message to message. It borrows the bytes that it was given. */
export class Envelope {
  bytes: Buffer = EMPTY;
  start = 0;
  /** The end of the message or, for a large one, of its first piece. */
  end = 0;
  // Where each section starts. One that is absent starts where the next does.
  #deliveryAnnotationsStart = 0;
  annotationsStart = 0;
  propertiesStart = 0;
  applicationStart = 0;
  bodyStart = 0;

  durable = false;
  priority = DEFAULT_PRIORITY;
  ttl = NO_TTL;
  deliveryCount = 0;
  /** Whether a first delivery can be these very bytes. */
  verbatim = true;
  // Hints, from the first letters of the keys, that spare most messages any look-up.
  mayBeDelayed = false;
  hasMqProperties = false;
  /** Of any vendor but IBM. */
  hasVendorProperties = false;
  /** One bit for each property that is not null. */
  #present = 0;
  readonly #propertyAt = new Int32Array(PROPERTY_COUNT);

  /** Throws a ProtocolError if the head is malformed. */
  read(bytes: Buffer, start: number, end: number): this {
    this.bytes = bytes;
    this.start = start;
    this.end = end;
    this.#present = 0;
    this.mayBeDelayed = false;
    this.hasMqProperties = false;
    this.hasVendorProperties = false;
    reader.reset(bytes, start, end);

    let section = this.#nextSection();
    const hasHeader = section === Descriptor.header;
    this.#readHeader(hasHeader);
    if (hasHeader) section = this.#nextSection();
    this.#deliveryAnnotationsStart = this.bodyStart;
    if (section === Descriptor["delivery-annotations"]) {
      this.verbatim = false;
      checkMap(false);
      section = this.#nextSection();
    }
    this.annotationsStart = this.bodyStart;
    if (section === Descriptor["message-annotations"]) {
      this.mayBeDelayed = checkMap(false) !== 0;
      section = this.#nextSection();
    }
    this.propertiesStart = this.bodyStart;
    if (section === Descriptor.properties) {
      this.#locateProperties();
      section = this.#nextSection();
    }
    this.applicationStart = this.bodyStart;
    if (section === Descriptor["application-properties"]) {
      const hints = checkMap(true);
      this.hasMqProperties = (hints & Hint.mq) !== 0;
      this.hasVendorProperties = (hints & Hint.vendor) !== 0;
      this.bodyStart = reader.position;
    }
    return this;
  }

  has(property: number): boolean {
    return (this.#present & (1 << property)) !== 0;
  }

  property(property: number): Value {
    return this.has(property) ? decodeValue(reader.reset(this.bytes, this.#propertyAt[property], this.end)) : null;
  }

  /** Where a property that it has is encoded. */
  startOf(property: number): number {
    return this.#propertyAt[property]!;
  }

  endOf(property: number): number {
    reader.reset(this.bytes, this.#propertyAt[property], this.end).skip();
    return reader.position;
  }

  /** Writes a field of the properties section as it was encoded, or a null. */
  copyProperty(property: number, out: Writer): void {
    if (this.has(property)) out.append(this.bytes, this.startOf(property), this.endOf(property));
    else out.byte(NULL);
  }

  /** `key` is the name in UTF-8. */
  annotation(key: Uint8Array): Value | undefined {
    return this.#lookUp(this.annotationsStart, this.propertiesStart, key);
  }

  deliveryAnnotation(key: Uint8Array): Value | undefined {
    return this.#lookUp(this.#deliveryAnnotationsStart, this.annotationsStart, key);
  }

  applicationProperty(key: Uint8Array): Value | undefined {
    return this.#lookUp(this.applicationStart, this.bodyStart, key);
  }

  /** When the message expires, if it arrives `now`; 0 is never. The sender's absolute time outranks its ttl. */
  expiresAt(now: number): number {
    const absolute = numberOf(this.property(Property.absoluteExpiryTime)) ?? 0;
    if (absolute !== 0) return Math.max(1, absolute);
    return this.ttl > 0 ? now + this.ttl : 0;
  }

  #nextSection(): number {
    this.bodyStart = reader.position;
    return reader.position < reader.end ? reader.descriptor() : Descriptor.data;
  }

  #readHeader(present: boolean): void {
    const count = present ? reader.enterList() : 0;
    this.durable = count > 0 && reader.boolean();
    this.priority = count > 1 ? reader.unsigned(DEFAULT_PRIORITY) : DEFAULT_PRIORITY;
    this.ttl = count > 2 ? reader.unsigned(NO_TTL) : NO_TTL;
    if (count > 3) reader.boolean(); // first-acquirer
    this.deliveryCount = count > 4 ? reader.unsigned(0) : 0;
    this.verbatim = this.deliveryCount === 0 && this.ttl <= 0;
    if (present) reader.leave(this.end);
  }

  #locateProperties(): void {
    const count = reader.enterList();
    for (let i = 0; i < count; i++) {
      if (reader.skipNull()) continue;
      if (i < PROPERTY_COUNT) {
        this.#present |= 1 << i;
        this.#propertyAt[i] = reader.position;
      }
      reader.check();
    }
    reader.leave(this.end);
  }

  #lookUp(start: number, end: number, key: Uint8Array): Value | undefined {
    if (start === end) return undefined;
    reader.reset(this.bytes, start, end).descriptor();
    // Of two entries with one key, clients keep the last.
    let found = 0;
    for (let count = enterMap(reader); count > 0; count -= 2) {
      if (keyMatches(key)) found = reader.position;
      reader.skip();
    }
    return found === 0 ? undefined : decodeValue(reader.reset(this.bytes, found, end));
  }
}

/** Enters a section's map, which may be null, and returns its count. */
export function enterMap(from: Reader): number {
  const code = from.byte();
  if (code === NULL) from.end = from.position;
  else if ((code & ~WIDE) !== MAP8) throw from.unexpected("a map", code);
  return code === NULL ? 0 : from.enter(code);
}

function isText(code: number | undefined): boolean {
  return code !== undefined && ((code & ~WIDE) === STRING8 || (code & ~WIDE) === SYMBOL8);
}

const wordOf = (letters: string): number => readU32(Buffer.from(letters), 0);
const [JMS, IBM, ACTIVE_MQ, RABBIT_MQ] = [wordOf("JMS_"), wordOf("IBM_"), wordOf("_AMQ"), wordOf("x-de")];
const DELIVERY_AFTER_X_OPT = wordOf("deli");

const Hint = { delay: 1, vendor: 2, mq: 4 } as const;

/** Returns the hints of the keys that begin like one that the broker acts on. */
function checkMap(isApplication: boolean): number {
  const { bytes, end: outerEnd } = reader;
  let hints = 0;
  for (let count = enterMap(reader); count > 0; count -= 2) {
    const code = bytes[reader.position]!;
    if (isApplication && !isText(code)) throw malformed("a property's name is not a string");
    const text = reader.position + (code & WIDE ? 5 : 2);
    reader.check();
    if (reader.position - text >= 10) {
      const word = readU32(bytes, isApplication ? text : text + 6);
      if (!isApplication) hints |= word === DELIVERY_AFTER_X_OPT ? Hint.delay : 0;
      else if (word === JMS && readU32(bytes, text + 4) === IBM) hints |= Hint.mq;
      else if (word === JMS || word === ACTIVE_MQ || word === RABBIT_MQ) hints |= Hint.vendor;
    }
    reader.check();
  }
  reader.leave(outerEnd);
  return hints;
}

/** Steps over a key. */
function keyMatches(key: Uint8Array): boolean {
  const { bytes } = reader;
  const code = reader.undescribed(0);
  const at = reader.take(reader.width(code));
  if (reader.position - at !== key.length || !isText(code)) return false;
  for (let i = key.length - 1; i >= 0; i--) if (bytes[at + i] !== key[i]) return false;
  return true;
}
