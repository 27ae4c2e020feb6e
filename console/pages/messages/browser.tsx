// Lists a queue's messages without disturbing them. It holds still until it is refreshed, so rows can be chosen.

import { CalendarX, Inbox, MailCheck, RefreshCw } from "lucide-preact";
import { useState } from "preact/hooks";
import { capitalised } from "../../../src/management/words.ts";
import { Button, Empty, State } from "../../parts/basics.tsx";
import { Count, Moment, sizeText } from "../../parts/figures.tsx";
import { Filter } from "../../parts/filters.tsx";
import { PlaceLink } from "../../parts/links.tsx";
import { Card, Choices } from "../../parts/page.tsx";
import { type Column, Listing } from "../../parts/table.tsx";
import { act } from "../../state/actions.ts";
import type { ItemOf } from "../../state/api.ts";
import { linkWith, setParameters, useLocation } from "../../state/location.ts";
import { addressOf, isDeadMessages, type Place } from "../../state/places.ts";
import { ONCE, refreshAll, useList } from "../../state/query.ts";
import { type Chosen, Deeds, ParkedDeeds } from "./deeds.tsx";
import { MessageView } from "./view.tsx";

type Row = ItemOf<"message.list">;

const STATES: readonly Row["state"][] = ["ready", "held", "scheduled", "retrying", "pending", "blocked", "parked"];

export function Browser({ place }: { place: Place }) {
  const { selector, id, ref, ...parameters } = useLocation().parameters;
  const state = STATES.find((one) => one === parameters.state);
  const queue = addressOf(place);
  const isDead = isDeadMessages(place);
  const list = useList("message.list", { queue, selector, id, state }, ONCE);
  const rows = list.data?.items ?? [];
  const [ticked, setTicked] = useState<readonly string[]>([]);
  // Only what is in sight is acted on.
  const refs = rows.map((row) => row.ref).filter((one) => ticked.includes(one));
  const byRule: Chosen = selector?.trim() || id ? { selector, id } : { all: true };
  const states = [undefined, ...STATES].map((one) => ({
    title: capitalised(one ?? "all"),
    href: linkWith({ state: one }),
    isCurrent: one === state,
  }));

  function deeds() {
    const shared = { place, onDone: () => setTicked([]) };
    if (refs.length > 0) return <Deeds {...shared} chosen={{ refs }} which={`${refs.length} selected`} />;
    if (rows.length === 0 || list.isBehind) return null;
    const which = byRule.all ? "all" : "all matching";
    if (state === undefined) return <Deeds {...shared} chosen={byRule} which={which} />;
    // The other changes cannot choose by state, and would take more than is listed.
    if (state === "parked" && byRule.all) return <ParkedDeeds place={place} />;
    if (state !== "scheduled") return null;
    return (
      <Button icon={CalendarX} onClick={() => act("scheduled.cancel", { queue, ...byRule })}>
        Cancel {which}
      </Button>
    );
  }

  return (
    <Card
      actions={[
        <Filter
          label="Selector"
          parameter="selector"
          placeholder="A selector, such as region = 'EU' AND JMSPriority > 4"
          submit="Apply"
        />,
        <Button icon={RefreshCw} onClick={refreshAll}>
          Refresh
        </Button>,
      ]}
    >
      <div class="card-head">
        {isDead ? (
          <p>A replay sends a message back to where it died.</p>
        ) : (
          <Choices label="State" kind="segments" of={states} />
        )}
        {id && <a href={linkWith({ id: undefined })}>Only {id}: show all</a>}
        <div class="actions">{deeds()}</div>
      </div>
      <Listing
        label="Messages"
        list={list}
        columns={[tickColumn(rows, refs, setTicked), ...(isDead ? DEAD_COLUMNS : columnsOf(place, rows))]}
        keyOf={(row) => row.ref}
        isFiltered={selector ?? id ?? state}
        empty={
          isDead ? (
            <Empty icon={MailCheck} title="No dead letters">
              Messages come here when they expire, are rejected or run out of attempts.
            </Empty>
          ) : (
            <Empty icon={Inbox} title="No messages" />
          )
        }
      />
      {ref && <MessageView key={ref} place={place} reference={ref} close={() => setParameters({ ref: undefined })} />}
    </Card>
  );
}

const ID: Column<Row> = {
  title: "Message id",
  cell: ({ ref, id }) => (
    <a class="mono" href={linkWith({ ref })} title={id}>
      {id ? shortened(id) : `ref ${ref}`}
    </a>
  ),
};
const BODY: Column<Row> = {
  title: "Body",
  kind: "wide",
  cell: ({ preview }) => preview && <span class="mono muted">{preview.replace(/[ \t\r\n]+/g, " ")}</span>,
};

const DEAD_COLUMNS: Column<Row>[] = [
  ID,
  { title: "Died in", cell: (row) => <PlaceLink address={row.diedIn} /> },
  { title: "Cause", kind: "prose", cell: (row) => row.diedOf },
  { title: "Died", cell: (row) => <Moment at={row.arrivedAt} /> },
  BODY,
];

/** The ids that one client makes differ only at their ends. */
function shortened(id: string): string {
  return id.replace(/^(.{8}).{3,}(.{13})$/su, "$1…$2");
}

function columnsOf(place: Place, rows: readonly Row[]): (Column<Row> | false)[] {
  return [
    ID,
    { title: "State", cell: (row) => <State is={row.state} /> },
    { title: "Arrived", cell: (row) => <Moment at={row.arrivedAt} /> },
    rows.some(({ dueAt }) => dueAt) && { title: "Due", cell: (row) => <Moment at={row.dueAt} /> },
    rows.some(({ unit }) => unit) && { title: "Unit", cell: (row) => row.unit },
    { title: "Failures", kind: "number", cell: (row) => <Count of={row.failures} /> },
    { title: "Size", kind: "number", cell: (row) => sizeText(row.size) },
    BODY,
    rows.some(({ state }) => state === "parked") && {
      title: "Actions",
      kind: "actions",
      cell: ({ state, unit }) => state === "parked" && unit !== undefined && <ParkedDeeds place={place} unit={unit} />,
    },
  ];
}

function tickColumn(rows: readonly Row[], refs: readonly string[], set: (refs: string[]) => void): Column<Row> {
  // A held message cannot be changed, and would make the whole change fail.
  const free = rows.filter(({ state }) => state !== "held").map(({ ref }) => ref);
  const hasAll = free.length > 0 && refs.length === free.length;
  return {
    title: "Select",
    kind: "tick",
    head: (
      <label>
        <input
          type="checkbox"
          checked={hasAll}
          indeterminate={refs.length > 0 && !hasAll}
          onChange={() => set(hasAll ? [] : free)}
        />
        <span class="unseen">Select this page</span>
      </label>
    ),
    cell: ({ ref, id }) => (
      <input
        type="checkbox"
        aria-label={`Select ${id ?? ref}`}
        disabled={!free.includes(ref)}
        checked={refs.includes(ref)}
        onChange={() => set(refs.includes(ref) ? refs.filter((other) => other !== ref) : [...refs, ref])}
      />
    ),
  };
}
