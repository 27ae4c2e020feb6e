// Queues and topics: their figures, their settings, and their beginning and end.

import { WaybillError } from "../../base/errors.ts";
import { isPattern, RESERVED_PREFIX, TEMPORARY_PREFIX } from "../../base/name-pattern.ts";
import { inSlices } from "../../base/slice.ts";
import { counted, quote } from "../../base/text.ts";
import { destinationFigures } from "../../monitoring/topics/samples.ts";
import type { Amendment } from "../../router/amendments.ts";
import { deleteWithReports, purge } from "../../router/control.ts";
import type { Destination } from "../../router/destination.ts";
import { figuresOf } from "../../router/operator/figures.ts";
import type { Pause, Policy, PolicyChanges } from "../../router/policy.ts";
import type { Queue } from "../../router/queue.ts";
import type { Router } from "../../router/router.ts";
import type { DestinationKind } from "../../router/shard.ts";
import type { Subscription } from "../../router/subscriptions.ts";
import type { Checked, HandlersOf, Plan } from "../host.ts";
import { type Listing, pageOf, searchFor } from "../paging.ts";
import { addressFrom, findDestination } from "../places.ts";
import { commandLineOf } from "../table/command-line.ts";
import { named } from "../table/form.ts";
import type { OutputOf } from "../table/index.ts";

export type Summary = OutputOf<"queue.list">["items"][number];
export type Verbs = {
  [Name in keyof HandlersOf<"queue"> as Name extends `queue.${infer V}` ? V : never]: HandlersOf<"queue">[Name];
};

type Ranked = Pick<Summary, "messages" | "consumers" | "oldestSince" | "inPerSecond" | "outPerSecond">;

/** The figures are asked for only if the order needs them. */
export const RANKS: Record<Checked<"queue.list">["sort"], (figures: () => Ranked) => number> = {
  name: () => 0,
  messages: (figures) => -figures().messages,
  consumers: (figures) => -figures().consumers,
  age: (figures) => figures().oldestSince ?? Number.MAX_SAFE_INTEGER,
  rate: (figures) => -rateOf(figures()),
};

const rateOf = ({ inPerSecond, outPerSecond }: Ranked): number => inPerSecond + outPerSecond;

export function listingOf(router: Router, input: Checked<"queue.list">): Listing<Destination, Summary> {
  const matches = searchFor(input.search);
  return {
    keyOf(destination) {
      const { name, tenancy, traffic } = destination;
      if ((tenancy !== undefined && !input.temporary) || !matches(name)) return undefined;
      const { inPerSecond, outPerSecond } = traffic;
      return [RANKS[input.sort](() => Object.assign(figuresOf(destination), { inPerSecond, outPerSecond })), name];
    },
    describe: (destination) => describe(router, destination),
  };
}

