// Writes the broker's figures to its log at a steady pace.

import { brokerFigures, heapFigures, type Sources } from "../topics/samples.ts";

/** How soon a change of the interval is noticed. */
const LONGEST_WAIT_MS = 1000;

/** It ends with the router's clock. `intervalMs` is asked again and again, and 0 is never. */
export function logMetrics(sources: Sources, intervalMs: () => number): void {
  const { clock, logger, traffic } = sources.router;
  const counts = () => ({ at: clock.elapsed(), in: traffic.messagesIn, out: traffic.messagesOut });
  let before = counts();
  const look = (): void => {
    const now = counts();
    const interval = intervalMs();
    const isDue = interval > 0 && now.at - before.at >= interval;
    const perSecond = (flow: "in" | "out") => Math.round((1000 * (now[flow] - before[flow])) / (now.at - before.at));
    if (isDue) {
      const rates = { msgsInPerSecond: perSecond("in"), msgsOutPerSecond: perSecond("out") };
      logger.info({ event: "broker.metrics", ...rates, ...brokerFigures(sources), ...heapFigures() }, "Metrics.");
    }
    if (isDue || interval === 0) before = now;
    clock.after(Math.min(LONGEST_WAIT_MS, Math.ceil(before.at + (interval || LONGEST_WAIT_MS) - now.at)), look);
  };
  look();
}
