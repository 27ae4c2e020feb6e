// A message's headers as one JSON object. Unlike HTTP headers, that keeps the case of names and can hold any text.

import { isUtf8 } from "node:buffer";
import { quote, unicodeEscape } from "../../base/text.ts";
import type { HeaderList } from "../text/header-list.ts";
import { badRequest } from "./answers.ts";
import type { Query } from "./request-target.ts";

export const HEADERS_HEADER = "Waybill-Headers";

/** In printable ASCII, so that it can be the value of an HTTP header. */
export function headersJson(headers: HeaderList): string {
  let json = "";
  for (let i = 0; i < headers.count; i++) {
    json += `${i === 0 ? "" : ","}${JSON.stringify(headers.name(i))}:${JSON.stringify(headers.value(i))}`;
  }
  return `{${json.replace(/[^ -~]/g, unicodeEscape)}}`;
}

/** The value holds the bytes that were sent, as Latin-1. */
export function parseHeadersJson(value: string): Query {
  const bytes = Buffer.from(value, "latin1");
  let parsed: unknown;
  try {
    if (isUtf8(bytes)) parsed = JSON.parse(bytes.toString());
  } catch {
    // Refused below.
  }
  if (typeof parsed !== "object" || parsed === null || Array.isArray(parsed)) {
    throw badRequest(`${HEADERS_HEADER} is not a JSON object in UTF-8. Write it like {"priority":"7"}.`);
  }
  return Object.entries(parsed).map(([name, given]) => {
    // Any other number may have lost digits already.
    if (typeof given === "string" || typeof given === "boolean" || Number.isSafeInteger(given))
      return [name, `${given}`];
    throw badRequest(`${quote(name)} in ${HEADERS_HEADER} is not text. Put its value in quotation marks.`);
  });
}
