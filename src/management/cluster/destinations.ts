// Queues, topics and subscriptions, whichever shards have them.

import { RESERVED_PREFIX } from "../../base/name-pattern.ts";
import { counted, quote } from "../../base/text.ts";
import { update } from "../../cluster/front/calls.ts";
import type { Named } from "../../cluster/front/placements.ts";
import { promised } from "../../cluster/promised.ts";
import { addressOf } from "../../router/policy.ts";
import type { DestinationKind } from "../../router/shard.ts";
import { checkOneOrAll, deletionWarning, RANKS, type Verbs } from "../handlers/destinations.ts";
import { created, definitionFrom, nameTaken, subscriptionKey } from "../handlers/subscriptions.ts";
import type { Call, Checked, HandlersOf } from "../host.ts";
import { addressFrom } from "../places.ts";
import { named as withNoun } from "../table/form.ts";
import { type Dispatch, found, gather, outOfReach } from "./dispatch.ts";
import { ACROSS_MEMBERS, addUp, addUpAlike, mergedPage, most, oneMore, planOnShards } from "./merging.ts";
import { type AmendingVerb, shardsOf } from "./parts.ts";
import { locateDestination, locateSubscription, sameOn, shardsHolding } from "./whereabouts.ts";

/** How many destinations `--all` changes side by side. */
const AT_ONCE = 200;
/** The metrics of which the highest member's stands for all. */
const NOT_ADDED = /^peak|Consumers$|Ratio$/;

export function destinationsAcross(dispatch: Dispatch): HandlersOf<"queue" | "topic" | "subscription"> {
  return {
    ...withNoun("queue", verbsOn(dispatch, "queue")),
    ...withNoun("topic", verbsOn(dispatch, "topic")),

    async "subscription.list"(input, call) {
      const { shards } = input.topic === undefined ? dispatch : await locateDestination(dispatch, input.topic, "topic");
      const pages = await dispatch.onShards(shards, call, "subscription.list", oneMore(input));
      const items = addUpAlike(
        found(pages).flatMap((page) => page.items),
        ({ id }) => id,
      );
      const page = await mergedPage(call, input, pages, subscriptionKey, items);
      // One that is on several shards is in the total of each.
      return { ...page, total: input.after === undefined && page.next === undefined ? page.items.length : undefined };
    },

    async "subscription.create"(input, { router }) {
      const { members, subscriptions } = dispatch.cluster.front;
      const definition = definitionFrom(input, router.uniqueName());
      await members.find({ kind: "topic", name: definition.topic });
      if (!(await promised<boolean>((reply) => subscriptions.create(definition, reply)))) throw nameTaken(input.name);
      return created(definition);
    },

    async "subscription.show"({ id }, call) {
      const { parts, missing } = await locateSubscription(dispatch, call, id);
      return { ...addUp(parts, ACROSS_MEMBERS), missing: missing.length > 0 ? missing : undefined };
    },

    async "subscription.purge"(input, call) {
      const { id, ...located } = await locateSubscription(dispatch, call, input.id);
      return planOnShards(
        dispatch,
        call,
        "subscription.purge",
        sameOn(await shardsHolding(dispatch, call, located), { id }),
      );
    },

    async "subscription.delete"(input, call) {
      const { id, queue, parts, shards } = await locateSubscription(dispatch, call, input.id);
      const { topic, messages, consumers } = addUp(parts, ACROSS_MEMBERS);
      const what = `${queue} of ${quote(addressOf("topic", topic))} with ${counted(messages, "message")}`;
      return {
        warning: () => `This deletes ${what}, and sends away ${counted(consumers, "consumer")}.`,
        async run() {
          // Its end on one shard reaches the others, and any that is down when it comes back.
          found(await dispatch.onShards(shards, call, "subscription.delete", { id }));
          return { done: `Deleted ${what}.` };
        },
      };
    },
  };
}

