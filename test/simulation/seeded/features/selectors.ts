// Messages have a colour and a weight, by which consumers select. Each selector is paired with its meaning.

import { scalar } from "../../../../src/amqp/values.ts";
import type { Part } from "../part.ts";
import type { Message } from "../records.ts";
import type { Simulation } from "../simulation.ts";

/** Neighbours here are equal as doubles. */
const HEAVY = 2n ** 60n;

const colourOf = ({ parts }: Message) => parts.properties.colour;

const SELECTORS: [string, (message: Message) => boolean][] = [
  ["colour = 'red'", (message) => colourOf(message) === "red"],
  ["colour <> 'red'", (message) => colourOf(message) === "green" || colourOf(message) === "grey"],
  ["colour LIKE 'gre_' OR colour IS NULL", (message) => colourOf(message) === "grey" || !colourOf(message)],
  [`weight = ${HEAVY + 1n}`, ({ serial }) => serial % 2 === 1],
  ["serial NOT BETWEEN 20 AND 60", ({ serial }) => serial < 20 || serial > 60],
];

export default (simulation: Simulation): Part => ({
  optional: true,
  reaches: ["a selected message from a queue", "a selected message from a topic"],
  shapeMessage({ parts, serial }) {
    const colour = simulation.random.pick(["red", "red", "green", "grey", undefined]);
    if (colour) parts.properties.colour = colour;
    parts.properties.weight = scalar("long", HEAVY + BigInt(serial % 2));
  },
  shapeConsumer(request) {
    if (simulation.random.chance(0.4)) [request.selector, request.selects] = simulation.random.pick(SELECTORS);
  },
  onDelivery({ consumer, message }) {
    simulation.reach(`a selected message from a ${message.destination.kind}`, consumer.request.selector);
  },
});
