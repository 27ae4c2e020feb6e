// The remote destinations: how their forwarding is getting on, and what can be done about it.

import { Forward, Plus } from "lucide-preact";
import { Button, Empty } from "../parts/basics.tsx";
import { openDialog } from "../parts/dialog.tsx";
import { type Entered, Field, FormDialog } from "../parts/form.tsx";
import { ForwardingPage, loginAndSettings, STATUS_COLUMNS } from "../parts/forwarding.tsx";
import { PlaceLink } from "../parts/links.tsx";
import { Card, Page } from "../parts/page.tsx";
import { Pairs } from "../parts/pairs.tsx";
import { type Column, Listing } from "../parts/table.tsx";
import { change } from "../state/actions.ts";
import type { ItemOf } from "../state/api.ts";
import { linkTo } from "../state/location.ts";
import { addressOf } from "../state/places.ts";
import { useList } from "../state/query.ts";

const TITLE = "Remote destinations";

const COLUMNS: Column<ItemOf<"remote.list">>[] = [
  { title: "Name", cell: ({ name }) => <a href={linkTo(["remotes", name])}>{name}</a> },
  { title: "Leads to", cell: (row) => row.url },
  ...STATUS_COLUMNS,
];

export function Remotes() {
  return (
    <Page
      title={TITLE}
      about="What is sent to one of these is stored here, and forwarded to another broker."
      actions={
        <Button kind="primary" icon={Plus} onClick={openAdd}>
          Add a remote destination
        </Button>
      }
    >
      <Card>
        <Listing
          label={TITLE}
          list={useList("remote.list", {})}
          columns={COLUMNS}
          keyOf={({ name }) => name}
          empty={<Empty icon={Forward} title="Nothing is forwarded" />}
        />
      </Card>
    </Page>
  );
}

export function Remote({ name }: { name: string }) {
  const queue = <PlaceLink address={addressOf({ kind: "queue", name })} />;
  return <ForwardingPage noun="remote" name={name} factsOf={({ url }) => ({ "Leads to": url, Queue: queue })} />;
}

function openAdd(): void {
  const add = (entered: Entered) =>
    change("remote.add", { name: entered.text("name"), url: entered.text("url"), ...loginAndSettings(entered) });
  openDialog((close) => (
    <FormDialog title="Add a remote destination" kind="wide" verb="Add" close={close} submit={add}>
      <Field label="Local name" name="name" required hint="Clients of this broker send to it." />
      <Field label="URL" name="url" required hint="amqp://user@host:port/address, or amqps://" />
      <Field label="Password" name="password" kind="password" autocomplete="new-password" />
      <Pairs legend="Settings" noun="setting" />
    </FormDialog>
  ));
}
