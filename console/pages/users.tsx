// The users in the broker's users file.

import { Plus, Users as UsersIcon } from "lucide-preact";
import { Badge, Button, Empty, State } from "../parts/basics.tsx";
import { openDialog } from "../parts/dialog.tsx";
import { Filter } from "../parts/filters.tsx";
import { type Entered, Field, FormDialog, Tick } from "../parts/form.tsx";
import { Card, Page } from "../parts/page.tsx";
import { type Column, Listing } from "../parts/table.tsx";
import { act, change } from "../state/actions.ts";
import type { ItemOf } from "../state/api.ts";
import { useLocation } from "../state/location.ts";
import { useList } from "../state/query.ts";

type User = ItemOf<"user.list">;

/** Each answer reads the file. */
const EVERY_MS = 10_000;

const COLUMNS: Column<User>[] = [
  { title: "Name", cell: ({ name }) => <b title={name}>{name}</b> },
  { title: "State", cell: ({ active }) => <State is={active ? "active" : "disabled"} /> },
  {
    title: "Groups",
    kind: "wide",
    cell: ({ groups }) => (
      <span class="named">
        {groups.map((group) => (
          <Badge key={group} tone={group === "admin" ? "info" : "plain"}>
            {group}
          </Badge>
        ))}
      </span>
    ),
  },
  { title: "Certificate", cell: (user) => user.certificate },
  {
    title: "Actions",
    kind: "actions",
    cell: (user) => [
      <Button label={`Edit ${user.name}`} onClick={() => openEditor(user)}>
        Edit
      </Button>,
      <Button label={`Remove ${user.name}`} onClick={() => act("user.remove", { name: user.name })}>
        Remove
      </Button>,
    ],
  },
];

export function Users() {
  const { search } = useLocation().parameters;
  return (
    <Page
      title="Users"
      about="Those in the users file. Only members of admin may use the console."
      actions={
        <Button kind="primary" icon={Plus} onClick={() => openEditor()}>
          Add a user
        </Button>
      }
    >
      <Card actions={<Filter label="Filter users" />}>
        <Listing
          label="Users"
          list={useList("user.list", { search }, EVERY_MS)}
          columns={COLUMNS}
          keyOf={({ name }) => name}
          isFiltered={search}
          empty={
            <Empty icon={UsersIcon} title="No users yet">
              Give each application and each operator a login of its own.
            </Empty>
          }
        />
      </Card>
    </Page>
  );
}

function openEditor(user?: User): void {
  openDialog((close) => (
    <FormDialog
      title={user ? `Edit ${user.name}` : "Add a user"}
      verb={user ? "Save" : "Add"}
      close={close}
      submit={(entered) => save(entered, user)}
    >
      {!user && <Field label="Name" name="name" required />}
      <Field
        label="Password"
        name="password"
        kind="password"
        autocomplete="new-password"
        hint={user && "Leave it empty to keep the present one."}
      />
      <Field
        label="Groups"
        name="groups"
        initial={user?.groups.join(", ")}
        hint="With commas between them. Those in admin manage the broker."
      />
      <Field
        label="Certificate"
        name="certificate"
        initial={user?.certificate}
        hint="The common name of a client certificate that stands for this user."
      />
      {user && <Tick label="May log in" name="active" initial={user.active} />}
    </FormDialog>
  ));
}

function save(entered: Entered, user: User | undefined) {
  const groups = entered
    .text("groups")
    .split(",")
    .map((group) => group.trim())
    .filter(Boolean);
  const password = entered.exactly("password") || undefined;
  const certificate = entered.text("certificate");
  if (!user)
    return change("user.add", {
      name: entered.text("name"),
      password,
      join: groups,
      certificate: certificate || undefined,
    });
  const active = entered.text("active") !== "";
  // Only what was changed, so that another operator's change meanwhile is not undone.
  return change("user.update", {
    name: user.name,
    password,
    certificate: certificate === (user.certificate ?? "") ? undefined : certificate,
    join: groups.filter((group) => !user.groups.includes(group)),
    leave: user.groups.filter((group) => !groups.includes(group)),
    active: active === user.active ? undefined : active,
  });
}
