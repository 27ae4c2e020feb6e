// The figures that charts draw, gathered as the answers come.

import { useMemo } from "preact/hooks";
import { brokerNow } from "./broker.ts";

export type Sample<Figures> = Figures & { readonly now: number };

const KEPT_MS = 3_600_000;
const MOST_SUBJECTS = 20;

/** Least recently shown first. They outlast their pages, so that a look at another tab does not empty a chart. */
const gathered = new Map<string, Sample<unknown>[]>();

export function useSamples<Figures extends object>(subject: string, latest: Figures | undefined): Sample<Figures>[] {
  return useMemo(() => {
    const now = (latest as Partial<Sample<unknown>> | undefined)?.now ?? brokerNow();
    const samples = (gathered.get(subject) ?? []).filter((sample) => sample.now > now - KEPT_MS && sample.now < now);
    if (latest !== undefined) samples.push({ now, ...latest });
    gathered.delete(subject);
    gathered.set(subject, samples);
    if (gathered.size > MOST_SUBJECTS) gathered.delete(gathered.keys().next().value!);
    return samples as Sample<Figures>[];
  }, [subject, latest]);
}
