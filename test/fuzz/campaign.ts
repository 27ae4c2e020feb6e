// Runs the inputs of one target, and breeds from those that reach something new.

import { Random } from "../simulation/random.ts";
import type { Input, Target } from "./harness.ts";
import { mutate } from "./mutate.ts";

export interface Outcome {
  readonly isNovel: boolean;
  /** In any unit. The harnesses of a target get equal shares of it. */
  readonly cost: number;
}

export type Runner = (harness: string, input: Input) => Promise<Outcome>;

/** Returns each harness's corpus. The same seed gives the same inputs. */
export async function campaign(target: Target, seed: number, run: Runner, goesOn: (inputs: number) => boolean) {
  const random = new Random(seed);
  const lanes = [];
  for (const [name, harness] of Object.entries(target.harnesses)) {
    const corpus = [...(await harness.seeds())];
    for (const input of corpus) await run(name, input);
    lanes.push({ name, harness, corpus, cost: 0 });
  }
  for (let inputs = 0; goesOn(inputs); inputs++) {
    const lane = lanes.reduce((least, other) => (other.cost < least.cost ? other : least));
    const input = mutate(lane.corpus, lane.harness, random);
    const { isNovel, cost } = await run(lane.name, input);
    lane.cost += cost;
    if (isNovel) lane.corpus.push(input);
  }
  return lanes;
}
