// What holds up the bridges that take from a queue, or that bring to it.

import { counted, quote } from "../../base/text.ts";
import type { Bridge } from "../../forwarding/bridges/bridge.ts";
import { Bridges } from "../../forwarding/bridges/bridges.ts";
import { type Finding, mend, type Patient } from "./finding.ts";
import { troubleText } from "./forwarding.ts";

const STATES: Record<Bridge["status"]["state"], string> = {
  forwarding: "is working",
  paused: "is paused",
  "held-back": "is waiting for room at its target",
  connecting: "is connecting",
  retrying: "is not working",
  refused: "refuses to start",
};

export function bridges({ router, queue, destination, now }: Patient): Finding[] {
  const concerned = [...(Bridges.of(router)?.byName.values() ?? [])].filter(
    (bridge) => bridge.queue === queue || bridge.destination === destination,
  );
  return concerned.map((bridge) => {
    const { definition, source, target, status } = bridge;
    const { name } = definition;
    const { state, leftAtSource, nextRetryAt } = status;
    const sentences = [
      `The bridge ${quote(name)}, from ${source.label} to ${target.label}, ${STATES[state]}.`,
      ...troubleText(status, now),
      leftAtSource > 0 && `It has left ${counted(leftAtSource, "message")} at its source.`,
    ];
    const mends = [
      ...(bridge.isPaused ? [mend("Resume it", "bridge.resume", { name })] : []),
      ...(nextRetryAt === undefined ? [] : [mend("Try again now", "bridge.retry", { name })]),
      mend("See its settings", "bridge.show", { name }),
    ];
    const blocking = state !== "forwarding" && state !== "connecting" && (bridge.queue !== queue || queue.messages > 0);
    return { cause: "forwarding", blocking, text: sentences.filter(Boolean).join(" "), mends };
  });
}
