// The routes of the admin service. Everything under /api but the login itself is for administrators only.

import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { secureHeaders } from "hono/secure-headers";
import { MIB } from "../../base/bytes.ts";
import { notAllowed, WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { type OriginRules, refusalOfOrigin } from "../../protocols/http/origins.ts";
import type { ServiceContext } from "../../protocols/service.ts";
import type { Management } from "../management.ts";
import { fromText, schemaOf } from "../table/check-input.ts";
import { type OperationName, operationEntries } from "../table/index.ts";
import { BROKER_HEADER, pathOf } from "../table/path.ts";
import { isConsolePage, mountConsole } from "./console.ts";
import { type AdminApp, type AdminContext, answerError, jsonOf } from "./exchange.ts";
import { Login } from "./login.ts";
import { openApiDocument } from "./openapi.ts";
import { mountUpkeep } from "./upkeep-routes.ts";

const MAX_BODY_BYTES = MIB;
const SELF = ["'self'"];
const NONE = ["'none'"];

export function createAdminApp(service: ServiceContext, origins: OriginRules, management: Management): AdminApp {
  const app: AdminApp = new Hono();
  const login = new Login(service);
  guard(app, service, origins);
  mountConsole(app);
  login.mountOn(app);
  app.use("/api/*", login.required);
  mountOperations(app, management);
  mountUpkeep(app, service, management, login);
  let document: object | undefined;
  app.get("/api/openapi.json", (context) => {
    document ??= openApiDocument(service.version);
    return context.json(document);
  });
  return app;
}

function guard(app: AdminApp, { logger, containerId }: ServiceContext, origins: OriginRules): void {
  const contentSecurityPolicy = {
    defaultSrc: SELF,
    imgSrc: [...SELF, "data:"],
    baseUri: NONE,
    formAction: SELF,
    frameAncestors: NONE,
    // No script can then turn text into markup, even by mistake.
    requireTrustedTypesFor: ["'script'"],
  };
  // HSTS would bind every other port of the host too.
  app.use(secureHeaders({ contentSecurityPolicy, xFrameOptions: "DENY", strictTransportSecurity: false }));
  app.use(async (context, next) => {
    const refusal = refusalOfPage(context, origins);
    if (refusal !== undefined) {
      logger.warn(
        { event: "client.origin-refused", peer: context.env.peer.address, reason: refusal.message },
        "A page was turned away.",
      );
      throw refusal;
    }
    if ((context.req.header(BROKER_HEADER) ?? containerId) !== containerId) {
      const remedy = "Give the right one as --url, or set its advertisedPort.";
      throw new WaybillError("REFUSED", `This admin service is not that of the broker which named it. ${remedy}`);
    }
    await next();
    if (!context.res.headers.has("Cache-Control")) context.header("Cache-Control", "no-store");
    // The listener ends a connection that has not logged in, perhaps in the middle of a later request.
    if (context.var.user === undefined) context.header("Connection", "close");
  });
  const onError = (): never => {
    throw new WaybillError("MESSAGE_TOO_LARGE", `The request is over ${MAX_BODY_BYTES} bytes. Send less at a time.`);
  };
  app.post("*", bodyLimit({ maxSize: MAX_BODY_BYTES, onError }));
  app.notFound((context) => {
    const message = `Nothing answers ${context.req.method} ${quote(context.req.path)}. See /api/openapi.json.`;
    return answerError(context, new WaybillError("NOT_FOUND", message));
  });
  app.onError((error, context) => {
    if (error instanceof WaybillError) return answerError(context, error);
    if (!context.req.raw.signal.aborted)
      logger.error(
        { event: "operator.request-failed", error, path: context.req.path },
        "A request to the admin service failed.",
      );
    return context.json({ error: { code: "REFUSED", message: "The request failed. See the broker's log." } }, 500);
  });
}

/** A browser gives no Origin with a link, an image or a frame, but does say that another site asked for it. */
function refusalOfPage({ req }: AdminContext, origins: OriginRules): WaybillError | undefined {
  const isForeign = /^(cross|same)-site$/.test(req.header("sec-fetch-site") ?? "");
  const isLinkToConsole =
    req.method === "GET" && req.header("sec-fetch-dest") === "document" && isConsolePage(req.path);
  if (isForeign && !isLinkToConsole)
    return notAllowed("Other sites may not use this service. Open it by its own address.");
  return refusalOfOrigin(origins, req.header("origin"), req.header("host"));
}

function mountOperations(app: AdminApp, management: Management): void {
  const run = async (context: AdminContext, name: OperationName, input: unknown): Promise<Response> => {
    const manage = management.as({ user: context.var.user.name, peer: context.env.peer.address });
    return context.json(await manage(name, input as never));
  };
  for (const [name, { effect }] of operationEntries) {
    app.post(pathOf(name), async (context) => run(context, name, await jsonOf(context)));
    if (effect !== "read") continue;
    app.get(pathOf(name), (context) => {
      const fields = schemaOf(name, "input").properties!;
      const input = Object.entries(context.req.query()).map(([key, text]) => [key, fromText(fields[key], text)]);
      return run(context, name, Object.fromEntries(input));
    });
  }
}
