// What `/healthz` and `/readyz` say. A broker is healthy whenever it answers, and ready while it takes new clients.

export type Readiness = "starting" | "ready" | "not-accepting" | "no-database" | "not-serving";

export const HEALTH_PATH = "/healthz";
export const READY_PATH = "/readyz";

const WHY_NOT = {
  starting: "The broker is recovering its store. Try again shortly.",
  "not-accepting": "The broker is paused or quiesced, and refuses new clients. See `waybill service list`.",
  "no-database": "The database is away, and nothing is confirmed until it is back. See the broker's log.",
  "not-serving": "The node is draining, or cut off from its database or its peers. See `waybill cluster status`.",
};

interface ProbeAnswer {
  readonly status: 200 | 503;
  readonly body: object;
}

/** Undefined for any other path. Anyone may read the warnings. */
export function probeAnswer(path: string, readiness: Readiness, warnings: string[] = []): ProbeAnswer | undefined {
  if (path !== HEALTH_PATH && path !== READY_PATH) return undefined;
  return path === HEALTH_PATH || readiness === "ready"
    ? { status: 200, body: { status: readiness, ...(warnings.length > 0 && { warnings }) } }
    : notReady(readiness);
}

export function notReady(readiness: keyof typeof WHY_NOT): ProbeAnswer {
  return {
    status: 503,
    body: { status: readiness, error: { code: "CONNECTION_FAILED", message: WHY_NOT[readiness] } },
  };
}
