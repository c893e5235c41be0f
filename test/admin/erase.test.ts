import { expect, onTestFinished, test } from 'vitest';
import { HostNetwork } from '../../test-support/network.ts';
import { collectPages } from '../../test-support/pagination.ts';
import { createRange } from '../../test-support/ranges.ts';
import {
  buildExactCount,
  buildLargeBody,
  buildSayMessages,
  createShopFixture,
} from '../../test-support/shop-fixture.ts';

async function eraseUntilDone(admin, service, conversation, request) {
  while (!(await admin.erase(service, conversation, request)).done);
}

test('an erased message keeps its status until its conversation is deleted, and leaves no record after that', async () => {
  const { kit, api, admin, begin, receiveAndCommit, listKeys, blobs } = await createShopFixture();
  const handle = await begin('order', [{ type: 'Brief', body: JSON.stringify(buildLargeBody('secret')) }]);
  await kit.advance('2m');
  await receiveAndCommit('shop');
  await admin.eraseMessage('Stock', handle, { sequence: 1 });
  expect((await admin.queue('stock')).setAside).toEqual(buildExactCount(0));
  await kit.advance('100d');
  expect(blobs.size).toBe(0);
  expect(await api.status('Shop', 'order', 1)).toEqual({ status: 'expired', reason: 'expired' });

  await admin.end('Shop', 'order');
  await admin.end('Stock', handle);
  await kit.advance('29d');
  expect(await api.status('Shop', 'order', 1)).toEqual({ status: 'expired', reason: 'expired' });
  await kit.advance('2d');
  expect(await listKeys()).toEqual([]);
});

test('erases the dead letters that match, a page at a time', async () => {
  const { kit, api, admin, begin } = await createShopFixture();
  await admin.end('Stock', await begin('old', buildSayMessages(...createRange(45)), { end: true }));
  await begin('brief', [{ type: 'Brief', body: '0' }]);
  await kit.advance('1h');
  const before = new Date(kit.now()).toISOString();
  await admin.end('Stock', await begin('new', buildSayMessages('new'), { end: true }));

  const first = await admin.eraseSetAside('stock', { reason: 'discarded', before, limit: 30 });
  const second = await admin.eraseSetAside('stock', { reason: 'discarded', before, cursor: first.cursor });
  expect([first.changed, second]).toEqual([30, { changed: 15 }]);
  const remaining = await collectPages('messages', (cursor) => admin.setAside('stock', { cursor, limit: 1 }));
  expect(remaining.map(({ body }) => body)).toEqual(['0', '"new"']);
  expect(await api.status('Shop', 'old', 45)).toMatchObject({ status: 'discarded' });
});

test('erases an open conversation only by force, with every record and blob, and no other', async () => {
  const { kit, api, admin, transact, begin, send, receiveAndCommit, failMessage, listKeys, blobs } =
    await createShopFixture({ stock: { retention: '1y' } });
  const handle = await begin('order', buildSayMessages(buildLargeBody('kept')));
  await receiveAndCommit('stock');
  await send('Shop', 'order', buildSayMessages(buildLargeBody('skipped')));
  await failMessage(handle, 'boom');
  await admin.skip('Stock', handle);
  for (const index of createRange(130)) await send('Shop', 'order', buildSayMessages(index));
  await transact('Shop', { timer: { conversation: 'order', after: '1y' } });
  await begin('other', buildSayMessages('stays'), { targetGroup: 'order' });
  const { lock } = await api.receive('stock', { conversation: handle });

  await expect(admin.erase('Shop', 'order')).rejects.toMatchObject({ code: 'conversation_open' });
  await eraseUntilDone(admin, 'Shop', 'order', { force: true });
  await expect(api.commit('stock', { lock })).rejects.toMatchObject({ code: 'lock_lost' });
  await expect(api.status('Shop', 'order', 2)).rejects.toMatchObject({ code: 'unknown_conversation' });
  await expect(admin.erase('Shop', 'order')).rejects.toMatchObject({ code: 'unknown_conversation' });
  expect(await receiveAndCommit('shop')).toEqual([]);
  expect(await receiveAndCommit('stock')).toMatchObject([{ body: '"stays"' }]);

  await eraseUntilDone(admin, 'Shop', 'other', { force: true });
  await kit.advance('1h');
  expect([await listKeys(), blobs.size]).toEqual([[], 0]);
  await begin('order', buildSayMessages('afresh'));
  expect(await receiveAndCommit('stock')).toMatchObject([{ sequence: 1, body: '"afresh"' }]);
});

