// `waybill cluster`: the nodes and shards themselves.

import { WaybillError } from "../../base/errors.ts";
import { hostAndPort } from "../../base/host-and-port.ts";
import { counted, quote } from "../../base/text.ts";
import { refusalOfFormat } from "../../cluster/node/versions.ts";
import type { NodeInfo, ShardInfo } from "../../cluster/node/view.ts";
import { promised } from "../../cluster/promised.ts";
import type { Call, HandlersOf } from "../host.ts";
import { clusterOperations } from "../table/cluster.ts";
import type { OutputOf } from "../table/index.ts";
import type { Dispatch } from "./dispatch.ts";

function refuse(): never {
  throw new WaybillError("NOT_SUPPORTED", "This broker is not in a cluster. Start it with --cluster and --node.");
}

/** For a lone broker. */
export const clusterRefusals = Object.fromEntries(
  Object.keys(clusterOperations).map((name) => [name, refuse]),
) as unknown as HandlersOf<"cluster">;

export function clusterHandlers(dispatch: Dispatch): HandlersOf<"cluster"> {
  const { view, control } = dispatch.cluster;
  const shardsOn = (node: string) => dispatch.shards.filter((shard) => view.shards.get(shard)!.owner === node);
  return {
    "cluster.status": (_, call) => status(dispatch, call),

    async "cluster.migrate"(input) {
      const [shard, node] = [lowered(input.shard), lowered(input.node)];
      await promised((reply) => control.migrate(shard, node, reply));
      return { done: `The shard ${quote(shard)} is on node ${quote(node)}, which is now its preferred one.` };
    },

    async "cluster.drain"(input) {
      const node = lowered(input.node);
      const shards = shardsOn(node);
      await promised((reply) => control.drain(node, reply));
      const where = (shard: string): string => {
        const { owner } = view.shards.get(shard)!;
        return owner === node
          ? ` The shard ${shard} is on its own disk, and stays.`
          : ` The shard ${shard} is on ${owner}.`;
      };
      const next = `Stop it, or undo this with \`waybill cluster resume ${node}\`.`;
      return { done: `The node ${quote(node)} takes no clients.${shards.map(where).join("")} ${next}` };
    },

    async "cluster.resume"(input, call) {
      const node = lowered(input.node);
      await promised((reply) => control.resume(node, reply));
      await dispatch.onNodes(call, "whenResumed", {}, [node]);
      return { done: `The node ${quote(node)} may take clients and shards again.` };
    },

    "cluster.remove": ({ node }) => ({
      warning: () =>
        `This forgets the node ${quote(node)}, so that clients are no longer told of it. Its shard and messages stay.`,
      async run() {
        await promised((reply) => control.remove(lowered(node), reply));
        return { done: `Removed the node ${quote(lowered(node))}.` };
      },
    }),

    "cluster.upgrade"({ format = Math.max(...newestFormats(dispatch)) }) {
      if (format === view.format) throw new WaybillError("REFUSED", `The cluster has format ${format} already.`);
      const refusal = refusalOfFormat(format, view.format, view.nodes.values());
      if (refusal !== undefined) throw refusal;
      return {
        warning: () =>
          `This switches from format ${view.format} to ${format} for good. A release that lacks it cannot join.`,
        async run() {
          await promised((reply) => control.upgradeFormat(format, reply));
          return { done: `The cluster has format ${format}.` };
        },
      };
    },
  };
}

function lowered(name: string): string {
  return name.trim().toLowerCase();
}

/** Of each node. */
function newestFormats({ cluster }: Dispatch): number[] {
  return Array.from(cluster.view.nodes.values(), ({ formats }) => formats.newest);
}