const verbsOn = (kind: DestinationKind): Verbs => ({
  list: (input, { router }) =>
    pageOf(router.clock, router.catalogue.destinations(kind), input, listingOf(router, input)),

  show({ name }, { router, settings }) {
    const destination = findDestination(router, name, kind);
    const amended = amendmentOf(router, destination).settings;
    const stated = router.catalogue.policies.statedFor(kind, destination.name);
    return {
      ...describe(router, destination),
      largestMessageBytes: destination.traffic.largestMessageBytes,
      settings: settings.describeDestination(kind, destination.policy).map((setting) => ({
        ...setting,
        source: setting.key in amended ? "operator" : setting.key in stated ? "settings" : "default",
      })),
    };
  },

  metrics: ({ name }, { router }) => ({ figures: destinationFigures(findDestination(router, name, kind), router) }),

  // No entry of the settings matches a reserved name.
  settings: (_, { router, settings }) => ({
    items: settings.describeDestination(kind, router.catalogue.policies.of(kind, `${RESERVED_PREFIX}any`)),
  }),

  create(input, { router, settings }) {
    const { catalogue } = router;
    const { name } = addressFrom(input.name, kind, false);
    const changes = settings.changeDestination({ kind, name }, {}, input.settings, []);
    const existing = catalogue.find({ kind, name });
    const earlier = existing && amendmentOf(router, existing);
    if (earlier?.created || catalogue.policies.declares(kind, name)) {
      throw new WaybillError("IN_USE", `The ${kind} ${quote(name)} exists. Change it with \`waybill ${kind} update\`.`);
    }
    const destination = existing ?? catalogue.create(kind, name);
    if (destination instanceof WaybillError) throw destination;
    catalogue.amend(destination, { created: true, settings: { ...earlier?.settings, ...changes } });
    return {
      done: existing ? `The ${kind} ${quote(name)} was there, and will now stay.` : `Created ${titled(destination)}.`,
    };
  },

  update({ name, settings: values, unset }, { router, settings }) {
    const destination = findDestination(router, name, kind);
    if (Object.keys(values).length + unset.length === 0) {
      throw new WaybillError("USAGE", "There is nothing to change. Give key=value or --unset.");
    }
    const earlier = amendmentOf(router, destination);
    const amendment = {
      ...earlier,
      settings: settings.changeDestination(destination, earlier.settings, values, unset),
    };
    router.catalogue.amend(destination, amendment);
    return { done: [`Updated ${titled(destination)}.`, ...conflictsOf(router, amendment)].join(" ") };
  },

  pause: ({ what = ["production", "consumption"], ...which }, { router }) =>
    changePauses(router, kind, which, `Paused the ${what.join(" and ")} of`, (now) => [...new Set([...now, ...what])]),

  resume: ({ what, ...which }, { router }) =>
    changePauses(router, kind, which, "Resumed", (now) => (what ? now.filter((part) => !what.includes(part)) : [])),

  purge({ name }, { router }) {
    const destination = findDestination(router, name, kind);
    return planPurge(router, destination.queues, titled(destination));
  },

  delete({ name }, { router }) {
    const { catalogue, clock, subscriptions } = router;
    const destination = findDestination(router, name, kind);
    const title = titled(destination);
    if (destination.name.startsWith(RESERVED_PREFIX)) {
      throw new WaybillError("REFUSED", `${quote(destination.name)} is the broker's own. Purge it instead.`);
    }
    if (destination.tenancy !== undefined) {
      const remedy = "Purge it, or end that with `waybill connection close`.";
      throw new WaybillError("REFUSED", `${quote(destination.name)} belongs to the connection that made it. ${remedy}`);
    }
    if (destination.policy.outbound !== undefined) {
      const remedy = "Purge it, or first end that with `waybill remote remove`.";
      throw new WaybillError("REFUSED", `${quote(destination.name)} is a remote destination. ${remedy}`);
    }
    const own = () => (kind === "topic" ? (destination.ownFeeds as Subscription[]) : []);
    return {
      warning: () => deletionWarning(destination, figuresOf(destination), own().length),
      async run() {
        const { messages } = figuresOf(destination);
        const error = new WaybillError("DELETED", `An operator has deleted ${title}. Use a destination that exists.`);
        const end = (one: Subscription) => deleteWithReports(one.queue, () => subscriptions.end(one, error));
        const drop = (): void => {
          catalogue.amendments.erase(destination.address);
          catalogue.delete(destination);
        };
        while (own().length > 0) await inSlices(clock, own(), end);
        if (kind === "topic") drop();
        else await deleteWithReports(destination.queues[0]!, drop);
        const returns = catalogue.policies.declares(kind, destination.name);
        const note = returns ? " It is declared in the settings, and so will be made again, empty." : "";
        return { done: `Deleted ${title} with ${counted(messages, "message")}.${note}` };
      },
    };
  },
});

export const destinationHandlers: HandlersOf<"queue" | "topic"> = {
  ...named("queue", verbsOn("queue")),
  ...named("topic", verbsOn("topic")),
};

export function deletionWarning(
  destination: Pick<Destination, "kind" | "name">,
  { messages, consumers, producers }: Pick<Summary, "messages" | "consumers" | "producers">,
  subscriptions: number,
): string {
  const held = [
    counted(messages, "message"),
    ...(destination.kind === "topic" ? [counted(subscriptions, "subscription")] : []),
  ];
  const links = `${counted(consumers, "consumer")} and ${counted(producers, "producer")}`;
  return `This deletes ${titled(destination)} with ${held.join(" and ")}, and sends away ${links}.`;
}

