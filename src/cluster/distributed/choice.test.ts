import { describe, expect, test } from "vitest";
import { type Candidate, chooseMember, NO_WISH, type Wish } from "./choice.ts";
import { hashedMember } from "./hash.ts";
import { placedOn } from "./membership.ts";

/** Its name says what it is: `l`ocal or `r`emote, with a `c`onsumer, with a `s`tore. */
function member(shard: string, fields: Partial<Candidate> = {}): Candidate {
  const isLocal = shard.startsWith("l");
  const node = isLocal ? "here" : `node-${shard}`;
  const has = { hasConsumer: shard.includes("c"), hasStore: shard.includes("s") };
  return { shard, node, weight: 1, state: "up", isLocal, isOnPreferredNode: true, paused: [], ...has, ...fields };
}

const EVERY_KIND = ["lcs", "lc", "ls", "l", "rcs", "rc", "rs", "r"].map((shard) => member(shard));
const SEND = { ...NO_WISH, operation: "send-persistent", serverAffinity: true } as const;

const choices = (members: Candidate[], wish: Partial<Wish>, count = members.length) =>
  Array.from({ length: count }, (_, turn) => chooseMember(members, { ...SEND, ...wish, turn })?.shard);

/** Takes away whichever are chosen, until none is. */
function tiers(wish: Partial<Wish>, members = EVERY_KIND): string[] {
  const best = [...new Set(choices(members, wish))].filter((shard) => shard !== undefined);
  if (best.length === 0) return [];
  return [
    best.join(" "),
    ...tiers(
      wish,
      members.filter(({ shard }) => !best.includes(shard)),
    ),
  ];
}

test.each([
  ["D38: a receiver, with affinity", "receive", true, ["ls l", "lcs lc", "rs r", "rcs rc"]],
  ["D39: a receiver, without", "receive", false, ["ls l rs r", "lcs lc rcs rc"]],
  ["D40, D46: a consumer that lives on its node, with affinity", "receive-locally", true, ["ls l", "lcs lc"]],
  ["D40, D46: a consumer that lives on its node, without", "receive-locally", false, ["ls l", "lcs lc"]],
  ["D42: a persistent send, with affinity", "send-persistent", true, ["lcs", "rcs", "ls", "rs", "lc", "rc", "l", "r"]],
  ["D43: a persistent send, without", "send-persistent", false, ["lcs rcs", "ls rs", "lc rc", "l r"]],
  ["D44: a non-persistent send, with affinity", "send", true, ["lcs lc", "rcs rc", "ls l", "rs r"]],
  ["D45: a non-persistent send, without", "send", false, ["lcs lc rcs rc", "ls l rs r"]],
] as const)("%s", (_, operation, serverAffinity, expected) => {
  expect(tiers({ operation, serverAffinity })).toEqual(expected);
});

