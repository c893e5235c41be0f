import { describe, expect, test } from 'vitest';
import { getConversation, openFixture } from './open-fixture.ts';
import { listStoredRecords } from './read-fixture.ts';

describe.each(['rows', 'data-directory'] as const)('format 1 %s', (source) => {
  test('the sweep completes a move, an end, a skip and a state deletion that a crash interrupted', async () => {
    const { api, admin, jumpToTime, consumeMessages } = await openFixture({ source });
    await jumpToTime('2100-01-01T00:03:00Z');

    expect(await api.receive('Grouped', { group: 'move-destination', max: 10 })).toMatchObject({
      messages: [{ body: '"first"' }, { body: '"second"' }],
    });
    const systemMessages = await consumeMessages(getConversation('interruptedEnd').initiator);
    expect(systemMessages.map(({ type, body }) => [type, JSON.parse(body)])).toMatchObject([
      ['parley.Undelivered', { about: 1, reason: 'discarded', body: 'first' }],
      ['parley.Undelivered', { about: 2, reason: 'discarded', body: 'second' }],
      ['parley.Error', { code: 'cancelled', description: 'The order was cancelled.' }],
    ]);
    expect((await admin.setAside('Failing')).messages).toMatchObject([{ reason: 'skipped', body: '"first"' }]);
    expect(await consumeMessages(getConversation('interruptedSkip').target)).toMatchObject([{ body: '"second"' }]);
    const { group } = getConversation('interruptedLeave').initiator;
    expect(await api.getState('Client', group)).toMatchObject({ state: 'null' });
  });

  test('an interrupted erase delivers nothing, and completes when it is repeated', async () => {
    const { api, admin, receiveBatch } = await openFixture({ source });
    expect(await receiveBatch(getConversation('interruptedErase').target)).toBeUndefined();
    expect(await admin.erase('Client', 'interruptedErase')).toMatchObject({ done: true });
    await expect(api.conversation('Client', 'interruptedErase')).rejects.toMatchObject({
      code: 'unknown_conversation',
    });
  });
});

test('orphaned blobs are deleted, and retained blobs only when their retention ends', async () => {
  const { admin, jumpToTime, blobs, api } = await openFixture();
  const listBlobIds = (...kinds: string[]) =>
    listStoredRecords().flatMap(
      ({ currentKind, data }) => (kinds.includes(currentKind) && JSON.parse(data).blob) || [],
    );
  expect(blobs.size).toBe(5);

  await jumpToTime('2100-01-02T23:59:59Z');
  expect(new Set(blobs.keys())).toEqual(new Set(listBlobIds('segment', 'deadLetter', 'retained')));
  await jumpToTime('2100-01-03T00:00:00Z');
  await jumpToTime('2100-01-03T00:01:00Z');
  expect((await admin.history('Client', 'closedRetained')).messages).toEqual([]);
  expect(listBlobIds('retained').map((id) => blobs.has(id))).toEqual([false]);
  expect(await api.status('Client', 'closedRetained', 2)).toMatchObject({ status: 'processed' });
});
