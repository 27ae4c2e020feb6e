// What the pages of remote destinations and of bridges share.

import type { ComponentChildren } from "preact";
import { act, change } from "../state/actions.ts";
import type { ItemOf, OutputOf } from "../state/api.ts";
import { go, linkTo } from "../state/location.ts";
import { useQuery } from "../state/query.ts";
import { Button, Callout, Facts, NoData, State } from "./basics.tsx";
import { openDialog } from "./dialog.tsx";
import { Age, Count, Moment, None, sizeText } from "./figures.tsx";
import { type Entered, Field, FormDialog } from "./form.tsx";
import { Card, Page } from "./page.tsx";
import { Pairs, pairsIn } from "./pairs.tsx";
import { type Column, Table } from "./table.tsx";

type Noun = "remote" | "bridge";
type Details = OutputOf<`${Noun}.show`>;

const TITLES = { remote: "Remote destinations", bridge: "Bridges" };

export const STATUS_COLUMNS: Column<ItemOf<`${Noun}.list`>>[] = [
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

interface OneProps<N extends Noun> {
  noun: N;
  name: string;
  /** Those that come before the ones which both kinds have. */
  factsOf(details: OutputOf<`${N}.show`>): Record<string, ComponentChildren>;
}

export function ForwardingPage<N extends Noun>({ noun, name, factsOf }: OneProps<N>) {
  const { data, error } = useQuery(`${noun as Noun}.show`, { name });
  const isFailing = data?.state === "retrying" || data?.state === "refused";
  return (
    <Page
      title={name}
      parent={{ title: TITLES[noun], href: linkTo([`${noun}s`]) }}
      badges={data && <State is={data.state} />}
      actions={data && <Actions noun={noun} of={data} />}
    >
      {data ? (
        <>
          {isFailing && <Callout tone="bad">{data.lastError}</Callout>}
          <Card>
            <Facts
              of={{
                ...factsOf(data as OutputOf<`${N}.show`>),
                Backlog: <Count of={data.messages} />,
                Size: sizeText(data.bytes),
                Oldest: <Age since={data.oldestSince} />,
                "In flight": <Count of={data.inFlight} />,
                Forwarded: <Count of={data.forwarded} />,
                Undeliverable: <Count of={data.undeliverable} />,
                "Next retry": <Moment at={data.nextRetryAt} />,
                "Last failed": <Moment at={data.lastErrorAt} />,
                "Last error": isFailing ? undefined : data.lastError,
              }}
            />
          </Card>
          <Card title="Settings">
            <Table label="Settings" rows={data.settings} columns={SETTING_COLUMNS} keyOf={({ key }) => key} />
          </Card>
        </>
      ) : (
        <NoData error={error} />
      )}
    </Page>
  );
}

function Actions({ noun, of: { name, state, origin, nextRetryAt } }: { noun: Noun; of: Details }) {
  const isPaused = state === "paused";
  const remove = async () => (await act(`${noun}.remove`, { name })) && go(linkTo([`${noun}s`]));
  return (
    <>
      {nextRetryAt !== undefined && <Button onClick={() => act(`${noun}.retry`, { name })}>Try now</Button>}
      <Button onClick={() => act(`${noun}.${isPaused ? "resume" : "pause"}`, { name })}>
        {isPaused ? "Resume" : "Pause"}
      </Button>
      {origin === "managed" && <Button onClick={() => openChange(noun, name)}>Change</Button>}
      {origin === "managed" && <Button onClick={remove}>Remove</Button>}
    </>
  );
}

export function loginAndSettings(entered: Entered) {
  return { password: entered.exactly("password") || undefined, settings: pairsIn(entered) };
}

function openChange(noun: Noun, name: string): void {
  const update = (entered: Entered) => change(`${noun}.update`, { name, ...loginAndSettings(entered) });
  const title = `Change the ${noun === "remote" ? "remote destination" : noun}`;
  openDialog((close) => (
    <FormDialog title={title} kind="wide" verb="Save" close={close} submit={update}>
      <Field label="New password" name="password" kind="password" autocomplete="new-password" />
      <Pairs legend="Settings to change" noun="setting" />
    </FormDialog>
  ));
}
