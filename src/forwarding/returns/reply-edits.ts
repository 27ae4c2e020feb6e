// What is changed in the messages for one site, so that its replies and reports lead back here.

import { RETURN_ID, RETURN_TO } from "../../amqp/extensions.ts";
import { textOf, type Value } from "../../amqp/values.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Edits } from "../../message/edit.ts";
import { Property } from "../../message/envelope.ts";
import type { Facts } from "../../router/facts.ts";
import type { Address } from "../../router/shard.ts";
import type { Adapter } from "../outfitter.ts";
import { isReturnId, parseReturnAddress, remembering, returnAddressText, type Signer } from "./addresses.ts";

export class ReplyEdits {
  /** By an address in JSON. */
  readonly #editsFor: (key: string) => Edits;
  #farId: string | undefined;
  #latest: { readonly replyTo: Address; readonly edits: Edits } | undefined;

  /** `id` is what this broker knows the site by. */
  constructor(signer: Signer, id: string) {
    this.#editsFor = remembering((key) => {
      const address: Address = JSON.parse(key);
      const text = returnAddressText({ ...address, id: this.#farId!, pass: signer.passFor(id, address) });
      return { fields: new Map([[Property.replyTo, text]]) };
    });
  }

  /** Until it is known, as with a broker of another make, each reply-to goes as it is. */
  learnFarId(properties: ReadonlyMap<string, Value> | undefined): void {
    this.#farId ??= farIdIn(properties);
  }

  /** Gives a message a reply-to that leads back here. */
  readonly forForwarding: Adapter = (_, facts) => this.#ofReplyTo(facts);

  /** The same, for a message that is itself on its way back. */
  readonly forReturning: Adapter = (_, facts) => {
    const edits = returnEdits(facts.journey?.to?.name ?? "");
    if (edits === undefined)
      return new WaybillError("ADDRESS_INVALID", "It answers no forwarded message. Send to the reply-to of one.");
    const fields = this.#ofReplyTo(facts)?.fields;
    return fields === undefined ? edits : { ...edits, fields: new Map([...edits.fields!, ...fields]) };
  };

  #ofReplyTo({ journey, wish }: Facts): Edits | undefined {
    const replyTo = journey?.replyTo ?? wish?.replyTo;
    if (replyTo === undefined || this.#farId === undefined) return undefined;
    const { name, kind } = replyTo;
    if (this.#latest?.replyTo !== replyTo)
      this.#latest = { replyTo, edits: this.#editsFor(JSON.stringify({ name, kind })) };
    return this.#latest.edits;
  }
}

const returnEdits = remembering((text): Edits | undefined => {
  const name = parseReturnAddress(text)?.name;
  return name === undefined
    ? undefined
    : { fields: new Map([[Property.to, name]]), deliveryAnnotations: new Map([[RETURN_TO, text]]) };
});

export function farIdIn(properties: ReadonlyMap<string, Value> | undefined): string | undefined {
  const id = textOf(properties?.get(RETURN_ID));
  return isReturnId(id) ? id : undefined;
}
