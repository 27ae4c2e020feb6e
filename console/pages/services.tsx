// The services that clients connect to, and what can be done to the broker as a whole.

import { confirm } from "../dialogs/confirm.tsx";
import { Button, State } from "../parts/basics.tsx";
import { openDialog } from "../parts/dialog.tsx";
import { countText } from "../parts/figures.tsx";
import { type Entered, Field, FormDialog } from "../parts/form.tsx";
import { Card, Page } from "../parts/page.tsx";
import { type Column, Listing } from "../parts/table.tsx";
import { act, change } from "../state/actions.ts";
import type { ItemOf } from "../state/api.ts";
import { isCluster } from "../state/broker.ts";
import { linkTo } from "../state/location.ts";
import { useList } from "../state/query.ts";

type Row = ItemOf<"service.list">;

const STATE_CHANGES = [
  { verb: "resume", label: "Resume", leadsTo: "running" },
  { verb: "quiesce", label: "Quiesce", leadsTo: "quiesced" },
  { verb: "pause", label: "Pause", leadsTo: "paused" },
] as const;

const COLUMNS: Column<Row>[] = [
  { title: "Name", cell: ({ name }) => <a href={linkTo(["connections"], { service: name })}>{name}</a> },
  { title: "Protocol", cell: (row) => row.title },
  { title: "State", cell: (row) => <State is={row.state} /> },
  { title: "URL", kind: "wide", cell: (row) => <span class="mono">{row.url}</span> },
  {
    title: "Connections",
    kind: "number",
    cell: (row) => `${countText(row.connections)} of ${countText(row.maxConnections)}`,
  },
  { title: "Messages in", kind: "number", cell: (row) => countText(row.messagesIn) },
  { title: "Messages out", kind: "number", cell: (row) => countText(row.messagesOut) },
  { title: "Actions", kind: "actions", cell: (row) => <ServiceActions of={row} /> },
];

const BROKER_CHANGES = [
  { name: "broker.quiesce", label: "Quiesce", effect: "Refuses new connections. Those that are open go on." },
  { name: "broker.pause", label: "Pause", effect: "Stops all traffic, and refuses new connections." },
  { name: "broker.compact", label: "Compact", effect: "Gives back the disk space that no message needs." },
  { name: "broker.restart", label: "Restart", effect: "Stops cleanly, and starts with the settings read again." },
  { name: "broker.stop", label: "Stop", effect: "Stops cleanly. The console cannot start it again." },
] as const;

export function Services() {
  return (
    <Page
      title="Services"
      about="A quiesced service refuses new connections. A paused one also stops its clients' traffic."
    >
      <Card>
        <Listing
          label="Services"
          list={useList("service.list", {})}
          columns={COLUMNS}
          keyOf={({ name }) => name}
          empty={null}
        />
      </Card>
      <Card
        title={isCluster() ? "The whole cluster, except that Restart and Stop are for this node" : "The whole broker"}
      >
        {BROKER_CHANGES.map(({ name, label, effect }) => (
          <div key={name} class="offer">
            <Button
              label={`${label} the broker`}
              onClick={async () => (await isMeant(name, "the broker")) && act(name, {})}
            >
              {label}
            </Button>
            <p>{effect}</p>
          </div>
        ))}
      </Card>
    </Page>
  );
}

/** The API does not ask about what can be undone, but one stray click must not shut every client out. */
async function isMeant(operation: string, subject: string): Promise<boolean> {
  const verb = operation.split(".")[1];
  if (verb === "pause") return confirm(verb, `This stops all traffic through ${subject} until it is resumed.`);
  return verb !== "quiesce" || confirm(verb, `This makes ${subject} refuse new connections until it is resumed.`);
}

function ServiceActions({ of: { name, isAdmin, state, maxConnections } }: { of: Row }) {
  const save = (entered: Entered) => change("service.update", { name, maxConnections: Number(entered.text("most")) });
  const askLimit = () =>
    openDialog((close) => (
      <FormDialog title={`Limit ${name}`} verb="Save" close={close} submit={save}>
        <Field
          label="The most connections"
          name="most"
          initial={String(maxConnections)}
          required
          hint="It lasts until the broker stops."
        />
      </FormDialog>
    ));
  // The broker refuses to shut its operators out.
  const changes = isAdmin ? [] : STATE_CHANGES.filter(({ leadsTo }) => leadsTo !== state);
  return (
    <>
      {changes.map(({ verb, label }, position) => (
        <Button
          key={position}
          label={`${label} ${name}`}
          onClick={async () =>
            (await isMeant(`service.${verb}`, `the ${name} service`)) && act(`service.${verb}`, { name })
          }
        >
          {label}
        </Button>
      ))}
      <Button label={`Limit ${name}`} onClick={askLimit}>
        Limit
      </Button>
    </>
  );
}
