// The attributes of Open MQ's destinations as Waybill's settings, and back.

import { WaybillError } from "../../base/errors.ts";
import { parseSize } from "../../base/units.ts";
import type { Fields } from "../../protocols/openmq/admin/graph-reader.ts";
import type { OutputOf } from "../table/index.ts";

export type Shown = OutputOf<"queue.show">;
export type Values = Record<string, string | number | boolean>;

const LARGEST_INT = 2 ** 31 - 1;
const LARGEST_FLOW_LIMIT = 250_000;
const [LOCAL_SCOPE, CLUSTER_SCOPE, LOCAL_PREFERRED, NO_PREFERENCE] = [0, 1, 1, 2];
/** By their numbers in Open MQ. */
const BEHAVIOURS = ["flow-control", "remove-oldest", "reject-newest", "remove-low-priority"];
/** The bits of `updateMask`, which say what a request sets. */
export const Bit = { sizes: 0x1c, scope: 0x20, behaviour: 0x40, preference: 0x100, useDmq: 0x4000 };

/** A setting cannot be taken away from one destination, so `none` stands in where a pattern gives it a limit. */
const LIMITS = [
  { field: "maxMessages", bit: 0x4, key: "maxMessages", none: LARGEST_INT },
  { field: "maxMessageBytes", bit: 0x8, key: "maxSize", none: 2 ** 50 },
  { field: "maxMessageSize", bit: 0x10, key: "maxMessageSize", none: 2 ** 50 },
  { field: "maxPrefetch", bit: 0x80, key: "consumerFlowLimit", none: LARGEST_FLOW_LIMIT },
  { field: "maxActiveConsumers", bit: 0x200, key: "maxActiveConsumers", none: LARGEST_INT, isOfQueues: true },
  { field: "maxFailoverConsumers", bit: 0x400, key: "maxBackupConsumers", none: LARGEST_INT, isOfQueues: true },
  { field: "maxProducers", bit: 0x800, key: "maxProducers", none: LARGEST_INT },
];

export interface Attributes {
  readonly settings: Values;
  /** The limits that are to be lifted, each with a value that is as good as none. */
  readonly unlimited: Values;
}

/** `info` is a DestinationInfo. With `mask` at -1, all of it counts. */
export function attributesOf(info: Fields, kind: "queue" | "topic", mask = Number(info.updateMask)): Attributes {
  const settings: Values = {};
  const unlimited: Values = {};
  for (const { field, bit, key, none, isOfQueues } of LIMITS) {
    if ((mask & bit) === 0 || (isOfQueues && kind === "topic")) continue;
    const value = Number(info[field]);
    if (value < (key === "maxBackupConsumers" ? 0 : 1)) unlimited[key] = none;
    else settings[key] = Math.min(value, none);
  }
  if (mask & Bit.behaviour) settings.whenFull = BEHAVIOURS[Number(info.destLimitBehavior)] ?? "reject-newest";
  if (mask & Bit.scope) settings.localOnly = info.destScope === LOCAL_SCOPE;
  if (mask & Bit.preference && kind === "queue") settings.localDeliveryPreferred = info.destCDP === LOCAL_PREFERRED;
  if (mask & Bit.useDmq) Object.assign(settings, { keepDead: info.useDMQ === true, keepExpired: info.useDMQ === true });
  return { settings, unlimited };
}

export function refuseXmlValidation(info: Fields): void {
  if (info.validateXMLSchemaEnabled !== true) return;
  throw new WaybillError("NOT_SUPPORTED", "Waybill does not validate XML. Leave out validateXMLSchemaEnabled.");
}

/** Those of the limits that the destination has. */
export function limitsToLift({ settings }: Shown, unlimited: Values): Values {
  const has = (key: string) => parseSize(settings.find((one) => one.key === key)?.value ?? "") ?? Infinity;
  return Object.fromEntries(Object.entries(unlimited).filter(([key, none]) => has(key) < Number(none)));
}

/** The fields of a DestinationInfo that hold its attributes. */
export function fieldsOf({ settings }: Shown): Values {
  const values = new Map(settings.map(({ key, value }) => [key, value]));
  const limits = LIMITS.map(({ field, key, none }) => {
    const value = parseSize(values.get(key) ?? "") ?? none;
    return [field, value < none ? value : -1];
  });
  return {
    ...Object.fromEntries(limits),
    destLimitBehavior: BEHAVIOURS.indexOf(values.get("whenFull")!),
    destScope: values.get("localOnly") === "true" ? LOCAL_SCOPE : CLUSTER_SCOPE,
    destCDP: values.get("localDeliveryPreferred") === "true" ? LOCAL_PREFERRED : NO_PREFERENCE,
    useDMQ: values.get("keepDead") === "true",
  };
}
