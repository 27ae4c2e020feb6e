// The members of a destination in a cluster, each with its own figures.

import { Plus } from "lucide-preact";
import { Badge, Button, State } from "../../parts/basics.tsx";
import { openDialog } from "../../parts/dialog.tsx";
import { rateText, sizeText } from "../../parts/figures.tsx";
import { type Entered, Field, FormDialog } from "../../parts/form.tsx";
import { Card } from "../../parts/page.tsx";
import { type Column, Listing } from "../../parts/table.tsx";
import { act, change } from "../../state/actions.ts";
import { type ItemOf, manage } from "../../state/api.ts";
import { useList } from "../../state/query.ts";
import { figure } from "../cluster.tsx";

type Member = ItemOf<"member.list">;

/** Those of the broker's own and of a temporary destination cannot be changed. */
export function Members({ destination, isFixed }: { destination: string; isFixed: boolean }) {
  const list = useList("member.list", { destination });
  const hasOthers = (list.data?.items.length ?? 0) > 1;
  const columns: (Column<Member> | false)[] = [
    { title: "Shard", cell: (row) => <b>{row.shard}</b> },
    { title: "On node", cell: (row) => row.node },
    { title: "State", kind: "wide", cell: (row) => <Standing of={row} /> },
    { title: "Weight", kind: "number", cell: (row) => row.weight },
    { title: "Messages", kind: "number", cell: (row) => figure(row.messages) },
    { title: "Unsettled", kind: "number", cell: (row) => figure(row.unsettled) },
    { title: "Size", kind: "number", cell: (row) => figure(row.bytes, sizeText) },
    { title: "In/s", kind: "number", cell: (row) => figure(row.inPerSecond, rateText) },
    { title: "Out/s", kind: "number", cell: (row) => figure(row.outPerSecond, rateText) },
    { title: "Consumers", kind: "number", cell: (row) => figure(row.consumers) },
    !isFixed &&
      hasOthers && { title: "Actions", kind: "actions", cell: (row) => <Actions of={row} destination={destination} /> },
  ];
  const add = (
    <Button icon={Plus} onClick={() => askForMember(destination)}>
      Add or weigh a member
    </Button>
  );
  return (
    <Card title="Members" actions={!isFixed && add}>
      <Listing label="Members" list={list} columns={columns} keyOf={({ shard }) => shard} empty={null} />
    </Card>
  );
}

function Standing({ of: { state, available, paused, waitsFor } }: { of: Member }) {
  return (
    <span class="named">
      <State is={available ? state : "down"} /> {paused.length > 0 && <Badge tone="warn">paused</Badge>}{" "}
      {waitsFor && <span class="muted">waits for {waitsFor}</span>}
    </span>
  );
}

function Actions({ of: { shard, state, weight, paused }, destination }: { of: Member; destination: string }) {
  const which = { destination, shard };
  const button = (verb: string, run: () => unknown) => (
    <Button key={verb} label={`${verb} member ${shard}`} onClick={run}>
      {verb}
    </Button>
  );
  return (
    <>
      {paused.length > 0
        ? button("Resume", () => act("member.resume", which))
        : button("Pause", () => act("member.pause", which))}
      {state === "active" || state === "joining"
        ? button("Drain", () => act("member.drain", which))
        : button("Keep", () => act("member.add", { ...which, weight }))}
      {state === "draining" && button("Remove", () => act("member.remove", which))}
    </>
  );
}

async function askForMember(destination: string): Promise<void> {
  const { shards } = await manage("cluster.status", {});
  const add = (entered: Entered) =>
    change("member.add", { destination, shard: entered.text("shard"), weight: Number(entered.text("weight")) });
  openDialog((close) => (
    <FormDialog title="Add or weigh a member" verb="Save" close={close} submit={add}>
      <Field label="Shard" name="shard" choices={shards.map(({ shard }) => shard)} />
      <Field
        label="Weight"
        name="weight"
        initial="1"
        required
        hint="With several members, only a unit of order keeps its order."
      />
    </FormDialog>
  ));
}
