import type { Target } from "../harness.ts";
import { amqp } from "./amqp.ts";
import { headerChain } from "./header-chain.ts";
import { journal } from "./journal.ts";
import { openMq } from "./openmq.ts";
import { selector } from "./selector.ts";
import { stomp } from "./stomp.ts";

export const TARGETS: Record<string, Target> = {
  amqp,
  stomp,
  openmq: openMq,
  selector,
  journal,
  "header-chain": headerChain,
};
