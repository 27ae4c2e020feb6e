// Lends a command a connection to the broker.

import type { ClientConnection } from "../client/connection.ts";
import type { BrokerAddress } from "./find-broker.ts";

/** Resolves once the connection has closed, which is when its acknowledgements are on the broker's disk. */
export async function withConnection<Result>(
  broker: BrokerAddress,
  use: (connection: ClientConnection) => Promise<Result>,
): Promise<Result> {
  const { connect } = await import("../client/connection.ts");
  const connection = await connect(broker);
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
