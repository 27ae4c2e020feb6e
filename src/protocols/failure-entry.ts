// The fields of the log's entry for a connection that ended with an error, alike on every protocol.

/** `who` has a user once the client has logged in. */
export function failureEntry(who: Record<string, unknown>, reason: string) {
  return { event: who.user === undefined ? "client.turned-away" : "client.connection-failed", ...who, reason };
}
