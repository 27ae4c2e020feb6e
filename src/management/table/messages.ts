// The operations on messages, and the two that explain what becomes of them.

import { z } from "zod";
import { bytes, change, count, destroy, flag, list, MOST_PER_PAGE, name, read, secret, text, time } from "./form.ts";

const queue = name("a queue, or /subscription/ID");
const state = z.enum(["ready", "held", "scheduled", "retrying", "pending", "blocked", "parked"]);

const message = {
  ref: text("Names it within its queue, until the broker stops."),
  id: text("Its message-id.").optional(),
  state: state.describe(
    "Held is by a consumer or a transaction. Pending is due, but kept back by a pause of insertion. Blocked is behind another of its unit of order.",
  ),
  size: bytes("Of the whole message."),
  priority: count("From 0 to 9."),
  persistent: flag("Whether it is on disk."),
  arrivedAt: time("In this queue, to within a tenth of its age."),
  dueAt: time("When it may next be delivered.").optional(),
  expiresAt: time("When it expires.").optional(),
  failures: count("Failed deliveries."),
  unit: text("Its unit of order or group.").optional(),
  diedIn: text("For a dead message, its address.").optional(),
  diedOf: text("For a dead message, why.").optional(),
  preview: text("The beginning of its body, if that is text."),
};

const filter = {
  selector: text("only the messages that match this JMS selector").optional(),
  id: text("only the messages with this message-id").optional(),
};

const choice = {
  refs: z.array(z.string()).max(MOST_PER_PAGE).optional().describe("the messages, which change all or not at all"),
  ...filter,
  all: flag("every message that nobody holds").optional(),
};

const outcome = {
  count: count("How many messages it was done to."),
  left: count("How many were chosen by a selector or `all`, but are held or cannot go. `done` says why."),
};

const fields = z.array(z.object({ name: z.string(), type: z.string(), value: z.string() }));
const whichParked = { queue, unit: text("only that of this unit of order").optional() };

const mend = z.object({
  label: text("What it does."),
  command: text("The same as a command line, after `waybill`."),
  operation: text("Its name in this table."),
  input: z.record(z.string(), z.unknown()),
});

export const messageOperations = {
  "message.list": list(
    "browse messages in order of arrival, without disturbing them",
    { queue, ...filter, state: state.optional().describe("only the messages in this state") },
    ["queue"],
    message,
    ["ref", "id", "state", "arrivedAt", "size", "failures", "unit", "diedIn", "diedOf", "preview"],
  ),
  "message.show": read("show one message", { queue, ref: name("as listed") }, ["queue", "ref"], {
    ...message,
    heldBy: text("Who has it.").optional(),
    headers: fields.describe("Its AMQP properties."),
    properties: fields.describe("Its application properties."),
    annotations: fields,
    bodyEncoding: z.enum(["text", "json", "base64"]).describe("JSON stands for an AMQP map, list or other value."),
    bodyIsCut: flag("Whether `body` is only the beginning."),
    body: text("At most 64 KiB of it."),
  }),
  "message.send": change(
    "send a persistent text message, as a test",
    {
      address: name("a queue or topic"),
      body: secret(text("its text")).default(""),
      properties: secret(z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).default({})).describe(
        "an application property, as key=value",
      ),
      delay: z.int().min(0).optional().describe("milliseconds until it may be delivered"),
    },
    ["address", "body"],
    { id: text("Its message-id, which can be traced.") },
  ),
  "message.move": destroy(
    "move messages to another queue, a topic or one subscription",
    { queue, ...choice, to: name("where to; it must exist") },
    ["queue", "refs"],
    outcome,
  ),
  "message.replay": destroy(
    "send dead messages back to where they died",
    { ...choice, from: text("only those that died in this queue or topic").optional() },
    ["refs"],
    outcome,
  ),
  "message.delete": destroy("delete messages", { queue, ...choice }, ["queue", "refs"], outcome),

  "scheduled.list": list("list the messages that are not due yet", { queue, ...filter }, ["queue"], message, [
    "ref",
    "id",
    "dueAt",
    "size",
    "preview",
  ]),
  "scheduled.cancel": destroy("delete messages that are not due yet", { queue, ...choice }, ["queue", "refs"], outcome),

  "parked.list": list("list the messages that hold up their units of order", { queue }, ["queue"], message, [
    "ref",
    "id",
    "unit",
    "failures",
    "arrivedAt",
    "preview",
  ]),
  "parked.retry": change("give parked messages their attempts again", whichParked, ["queue", "unit"], {
    count: outcome.count,
  }),
  "parked.skip": destroy("let parked messages die, so that their units go on", whichParked, ["queue", "unit"], {
    count: outcome.count,
  }),

  why: read(
    "say what holds a queue up, and how to mend it",
    { queue: name("a queue, a topic or /subscription/ID") },
    ["queue"],
    {
      summary: text("The state of the queue, in a sentence."),
      findings: z
        .array(
          z.object({
            cause: z.enum([
              ...(["paused", "no-consumer", "no-credit", "held", "slow", "selector", "parked", "blocked"] as const),
              ...([
                "incomplete",
                "scheduled",
                "transaction",
                "limit",
                "pressure",
                "disk",
                "forwarding",
                "shard",
              ] as const),
            ]),
            blocking: flag("Whether it is holding messages up now. Otherwise it is only worth knowing."),
            text: text("In plain words."),
            mends: z.array(mend),
          }),
        )
        .describe("The blocking ones come first."),
    },
  ),
  trace: read("follow a message from its send to its end", { id: name("its message-id") }, ["id"], {
    summary: text("Where it is now, or how it ended."),
    isHeld: flag("Whether it is still in a queue or a transaction."),
    historySince: time("How far back the history reaches.").optional(),
    events: z.array(
      z.object({
        time: time("To within a turn of the event loop."),
        step: text("Such as arrived, delivered, failed, died or acknowledged."),
        queue: text("Where it happened.").optional(),
        shard: text("In a cluster, on which shard.").optional(),
        text: text("In plain words."),
      }),
    ),
  }),
};
