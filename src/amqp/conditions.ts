// The standard's error conditions, and the exception that ends a connection with one.

export const Condition = {
  internalError: "amqp:internal-error",
  notFound: "amqp:not-found",
  unauthorizedAccess: "amqp:unauthorized-access",
  decodeError: "amqp:decode-error",
  resourceLimitExceeded: "amqp:resource-limit-exceeded",
  notAllowed: "amqp:not-allowed",
  invalidField: "amqp:invalid-field",
  notImplemented: "amqp:not-implemented",
  resourceLocked: "amqp:resource-locked",
  resourceDeleted: "amqp:resource-deleted",
  preconditionFailed: "amqp:precondition-failed",
  transactionUnknownId: "amqp:transaction:unknown-id",
  transactionRollback: "amqp:transaction:rollback",
  transactionTimeout: "amqp:transaction:timeout",
  frameSizeTooSmall: "amqp:frame-size-too-small",
  connectionForced: "amqp:connection:forced",
  framingError: "amqp:connection:framing-error",
  handleInUse: "amqp:session:handle-in-use",
  unattachedHandle: "amqp:session:unattached-handle",
  transferLimitExceeded: "amqp:link:transfer-limit-exceeded",
  messageSizeExceeded: "amqp:link:message-size-exceeded",
} as const;

/** The peer sent something that the protocol forbids. */
export class ProtocolError extends Error {
  override readonly name = "ProtocolError";
  readonly condition: string;

  constructor(condition: string, description: string) {
    super(description);
    this.condition = condition;
  }
}

export function malformed(problem: string): ProtocolError {
  return new ProtocolError(Condition.decodeError, `Malformed AMQP data: ${problem}. Check the sender's encoder.`);
}
