// A broker's admin routes, and the files that name its metrics.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { projectRoot } from "./tools/paths.ts";

export const ALERTS_FILE = join(projectRoot, "deploy", "prometheus-alerts.yml");

export function dashboardQueries(): string[] {
  const { panels } = JSON.parse(readFileSync(join(projectRoot, "deploy", "grafana-dashboard.json"), "utf8"));
  return panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));
}

/** As the broker's own administrator, unless the headers say otherwise. */
export function askAdmin({ ports, user, password }, path: string, init: RequestInit = {}): Promise<Response> {
  const headers = { authorization: `Basic ${btoa(`${user}:${password}`)}` };
  return fetch(`http://127.0.0.1:${ports.admin}${path}`, { headers, ...init });
}
