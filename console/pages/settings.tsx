// The settings that can change while the broker runs. A destination's own are shown and edited in the same way.

import { RefreshCw } from "lucide-preact";
import { Badge, Button } from "../parts/basics.tsx";
import { openDialog } from "../parts/dialog.tsx";
import { Filter } from "../parts/filters.tsx";
import { type Entered, Field, FormDialog } from "../parts/form.tsx";
import { Card, Page } from "../parts/page.tsx";
import { type Column, Listing } from "../parts/table.tsx";
import { act, change } from "../state/actions.ts";
import type { InputOf, ItemOf, OutputOf } from "../state/api.ts";
import { useLocation } from "../state/location.ts";
import { useList } from "../state/query.ts";

type Setting = ItemOf<"setting.list"> & Partial<OutputOf<"queue.show">["settings"][number]>;

interface Editor {
  /** For how long a change holds. */
  readonly lasts: string;
  save(input: InputOf<"setting.set">): Promise<unknown>;
}

const COLUMNS = settingColumns({
  lasts: "The change lasts until the broker stops.",
  save: (input) => change("setting.set", input),
});

export function Settings() {
  const { search } = useLocation().parameters;
  return (
    <Page
      title="Settings"
      about="A change here lasts until the broker stops. To keep it, put it in the settings file too."
      actions={
        <Button icon={RefreshCw} onClick={() => act("broker.reload", {})}>
          Reload the file
        </Button>
      }
    >
      <Card actions={<Filter label="Filter settings" />}>
        <Listing
          label="Settings"
          list={useList("setting.list", { search })}
          columns={COLUMNS}
          keyOf={({ key }) => key}
          isFiltered={search}
          empty={null}
        />
      </Card>
    </Page>
  );
}

export function settingColumns(editor: Editor): Column<Setting>[] {
  return [
    { title: "Key", cell: ({ key }) => <span class="mono">{key}</span> },
    {
      title: "Value",
      cell: ({ value, source = "default" }) => (
        <span class="named">
          {value === undefined ? <span class="faint">not set</span> : <b title={value}>{value}</b>}
          {source !== "default" && <Badge tone="info">{source === "operator" ? "changed" : "from the file"}</Badge>}
        </span>
      ),
    },
    {
      title: "Meaning",
      kind: "prose",
      cell: ({ description }) => <span class="muted">{description.replaceAll("`", "")}</span>,
    },
    {
      title: "Actions",
      kind: "actions",
      cell: (setting) => (
        <Button label={`Edit ${setting.key}`} onClick={() => openEditor(setting, editor)}>
          Edit
        </Button>
      ),
    },
  ];
}

function openEditor({ key, value, description, form }: Setting, { lasts, save }: Editor): void {
  const choices = /^[\w-]+(, [\w-]+)* or [\w-]+$/.test(form) ? form.split(/, | or /) : undefined;
  const submit = (entered: Entered) =>
    save(entered.text("value") === "" ? { unset: [key] } : { settings: { [key]: entered.text("value") } });
  openDialog((close) => (
    <FormDialog title={`Edit ${key}`} verb="Save" close={close} submit={submit}>
      <p>
        {description.replaceAll("`", "")} {lasts}
      </p>
      <Field
        label="Value"
        name="value"
        initial={value}
        choices={choices && ["", ...choices]}
        hint={`It may be ${form}. Empty gives it its default.`}
      />
    </FormDialog>
  ));
}
