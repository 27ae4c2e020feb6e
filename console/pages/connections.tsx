// The clients that have logged in.

import { Cable, Unplug } from "lucide-preact";
import { Button, Empty, Facts, NoData } from "../parts/basics.tsx";
import { Age, Count, Moment } from "../parts/figures.tsx";
import { Filter } from "../parts/filters.tsx";
import { ConnectionLink } from "../parts/links.tsx";
import { Card, Page } from "../parts/page.tsx";
import { type Column, Listing } from "../parts/table.tsx";
import { act } from "../state/actions.ts";
import type { ItemOf } from "../state/api.ts";
import { isCluster } from "../state/broker.ts";
import { go, linkTo, linkWith, useLocation } from "../state/location.ts";
import { useList, useQuery } from "../state/query.ts";
import { ConsumerList } from "./consumers.tsx";

const columns = (): (Column<ItemOf<"connection.list">> | false)[] => [
  { title: "Id", cell: ({ id }) => <ConnectionLink id={id} /> },
  { title: "Client id", kind: "wide", cell: (row) => row.clientId },
  { title: "User", cell: (row) => row.user },
  { title: "Address", cell: (row) => row.peer },
  isCluster() && { title: "Node", cell: (row) => row.node },
  { title: "Service", cell: (row) => row.service },
  { title: "Open for", kind: "number", cell: (row) => <Age since={row.since} /> },
  { title: "Consumers", kind: "number", cell: (row) => <Count of={row.consumers} /> },
  { title: "Unsettled", kind: "number", cell: (row) => <Count of={row.unsettled} /> },
  {
    title: "Actions",
    kind: "actions",
    cell: ({ id }) => (
      <Button label={`Disconnect connection ${id}`} onClick={() => act("connection.close", { id })}>
        Disconnect
      </Button>
    ),
  },
];

export function Connections() {
  const { search, service } = useLocation().parameters;
  return (
    <Page title="Connections" about="The clients that have logged in.">
      <Card
        actions={[
          <Filter label="Filter by user, address or client id" />,
          service && <a href={linkWith({ service: undefined })}>Only {service}: show all</a>,
        ]}
      >
        <Listing
          label="Connections"
          list={useList("connection.list", { search, service })}
          columns={columns()}
          keyOf={({ id }) => id}
          isFiltered={search ?? service}
          empty={
            <Empty icon={Cable} title="No client is connected">
              The <a href={linkTo(["services"])}>services</a> say where they can connect.
            </Empty>
          }
        />
      </Card>
    </Page>
  );
}

export function Connection({ id }: { id: number }) {
  const { data, error } = useQuery("connection.show", { id });
  const parent = { title: "Connections", href: linkTo(["connections"]) };
  const close = async () => (await act("connection.close", { id })) && go(parent.href);
  return (
    <Page
      title={`Connection ${id}`}
      parent={parent}
      actions={
        data && (
          <Button icon={Unplug} onClick={close}>
            Disconnect
          </Button>
        )
      }
    >
      {data ? (
        <>
          <Card>
            <Facts
              of={{
                "Client id": data.clientId,
                User: data.user,
                Address: data.peer,
                Node: data.node,
                Service: data.service,
                "Logged in": <Moment at={data.since} />,
              }}
            />
          </Card>
          <ConsumerList title="Consumers" connection={id} />
        </>
      ) : (
        <NoData error={error} />
      )}
    </Page>
  );
}
