// Where the admin service answers an operation.

/** `queue.list` is at `/api/queue/list`. */
export function pathOf(name: string): string {
  return `/api/${name.replace(".", "/")}`;
}

/** A request with this header is refused by any broker but the one whose container id it gives. */
export const BROKER_HEADER = "waybill-broker";
