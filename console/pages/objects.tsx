// The administered objects: connection factories and destinations that clients look up by name.

import { BookMarked, Plus } from "lucide-preact";
import { useState } from "preact/hooks";
import { Badge, Button, Empty } from "../parts/basics.tsx";
import { openDialog } from "../parts/dialog.tsx";
import { Filter } from "../parts/filters.tsx";
import { type Entered, Field, FormDialog, Tick } from "../parts/form.tsx";
import { Card, Page } from "../parts/page.tsx";
import { Pairs, pairsIn } from "../parts/pairs.tsx";
import { type Column, Listing } from "../parts/table.tsx";
import { act, change } from "../state/actions.ts";
import type { ItemOf } from "../state/api.ts";
import { useLocation } from "../state/location.ts";
import { ONCE, useList, useQuery } from "../state/query.ts";

type Row = ItemOf<"object.list">;

/** Each answer reads the file. */
const EVERY_MS = 10_000;
const FIRST_ATTRIBUTE: Record<Row["type"], string> = {
  factory: "urls",
  queue: "name",
  topic: "name",
  server: "url",
  foreign: "server",
};

const COLUMNS: Column<Row>[] = [
  { title: "Name", cell: ({ name }) => <b title={name}>{name}</b> },
  {
    title: "Type",
    cell: ({ type, readOnly }) => (
      <span class="named">
        <Badge tone="info">{type}</Badge>
        {readOnly && <Badge>read-only</Badge>}
      </span>
    ),
  },
  {
    title: "Attributes",
    kind: "prose",
    cell: (row) =>
      Object.entries({ ...textsOf(row), ...(row.passwordHidden && { password: "••••••" }) }).map(([key, value]) => (
        <span key={key} class="attribute">
          <span class="muted">{key}</span> {value}
        </span>
      )),
  },
  {
    title: "Actions",
    kind: "actions",
    cell: (row) => [
      <Button label={`Edit ${row.name}`} onClick={() => openEditor(row)}>
        Edit
      </Button>,
      <Button
        label={`Remove ${row.name}`}
        onClick={() => act("object.remove", { name: row.name, force: row.readOnly })}
      >
        Remove
      </Button>,
    ],
  },
];

export function Objects() {
  const { search } = useLocation().parameters;
  return (
    <Page
      title="Administered objects"
      about="Connection factories and destinations that clients look up by name."
      actions={
        <Button kind="primary" icon={Plus} onClick={() => openEditor()}>
          Add an object
        </Button>
      }
    >
      <Card actions={<Filter label="Filter objects" />}>
        <Listing
          label="Administered objects"
          list={useList("object.list", { search }, EVERY_MS)}
          columns={COLUMNS}
          keyOf={({ name }) => name}
          isFiltered={search}
          empty={
            <Empty icon={BookMarked} title="No objects yet">
              They keep brokers' addresses and queues' names out of programs.
            </Empty>
          }
        />
      </Card>
    </Page>
  );
}

function openEditor(object?: Row): void {
  openDialog((close) => <Editor object={object} close={close} />);
}

function Editor({ object, close }: { object: Row | undefined; close(): void }) {
  const [type, setType] = useState(object?.type ?? "factory");
  const known = useQuery("object.attributes", { type }, ONCE).data?.items.filter(
    ({ key }) => key !== "type" && key !== "readOnly",
  );
  const submit = (entered: Entered) => (object ? update(object, entered) : add(type, entered));
  return (
    <FormDialog
      title={object ? `Edit ${object.name}` : "Add an object"}
      kind="wide"
      verb={object ? "Save" : "Add"}
      close={close}
      submit={submit}
    >
      {!object && [
        <Field label="Name" name="name" required hint="What clients look up." />,
        <Field
          label="Type"
          name="kind"
          choices={Object.keys(FIRST_ATTRIBUTE)}
          onInput={(chosen) => setType(chosen as Row["type"])}
        />,
      ]}
      <Pairs
        key={type}
        legend="Attributes"
        noun="attribute"
        known={known}
        initial={object ? textsOf(object) : { [FIRST_ATTRIBUTE[type]]: "" }}
      />
      {object?.passwordHidden && <Tick label="Remove its password" name="forget" />}
      <Tick
        label={[<b>Read-only</b>, <small>Programs can neither change nor remove it.</small>]}
        name="readOnly"
        initial={object?.readOnly}
      />
    </FormDialog>
  );
}

function add(type: Row["type"], entered: Entered) {
  const attributes = { ...pairsIn(entered), ...(entered.text("readOnly") && { readOnly: true }) };
  return change("object.add", { type, name: entered.text("name"), attributes });
}

function update(object: Row, entered: Entered) {
  const [before, after] = [textsOf(object), pairsIn(entered)];
  const changed = Object.entries(after).filter(([key, value]) => value !== before[key]);
  const removed = Object.keys(before).filter((key) => !Object.hasOwn(after, key));
  const readOnly = entered.text("readOnly") !== "";
  return change("object.update", {
    name: object.name,
    attributes: { ...Object.fromEntries(changed), ...(readOnly !== object.readOnly && { readOnly }) },
    unset: entered.text("forget") ? [...removed, "password"] : removed,
    force: object.readOnly,
  });
}

function textsOf({ attributes }: Row): Record<string, string> {
  return Object.fromEntries(Object.entries(attributes).map(([key, value]) => [key, [value].flat().join(", ")]));
}
