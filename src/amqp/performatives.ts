// The frame bodies of AMQP 1.0 and SASL, and the types that they carry.

import { composite, type Field, type Fields, field, oneOf, type Read, required } from "./composite.ts";

const { any, binary, boolean, string, strings, symbol, symbolMap, symbols, ubyte, uint, ulong, ushort } = field;

const error = composite("error", { condition: required(symbol), description: string, info: symbolMap });
export type AmqpError = Fields<typeof error>;
const errorField: Field<AmqpError> = error;

const received = composite("received", { sectionNumber: required(uint), sectionOffset: required(ulong) });
const accepted = composite("accepted", {});
const rejected = composite("rejected", { error: errorField });
const released = composite("released", {});
const modified = composite("modified", {
  deliveryFailed: boolean,
  undeliverableHere: boolean,
  messageAnnotations: symbolMap,
});
const outcome = oneOf(accepted, rejected, released, modified);
const declared = composite("declared", { transactionId: required(binary) });
const transactionalState = composite("transactional-state", { transactionId: required(binary), outcome });
const recovered = composite("recovered", { xids: required(strings) });
export const deliveryState = oneOf(
  accepted,
  rejected,
  released,
  modified,
  received,
  declared,
  transactionalState,
  recovered,
);
export type Outcome = ReturnType<typeof outcome.read>;
export type DeliveryState = ReturnType<typeof deliveryState.read>;
export const ACCEPTED: Outcome = { kind: "accepted" };

export const declare = composite("declare", { globalId: any });
export const discharge = composite("discharge", { transactionId: required(binary), fail: boolean });
export const prepare = composite("prepare", { transactionId: required(binary), xid: required(string) });
export const decide = composite("decide", { xid: required(string), commit: required(boolean) });
export const recover = composite("recover", { after: string });

const terminus = {
  address: string,
  durable: uint,
  expiryPolicy: symbol,
  timeout: uint,
  dynamic: boolean,
  dynamicNodeProperties: symbolMap,
};
const source = composite("source", {
  ...terminus,
  distributionMode: symbol,
  filter: symbolMap,
  defaultOutcome: outcome,
  outcomes: symbols,
  capabilities: symbols,
});
const target = composite("target", { ...terminus, capabilities: symbols });
const coordinator = composite("coordinator", { capabilities: symbols });
export type Source = Read<typeof source>;
export type Target = Read<typeof target>;

const capabilities = { offeredCapabilities: symbols, desiredCapabilities: symbols, properties: symbolMap };

export const open = composite("open", {
  containerId: required(string),
  hostname: string,
  maxFrameSize: uint,
  channelMax: ushort,
  idleTimeoutMs: uint,
  outgoingLocales: symbols,
  incomingLocales: symbols,
  ...capabilities,
});
export type Open = Fields<typeof open>;

export const begin = composite("begin", {
  remoteChannel: ushort,
  nextOutgoingId: required(uint),
  incomingWindow: required(uint),
  outgoingWindow: required(uint),
  handleMax: uint,
  ...capabilities,
});
export type Begin = Fields<typeof begin>;

export const SenderSettleMode = { unsettled: 0, settled: 1, mixed: 2 } as const;

export const attach = composite("attach", {
  name: required(string),
  handle: required(uint),
  isReceiver: required(boolean),
  senderSettleMode: ubyte,
  receiverSettleMode: ubyte,
  source: oneOf(source),
  target: oneOf(target, coordinator),
  unsettled: any,
  incompleteUnsettled: boolean,
  initialDeliveryCount: uint,
  maxMessageSize: ulong,
  ...capabilities,
});
export type Attach = Fields<typeof attach>;

export const flow = composite("flow", {
  nextIncomingId: uint,
  incomingWindow: required(uint),
  nextOutgoingId: required(uint),
  outgoingWindow: required(uint),
  handle: uint,
  deliveryCount: uint,
  linkCredit: uint,
  available: uint,
  drain: boolean,
  echo: boolean,
  properties: symbolMap,
});
export type Flow = Fields<typeof flow>;

export const disposition = composite("disposition", {
  isReceiver: required(boolean),
  first: required(uint),
  last: uint,
  settled: boolean,
  state: deliveryState,
});

export const detach = composite("detach", { handle: required(uint), closed: boolean, error: errorField });
export const end = composite("end", { error: errorField });
export const close = composite("close", { error: errorField });

export const SaslCode = { ok: 0, auth: 1, temporary: 4 } as const;

export const saslMechanisms = composite("sasl-mechanisms", { mechanisms: required(symbols) });
export const saslInit = composite("sasl-init", { mechanism: required(symbol), response: binary, hostname: string });
export const saslChallenge = composite("sasl-challenge", { challenge: required(binary) });
export const saslResponse = composite("sasl-response", { response: required(binary) });
export const saslOutcome = composite("sasl-outcome", { code: required(ubyte), additionalData: binary });
