// Turns the API's names for queues, topics and subscriptions into links, and back.

import { linkTo } from "./location.ts";

export type DestinationKind = "queue" | "topic";
export type PlaceKind = DestinationKind | "subscription";

export interface Place {
  readonly kind: PlaceKind;
  /** For a subscription, its id. */
  readonly name: string;
}

export const DEAD_MESSAGES: Place = { kind: "queue", name: "mq.sys.dmq" };

/** What the API takes, whatever the name looks like. */
export function addressOf({ kind, name }: Place): string {
  return `/${kind}/${name}`;
}

/** A bare name is a queue's. */
export function placeAt(address: string): Place {
  const [, kind = "queue", name = address] = /^\/(queue|topic|subscription)\/(.+)$/s.exec(address) ?? [];
  return { kind: kind as PlaceKind, name };
}

export function linkToPlace(place: Place, tab?: string, parameters?: Parameters<typeof linkTo>[1]): string {
  // A browser would take a name of one or two dots for a step in the path.
  const segment = /^(\.\.?$|\/)/.test(place.name) ? addressOf(place) : place.name;
  return linkTo([`${place.kind}s`, segment, ...(tab ? [tab] : [])], parameters);
}

export function placeInLink(kind: PlaceKind, segment: string): Place {
  return { kind, name: placeAt(segment).name };
}

export function isDeadMessages({ kind, name }: Place): boolean {
  return kind === DEAD_MESSAGES.kind && name === DEAD_MESSAGES.name;
}
