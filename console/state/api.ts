// Requests to the management API, and what their answers tell of the broker and the login.

import { WaybillError } from "../../src/base/errors.ts";
import type { InputOf, OperationName, OutputOf } from "../../src/management/table/index.ts";
import { pathOf } from "../../src/management/table/path.ts";
import { Cell, storedCell } from "./cell.ts";

export type { InputOf, OperationName, OutputOf };
export type ListName = { [N in OperationName]: OutputOf<N> extends { items: unknown[] } ? N : never }[OperationName];
export type ItemOf<Name extends ListName> = OutputOf<Name> extends { items: (infer Item)[] } ? Item : never;

export const token = storedCell("waybill.token");
/** Why the login is being asked for again. */
export const lapse = new Cell<string | undefined>(undefined);
/** By the browser's clock. Undefined while the broker answers. */
export const unreachableSince = new Cell<number | undefined>(undefined);

export function manage<Name extends OperationName>(name: Name, input: InputOf<Name>, signal?: AbortSignal) {
  return request<OutputOf<Name>>("POST", pathOf(name), input, { signal });
}

export async function request<Answer>(
  method: string,
  path: string,
  input?: object,
  { signal, anonymous }: { signal?: AbortSignal; anonymous?: boolean } = {},
) {
  const used = anonymous ? undefined : token.value;
  const headers = { "content-type": "application/json", ...(used && { authorization: `Bearer ${used}` }) };
  let answer: Answer & { error?: Pick<WaybillError, "code" | "message"> };
  try {
    const response = await fetch(path, { method, headers, body: JSON.stringify(input), signal });
    answer = await response.json();
    if (!response.ok && typeof answer.error?.message !== "string") throw new Error("A proxy has answered.");
  } catch (cause) {
    if (signal?.reason?.name !== "AbortError") noteUnreachable();
    throw new WaybillError("CONNECTION_FAILED", "The broker does not answer. Check that it is running.", { cause });
  }
  // That is what a broker says while it recovers its store.
  if (answer.error?.code === "CONNECTION_FAILED") noteUnreachable();
  else unreachableSince.set(undefined);
  if (answer.error === undefined) return answer as Answer;
  if (answer.error.code === "LOGIN_REFUSED" && used !== undefined && used === token.value) {
    lapse.set("Your login has lapsed: it is too old, its user has changed, or the broker has restarted.");
    token.set(undefined);
  }
  throw new WaybillError(answer.error.code, answer.error.message);
}

function noteUnreachable(): void {
  unreachableSince.set(unreachableSince.value ?? Date.now());
}

export function hasCode(error: unknown, code: WaybillError["code"]): boolean {
  return error instanceof WaybillError && error.code === code;
}
