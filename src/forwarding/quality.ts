// What forwarding promises of a message whose link is lost before the far side has answered.

export const QUALITIES = ["exactly-once", "at-least-once", "at-most-once"] as const;
export type Quality = (typeof QUALITIES)[number];
