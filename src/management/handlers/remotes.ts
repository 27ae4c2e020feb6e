// Remote destinations: how they are getting on, and their beginning and end.

import { WaybillError } from "../../base/errors.ts";
import { counted, quote } from "../../base/text.ts";
import { Forwarding } from "../../forwarding/forwarding.ts";
import { locate, type Remote, type RemoteSettings } from "../../forwarding/remote.ts";
import { parseRemoteUrl } from "../../forwarding/remote-url.ts";
import { holdingsOf } from "../../router/operator/figures.ts";
import type { Router } from "../../router/router.ts";
import type { Call, Handlers, HandlersOf, SettingValues } from "../host.ts";
import { pageOf, searchFor } from "../paging.ts";
import type { OutputOf } from "../table/index.ts";
import { destinationHandlers } from "./destinations.ts";

export const remoteHandlers: HandlersOf<"remote"> = {
  "remote.list"(input, { router }) {
    const matches = searchFor(input.search);
    return pageOf(router.clock, Forwarding.of(router)?.remotes.values() ?? [], input, {
      keyOf: ({ settings: { name } }) => (matches(name) ? [0, name] : undefined),
      describe: (remote) => describe(router, remote),
    });
  },

  "remote.show"({ name }, { router, settings }) {
    const remote = find(router, name);
    const summary = describe(router, remote);
    const stated = summary.origin === "managed" ? "operator" : "settings";
    const all = settings.describeEntry("remotes", remote.settings);
    return {
      ...summary,
      settings: all.map(({ isDefault, ...one }) => ({ ...one, source: isDefault ? "default" : stated })),
    };
  },

  "remote.add"({ name, url, password, settings: values }, { router, settings }) {
    const forwarding = forwardingOf(router);
    const checked = settings.changeEntry("remotes", { name }, withLogin(values, url, password), []);
    if (forwarding.remotes.has(checked.name)) {
      throw new WaybillError("IN_USE", `${titled(name, "The")} exists. Change it with \`waybill remote update\`.`);
    }
    checkFiles(forwarding, checked);
    const destination =
      router.catalogue.find({ kind: "queue", name: checked.name }) ?? router.catalogue.create("queue", checked.name);
    if (destination instanceof WaybillError) throw destination;
    const { messages, roster } = destination.queues[0]!;
    if (roster.consumers.size > 0) {
      throw new WaybillError("IN_USE", `The queue ${quote(name)} has consumers. Close them, or choose another name.`);
    }
    forwarding.manage(checked);
    const backlog = messages === 0 ? "" : ` The ${counted(messages, "message")} in the queue by that name will go too.`;
    return {
      done: `What is sent to ${quote(checked.name)} now goes to ${parseRemoteUrl(checked.url).shown}.${backlog}`,
    };
  },

  "remote.update"({ name, password, settings: values, unset }, { router, settings }) {
    const forwarding = forwardingOf(router);
    const remote = findManaged(router, name);
    const changes = withLogin(values, undefined, password);
    if (Object.keys(changes).length + unset.length === 0) {
      throw new WaybillError("USAGE", "There is nothing to change. Give key=value or --unset.");
    }
    const checked = settings.changeEntry("remotes", remote.settings, changes, unset);
    checkFiles(forwarding, checked);
    forwarding.manage(checked);
    return { done: `Updated ${titled(name)}, which leads to ${parseRemoteUrl(checked.url).shown}.` };
  },

  ...remotePauseHandlers((name, { router }) => find(router, name), destinationHandlers),

  "remote.retry"({ name }, { router }) {
    const remote = find(router, name);
    const wasWaiting = remote.status.nextRetryAt !== undefined;
    remote.hurry();
    return { done: `${titled(name, "The")} ${wasWaiting ? "is being tried again" : "was not waiting for a retry"}.` };
  },

  "remote.remove"({ name }, { router }) {
    const { queue, inFlight } = findManaged(router, name).forwarder;
    const doubt = inFlight === 0 ? "" : ` The far side may have ${inFlight} of them already.`;
    const left = `The queue by that name keeps ${counted(queue.messages, "message")}, and gets what is still sent to it.${doubt}`;
    return {
      warning: () => `This ends the forwarding of ${titled(name)}. ${left}`,
      run() {
        forwardingOf(router).remove(name);
        return { done: `Removed ${titled(name)}. ${left}` };
      },
    };
  },
};

/** They are those of its queue. `check` throws if there is no such remote destination. */
export function remotePauseHandlers(
  check: (name: string, call: Call) => unknown,
  queues: Handlers<"queue.pause" | "queue.resume">,
): Handlers<"remote.pause" | "remote.resume"> {
  return {
    async "remote.pause"({ name, incoming }, call) {
      await check(name, call);
      await queues["queue.pause"]({ name, what: [incoming ? "production" : "consumption"] }, call);
      return {
        done: incoming ? `Sends to ${titled(name)} are now refused.` : `Paused the forwarding of ${titled(name)}.`,
      };
    },

    async "remote.resume"({ name }, call) {
      await check(name, call);
      await queues["queue.resume"]({ name }, call);
      return { done: `Resumed ${titled(name)}.` };
    },
  };
}

function forwardingOf(router: Router): Forwarding {
  const forwarding = Forwarding.of(router);
  if (forwarding !== undefined) return forwarding;
  throw new WaybillError("NOT_SUPPORTED", "This broker forwards nothing. Add the remote destination to one that does.");
}

function find(router: Router, name: string): Remote {
  const remote = forwardingOf(router).remotes.get(name);
  if (remote !== undefined) return remote;
  throw new WaybillError("NOT_FOUND", `There is no remote destination ${quote(name)}. See \`waybill remote list\`.`);
}

function findManaged(router: Router, name: string): Remote {
  const remote = find(router, name);
  if (forwardingOf(router).isManaged(name)) return remote;
  const remedy = "Change it there, and run `waybill broker reload`.";
  throw new WaybillError("REFUSED", `${titled(name, "The")} is declared in the settings file. ${remedy}`);
}

function withLogin(values: SettingValues, url: string | undefined, password: string | undefined): SettingValues {
  return { ...values, ...(url && { url }), ...(password && { password }) };
}

/** Throws if one cannot be read, which would otherwise show only as a failure to connect. */
function checkFiles({ world }: Forwarding, settings: RemoteSettings): void {
  locate(settings, parseRemoteUrl(settings.url), world.directory);
}

function titled(name: string, article = "the"): string {
  return `${article} remote destination ${quote(name)}`;
}

function describe(router: Router, remote: Remote): OutputOf<"remote.list">["items"][number] {
  const { name, quality } = remote.settings;
  const { messages, bytes, oldestSince } = holdingsOf([remote.forwarder.queue]);
  const origin = forwardingOf(router).isManaged(name) ? "managed" : "declared";
  return { name, url: remote.url.shown, origin, quality, messages, bytes, oldestSince, ...remote.status };
}
