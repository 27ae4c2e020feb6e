// The numbers of Open MQ's packet format.

export const MAGIC = 0x1bffe3c2;
export const PACKET_VERSION = 301;
export const PROTOCOL_LEVEL = 500;
export const HEADER_BYTES = 72;
/** A SysMessageID, which begins with the message's timestamp. */
export const SYSTEM_ID_BYTES = 32;
/** In the body of an acknowledgement: a consumer's id and a SysMessageID. */
export const ENTRY_BYTES = 8 + SYSTEM_ID_BYTES;

/** Where each field of the header is. */
export const At = {
  version: 4,
  type: 6,
  size: 8,
  expiration: 12,
  systemId: 20,
  propertiesOffset: 52,
  propertiesSize: 56,
  priority: 60,
  flags: 62,
  correlation: 64,
} as const;

/** The type of a request's reply is one more, except that every message is answered by `sendReply`. */
export const PacketType = {
  textMessage: 1,
  bytesMessage: 2,
  mapMessage: 3,
  streamMessage: 4,
  objectMessage: 5,
  message: 6,
  sendReply: 9,
  hello: 10,
  authenticate: 12,
  addConsumer: 14,
  deleteConsumer: 16,
  addProducer: 18,
  start: 20,
  stop: 22,
  acknowledge: 24,
  browse: 26,
  goodbye: 28,
  redeliver: 32,
  createDestination: 34,
  destroyDestination: 36,
  authenticateRequest: 38,
  verifyDestination: 40,
  deliver: 42,
  startTransaction: 44,
  commitTransaction: 46,
  rollbackTransaction: 48,
  setClientId: 50,
  resumeFlow: 52,
  ping: 54,
  prepareTransaction: 56,
  endTransaction: 58,
  recoverTransaction: 60,
  generateUid: 62,
  deleteProducer: 66,
  createSession: 68,
  destroySession: 70,
  infoRequest: 72,
  info: 73,
  getLicense: 76,
} as const;

export function isMessage(type: number): boolean {
  return type >= PacketType.textMessage && type <= PacketType.message;
}

export const Flag = {
  queue: 0x1,
  redelivered: 0x2,
  persistent: 0x4,
  wantsReply: 0x10,
  lastOfBatch: 0x20,
  connectionPaused: 0x40,
  linkPaused: 0x100,
  compressed: 0x400,
  repeated: 0x800,
} as const;

/** The entries of the variable header. */
export const Item = {
  destination: 1,
  messageId: 2,
  correlationId: 3,
  replyTo: 4,
  jmsType: 5,
  destinationClass: 6,
  replyToClass: 7,
  transactionId: 8,
  producerId: 9,
  deliveryTime: 10,
  deliveryCount: 11,
} as const;

export const Status = {
  ok: 200,
  badRequest: 400,
  forbidden: 403,
  notFound: 404,
  notAllowed: 405,
  conflict: 409,
  preconditionFailed: 412,
  invalidLogin: 413,
  resourceFull: 414,
  tooLarge: 423,
  error: 500,
  notImplemented: 501,
  unavailable: 503,
  badVersion: 505,
} as const;

/** The bits of `JMQDestType`. */
export const DestinationType = { queue: 1, topic: 2, temporary: 0x10 } as const;
