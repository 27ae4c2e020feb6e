// What the clients of one run did and were told. The model is these records, and nothing from inside the broker.

import type { SettingsInput } from "../../../src/config/settings.ts";
import type { MessageParts } from "../messages.ts";
import type { ScriptedLink } from "../scripted-peer.ts";
import type { SourceOptions } from "../sources.ts";
import type { Client } from "./client.ts";

/** How long the broker may spend on its disk between deciding something and a client seeing it. */
export const LAG_MS = 50;

export interface Moment {
  /** Orders all the events of a run. */
  readonly tick: number;
  readonly ms: number;
  readonly restarts: number;
  /** The restarts that were not after a clean stop. */
  readonly crashes: number;
}

export type Entry = Partial<NonNullable<SettingsInput["destinations"]>[number]>;

export interface Destination {
  readonly name: string;
  readonly kind: "queue" | "topic";
  readonly address: string;
  readonly origin: "declared" | "pattern" | "first use" | "temporary";
  /** Its settings. */
  readonly entry: Entry;
  /** The connection of a temporary destination. */
  readonly owner?: Client;
  deleted?: boolean;
}

export interface Producer {
  readonly client: Client;
  readonly link: ScriptedLink;
  /** The anonymous relay has none. */
  readonly destination: Destination | undefined;
}

export class Message {
  readonly serial: number;
  readonly producer: Producer;
  readonly destination: Destination;
  readonly sent: Moment;
  /** What the sender wrote. The fields below are what it should mean, after any overrides. */
  readonly parts: Required<Pick<MessageParts, "annotations" | "fields" | "properties">> & MessageParts;
  size = 20;
  persistent = true;
  priority = 4;
  dueMs?: number;
  expiresMs?: number;
  unit?: string;
  mayBeDuplicate?: boolean;
  asksForReports?: boolean;
  transaction?: Transaction;
  answer?: { readonly accepted: boolean; readonly at: Moment };
  readonly deadLetters: { readonly reason: string }[] = [];

  constructor(serial: number, producer: Producer, destination: Destination, sent: Moment, parts: Message["parts"]) {
    this.serial = serial;
    this.producer = producer;
    this.destination = destination;
    this.sent = sent;
    this.parts = parts;
  }
}

export interface Transaction {
  readonly name: string;
  readonly id: Uint8Array;
  /** One that is left `committing` by a crash is in doubt for good. */
  state: "open" | "preparing" | "prepared" | "committing" | "committed" | "rolled back";
  committed?: Moment;
  /** From when the broker may have given it up without a word. */
  fragileFromMs: number;
  readonly sends: Message[];
  readonly acknowledgements: Delivery[];
  /** The router's side of it, through which it can be prepared. */
  handle?: { prepare(xid: string, reply: (error: Error | undefined) => void): void };
}

/** A queue, or one subscription from its making to its end. */
export class Backlog {
  readonly name: string;
  /** A wildcard subscription has none. */
  readonly destination: Destination | undefined;
  readonly admits: (message: Message) => boolean;
  /** When it was first asked for. What was confirmed before cannot be in it. */
  readonly requested: Moment;
  /** What is sent after this must reach it. */
  certainFrom: Moment | undefined;
  ended = false;
  /** Whether it stays without a consumer, and through a restart. */
  lasting = true;
  readonly consumers: Consumer[] = [];
  readonly deliveries = new Map<Message, Delivery[]>();

  constructor(name: string, destination: Destination | undefined, requested: Moment, admits: Backlog["admits"]) {
    this.name = name;
    this.destination = destination;
    this.requested = requested;
    this.admits = admits;
  }

  get entry(): Entry {
    return this.destination?.entry ?? {};
  }

  get isQueue(): boolean {
    return this.destination?.kind === "queue";
  }

  lastDelivery(message: Message): Delivery | undefined {
    return this.deliveries.get(message)?.at(-1);
  }
}

export interface ConsumerRequest extends SourceOptions {
  address: string;
  linkName?: string;
  presettled?: boolean;
  /** What the selector means. */
  selects?: (message: Message) => boolean;
}

export interface Consumer {
  readonly name: string;
  readonly client: Client;
  readonly link: ScriptedLink;
  readonly backlog: Backlog;
  readonly request: ConsumerRequest;
  readonly deliveries: Delivery[];
  /** It has endless credit and accepts everything, as at the end of a run. */
  diligent?: boolean;
  hasDrained?: boolean;
  left?: { readonly how: "left" | "lost"; readonly at: Moment };
}

export interface Delivery {
  readonly message: Message;
  readonly consumer: Consumer;
  readonly at: Moment;
  readonly received: ScriptedLink["messages"][number];
  /** The delivery of the same message from the same backlog that came before. */
  readonly previous: Delivery | undefined;
  end?: {
    readonly how: "accepted" | "rejected" | "released" | "failed" | "left" | "lost";
    readonly at: Moment;
    readonly transaction?: Transaction;
    confirmed?: boolean;
  };
}

export function bodyOf({ serial, size }: Message): Buffer {
  return Buffer.alloc(size, `${serial};`);
}

/** When the sender learned that the message had been taken. */
export function confirmation({ answer, transaction }: Message): Moment | undefined {
  return transaction ? transaction.committed : answer?.accepted ? answer.at : undefined;
}

/** Whether the message is known not to have been taken, so far. */
export function isVoid({ answer, transaction }: Message): boolean {
  return answer?.accepted === false || (transaction !== undefined && !transaction.state.startsWith("commit"));
}

/** Whether the broker must have taken `first` before `second`. */
export function precedes(first: Message, second: Message): boolean {
  if (first.producer === second.producer && first.transaction === second.transaction)
    return first.serial < second.serial;
  return (confirmation(first)?.tick ?? Number.POSITIVE_INFINITY) < second.sent.tick;
}

export function unsettled(consumer: Consumer): Delivery[] {
  return consumer.deliveries.filter(({ end }) => end === undefined);
}

/** Whether the broker has finished with the link. */
export function isDetached({ link, client }: Consumer | Producer): boolean {
  return link.detached !== undefined || client.isClosed;
}
