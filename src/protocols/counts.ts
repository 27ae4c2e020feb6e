// What the services of one broker count together, for its metrics.

import { WireCounts } from "../base/transport.ts";

export class ServiceCounts extends WireCounts {
  /** Sends that were refused, and whose Open MQ clients had asked for no answer. */
  unansweredRefusals = 0;
}
