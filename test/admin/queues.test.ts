import { expect, test } from 'vitest';
import { collectPages } from '../../test-support/pagination.ts';
import { createRange } from '../../test-support/ranges.ts';
import {
  buildExactCount,
  buildLargeBody,
  buildSayMessages,
  createShopFixture,
} from '../../test-support/shop-fixture.ts';

test('counts the messages in ready, locked, long-locked and blocked groups', async () => {
  const { kit, api, admin, begin, failMessage, quarantine, receiveAndCommit } = await createShopFixture();
  await quarantine(await begin('poison', buildSayMessages(1, 2)), 'boom');
  await kit.advance('90s');
  await failMessage(await begin('failing', buildSayMessages(1)), 'later');
  await begin('ready', buildSayMessages(1, 2, 3, 4, 5, 6));
  await receiveAndCommit('stock', { group: 'ready', max: 1 });
  await begin('locked', buildSayMessages(1, 2, 3));
  await begin('held', buildSayMessages(1, 2, 3, 4));
  await api.receive('stock', { group: 'locked' });
  await api.renew('stock', { lock: (await api.receive('stock', { group: 'held' })).lock, lockFor: '1h' });
  await admin.pause('stock');

  const view = await admin.queue('stock');
  expect(view).toMatchObject({
    services: ['Stock'],
    paused: true,
    depth: buildExactCount(15),
    groups: buildExactCount(5),
    oldestSeconds: 90,
    locked: 2,
    quarantined: buildExactCount(1),
    backingOff: buildExactCount(1),
    setAside: buildExactCount(0),
  });
  const expected = ['ready ready 5', 'held locked 4', 'locked locked 3', 'poison blocked 2', 'failing blocked 1'];
  const formatGroup = ({ group, status, depth }) => `${group} ${status} ${depth.count}`;
  expect(view.deepest.map(formatGroup)).toEqual(expected);
  const paged = await collectPages('groups', (cursor) => admin.groups('stock', { cursor, limit: 1 }));
  expect(paged.map(formatGroup).sort()).toEqual(expected.toSorted());
  const queues = await collectPages('queues', (cursor) => admin.queues({ cursor, limit: 1 }));
  expect(queues).toEqual([expect.objectContaining({ queue: 'shop', depth: buildExactCount(0), locked: 0 }), view]);
});

test('a lock that was renewed for an hour still expires', async () => {
  const { kit, api, begin, receiveAndCommit } = await createShopFixture();
  await begin('held', buildSayMessages(1));
  await api.renew('stock', { lock: (await api.receive('stock', {})).lock, lockFor: '1h' });
  await kit.advance('61m');
  expect(await receiveAndCommit('stock')).toHaveLength(1);
});

test('counts a deep conversation exactly, without reading it', async () => {
  const { admin, begin, send, receiveAndCommit, calls } = await createShopFixture();
  await begin('deep', buildSayMessages(0));
  for (const index of createRange(60)) await send('Shop', 'deep', buildSayMessages(index, index));
  await receiveAndCommit('stock', { max: 4 });
  calls.reads = 0;
  expect((await admin.queue('stock')).depth).toEqual(buildExactCount(117));
  expect(calls.reads).toBeLessThan(40);
});

test('returns a lower bound for a deep queue, reads no more as the queue grows, and writes nothing', async () => {
  const { admin, transact, calls } = await createShopFixture();
  let groups = 0;
  async function measureAfterSending(transactionCount) {
    for (const _ of createRange(transactionCount)) {
      const begin = () => ({ begin: { to: 'Stock', targetGroup: `g${groups++}`, messages: buildSayMessages(1, 2) } });
      await transact('Shop', ...createRange(25).map(begin));
    }
    Object.assign(calls, { reads: 0, writes: 0 });
    const { depth } = await admin.queue('stock');
    // Sequentially, since concurrent calls share their reads.
    for (const view of ['groups', 'peek', 'why', 'blocked']) await admin[view]('stock');
    return { depth, ...calls };
  }
  const first = await measureAfterSending(24);
  expect(first).toMatchObject({ depth: { atLeast: true }, writes: 0 });
  expect(first.depth.count).toBeGreaterThan(400);
  expect(first.depth.count).toBeLessThanOrEqual(2 * groups);
  expect(await measureAfterSending(16)).toEqual(first);
});

test("shows a group's state and conversations, and lists a group with several blocked conversations once", async () => {
  const { api, admin, begin, failMessage } = await createShopFixture();
  const group = "é #1 'x'";
  await api.putState('stock', group, { state: '{"left":12345678901234567890}' });
  const handles = [
    await begin('a', buildSayMessages(1), { targetGroup: group }),
    await begin('b', buildSayMessages(1, 2), { targetGroup: group }),
  ];
  for (const handle of handles) await failMessage(handle, 'boom');
  expect(await api.receive('stock', {})).toBeUndefined();
  expect(await admin.group('stock', group)).toMatchObject({
    status: 'blocked',
    state: '{"left":12345678901234567890}',
    conversations: buildExactCount(2),
    waiting: [
      { conversation: handles[1], depth: 2, with: 'Shop', failure: { error: 'boom' } },
      { conversation: handles[0], depth: 1 },
    ],
  });
  expect(await collectPages('groups', (cursor) => admin.groups('stock', { cursor, limit: 1 }))).toMatchObject([
    { group },
  ]);
});

