// The members of a destination in a cluster.

import { WaybillError } from "../../base/errors.ts";
import { counted, quote } from "../../base/text.ts";
import type { MemberReport } from "../../cluster/distributed/members.ts";
import type { Choice } from "../../cluster/distributed/membership.ts";
import type { Pause } from "../../router/policy.ts";
import type { Call, HandlersOf } from "../host.ts";
import { pageOf } from "../paging.ts";
import { addressFrom } from "../places.ts";
import { commandLineOf } from "../table/command-line.ts";

interface Which {
  readonly destination: string;
  readonly shard: string;
}

export const memberHandlers: HandlersOf<"member"> = {
  async "member.list"(input, call) {
    const { members, located } = await find(input.destination, call);
    return pageOf(call.router.clock, await members.list(located), input, {
      keyOf: ({ shard }) => [0, shard],
      describe: (report) => report,
    });
  },

  "member.add": (input, call) => choose(input, input.weight, call),
  "member.drain": (input, call) => choose(input, "drain", call),
  "member.remove": (input, call) => choose(input, "remove", call),

  async "member.discard"(input, call) {
    const { members, located } = await find(input.destination, call);
    const refusal = members.refusalToEnd(located, input.shard, "discard");
    if (refusal !== undefined) throw refusal;
    return {
      async warning() {
        const member = (await members.list(located)).find(({ shard }) => shard === input.shard);
        if (member === undefined)
          return `This forgets what was sent to ${titled(input)}, so a resend may be stored again.`;
        const { messages } = member;
        const held = messages === undefined ? "whatever it holds" : `its ${counted(messages, "message")}`;
        return `This removes ${titled(input)} with ${held}.`;
      },
      run: () => choose(input, "discard", call),
    };
  },

  "member.pause": ({ what = ["production", "consumption"], ...which }, call) =>
    pause(which, (paused) => [...new Set([...paused, ...what])], call),
  "member.resume": ({ what, ...which }, call) =>
    pause(which, (paused) => (what ? paused.filter((part) => !what.includes(part)) : []), call),
};

async function find(destination: string, call: Call) {
  const members = call.cluster?.front.members;
  if (members === undefined) {
    throw new WaybillError(
      "NOT_SUPPORTED",
      "Only destinations in a cluster have members. Start the broker with --cluster.",
    );
  }
  return { members, located: await members.find(addressFrom(destination, undefined, false)) };
}

async function choose(which: Which, choice: Choice, call: Call) {
  const { members, located } = await find(which.destination, call);
  return { done: describe(which, await members.choose(located, which.shard, choice)) };
}

function describe(which: Which, report: MemberReport | undefined): string {
  if (report === undefined) return `Removed ${titled(which)}.`;
  const { state, weight, messages, waitsFor } = report;
  const subject = `The member ${quote(which.shard)} of ${quote(which.destination)}`;
  if (state === "active") return `${subject} is active, with weight ${weight}.`;
  if (waitsFor === undefined) return `${subject} is drained.`;
  const left = messages ? `, with ${counted(messages, "message")} left,` : "";
  const next = state === "removing" ? " It will be removed once it is empty." : "";
  const follow = commandLineOf("member.list", { destination: which.destination });
  const doing = state === "joining" ? "joining" : "draining";
  return `${subject} is ${doing}${left} and waits for ${waitsFor}.${next} Follow it with \`${follow}\`.`;
}

async function pause(which: Which, change: (paused: readonly Pause[]) => Pause[], call: Call) {
  const { members, located } = await find(which.destination, call);
  const paused = await members.pause(located, which.shard, change);
  return {
    done: paused.length === 0 ? `Resumed ${titled(which)}.` : `Paused ${paused.join(" and ")} on ${titled(which)}.`,
  };
}

function titled({ destination, shard }: Which): string {
  return `the member ${quote(shard)} of ${quote(destination)}`;
}
