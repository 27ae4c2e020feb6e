// The OpenAPI document of the table.

import { type Field, schemaOf } from "../table/check-input.ts";
import type { Operation } from "../table/form.ts";
import { type OperationName, operationEntries } from "../table/index.ts";
import { pathOf } from "../table/path.ts";
import { capitalised } from "../words.ts";

const json = (schema: object) => ({ content: { "application/json": { schema } } });
const object = (properties: Record<string, object>) => ({ type: "object", properties });
const STRING = { type: "string" };
const FAILURE = { $ref: "#/components/responses/Failure" };

const answering = (schema: object) => ({ 200: { description: "Done.", ...json(schema) }, default: FAILURE });

const sessionPaths = {
  "/api/session": {
    post: {
      operationId: "session.open",
      summary: "Trade a login or a ticket for a token that lasts 12 hours",
      tags: ["session"],
      security: [],
      requestBody: json(object({ user: STRING, password: STRING, ticket: STRING })),
      responses: answering(object({ token: STRING, user: STRING })),
    },
    get: {
      operationId: "session.show",
      summary: "Say who is logged in",
      tags: ["session"],
      responses: answering(object({ user: STRING })),
    },
    delete: {
      operationId: "session.close",
      summary: "End a token",
      tags: ["session"],
      responses: answering(object({})),
    },
  },
  "/api/session/ticket": {
    post: {
      operationId: "session.ticket",
      summary: "Make a ticket that logs a browser in once, within a minute",
      tags: ["session"],
      responses: answering(object({ ticket: STRING })),
    },
  },
};

const plain = (operationId: string, summary: string, type: string) => ({
  operationId,
  summary,
  tags: ["upkeep"],
  responses: { 200: { description: "Done.", content: { [type]: {} } }, default: FAILURE },
});

const upkeepPaths = {
  "/api/backup": { post: plain("backup", "Take a backup", "application/octet-stream") },
  "/metrics": { get: plain("metrics", "Give the metrics for Prometheus", "text/plain") },
  "/healthz": { get: { ...plain("health", "Answer, even during recovery", "application/json"), security: [] } },
  "/readyz": { get: { ...plain("readiness", "Succeed if new clients are taken", "application/json"), security: [] } },
};

export function openApiDocument(version: string): object {
  const paths = operationEntries.map(([name, operation]) => [pathOf(name), pathItemOf(name, operation)]);
  const error = object({ error: object({ code: STRING, message: STRING }) });
  return {
    openapi: "3.1.0",
    info: {
      title: "Waybill management",
      version,
      description: "Whatever takes GET also takes its input as JSON by POST.",
    },
    servers: [{ url: "/" }],
    security: [{ basic: [] }, { bearer: [] }],
    paths: { ...Object.fromEntries(paths), ...sessionPaths, ...upkeepPaths },
    components: {
      securitySchemes: { basic: { type: "http", scheme: "basic" }, bearer: { type: "http", scheme: "bearer" } },
      responses: { Failure: { description: "The message gives the cause and the remedy.", ...json(error) } },
    },
  };
}

function pathItemOf(name: OperationName, { effect, summary }: Operation): object {
  const input = schemaOf(name, "input");
  const shared = {
    operationId: name,
    summary: capitalised(summary),
    tags: [name.split(".")[0]],
    "x-effect": effect,
    responses: answering(schemaOf(name, "output")),
  };
  return effect === "read"
    ? { get: { ...shared, parameters: parametersOf(input) } }
    : { post: { ...shared, requestBody: json(input) } };
}

function parametersOf({ properties = {}, required = [] }: Field): object[] {
  return Object.entries(properties).map(([name, schema]) => {
    return { name, in: "query", required: required.includes(name), description: schema.description, schema };
  });
}
