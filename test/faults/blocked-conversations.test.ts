import { expect, test, vi } from 'vitest';
import { partitions } from '../../src/core/records/indexes.ts';
import { createRange } from '../../test-support/ranges.ts';
import { buildSayMessages, buildShopCatalog, createShopFixture } from '../../test-support/shop-fixture.ts';

const filterBlockedBand = (listKeys) => listKeys.filter((key) => key.startsWith('G#stock#one z#'));

test('a quarantined conversation moves to the blocked band, and is delivered in order after a retry', async () => {
  const { api, admin, begin, quarantine, receiveAndCommit, listKeys } = await createShopFixture();
  const blockedHandle = await begin('blocked', buildSayMessages(1, 2), { targetGroup: 'one' });
  await quarantine(blockedHandle, 'boom');
  await begin('fine', buildSayMessages('fine'), { targetGroup: 'one' });
  await receiveAndCommit('stock');
  expect(filterBlockedBand(await listKeys())).toHaveLength(1);

  await api.transact('Shop', { actions: [{ send: { conversation: 'blocked', messages: buildSayMessages(3) } }] });
  await admin.retry('Stock', blockedHandle);
  const batch = await api.receive('stock', { max: 10 });
  expect(batch.messages.map(({ body }) => body)).toEqual(['1', '2', '3']);
  expect(filterBlockedBand(await listKeys())).toEqual([]);
});

/** Retries a conversation in the blocked band, while a Query does not yet see the segment that was moved there. */
async function createMissedSegmentFixture(type: string) {
  const catalog = buildShopCatalog();
  catalog.contracts.Talk.Lasting = { sentBy: 'any', expiresAfter: '1h' };
  const fixture = await createShopFixture({ catalog });
  const { kit, admin, begin, quarantine, receiveAndCommit, listKeys } = fixture;
  const blockedHandle = await begin('blocked', [{ type, body: '1' }], { targetGroup: 'one' });
  await quarantine(blockedHandle, 'boom');
  await begin('fine', buildSayMessages('fine'), { targetGroup: 'one' });
  await receiveAndCommit('stock');

  const { query } = kit.ports.store;
  const queries = vi
    .spyOn(kit.ports.store, 'query')
    .mockImplementation(async (table, partition, range) =>
      range.from.startsWith('z#') ? { items: [], hasMore: false } : query(table, partition, range),
    );
  await admin.retry('Stock', blockedHandle);
  queries.mockRestore();
  expect(filterBlockedBand(await listKeys())).toHaveLength(1);
  expect(await receiveAndCommit('stock')).toEqual([]);
  return fixture;
}

test.each(['Say', 'Lasting'])('a %s message that a retry missed in the blocked band is recovered', async (type) => {
  const { kit, send, receiveAndCommit, listKeys } = await createMissedSegmentFixture(type);
  await send('Shop', 'blocked', buildSayMessages(2));
  await kit.advance('2m');
  await kit.broker.runSweep();
  expect((await receiveAndCommit('stock')).map(({ body }) => body)).toEqual(['1', '2']);
  expect(filterBlockedBand(await listKeys())).toEqual([]);
});

test('a conversation too deep to move to the blocked band is queried once, and not by every receive', async () => {
  const { kit, api, begin, quarantine, receiveAndCommit, listKeys } = await createShopFixture();
  const blockedHandle = await begin('blocked', buildSayMessages(0), { targetGroup: 'one' });
  for (const index of createRange(8)) {
    await api.transact('Shop', { actions: [{ send: { conversation: 'blocked', messages: buildSayMessages(index) } }] });
  }
  await quarantine(blockedHandle, 'boom');
  await begin('fine', buildSayMessages('first'), { targetGroup: 'one' });
  await receiveAndCommit('stock');

  const queries = vi.spyOn(kit.ports.store, 'query');
  await api.transact('Shop', { actions: [{ send: { conversation: 'fine', messages: buildSayMessages('second') } }] });
  await receiveAndCommit('stock');
  const blockedQueries = queries.mock.calls.filter(([, , { to }]) => to.includes(blockedHandle.slice(1)));
  expect(queries).toHaveBeenCalled();
  expect(blockedQueries).toEqual([]);
  expect(filterBlockedBand(await listKeys())).toEqual([]);
});

test('a long lock is removed from the ready index when it is acquired, and still expires', async () => {
  const { kit, api, begin } = await createShopFixture();
  const listReadyEntries = async () => {
    const queryShard = (shard) =>
      kit.ports.store.queryIndex('queues', 'ready', partitions.ready('stock', shard), { limit: 9 });
    return (await Promise.all([0, 1, 2, 3].map(queryShard))).flatMap(({ items }) => items);
  };
  await begin('slow', buildSayMessages(1), { targetGroup: 'one' });
  expect(await listReadyEntries()).toHaveLength(1);
  await api.receive('stock', { lockFor: '1h' });
  expect(await listReadyEntries()).toEqual([]);

  await kit.advance('59m');
  expect(await api.receive('stock', {})).toBeUndefined();
  await kit.advance('2m');
  expect(await api.receive('stock', {})).toMatchObject({ attempt: 2, messages: [{ body: '1' }] });
});
