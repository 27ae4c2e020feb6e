// Bridges: how they are getting on, and their beginning and end.

import { WaybillError } from "../../base/errors.ts";
import { counted, quote } from "../../base/text.ts";
import type { Bridge } from "../../forwarding/bridges/bridge.ts";
import { Bridges } from "../../forwarding/bridges/bridges.ts";
import { type BridgeDefinition, endOf, isFar } from "../../forwarding/bridges/definition.ts";
import { addressOfEnd, whereaboutsOf } from "../../forwarding/bridges/ends.ts";
import { subscriptionOf } from "../../forwarding/bridges/source.ts";
import { holdingsOf } from "../../router/operator/figures.ts";
import type { Router } from "../../router/router.ts";
import type { HandlersOf } from "../host.ts";
import { pageOf, searchFor } from "../paging.ts";
import { placeOf } from "../places.ts";
import type { OutputOf } from "../table/index.ts";

export const bridgeHandlers: HandlersOf<"bridge"> = {
  "bridge.list"(input, { router }) {
    const matches = searchFor(input.search);
    return pageOf(router.clock, Bridges.of(router)?.byName.values() ?? [], input, {
      keyOf: ({ definition: { name }, source, target }) =>
        matches(name, source.label, target.label) ? [0, name] : undefined,
      describe: (bridge) => describe(router, bridge),
    });
  },

  "bridge.show"({ name }, { router, settings }) {
    const bridge = find(router, name);
    const stated = isManaged(bridge) ? "operator" : "settings";
    const all = settings.describeEntry("bridges", bridge.definition);
    return {
      ...describe(router, bridge),
      settings: all.map(({ isDefault, ...one }) => ({ ...one, source: isDefault ? "default" : stated })),
    };
  },

  async "bridge.add"({ name, source, target, password, settings: values }, { router, settings }) {
    const bridges = bridgesOf(router);
    const checked = settings.changeEntry(
      "bridges",
      { name },
      { ...values, source, target, ...(password && { password }) },
      [],
    );
    await checkEnds(bridges, checked);
    if (bridges.byName.has(checked.name)) {
      throw new WaybillError("IN_USE", `The bridge ${quote(name)} exists. Change it with \`waybill bridge update\`.`);
    }
    bridges.manage(checked);
    return { done: `Added ${courseOf(checked)}` };
  },

  async "bridge.update"({ name, password, settings: values, unset }, { router, settings }) {
    const changes = { ...values, ...(password && { password }) };
    if (Object.keys(changes).length + unset.length === 0) {
      throw new WaybillError("USAGE", "There is nothing to change. Give key=value, or --unset.");
    }
    const changed = () => settings.changeEntry("bridges", findManaged(router, name).definition, changes, unset);
    if (changed().shard !== find(router, name).definition.shard) {
      throw new WaybillError(
        "USAGE",
        "A bridge stays on its shard. Move the shard, or remove the bridge and add it again.",
      );
    }
    await checkEnds(bridgesOf(router), changed());
    await new Promise<void>((resolve) => find(router, name).finish(resolve));
    // Worked out again, since another operator may have changed it meanwhile.
    bridgesOf(router).manage(changed());
    return { done: `Updated ${courseOf(find(router, name).definition)}` };
  },

  "bridge.pause"({ name }, { router }) {
    find(router, name).setPaused(true);
    return { done: `Paused the bridge ${quote(name)}.` };
  },

  "bridge.resume"({ name }, { router }) {
    find(router, name).setPaused(false);
    return { done: `Resumed the bridge ${quote(name)}.` };
  },

  "bridge.retry"({ name }, { router }) {
    const bridge = find(router, name);
    const wasWaiting = bridge.status.nextRetryAt !== undefined;
    bridge.hurry();
    return {
      done: `The bridge ${quote(name)} ${wasWaiting ? "is being tried again" : "was not waiting for a retry"}.`,
    };
  },

  "bridge.remove"({ name }, { router }) {
    const bridge = findManaged(router, name);
    return {
      warning: () => [`This removes the bridge ${quote(name)}.`, ...lossesOf(router, bridge)].join(" "),
      async run() {
        const { queue, source, memory } = bridge;
        const mayRemain = await new Promise<boolean>((resolve) => bridgesOf(router).remove(bridge, resolve));
        const sentences = [
          `Removed the bridge ${quote(name)}.`,
          isFar(source) &&
            queue?.messages &&
            `${placeOf(queue.table)} keeps ${counted(queue.messages, "message")} that it had pulled.`,
          mayRemain &&
            `Its source was not reached. If that is a topic, remove the subscription of the client ${quote(memory.stored.id)} there.`,
        ];
        return { done: sentences.filter(Boolean).join(" ") };
      },
    };
  },
};

function bridgesOf(router: Router): Bridges {
  return Bridges.of(router)!;
}

function find(router: Router, name: string): Bridge {
  const bridge = bridgesOf(router).byName.get(name);
  if (bridge !== undefined) return bridge;
  throw new WaybillError("NOT_FOUND", `There is no bridge ${quote(name)}. See \`waybill bridge list\`.`);
}

function isManaged({ memory }: Bridge): boolean {
  return memory.stored.definition !== undefined;
}

function findManaged(router: Router, name: string): Bridge {
  const bridge = find(router, name);
  if (isManaged(bridge)) return bridge;
  const remedy = "Change it there, and run `waybill broker reload`.";
  throw new WaybillError("REFUSED", `The bridge ${quote(name)} is declared in the settings file. ${remedy}`);
}

/** Throws for a file or an object that is not there, which would otherwise show only as a failure to connect. */
async function checkEnds({ world }: Bridges, definition: BridgeDefinition): Promise<void> {
  for (const end of [endOf(definition, "source"), endOf(definition, "target")]) {
    await addressOfEnd(end, world.directory);
    if (isFar(end)) await whereaboutsOf(end, definition, world.directory);
  }
}

function courseOf(definition: BridgeDefinition): string {
  const course = `from ${endOf(definition, "source").label} to ${endOf(definition, "target").label}`;
  return `the bridge ${quote(definition.name)} ${course}. \`waybill bridge list\` shows whether it has started.`;
}

function lossesOf(router: Router, { definition, source, status }: Bridge): string[] {
  const collected = subscriptionOf(router, definition.name)?.queue.messages;
  return [
    collected ? `The ${counted(collected, "message")} in its subscription will be dropped.` : "",
    isFar(source) && source.kind !== "queue"
      ? "Any subscription that it has at its source ends, with its messages."
      : "",
    status.inFlight > 0 ? `The other broker has not answered for ${counted(status.inFlight, "message")}.` : "",
  ].filter(Boolean);
}

function describe(router: Router, bridge: Bridge): OutputOf<"bridge.list">["items"][number] {
  const { definition, source, target, queue } = bridge;
  const { messages, bytes, oldestSince } = holdingsOf(queue ? [queue] : []);
  return {
    name: definition.name,
    shard: bridgesOf(router).world.site?.shard,
    source: source.label,
    target: target.label,
    origin: isManaged(bridge) ? "managed" : "declared",
    clientId: isFar(source) ? bridge.memory.stored.id : undefined,
    quality: definition.quality,
    queue: queue && placeOf(queue.table),
    messages,
    bytes,
    oldestSince,
    ...bridge.status,
  };
}
