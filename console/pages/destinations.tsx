// The list of queues or topics. The broker searches, sorts and pages it, so its length does not matter.

import { Layers, Plus, Radio } from "lucide-preact";
import { capitalised } from "../../src/management/words.ts";
import { openCreate } from "../dialogs/destination.tsx";
import { Badge, Button, Empty } from "../parts/basics.tsx";
import { Age, Count, rateText, sizeText } from "../parts/figures.tsx";
import { Filter, Toggle } from "../parts/filters.tsx";
import { Card, Page } from "../parts/page.tsx";
import { type Column, Listing } from "../parts/table.tsx";
import type { InputOf, ItemOf } from "../state/api.ts";
import { isCluster } from "../state/broker.ts";
import { useLocation } from "../state/location.ts";
import { type DestinationKind, linkToPlace } from "../state/places.ts";
import { useList } from "../state/query.ts";

type Row = ItemOf<"queue.list">;
type Holdings = Pick<Row, "oldestSince" | "parked" | "consumers"> & Partial<Pick<Row, "paused" | "origin">>;

const ABOUT = {
  queue: "Each message goes to one consumer.",
  topic: "Each message goes to every subscription.",
};

export function Destinations({ kind }: { kind: DestinationKind }) {
  const { search, sort = "name", temporary } = useLocation().parameters;
  const order = sort as InputOf<"queue.list">["sort"];
  const list = useList(`${kind}.list`, { search, sort: order, temporary: temporary !== undefined });
  const title = `${capitalised(kind)}s`;
  return (
    <Page
      title={title}
      about={ABOUT[kind]}
      actions={
        <Button kind="primary" icon={Plus} onClick={() => openCreate(kind)}>
          Create a {kind}
        </Button>
      }
    >
      <Card
        actions={[<Filter label={`Filter ${kind}s`} />, <Toggle label="Show temporary ones" parameter="temporary" />]}
      >
        <Listing
          label={title}
          list={list}
          columns={destinationColumns(kind)}
          keyOf={({ name }) => name}
          sortedBy={sort}
          isFiltered={search}
          empty={
            <Empty icon={kind === "queue" ? Layers : Radio} title={`No ${kind}s yet`}>
              One appears when a client first uses its name, or when you create it.
            </Empty>
          }
        />
      </Card>
    </Page>
  );
}

export function destinationColumns(kind: DestinationKind): (Column<Row> | false)[] {
  const cell = (row: Row) => (
    <span class="named">
      <a href={linkToPlace({ kind, name: row.name })} title={row.name}>
        {row.name}
      </a>{" "}
      <Signs of={row} />
    </span>
  );
  return [
    { title: "Name", kind: "wide", sort: "name", cell },
    isCluster() && { title: "Shards", cell: (row) => row.shards?.join(", ") },
    { title: "Messages", kind: "number", sort: "messages", cell: (row) => <Count of={row.messages} /> },
    { title: "Unsettled", kind: "number", cell: (row) => <Count of={row.unsettled} /> },
    { title: "Size", kind: "number", cell: (row) => <Count of={row.bytes} text={sizeText} /> },
    { title: "Oldest", kind: "number", sort: "age", cell: (row) => <Age since={row.oldestSince} /> },
    { title: "In/s", kind: "number", sort: "rate", cell: (row) => <Count of={row.inPerSecond} text={rateText} /> },
    { title: "Out/s", kind: "number", cell: (row) => <Count of={row.outPerSecond} text={rateText} /> },
    { title: "Consumers", kind: "number", sort: "consumers", cell: (row) => <Count of={row.consumers} /> },
  ];
}

/** What deserves a look before any figure does. */
export function Signs({ of: { oldestSince, parked, consumers, paused = [], origin } }: { of: Holdings }) {
  return (
    <>
      {paused.length > 0 && <Badge tone="warn">{paused.length === 1 ? `${paused[0]} paused` : "paused"}</Badge>}
      {parked > 0 && <Badge tone="bad">{parked} parked</Badge>}
      {oldestSince !== undefined && consumers === 0 && origin !== "system" && <Badge tone="warn">no consumer</Badge>}
      {(origin === "system" || origin === "temporary" || origin === "remote") && <Badge>{origin}</Badge>}
    </>
  );
}
