// How a received message is written out.

import { printable } from "../base/text.ts";
import type { MessageContent } from "../client/index.ts";
import { jsonLine, toJson } from "./output.ts";

type Message = Pick<MessageContent, "body" | "messageId" | "persistent" | "deliveryCount" | "properties">;
export type MessageFormat = (message: Message) => string | Uint8Array;

/** The body as it was sent. One that is neither text nor bytes becomes JSON. */
export function exactBody({ body }: Message): string | Uint8Array {
  if (typeof body === "string" || body instanceof Uint8Array) return body;
  return body === undefined || body === null ? "" : toJson(body);
}

export function bodyAndLineBreak(message: Message): Uint8Array {
  return Buffer.concat([Buffer.from(exactBody(message)), Buffer.from("\n")]);
}

/** For a terminal. Line breaks and tabs are kept; whatever else a terminal would act on is spelled out. */
export function printableBody(message: Message): string {
  const text = Buffer.from(exactBody(message)).toString().replaceAll("\r\n", "\n");
  return text.replace(/[^\n\t]+/g, (run) => printable(run)) + (text.endsWith("\n") ? "" : "\n");
}

export function messageAsJson({ body, messageId, persistent, deliveryCount, properties }: Message): string {
  const bodyType = typeof body === "string" ? "text" : body instanceof Uint8Array ? "bytes" : "value";
  // Encoded here, because JSON.stringify would first turn a large Buffer into an array of numbers.
  const shown = body instanceof Uint8Array ? Buffer.from(body).toString("base64") : (body ?? null);
  return jsonLine({ body: shown, bodyType, messageId, persistent, deliveryCount, properties });
}
