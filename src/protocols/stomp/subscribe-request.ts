// Reads a SUBSCRIBE frame, in the spellings of ActiveMQ, Artemis, Open MQ and RabbitMQ.

import { convertingStrings } from "../../selector/selector.ts";
import type { DestinationKind, SubscriptionName } from "../../session/session.ts";
import { ABSENT, type HeaderList, Word } from "../text/header-list.ts";
import { badValue, booleanAt, wholeNumberAt } from "../text/header-values.ts";
import { Header } from "../text/standard-headers.ts";
import { kindAt, required, type StompContext } from "./context.ts";

export const ID = new Word("id");
const ACK_MODES = ["auto", "client", "client-individual"] as const;
const DEFAULT_PREFETCH = 1000;

const words = (...texts: string[]): Word[] => texts.map((text) => new Word(text));
const DURABLE_NAME = words(
  "durable-subscription-name",
  "durable-subscriber-name",
  "activemq.subscriptionName",
  "activemq.subcriptionName",
);
const SHARED_NAME = words("x-queue-name");
const SHARED = words("shared");
const DURABLE = words("durable", "persistent");
const AUTO_DELETE = words("auto-delete");
const NO_LOCAL = words("no-local", "activemq.noLocal");
const BROWSER = words("browser");
const ROUTING = words("subscription-type");
const SELECTOR = new Word("selector");
const PREFETCH_COUNT = new Word("prefetch-count");
const PREFETCH_SIZE = new Word("activemq.prefetchSize");
const WINDOW_BYTES = words("consumer-window-size", "activemq.consumerWindowSize");

export type NamedSubscription = SubscriptionName & { readonly durable: boolean; readonly shared: boolean };

export interface SubscribeRequest {
  /** STOMP 1.0 needs none. */
  readonly id: string | undefined;
  readonly destination: string;
  readonly kind: DestinationKind | undefined;
  readonly ack: (typeof ACK_MODES)[number];
  readonly selector: string | undefined;
  readonly noLocal: boolean;
  readonly browse: boolean;
  readonly subscription: NamedSubscription;
  /** How much may be unacknowledged. */
  readonly mostMessages: number;
  readonly mostBytes: number;
}

export function readSubscribe(context: StompContext, headers: HeaderList): SubscribeRequest {
  const id = context.writer.dialect.version === "1.0" ? headers.get(ID) : required("SUBSCRIBE", headers, ID);
  const destination = required("SUBSCRIBE", headers, Header.destination);
  const ack = ACK_MODES.find((mode) => mode === (headers.get(Header.ack) ?? "auto"));
  if (ack === undefined) throw badValue(headers, headers.find(Header.ack), "auto, client or client-individual");
  return {
    id,
    destination,
    kind: kindAt(headers, findAny(headers, ROUTING)),
    ack,
    selector: convertingStrings(headers.get(SELECTOR)),
    noLocal: flag(headers, NO_LOCAL),
    browse: flag(headers, BROWSER),
    subscription: subscriptionOf(context, headers, id, destination),
    ...prefetchOf(headers),
  };
}

/** What a client gets that names a temporary queue in `reply-to` without subscribing to it. */
export function replySubscription(destination: string): SubscribeRequest {
  const subscription = { name: "", global: false, durable: false, shared: false };
  const unused = { kind: undefined, selector: undefined, noLocal: false, browse: false };
  return { id: destination, destination, ack: "auto", subscription, mostMessages: 1, mostBytes: 1, ...unused };
}

export function subscriptionOf(
  { hasClientId, session }: StompContext,
  headers: HeaderList,
  id = "",
  destination = "",
): NamedSubscription {
  const durableName = findAny(headers, DURABLE_NAME);
  if (durableName !== ABSENT) {
    return { name: headers.value(durableName), global: !hasClientId, durable: true, shared: flag(headers, SHARED) };
  }
  const sharedName = findAny(headers, SHARED_NAME);
  const durable = flag(headers, DURABLE) && !flag(headers, AUTO_DELETE);
  // Ids such as "sub-0" recur, so they name a subscription only together with its user and topic.
  const name = sharedName === ABSENT ? `${session.user.name} ${destination} ${id}` : headers.value(sharedName);
  return { name, global: true, durable, shared: durable || sharedName !== ABSENT };
}

function prefetchOf(headers: HeaderList): Pick<SubscribeRequest, "mostMessages" | "mostBytes"> {
  const count = headers.find(PREFETCH_COUNT);
  const size = headers.find(PREFETCH_SIZE);
  const window = findAny(headers, WINDOW_BYTES);
  const unlimited = Number.POSITIVE_INFINITY;
  let mostMessages = window === ABSENT ? DEFAULT_PREFETCH : unlimited;
  if (count !== ABSENT) mostMessages = wholeNumberAt(headers, count) || unlimited;
  else if (size !== ABSENT) mostMessages = Math.max(1, wholeNumberAt(headers, size));
  const hasWindow = window !== ABSENT && headers.value(window) !== "-1";
  return { mostMessages, mostBytes: hasWindow ? wholeNumberAt(headers, window) : unlimited };
}

function findAny(headers: HeaderList, names: readonly Word[]): number {
  return names.map((name) => headers.find(name)).find((index) => index !== ABSENT) ?? ABSENT;
}

function flag(headers: HeaderList, names: readonly Word[]): boolean {
  return booleanAt(headers, findAny(headers, names), false);
}
