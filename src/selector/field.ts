// What a name in a selector stands for. All selectors that use a name share one Field, and so one look-up per message.

import { HEADERS, type HeaderReader } from "./headers.ts";
import { Operand } from "./operand.ts";
import { hashOf } from "./property-index.ts";

export class Field {
  /** Undefined for an application property. */
  readonly readHeader: HeaderReader | undefined;
  /** The name in UTF-8. */
  readonly key: Uint8Array;
  readonly hash: number;
  readonly value = new Operand();
  /** Which reset of a Subject the value belongs to. */
  generation = -1;

  constructor(name: string) {
    this.readHeader = HEADERS.get(name);
    // Copied out of Buffer's pool, where a few bytes would keep a whole slab alive.
    this.key = new Uint8Array(Buffer.from(name));
    this.hash = hashOf(this.key, 0, this.key.length);
  }
}

// Held weakly, so that a field goes with the last selector that names it.
const fields = new Map<string, WeakRef<Field>>();
const collected = new FinalizationRegistry<string>((name) => {
  if (fields.get(name)?.deref() === undefined) fields.delete(name);
});

export function fieldNamed(name: string): Field {
  const shared = fields.get(name)?.deref();
  if (shared) return shared;
  const field = new Field(name);
  // A slice of a selector's text would keep all of it alive.
  const ownName = Buffer.from(name, "utf16le").toString("utf16le");
  fields.set(ownName, new WeakRef(field));
  collected.register(field, ownName);
  return field;
}
