import { expect, test } from 'vitest';
import type { Batch } from '../../src/protocol/responses.ts';
import { getConversation, openFixture } from './open-fixture.ts';

/** Push targets that commit each batch, and record it as `<target> attempt <attempt>`. */
function createRecordingTargets() {
  const invocations: string[] = [];
  const entries = ['scheduled', 'starting', 'running'].map((target) => [
    target,
    ({ attempt }: Batch) => {
      invocations.push(`${target} attempt ${attempt}`);
      return {};
    },
  ]);
  return { functions: Object.fromEntries(entries), invocations };
}

test.each(['rows', 'data-directory'] as const)('stored activations resume from %s', async (source) => {
  const { functions, invocations } = createRecordingTargets();
  const { api, advanceTime } = await openFixture({ source, functions });
  // The schedule's window is held open for the retry, and the locks of the two other readers have not expired.
  await advanceTime(10);
  expect(invocations).toEqual(['scheduled attempt 2']);

  await advanceTime('2m');
  // A lock whose reader never started counts as no failure.
  expect(invocations.toSorted()).toEqual(['running attempt 2', 'scheduled attempt 2', 'starting attempt 1']);
  for (const name of ['scheduled', 'readerStarting', 'readerRunning']) {
    expect(await api.status('Client', name, 1)).toMatchObject({ status: 'processed' });
  }
});

test('reader slots, stalls and activation options are read', async () => {
  const { admin } = await openFixture();
  expect(await admin.queue('Running')).toMatchObject({ readers: 1 });
  expect(await admin.queue('Stalled')).toMatchObject({
    readers: 0,
    activation: { target: 'stalled', mode: 'pull', maxReaders: 3, max: 10, timeout: '1m' },
    stall: {
      attempts: 1,
      error: 'The target could not be invoked: This host has no handler named "stalled".',
      retryAt: '2100-01-01T00:02:01.000Z',
    },
  });
});

test('a paused queue delivers nothing until it is resumed', async () => {
  const { admin, receiveBatch } = await openFixture();
  const { target } = getConversation('pausedQueue');
  expect(await receiveBatch(target)).toBeUndefined();
  await admin.resume('Paused');
  expect(await receiveBatch(target)).toMatchObject({ messages: [{ body: '"first"' }] });
});
