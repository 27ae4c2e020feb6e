// One message in full, in a drawer beside its list.

import { Route } from "lucide-preact";
import { useState } from "preact/hooks";
import { Button, Callout, CopyButton, Facts, NoData, State } from "../../parts/basics.tsx";
import { Dialog } from "../../parts/dialog.tsx";
import { Moment, sizeText } from "../../parts/figures.tsx";
import { linkToTrace, PlaceLink } from "../../parts/links.tsx";
import { type Column, Table } from "../../parts/table.tsx";
import type { OutputOf } from "../../state/api.ts";
import { addressOf, type Place } from "../../state/places.ts";
import { ONCE, useQuery } from "../../state/query.ts";
import { hexDump, indentedJson } from "./body-text.ts";
import { Deeds, ParkedDeeds } from "./deeds.tsx";

type Message = OutputOf<"message.show">;
type Field = Message["headers"][number];

const FIELD_COLUMNS: Column<Field>[] = [
  {
    title: "Name",
    cell: (field) => (
      <span class="mono" title={field.name}>
        {field.name}
      </span>
    ),
  },
  {
    title: "Value",
    kind: "prose",
    cell: ({ type, value }) =>
      type === "timestamp" ? (
        <>
          {value} (<Moment at={Number(value)} exact />)
        </>
      ) : (
        value
      ),
  },
  { title: "Type", cell: (field) => <span class="muted">{field.type}</span> },
];

export function MessageView({ place, reference, close }: { place: Place; reference: string; close(): void }) {
  const { data, error } = useQuery("message.show", { queue: addressOf(place), ref: reference }, ONCE);
  return (
    <Dialog title="Message" kind="drawer" close={close}>
      <div class="drawer-body">
        {data ? <Details place={place} message={data} close={close} /> : <NoData error={error} />}
      </div>
    </Dialog>
  );
}

function Details({ place, message, close }: { place: Place; message: Message; close(): void }) {
  const { id, ref, state, unit, diedIn, diedOf, dueAt, expiresAt, headers, properties, annotations } = message;
  return (
    <>
      <div class="actions">
        {state !== "held" && <Deeds place={place} chosen={{ refs: [ref] }} which="it" onDone={close} />}
        {state === "parked" && unit !== undefined && <ParkedDeeds place={place} unit={unit} />}
        {id && (
          <a class="button" href={linkToTrace(id)}>
            <Route aria-hidden />
            Trace it
          </a>
        )}
      </div>
      {diedOf && <Callout tone="warn">{diedOf}</Callout>}
      <Facts
        of={{
          "Message id": id && [<span class="mono">{id}</span>, <CopyButton text={id} what="the id" />],
          State: <State is={state} />,
          "Held by": message.heldBy,
          "Died in": diedIn && <PlaceLink address={diedIn} />,
          Arrived: <Moment at={message.arrivedAt} />,
          Due: dueAt && <Moment at={dueAt} />,
          Expires: expiresAt && <Moment at={expiresAt} />,
          "Unit of order": unit,
          Delivery: `${message.persistent ? "Persistent" : "Not persistent"}, priority ${message.priority}`,
          Failures: message.failures,
          Size: sizeText(message.size),
        }}
      />
      <Body message={message} />
      {Object.entries({ Properties: properties, Headers: headers, Annotations: annotations }).map(
        ([title, fields]) =>
          fields.length > 0 && (
            <section key={title}>
              <h3>{title}</h3>
              <Table label={title} rows={fields} columns={FIELD_COLUMNS} keyOf={(_, index) => index} />
            </section>
          ),
      )}
    </>
  );
}

function Body({ message: { body, bodyEncoding, bodyIsCut } }: { message: Message }) {
  const [isRaw, setRaw] = useState(false);
  const isBytes = bodyEncoding === "base64";
  const laidOut = isBytes ? hexDump(body) : indentedJson(body);
  const other = isBytes ? ["base64", "hex"] : ["as sent", "indented"];
  return (
    <section>
      <div class="body-head">
        <h3>Body{bodyIsCut && ", its beginning only"}</h3>
        {laidOut && (
          <Button kind="quiet" onClick={() => setRaw(!isRaw)}>
            Show {other[Number(isRaw)]}
          </Button>
        )}
        <CopyButton text={body} what="the body" />
      </div>
      {body === "" ? <p class="muted">It is empty.</p> : <pre>{isRaw ? body : (laidOut ?? body)}</pre>}
    </section>
  );
}
