// The admin service's routes that are not operations of the table: probes, metrics and the backup.

import { createHash, timingSafeEqual } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { MiddlewareHandler } from "hono";
import { messageOf, WaybillError } from "../../base/errors.ts";
import { HEALTH_PATH, probeAnswer, READY_PATH, type Readiness } from "../../monitoring/health.ts";
import { CONTENT_TYPE, scrape } from "../../monitoring/prometheus/scrape.ts";
import type { ServiceContext } from "../../protocols/service.ts";
import { type Host, routersOf } from "../host.ts";
import type { Management } from "../management.ts";
import type { AdminApp, AdminContext, AdminEnvironment } from "./exchange.ts";
import { type Login, tokenOf } from "./login.ts";

/** A backup keeps the store from freeing its disk, so a reader that has stopped is not waited for. */
const LONGEST_STALL_MS = 120_000;

/** Call it after the login has been put before `/api`. */
export function mountUpkeep(app: AdminApp, service: ServiceContext, management: Management, login: Login): void {
  const { host } = management;
  for (const path of [HEALTH_PATH, READY_PATH]) {
    app.get(path, (context) => {
      const { status, body } = probeAnswer(path, readinessOf(host), warningsOf(host))!;
      return context.json(body, status);
    });
  }
  app.get("/metrics", mayScrape(host, login), (context) => {
    const chunks = scrape(host, nextTurn);
    return streamed(context, service, chunks, { "Content-Type": CONTENT_TYPE });
  });
  app.post("/api/backup", (context) =>
    streamed(context, service, auditedBackup(context, management), { "Content-Type": "application/octet-stream" }),
  );
}

function readinessOf({ hasStarted, services, router, cluster }: Host): Readiness {
  const forClients = services.filter(({ isAdmin }) => !isAdmin);
  if (!hasStarted()) return "starting";
  if (cluster?.view.isServing === false) return "not-serving";
  if (router.store.health().outage !== undefined) return "no-database";
  return forClients.some(({ listener }) => listener.isAccepting) ? "ready" : "not-accepting";
}

function warningsOf(host: Host): string[] {
  return [...new Set(routersOf(host).flatMap(({ store }) => store.health().warnings))];
}

function mayScrape({ scrapers }: Host, login: Login): MiddlewareHandler<AdminEnvironment> {
  const digest = (text: string) => createHash("sha256").update(text).digest();
  return (context, next) => {
    const token = tokenOf(context);
    const hasToken = token && scrapers.token && timingSafeEqual(digest(token), digest(scrapers.token));
    if (!hasToken && !scrapers.allowAnonymous) return login.required(context, next);
    context.env.peer.onLoggedIn();
    return next();
  };
}

const beingBackedUp = new WeakSet<Management>();

async function* auditedBackup(context: AdminContext, management: Management): AsyncGenerator<Uint8Array> {
  const { router, directory, cluster } = management.host;
  const caller = { user: context.var.user.name, peer: context.env.peer.address };
  const audit = (outcome: "started" | "done" | "failed", result: string) =>
    management.record({ ...caller, operation: "backup", input: "{}", outcome, result });
  // Each holds a copy of the index in memory.
  if (beingBackedUp.has(management))
    throw new WaybillError("IN_USE", "Another backup is being taken. Wait for its end.");
  beingBackedUp.add(management);
  let failure: string | undefined = "Its reader went away, or stopped reading.";
  try {
    await audit("started", "A backup was asked for.");
    if (cluster === undefined) yield* (await import("../../backup/take.ts")).backUp(router.store, directory);
    else yield* (await import("../../backup/database-backup.ts")).backUpCluster(cluster, directory!);
    failure = undefined;
  } catch (error) {
    failure = messageOf(error);
    router.logger.error({ event: "operator.backup-failed", ...caller, reason: failure }, "A backup failed.");
    throw error instanceof WaybillError ? error : new WaybillError("REFUSED", `The backup failed: ${failure}`);
  } finally {
    beingBackedUp.delete(management);
    await audit(failure === undefined ? "done" : "failed", failure ?? "A backup was taken.");
  }
}

/** A failure before the first chunk is answered as an error. After it, the connection is cut, which a client notices. */
async function streamed(
  context: AdminContext,
  { clock }: ServiceContext,
  chunks: AsyncGenerator<Uint8Array | string>,
  headers: Record<string, string>,
): Promise<Response> {
  const { outgoing } = context.env;
  let next = await chunks.next();
  const onStall = () => outgoing.destroy();
  let stall = clock.after(LONGEST_STALL_MS, onStall);
  let hasEnded = false;
  const end = (): void => {
    hasEnded = true;
    stall.cancel();
    chunks.return(undefined).catch(() => {});
  };
  if (outgoing.destroyed) end();
  else outgoing.once("close", end);
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      stall.cancel();
      if (next.done || hasEnded) return controller.close();
      controller.enqueue(typeof next.value === "string" ? Buffer.from(next.value) : next.value);
      try {
        next = await chunks.next();
        if (!hasEnded) stall = clock.after(LONGEST_STALL_MS, onStall);
      } catch {
        outgoing.destroy();
        end();
      }
    },
  });
  return context.body(body, 200, headers);
}
