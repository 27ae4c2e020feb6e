import { expect, test } from "vitest";
import { resolveSettings } from "./settings.ts";

const read = (entry: object) => resolveSettings({ destinations: [{ name: "q", ...entry }] }).destinations[0];

test.each([[["east", "west=3"]], ["east, west = 3"], [" east ,west=3,"]])("the members %j read alike", (members) => {
  expect(read({ members }).members).toEqual(["east", "west=3"]);
});

test.each([
  [{ members: ["a=0"] }, /weight from 1 to 1000/],
  [{ members: ["a b"] }, /a shard's name/],
  [{ members: ["a", "a=2"] }, /names a shard twice/],
  [{ members: ["a"], distributed: false }, /distributed is false/],
  [{ distributed: true, shard: "a" }, /shard contradicts distributed/],
  [{ localOnly: true, members: ["a"] }, /localOnly contradicts members/],
  [{ localOnly: true, localDeliveryPreferred: true }, /localOnly contradicts localDeliveryPreferred/],
  [{ quota: "all", whenFull: "remove-oldest" }, /quota would have a queue give up/],
  [{ warnAtSize: "1MiB", clearAtSize: "1MiB" }, /clearAtSize is not below warnAtSize/],
  [{ topicPolicy: "partitioned" }, /is for topics, but this is a queue/],
  [{ kind: "topic", localDeliveryPreferred: true }, /is for queues, but this is a topic/],
])("%j is refused with its cause", (entry, cause) => {
  expect(() => read(entry)).toThrow(cause);
});
