import { describe, expect, test } from 'vitest';
import { buildMessages, END_MESSAGE } from '../../test-support/builders.ts';
import { createRange } from '../../test-support/ranges.ts';
import { listRecordKeys } from '../../test-support/test-kit.ts';
import { interceptWrites, trackBlobs } from '../../test-support/wrap-ports.ts';
import { createFaultFixture } from './fixture.ts';

test('leaves no endpoint or group behind senders that begin, send and end, and never read', async () => {
  const { context, kit, advanceWithSweeps } = await createFaultFixture();
  const { shop, stock } = await context.createServicePair();
  await stock.activate('push', { maxReaders: 2 });
  const fireAndForget = { begin: { to: stock.name, messages: buildMessages({ skipReply: true }), end: true } };
  async function listKeysAfterRounds(rounds: number): Promise<string[]> {
    for (const round of createRange(rounds)) {
      const conversation = `c${context.now()}-${round}`;
      const explicitEndActions = [
        { begin: { ...fireAndForget.begin, conversation, end: false } },
        shop.getEndpoint(conversation).buildEndAction(),
      ];
      await shop.transact([...Array(19).fill(fireAndForget), ...explicitEndActions], { idempotencyKey: conversation });
    }
    await advanceWithSweeps(2);
    await context.advanceTime('31d');
    return listRecordKeys(kit);
  }

  // Only the broker's own records remain, and their number is constant.
  const keysAfterOneRound = await listKeysAfterRounds(1);
  expect(keysAfterOneRound.filter((key) => /^[EG]#/.test(key))).toEqual([]);
  expect((await listKeysAfterRounds(15)).length).toBeLessThanOrEqual(keysAfterOneRound.length + 1);
});

test('a conversation that waits for years, with a timer set, is not written meanwhile', async () => {
  const written = [];
  const { context, advanceWithSweeps } = await createFaultFixture((ports) =>
    interceptWrites(ports, (changes, apply) => {
      written.push(...changes.map(({ key }) => key.partition));
      return apply();
    }),
  );
  const { shop, stock, initiator } = await context.openConversation();
  await initiator.setTimer({ after: '11y' });
  await initiator.send(buildMessages('unread'));
  await advanceWithSweeps(2);

  written.length = 0;
  for (const _ of createRange(10)) {
    await context.advanceTime('1y');
    await advanceWithSweeps(2);
  }
  expect(written.filter((key) => key.includes(shop.name) || key.includes(stock.name))).toEqual([]);
});

describe('a large body', () => {
  const largeMessages = buildMessages('x'.repeat(1_000_000));

  /**
   * `watch.stored` holds the ids of existing blobs. While `watch.crashAfterUpload` is set, every write after an upload
   * fails.
   */
  async function createBlobFixture() {
    const watch = { stored: new Set(), crashAfterUpload: false };
    const fixture = await createFaultFixture((ports) => ({
      ...interceptWrites(ports, (_, apply) =>
        watch.crashAfterUpload && watch.stored.size ? Promise.reject(new Error('crashed')) : apply(),
      ),
      blobs: trackBlobs(ports.blobs, watch.stored),
    }));
    return { ...fixture, watch };
  }

  test('is kept while it is unread, and then deleted', async () => {
    const { context, watch, advanceWithSweeps } = await createBlobFixture();
    const { stock, initiator } = await context.openConversation();
    await initiator.send(largeMessages);
    await context.advanceTime('5y');
    await advanceWithSweeps(2);
    expect(watch.stored.size).toBe(1);

    await stock.expectMessages({ sequence: 2 });
    await context.advanceTime('1h');
    expect(watch.stored.size).toBe(0);
  });

  test("is kept for its queue's retention after it is read", async () => {
    const { context, watch } = await createBlobFixture();
    const { stock, initiator } = await context.openConversation({ queue: { retention: '7d' } });
    await initiator.send(largeMessages);
    await stock.receiveAndCommit(1);
    await context.advanceTime('6d23h');
    expect(watch.stored.size).toBe(1);
    await context.advanceTime('2h');
    expect(watch.stored.size).toBe(0);
  });

  test('is deleted when its sender crashed between the upload and the send', async () => {
    const { context, watch } = await createBlobFixture();
    const { stock, initiator } = await context.openConversation();
    watch.crashAfterUpload = true;
    await expect(initiator.send(largeMessages)).rejects.toThrow();
    watch.crashAfterUpload = false;
    expect(watch.stored.size).toBe(1);

    await context.advanceTime('1h');
    expect(watch.stored.size).toBe(0);
    await stock.expectNoMessages();
  });

  test('is kept only for its dead letter once it is discarded and its parley.Undelivered is read', async () => {
    const { context, watch } = await createBlobFixture();
    const { shop, initiator, target } = await context.openConversation();
    await initiator.send(largeMessages);
    await target.end();
    await shop.expectMessages({ type: 'parley.Undelivered' }, END_MESSAGE);
    await context.advanceTime('1h');
    expect(watch.stored.size).toBe(1);
  });
});
