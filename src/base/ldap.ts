// One conversation with an LDAP server: its URL, TLS, a deadline, binding and escaping.

import { connect, type Socket } from "node:net";
import type { Client } from "ldapts";
import { messageOf, WaybillError } from "./errors.ts";
import { withoutBrackets } from "./host-and-port.ts";
import { printable } from "./text.ts";

export interface LdapServer {
  /** `ldap://host[:port]` or `ldaps://host[:port]`. Anything after the port is ignored. */
  readonly url: string;
  /** Secures an `ldap://` connection before anything else is sent. */
  readonly startTls?: boolean;
  /** The authorities to trust, as PEM, in place of Node's own. The certificate is always checked. */
  readonly ca?: string | Buffer;
  /** For the whole conversation. */
  readonly timeoutMs: number;
}

const INVALID_CREDENTIALS = 49;
const CLOSED = "the server closed the connection";

/**
 * Lends `use` a new connection. A failure to reach the server, to trust it or to finish in time is
 * DIRECTORY_UNAVAILABLE. So is a refusal by the server that `use` does not catch; see `ldapResultCode`.
 */
export async function withLdap<Result>(server: LdapServer, use: (client: Client) => Promise<Result>): Promise<Result> {
  const [{ Client }, tls] = await Promise.all([import("ldapts"), import("node:tls")]);
  const { protocol, host, hostname } = new URL(server.url);
  const origin = `${protocol}//${host}`;
  const name = withoutBrackets(hostname);
  const trust = { host: name, ca: server.ca, servername: /^[\d.]+$|:/.test(name) ? undefined : name };

  let giveUp: (reason: Error) => void;
  const givenUp = new Promise<never>((_, reject) => {
    giveUp = reject;
  });
  // Left alone, the library would replace a lost connection with one that is neither secured nor bound,
  // or after StartTLS would not notice the loss.
  let socket: Socket | undefined;
  const onlyOnce = (open: (port: number) => Socket) => (port: number) => {
    if (socket) throw new Error(CLOSED);
    socket = open(port).once("close", () => giveUp(new Error(CLOSED)));
    return socket;
  };
  const client = new Client(
    protocol === "ldaps:"
      ? { url: origin, createSecureConnection: onlyOnce((port) => tls.connect({ ...trust, port })) as never }
      : { url: origin, createConnection: onlyOnce((port) => connect(port, name)) as never },
  );

  const converse = async (): Promise<Result> => {
    if (server.startTls && protocol === "ldap:") await client.startTLS({ ...trust });
    return use(client);
  };
  const timer = setTimeout(() => giveUp(new Error(`no answer within ${server.timeoutMs} ms`)), server.timeoutMs);
  try {
    return await Promise.race([converse(), givenUp]);
  } catch (cause) {
    if (cause instanceof WaybillError) throw cause;
    const message = `Cannot use the LDAP server ${origin}: ${describe(cause)}. Check the server, its address and its certificate.`;
    throw new WaybillError("DIRECTORY_UNAVAILABLE", message, { cause });
  } finally {
    clearTimeout(timer);
    client.unbind().catch(() => {});
    socket?.destroy();
  }
}

/** Whether the server accepts the password. An empty one never is: LDAP would take it for an anonymous bind. */
export async function bindLdap(client: Client, dn: string, password: string): Promise<boolean> {
  if (password === "" || dn === "") return false;
  try {
    // As a string, a name such as EXTERNAL would be taken for a SASL mechanism.
    await client.bind({ toString: () => dn } as never, password);
    return true;
  } catch (error) {
    if (ldapResultCode(error) === INVALID_CREDENTIALS) return false;
    throw error;
  }
}

/** The number (RFC 4511) with which the server refused an operation, if that is what the error is. */
export function ldapResultCode(error: unknown): number | undefined {
  const code = (error as { code?: unknown } | undefined)?.code;
  return typeof code === "number" ? code : undefined;
}

/** Makes text stand for itself in a search filter (RFC 4515). */
export function escapeFilterValue(text: string): string {
  return text.replace(/[*()\\\0]/g, hexEscape);
}

/** Makes text stand for itself as one value of a distinguished name (RFC 4514). */
export function escapeDnValue(text: string): string {
  return text.replace(/["#+,;<=>\\\0]|^ | $/g, hexEscape);
}

function hexEscape(character: string): string {
  return `\\${character.charCodeAt(0).toString(16).padStart(2, "0")}`;
}

function describe(error: unknown): string {
  // A host with several addresses fails once for each, and a refusal often has no text but its class's name.
  const cause = error instanceof AggregateError ? error.errors[0] : error;
  const kind = ldapResultCode(cause) === undefined ? "" : `${(cause as Error).name} `;
  return printable(kind + messageOf(cause).trim());
}
