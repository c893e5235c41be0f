import { expect, test } from 'vitest';
import { collectPages } from '../../test-support/pagination.ts';
import { createRange } from '../../test-support/ranges.ts';
import {
  buildExactCount,
  buildLargeBody,
  buildSayMessages,
  createShopFixture,
} from '../../test-support/shop-fixture.ts';

const formatMessage = ({ from, type, sequence, status, reason }) => `${from} ${type} ${sequence} ${reason ?? status}`;

test('shows both sides, with timers and the blocking message', async () => {
  const { admin, transact, begin, receiveAndCommit, quarantine } = await createShopFixture();
  const handle = await begin('order', buildSayMessages('fine', buildLargeBody('bad'), 'behind'));
  await receiveAndCommit('stock', { max: 1 });
  await quarantine(handle, 'boom');
  await transact('Shop', { timer: { conversation: 'order', name: 'nag', after: '1h' } });

  const { side, far } = await admin.inspect('Shop', 'order');
  expect(side).toMatchObject({
    status: 'open',
    sent: 3,
    waiting: 0,
    timers: [{ name: 'nag', at: '2020-01-01T01:00:00.000Z' }],
  });
  expect(far).toMatchObject({
    read: 1,
    waiting: 2,
    failure: { attempts: 2, error: 'boom', quarantined: true },
    blocking: { sequence: 2, body: JSON.stringify(buildLargeBody('bad')) },
  });
  expect(await admin.inspect('Stock', handle)).toEqual({ side: far, far: side });
});

test.each([1, 2, 100])('lists a history in chronological order, in pages of %i', async (limit) => {
  const { kit, admin, begin, send, receiveAndCommit, failMessage } = await createShopFixture({
    stock: { retention: '1d' },
  });
  const handle = await begin('order', [{ type: 'Ask', body: '1' }]);
  await receiveAndCommit(
    'stock',
    {},
    { actions: [{ send: { conversation: handle, messages: [{ type: 'Answer', body: '2' }] } }] },
  );
  await kit.advance('1s');
  await send('Shop', 'order', buildSayMessages('bad', 'good'));
  await failMessage(handle, 'boom');
  await kit.advance('0.5s');
  await admin.skip('Stock', handle);
  await receiveAndCommit('stock');
  await kit.advance('1s');
  await send('Shop', 'order', [
    ...buildSayMessages('waits'),
    { type: 'Brief', body: '0' },
    ...buildSayMessages('waits too'),
  ]);
  await kit.advance('2m');

  expect(
    (await collectPages('messages', (cursor) => admin.history('Stock', handle, { cursor, limit }))).map(formatMessage),
  ).toEqual([
    'Shop Ask 1 processed',
    'Stock Answer 1 queued',
    'Shop Say 2 skipped',
    'Shop Say 3 processed',
    'Stock parley.Undelivered 0 queued',
    'Shop Say 4 queued',
    'Shop Brief 5 expired',
    'Shop Say 6 queued',
    'Stock parley.Undelivered 0 queued',
  ]);
  expect((await admin.queue('stock')).depth).toEqual(buildExactCount(2));
});

test('can start a long history near its end', async () => {
  const { admin, begin, receiveAndCommit } = await createShopFixture({ stock: { retention: '1d' } });
  await begin('long', buildSayMessages(...createRange(500)));
  await receiveAndCommit('stock', { max: 497 });
  const { messages, cursor } = await admin.history('Shop', 'long', { recent: true, limit: 12 });
  expect([messages.map(({ sequence }) => sequence), cursor]).toEqual([[495, 496, 497, 498, 499, 500], undefined]);
});

test('skips only the message with the given id', async () => {
  const { admin, begin, receiveAndCommit, failMessage } = await createShopFixture();
  const handle = await begin('order', buildSayMessages(1, 2));
  await failMessage(handle, 'boom');
  const { id } = (await admin.inspect('Stock', handle)).side.blocking;
  await admin.retry('Stock', handle);
  await receiveAndCommit('stock', { max: 1 });
  await failMessage(handle, 'boom');
  await expect(admin.skip('Stock', handle, { id })).rejects.toMatchObject({ code: 'not_blocked' });
  expect((await admin.setAside('stock')).messages).toEqual([]);
});

test('ends a side, and notifies the other', async () => {
  const { admin, begin, receiveAndCommit } = await createShopFixture();
  await admin.end('Stock', await begin('order', buildSayMessages(1)), {
    error: { code: 'gone', description: 'No more.' },
  });
  expect((await receiveAndCommit('shop')).map(({ type }) => type)).toEqual(['parley.Undelivered', 'parley.Error']);
});

test("unlocks a group, rejects its reader's commit and counts no failure", async () => {
  const { api, admin, begin } = await createShopFixture();
  await begin('order', buildSayMessages(1));
  const { lock } = await api.receive('stock', { lockFor: '1h' });
  expect(await admin.unlock('stock', 'order')).toEqual({ unlocked: true });
  expect(await admin.unlock('stock', 'order')).toEqual({ unlocked: false });
  await expect(api.commit('stock', { lock })).rejects.toMatchObject({ code: 'lock_lost' });
  expect(await api.receive('stock', {})).toMatchObject({ attempt: 1, messages: [{ sequence: 1 }] });
});
