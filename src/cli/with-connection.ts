// Lends a command a connection to the broker.

import type { Connection, ConnectOptions } from "../client/index.ts";

/** About a minute: long enough for a restart, and no script hangs on a broker that stays away. */
const RECONNECTION = { reconnectAttempts: 80, maxReconnectDelayMs: 1000 };

/** Resolves once the connection has closed, which is when its acknowledgements are on the broker's disk. */
export async function withConnection<Result>(
  broker: ConnectOptions,
  use: (connection: Connection) => Promise<Result>,
): Promise<Result> {
  const { connect } = await import("../client/index.ts");
  // Each failure also reaches the command through the call that it was making.
  const connection = await connect({ onError() {}, ...RECONNECTION, ...broker });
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
