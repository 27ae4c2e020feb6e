// How AMQP and Open MQ each say what kind of body a JMS message has.

import { PacketType } from "../wire/constants.ts";

/** By `x-opt-jms-msg-type`. */
export const PACKET_TYPES: readonly number[] = [
  PacketType.message,
  PacketType.objectMessage,
  PacketType.mapMessage,
  PacketType.bytesMessage,
  PacketType.streamMessage,
  PacketType.textMessage,
];

export const SERIALIZED_OBJECT = "application/x-java-serialized-object";

/** The properties that are fields of their own in AMQP, or that the client itself keeps. */
export const JmsProperty = {
  groupId: "JMSXGroupID",
  groupSequence: "JMSXGroupSeq",
  userId: "JMSXUserID",
  deliveryCount: "JMSXDeliveryCount",
  compressedSize: "JMS_SUN_COMPRESSED_SIZE",
  uncompressedSize: "JMS_SUN_UNCOMPRESSED_SIZE",
} as const;
