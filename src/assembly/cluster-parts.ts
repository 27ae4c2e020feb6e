// What a node of a cluster has beyond a lone broker.

import type { Registry } from "../cluster/database/registry.ts";
import type { ClusterControl, ClusterView } from "../cluster/node/view.ts";

export interface ClusterParts {
  readonly view: ClusterView;
  readonly control: ClusterControl;
  readonly registry: Registry;
}
