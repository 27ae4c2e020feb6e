// Where the running Open MQ broker is, and the connection to its admin service.

import { once } from "node:events";
import { connect, isIP, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { messageOf, WaybillError } from "../../../base/errors.ts";
import { hostAndPort, withoutBrackets } from "../../../base/host-and-port.ts";
import { printable } from "../../../base/text.ts";

export const REVEAL = "?allowPlainTextPassword=true";
const FORM = "mq://admin:password@host:7676";
const CONNECT_MS = 10_000;
const LONGEST_TABLE = 64 * 1024;

export interface Source {
  readonly host: string;
  /** Of its port mapper. */
  readonly port: number;
  readonly isTls: boolean;
  /** The authorities to trust, as PEM. */
  readonly ca: string | undefined;
  readonly user: string;
  readonly password: string;
  readonly mayRevealPassword: boolean;
}

/** No message repeats the URL, since it may hold a password. */
export function parseSource(text: string, otherPassword: string | undefined, ca: string | undefined): Source {
  const refuse = (problem: string) => new WaybillError("USAGE", `The URL of --from ${problem}.`);
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "mq:" || url.hostname === "") throw refuse(`is malformed. Write it as ${FORM}`);
  if (!/^(\/((ssl)?(admin|jms))?)?$/.test(url.pathname) || (url.search !== "" && url.search !== REVEAL)) {
    throw refuse("must end after the port, or in /ssladmin for TLS");
  }
  const [user, password] = [url.username, url.password].map((part) => {
    try {
      return decodeURIComponent(part);
    } catch {
      throw refuse("has a % that starts no valid escape");
    }
  });
  const chosen = password || otherPassword;
  if (!chosen) throw refuse(`has no password. Give --passfile as for imqcmd, or write it as ${FORM}`);
  return {
    host: withoutBrackets(url.hostname),
    port: Number(url.port || 7676),
    isTls: url.pathname.startsWith("/ssl"),
    ca,
    user: user || "admin",
    password: chosen,
    mayRevealPassword: url.search === REVEAL,
  };
}

/** The admin service carries messages too, and goes on when the others are paused. */
export async function dialAdminService(source: Source): Promise<Socket> {
  const { host, isTls, ca } = source;
  const protocol = isTls ? "tls" : "tcp";
  const port = new RegExp(`^\\S+ ${protocol} ADMIN (\\d{1,5})\\b`, "m").exec(await readPortMapper(source))?.[1];
  if (port === undefined || Number(port) > 0xffff) {
    const problem = `${hostAndPort(host, source.port)} lists no ${isTls ? "ssladmin" : "admin"} service.`;
    throw new WaybillError(
      "CONNECTION_FAILED",
      `${problem} Check that it is Open MQ's port mapper, and its imq.service.activelist.`,
    );
  }
  const options = { host, port: Number(port) };
  const socket = isTls ? connectTls({ ...options, ca, servername: isIP(host) ? undefined : host }) : connect(options);
  await reaching(socket, options, () => once(socket, isTls ? "secureConnect" : "connect"));
  return socket.setNoDelay();
}

function readPortMapper({ host, port }: Source): Promise<string> {
  const socket = connect({ host, port });
  socket.write("101\n");
  return reaching(socket, { host, port }, async () => {
    let table = "";
    for await (const chunk of socket) {
      table += chunk;
      if (/^\.\r?$/m.test(table) || table.length > LONGEST_TABLE) break;
    }
    return table;
  });
}

async function reaching<Result>(
  socket: Socket,
  { host, port }: Pick<Source, "host" | "port">,
  work: () => Promise<Result>,
) {
  const timer = setTimeout(() => socket.destroy(new Error(`no answer in ${CONNECT_MS / 1000} s`)), CONNECT_MS);
  try {
    return await work();
  } catch (cause) {
    const problem = `Cannot reach Open MQ at ${hostAndPort(host, port)}: ${printable(messageOf(cause))}.`;
    throw new WaybillError("CONNECTION_FAILED", `${problem} Check the address, and for TLS WAYBILL_CA.`, { cause });
  } finally {
    clearTimeout(timer);
  }
}