async function status(dispatch: Dispatch, call: Call): Promise<OutputOf<"cluster.status">> {
  const { view } = dispatch.cluster;
  const byName = (a: { name: string }, b: { name: string }) => a.name.localeCompare(b.name, "en", { numeric: true });
  const [nodes, shards] = [[...view.nodes.values()].sort(byName), [...view.shards.values()].sort(byName)];
  // It is asked when things are wrong, so it does not wait for a shard that is on its way.
  const serving = shards.filter(({ state }) => state === "serving").map(({ name }) => name);
  const [facts, prints, parts] = await Promise.all([
    dispatch.onNodes(call, "facts", {}),
    dispatch.onNodes(call, "fingerprints", {}),
    dispatch.onShards(serving, call, "figures", {}),
  ]);
  const live = nodes.filter(({ state }) => state === "live").length;
  const knownToAll = Math.min(...newestFormats(dispatch));
  const warnings = [
    view.refusal && view.refusal !== "draining" && `This node is ${view.refusal}, so what it shows may be out of date.`,
    ...shards.map(troubleOfShard),
    ...nodes.map((node) => troubleOfNode(node, view.nodes)),
    ...(facts.missing ?? []).map((node) => `Node ${node} did not answer. See its log.`),
    ...[...parts.answers].flatMap(([shard, { outage, pressure, warnings: more }]) => [
      ...[outage, pressure].map((text) => text && `Shard ${shard}: ${text}`),
      ...more,
    ]),
    live === 1 && "Only one node is live, so nothing can fail over. Start or resume another.",
    ...differences(prints.answers),
    knownToAll > view.format &&
      `Every node knows format ${knownToAll}. Once you will not roll back, run \`waybill cluster upgrade\`.`,
  ];
  return {
    summary: `${live} of ${counted(nodes.length, "node")} live, and ${serving.length} of ${counted(shards.length, "shard")} serving.`,
    self: view.self,
    format: view.format,
    nodes: nodes.map(({ name, state, release, urls, link }) => {
      const { startedAt, connections, memoryUsedBytes } = facts.answers.get(name) ?? {};
      return {
        ...{
          node: name,
          state,
          shards: shards.filter(({ owner }) => owner === name).map((shard) => shard.name),
          release,
        },
        ...{
          url: urls.amqps ?? urls.amqp,
          adminUrl: urls.admins ?? urls.admin,
          link: hostAndPort(link.host, link.port),
        },
        ...{ startedAt, connections, memoryUsedBytes },
      };
    }),
    shards: shards.map(({ name, state, owner, preferred, log, epoch }) => {
      return { shard: name, state, node: owner, preferred, log, epoch, ...parts.answers.get(name)?.figures };
    }),
    warnings: [...new Set(warnings.filter((warning) => typeof warning === "string"))],
  };
}

function troubleOfShard({ name, state, log, preferred, problem }: ShardInfo): string | undefined {
  if (state !== "down") return undefined;
  const remedy =
    log === "local" ? `Start node ${preferred}, which has its files.` : "Start or resume a node that can take it.";
  return `Shard ${name} is down, and its destinations wait. ${problem ?? remedy}`;
}

function troubleOfNode(
  { name, state, unreachable }: NodeInfo,
  nodes: ReadonlyMap<string, NodeInfo>,
): string | undefined {
  if (state === "down") return `Node ${name} is down. Start it, or forget it with \`waybill cluster remove ${name}\`.`;
  const apart = unreachable.filter((other) => (nodes.get(other)?.state ?? "down") !== "down");
  if (apart.length === 0) return undefined;
  return `Node ${name} has no link to ${apart.join(" or ")}. Check the network, and their cluster.host and cluster.port.`;
}

function differences(fingerprints: ReadonlyMap<string, Record<string, string>>): string[] {
  const [[first, own] = ["", {}], ...others] = fingerprints;
  return others.flatMap(([node, theirs]) => {
    const keys = Object.keys(own).filter((key) => key in theirs && theirs[key] !== own[key]);
    const remedy = "A shard follows the settings of the node that has it, so make them the same.";
    return keys.length === 0 ? [] : `Nodes ${first} and ${node} differ in ${keys.join(", ")}. ${remedy}`;
  });
}
