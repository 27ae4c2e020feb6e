// A TCP relay that can go silent for chosen connections, as a partition does. What was sent meanwhile arrives later.

import { once } from "node:events";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { LOOPBACK } from "./peers/peer.ts";

/** `caller` is the process that connected, if it is one of those that the relay was told of. */
export type IsCut = (way: "requests" | "answers", caller: number | undefined) => boolean;

export interface CuttableRelay extends Disposable {
  readonly port: number;
  /** For when `isCut` may answer otherwise. */
  review(): void;
}

export async function startRelay(target: number, isCut: IsCut, callers = (): number[] => []): Promise<CuttableRelay> {
  const flows = new Set<{ from: Socket; pump(): void }>();
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (near) => {
    const caller = callers().find((pid) => hasLocalPort(pid, near.remotePort!));
    const far = connect({ host: LOOPBACK, port: target, noDelay: true, allowHalfOpen: true });
    for (const [way, from, to] of [
      ["requests", near, far],
      ["answers", far, near],
    ] as const) {
      let hasEnded = false;
      const pump = () => {
        if (isCut(way, caller)) return;
        for (let bytes = from.read(); bytes !== null; bytes = from.read()) to.write(bytes);
        if (hasEnded && flows.delete(flow)) to.end();
      };
      const flow = { from, pump };
      const end = () => {
        hasEnded = true;
        pump();
      };
      flows.add(flow);
      from.on("readable", pump).on("end", end).on("error", end).on("close", end);
    }
  }).listen(0, LOOPBACK);
  await once(server, "listening");
  return {
    port: (server.address() as AddressInfo).port,
    review() {
      for (const { pump } of flows) pump();
    },
    [Symbol.dispose]() {
      server.close();
      for (const { from } of flows) from.destroy();
    },
  };
}

/** Linux only. */
function hasLocalPort(pid: number, port: number): boolean {
  const ending = `:${port.toString(16).toUpperCase().padStart(4, "0")}`;
  const rows = readFileSync("/proc/net/tcp", "utf8")
    .split("\n")
    .map((line) => line.trim().split(/\s+/));
  const sockets = rows.filter((row) => row[1]?.endsWith(ending)).map((row) => `socket:[${row[9]}]`);
  const orNothing = <T>(read: () => T): T | undefined => {
    try {
      return read();
    } catch {
      // The process or the socket has just gone.
      return undefined;
    }
  };
  const files = orNothing(() => readdirSync(`/proc/${pid}/fd`)) ?? [];
  return files.some((file) => sockets.includes(orNothing(() => readlinkSync(`/proc/${pid}/fd/${file}`))!));
}
