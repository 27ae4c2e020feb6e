// The operations on the members of a destination in a cluster.

import { z } from "zod";
import { bytes, change, count, destroy, flag, list, name, text } from "./form.ts";

const pause = z.enum(["production", "insertion", "consumption"]);
const destination = name("the queue or topic");
const which = { destination, shard: name("the shard of the member") };
const byName = ["destination", "shard"] as const;
const unknown = " Absent while its shard is down.";

export const memberOperations = {
  "member.list": list(
    "list the members of a destination, with their figures",
    { destination },
    ["destination"],
    {
      shard: text("Where its messages are stored."),
      node: text("Where that shard runs now.").optional(),
      weight: count("Its share of the messages."),
      state: z.enum(["joining", "active", "draining", "removing"]).describe("Only an active one gets new messages."),
      available: flag("Whether its shard is serving."),
      paused: z.array(pause).describe("Besides what is paused for the whole destination."),
      waitsFor: text("What keeps it from becoming active, drained or removed.").optional(),
      messages: count(`Waiting, unsettled and uncommitted.${unknown}`).optional(),
      bytes: bytes(`Of those messages.${unknown}`).optional(),
      unsettled: count(`Out with consumers.${unknown}`).optional(),
      consumers: count(`A consumer of the destination counts on every member.${unknown}`).optional(),
      producers: count(`A producer to the destination counts on every member.${unknown}`).optional(),
      inPerSecond: count(`Messages that arrive.${unknown}`).optional(),
      outPerSecond: count(`Messages that are acknowledged.${unknown}`).optional(),
    },
    ["shard", "node", "state", "weight", "messages", "consumers", "inPerSecond", "outPerSecond", "paused", "waitsFor"],
  ),
  "member.add": change(
    "add a member, change its weight, or end its draining",
    { ...which, weight: z.int().min(1).max(1000).default(1).describe("its share of the messages") },
    byName,
    {},
  ),
  "member.drain": change("send a member nothing new, and let consumers empty it", which, byName, {}),
  "member.remove": change("drain a member, and remove it once it is empty", which, byName, {}),
  "member.discard": destroy("remove a member with its messages", which, byName, {}),
  "member.pause": change(
    "pause one member, also across restarts",
    { ...which, what: z.array(pause).optional().describe("what to pause; by default production and consumption") },
    byName,
    {},
  ),
  "member.resume": change(
    "resume one member",
    { ...which, what: z.array(pause).optional().describe("what to resume; by default all") },
    byName,
    {},
  ),
};
