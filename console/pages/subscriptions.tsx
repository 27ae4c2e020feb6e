// The subscriptions of one topic, or of all.

import { Rss } from "lucide-preact";
import { Badge, Empty } from "../parts/basics.tsx";
import { Age, Count } from "../parts/figures.tsx";
import { Filter } from "../parts/filters.tsx";
import { PlaceLink } from "../parts/links.tsx";
import { Card, Page } from "../parts/page.tsx";
import { type Column, Listing } from "../parts/table.tsx";
import type { ItemOf } from "../state/api.ts";
import { useLocation } from "../state/location.ts";
import { addressOf, linkToPlace } from "../state/places.ts";
import { useList } from "../state/query.ts";
import { Signs } from "./destinations.tsx";

type Row = ItemOf<"subscription.list">;

const COLUMNS: Column<Row>[] = [
  {
    title: "Name",
    kind: "wide",
    cell: (row) => (
      <span class="named">
        <a href={linkToPlace({ kind: "subscription", name: row.id })}>{row.name ?? row.id}</a>{" "}
        <SubscriptionSigns of={row} />
      </span>
    ),
  },
  { title: "Topic", cell: ({ topic }) => <PlaceLink address={addressOf({ kind: "topic", name: topic })} /> },
  { title: "Client id", cell: (row) => row.clientId },
  { title: "Selector", cell: ({ selector }) => selector && <code title={selector}>{selector}</code> },
  { title: "Messages", kind: "number", cell: (row) => <Count of={row.messages} /> },
  { title: "Oldest", kind: "number", cell: (row) => <Age since={row.oldestSince} /> },
  { title: "Consumers", kind: "number", cell: (row) => <Count of={row.consumers} /> },
];

export function Subscriptions() {
  return (
    <Page title="Subscriptions" about="Each keeps its own copy of what is published to its topic.">
      <SubscriptionList />
    </Page>
  );
}

export function SubscriptionList({ topic }: { topic?: string }) {
  const { search } = useLocation().parameters;
  return (
    <Card actions={<Filter label="Filter subscriptions" />}>
      <Listing
        label="Subscriptions"
        list={useList("subscription.list", { topic, search })}
        columns={COLUMNS}
        keyOf={({ id }) => id}
        isFiltered={search}
        empty={
          <Empty icon={Rss} title="No subscriptions">
            What is published to a topic without one is dropped.
          </Empty>
        }
      />
    </Card>
  );
}

export function SubscriptionSigns({ of }: { of: Row }) {
  return (
    <>
      {of.durable && <Badge>durable</Badge>}
      {of.shared && <Badge>shared</Badge>}
      <Signs of={of} />
    </>
  );
}
