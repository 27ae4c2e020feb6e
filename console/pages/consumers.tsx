// The consumers of one queue, one connection or the whole broker.

import { ArrowDownToLine } from "lucide-preact";
import { Badge, Button, Empty, State } from "../parts/basics.tsx";
import { Age, Count } from "../parts/figures.tsx";
import { PlaceLink } from "../parts/links.tsx";
import { Card, Page } from "../parts/page.tsx";
import { type Column, Listing } from "../parts/table.tsx";
import { act } from "../state/actions.ts";
import type { ItemOf } from "../state/api.ts";
import { linkTo } from "../state/location.ts";
import { placeAt } from "../state/places.ts";
import { useList } from "../state/query.ts";

const COLUMNS: Column<ItemOf<"consumer.list">>[] = [
  {
    title: "Id",
    cell: ({ id, connection }) => (
      <a href={linkTo(["connections", connection])} title="Its connection">
        {id}
      </a>
    ),
  },
  {
    title: "Consumes",
    cell: ({ queue, address }) => <PlaceLink address={placeAt(queue).kind === "queue" ? queue : address} />,
  },
  { title: "State", cell: ({ state, browser }) => (browser ? <Badge>browsing</Badge> : <State is={state} />) },
  { title: "User", cell: (row) => row.user },
  { title: "Address", cell: (row) => row.peer },
  { title: "Selector", kind: "wide", cell: ({ selector }) => selector && <code title={selector}>{selector}</code> },
  { title: "Unsettled", kind: "number", cell: (row) => <Count of={row.unsettled} /> },
  { title: "Holding for", kind: "number", cell: (row) => <Age since={row.holdingSince} /> },
  {
    title: "Actions",
    kind: "actions",
    cell: ({ id }) => (
      <Button label={`Disconnect consumer ${id}`} onClick={() => act("consumer.close", { id })}>
        Disconnect
      </Button>
    ),
  },
];

export function Consumers() {
  return (
    <Page title="Consumers" about="What a consumer holds is delivered again when it is disconnected.">
      <ConsumerList />
    </Page>
  );
}

export function ConsumerList({ title, ...whose }: { title?: string; queue?: string; connection?: number }) {
  return (
    <Card title={title}>
      <Listing
        label="Consumers"
        list={useList("consumer.list", whose)}
        columns={COLUMNS}
        keyOf={({ id }) => id}
        empty={<Empty icon={ArrowDownToLine} title="No consumers" />}
      />
    </Card>
  );
}
