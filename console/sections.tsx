// The console's pages, as the sidebar lists them and as addresses name them.

import {
  Activity,
  ArrowDownToLine,
  ArrowLeftRight,
  BookMarked,
  Cable,
  Forward,
  GitCommitHorizontal,
  Layers,
  type LucideIcon,
  MailX,
  Network,
  Radio,
  Route,
  Rss,
  ScrollText,
  Server,
  SlidersHorizontal,
  Users as UsersIcon,
} from "lucide-preact";
import type { VNode } from "preact";
import { Audit } from "./pages/audit.tsx";
import { Bridge, Bridges } from "./pages/bridges.tsx";
import { Cluster } from "./pages/cluster.tsx";
import { Connection, Connections } from "./pages/connections.tsx";
import { Consumers } from "./pages/consumers.tsx";
import { DeadLetters } from "./pages/dead-letters.tsx";
import { Destinations } from "./pages/destinations.tsx";
import { Objects } from "./pages/objects.tsx";
import { Overview } from "./pages/overview.tsx";
import { Destination } from "./pages/place/destination.tsx";
import { Subscription } from "./pages/place/subscription.tsx";
import { Remote, Remotes } from "./pages/remotes.tsx";
import { Services } from "./pages/services.tsx";
import { Settings } from "./pages/settings.tsx";
import { Subscriptions } from "./pages/subscriptions.tsx";
import { Trace } from "./pages/trace.tsx";
import { Transaction, Transactions } from "./pages/transactions.tsx";
import { Users } from "./pages/users.tsx";
import type { Totals } from "./state/broker.ts";
import { type DestinationKind, placeInLink } from "./state/places.ts";

export interface Section {
  readonly title: string;
  readonly path: string;
  readonly icon: LucideIcon;
  readonly needsCluster?: true;
  readonly count?: keyof Totals &
    ("queues" | "topics" | "subscriptions" | "deadMessages" | "connections" | "transactions");
  /** `item` and `tab` are the segments of the address after `path`. */
  page(item: string | undefined, tab: string | undefined): VNode;
}

const destinations =
  (kind: DestinationKind): Section["page"] =>
  (item, tab) =>
    item ? <Destination kind={kind} name={placeInLink(kind, item).name} tab={tab} /> : <Destinations kind={kind} />;

export const GROUPS: Record<string, readonly Section[]> = {
  "": [{ title: "Overview", path: "", icon: Activity, page: () => <Overview /> }],
  Messages: [
    { title: "Queues", path: "queues", icon: Layers, count: "queues", page: destinations("queue") },
    { title: "Topics", path: "topics", icon: Radio, count: "topics", page: destinations("topic") },
    {
      title: "Subscriptions",
      path: "subscriptions",
      icon: Rss,
      count: "subscriptions",
      page: (id, tab) => (id ? <Subscription id={id} tab={tab} /> : <Subscriptions />),
    },
    { title: "Remotes", path: "remotes", icon: Forward, page: (name) => (name ? <Remote name={name} /> : <Remotes />) },
    {
      title: "Bridges",
      path: "bridges",
      icon: ArrowLeftRight,
      page: (name) => (name ? <Bridge name={name} /> : <Bridges />),
    },
    { title: "Dead letters", path: "dead-letters", icon: MailX, count: "deadMessages", page: () => <DeadLetters /> },
    { title: "Trace", path: "trace", icon: Route, page: () => <Trace /> },
  ],
  Clients: [
    {
      title: "Connections",
      path: "connections",
      icon: Cable,
      count: "connections",
      page: (id) => (id ? <Connection id={Number(id)} /> : <Connections />),
    },
    { title: "Consumers", path: "consumers", icon: ArrowDownToLine, page: () => <Consumers /> },
    {
      title: "Transactions",
      path: "transactions",
      icon: GitCommitHorizontal,
      count: "transactions",
      page: (id) => (id ? <Transaction id={id} /> : <Transactions />),
    },
  ],
  Broker: [
    { title: "Cluster", path: "cluster", icon: Network, needsCluster: true, page: () => <Cluster /> },
    { title: "Services", path: "services", icon: Server, page: () => <Services /> },
    { title: "Users", path: "users", icon: UsersIcon, page: () => <Users /> },
    { title: "Objects", path: "objects", icon: BookMarked, page: () => <Objects /> },
    { title: "Settings", path: "settings", icon: SlidersHorizontal, page: () => <Settings /> },
    { title: "Audit log", path: "audit", icon: ScrollText, page: () => <Audit /> },
  ],
};

export const SECTIONS = Object.values(GROUPS).flat();

export function offered(sections: readonly Section[], broker: Totals | undefined): Section[] {
  return sections.filter(({ needsCluster }) => !needsCluster || broker?.node !== undefined);
}
