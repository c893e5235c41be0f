import { expect, test } from 'vitest';
import { buildLargeBody, buildSayMessages, createShopFixture } from '../../test-support/shop-fixture.ts';

test('resends once, on the same conversation, and the first copy stays discarded', async () => {
  const { kit, api, admin, begin, receiveAndCommit, failMessage, blobs } = await createShopFixture();
  const handle = await begin('order', [
    { type: 'Ask', body: JSON.stringify(buildLargeBody('a')) },
    ...buildSayMessages('next'),
  ]);
  await failMessage(handle, 'boom');
  await admin.skip('Stock', handle);
  const outcomes = await Promise.allSettled([1, 2].map(() => admin.resend('Stock', handle, { sequence: 1 })));
  expect(outcomes.flatMap((outcome) => outcome.value ?? [])).toEqual([
    { service: 'Shop', conversation: 'order', sequence: 3 },
  ]);
  expect(outcomes.flatMap((outcome) => outcome.reason?.message ?? [])).toEqual([
    expect.stringContaining('was resent already'),
  ]);

  const replyAction = { send: { conversation: handle, messages: [{ type: 'Answer', body: '1' }] } };
  expect(await receiveAndCommit('stock', {}, { actions: [replyAction] })).toMatchObject([
    { sequence: 2 },
    { sequence: 3, body: JSON.stringify(buildLargeBody('a')) },
  ]);
  expect(await receiveAndCommit('shop')).toMatchObject([
    { type: 'parley.Undelivered' },
    { type: 'Answer', replyTo: 3 },
  ]);
  await kit.advance('1h');
  expect(await api.status('Shop', 'order', 1)).toEqual({ status: 'discarded', reason: 'skipped' });
  expect(await api.status('Shop', 'order', 3)).toEqual({ status: 'processed' });
  expect((await admin.setAside('stock')).messages).toEqual([]);
  expect((await admin.history('Shop', 'order')).messages).toMatchObject([
    { sequence: 1, cleared: 'resent', body: 'null' },
  ]);
  expect(blobs.size).toBe(0);
});

test('resends a reply with the same replyTo', async () => {
  const { admin, begin, receiveAndCommit } = await createShopFixture();
  const handle = await begin('order', [{ type: 'Ask', body: '1' }]);
  await receiveAndCommit(
    'stock',
    {},
    { actions: [{ send: { conversation: handle, messages: [{ type: 'Answer', body: '2' }] } }] },
  );
  await receiveAndCommit('shop', {}, { count: 0, error: 'boom' });
  await admin.skip('Shop', 'order');
  await admin.resend('Shop', 'order', { sequence: 1 });
  expect(await receiveAndCommit('shop')).toMatchObject([{ type: 'Answer', sequence: 2, replyTo: 1, body: '2' }]);
});

test('resends into the same group long after the conversation has closed', async () => {
  const { kit, api, admin, begin, receiveAndCommit } = await createShopFixture();
  const handle = await begin('order', buildSayMessages('lost'), { end: true, targetGroup: 'concert' });
  await admin.end('Stock', handle);
  await kit.advance('40d');
  expect((await admin.inspect('Stock', handle)).side.status).toBe('closed');
  const sent = await admin.resend('Stock', handle, { sequence: 1 });
  expect(await receiveAndCommit('stock', { group: 'concert' })).toMatchObject([
    { from: 'Shop', body: '"lost"' },
    { type: 'parley.End' },
  ]);
  expect(await api.status(sent.service, sent.conversation, sent.sequence)).toEqual({ status: 'processed' });
  expect((await admin.setAside('stock')).messages).toEqual([]);
});

test("does not resend a target's message on an ended conversation, and keeps the dead letter", async () => {
  const { admin, begin, send } = await createShopFixture();
  await send('Stock', await begin('order', []), buildSayMessages('late'));
  await admin.end('Shop', 'order');
  await expect(admin.resend('Shop', 'order', { sequence: 1 })).rejects.toMatchObject({ code: 'conversation_ended' });
  await expect(admin.resend('Shop', 'order', { sequence: 2 })).rejects.toMatchObject({ code: 'unknown_message' });
  expect((await admin.setAside('shop')).messages).toMatchObject([{ body: '"late"' }]);
});

test('resends a system message that had no handler', async () => {
  const { kit, api, admin, transact, begin, receiveAndCommit } = await createShopFixture();
  await begin('order', []);
  await transact('Shop', { timer: { conversation: 'order', name: 'nag', after: '1s' } });
  await kit.advance('2s');
  const { lock, messages } = await api.receive('shop', {});
  await api.commit('shop', { lock, unhandled: [messages[0].id] });
  await expect(admin.resend('Shop', 'order', { sequence: 0 })).rejects.toThrow('give its id');
  await admin.resend('Shop', 'order', { sequence: 0, id: messages[0].id });
  expect(await receiveAndCommit('shop')).toMatchObject([{ type: 'parley.Timer', body: '{"name":"nag"}' }]);
});
