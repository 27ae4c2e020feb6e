// What a bridge adds to a message that leaves it: a count that ends loops and, for some targets, an id.

import { createHash } from "node:crypto";
import { numberOf, scalar, textOf } from "../../amqp/values.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Edits } from "../../message/edit.ts";
import type { Envelope } from "../../message/envelope.ts";
import { DUPLICATE_ID } from "../../message/jms-fields.ts";
import { Reason } from "../../message/mq/constants.ts";
import { type Adapter, MOST_HOPS } from "../outfitter.ts";

/** A message annotation, since that is what other brokers pass on. */
const BRIDGES_CROSSED = "x-opt-waybill-bridges";
const CROSSED_KEY = Buffer.from(BRIDGES_CROSSED);
const DUPLICATE_ID_KEY = Buffer.from(DUPLICATE_ID);
const STAMP = "waybill-bridge:";

const COUNTED: readonly Edits[] = Array.from({ length: MOST_HOPS }, (_, earlier) => ({
  annotations: new Map([[BRIDGES_CROSSED, scalar("int", earlier + 1)]]),
}));

export function countCrossing(message: Envelope): Edits | WaybillError {
  const earlier = Math.max(0, Math.floor(numberOf(message.annotation(CROSSED_KEY)) ?? 0) || 0);
  if (earlier < MOST_HOPS) return COUNTED[earlier]!;
  const problem = `It has crossed ${earlier} bridges, so it is going round in a loop.`;
  return new WaybillError("REFUSED", `${problem} Check where the bridges lead.`, { reason: Reason.backedOut });
}

/**
 * Gives each message an id that is the same whenever it is sent. Its content is part of that, because a restore from a
 * backup uses sequences again, and the target would drop the new messages. One that a crash may forget is named by
 * `run`, for the same reason.
 */
export function stampingAs(bridge: string, run: string): Adapter {
  return (message, _, sequence) => {
    const edits = countCrossing(message);
    const own = message.hasVendorProperties ? (message.applicationProperty(DUPLICATE_ID_KEY) ?? "") : "";
    if (edits instanceof WaybillError || (own !== "" && !textOf(own)?.startsWith(STAMP))) return edits;
    const digest = createHash("sha256")
      .update(`${message.durable ? bridge : run}:${sequence}:`)
      .update(message.bytes.subarray(message.propertiesStart, message.end))
      .digest("base64url");
    return { ...edits, applicationProperties: new Map([[DUPLICATE_ID, STAMP + digest.slice(0, 22)]]) };
  };
}
