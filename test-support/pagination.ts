/** Follows the cursor of a paginated listing to its end, and concatenates each page's `field`. */
export async function collectPages<Field extends string, Item>(
  field: Field,
  fetchPage: (cursor: string | undefined) => Promise<Record<Field, Item[]> & { cursor?: string }>,
): Promise<Item[]> {
  const items: Item[] = [];
  let cursor: string | undefined;
  do {
    const page = await fetchPage(cursor);
    items.push(...page[field]);
    cursor = page.cursor;
  } while (cursor);
  return items;
}
