// What the store's segments take, and what for.

import type { Area } from "./area.ts";
import { isThin } from "./compaction.ts";

export interface Usage {
  usedBytes: number;
  /** Of the bodies that are still needed. */
  liveBytes: number;
  /** Of the segments that only a read or a backup needs. */
  pinnedBytes: number;
  /** Of the segments that compaction would free. */
  thinBytes: number;
}

export function usageOf(areas: readonly Area[]): Usage {
  const usage = { usedBytes: 0, liveBytes: 0, pinnedBytes: 0, thinBytes: 0 };
  for (const { segments, tail } of areas) {
    for (const segment of segments.values()) {
      usage.usedBytes += segment.size;
      usage.liveBytes += Math.min(segment.size, segment.liveBytes);
      if (segment !== tail && segment.liveRows === 0 && segment.holds > 0) usage.pinnedBytes += segment.size;
      if (isThin(segment)) usage.thinBytes += segment.size;
    }
  }
  return usage;
}
