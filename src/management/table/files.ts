// The operations on the users file of the data directory.

import { z } from "zod";
import { change, destroy, flag, list, name, search, secret, text } from "./form.ts";

const user = {
  name: text("As it logs in."),
  groups: z.array(z.string()).describe("Those in `admin` are administrators."),
  active: flag("Whether it may log in."),
  certificate: text("The common name of the client certificate that stands for it.").optional(),
};
const whichUser = { name: name("the user") };
const userChange = {
  password: secret(text("its password")).optional(),
  certificate: text("the common name of its client certificate; empty for none").optional(),
  join: z.array(z.string()).readonly().optional().describe("groups to put it in"),
};

export const fileOperations = {
  "user.list": list("list the users in the users file", { search }, [], user, ["name", "groups", "active"]),
  "user.add": change("add a user", { ...whichUser, ...userChange }, ["name"], user),
  "user.update": change(
    "change a user",
    {
      ...whichUser,
      ...userChange,
      leave: z.array(z.string()).readonly().optional().describe("groups to take it out of"),
      active: flag("whether it may log in").optional(),
    },
    ["name"],
    user,
  ),
  "user.remove": destroy("remove a user, and disconnect its clients", whichUser, ["name"], {}),
};
