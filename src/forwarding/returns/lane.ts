// The way back over one connection between two brokers. It works alike at both ends, since a reply may want a reply.

import type { Connection } from "../../amqp/connection.ts";
import { RETURN_ID, RETURN_LINK, RETURN_TO } from "../../amqp/extensions.ts";
import type { Open } from "../../amqp/performatives.ts";
import type { Receiver } from "../../amqp/receiver.ts";
import type { Sender } from "../../amqp/sender.ts";
import type { Session } from "../../amqp/session.ts";
import { textOf, type Value } from "../../amqp/values.ts";
import { coalesce, type Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Edits } from "../../message/edit.ts";
import { Property } from "../../message/envelope.ts";
import type { Visit } from "../../protocols/service.ts";
import type { Facts } from "../../router/facts.ts";
import type { Queue } from "../../router/queue.ts";
import type { Router } from "../../router/router.ts";
import type { Address } from "../../router/shard.ts";
import { DEFAULT_RETRY } from "../backoff.ts";
import { Forwarder } from "../forwarder.ts";
import type { Adapter } from "../outfitter.ts";
import { isReturnId, parseReturnAddress, remembering, returnAddressText, type Signer } from "./addresses.ts";
import { Reception } from "./reception.ts";

export interface Site {
  readonly connection: Connection;
  readonly remote: Open;
  /** For operators. */
  readonly peer: string;
  readonly knowsSegments: boolean;
}

export interface LaneOptions extends Site {
  readonly id: string;
  readonly queue: string;
  readonly onClosed: Task;
}

export const RETURN_COURSE = {
  address: undefined,
  properties: new Map([[RETURN_LINK, true]]),
  quality: "exactly-once",
} as const;

export class Lane implements Visit {
  readonly id: string;
  readonly peer: string;
  /** There once something has been sent to its queue. */
  forwarder: Forwarder | undefined;
  /** Its queue may have come into being. */
  readonly wake: Task;
  readonly #router: Router;
  readonly #signer: Signer;
  readonly #options: LaneOptions;
  #farId: string | undefined;
  #reception: Reception | undefined;
  #isClosed = false;
  #latest: { readonly replyTo: Address; readonly edits: Edits } | undefined;
  /** By an address in JSON. */
  readonly #replyEdits = remembering((key): Edits => {
    const address: Address = JSON.parse(key);
    const text = returnAddressText({ ...address, id: this.#farId!, pass: this.#signer.passFor(this.id, address) });
    return { fields: new Map([[Property.replyTo, text]]) };
  });

  constructor(router: Router, signer: Signer, options: LaneOptions) {
    const start = coalesce(router.clock, () => this.#start());
    this.id = options.id;
    this.peer = options.peer;
    this.#router = router;
    this.#signer = signer;
    this.#options = options;
    this.wake = () => this.forwarder ?? start();
    start();
  }

  /** Until it is known, as with a broker of another make, each reply-to goes as it is. */
  learnFarId(properties: ReadonlyMap<string, Value> | undefined): void {
    this.#farId ??= farIdIn(properties);
    this.wake();
  }

  /** Gives a message a reply-to that leads back here. */
  readonly adapt: Adapter = (_, facts) => this.#editsForReplies(facts);

  onLink(link: Sender | Receiver): boolean {
    const { target, properties } = link.remote!;
    if (!link.isReceiver || target?.kind !== "target" || properties?.get(RETURN_LINK) !== true) return false;
    if (this.#isClosed) return false;
    this.#reception ??= new Reception(this.#router, this.#signer, this.#options);
    this.#reception.accept(link);
    return true;
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.forwarder?.stop();
    this.#reception?.close();
    this.#options.onClosed();
  }

  #start(): void {
    const { connection, remote, peer, knowsSegments } = this.#options;
    const queue = this.#router.catalogue.find({ kind: "queue", name: this.#options.queue })?.queues[0];
    if (queue === undefined || this.forwarder !== undefined || this.#isClosed) return;
    this.forwarder = returnForwarder(this.#router, queue, peer, knowsSegments);
    this.forwarder.connect({
      ...RETURN_COURSE,
      session: sessionOnDemand(connection),
      remote,
      onAttached: ({ properties }) => this.learnFarId(properties),
      adapt: (_, facts) => this.#editsForReturn(facts),
    });
  }

  #editsForReplies({ journey, wish }: Facts): Edits | undefined {
    const replyTo = journey?.replyTo ?? wish?.replyTo;
    if (replyTo === undefined || this.#farId === undefined) return undefined;
    const { name, kind } = replyTo;
    if (this.#latest?.replyTo !== replyTo)
      this.#latest = { replyTo, edits: this.#replyEdits(JSON.stringify({ name, kind })) };
    return this.#latest.edits;
  }

  #editsForReturn(facts: Facts): Edits | WaybillError {
    const edits = editsForReturn(facts);
    if (edits instanceof WaybillError) return edits;
    const fields = this.#editsForReplies(facts)?.fields;
    return fields === undefined ? edits : { ...edits, fields: new Map([...edits.fields!, ...fields]) };
  }
}

export function sessionOnDemand(connection: Connection): Pick<Session, "newSender"> {
  let session: Session | undefined;
  return {
    newSender(name) {
      session ??= connection.beginSession();
      return session.newSender(name);
    },
  };
}

export function returnForwarder(router: Router, queue: Queue, peer: string, knowsSegments: boolean): Forwarder {
  // One full queue over there must not hold up everybody's replies.
  const whenFarFull = "give-up";
  return new Forwarder(router, { id: "return", queue, peer, knowsSegments, whenFarFull, retry: DEFAULT_RETRY });
}

const returnEdits = remembering((text): Edits | undefined => {
  const name = parseReturnAddress(text)?.name;
  return name === undefined
    ? undefined
    : { fields: new Map([[Property.to, name]]), deliveryAnnotations: new Map([[RETURN_TO, text]]) };
});

export function editsForReturn({ journey }: Facts): Edits | WaybillError {
  return (
    returnEdits(journey?.to?.name ?? "") ??
    new WaybillError("ADDRESS_INVALID", "It answers no forwarded message. Send to the reply-to of one.")
  );
}

export function farIdIn(properties: ReadonlyMap<string, Value> | undefined): string | undefined {
  const id = textOf(properties?.get(RETURN_ID));
  return isReturnId(id) ? id : undefined;
}
