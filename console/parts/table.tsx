// Tables, and the paged lists that most pages are.

import { ArrowDown, ChevronLeft, ChevronRight, SearchX } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { linkWith } from "../state/location.ts";
import type { List } from "../state/query.ts";
import { Button, Empty, NoData } from "./basics.tsx";
import { countText, None } from "./figures.tsx";

export interface Column<Row> {
  readonly title: string;
  /** Shown in place of the title. */
  readonly head?: ComponentChildren;
  /** Text is the default: one line, cut at a fair width. A wide column takes the room that is left. */
  readonly kind?: "number" | "wide" | "prose" | "actions" | "tick";
  /** The value of the page's `sort` parameter that orders by it. */
  readonly sort?: string;
  cell(row: Row): ComponentChildren;
}

interface TableProps<Row> {
  readonly label: string;
  readonly columns: readonly (Column<Row> | false)[];
  readonly sortedBy?: string;
  keyOf(row: Row, index: number): string | number;
}

const FOCUSABLE = "a, button, input";

export function Table<Row>({ label, rows, keyOf, sortedBy, ...props }: TableProps<Row> & { rows: readonly Row[] }) {
  const columns = props.columns.filter((column) => column !== false);
  return (
    <div class="table">
      <table aria-label={label} onKeyDown={moveBetweenRows}>
        <thead>
          <tr>
            {columns.map((column) => (
              <Heading key={column.title} column={column} sortedBy={sortedBy} />
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={keyOf(row, index)}>
              {columns.map(({ title, kind, cell }) => {
                const content = cell(row);
                const whole = typeof content === "string" && kind !== "prose" ? content : undefined;
                return (
                  <td key={title} class={kind} title={whole}>
                    {content === undefined || content === "" ? <None /> : content}
                  </td>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Heading<Row>({ column: { title, head, kind, sort }, sortedBy }: { column: Column<Row>; sortedBy?: string }) {
  const isSorted = sort !== undefined && sort === sortedBy;
  const order = sort === "name" ? "ascending" : "descending";
  const words = <span class={kind === "actions" ? "unseen" : undefined}>{title}</span>;
  return (
    <th scope="col" class={kind} aria-sort={isSorted ? order : undefined}>
      {head ??
        (sort && sortedBy ? (
          <a href={linkWith({ sort })}>
            {words}
            <ArrowDown aria-hidden />
          </a>
        ) : (
          words
        ))}
    </th>
  );
}

interface ListingProps<Row> extends TableProps<Row> {
  readonly list: List<Row>;
  readonly empty: ComponentChildren;
  /** Whether having no rows may be the doing of a search. */
  readonly isFiltered?: unknown;
}

export function Listing<Row>({ list, empty, isFiltered, ...table }: ListingProps<Row>) {
  const { data, error, isBehind, skipped, back, forward } = list;
  if (data === undefined) return <NoData error={isBehind ? undefined : error} />;
  const { items, total } = data;
  const nothing = isFiltered || back ? <Empty icon={SearchX} title={back ? "No more" : "Nothing matches"} /> : empty;
  return (
    <div class="listing" aria-busy={isBehind}>
      {items.length === 0 ? nothing : <Table {...table} rows={items} />}
      {(back || forward) && (
        <div class="pager">
          <span>
            {items.length > 0 && `${countText(skipped + 1)}–${countText(skipped + items.length)}`}
            {items.length > 0 && total !== undefined && ` of ${countText(total)}`}
          </span>
          <Button icon={ChevronLeft} label="Previous page" disabled={!back} onClick={back} />
          <Button icon={ChevronRight} label="Next page" disabled={!forward} onClick={forward} />
        </div>
      )}
    </div>
  );
}

/** The arrow keys go up and down a column. */
function moveBetweenRows(event: KeyboardEvent): void {
  const cell = (event.target as Element).closest<HTMLTableCellElement>("td, th");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (cell === null || step === undefined) return;
  const row = cell.closest("table")!.rows[cell.closest("tr")!.rowIndex + step];
  const next = row?.cells[cell.cellIndex]?.querySelector(FOCUSABLE) ?? row?.querySelector(FOCUSABLE);
  if (!(next instanceof HTMLElement)) return;
  event.preventDefault();
  next.focus();
}
