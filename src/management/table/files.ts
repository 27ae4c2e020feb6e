// The operations on what the data directory keeps beside the store: users and administered objects.

import { z } from "zod";
import { assignments, change, destroy, flag, list, name, read, search, secret, settingValue, text } from "./form.ts";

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

const objectType = z.enum(["factory", "queue", "topic"]);
const object = {
  name: text("What clients look up."),
  type: objectType,
  readOnly: flag("Whether code and overrides may not change it."),
  attributes: z.record(z.string(), settingValue).describe("Without its password."),
  passwordHidden: z.literal(true).describe("Set if it has a password.").optional(),
};
const whichObject = { name: name("the object") };
const attributes = secret(assignments("its attributes, such as url or name").default({}));
const force = flag("even if the object is read-only").optional();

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

  "object.list": list("list the administered objects in objects.yaml", { search }, [], object, ["name", "type"]),
  "object.show": read("show an administered object", whichObject, ["name"], object),
  "object.attributes": read("show the attributes that an object can have", { type: objectType }, ["type"], {
    items: z.array(z.object({ key: text("Its name."), form: text("What it may be.") })),
  }),
  "object.add": change("add an object", { type: objectType, ...whichObject, attributes }, ["type", "name"], {}),
  "object.update": change(
    "change some attributes of an object",
    { ...whichObject, attributes, unset: z.array(z.string()).default([]).describe("attributes to remove"), force },
    ["name"],
    {},
  ),
  "object.remove": destroy("remove an object", { ...whichObject, force }, ["name"], {}),
};
