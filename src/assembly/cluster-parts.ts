// What a node of a cluster has beyond a lone broker.

import type { Registry } from "../cluster/database/registry.ts";
import type { Front } from "../cluster/front/front.ts";
import type { Peers, Reach } from "../cluster/link/reach.ts";
import type { ClusterControl, ClusterView } from "../cluster/node/view.ts";
import type { SharedAmendments } from "../cluster/shared/amendments.ts";
import type { SharedFiles } from "../cluster/shared/files.ts";
import type { FileRelay } from "../cluster/shared/relay.ts";

export interface ClusterParts {
  readonly view: ClusterView;
  readonly control: ClusterControl;
  readonly registry: Registry;
  readonly reach: Reach;
  readonly peers: Peers;
  readonly front: Front;
  readonly amendments: SharedAmendments;
  readonly relay: FileRelay;
  /** A simulated node has none. */
  readonly files?: SharedFiles | undefined;
}
