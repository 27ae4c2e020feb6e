// The operations on the broker as a whole, its services, its settings and its audit log.

import { z } from "zod";
import {
  assignments,
  bytes,
  change,
  count,
  destroy,
  flag,
  list,
  missing,
  name,
  read,
  search,
  secret,
  text,
  time,
} from "./form.ts";

export const traffic = {
  messagesIn: count("Since the broker started."),
  messagesOut: count("Acknowledged since the broker started."),
  bytesIn: bytes("Since the broker started."),
  bytesOut: bytes("Acknowledged since the broker started."),
  inPerSecond: count("Messages, over the last few seconds."),
  outPerSecond: count("Messages, over the last few seconds."),
};

const service = {
  name: text("As in the settings."),
  title: text("Its protocol, in words."),
  url: text("Where clients find it."),
  state: z.enum(["running", "quiesced", "paused"]).describe("A quiesced service refuses new connections."),
  isAdmin: flag("Whether it serves management, and so cannot be paused."),
  connections: count("Open sockets."),
  maxConnections: count("The most that may be open."),
  messagesIn: count("Sent by its clients since the broker started, refused ones too."),
  messagesOut: count("Sent to its consumers and browsers, each time."),
  bytesIn: bytes("Of the messages in."),
  bytesOut: bytes("Of the messages out."),
  framesIn: count("AMQP and STOMP frames, and Open MQ packets."),
  framesOut: count("AMQP and STOMP frames, and Open MQ packets."),
  networkBytesIn: bytes("Of the frames in."),
  networkBytesOut: bytes("Of the frames out."),
};
const whichService = { name: name("the service, such as amqp") };

export const setting = {
  key: text("As in the settings file."),
  value: text("As it would be written there. Absent if it is not set.").optional(),
  description: text("What it does."),
  form: text("What it may be."),
};

const totals = {
  name: text("What it calls itself."),
  version: text("Of Waybill."),
  state: z.enum(["running", "quiesced", "paused"]).describe("Of all its services but the admin ones."),
  now: time("The broker's clock."),
  startedAt: time("When it started."),
  connections: count("Clients that have logged in."),
  queues: count("With the dead message queue."),
  topics: count("With the patterns that have subscriptions."),
  subscriptions: count("Durable or not."),
  transactions: count("Open and prepared."),
  messages: count("In all queues and subscriptions."),
  bytes: bytes("Of those messages."),
  deadMessages: count("In mq.sys.dmq."),
  oldestSince: time("Since when the oldest message outside mq.sys.dmq has waited.").optional(),
  ...traffic,
  pressure: z.enum(["green", "yellow", "orange", "red"]).describe("Senders are slowed from yellow, stopped at red."),
  memoryUsedBytes: bytes("By the process."),
  memoryShare: count("How much of its memory is in use, from 0 to 1."),
  diskUsedBytes: bytes("The size of the journal and the spill."),
  diskLiveBytes: bytes("How much of that holds messages."),
  diskFreeBytes: bytes("Left where the journal is."),
  discarded: z.record(z.string(), z.number()).describe("Messages dropped since the start, by reason."),
  node: text("In a cluster, the node that answered. The totals are the whole cluster's.").optional(),
  missing,
};

/** It parses the totals into those that the history keeps. */
export const sample = z.object(totals).pick({
  now: true,
  inPerSecond: true,
  outPerSecond: true,
  messages: true,
  deadMessages: true,
  oldestSince: true,
  connections: true,
  memoryUsedBytes: true,
  diskUsedBytes: true,
  diskLiveBytes: true,
});

export const brokerOperations = {
  "broker.show": read("show the broker's state and totals", {}, [], totals),
  "broker.history": read("show the main totals as they were in the last hour", {}, [], {
    samples: z.array(sample).describe("Five seconds apart, oldest first."),
  }),
  "broker.pause": change("stop all traffic and refuse new connections, except to the admin service", {}, [], {}),
  "broker.quiesce": change("refuse new connections, except to the admin service", {}, [], {}),
  "broker.resume": change("end a pause or a quiesce", {}, [], {}),
  "broker.compact": change("give back the disk space that no message needs", {}, [], {
    freedBytes: bytes("How much smaller the store is."),
  }),
  "broker.reload": change("read the settings again, and apply those that can change while the broker runs", {}, [], {
    applied: z.array(z.string()).describe("The keys that have changed."),
    needRestart: z.array(z.string()).describe("The keys that differ, but are read only at the start."),
    conflicts: z.array(z.string()).describe("Where a destination's settings are outranked by an operator's change."),
  }),
  "broker.restart": destroy("stop the broker cleanly, and start it with its settings read again", {}, [], {}),
  "broker.stop": destroy("stop the broker cleanly", {}, [], {}),

  "service.list": list("list the services", {}, [], service, [
    "name",
    "state",
    "connections",
    "messagesIn",
    "messagesOut",
    "url",
  ]),
  "service.show": read("show a service", whichService, ["name"], service),
  "service.pause": change("stop its clients' traffic and refuse new connections", whichService, ["name"], {}),
  "service.quiesce": change("refuse new connections", whichService, ["name"], {}),
  "service.resume": change("end a pause or a quiesce", whichService, ["name"], {}),
  "service.update": change(
    "change a service until the broker stops",
    {
      ...whichService,
      maxConnections: z.int().min(1).optional().describe("the most connections open at once"),
      port: z.int().min(1).max(65_535).optional().describe("listen here instead; those who are connected stay"),
    },
    ["name"],
    {},
  ),

  "setting.list": list("list the settings that can change while the broker runs", { search }, [], setting, [
    "key",
    "value",
    "description",
  ]),
  "setting.set": change(
    "change settings until the broker stops",
    {
      // Someone may try a password here. The values that are taken are in the result.
      settings: secret(assignments("each as key=value").default({})),
      unset: z.array(z.string()).default([]).describe("give this key its default"),
    },
    ["settings"],
    {},
  ),

  "audit.list": list(
    "list the changes that operators have made, latest first",
    { search: text("only the entries that hold this text").optional() },
    [],
    {
      time: time("When it was written."),
      user: text("Who asked."),
      node: text("In a cluster, the node that was asked.").optional(),
      peer: text("From where."),
      operation: text("Its name in this table."),
      input: text("What was asked, as JSON, without secrets or bodies."),
      outcome: z.enum(["started", "done", "failed"]).describe("What destroys is also written before it starts."),
      result: text("What happened, or why it failed."),
    },
    ["time", "node", "user", "operation", "outcome", "result"],
  ),
};