test('a partial erasure reports no false status, and can be resumed', async () => {
  const { api, admin, begin, send, kit, listKeys } = await createShopFixture();
  const handle = await begin('order', buildSayMessages(...createRange(700)), { end: false });
  await send('Shop', 'order', buildSayMessages(...createRange(700)));
  await admin.end('Stock', handle);
  await kit.settle();
  expect((await admin.erase('Shop', 'order', { force: true })).done).toBe(false);
  await expect(api.status('Shop', 'order', 1)).rejects.toMatchObject({ code: 'unknown_conversation' });
  await eraseUntilDone(admin, 'Stock', handle, {});
  await kit.advance('1h');
  expect(await listKeys()).toEqual([]);
});

test('erases a closed conversation, and one that is retained only by its dead letter', async () => {
  const { kit, admin, begin, listKeys } = await createShopFixture();
  const handles = [
    await begin('a', buildSayMessages(1), { end: true }),
    await begin('b', buildSayMessages(1), { end: true }),
  ];
  for (const handle of handles) await admin.end('Stock', handle);
  await eraseUntilDone(admin, 'Shop', 'a');
  await kit.advance('31d');
  expect((await admin.setAside('stock')).messages).toMatchObject([{ conversation: handles[1] }]);
  expect(await admin.erase('Stock', handles[1])).toEqual({ records: 3, done: true });
  expect(await listKeys()).toEqual([]);
});

test('inspects and erases conversations that were moved to the blocked band', async () => {
  const { kit, admin, begin, quarantine, receiveAndCommit, listKeys } = await createShopFixture();
  for (const index of createRange(20))
    await quarantine(await begin(`c${index}`, buildSayMessages(index, 'behind'), { targetGroup: 'one' }), 'boom');
  await begin('c21', buildSayMessages('fine'), { targetGroup: 'one' });
  await receiveAndCommit('stock');
  expect((await listKeys()).filter((key) => key.startsWith('G#stock#one z#')).length).toBeGreaterThan(16);

  expect(await admin.queue('stock')).toMatchObject({ depth: buildExactCount(40), quarantined: buildExactCount(20) });
  expect(await collectPages('messages', (cursor) => admin.peek('stock', { cursor, limit: 7 }))).toHaveLength(40);
  for (const index of createRange(20)) {
    expect((await admin.inspect('Shop', `c${index}`)).far.blocking.body).toBe(`${index}`);
    expect((await admin.history('Shop', `c${index}`)).messages).toHaveLength(2);
  }
  for (const index of createRange(21)) await eraseUntilDone(admin, 'Shop', `c${index}`, { force: true });
  await kit.advance('1h');
  expect(await listKeys()).toEqual([]);
});

test('does not resend or erase on behalf of a service on another broker', async () => {
  const network = new HostNetwork();
  onTestFinished(network.close);
  const [east, west] = [await network.start('east'), await network.start('west')];
  await east.admin.applyCatalog({
    services: { Shop: {} },
    peers: { west: { url: west.url } },
    routes: { Stock: ['west'] },
  });
  await west.admin.applyCatalog({
    services: { Stock: { contracts: ['DEFAULT'] } },
    peers: { east: { url: east.url } },
    routes: { Shop: ['east'] },
  });
  const begin = { to: 'Stock', contract: 'DEFAULT', messages: [{ body: '1' }], end: true };
  await east.api.transact('Shop', { actions: [{ begin }] });
  await network.advanceTime('10s');
  const [{ conversation }] = (await west.admin.peek('Stock')).messages;
  await west.admin.end('Stock', conversation);
  await network.advanceTime('10s');

  await expect(west.admin.resend('Stock', conversation, { sequence: 1 })).rejects.toThrow('on another broker');
  expect(await west.admin.erase('Stock', conversation)).toEqual({ records: 1, done: true });
  expect((await west.admin.setAside('Stock')).messages).toEqual([]);
  expect((await west.admin.inspect('Stock', conversation)).side.status).toBe('closed');
  await network.advanceTime('31d');
  await expect(west.admin.inspect('Stock', conversation)).rejects.toMatchObject({ code: 'unknown_conversation' });
});
