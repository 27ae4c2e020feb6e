// The operations on administered objects.

import { z } from "zod";
import { assignments, change, destroy, flag, list, name, read, search, secret, settingValue, text } from "./form.ts";

const type = z.enum(["factory", "queue", "topic", "server", "foreign"]);
const object = {
  name: text("What clients look up."),
  type,
  readOnly: flag("Whether code and overrides may not change it."),
  attributes: z.record(z.string(), settingValue).describe("Without its password."),
  passwordHidden: z.literal(true).describe("Set if it has a password that is not shown.").optional(),
  problem: text("Why it cannot be looked up, if it is another provider's.").optional(),
};
const which = { name: name("the name that clients look up") };
const whichType = { type: type.describe("factory, queue, topic, server or foreign") };
const attributes = secret(assignments("each as key=value, such as url=amqp://host or name=orders").default({}));
const force = flag("even if the object is read-only").optional();
const showPasswords = flag("include passwords, which a broker never gives out this way").optional();

export const objectOperations = {
  "object.add": change("add an object", { ...whichType, ...which, attributes }, ["type", "name", "attributes"], {}),
  "object.list": list(
    "list the objects",
    { search },
    [],
    { ...object, standsFor: text("Its URLs, its name in the broker, or where it is looked up.") },
    ["name", "type", "readOnly", "standsFor"],
  ),
  "object.show": read("show an object as it is stored", { ...which, showPasswords }, ["name"], object),
  "object.lookup": read(
    "show what a look-up finds, following a foreign name to its server",
    { ...which, showPasswords },
    ["name"],
    object,
  ),
  "object.attributes": read("show the attributes that an object can have", whichType, ["type"], {
    items: z.array(z.object({ key: text("Its name."), form: text("What it may be.") })),
  }),
  "object.update": change(
    "change some attributes of an object",
    { ...which, attributes, unset: z.array(z.string()).default([]).describe("an attribute to remove"), force },
    ["name", "attributes"],
    {},
  ),
  "object.remove": destroy("remove an object", { ...which, force }, ["name"], {}),
  "object.export": read(
    "write the objects as a jndi.properties for Qpid JMS",
    { names: z.array(z.string()).default([]).describe("only these"), showPasswords },
    ["names"],
    { text: text("The file."), notes: z.array(z.string()).readonly().describe("What Java will not get.") },
  ),
};