function verbsOn(dispatch: Dispatch, kind: DestinationKind): Verbs {
  const { cluster } = dispatch;
  const { placements } = cluster.front;

  /** So that the change holds through every node by the time that it is reported. */
  const settled = async <Output>(call: Call, work: Promise<Output>): Promise<Output> => {
    const output = await work;
    await dispatch.onNodes(call, "catchUp", { withFiles: false });
    return output;
  };
  const amend = (verb: AmendingVerb, named: Named, input: object, call: Call) =>
    dispatch.onShard(dispatch.oneOf(shardsOf(cluster, named, dispatch.home)), call, "amend", { verb, named, input });
  const amendExisting = async (verb: AmendingVerb, input: { name?: string | undefined }, call: Call) =>
    amend(verb, (await locateDestination(dispatch, input.name!, kind)).named, input, call);

  async function list(input: Checked<"queue.list">, call: Call) {
    const pages = await dispatch.onShards(dispatch.shards, call, "destinations", {
      ...oneMore(input),
      kind,
      home: dispatch.home,
    });
    const parts = found(pages);
    const shared = addUpAlike(
      parts.flatMap((page) => page.shared),
      ({ name }) => name,
    );
    const items = [...parts.flatMap((page) => page.items), ...shared];
    const page = await mergedPage(call, input, pages, (item) => [RANKS[input.sort](() => item), item.name], items);
    return { ...page, total: page.total + shared.length };
  }

  async function changePauses(verb: "pause" | "resume", input: Checked<"queue.pause">, call: Call) {
    checkOneOrAll(kind, input);
    if (input.name !== undefined) return amendExisting(verb, input, call);
    let count = 0;
    let after: string | undefined;
    do {
      const { items, next, missing } = await list({ sort: "name", limit: AT_ONCE, after, temporary: true }, call);
      if (missing !== undefined) throw outOfReach(missing);
      const names = items.map(({ name }) => name).filter((name) => !name.startsWith(RESERVED_PREFIX));
      const changed = await gather(names, (name) =>
        amend(verb, { kind, name }, { name: addressOf(kind, name), what: input.what }, call),
      );
      if (changed.missing !== undefined) throw outOfReach(dispatch.shards);
      count += changed.answers.size;
      after = next;
    } while (after !== undefined);
    return { done: `${verb === "pause" ? "Paused" : "Resumed"} ${counted(count, kind)}.` };
  }

  async function show(input: Checked<"queue.show">, call: Call) {
    const { queue: name, shards } = await locateDestination(dispatch, input.name, kind);
    const members = await dispatch.onShards(shards, call, `${kind}.show`, { name });
    return { ...addUp(found(members), ACROSS_MEMBERS), shards, missing: members.missing };
  }

  async function metrics(input: Checked<"queue.metrics">, call: Call) {
    const { queue: name, shards } = await locateDestination(dispatch, input.name, kind);
    const members = await dispatch.onShards(shards, call, `${kind}.metrics`, { name });
    const all = found(members).map(({ figures }) => figures);
    const highest = Object.keys(all[0] ?? {}).filter((key) => NOT_ADDED.test(key));
    return { figures: addUp(all, Object.fromEntries(highest.map((key) => [key, most]))), missing: members.missing };
  }

  return {
    list,
    show,
    metrics,
    settings: (input, call) => dispatch.onShard(dispatch.home, call, `${kind}.settings`, input),

    create(input, call) {
      const named = { kind, name: addressFrom(input.name, kind, false).name };
      const create = async () => {
        const output = await amend("create", named, input, call);
        await promised((reply) => cluster.registry.catchUp(reply));
        if (placements.scopeOf(named) !== "placed") return output;
        await promised((reply) => placements.use(named, undefined, reply)).catch(async (error) => {
          // Its settings name a shard that there is not.
          if (error.code === "NOT_FOUND") await forget(dispatch, named);
          throw error;
        });
        return output;
      };
      return settled(call, create());
    },
    update: (input, call) => settled(call, amendExisting("update", input, call)),
    pause: (input, call) => settled(call, changePauses("pause", input, call)),
    resume: (input, call) => settled(call, changePauses("resume", input, call)),

    async purge(input, call) {
      const located = await locateDestination(dispatch, input.name, kind);
      const shards = await shardsHolding(dispatch, call, located);
      return planOnShards(dispatch, call, `${kind}.purge`, sameOn(shards, { name: located.queue }));
    },

    async delete(input, call) {
      const { named, queue: name, shards } = await locateDestination(dispatch, input.name, kind);
      const figures = await show(input, call);
      if (figures.missing !== undefined) throw outOfReach(figures.missing);
      await gather(shards, (shard) => dispatch.planOn(shard, call, `${kind}.delete`, { name }, "check"));
      const isLocal = placements.scopeOf(named) === "here";
      return {
        async warning() {
          const feeds = await dispatch
            .onShards(shards, call, "subscription.list", { topic: name, limit: 1 })
            .catch(() => {});
          const subscriptions = Math.max(0, ...Array.from(feeds?.answers.values() ?? [], ({ total = 0 }) => total));
          return deletionWarning(named, figures, subscriptions);
        },
        async run() {
          await forget(dispatch, named);
          // Every shard has an empty one for a destination that has settings of its own.
          const { missing } = await dispatch.onShards(isLocal ? shards : dispatch.shards, call, `${kind}.delete`, {
            name,
          });
          const left = missing?.filter((shard) => shards.includes(shard)) ?? [];
          if (left.length > 0) throw outOfReach(left);
          await settled(
            call,
            promised((reply) => placements.change(named, () => undefined, reply)),
          );
          const note =
            figures.origin === "declared" ? " It is declared in the settings, and so will be made again, empty." : "";
          return {
            done: `Deleted the ${kind} ${quote(named.name)} with ${counted(figures.messages, "message")}.${note}`,
          };
        },
      };
    },
  };
}

function forget({ cluster: { amendments } }: Dispatch, { kind, name }: Named): Promise<unknown> {
  const address = addressOf(kind, name);
  return promised((reply) => update(amendments.space, address, amendments.space.peek(address), () => undefined, reply));
}
