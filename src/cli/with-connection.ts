// Lends a command a connection to the broker.

import { hostAndPort } from "../base/host-and-port.ts";
import type { Connection } from "../client/index.ts";
import type { BrokerAddress } from "./find-broker.ts";

/** Resolves once the connection has closed, which is when its acknowledgements are on the broker's disk. */
export async function withConnection<Result>(
  broker: BrokerAddress,
  use: (connection: Connection) => Promise<Result>,
): Promise<Result> {
  const { connect } = await import("../client/index.ts");
  const { host, port, user, password } = broker;
  // Each failure also reaches the command through the call that it was making.
  const options = { user, password: password || undefined, reconnectAttempts: 0, onError() {} };
  const connection = await connect(`amqp://${hostAndPort(host, port)}`, options);
  let result: Result;
  try {
    result = await use(connection);
  } catch (error) {
    // The first failure is the one to report.
    await connection.close().catch(() => {});
    throw error;
  }
  await connection.close();
  return result;
}
