// The layers of src/, lowest first. A folder imports only from its own row and the rows before it.
const layers = [
  ["base"],
  ["amqp"],
  ["message", "selector"],
  ["store"],
  ["router"],
  ["security"],
  ["session"],
  ["protocols"],
  ["directory", "client"],
  ["forwarding", "cluster"],
  ["backup", "monitoring", "management"],
  ["network"],
  ["config", "assembly", "core.ts", "open-services.ts", "manage.ts", "launch.ts", "runs.ts", "broker.ts", "cli"],
];

const within = (names) => `^src/(${names.join("|").replaceAll(".", "[.]")})(/|$)`;
const forbid = (name, from, to) => ({ name, severity: "error", from, to });

export default {
  forbidden: [
    ...layers
      .slice(0, -1)
      .map((row, i) => forbid(`${row[0]}-layer`, { path: within(row) }, { path: within(layers.slice(i + 1).flat()) })),
    forbid("has-a-layer", { path: "^src/", pathNot: within(layers.flat()) }, {}),
    forbid("no-cycles", {}, { circular: true }),
    forbid("resolvable", {}, { couldNotResolve: true }),
    forbid("no-dev-dependencies", {}, { dependencyTypes: ["npm-dev"] }),
    forbid("adapters-see-only-sessions", { path: within(["protocols"]) }, { path: within(["store", "router"]) }),
    forbid(
      "client-loads-no-broker",
      { path: within(["client"]) },
      { path: within(["store", "router", "security", "session", "protocols"]) },
    ),
    forbid(
      "no-io-in-the-logic",
      { path: within(["amqp", "message", "selector", "router", "session", "protocols"]) },
      { path: "^(fs|net|tls|http|timers|child_process)(/|$)", dependencyTypes: ["core"] },
    ),
  ],
  options: {
    exclude: "[.]test[.]ts$",
    doNotFollow: "node_modules",
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "require", "node", "default"] },
  },
};
