// The one error type that users meet. Callers match on its code; its message gives cause and remedy.

export type ErrorCode =
  | "ABORTED"
  | "ACCESS_FILE_INVALID"
  | "ADDRESS_INVALID"
  | "BACKUP_INVALID"
  | "BODY_TYPE_MISMATCH"
  | "CERTIFICATE_INVALID"
  | "CLIENT_ID_IN_USE"
  | "CLOSED"
  | "CLUSTER_UNAVAILABLE"
  | "CONFIRMATION_NEEDED"
  | "CONNECTION_FAILED"
  | "CONNECTION_LOST"
  | "DATABASE_UNAVAILABLE"
  | "DATABASE_UNSUITABLE"
  | "DATA_DIRECTORY_LOCKED"
  | "DATA_DIRECTORY_UNUSABLE"
  | "DELETED"
  | "DIRECTORY_UNAVAILABLE"
  | "INCOMPLETE"
  | "INPUT_FAILED"
  | "IN_USE"
  | "LIMIT_EXCEEDED"
  | "LISTENER_FAILED"
  | "LISTEN_FAILED"
  | "LOGIN_REFUSED"
  | "MESSAGE_INVALID"
  | "MESSAGE_TOO_LARGE"
  | "NOT_ACKNOWLEDGED"
  | "NOT_ALLOWED"
  | "NOT_FOUND"
  | "NOT_SUPPORTED"
  | "OBJECT_INVALID"
  | "OBJECT_READ_ONLY"
  | "OUTPUT_FAILED"
  | "PAUSED"
  | "PROTOCOL_VIOLATION"
  | "REFUSED"
  | "SELECTOR_INVALID"
  | "SETTING_INVALID"
  | "STORE_CORRUPT"
  | "STORE_FAILED"
  | "STORE_FENCED"
  | "STORE_FULL"
  | "STORE_LOCKED"
  | "STORE_ROLLED_BACK"
  | "STORE_TOO_NEW"
  | "TIMEOUT"
  | "TRANSACTION_IN_DOUBT"
  | "TRANSACTION_ROLLED_BACK"
  | "TRANSACTION_TIMEOUT"
  | "TRANSACTION_UNKNOWN"
  | "USAGE"
  | "USERS_FILE_INVALID"
  | "USER_INVALID";

export class WaybillError extends Error {
  override readonly name = "WaybillError";
  readonly code: ErrorCode;
  /** IBM MQ's reason code for the same refusal, if it has one. */
  readonly reason: number | undefined;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions & { readonly reason?: number | undefined }) {
    super(message, options);
    this.code = code;
    this.reason = options?.reason;
  }
}

/** The operating system's code for a failure, such as `ENOENT`. */
export function systemCode(error: unknown): string | undefined {
  return (error as { code?: string } | undefined)?.code;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

const MQRC_NOT_AUTHORIZED = 2035;

export function notAllowed(message: string): WaybillError {
  return new WaybillError("NOT_ALLOWED", message, { reason: MQRC_NOT_AUTHORIZED });
}