export function checkOneOrAll(
  kind: DestinationKind,
  { name, all }: Pick<Checked<"queue.pause">, "name" | "all">,
): void {
  if ((name === undefined) === !all) throw new WaybillError("USAGE", `Give either the name of a ${kind} or --all.`);
}

export function planPurge({ clock }: Router, queues: readonly Queue[], title: string): Plan<OutputOf<"queue.purge">> {
  const held = (): number => queues.reduce((sum, { table }) => sum + table.count, 0);
  return {
    warning: () => `This removes for good up to ${counted(held(), "message")} from ${title}.`,
    async run() {
      const count = await purge(clock, queues);
      const left = held() === 0 ? "" : ` ${counted(held(), "message")} remain, being held or new.`;
      return { done: `Purged ${counted(count, "message")} from ${title}.${left}`, count };
    },
  };
}

/** Where an operator's change outranks what the settings say of the same destination. */
export function conflictsOf({ catalogue }: Router, { kind, name, settings }: Amendment): string[] {
  const stated = catalogue.policies.statedFor(kind, name);
  return (Object.keys(settings) as (keyof Policy)[])
    .filter((key) => key in stated && String(stated[key]) !== String(settings[key]))
    .map((key) => {
      const undo = commandLineOf(`${kind}.update`, { name, unset: [key] });
      return `The settings give ${quote(name)} another ${key}, which is set aside until \`waybill ${undo}\`.`;
    });
}

function amendmentOf({ catalogue }: Router, { kind, name, address }: Destination): Amendment {
  return catalogue.amendments.find(address) ?? { kind, name, created: false, settings: {} };
}

async function changePauses(
  router: Router,
  kind: DestinationKind,
  { name, all }: Pick<Checked<"queue.pause">, "name" | "all">,
  did: string,
  change: (now: Pause[]) => Pause[],
): Promise<{ done: string }> {
  const apply = (destination: Destination) => setPaused(router, destination, change([...destination.paused]));
  checkOneOrAll(kind, { name, all });
  if (name !== undefined) return apply(findDestination(router, name, kind));
  let count = 0;
  await inSlices(router.clock, router.catalogue.destinations(kind), (destination) => {
    if (destination.name.startsWith(RESERVED_PREFIX)) return;
    apply(destination);
    count++;
  });
  return { done: `${did} ${counted(count, kind)}.` };
}

function setPaused(router: Router, destination: Destination, paused: readonly Pause[]): { done: string } {
  const { catalogue } = router;
  const { kind, name } = destination;
  if (destination.queues[0] === catalogue.deadMessages && paused.includes("insertion")) {
    throw new WaybillError("REFUSED", "Dead messages must have somewhere to go. Pause only its consumption.");
  }
  for (const what of destination.paused) if (!paused.includes(what)) destination.setPaused(what, false);
  for (const what of paused) destination.setPaused(what, true);
  if (destination.tenancy === undefined) {
    const earlier = amendmentOf(router, destination);
    const { paused: _, ...others } = earlier.settings;
    const stated = catalogue.policies.statedFor(kind, name).paused ?? [];
    const settings: PolicyChanges = `${stated.toSorted()}` === `${paused.toSorted()}` ? others : { ...others, paused };
    catalogue.amend(destination, { ...earlier, settings });
  }
  const title = titled(destination);
  return { done: paused.length === 0 ? `Resumed ${title}.` : `Paused the ${paused.join(" and ")} of ${title}.` };
}

function titled({ kind, name }: Pick<Destination, "kind" | "name">): string {
  return `the ${kind} ${quote(name)}`;
}

function describe(router: Router, destination: Destination): Summary {
  const { name, paused, traffic } = destination;
  const origin = originOf(router, destination);
  return { name, origin, ...figuresOf(destination), paused: [...paused], ...traffic.figures };
}

function originOf({ catalogue }: Router, { kind, name, address, policy }: Destination): Summary["origin"] {
  if (name.startsWith(RESERVED_PREFIX)) return "system";
  if (policy.outbound !== undefined) return "remote";
  if (name.startsWith(TEMPORARY_PREFIX)) return "temporary";
  if (catalogue.policies.declares(kind, name)) return "declared";
  return catalogue.amendments.find(address) && !isPattern(name) ? "managed" : "automatic";
}
