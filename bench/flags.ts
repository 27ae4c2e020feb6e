// The flags that the benchmarks share, and the plan that they add up to.

import { type Command, InvalidArgumentError, Option } from "commander";
import { choosePinning } from "./machine.ts";

export interface WaybillFlags {
  nodeFlag?: string[];
  set?: string[];
  warmup?: number;
}

export function planOf<Flags extends WaybillFlags>(flags: Flags) {
  const settings = Object.fromEntries((flags.set ?? []).map((setting) => setting.split(/=(.*)/, 2)));
  return { ...flags, ...choosePinning(), nodeFlags: flags.nodeFlag, settings, warmupSeconds: flags.warmup };
}

const whole = (flags: string, description: string, least: number) =>
  new Option(flags, description).argParser(wholeNumberFrom(least));

export const seconds = (usual: number) => whole("--seconds <n>", "measured time of each run", 1).default(usual);
export const repeats = (usual: number) => whole("--repeats <n>", "runs of each case", 1).default(usual);
export const bodySize = (usual: number) => whole("--size <bytes>", "size of each body", 20).default(usual);
export const warmup = () => whole("--warmup <seconds>", "unmeasured load on each broker (default: what it needs)", 0);

export function listOf(name: string, known: readonly string[], usual = known): Option {
  return new Option(`--${name} <list>`, `comma-separated ${name}`).argParser(someOf(known)).default(usual);
}

function someOf(known: readonly string[]) {
  return (list: string) =>
    list.split(",").map((wanted) => {
      const name = known.find((candidate) => candidate.toLowerCase() === wanted.toLowerCase());
      if (!name) throw new InvalidArgumentError(`Choose from ${known.join(", ")}.`);
      return name;
    });
}

export function wholeNumberFrom(least: number) {
  return (text: string) => {
    if (!/^\d+$/.test(text) || Number(text) < least)
      throw new InvalidArgumentError(`Give a whole number from ${least}.`);
    return Number(text);
  };
}

export function twoCounts(list: string): number[] {
  const counts = list.split(",").map(wholeNumberFrom(1));
  if (counts.length !== 2) throw new InvalidArgumentError("Give two numbers, with a comma between them.");
  return counts;
}

export function withWaybillFlags(command: Command): Command {
  const collect = (value: string, earlier: string[] = []) => [...earlier, value];
  return command
    .option("--node-flag <flag>", "a flag for Waybill's Node, as in --node-flag=--cpu-prof (repeatable)", collect)
    .option("--set <key=value>", "a Waybill setting (repeatable)", collect);
}
