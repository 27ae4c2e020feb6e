// Who changed what.

import { ScrollText } from "lucide-preact";
import { Empty, Sentence, State } from "../parts/basics.tsx";
import { Moment } from "../parts/figures.tsx";
import { Filter } from "../parts/filters.tsx";
import { Card, Page } from "../parts/page.tsx";
import { type Column, Listing } from "../parts/table.tsx";
import type { ItemOf } from "../state/api.ts";
import { useLocation } from "../state/location.ts";
import { useList } from "../state/query.ts";

/** A search may read the whole log. */
const EVERY_MS = 10_000;

const COLUMNS: Column<ItemOf<"audit.list">>[] = [
  { title: "Time", cell: (row) => <Moment at={row.time} /> },
  { title: "User", cell: (row) => row.user },
  { title: "From", cell: ({ peer, node }) => (node === undefined ? peer : `${peer}, to ${node}`) },
  {
    title: "Operation",
    cell: ({ operation, input }) => (
      <span class="mono" title={input}>
        {operation}
      </span>
    ),
  },
  { title: "Outcome", cell: (row) => <State is={row.outcome} /> },
  {
    title: "Result",
    kind: "prose",
    cell: ({ result, input }) => (result ? <Sentence text={result} /> : <span class="mono muted">{input}</span>),
  },
];

export function Audit() {
  const { search } = useLocation().parameters;
  return (
    <Page title="Audit log" about="Every change made through the console, the command line or the API, latest first.">
      <Card actions={<Filter label="Search the log" />}>
        <Listing
          label="Audit log"
          list={useList("audit.list", { search }, EVERY_MS)}
          columns={COLUMNS}
          keyOf={(_, index) => index}
          isFiltered={search}
          empty={<Empty icon={ScrollText} title="Nothing has been changed yet" />}
        />
      </Card>
    </Page>
  );
}
