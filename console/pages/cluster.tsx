// The nodes of a cluster, and the shards that they run.

import { confirm } from "../dialogs/confirm.tsx";
import { Badge, Button, Callout, NoData, Sentence, State } from "../parts/basics.tsx";
import { openDialog } from "../parts/dialog.tsx";
import { Age, Count, rateText, sizeText } from "../parts/figures.tsx";
import { Field, FormDialog } from "../parts/form.tsx";
import { Card, Page } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { act, change } from "../state/actions.ts";
import type { OutputOf } from "../state/api.ts";
import { useQuery } from "../state/query.ts";

type Status = OutputOf<"cluster.status">;
type Node = Status["nodes"][number];
type Shard = Status["shards"][number];

const LOGS = { database: "PostgreSQL", local: "its node's disk", shared: "shared files" };

export function Cluster() {
  const { data, error } = useQuery("cluster.status", {});
  if (data === undefined)
    return (
      <Page title="Cluster">
        <NoData error={error} />
      </Page>
    );
  return (
    <Page title="Cluster" about={data.summary}>
      {data.warnings.map((warning) => (
        <Callout key={warning} tone="warn">
          <Sentence text={warning} />
        </Callout>
      ))}
      <Card title="Nodes">
        <Table label="Nodes" rows={data.nodes} columns={nodeColumns(data)} keyOf={({ node }) => node} />
      </Card>
      <Card title="Shards">
        <Table label="Shards" rows={data.shards} columns={shardColumns(data)} keyOf={({ shard }) => shard} />
      </Card>
    </Page>
  );
}

/** A figure is absent where its node or shard did not answer. */
export function figure(value: number | undefined, text?: (count: number) => string) {
  return value === undefined ? undefined : <Count of={value} text={text} />;
}

function nodeColumns({ self }: Status): Column<Node>[] {
  const name = ({ node }: Node) => (
    <span class="named">
      <b>{node}</b> {node === self && <Badge>this one</Badge>}
    </span>
  );
  return [
    { title: "Node", cell: name },
    { title: "State", cell: (row) => <State is={row.state} /> },
    { title: "Shards", cell: (row) => row.shards.join(", ") },
    { title: "Clients connect to", kind: "wide", cell: ({ url }) => url && <span class="mono">{url}</span> },
    { title: "Release", cell: (row) => row.release },
    { title: "Up for", kind: "number", cell: (row) => <Age since={row.startedAt} /> },
    { title: "Connections", kind: "number", cell: (row) => figure(row.connections) },
    { title: "Memory", kind: "number", cell: (row) => figure(row.memoryUsedBytes, sizeText) },
    { title: "Actions", kind: "actions", cell: (row) => <NodeAction of={row} /> },
  ];
}

function NodeAction({ of: { node, state } }: { of: Node }) {
  const drain = async () =>
    (await confirm("drain", `This moves the shards of node ${node} away, and disconnects its clients.`)) &&
    act("cluster.drain", { node });
  const [verb, run] =
    state === "down"
      ? ["Remove", () => act("cluster.remove", { node })]
      : state === "draining"
        ? ["Resume", () => act("cluster.resume", { node })]
        : ["Drain", drain];
  return (
    <Button label={`${verb} node ${node}`} onClick={run}>
      {verb}
    </Button>
  );
}

function shardColumns({ nodes }: Status): Column<Shard>[] {
  const where = ({ node, preferred }: Shard) => (
    <span class="named">
      {node} {node !== preferred && <Badge tone="info">prefers {preferred}</Badge>}
    </span>
  );
  return [
    { title: "Shard", cell: (row) => <b>{row.shard}</b> },
    { title: "State", cell: (row) => <State is={row.state} /> },
    { title: "On node", kind: "wide", cell: where },
    { title: "Stored in", cell: (row) => LOGS[row.log] },
    { title: "Messages", kind: "number", cell: (row) => figure(row.messages) },
    { title: "Size", kind: "number", cell: (row) => figure(row.diskUsedBytes, sizeText) },
    { title: "In/s", kind: "number", cell: (row) => figure(row.inPerSecond, rateText) },
    { title: "Out/s", kind: "number", cell: (row) => figure(row.outPerSecond, rateText) },
    { title: "Actions", kind: "actions", cell: (row) => <MoveButton of={row} nodes={nodes} /> },
  ];
}

function MoveButton({ of: { shard, node: owner, log }, nodes }: { of: Shard; nodes: readonly Node[] }) {
  const choices = nodes.filter(({ node, state }) => state === "live" && node !== owner).map(({ node }) => node);
  const ask = () =>
    openDialog((close) => (
      <FormDialog
        title={`Move the shard ${shard}`}
        verb="Move"
        close={close}
        submit={(entered) => change("cluster.migrate", { shard, node: entered.text("node") })}
      >
        <Field label="To node" name="node" choices={choices} hint="Sends wait meanwhile. The shard then stays there." />
      </FormDialog>
    ));
  return (
    <Button label={`Move shard ${shard}`} disabled={log === "local" || choices.length === 0} onClick={ask}>
      Move
    </Button>
  );
}
