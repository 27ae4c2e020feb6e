// The remote destinations: how their forwarding is getting on, and what can be done about it.

import { Forward, Plus } from "lucide-preact";
import { Button, Callout, Empty, Facts, Failure, Loading, State } from "../parts/basics.tsx";
import { openDialog } from "../parts/dialog.tsx";
import { Age, Count, Moment, None, sizeText } from "../parts/figures.tsx";
import { type Entered, Field, FormDialog } from "../parts/form.tsx";
import { PlaceLink } from "../parts/links.tsx";
import { Card, Page } from "../parts/page.tsx";
import { Pairs, pairsIn } from "../parts/pairs.tsx";
import { type Column, Listing, Table } from "../parts/table.tsx";
import { act, change } from "../state/actions.ts";
import type { ItemOf, OutputOf } from "../state/api.ts";
import { go, linkTo } from "../state/location.ts";
import { addressOf } from "../state/places.ts";
import { useList, useQuery } from "../state/query.ts";

type Row = ItemOf<"remote.list">;
type Details = OutputOf<"remote.show">;

const PARENT = { title: "Remote destinations", href: linkTo(["remotes"]) };

const COLUMNS: Column<Row>[] = [
  { title: "Name", cell: ({ name }) => <a href={linkTo(["remotes", name])}>{name}</a> },
  { title: "Leads to", cell: (row) => row.url },
  { title: "State", cell: (row) => <State is={row.state} /> },
  { title: "Backlog", kind: "number", cell: (row) => <Count of={row.messages} /> },
  { title: "Oldest", kind: "number", cell: (row) => <Age since={row.oldestSince} /> },
  { title: "Next retry", kind: "number", cell: (row) => <Moment at={row.nextRetryAt} /> },
  {
    title: "Last error",
    kind: "wide",
    cell: ({ lastError }) => (lastError === undefined ? <None /> : <span title={lastError}>{lastError}</span>),
  },
];

const SETTING_COLUMNS: Column<Details["settings"][number]>[] = [
  { title: "Setting", cell: (row) => row.key },
  { title: "Value", cell: (row) => row.value ?? <None /> },
  { title: "Meaning", kind: "wide", cell: (row) => <span title={row.description}>{row.description}</span> },
];

export function Remotes() {
  return (
    <Page
      title={PARENT.title}
      about="What is sent to one of these is stored here, and forwarded to another broker."
      actions={
        <Button kind="primary" icon={Plus} onClick={openAdd}>
          Add a remote destination
        </Button>
      }
    >
      <Card>
        <Listing
          label={PARENT.title}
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
  const { data, error } = useQuery("remote.show", { name });
  return (
    <Page
      title={name}
      parent={PARENT}
      badges={data && <State is={data.state} />}
      actions={data && <Actions of={data} />}
    >
      {data ? (
        <>
          {data.state === "retrying" && <Callout tone="bad">{data.lastError}</Callout>}
          <Card>
            <Facts
              of={{
                "Leads to": data.url,
                Queue: <PlaceLink address={addressOf({ kind: "queue", name })} />,
                Backlog: <Count of={data.messages} />,
                Size: sizeText(data.bytes),
                Oldest: <Age since={data.oldestSince} />,
                "In flight": <Count of={data.inFlight} />,
                Forwarded: <Count of={data.forwarded} />,
                Undeliverable: <Count of={data.undeliverable} />,
                "Next retry": <Moment at={data.nextRetryAt} />,
                "Last failed": <Moment at={data.lastErrorAt} />,
                "Last error": data.state === "retrying" ? undefined : data.lastError,
              }}
            />
          </Card>
          <Card title="Settings">
            <Table label="Settings" rows={data.settings} columns={SETTING_COLUMNS} keyOf={({ key }) => key} />
          </Card>
        </>
      ) : error ? (
        <Failure error={error} />
      ) : (
        <Loading />
      )}
    </Page>
  );
}

function Actions({ of: { name, state, origin, nextRetryAt } }: { of: Details }) {
  const isPaused = state === "paused";
  const remove = async () => (await act("remote.remove", { name })) && go(PARENT.href);
  return (
    <>
      {nextRetryAt !== undefined && <Button onClick={() => act("remote.retry", { name })}>Try now</Button>}
      <Button onClick={() => act(isPaused ? "remote.resume" : "remote.pause", { name })}>
        {isPaused ? "Resume" : "Pause"}
      </Button>
      {origin === "managed" && <Button onClick={() => openChange(name)}>Change</Button>}
      {origin === "managed" && <Button onClick={remove}>Remove</Button>}
    </>
  );
}

function loginAndSettings(entered: Entered) {
  return { password: entered.exactly("password") || undefined, settings: pairsIn(entered) };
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

function openChange(name: string): void {
  const update = (entered: Entered) => change("remote.update", { name, ...loginAndSettings(entered) });
  openDialog((close) => (
    <FormDialog title="Change the remote destination" kind="wide" verb="Save" close={close} submit={update}>
      <Field label="New password" name="password" kind="password" autocomplete="new-password" />
      <Pairs legend="Settings to change" noun="setting" />
    </FormDialog>
  ));
}
