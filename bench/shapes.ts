// Traffic that nothing was tuned for, each shape at a small size, the usual size and ten times that.

import type { LoadOptions } from "../test/support/tools/amqp-load.ts";
import type { Load } from "./loads.ts";

interface Shape {
  title: string;
  sizes: [small: number, usual: number, tenfold: number];
  options(size: number): Partial<LoadOptions>;
  queuePerProducer?: true;
  /** The client can make it over STOMP too. */
  isPlain?: true;
}

const KIB = 1024;
/** Keeps the bytes under way near those of the 64 KiB load. */
const windowsFor = (bytes: number) => {
  const messages = Math.max(2, Math.min(1000, Math.floor((6400 * KIB) / bytes)));
  return { window: messages, credit: messages };
};

/** Messages are durable and of 1 KiB unless a shape says otherwise. */
const SHAPES = {
  properties: { title: "Properties", sizes: [5, 50, 500], options: (properties) => ({ properties }), isPlain: true },
  selected: {
    title: "Properties, with a selector",
    sizes: [5, 50, 500],
    options: (properties) => ({ properties, selector: "region = 'eu' AND seq >= 0" }),
  },
  queues: {
    title: "Busy queues",
    sizes: [5, 50, 500],
    options: (count) => ({ producers: count, consumers: count, connections: 4 }),
    queuePerProducer: true,
  },
  prefetch: {
    title: "Consumers with a prefetch of 1",
    sizes: [1, 10, 100],
    options: (consumers) => ({ consumers, credit: 1 }),
    isPlain: true,
  },
  senders: {
    title: "Senders that each wait",
    sizes: [3, 30, 300],
    options: (producers) => ({ producers, window: 1 }),
    isPlain: true,
  },
  large: {
    title: "KiB in each body",
    sizes: [10, 256, 2560],
    options: (size) => ({ size: size * KIB, ...windowsFor(size * KIB) }),
    isPlain: true,
  },
  mixed: {
    title: "Mixed sizes and priorities, up to KiB",
    sizes: [10, 100, 1000],
    options: (size) => ({ size: size * KIB, mixedSizes: true, priorities: true, ...windowsFor((size * KIB) / 5) }),
  },
  backlog: {
    title: "Draining while producing, behind by",
    sizes: [3000, 30_000, 300_000],
    options: (backlog) => ({ backlog }),
  },
  transactions: {
    title: "Sends in each transaction",
    sizes: [1, 100, 1000],
    options: (transaction) => ({ transaction, producers: 4 }),
  },
  subscribers: {
    title: "Subscribers, transient",
    sizes: [2, 20, 200],
    options: (consumers) => ({ topic: true, durable: false, consumers, connections: 10 }),
  },
} satisfies Record<string, Shape>;

export const SHAPE_IDS = Object.keys(SHAPES);

export type ShapedLoad = Load & Pick<Shape, "isPlain">;

export function loadsOfShape(id: string): ShapedLoad[] {
  const { title, sizes, options, ...traits }: Shape = SHAPES[id as keyof typeof SHAPES];
  return sizes.map((size) => ({
    id: `${id}-${size}`,
    title: `${title}: ${size.toLocaleString("en-US")}`,
    options: { durable: true, size: KIB, ...options(size) },
    ...traits,
  }));
}
