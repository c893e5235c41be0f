import { randomBytes, randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import type { Change, IndexHit, Item, Key, RecordStore, TableName } from '../../src/ports/store.ts';

/** A table of the user's own, keyed by `id`. */
export const USER_TABLE = 'Ledger';

export interface StoreFixture {
  store: RecordStore;
  hasUserRow(id: string): Promise<boolean>;
}

const createKey = (partition: string, sort = 'a', table: TableName = 'queues'): Key => ({ table, partition, sort });
const createItem = (key: Key, overrides: Partial<Item> = {}): Item => ({
  key,
  version: randomUUID(),
  format: 1,
  data: '{}',
  ...overrides,
});
const buildPut = (item: Item, expectedVersion: string | null = null): Change => ({
  kind: 'put',
  key: item.key,
  expectedVersion,
  item,
});
const buildUserPut = (id: string) => ({
  Put: { TableName: USER_TABLE, Item: { id: { S: id } }, ConditionExpression: 'attribute_not_exists(id)' },
});
const buildStoreError = (name: string) => ({ name: 'StoreError', kind: name });

/** The contract of the `RecordStore` port, which keeps the simulated store consistent with DynamoDB's. */
export function defineStoreCases(getFixture: () => StoreFixture): void {
  const defineCase = (name: string, run: (store: RecordStore, partition: string) => Promise<void>) =>
    test(name, () => run(getFixture().store, randomUUID()));

  async function seedItems(store: RecordStore, items: Item[]) {
    for (let offset = 0; offset < items.length; offset += 100) {
      await store.transact(
        items.slice(offset, offset + 100).map((item) => buildPut(item)),
        randomUUID(),
      );
    }
    return items;
  }

  defineCase('returns every field of an item', async (store, partition) => {
    const items = await seedItems(store, [
      createItem(createKey(`${partition} Zürich 🎭`), {
        data: '{"é":"🎭\\u0000"}',
        ready: { partition, sort: '1', lockInfo: 'h' },
        due: { partition, sort: '2' },
        activationMarker: 'inventory',
      }),
      createItem(createKey(partition, 'a', 'conversations'), {
        format: 2,
        list: { partition, sort: '3' },
        ttl: 4_000_000_000,
      }),
      createItem(createKey(partition, 'a', 'catalog'), { data: '' }),
    ]);
    expect(await store.get(items.map(({ key }) => key))).toStrictEqual(items);
  });

  defineCase('keeps large data exactly', async (store, partition) => {
    const item = createItem(createKey(partition), {
      data: `\uFEFF${'é🎭'.repeat(9000)}${randomBytes(90_000).toString('base64')}`,
    });
    await store.write(buildPut(item));
    expect(await store.get([item.key])).toEqual([item]);
    expect((await store.query('queues', partition, { limit: 1 })).items).toEqual([item]);
  });

  defineCase('rejects an item above 400 KB with a plain error', async (store, partition) => {
    const item = createItem(createKey(partition), { data: randomBytes(450_000).toString('base64') });
    await expect(store.write(buildPut(item))).rejects.not.toHaveProperty('kind');
    expect(await store.get([item.key])).toEqual([undefined]);
  });

  defineCase('gets and removes any number of keys, across tables and in order', async (store, partition) => {
    const keys = Array.from({ length: 260 }, (_, index) =>
      createKey(partition, `k${index >> 1}`, index % 2 ? 'queues' : 'conversations'),
    );
    const items = await seedItems(
      store,
      keys.filter((_, index) => index % 3).map((key) => createItem(key)),
    );
    expect(await store.get(keys)).toEqual(keys.map((key) => items.find((item) => item.key === key)));
    await store.remove(keys.slice(0, -1));
    expect((await store.get(keys)).filter(Boolean)).toEqual(items.slice(-1));
    await store.remove([]);
    expect(await store.get([])).toEqual([]);
  });

  defineCase('writes only over the version that was read', async (store, partition) => {
    const key = createKey(partition);
    const [first, second] = [createItem(key), createItem(key)];
    await expect(store.write(buildPut(first, 'gone'))).rejects.toMatchObject(buildStoreError('conflict'));
    await store.write(buildPut(first));
    for (const stale of [null, 'stale']) {
      await expect(store.write(buildPut(second, stale))).rejects.toMatchObject(buildStoreError('conflict'));
      await expect(store.write({ kind: 'delete', key, expectedVersion: stale })).rejects.toMatchObject(
        buildStoreError('conflict'),
      );
    }
    await store.write(buildPut(second, first.version));
    expect(await store.get([key])).toEqual([second]);
    await store.write({ kind: 'delete', key, expectedVersion: second.version });
    await store.write({ kind: 'delete', key, expectedVersion: null });
    expect(await store.get([key])).toEqual([undefined]);
  });

  defineCase('applies all of a transaction or none', async (store, partition) => {
    const [checked, deleted] = await seedItems(store, [
      createItem(createKey(partition, 'a')),
      createItem(createKey(partition, 'b')),
    ]);
    const added = createItem(createKey(partition, 'c', 'conversations'));
    const keys = [checked.key, deleted.key, added.key];
    const buildChanges = (expectedVersion: string | null): Change[] => [
      buildPut(added),
      { kind: 'delete', key: deleted.key, expectedVersion: deleted.version },
      { kind: 'check', key: checked.key, expectedVersion },
    ];
    await expect(store.transact(buildChanges(null), randomUUID())).rejects.toMatchObject(buildStoreError('conflict'));
    expect(await store.get(keys)).toEqual([checked, deleted, undefined]);
    await store.transact(buildChanges(checked.version), randomUUID());
    expect(await store.get(keys)).toEqual([checked, undefined, added]);
  });

  defineCase('treats a repeated token as a no-op, and rejects it for other changes', async (store, partition) => {
    const [item, token] = [createItem(createKey(partition), { data: 'x'.repeat(5000) }), randomUUID()];
    await store.transact([buildPut(item)], token);
    await store.remove([item.key]);
    await store.transact([buildPut(item)], token);
    await expect(store.transact([buildPut(createItem(item.key))], token)).rejects.not.toHaveProperty('kind');
    expect(await store.get([item.key])).toEqual([undefined]);
  });

  defineCase('rejects a transaction that DynamoDB would reject', async (store, partition) => {
    const items = Array.from({ length: 101 }, (_, index) => createItem(createKey(partition, `k${index}`)));
    const duplicateKeyChanges: Change[] = [
      buildPut(items[0]),
      { kind: 'check', key: items[0].key, expectedVersion: null },
    ];
    for (const changes of [items.map((item) => buildPut(item)), duplicateKeyChanges]) {
      await expect(store.transact(changes, randomUUID())).rejects.not.toHaveProperty('kind');
    }
    await expect(store.transact([buildPut(items[0])], 't'.repeat(37))).rejects.not.toHaveProperty('kind');
    await expect(store.get([items[0].key, items[0].key])).rejects.not.toHaveProperty('kind');
    expect((await store.query('queues', partition, { limit: 1 })).items).toEqual([]);
  });

  defineCase("distinguishes the user's failed condition from the broker's", async (store, partition) => {
    const [first, second] = [createItem(createKey(partition, 'a')), createItem(createKey(partition, 'b'))];
    const transactWithUserPut = (item: Item, id: string) =>
      store.transact([buildPut(item)], randomUUID(), [buildUserPut(id)]);
    await transactWithUserPut(first, partition);
    await expect(transactWithUserPut(second, partition)).rejects.toMatchObject(buildStoreError('refused'));
    await expect(transactWithUserPut(first, partition)).rejects.toMatchObject(buildStoreError('conflict'));
    await expect(transactWithUserPut(first, `${partition}-2`)).rejects.toMatchObject(buildStoreError('conflict'));
    expect(await store.get([first.key, second.key])).toEqual([first, undefined]);
    expect([await getFixture().hasUserRow(partition), await getFixture().hasUserRow(`${partition}-2`)]).toEqual([
      true,
      false,
    ]);
  });

  defineCase('queries one partition in byte order, with inclusive bounds', async (store, partition) => {
    await seedItems(store, [
      ...['b', '~', 'a#2', 'B', 'a', 'a#10'].map((sort) => createItem(createKey(partition, sort))),
      createItem(createKey(`${partition}x`)),
    ]);
    const querySortKeys = async (range) =>
      (await store.query('queues', partition, { limit: 9, ...range })).items.map(({ key }) => key.sort);
    expect(await querySortKeys({})).toEqual(['B', 'a', 'a#10', 'a#2', 'b', '~']);
    expect(await querySortKeys({ from: 'a#2' })).toEqual(['a#2', 'b', '~']);
    expect(await querySortKeys({ from: '', to: 'a' })).toEqual(['B', 'a']);
    expect(await querySortKeys({ from: 'a#', to: 'b' })).toEqual(['a#10', 'a#2', 'b']);
    expect(await querySortKeys({ from: 'b', to: 'b' })).toEqual(['b']);
    await expect(querySortKeys({ from: 'b', to: 'a' })).rejects.not.toHaveProperty('kind');
    expect(await store.query('queues', partition, { limit: 2 })).toMatchObject({ items: { length: 2 }, hasMore: true });
    expect(await store.query('queues', partition, { from: 'c', to: 'd', limit: 2 })).toEqual({
      items: [],
      hasMore: false,
    });
  });

  defineCase('keeps an index sparse, and updates it with its items', async (store, partition) => {
    const [moved, dropped, removed] = await seedItems(store, [
      ...['a', 'b', 'c'].map((sort) =>
        createItem(createKey(partition, sort), { ready: { partition, sort, lockInfo: 'old' } }),
      ),
      createItem(createKey(partition, 'd'), { due: { partition, sort: 'd' } }),
    ]);
    await store.write(
      buildPut(createItem(moved.key, { ready: { partition, sort: 'z', lockInfo: 'new' } }), moved.version),
    );
    await store.write(buildPut(createItem(dropped.key), dropped.version));
    await store.remove([removed.key]);
    const queryHits = async (table, index) => (await store.queryIndex(table, index, partition, { limit: 9 })).items;
    expect(await queryHits('queues', 'ready')).toStrictEqual([
      { partition, sort: 'z', lockInfo: 'new', key: moved.key },
    ]);
    expect(await queryHits('queues', 'due')).toStrictEqual([{ partition, sort: 'd', key: createKey(partition, 'd') }]);
    expect(await queryHits('conversations', 'due')).toEqual([]);
  });

  defineCase('pages through an index whose sort keys repeat, even past a deleted item', async (store, partition) => {
    const getSortKey = (index: number) => String(Math.floor(index / 5));
    const items = Array.from({ length: 25 }, (_, index) =>
      createItem(createKey(`${partition}${index % 2}`, `k${index}`), { due: { partition, sort: getSortKey(index) } }),
    );
    await seedItems(store, items);
    const hits: IndexHit[] = [];
    for (let hasMore = true; hasMore;) {
      const page = await store.queryIndex('queues', 'due', partition, {
        from: '1',
        to: '3',
        limit: 4,
        after: hits.at(-1),
      });
      hits.push(...page.items);
      await store.remove(page.items.slice(-1).map(({ key }) => key));
      hasMore = page.hasMore;
    }
    expect(hits.map(({ sort }) => sort).join('')).toBe('111112222233333');
    expect(new Set(hits.map(({ key }) => key.sort)).size).toBe(15);
  });
}
