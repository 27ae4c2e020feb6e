// Numbers, sizes and times as the console writes them.

import { approximateSize } from "../../src/base/units.ts";
import { spanText } from "../../src/management/words.ts";
import { brokerNow } from "../state/broker.ts";

const whole = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const fine = new Intl.NumberFormat(undefined, { maximumFractionDigits: 1 });
const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" } as const;
const clock = new Intl.DateTimeFormat(undefined, CLOCK);
const exactClock = new Intl.DateTimeFormat(undefined, { ...CLOCK, fractionalSecondDigits: 3 });
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

export const countText = (count: number): string => whole.format(count);
export const shortText = (count: number): string => compact.format(count);
export const rateText = (rate: number): string => (rate < 10 ? fine : whole).format(rate);
export const sizeText = (bytes: number): string => approximateSize(Math.round(bytes));
export const clockText = (time: number): string => clock.format(time);
/** The figures are two seconds apart, so milliseconds would only flicker. */
export const ageText = (ms: number): string => (ms < 1000 ? "0s" : spanText(ms));

export function ageOf(since: number | undefined, now = brokerNow()): number {
  return since === undefined ? 0 : Math.max(0, now - since);
}

export function None() {
  return <span class="faint">–</span>;
}

/** Zeros recede, so that the eye finds the rest. */
export function Count({ of, text = countText }: { of: number; text?: (count: number) => string }) {
  const shown = text(of);
  return <span class={of === 0 || shown === text(0) ? "faint" : undefined}>{shown}</span>;
}

export function Age({ since }: { since: number | undefined }) {
  if (since === undefined) return <None />;
  return <time title={fullTime(since)}>{ageText(ageOf(since))}</time>;
}

/** With its day, unless that is today. */
export function Moment({ at, exact }: { at: number | undefined; exact?: boolean }) {
  if (at === undefined) return <None />;
  // A sender can give a time that no calendar reaches.
  if (Number.isNaN(new Date(at).getTime())) return <span>{at} ms after 1970</span>;
  const date = day.format(at);
  const prefix = date === day.format(brokerNow()) ? "" : `${date}, `;
  return <time title={fullTime(at)}>{prefix + (exact ? exactClock : clock).format(at)}</time>;
}

function fullTime(time: number): string {
  return new Date(time).toISOString();
}