describe("D37: precedence", () => {
  const members = [member("lcs"), member("r1"), member("r2"), member("r3"), member("r4")];

  test("an address outranks a route, that a transaction, that a pin, and that the tiers", () => {
    const all = { direct: "r1", route: "r2", bound: "r3", pinned: "r4" };
    const chosen = [0, 1, 2, 3, 4].map((dropped) => Object.fromEntries(Object.entries(all).slice(dropped)));
    expect(chosen.map((wish) => choices(members, wish, 1)[0])).toEqual(["r1", "r2", "r3", "r4", "lcs"]);
  });

  test.each([{ state: "down" }, { state: "leaving" }, { paused: ["production"] }] as const)(
    "D56, D88: with %j, an address and a route stay, and a transaction and a pin move on",
    (trouble) => {
      const two = [member("r1", trouble), member("r2")];
      const chosen = ["direct", "route", "bound", "pinned"].map((key) => choices(two, { [key]: "r1" }, 1)[0]);
      expect(chosen).toEqual(["r1", "r1", "r2", "r2"]);
    },
  );

  test("a pin waits for a member that is moving, and a free choice avoids it", () => {
    const two = [member("lcs", { state: "moving" }), member("r")];
    expect([choices(two, { pinned: "lcs" }), choices(two, {})]).toEqual([
      ["lcs", "lcs"],
      ["r", "r"],
    ]);
  });

  test("an address or route that names no member is not diverted", () => {
    expect([...choices(members, { direct: "x" }, 1), ...choices(members, { route: "x" }, 1)]).toEqual([
      undefined,
      undefined,
    ]);
  });

  test("D27, D28: members that are out of service come last, however good otherwise", () => {
    const troubled = [
      member("lcs1", { state: "leaving" }),
      member("lcs2", { state: "down" }),
      member("lcs3", { paused: ["production"] }),
      member("lcs4", { paused: ["insertion"] }),
      member("lcs5", { paused: ["consumption"] }),
      member("r"),
    ];
    expect(tiers({}, troubled)).toEqual(["r", "lcs5", "lcs3 lcs4", "lcs2", "lcs1"]);
    expect(tiers({ operation: "receive" }, troubled)).toEqual(["lcs3 lcs4", "r", "lcs5", "lcs2", "lcs1"]);
  });

  test("D22: a transaction prefers the node that it has used, though not to a member without consumers", () => {
    const three = [member("lcs"), member("rcs"), member("rs")];
    expect([choices(three, { near: "node-rcs" }, 1), choices(three, { near: "node-rs" }, 1)]).toEqual([
      ["rcs"],
      ["lcs"],
    ]);
  });
});

test("D17: weights 1, 2 and 3 share 600 turns as 100, 200 and 300", () => {
  const chosen = choices(
    [1, 2, 3].map((weight) => member(`r${weight}`, { weight })),
    {},
    600,
  );
  expect(["r1", "r2", "r3"].map((shard) => chosen.filter((one) => one === shard).length)).toEqual([100, 200, 300]);
});

describe("members that share a node", () => {
  const guest = { node: "x", isOnPreferredNode: false };
  const crowded = [member("r1", { node: "x" }), member("r2", guest), member("r3", guest), member("r4")];

  test("D29: each is a candidate", () => {
    expect(choices(crowded, {})).toEqual(["r1", "r2", "r3", "r4"]);
  });

  test("D30, D31: per node, the one at home there is, and failing that the last by name", () => {
    expect(choices(crowded, { perNode: true })).toEqual(["r1", "r4", "r1", "r4"]);
    expect(choices(crowded.slice(1), { perNode: true })).toEqual(["r3", "r4", "r3"]);
  });

  test("D32: consumers do not heed that", () => {
    expect(choices(crowded, { operation: "receive", perNode: true })).toEqual(["r1", "r2", "r3", "r4"]);
  });
});

describe("D53: the hash", () => {
  const units = Array.from({ length: 6000 }, (_, i) => `order-${i}`);
  const { members } = placedOn(["a", "b", "c"]);

  test("shares units by weight", () => {
    const weighted = members.map((one, i) => ({ ...one, weight: i + 1 }));
    const chosen = units.map((unit) => hashedMember(weighted, unit));
    for (const { shard, weight } of weighted)
      expect(chosen.filter((one) => one === shard).length / (1000 * weight)).toBeCloseTo(1, 0.7);
  });

  test("moves units only to a member that is added", () => {
    const more = placedOn(["a", "b", "c", "d"]).members;
    const moved = units.filter((unit) => hashedMember(members, unit) !== hashedMember(more, unit));
    expect(new Set(moved.map((unit) => hashedMember(more, unit)))).toEqual(new Set("d"));
  });

  test("is the same in every release", () => {
    expect(
      units
        .slice(0, 24)
        .map((unit) => hashedMember(members, unit))
        .join(""),
    ).toMatchInlineSnapshot(`"acbcbccbacacbbcccbbccccc"`);
  });
});
