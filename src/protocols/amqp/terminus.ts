// What a link's source or target asks for.

import type { Source, Target } from "../../amqp/performatives.ts";
import type { DestinationKind } from "../../session/session.ts";

export function kindOf({ capabilities = [] }: Source | Target): DestinationKind | undefined {
  if (capabilities.includes("queue")) return "queue";
  return capabilities.includes("topic") ? "topic" : undefined;
}
