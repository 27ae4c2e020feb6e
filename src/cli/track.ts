// `waybill send --track`: shows each report on what is sent, and ends once they say that all of it was consumed.

import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { Connection, MessageFields, Report, TrackingStatus } from "../client/index.ts";
import type { CommonOptions } from "./common-options.ts";
import { answer } from "./output.ts";
import type { SentOne, Shipment } from "./send-one.ts";

export interface TrackOptions extends CommonOptions, Pick<MessageFields, "replyTo"> {
  /** In milliseconds, from the end of the send. */
  readonly timeout?: number;
}

const REPORTS = { arrival: true, delivery: true, expiry: true, exception: true };
const VERBS = {
  arrival: "arrived",
  delivery: "consumed",
  expiry: "expired",
  exception: "failed",
  positive: "approved",
  negative: "refused",
};
const MOST_RANGES_SHOWN = 10;

export async function sendAndTrack(
  connection: Connection,
  shipment: Shipment,
  options: TrackOptions,
  onSent: (sent: SentOne) => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  const replyTo = options.replyTo ?? (await connection.temporaryQueue());
  const tracker = await connection.track(replyTo, shipment.id, { onReport: (report) => show(report, options) });
  const sending = new AbortController();
  const [sent] = await Promise.all([
    shipment.send({ replyTo, reports: REPORTS }).finally(() => sending.abort()),
    tracker.wait({ signal: sending.signal }).catch(unlessAborted),
  ]);
  await onSent(sent);
  const status =
    (await tracker.wait({ timeoutMs: options.timeout, signal }).catch(unlessAborted)) ??
    (await tracker.wait({ timeoutMs: 0 }));
  await tracker.close();
  const line = "Delivered: all of it has been consumed.";
  await answer(options, summaryOf(status), status.state === "delivered" ? [line] : []);
  if (status.state === "delivered") return;
  const left = `Not consumed: ${rangesOf(status, sent.bytes)}.`;
  if (status.state === "waiting")
    throw new WaybillError("TIMEOUT", `Stopped waiting, but the message is still sent. ${left}`);
  const orphans = sent.groupId
    ? ` Its other segments may be left as orphans, with the group id ${quote(sent.groupId)}.`
    : "";
  throw new WaybillError("INCOMPLETE", `It was not delivered. ${status.because} ${left}${orphans}`);
}

function show({ kind, feedback, description, part }: Report, options: TrackOptions): Promise<void> {
  const where = part === undefined ? "part of it" : `bytes ${part.from} to ${part.to}`;
  const why = kind === "arrival" || kind === "delivery" ? "" : `: ${description}`;
  const fields = { report: kind, feedback, description, from: part?.from, to: part?.to };
  return answer(options, fields, [`${VERBS[kind].padEnd(8)}  ${where}${why}`]);
}

function summaryOf(status: TrackingStatus): object {
  if (status.state === "delivered") return status;
  const missing = status.missing.map(({ from, to }) => ({ from, to }));
  return { state: status.state, because: status.state === "failed" ? status.because : undefined, missing };
}

function rangesOf({ missing }: Exclude<TrackingStatus, { state: "delivered" }>, bytes: number): string {
  const shown = missing.slice(0, MOST_RANGES_SHOWN).map(({ from, to = bytes }) => `${from} to ${to}`);
  const more = missing.length - shown.length;
  return `bytes ${shown.join(", ") || `0 to ${bytes}`}${more > 0 ? `, and ${more} more` : ""}`;
}

function unlessAborted(error: WaybillError): undefined {
  if (error.code !== "ABORTED") throw error;
  return undefined;
}
