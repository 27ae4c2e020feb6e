// The start and end of a link whose sender numbers its messages or commits.

import { LinkProperty } from "../../amqp/extensions.ts";
import type { Link } from "../../amqp/link.ts";
import { numberOf, scalar, textOf, type Value } from "../../amqp/values.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Series, WhenFarFull } from "../../session/session.ts";
import { awaiting, type SendingContext } from "./link-context.ts";
import { kindOf } from "./terminus.ts";

const LONGEST_NAME = 128;
const NUMBER_BOUND = 2 ** 48;

/** Calls back with the link's series, or with nothing if it asks for none or to resume an unknown one. */
export function withSeries(context: SendingContext, link: Link, proceed: (series: Series | undefined) => void): void {
  const { properties, target } = link.remote!;
  if (!properties?.has(LinkProperty.sender)) {
    proceed(undefined);
    return;
  }
  const name = textOf(properties.get(LinkProperty.sender)) ?? "";
  const next = numberOf(properties.get(LinkProperty.next)) ?? 0;
  if (name === "" || name.length > LONGEST_NAME || !Number.isInteger(next) || next < 1 || next >= NUMBER_BOUND) {
    const remedy = `Give ${LinkProperty.sender} 1 to ${LONGEST_NAME} characters, and ${LinkProperty.next} a number from 1.`;
    context.refuse(link, new WaybillError("USAGE", `The link's numbering is not valid. ${remedy}`));
    return;
  }
  const onReplaced = (error: WaybillError): void => context.refuse(link, error);
  // The link may end while the answer waits for the disk.
  const opened = (series: Series | undefined): void => (link.isEnding ? series?.close(false) : proceed(series));
  const resumes = properties.get(LinkProperty.resume) === true;
  context.session.openSeries(
    { name, next, resumes, lasting: forwardingOf(link) !== undefined, onReplaced },
    target?.kind === "target" && target.address ? { address: target.address, kind: kindOf(target) } : undefined,
    awaiting(context, link, opened),
  );
}

/** Set if the link's sender is a forwarder. */
export function forwardingOf({ remote }: Link): WhenFarFull | undefined {
  const asked = remote!.properties?.get(LinkProperty.forwarding);
  return asked === undefined ? undefined : textOf(asked) === "give-up" ? "give-up" : "wait";
}

export function historyProperties(series: Series | undefined): Map<string, Value> | undefined {
  if (series?.history === undefined) return undefined;
  const ulong = (number: number): Value => scalar("ulong", BigInt(number));
  const { last, gaps, doubtfulBelow } = series.history;
  const told = new Map<string, Value>().set(LinkProperty.last, ulong(last)).set(LinkProperty.gaps, gaps.map(ulong));
  return doubtfulBelow === undefined ? told : told.set(LinkProperty.doubtfulBelow, ulong(doubtfulBelow));
}

/** A client that leaves of its own accord will not come back to ask. */
export function endSeries(context: SendingContext, series: Series | undefined, orderly: boolean): void {
  series?.close(orderly && !context.stopping);
}
