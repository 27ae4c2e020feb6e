// What a node of a cluster has beyond a lone broker.

import type { Registry } from "../cluster/database/registry.ts";
import type { Front } from "../cluster/front/front.ts";
import type { Peers, Reach } from "../cluster/link/reach.ts";
import type { ClusterControl, ClusterView } from "../cluster/node/view.ts";

export interface ClusterParts {
  readonly view: ClusterView;
  readonly control: ClusterControl;
  readonly registry: Registry;
  readonly reach: Reach;
  readonly peers: Peers;
  readonly front: Front;
}
