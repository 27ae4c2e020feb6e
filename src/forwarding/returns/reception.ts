// Takes in what comes back from another site. It stands in for a session that has no rights but those of its passes.

import type { Connection } from "../../amqp/connection.ts";
import { RETURN_TO } from "../../amqp/extensions.ts";
import type { Link } from "../../amqp/link.ts";
import type { Receiver } from "../../amqp/receiver.ts";
import { textOf } from "../../amqp/values.ts";
import type { Task } from "../../base/clock.ts";
import { notAllowed, WaybillError } from "../../base/errors.ts";
import { LONGEST_NAME } from "../../base/name-pattern.ts";
import type { Envelope } from "../../message/envelope.ts";
import { toAmqpError } from "../../protocols/amqp/errors.ts";
import type { SendingContext } from "../../protocols/amqp/link-context.ts";
import { OpenTransactions } from "../../protocols/amqp/open-transactions.ts";
import { ProducerLink } from "../../protocols/amqp/producer-link.ts";
import type { Router } from "../../router/router.ts";
import type { Address, DestinationKind, ShardClient } from "../../router/shard.ts";
import { parseAddress } from "../../session/address.ts";
import { MessageCounts } from "../../session/message-counts.ts";
import { type SenderContext, SessionProducer } from "../../session/session-producer.ts";
import { parseReturnAddress, remembering, type Signer } from "./addresses.ts";
import { TakingExtensions } from "./version-2.ts";

/** A router, or a node's front. */
export type ReceptionHost = Pick<Router, "connect" | "limits"> & Partial<Pick<Router, "transitFor">>;

interface ReceptionOptions {
  readonly id: string;
  readonly peer: string;
  readonly connection: Connection;
  readonly knowsSegments: boolean;
}

export class Reception implements SendingContext, SenderContext {
  readonly session: SendingContext["session"];
  readonly transactions = new OpenTransactions();
  readonly stopping = false;
  readonly returnId: string;
  readonly user: SenderContext["user"];
  readonly maxBodyBytes: number;
  /** Nobody reads them: the connection is this broker's own, and no service's. */
  readonly counts = new MessageCounts();
  arrivingBytes = 0;
  readonly #host: ReceptionHost;
  readonly #connection: Connection;
  readonly #client: ShardClient;
  readonly #admit: (text: string) => Address | undefined;
  /** From a cluster, each shard has its own. */
  #links: Receiver[] = [];

  constructor(host: ReceptionHost, signer: Signer, { id, peer, connection, knowsSegments }: ReceptionOptions) {
    const user = { name: `return.${id}`, admin: false };
    const onReplaced = (error: WaybillError): void => connection.abort(toAmqpError(error));
    const manners = { rivals: "allow", unrestricted: true, sharable: false, onReplaced } as const;
    let client!: ShardClient;
    // One that contests no client id is admitted at once.
    host.connect({ ...manners, user, clientId: user.name, service: "forwarding", peer }, (admitted) => {
      client = admitted as ShardClient;
    });
    this.returnId = id;
    this.user = user;
    this.maxBodyBytes = host.limits.maxMessageSize;
    this.#host = host;
    this.#connection = connection;
    this.#client = client;
    this.#admit = remembering((text) => {
      const address = parseReturnAddress(text);
      return address && signer.honours(id, address) ? { name: address.name, kind: address.kind } : undefined;
    });
    this.session = {
      maxBodyBytes: this.maxBodyBytes,
      openSeries: (request, _, reply) => client.openSeries(request, reply),
      createTemporary: (_kind, _lifetime, reply) => reply(withoutPass()),
      openProducer: ({ series, forwarded }, _, listener, reply) =>
        client.openProducer({ address: undefined, defaultUnit: undefined, series, forwarded }, listener, (made) => {
          if (made instanceof WaybillError) return reply(made);
          reply(new SessionProducer(knowsSegments ? made : new TakingExtensions(made, this), this, true, listener));
        }),
    };
  }

  accept(link: Receiver): void {
    this.#links = [...this.#links.filter(({ isEnding }) => !isEnding), link];
    new ProducerLink(this, link).open({ kind: "target" });
  }

  admitTarget(_text: string, _kind: DestinationKind | undefined, message: Envelope): Address | WaybillError {
    const text = textOf(message.deliveryAnnotation(RETURN_TO_KEY)) ?? "";
    const address = text.length <= LONGEST_NAME ? this.#admit(text) : undefined;
    if (address === undefined) return withoutPass();
    const transit = this.#host.transitFor?.(address);
    if (transit instanceof WaybillError) return transit;
    return transit === undefined ? address : { kind: "queue", name: transit.name };
  }

  /** Reports on what comes back may only go back again. */
  admitReplyTo(text: string, kind: DestinationKind | undefined): Address | WaybillError {
    return parseReturnAddress(text)?.id === this.returnId ? parseAddress(text, kind, false) : withoutPass();
  }

  hold(): Task {
    return this.#connection.hold();
  }

  refuse(link: Link, error: WaybillError): void {
    link.close(toAmqpError(error));
  }

  close(): void {
    for (const link of this.#links) link.suspend();
    this.#client.close();
  }
}

const RETURN_TO_KEY = Buffer.from(RETURN_TO);

function withoutPass(): WaybillError {
  return notAllowed("No message from this broker had that reply-to. Send to a reply-to just as it came.");
}
