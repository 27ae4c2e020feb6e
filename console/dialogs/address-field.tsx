// A field for a queue or topic, which suggests those that exist.

import { useState } from "preact/hooks";
import { Field } from "../parts/form.tsx";
import { manage } from "../state/api.ts";
import { addressOf, type Place, placeAt } from "../state/places.ts";
import { ONCE, usePoll } from "../state/query.ts";

const MOST_OF_A_KIND = 6;

export function useDestinationsLike(search: string) {
  const load = async (signal: AbortSignal): Promise<Place[]> => {
    const lists = (["queue", "topic"] as const).map(async (kind) => {
      const { items } = await manage(`${kind}.list`, { search, limit: MOST_OF_A_KIND }, signal);
      return items.map(({ name }) => ({ kind, name }));
    });
    return (await Promise.all(lists)).flat();
  };
  return usePoll(search, load, ONCE);
}

export function AddressField({ label, hint, initial = "" }: { label: string; hint: string; initial?: string }) {
  const [typed, setTyped] = useState(initial);
  const suggestions = (useDestinationsLike(placeAt(typed.trim()).name).data ?? []).map(addressOf);
  return <Field {...{ label, hint, initial, suggestions }} name="address" required onInput={setTyped} />;
}
