// Decides what the tests do with each block and command of a page.

import type { Step } from "./pages.ts";
import { type Plan, plans } from "./plans.ts";

/** Run without being listed. Any other program has to be added here, or to a plan's `notRun`. */
const PROGRAMS =
  /^(\w+=\S* )*(waybill|node|npx tsx|npm start|curl|echo|export|kill|wait|cmp|mvn|python3|examples\/)|^\w+=/;

export type Treatment = "listed" | "run" | "saved" | "parsed" | "compiled" | "synopsis";

export function planOf(path: string): Plan {
  return plans[path] ?? {};
}

/** A plan names a step by any part of its text. */
export function entryFor<T>(step: Step, entries: Record<string, T> = {}): T | undefined {
  return Object.entries(entries).find(([part]) => step.text.includes(part))?.[1];
}

/** Undefined if nothing would check it. */
export function treatmentOf(step: Step, plan: Plan): Treatment | undefined {
  if (entryFor(step, plan.notRun)) return "listed";
  if (entryFor(step, plan.saved)) return "saved";
  switch (step.language) {
    case "sh":
      return PROGRAMS.test(step.text) ? "run" : undefined;
    case "python":
    case "java":
      return "run";
    case "js":
    case "ts":
      return step.text.startsWith("import ") ? "run" : "compiled";
    case "yaml":
    case "json":
    case "selector":
      return "parsed";
    case "text":
      return step.text.startsWith("waybill ") ? "synopsis" : undefined;
    default:
      return undefined;
  }
}
