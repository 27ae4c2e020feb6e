// The standard's described types. A peer may name one by its code or by its symbol.

export const Descriptor = {
  open: 0x10,
  begin: 0x11,
  attach: 0x12,
  flow: 0x13,
  transfer: 0x14,
  disposition: 0x15,
  detach: 0x16,
  end: 0x17,
  close: 0x18,
  error: 0x1d,
  received: 0x23,
  accepted: 0x24,
  rejected: 0x25,
  released: 0x26,
  modified: 0x27,
  source: 0x28,
  target: 0x29,
  coordinator: 0x30,
  declare: 0x31,
  discharge: 0x32,
  declared: 0x33,
  "transactional-state": 0x34,
  "sasl-mechanisms": 0x40,
  "sasl-init": 0x41,
  "sasl-challenge": 0x42,
  "sasl-response": 0x43,
  "sasl-outcome": 0x44,
  header: 0x70,
  "delivery-annotations": 0x71,
  "message-annotations": 0x72,
  properties: 0x73,
  "application-properties": 0x74,
  data: 0x75,
  "amqp-sequence": 0x76,
  "amqp-value": 0x77,
  footer: 0x78,
  // Waybill's own have only symbols on the wire, so no code that a peer sends can be mistaken for these.
  prepare: -2,
  decide: -3,
  recover: -4,
  recovered: -5,
} as const;

export type DescriptorName = keyof typeof Descriptor;

export const UNKNOWN_DESCRIPTOR = -1;

const codesByName = new Map<string, number>(Object.entries(Descriptor));

/** The code for a symbol such as `amqp:open:list`. */
export function descriptorOfSymbol(symbol: string): number {
  const [, domain, name = ""] = /^(amqp|waybill):([a-z-]+):(?:list|map|binary|\*)$/.exec(symbol) ?? [];
  const code = codesByName.get(name) ?? UNKNOWN_DESCRIPTOR;
  return code < 0 === (domain === "waybill") ? code : UNKNOWN_DESCRIPTOR;
}
