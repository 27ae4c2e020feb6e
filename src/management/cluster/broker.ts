// The cluster as one broker: its totals, the changes that every node must make, and the audit logs of all.

import { badCursor } from "../audit-log.ts";
import type { Call, Checked, Handlers } from "../host.ts";
import type { OutputOf } from "../table/index.ts";
import { type Answer, type Asked, type Dispatch, gather, type WorkName } from "./dispatch.ts";
import { addUp, combined, least, most, together } from "./merging.ts";

const ON_EVERY_NODE = [
  ...(["broker.pause", "broker.quiesce", "broker.resume", "broker.reload", "setting.set"] as const),
  ...(["service.pause", "service.quiesce", "service.resume", "service.update"] as const),
];
/** Worst first. */
const STATES = ["paused", "quiesced", "running"] as const;
const PRESSURES = ["red", "orange", "yellow", "green"] as const;

/** For each node that has more: where its page starts, and how many entries of that have been listed. */
type AuditCursor = Record<string, [after: string | null, skip: number]>;

type Names = (typeof ON_EVERY_NODE)[number] | "broker.show" | "broker.compact" | "audit.list";

export function brokerAcross(dispatch: Dispatch): Handlers<Names> {
  const { self } = dispatch.cluster.view;

  /** Here first, so that what this node refuses changes nothing anywhere. */
  async function onEveryNode<Name extends WorkName>(name: Name, input: Asked<Name>, call: Call): Promise<Answer<Name>> {
    const here = (await dispatch.onNode(self, call, name, input)) as Answer<Name> & { done: string };
    const tell = (node: string) =>
      node === self
        ? Promise.resolve(here)
        : dispatch.onNode(node, call, name, input).catch(({ message }) => ({ done: `Not done. ${message}` }));
    const texts = await Promise.all(
      dispatch.nodes.map(async (node) => [node, ((await tell(node)) as { done: string }).done] as const),
    );
    return { ...here, done: texts.length === 0 ? here.done : together(new Map(texts), "node", true) };
  }

  return {
    ...(Object.fromEntries(
      ON_EVERY_NODE.map((name) => [name, (input: never, call: Call) => onEveryNode(name, input, call)]),
    ) as Handlers<(typeof ON_EVERY_NODE)[number]>),

    async "broker.show"(_, call) {
      const { home, shards } = dispatch;
      const asked = shards.filter((shard) => dispatch.cluster.view.shards.get(shard)!.state !== "down");
      const [own, nodes, parts] = await Promise.all([
        dispatch.onNode(self, call, "broker.show", {}),
        dispatch.onNodes(call, "facts", {}),
        dispatch.onShards(shards, call, "totals", { home, asked }),
      ]);
      const [facts, totals] = [[...nodes.answers.values()], [...parts.answers.values()]];
      const { name, version, now, startedAt } = own;
      const missing = [...new Set([...(parts.missing ?? []), ...(nodes.missing ?? [])])];
      return {
        ...own,
        ...addUp(totals, { oldestSince: least, diskFreeBytes: least }),
        ...addUp(facts, { memoryShare: most }),
        ...{ name, version, now, startedAt, node: self },
        state: STATES.find((state) => facts.some((node) => node.state === state)) ?? own.state,
        pressure: PRESSURES.find((state) => totals.some(({ pressure }) => pressure === state)) ?? "green",
        discarded: addUp(totals.map(({ discarded }) => discarded)),
        missing: missing.length > 0 ? missing : undefined,
      };
    },

    "broker.compact": async (input, call) =>
      combined(await dispatch.onShards(dispatch.shards, call, "broker.compact", input)),

    "audit.list": (input, call) => auditOfAll(dispatch, input, call),
  };
}

async function auditOfAll(
  dispatch: Dispatch,
  input: Checked<"audit.list">,
  call: Call,
): Promise<OutputOf<"audit.list">> {
  const cursor: AuditCursor =
    decode(input.after) ?? Object.fromEntries(dispatch.nodes.map((node) => [node, [null, 0]]));
  const { answers, missing } = await gather(Object.keys(cursor), async (node) => {
    const [after, skip] = cursor[node]!;
    const at = after ?? (await dispatch.onNode(node, call, "auditEnd", {}));
    const page = await dispatch.onNode(node, call, "audit.list", { ...input, after: at, limit: skip + input.limit });
    return { ...page, at, items: page.items.slice(skip).map((entry) => ({ ...entry, node })) };
  });
  // Past the end of a page that has a successor, that node's entries would be out of turn.
  const ends = [...answers.values()].map(({ items, next }) =>
    next === undefined ? 0 : (items.at(-1)?.time ?? Number.POSITIVE_INFINITY),
  );
  const items = [...answers.values()]
    .flatMap((page) => page.items)
    .filter(({ time }) => time >= Math.max(...ends))
    .sort((a, b) => b.time - a.time)
    .slice(0, input.limit);
  const next: AuditCursor = {};
  for (const [node, page] of answers) {
    const taken = items.filter((entry) => entry.node === node).length;
    if (taken < page.items.length) next[node] = [page.at, cursor[node]![1] + taken];
    else if (page.next !== undefined) next[node] = [page.next, 0];
  }
  const hasMore = Object.keys(next).length > 0;
  return { items, missing, next: hasMore ? Buffer.from(JSON.stringify(next)).toString("base64url") : undefined };
}

function decode(after: string | undefined): AuditCursor | undefined {
  if (after === undefined) return undefined;
  try {
    const cursor: AuditCursor = JSON.parse(Buffer.from(after, "base64url").toString());
    const places = Object.values(cursor);
    if (
      places.length > 0 &&
      places.every(([at, skip]) => typeof at === "string" && Number.isInteger(skip) && skip >= 0)
    )
      return cursor;
  } catch {}
  throw badCursor();
}
