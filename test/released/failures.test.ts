import { describe, expect, test } from 'vitest';
import { getConversation, openFixture } from './open-fixture.ts';
import { BLOB_BODY, TRACEPARENT } from './payloads.ts';
import { manifest } from './read-fixture.ts';

describe.each(['rows', 'data-directory'] as const)('format 1 %s', (source) => {
  test('a held lock excludes other readers, and commits exactly the messages that it delivered', async () => {
    const { api, receiveBatch, consumeMessages } = await openFixture({ source });
    const { target } = getConversation('heldLock');
    expect(await receiveBatch(target)).toBeUndefined();
    expect(await api.status('Client', 'heldLock', 3)).toMatchObject({ status: 'processing' });

    await api.commit('Server', { lock: manifest.locks.heldLock as string, state: '3' });
    expect(await api.getState('Server', target.group)).toMatchObject({ state: '3' });
    expect(await consumeMessages(target)).toMatchObject([{ sequence: 4, body: '"fourth"' }]);
  });

  test('a renewed lock is held until its stored expiry, which counts as a failure', async () => {
    const { api, jumpToTime, receiveBatch } = await openFixture({ source });
    const { target } = getConversation('renewedLock');
    await jumpToTime('2100-01-01T00:31:59Z');
    expect(await receiveBatch(target)).toBeUndefined();
    await jumpToTime('2100-01-01T00:32:05Z');
    const commit = api.commit('Server', { lock: manifest.locks.renewedLock as string });
    await expect(commit).rejects.toMatchObject({ code: 'lock_lost' });
    expect(await receiveBatch(target)).toMatchObject({ attempt: 2, messages: [{ body: '"first"' }] });
  });

  test('quarantined messages are listed, and a retry delivers them from any priority band', async () => {
    const { api, admin, receiveBatch, consumeMessages } = await openFixture({ source });
    const quarantined = getConversation('quarantined').target;
    const parked = getConversation('parked').target;
    expect(await api.conversation('Failing', quarantined.conversation)).toMatchObject({
      failure: { attempts: 2, error: 'Second failure.', quarantined: true, retryAt: '2100-01-01T00:17:00.000Z' },
    });
    const blocked = (await admin.blocked('Failing')).conversations.map(({ conversation }) => conversation);
    const backingOff = getConversation('backingOff').target;
    expect(blocked).toEqual(
      expect.arrayContaining([quarantined, parked, backingOff].map((endpoint) => endpoint.conversation)),
    );
    expect(await receiveBatch(quarantined)).toBeUndefined();

    await admin.retry('Failing', quarantined.conversation);
    expect(await receiveBatch(quarantined)).toMatchObject({ attempt: 3, messages: [{ body: '"first"' }] });
    await admin.retry('Failing', parked.conversation);
    expect(await consumeMessages(parked)).toMatchObject([{ body: '"first"' }, { body: '"second"' }]);
  });

  test('a backoff ends on time, and the messages of a crashed reader are delivered one at a time', async () => {
    const { advanceTime, receiveBatch } = await openFixture({ source });
    const { target } = getConversation('backingOff');
    expect(await receiveBatch(target)).toBeUndefined();
    await advanceTime(1);
    expect(await receiveBatch(target)).toMatchObject({ attempt: 2, messages: [{ body: '"first"' }] });
    expect(await receiveBatch(getConversation('crashedReader').target)).toMatchObject({
      messages: [{ body: '"first"' }],
    });
  });

  test('dead letters are listed and resent, unless they were erased or resent before', async () => {
    const { api, admin, consumeMessages } = await openFixture({ source });
    const { target } = getConversation('setAside');
    const { messages } = await admin.setAside('Server', { reason: 'unhandled' });
    const envelope = { from: 'Client', contract: 'Orders', setAsideAt: '2100-01-01T00:00:00.000Z' };
    expect(messages).toMatchObject([
      { ...envelope, conversation: target.conversation, sequence: 1, body: '"kept"' },
      { ...envelope, conversation: target.conversation, sequence: 4, body: BLOB_BODY },
    ]);
    expect(await api.status('Client', 'setAside', 2)).toMatchObject({ status: 'discarded', reason: 'unhandled' });

    const resend = (sequence: number) => admin.resend('Server', target.conversation, { sequence });
    await expect(resend(2)).rejects.toMatchObject({ code: 'unknown_message' });
    await expect(resend(3)).rejects.toMatchObject({ code: 'unknown_message' });
    await resend(1);
    await resend(4);
    expect(await consumeMessages(target)).toMatchObject([
      { sequence: 6, body: '"kept"', traceparent: TRACEPARENT },
      { sequence: 7, body: BLOB_BODY },
    ]);
  });

  test('a dead-lettered system message is resent', async () => {
    const { admin, consumeMessages } = await openFixture({ source });
    const [systemMessage] = (await admin.setAside('Client')).messages;
    await admin.resend('Client', 'setAsideNotice', { sequence: 0, id: systemMessage?.id });
    expect(await consumeMessages(getConversation('setAsideNotice').initiator)).toMatchObject([
      { type: 'parley.Error', body: '{"code":42,"description":"Out of stock."}' },
    ]);
  });
});

test('a segment whose blob is missing blocks only its own message, which can be skipped', async () => {
  const { admin, blobs, consumeMessages } = await openFixture();
  const { target } = getConversation('waiting');
  blobs.clear();
  expect((await consumeMessages(target)).map(({ sequence }) => sequence)).toEqual([1, 2]);
  await admin.skip(target.service, target.conversation);
  expect((await admin.inspect(target.service, target.conversation)).side).toMatchObject({ waiting: 0 });
});
