// Text that means something to the broker in a message or an address, whatever the protocol.

import { MqProperty } from "../../src/message/mq/constants.ts";

export const FORMATS = "MQHMDE MQDEAD MQXMIT MQIMS MQHRF MQHRF2 MQHDIST MQHREF MQHWIH MQHEPCF MQHX MQSTR".split(" ");
export const GET_OPTIONS = [
  "get=complete",
  "get=all-segments",
  "get=all-messages,logical-order",
  "get=complete,logical-order&truncate=40",
  "truncate=0",
];

export const MESSAGE_WORDS = [
  ...Object.values(MqProperty),
  ...GET_OPTIONS.map((options) => `q?${options}`),
  ...`q t replies /queue/q /topic/t /topic/> /topic/*.a queue://q topic://t /temp-queue/a /temp-topic/a mq.sys.dmq mq.objects/a
    mq.metrics.broker JMSXGroupID JMSXGroupSeq JMSXUserID JMSXDeliveryCount JMS_BEA_UnitOfOrder JMS_BEA_DeliveryTime _AMQ_DUPL_ID
    _AMQ_SCHED_DELIVERY JMS_SUN_PRESERVE_UNDELIVERED JMS_SUN_COMPRESS ID:AMQP_UUID: ID:AMQP_ULONG:1 ID:AMQP_BINARY:0
    ID:AMQP_STRING: ID:AMQP_NO_PREFIX: ID:1-127.0.0.1(aa:bb:cc:dd:ee:ff)-1-1 text/plain application/json text/plain;charset=utf-16
    application/x-java-serialized-object UTF-8 IBM037 500 MQHMDE MQHRF2 true false 0 1 -1 1e3 2147483648 9007199254740993
    99999999999999999999 n>1 n='a'`.split(/\s+/),
];
