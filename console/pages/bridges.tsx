// The bridges: what each joins, and how it is getting on.

import { ArrowLeftRight, Plus } from "lucide-preact";
import { Button, Empty } from "../parts/basics.tsx";
import { openDialog } from "../parts/dialog.tsx";
import { Count, None } from "../parts/figures.tsx";
import { type Entered, Field, FormDialog } from "../parts/form.tsx";
import { ForwardingPage, loginAndSettings, STATUS_COLUMNS } from "../parts/forwarding.tsx";
import { PlaceLink } from "../parts/links.tsx";
import { Card, Page } from "../parts/page.tsx";
import { Pairs } from "../parts/pairs.tsx";
import { type Column, Listing } from "../parts/table.tsx";
import { change } from "../state/actions.ts";
import type { ItemOf } from "../state/api.ts";
import { linkTo } from "../state/location.ts";
import { useList } from "../state/query.ts";

const COLUMNS: Column<ItemOf<"bridge.list">>[] = [
  { title: "Name", cell: ({ name }) => <a href={linkTo(["bridges", name])}>{name}</a> },
  { title: "Source", cell: (row) => row.source },
  { title: "Target", cell: (row) => row.target },
  ...STATUS_COLUMNS,
];

export function Bridges() {
  return (
    <Page
      title="Bridges"
      about="Each takes the messages of one destination to another, on any AMQP 1.0 brokers."
      actions={
        <Button kind="primary" icon={Plus} onClick={openAdd}>
          Add a bridge
        </Button>
      }
    >
      <Card>
        <Listing
          label="Bridges"
          list={useList("bridge.list", {})}
          columns={COLUMNS}
          keyOf={({ name }) => name}
          empty={<Empty icon={ArrowLeftRight} title="No bridges" />}
        />
      </Card>
    </Page>
  );
}

export function Bridge({ name }: { name: string }) {
  return (
    <ForwardingPage
      noun="bridge"
      name={name}
      factsOf={({ source, target, quality, gives, queue, repeats, leftAtSource }) => ({
        Source: source,
        Target: target,
        "Asked for": quality,
        Gives: gives ?? <None />,
        Queue: queue && <PlaceLink address={queue.startsWith("/") ? queue : `/queue/${queue}`} />,
        "Repeats dropped": <Count of={repeats} />,
        "Left at source": <Count of={leftAtSource} />,
      })}
    />
  );
}

function openAdd(): void {
  const add = (entered: Entered) => {
    const ends = { source: entered.text("source"), target: entered.text("target") };
    return change("bridge.add", { name: entered.text("name"), ...ends, ...loginAndSettings(entered) });
  };
  openDialog((close) => (
    <FormDialog title="Add a bridge" kind="wide" verb="Add" close={close} submit={add}>
      <Field label="Name" name="name" required />
      <Field label="Source" name="source" required hint="An address, amqp://user@host:port/address, or object:NAME" />
      <Field label="Target" name="target" required hint="In the same forms." />
      <Field label="Password" name="password" kind="password" autocomplete="new-password" />
      <Pairs legend="Settings" noun="setting" />
    </FormDialog>
  ));
}
