// What each service counts, for the metrics.

import { WireCounts } from "../base/transport.ts";
import { MessageCounts } from "../session/message-counts.ts";

export class ServiceCounts extends WireCounts {
  readonly messages = new MessageCounts();
  /** Sends that were refused, and whose Open MQ clients had asked for no answer. */
  unansweredRefusals = 0;
}

/** By the name of the service. */
export type CountsByService = ReadonlyMap<string, ServiceCounts>;

export function totalOf(all: Iterable<ServiceCounts>, figure: Exclude<keyof ServiceCounts, "messages">): number {
  return Array.from(all).reduce((sum, counts) => sum + counts[figure], 0);
}
