// The transactions that are not decided yet.

import { GitCommitHorizontal } from "lucide-preact";
import { Button, Empty, Facts, NoData, State } from "../parts/basics.tsx";
import { Age, Count, Moment, sizeText } from "../parts/figures.tsx";
import { ConnectionLink, PlaceLink } from "../parts/links.tsx";
import { Card, Page } from "../parts/page.tsx";
import { type Column, Listing, Table } from "../parts/table.tsx";
import { act } from "../state/actions.ts";
import type { ItemOf, OutputOf } from "../state/api.ts";
import { go, linkTo } from "../state/location.ts";
import { useList, useQuery } from "../state/query.ts";

type Row = ItemOf<"transaction.list">;

const PARENT = { title: "Transactions", href: linkTo(["transactions"]) };

const COLUMNS: Column<Row>[] = [
  {
    title: "Id",
    kind: "wide",
    cell: ({ id }) => (
      <a href={linkTo(["transactions", id])} title={id}>
        {id}
      </a>
    ),
  },
  { title: "State", cell: (row) => <State is={row.state} /> },
  { title: "User", cell: (row) => row.user },
  { title: "Client", cell: (row) => <ConnectionLink id={row.connection} /> },
  { title: "Undecided for", kind: "number", cell: (row) => <Age since={row.since} /> },
  { title: "Messages", kind: "number", cell: (row) => <Count of={row.messages} /> },
  { title: "Size", kind: "number", cell: (row) => <Count of={row.bytes} text={sizeText} /> },
  { title: "Actions", kind: "actions", cell: (row) => <Decisions of={row} /> },
];

const WORK_COLUMNS: Column<OutputOf<"transaction.show">["work"][number]>[] = [
  { title: "Queue", kind: "wide", cell: (row) => <PlaceLink address={row.queue} /> },
  { title: "Sent", kind: "number", cell: (row) => <Count of={row.sent} /> },
  { title: "Acknowledged", kind: "number", cell: (row) => <Count of={row.acknowledged} /> },
];

export function Transactions() {
  return (
    <Page
      title="Transactions"
      about="Decide a prepared one only if its transaction manager cannot, and as its other resources did."
    >
      <Card>
        <Listing
          label="Transactions"
          list={useList("transaction.list", {})}
          columns={COLUMNS}
          keyOf={({ id }) => id}
          empty={<Empty icon={GitCommitHorizontal} title="No transaction is open or prepared" />}
        />
      </Card>
    </Page>
  );
}

export function Transaction({ id }: { id: string }) {
  const { data, error } = useQuery("transaction.show", { id });
  return (
    <Page
      title={id}
      parent={PARENT}
      badges={data && <State is={data.state} />}
      actions={data && <Decisions of={data} />}
    >
      {data ? (
        <>
          <Card>
            <Facts
              of={{
                User: data.user,
                Client: data.connection && <ConnectionLink id={data.connection} />,
                Since: <Moment at={data.since} />,
                Size: sizeText(data.bytes),
              }}
            />
          </Card>
          <Card title="Work">
            <Table label="Work" rows={data.work} columns={WORK_COLUMNS} keyOf={({ queue }) => queue} />
          </Card>
        </>
      ) : (
        <NoData error={error} />
      )}
    </Page>
  );
}

function Decisions({ of: { id, state } }: { of: Row }) {
  const decide = (verb: "commit" | "rollback") => async () =>
    (await act(`transaction.${verb}`, { id })) && go(PARENT.href);
  return (
    <>
      {state === "prepared" && <Button onClick={decide("commit")}>Commit</Button>}
      <Button onClick={decide("rollback")}>Roll back</Button>
    </>
  );
}
