// A message that its maker writes as AMQP, for the types and fields that `OutgoingMessage` cannot express.
// The command line uses it to load a dump unchanged. No default or override applies to it.

import type { Writer } from "../amqp/writer.ts";

export class Prewritten {
  readonly messageId: string;
  readonly write: (out: Writer) => void;

  constructor(messageId: string, write: (out: Writer) => void) {
    this.messageId = messageId;
    this.write = write;
  }
}
