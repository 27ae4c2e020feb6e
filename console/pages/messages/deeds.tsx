// The buttons that replay, move or delete some messages.

import { CornerUpRight, RotateCcw, Trash2 } from "lucide-preact";
import { AddressField } from "../../dialogs/address-field.tsx";
import { Button } from "../../parts/basics.tsx";
import { openDialog } from "../../parts/dialog.tsx";
import { type Entered, FormDialog } from "../../parts/form.tsx";
import { act, change } from "../../state/actions.ts";
import type { InputOf } from "../../state/api.ts";
import { addressOf, isDeadMessages, type Place } from "../../state/places.ts";

export type Chosen = Pick<InputOf<"message.delete">, "refs" | "selector" | "id" | "all">;

interface DeedsProps {
  readonly place: Place;
  readonly chosen: Chosen;
  /** Follows each verb, as in "Move all". */
  readonly which: string;
  onDone(): void;
}

export function Deeds({ place, chosen, which, onDone }: DeedsProps) {
  const queue = addressOf(place);
  const finish = async (isDone: Promise<boolean>) => (await isDone) && onDone();
  const move = async (entered: Entered) => {
    const output = await change("message.move", { queue, ...chosen, to: entered.text("address") });
    if (output) onDone();
    return output;
  };
  const askWhere = () =>
    openDialog((close) => (
      <FormDialog title={`Move ${which}`} verb="Move" close={close} submit={move}>
        <AddressField label="To" hint="A queue or topic that exists." />
      </FormDialog>
    ));
  return (
    <>
      {isDeadMessages(place) && (
        <Button kind={chosen.refs && "primary"} icon={RotateCcw} onClick={() => finish(act("message.replay", chosen))}>
          Replay {which}
        </Button>
      )}
      <Button icon={CornerUpRight} onClick={askWhere}>
        Move {which}
      </Button>
      <Button icon={Trash2} onClick={() => finish(act("message.delete", { queue, ...chosen }))}>
        Delete {which}
      </Button>
    </>
  );
}

/** Without a unit, for all that are parked. */
export function ParkedDeeds({ place, unit }: { place: Place; unit?: string }) {
  const input = { queue: addressOf(place), unit };
  const which = unit === undefined ? " all" : "";
  return (
    <>
      <Button onClick={() => act("parked.retry", input)}>Retry{which}</Button>
      <Button onClick={() => act("parked.skip", input)}>Skip{which}</Button>
    </>
  );
}