test.each([1, 3, 50])('peeks at each unread message once, in pages of %i, and consumes none', async (limit) => {
  const { api, admin, begin, send, receiveAndCommit, quarantine } = await createShopFixture();
  await begin('a', buildSayMessages('a0', 'a1', 'a2'), { targetGroup: 'ü' });
  for (const index of createRange(8)) await send('Shop', 'a', buildSayMessages(`a${index + 2}`));
  await receiveAndCommit('stock', { max: 1 });
  await begin('b', buildSayMessages('b1'), { targetGroup: 'ü', priority: 9 });
  await quarantine(await begin('c', buildSayMessages('c1', 'c2')), 'boom');
  await begin('d', buildSayMessages('d1', 'd2'));
  await api.receive('stock', { group: 'd' });

  const listed = await collectPages('messages', (cursor) => admin.peek('stock', { cursor, limit }));
  const expectedBodies = ['b1', ...createRange(10).map((index) => `a${index}`)];
  expect(listed.map(({ body, status }) => `${JSON.parse(body)} ${status}`).sort()).toEqual(
    [
      ...expectedBodies.map((body) => `${body} queued`),
      'c1 quarantined',
      'c2 queued',
      'd1 processing',
      'd2 queued',
    ].sort(),
  );
  const groupMessages = await collectPages('messages', (cursor) => admin.peek('stock', { group: 'ü', cursor, limit }));
  expect(groupMessages.map(({ body }) => JSON.parse(body))).toEqual(expectedBodies);
  expect((await receiveAndCommit('stock', { group: 'ü' })).map(({ id }) => id)).toEqual(
    groupMessages.map(({ id }) => id),
  );
});

test('limits a page by bytes, and keeps bodies exact', async () => {
  const { admin, begin } = await createShopFixture();
  const messages = [{ type: 'Say', body: '{"n": 1.10}' }, ...buildSayMessages(...createRange(25).map(buildLargeBody))];
  await begin('big', messages);
  expect((await admin.peek('stock')).messages.length).toBe(11);
  const listed = await collectPages('messages', (cursor) => admin.peek('stock', { cursor }));
  expect(listed.map(({ body }) => body)).toEqual(messages.map(({ body }) => body));
});

test('lists and retries the blocked conversations that match, and no others', async () => {
  const { admin, begin, failMessage, quarantine, receiveAndCommit } = await createShopFixture();
  for (const index of createRange(5))
    await quarantine(
      await begin(`q${index}`, buildSayMessages(`q${index}`), { targetGroup: 'one' }),
      index < 4 ? 'Timed out' : 'Bad',
    );
  await failMessage(await begin('f', buildSayMessages('f')), 'timed OUT again');
  await receiveAndCommit(
    'stock',
    { conversation: await begin('w', buildSayMessages('w')) },
    { count: 0, retryAfter: '1h' },
  );
  const countBlocked = async (filter) =>
    (await collectPages('conversations', (cursor) => admin.blocked('stock', { ...filter, cursor, limit: 2 }))).length;
  const filters = [
    {},
    { quarantined: true },
    { quarantined: false },
    { error: 'timed out' },
    { group: 'f' },
    { service: 'Shop' },
  ];
  expect(await Promise.all(filters.map(countBlocked))).toEqual([7, 5, 2, 4, 1, 0]);

  const first = await admin.retryAll('stock', { error: 'timed out', limit: 5 });
  const second = await admin.retryAll('stock', { error: 'timed out', limit: 5, cursor: first.cursor });
  expect([first.changed, second]).toEqual([3, { changed: 1 }]);
  const delivered = [];
  // Deferred and not committed, since a success would have the broker probe the other quarantined conversations.
  const deferDecision = { count: 0, retryAfter: '1h' };
  for (const _ of createRange(6))
    delivered.push(...(await receiveAndCommit('stock', { max: 1 }, deferDecision)).map(({ body }) => JSON.parse(body)));
  expect(delivered.sort()).toEqual(['f', 'q1', 'q2', 'q3']);
});

test('lists each processed and each dead-lettered message once in the activity feed', async () => {
  const { kit, admin, begin, failMessage, receiveAndCommit } = await createShopFixture({ stock: { retention: '1h' } });
  await begin('early', buildSayMessages('early'));
  await receiveAndCommit('stock');
  await kit.advance('1s');
  const start = await admin.activity('stock');
  const handle = await begin('a', buildSayMessages('bad', 'good'));
  await failMessage(handle, 'boom');
  await admin.skip('Stock', handle);
  await receiveAndCommit('stock');
  for (const index of createRange(4))
    await begin(`b${index}`, buildSayMessages(index)).then(() => receiveAndCommit('stock'));
  await kit.advance('3s');

  const listed = [];
  let page = { ...start, more: true };
  while (page.more) {
    page = await admin.activity('stock', { cursor: page.cursor, limit: 2 });
    listed.push(...page.messages.map(({ body, status }) => `${JSON.parse(body)} ${status}`));
  }
  expect(listed.sort()).toEqual([
    ...createRange(4).map((index) => `${index} processed`),
    'bad set_aside',
    'good processed',
  ]);
  await kit.advance('3s');
  expect((await admin.activity('stock', { cursor: page.cursor })).messages).toEqual([]);
});

test('rejects an unknown queue and an invalid cursor', async () => {
  const { admin } = await createShopFixture();
  await expect(admin.queue('stok')).rejects.toThrow('Did you mean "stock"?');
  const cursors = ['nonsense', Buffer.from('[99,"a","b","c"]').toString('base64url')];
  for (const method of ['groups', 'blocked', 'peek', 'activity', 'setAside', 'retryAll', 'eraseSetAside']) {
    for (const cursor of cursors)
      await expect(admin[method]('stock', { cursor })).rejects.toMatchObject({ code: 'invalid_request' });
  }
});
