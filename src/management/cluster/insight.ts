// `why` and `trace`, across the shards that a queue or a message is on.

import { quote } from "../../base/text.ts";
import type { Handlers } from "../host.ts";
import { type Finding, mend } from "../why/finding.ts";
import { summaryOf } from "../why/why.ts";
import { type Dispatch, found, gather } from "./dispatch.ts";
import { ACROSS_MEMBERS, addUp } from "./merging.ts";
import { locate } from "./whereabouts.ts";

export function insightAcross(dispatch: Dispatch): Handlers<"why" | "trace"> {
  return {
    async why(input, call) {
      const { queue, shards } = await locate(dispatch, call, input.queue);
      const members = await gather(shards, (shard) =>
        Promise.all([
          dispatch.onShard(shard, call, "why", { queue }),
          dispatch.onShard(shard, call, "holdings", { queue }),
        ]),
      );
      const findings = members.missing?.map((shard) => unserved(dispatch, shard)) ?? [];
      if (members.answers.size === 0 && findings.length > 0) {
        return { summary: `${quote(input.queue)} is out of reach, as is the shard that has it.`, findings };
      }
      const holdings = addUp(
        found(members).map(([, held]) => held),
        ACROSS_MEMBERS,
      );
      const byText = new Map<string, { finding: Finding; shards: string[] }>();
      for (const [shard, [report]] of members.answers) {
        for (const finding of report.findings) {
          const earlier = byText.get(finding.text);
          const blocking = finding.blocking || earlier?.finding.blocking === true;
          byText.set(finding.text, { finding: { ...finding, blocking }, shards: [...(earlier?.shards ?? []), shard] });
        }
      }
      for (const { finding, shards: where } of byText.values()) {
        const label = where.length === shards.length ? "" : `On shard ${where.join(" and ")}: `;
        findings.push({ ...finding, text: label + finding.text });
      }
      findings.sort((a, b) => Number(b.blocking) - Number(a.blocking));
      return { summary: summaryOf(call.router, input.queue, holdings, findings), findings };
    },

    async trace(input, call) {
      const gathered = await dispatch.onShards(dispatch.shards, call, "trace", input);
      const paths = found(gathered);
      const seen = [...gathered.answers].filter(([, { events }]) => events.length > 0);
      const events = seen
        .flatMap(([shard, path]) => path.events.map((event) => ({ ...event, shard })))
        .sort((a, b) => a.time - b.time);
      const present = seen.filter(([, { isHeld }]) => isHeld);
      const last = gathered.answers.get(events.at(-1)?.shard ?? "") ?? paths[0];
      const now = present.map(([shard, { summary }]) => `On shard ${shard}: ${summary}`).join(" ") || last.summary;
      const gap = gathered.missing === undefined ? "" : ` Shard ${gathered.missing.join(" and ")} could not be asked.`;
      const starts = paths.flatMap(({ historySince }) => historySince ?? []);
      const historySince = starts.length === 0 ? undefined : Math.max(...starts);
      return { summary: now + gap, isHeld: present.length > 0, historySince, events };
    },
  };
}

function unserved({ cluster }: Dispatch, shard: string): Finding {
  const { state, problem } = cluster.view.shards.get(shard) ?? {};
  const what = state === "serving" ? "does not answer" : `is ${state}`;
  const text =
    `The shard ${quote(shard)} ${what}, so its messages wait, and so do sends to it. ${problem ?? ""}`.trim();
  return { cause: "shard", blocking: true, text, mends: [mend("See the nodes", "cluster.status", {})] };
}
