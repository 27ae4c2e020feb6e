// Says what a seed found, and how to see it again.

import type { Simulation } from "./simulation.ts";

export function describeFailure(seed: number, { violations }: Simulation): string {
  return `Seed ${seed} failed: ${violations[0]}\n  Replay it with: npm run simulate -- --seeds 1 --from ${seed} --trace`;
}
