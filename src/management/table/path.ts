// Where the admin service answers an operation.

/** `queue.list` is at `/api/queue/list`. */
export function pathOf(name: string): string {
  return `/api/${name.replace(".", "/")}`;
}
