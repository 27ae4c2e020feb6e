// Says what a seed found, and how to see it again.

export function describeFailure(seed: number, { violations }: { violations: string[] }, isCluster = false): string {
  const replay = `npm run simulate -- ${isCluster ? "--cluster " : ""}--seeds 1 --from ${seed} --trace`;
  return `Seed ${seed} failed: ${violations[0]}\n  Replay it with: ${replay}`;
}
