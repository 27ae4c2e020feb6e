// Stands in for an admin service while the store is being recovered, so that a supervisor does not take it for dead.

import { createServer } from "node:http";
import { notReady, probeAnswer } from "../monitoring/health.ts";
import type { SocketService } from "../protocols/service.ts";

export function startingService(): SocketService {
  const server = createServer(({ url = "" }, response) => {
    const { status, body } = probeAnswer(url.split("?")[0]!, "starting") ?? notReady("starting");
    // The next request is then for whichever service has the port by that time.
    response.writeHead(status, {
      "Content-Type": "application/json",
      "Cache-Control": "no-store",
      Connection: "close",
    });
    response.end(JSON.stringify(body));
  });
  return { acceptSocket: (socket) => server.emit("connection", socket), shutDown: (done) => done(), cutOff() {} };
}
