// Reads the URL of a remote destination: a broker's URL, and then an address. No error repeats it.

import { WaybillError } from "../base/errors.ts";
import { type BrokerUrl, parseBrokerUrl } from "../client/broker-url.ts";
import type { DestinationKind } from "../router/shard.ts";

export interface RemoteUrl {
  readonly broker: BrokerUrl;
  readonly address: string;
  readonly kind: DestinationKind | undefined;
  /** All of it but the password. */
  readonly shown: string;
}

const PARTS = /^(amqps?:\/\/[^/?#]*)\/(?:\/?(queue|topic)\/)?([^?#@]+)$/i;

/** Throws USAGE. */
export function parseRemoteUrl(text: string): RemoteUrl {
  const [, origin, prefix, path] = PARTS.exec(text.trim()) ?? [];
  const address = path && decoded(path);
  if (!address || /\p{Cc}/u.test(address)) {
    const remedy = "percent-encode any of / ? # % in the login, and any of ? # % @ in the address";
    throw new WaybillError(
      "USAGE",
      `The URL must read amqp://user:password@host:port/address, or amqps://. Write it so, and ${remedy}.`,
    );
  }
  const broker = parseBrokerUrl(origin!);
  const kind = prefix?.toLowerCase() as DestinationKind | undefined;
  const login = broker.user === undefined ? "" : `${encodeURIComponent(broker.user)}@`;
  const shown = `${broker.href.replace("//", () => `//${login}`)}/${kind === undefined ? "" : `${kind}/`}${path}`;
  return { broker, address, kind, shown };
}

function decoded(path: string): string | undefined {
  try {
    return decodeURIComponent(path);
  } catch {
    return undefined;
  }
}
