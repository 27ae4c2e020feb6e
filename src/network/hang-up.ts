// Ends an HTTP client's socket.

import type { Duplex } from "node:stream";

const LINGER_MS = 2000;

/** An idle client may not notice the end for a long time, so only what is being written is waited for. */
export function hangUp(socket: Duplex): void {
  if (socket.destroyed || socket.writableEnded) return;
  const timer = setTimeout(() => socket.destroy(), LINGER_MS);
  socket.once("close", () => clearTimeout(timer)).end(() => socket.destroy());
}
