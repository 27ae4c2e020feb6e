// Decides which web pages may use the service. A browser names the page's origin on each POST and WebSocket.

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";

export interface OriginRules {
  readonly allowedOrigins: readonly string[];
  readonly tls: boolean;
  readonly host: string;
  readonly advertisedHost?: string | undefined;
}

/** Names that no DNS server can point at this machine. */
const FIXED_HOST = /^(localhost|\d+\.\d+\.\d+\.\d+|\[[\da-f:]+\])$/;

export function refusalOfOrigin(
  rules: OriginRules,
  origin: string | undefined,
  hostHeader: string | undefined,
): WaybillError | undefined {
  if (origin === undefined || rules.allowedOrigins.includes(origin) || isOwn(rules, origin, hostHeader))
    return undefined;
  return new WaybillError(
    "NOT_ALLOWED",
    `Pages from ${quote(origin)} may not use this broker. If they are yours, add that to the service's allowedOrigins.`,
  );
}

/**
 * Some clients that are not browsers give the broker's own address as their origin. So would a page whose name has
 * been rebound to this machine, so the name must be one that is known to be ours, or that TLS has vouched for.
 */
function isOwn({ tls, host, advertisedHost }: OriginRules, origin: string, hostHeader: string | undefined): boolean {
  if (!URL.canParse(origin)) return false;
  const url = new URL(origin);
  const dialled = `${url.protocol}//${hostHeader}`;
  if (url.host === "" || !URL.canParse(dialled) || new URL(dialled).host !== url.host) return false;
  // A page on the default port of one scheme is not this service on the default port of the other.
  if (url.port === "" && (url.protocol === "https:") !== tls) return false;
  return tls || FIXED_HOST.test(url.hostname) || url.hostname === host || url.hostname === advertisedHost;
}
