// A stock client's connection to a broker under test.

import { once } from "node:events";
import rhea, { type Connection, type ConnectionOptions } from "rhea";

interface Reachable {
  ports: { amqp: number };
  user: string;
  password: string;
}

export async function connectRhea(broker: Reachable, options: Partial<ConnectionOptions> = {}): Promise<Connection> {
  const { ports, user: username, password } = broker;
  const connection = rhea
    .create_container()
    .connect({ host: "127.0.0.1", port: ports.amqp, username, password, reconnect: false, ...options });
  // Without these listeners rhea prints or throws when a broker goes away, which tests here intend.
  connection.on("disconnected", () => {}).on("connection_error", () => {});
  await once(connection, "connection_open");
  return connection;
}
