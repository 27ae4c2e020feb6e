// Which releases may be in one cluster: all share a version of the link's protocol, and read the chosen format.

import { WaybillError } from "../../base/errors.ts";
import { FORMAT_VERSION } from "../../store/checkpoint.ts";
import type { Census } from "./records.ts";
import type { NodeDetails, NodeInfo, VersionRange } from "./view.ts";

export type Versions = Pick<NodeDetails, "protocols" | "formats">;

export const VERSIONS: Versions = {
  protocols: { oldest: 1, newest: 1 },
  formats: { oldest: 1, newest: FORMAT_VERSION },
};

function covers({ oldest, newest }: VersionRange, version: number): boolean {
  return oldest <= version && version <= newest;
}

function span({ oldest, newest }: VersionRange): string {
  return oldest === newest ? `${oldest}` : `${oldest} to ${newest}`;
}

export function formatMismatch({ formats }: Versions, { format }: Census): WaybillError | undefined {
  if (covers(formats, format)) return undefined;
  const remedy =
    format > formats.newest
      ? "Run the release that the cluster was upgraded to."
      : "Run a release that has both, and then `waybill cluster upgrade`.";
  const message = `The cluster stores format ${format}, and this release has format ${span(formats)}. ${remedy}`;
  return new WaybillError("STORE_TOO_NEW", message);
}

/** Why the operator cannot have this format. A node that is down counts too, or it could not come back. */
export function refusalOfFormat(wanted: number, present: number, nodes: Iterable<NodeInfo>): WaybillError | undefined {
  if (wanted < present)
    return new WaybillError("REFUSED", `The cluster has format ${present}, which cannot be lowered.`);
  const behind = [...nodes].find(({ formats }) => !covers(formats, wanted));
  if (behind === undefined) return undefined;
  const message = `Node ${behind.name} runs Waybill ${behind.release}, which lacks format ${wanted}. Upgrade or remove it.`;
  return new WaybillError("REFUSED", message);
}

export function protocolMismatch({ protocols }: Versions, { nodes }: Census, self: string): WaybillError | undefined {
  const stranger = nodes.find(
    ({ name, lease, report }) =>
      name !== self &&
      lease?.hasFailed === false &&
      (report.protocols.newest < protocols.oldest || report.protocols.oldest > protocols.newest),
  );
  if (stranger === undefined) return undefined;
  const { release, protocols: theirs } = stranger.report;
  return new WaybillError(
    "NOT_SUPPORTED",
    `Node ${stranger.name} runs Waybill ${release}, which has version ${span(theirs)} of the cluster's protocol, and ` +
      `this release has ${span(protocols)}. Upgrade through a release that has both, or stop that node.`,
  );
}
