// Tells the log when a destination has filled to its threshold, and when it has drained again.

import type { Logger } from "../base/logger.ts";
import type { Destination } from "./destination.ts";

/** Called about once a second, for every destination. */
export function checkThresholds(destination: Destination, logger: Logger): void {
  const { policy, isOverThreshold } = destination;
  const { warnAtMessages, warnAtSize } = policy;
  if (!isOverThreshold && Math.min(warnAtMessages, warnAtSize) === Number.POSITIVE_INFINITY) return;
  const { clearAtMessages = warnAtMessages / 2, clearAtSize = warnAtSize / 2 } = policy;
  const { queues } = destination;
  const messages = queues.reduce((most, queue) => Math.max(most, queue.messages), 0);
  const bytes = queues.reduce((most, queue) => Math.max(most, queue.bytes), 0);
  const isHigh = messages >= warnAtMessages || bytes >= warnAtSize;
  const isLow = messages <= clearAtMessages && bytes <= clearAtSize;
  if (isOverThreshold ? isHigh || !isLow : !isHigh) return;
  destination.isOverThreshold = isHigh;
  const fields = { destination: destination.address, messages, bytes };
  if (isHigh)
    logger.warn(
      { event: "destination.over-threshold", ...fields },
      "A destination has reached its threshold. Check its consumers.",
    );
  else logger.info({ event: "destination.under-threshold", ...fields }, "A destination is under its threshold again.");
}
