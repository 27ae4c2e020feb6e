// Follows a list to its last page.

import { MOST_PER_PAGE } from "./form.ts";

export async function allItems<Item>(
  list: (page: { after: string | undefined; limit: number }) => Promise<{ items: Item[]; next?: string | undefined }>,
): Promise<Item[]> {
  const items: Item[] = [];
  let after: string | undefined;
  do {
    const page = await list({ after, limit: MOST_PER_PAGE });
    items.push(...page.items);
    after = page.next;
  } while (after !== undefined);
  return items;
}
