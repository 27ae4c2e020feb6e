// Opens the byte stream to a broker.

import { SocketTransport } from "../base/socket-transport.ts";
import type { Endpoint, Transport } from "../base/transport.ts";
import type { BrokerUrl } from "./broker-url.ts";
import { unsupported } from "./failures.ts";
import type { Settings } from "./options.ts";

export interface Stream {
  readonly transport: Transport & { readonly error: Error | undefined; start(endpoint: Endpoint): void };
  destroy(): void;
}

export async function dial({ host, port, secure, webSocket }: BrokerUrl, _settings: Settings): Promise<() => Stream> {
  if (secure || webSocket) throw unsupported("TLS or WebSocket");
  return () => {
    const transport = new SocketTransport();
    transport.socket.connect({ host, port });
    return { transport, destroy: () => transport.socket.destroy() };
  };
}
