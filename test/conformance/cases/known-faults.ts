import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import {
  buildMessages,
  buildTypedMessage,
  buildUndeliveredMessage,
  END_MESSAGE,
} from '../../../test-support/builders.ts';
import type { TestContext } from '../../../test-support/driver/test-context.ts';
import { createRange } from '../../../test-support/ranges.ts';
import { NAMED_GROUPS } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

// Kinds of bug that comparable brokers have shipped. Those that need fault injection or access to the tables are tested
// in test/faults.

/**
 * Waits for `getCount` to reach each of `counts` in turn. Each wait has the whole timeout, so a long chain of
 * invocations fails only if it stalls, and not because a polling peer adds a second to each one.
 */
async function waitForProgress(context: TestContext, getCount: () => Promise<number>, counts: number[]): Promise<void> {
  if (context.usesFakeClock) return;
  for (const count of counts)
    await context.waitUntil(async () => expect(await getCount()).toBeGreaterThanOrEqual(count));
}

export default (it: CaseRegistrar) => {
  it('lets two activated services reply to each other 40 times', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const observer = await context.createService('initiator', context.createUniqueName('Observer'), {
      contracts: ['DEFAULT'],
    });
    await shop.activate('push');
    await stock.activate('push');
    const initiator = await shop.begin(stock, {
      messages: buildMessages({ remainingHops: 81, observer: observer.name }),
    });
    await context.advanceTime(1);
    await waitForProgress(context, async () => (await initiator.getView()).sent, [14, 28]);
    await observer.expectMessages({ from: shop.name, body: { handled: 41 } }, END_MESSAGE);
  });

  it('lets an activated service reset its timer 40 times', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    await stock.activate('push');
    await shop.begin(stock, { targetGroup: 'g', messages: buildMessages({ remainingTimers: 40 }) });
    await waitForProgress(context, async () => JSON.parse(await stock.getState('g'))?.handled ?? 0, [14, 28]);
    expect((await shop.receiveWithin(60)).bodies).toEqual([{ handled: 41, remainingTimers: 0 }]);
  });

  it('runs the handler again when a warm reader receives the message that it failed', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await stock.activate('push');
    await shop.begin(stock, { messages: buildMessages({ failUntil: 2 }) });
    expect((await shop.receiveWithin(5)).bodies).toMatchObject([{ attempt: 2, handled: 1 }]);
  });

  it('processes 100 conversations, in its group and outside it, while one keeps failing', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    const failingEndpoint = await shop.begin(stock, {
      targetGroup: 'g',
      priority: 10,
      messages: buildMessages({ failUntil: 1000 }),
    });
    await stock.activate('push');
    const begin = (n) => ({
      begin: { to: stock.name, group: 'till', targetGroup: n % 2 ? 'g' : `h${n}`, messages: buildMessages({ n }) },
    });
    for (const start of [0, 25, 50, 75]) await shop.transact(createRange(25).map((n) => begin(start + n)));

    // A fake clock does not advance here, so none of these messages can have waited for a backoff.
    await context.advanceTime(0);
    const replies = await shop.receiveBodies(100);
    expect(replies.map(({ echo }) => echo.n).sort((a, b) => a - b)).toEqual(createRange(100));
    expect((await failingEndpoint.getStatus(1)).status).not.toBe('processed');
  });

  it('applies nothing twice when the lock expires in the middle of a batch', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1, 2, 3) });
    const commitEcho = (locked, count) =>
      locked.commit({
        count,
        actions: [locked.endpoint.buildSendAction(buildMessages(...locked.bodies.slice(0, count)))],
      });
    const expiredBatch = await stock.receiveBatch({ max: 3, lockFor: 1 });

    for (const count of createRange(3)) {
      const next = await stock.receiveWithin(3);
      await expectError(commitEcho(expiredBatch, count), 'lock_lost');
      await commitEcho(next, 1);
    }
    await shop.expectMessages({ body: 1 }, { body: 2 }, { body: 3 });
  });

  it('never issues a lock without a deadline', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1) });
    for (const lockFor of [0, -1, null, 'forever'])
      await expectError(stock.poll({ lockFor }), 'invalid_request', 'lockFor');

    const locked = await stock.receiveBatch();
    await expectError(locked.renew(0), 'invalid_request', 'lockFor');
    for (const { lockedUntil } of [locked.batch, await locked.renew()]) {
      expect(Date.parse(lockedUntil)).toBeLessThanOrEqual(context.now() + 60_000);
    }
  });

  it('delivers neither message 2 nor 3 before a message 1 that was rolled back', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const initiator = await shop.begin(stock);
    for (const n of createRange(3)) await initiator.send(buildMessages(n));
    await (await stock.receiveBatch({ max: 3 })).fail();

    const first = await stock.receiveWithin(1);
    expect(first.bodies).toEqual([1]);
    await stock.expectNoMessages();
    await first.commit();
    await stock.expectMessages({ body: 2 }, { body: 3 });
  });

  it('counts no failure for messages that were locked when a queue was paused or a reader shut down', async (context) => {
    const { shop, stock } = await context.createServicePair({ queue: { maxAttempts: 1 } });
    await shop.begin(stock, { messages: buildMessages(1, 2) });
    await (await stock.receiveBatch()).rollback();
    await (await stock.receiveBatch()).commit({ count: 0 });

    const locked = await stock.receiveBatch();
    await stock.admin.pause(stock.queue);
    await locked.rollback();
    await stock.admin.resume(stock.queue);
    expect((await locked.endpoint.getView()).failure).toBeUndefined();
    expect((await stock.receiveBatch({ max: 2 })).batch).toMatchObject({
      attempt: 1,
      messages: [{ body: '1' }, { body: '2' }],
    });
  });

  it('unlocks and drains the group of a crashed reader whose message then expires, and notifies the sender', async (context) => {
    const types = { Quote: { sentBy: 'initiator', expiresAfter: 8 }, Order: { sentBy: 'initiator' } };
    const { shop, stock } = await context.createServicePair({ types });
    await shop.begin(stock, {
      messages: [...buildTypedMessage('Quote', 'stale'), ...buildTypedMessage('Order', 'behind')],
    });
    const abandonedBatch = await stock.receiveBatch({ lockFor: 9 });
    expect(abandonedBatch.bodies).toEqual(['stale']);

    expect((await shop.receiveWithin(12)).messages).toMatchObject([buildUndeliveredMessage(1, 'expired', 'stale')]);
    expect((await stock.receiveWithin(2)).batch).toMatchObject({ attempt: 1, messages: [{ body: '"behind"' }] });
    await expectError(abandonedBatch.commit(), 'lock_lost');
  });

  it('skips any number of locked groups to reach an unlocked one', async (context) => {
    const { shop, stock } = await context.createServicePair({ queue: { shards: 1 } });
    const urgent = createRange(30).map(() => ({
      begin: { to: stock.name, priority: 10, messages: buildMessages('locked') },
    }));
    const rounds = context.usesFakeClock ? 4 : 2;
    for (const _ of createRange(rounds)) await shop.transact(urgent);
    for (const _ of createRange(rounds * 30)) await stock.receiveBatch({ lockFor: '5m' });

    await shop.begin(stock, { priority: 1, messages: buildMessages('free') });
    await stock.expectMessages({ body: 'free' });
  });

  it.requires('fakeClock')(
    'backs off from a function that returns without receiving, and raises an alarm',
    async (context) => {
      const { shop } = await context.createServicePair();
      const idle = await context.createService('target', context.createUniqueName('Idle'), { contracts: ['DEFAULT'] });
      const log = await context.createService('target', `${idle.name}.log`, { contracts: ['DEFAULT'] });
      await idle.activate('pull');
      await shop.begin(idle, { messages: buildMessages('waiting') });
      await context.advanceTime('30m');

      const startTimes = [];
      for (let locked = await log.poll({ max: 2 }); locked; locked = await log.poll({ max: 2 })) {
        startTimes.push(Date.parse(locked.messages[0].sentAt));
        await locked.commit();
      }
      startTimes.sort((a, b) => a - b);
      expect(startTimes.length).toBeLessThan(60);
      expect(startTimes.at(-1) - startTimes.at(-2)).toBeGreaterThan(startTimes[1] - startTimes[0]);
      expect(context.now() - startTimes.at(-1)).toBeLessThanOrEqual(6 * 60_000);
      expect(context.getEvents('activation_failed')[0]).toMatchObject({ queue: idle.queue });
      expect((await idle.receiveBatch()).batch.attempt).toBe(1);
    },
  );
};
