// The names that both ends take from AMQP and its registered extensions. Waybill's own are in extensions.ts.

import { scalar } from "./values.ts";

/** One connection to a container id, which is how JMS keeps a client id to one client. */
export const SOLE_CONNECTION = "sole-connection-for-container";
export const SOLE_CONNECTION_POLICY = "sole-connection-enforcement-policy";
/** The policy under which a new connection ends the old one, and is not refused. */
export const CLOSE_EXISTING = 1;
/** The properties of an open that asks for that policy. */
export const REPLACE_RIVAL = new Map([[SOLE_CONNECTION_POLICY, scalar("uint", CLOSE_EXISTING)]]);

export const SELECTOR_FILTER = { name: "apache.org:selector-filter:string", code: 0x0000_468c_0000_0004 };
export const NO_LOCAL_FILTER = { name: "apache.org:no-local-filter:list", code: 0x0000_468c_0000_0003 };

export const OUTCOMES = ["accepted", "rejected", "released", "modified"].map((name) => `amqp:${name}:list`);
