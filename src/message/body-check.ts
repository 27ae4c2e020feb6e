// Follows the sections after a message's head, even as they arrive piece by piece. What they hold stays opaque.
// A section out of order is refused: a client might otherwise act on properties that the broker never saw.

import { malformed } from "../amqp/conditions.ts";
import { Descriptor } from "../amqp/descriptors.ts";
import { BINARY8, LIST0, LIST8, MAP8, NULL, WIDE } from "../amqp/format-codes.ts";
import { Reader } from "../amqp/reader.ts";

/** More than the descriptors and size that precede any section's content. */
export const SECTION_LOOKAHEAD = 4096;

const reader = new Reader();

export class BodyCheck {
  /** The content of the body sections that have begun so far. */
  bodyBytes = 0;
  #last = 0;

  reset(): void {
    this.bodyBytes = 0;
    this.#last = 0;
  }

  /**
   * Checks the sections from `start`, and returns where the first unchecked one starts, which may lie past `end`.
   * Throws a ProtocolError if they are malformed.
   */
  follow(bytes: Buffer, start: number, end: number, isLastPiece: boolean): number {
    let position = start;
    while (position < (isLastPiece ? end : end - SECTION_LOOKAHEAD)) {
      const section = reader.reset(bytes, position, end).descriptor();
      const code = reader.undescribed(0);
      this.#checkSection(section, code);
      const size = reader.width(code);
      if (section !== Descriptor.footer) this.bodyBytes += size;
      position = reader.position + size;
    }
    if (isLastPiece && position > end) throw malformed("the message ends in the middle of a section");
    return position;
  }

  #checkSection(section: number, code: number): void {
    const last = this.#last;
    const narrow = code < BINARY8 ? code : code & ~WIDE;
    this.#last = section;
    let inOrder = last === 0 || last === section;
    if (section === Descriptor.data) {
      if (narrow !== BINARY8 && code !== NULL) throw reader.unexpected("binary data", code);
    } else if (section === Descriptor["amqp-sequence"]) {
      if (narrow !== LIST8 && code !== LIST0 && code !== NULL) throw reader.unexpected("a list", code);
    } else if (section === Descriptor.footer) {
      if (narrow !== MAP8 && code !== NULL) throw reader.unexpected("a map", code);
      inOrder = last !== section;
    } else {
      inOrder = section === Descriptor["amqp-value"] && last === 0;
    }
    if (!inOrder) throw malformed("a section of the message is unknown, repeated or out of order");
  }
}
