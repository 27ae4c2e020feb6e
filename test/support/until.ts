// Waits for a condition, with patience enough for a busy machine.

import { setTimeout as sleep } from "node:timers/promises";

export const PATIENCE_MS = Number(process.env.PATIENCE_SECONDS ?? 120) * 1000;

/** Asks ever more slowly, and gives the first answer that is truthy. */
export async function until<T>(condition: () => T | Promise<T>): Promise<NonNullable<T>> {
  const deadline = performance.now() + PATIENCE_MS;
  const timeout = new Error(`Never came true: ${condition}`);
  for (let pauseMs = 1; performance.now() < deadline; pauseMs = Math.min(100, pauseMs * 1.5)) {
    const answer = await condition();
    if (answer) return answer;
    await sleep(pauseMs);
  }
  throw timeout;
}

/** Tries assertions until they hold. */
export async function eventually(check: () => unknown): Promise<void> {
  const holds = async () => {
    await check();
    return true;
  };
  await until(() => holds().catch(() => false)).catch(holds);
}
