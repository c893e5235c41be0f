import type { Item, RecordStore } from '../../ports/store.ts';

// Hosts that share an engine keep their own items in the catalog table, under partition keys that no record uses.

const PAGE_LIMIT = 100;

export function createItem(partition: string, sort: string, version: string, data: string): Item {
  return { key: { table: 'catalog', partition, sort }, version, format: 1, data };
}

export async function listPartition(store: RecordStore, partition: string): Promise<Item[]> {
  const items: Item[] = [];
  for (let hasMore = true; hasMore;) {
    const lastItem = items.at(-1);
    const page = await store.query('catalog', partition, {
      from: lastItem && `${lastItem.key.sort} `,
      limit: PAGE_LIMIT,
    });
    items.push(...page.items);
    hasMore = page.hasMore;
  }
  return items;
}
