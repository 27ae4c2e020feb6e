// Creates a queue or topic, or pauses parts of one.

import { capitalised } from "../../src/management/words.ts";
import { openDialog } from "../parts/dialog.tsx";
import { type Entered, Field, FormDialog, Tick } from "../parts/form.tsx";
import { Pairs, pairsIn } from "../parts/pairs.tsx";
import { change } from "../state/actions.ts";
import type { ItemOf } from "../state/api.ts";
import { go } from "../state/location.ts";
import { type DestinationKind, linkToPlace, placeInLink } from "../state/places.ts";
import { ONCE, useQuery } from "../state/query.ts";

type Pause = ItemOf<"queue.list">["paused"][number];

const PAUSES: Record<Pause, string> = {
  production: "Sends are refused.",
  insertion: "Sends are refused, and what commits or falls due is kept back.",
  consumption: "Nothing is delivered.",
};

export function openCreate(kind: DestinationKind): void {
  openDialog((close) => <Create kind={kind} close={close} />);
}

function Create({ kind, close }: { kind: DestinationKind; close(): void }) {
  const known = useQuery(`${kind}.settings`, {}, ONCE).data?.items;
  const create = async (entered: Entered) => {
    const name = entered.text("name");
    const output = await change(`${kind}.create`, { name, settings: pairsIn(entered) });
    go(linkToPlace(placeInLink(kind, name)));
    return output;
  };
  return (
    <FormDialog title={`Create a ${kind}`} kind="wide" verb="Create" close={close} submit={create}>
      <Field label="Name" name="name" required hint="It lasts until it is deleted, also across restarts." />
      <Pairs legend="Settings" noun="setting" known={known} />
    </FormDialog>
  );
}

export function openPause(kind: DestinationKind, name: string): void {
  const pause = async (entered: Entered) => {
    const what = entered.all("what") as Pause[];
    if (what.length === 0) throw new Error("Nothing is ticked. Choose what to pause.");
    return change(`${kind}.pause`, { name, what });
  };
  openDialog((close) => (
    <FormDialog title={`Pause the ${kind}`} verb="Pause" close={close} submit={pause}>
      <p>A pause lasts until it is ended, also across restarts.</p>
      {Object.entries(PAUSES).map(([what, effect]) => (
        <Tick
          key={what}
          name="what"
          value={what}
          initial={what !== "insertion"}
          label={[<b>{capitalised(what)}</b>, <small>{effect}</small>]}
        />
      ))}
    </FormDialog>
  ));
}
