// What forwarding promises of a message whose link is lost before the far side has answered.

export const QUALITIES = ["exactly-once", "at-least-once", "at-most-once"] as const;
export type Quality = (typeof QUALITIES)[number];

export interface Qualities {
  readonly quality: Quality;
  /** Default: `quality`. */
  readonly nonPersistentQuality?: Quality | undefined;
}

/** Both kinds of message share one link, and so stay in order. It has to keep what either needs. */
export function qualityOfLink({ quality, nonPersistentQuality = quality }: Qualities): Quality {
  if (quality === "at-least-once") return nonPersistentQuality;
  return nonPersistentQuality === "exactly-once" ? nonPersistentQuality : quality;
}
