// Scenarios of a lone broker, run again with a link between its sessions and its router.
// WAYBILL_RELAYED=1 does that to every scenario, though those that count rows or milliseconds then differ.

import { afterAll, beforeAll, describe } from "vitest";
import { SimulatedBroker } from "../simulated-broker.ts";

const { isRelayed } = SimulatedBroker;
beforeAll(() => {
  SimulatedBroker.isRelayed = true;
});
afterAll(() => {
  SimulatedBroker.isRelayed = isRelayed;
});

// The query makes a module of its own, whichever file the worker has run before.
describe("groups", () => import("../groups.test.ts?relayed"));
describe("redelivery", () => import("../redelivery.test.ts?relayed"));
describe("selectors and browsing", () => import("../selectors-and-browsing.test.ts?relayed"));
describe("units of order", () => import("../units-of-order.test.ts?relayed"));
