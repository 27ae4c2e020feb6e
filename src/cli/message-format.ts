// How a received message is written out.

import { printable } from "../base/text.ts";
import type { MessageContent } from "../client/index.ts";
import { toJson } from "./output.ts";

const LINE_BREAK = Buffer.from("\n");

export type MessageFormat = (message: MessageContent) => string | Uint8Array;

/** The body as it was sent. One that is neither text nor bytes becomes JSON. */
export function exactBody(message: MessageContent): string | Uint8Array {
  const { bodyType } = message;
  if (bodyType === "text" || bodyType === "json" || bodyType === "bytes") return message.bytes();
  return bodyType === "none" ? "" : toJson(message.body);
}

export function bodyAndLineBreak(message: MessageContent): Uint8Array {
  const body = exactBody(message);
  return Buffer.concat([typeof body === "string" ? Buffer.from(body) : body, LINE_BREAK]);
}

/** For a terminal. Line breaks and tabs are kept; whatever else a terminal would act on is spelled out. */
export function printableBody(message: MessageContent): string {
  const text = Buffer.from(exactBody(message)).toString().replaceAll("\r\n", "\n");
  return text.replace(/[^\n\t]+/g, (run) => printable(run)) + (text.endsWith("\n") ? "" : "\n");
}
