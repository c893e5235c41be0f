import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import { buildMessages } from '../../../test-support/builders.ts';
import { NAMED_GROUPS } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('excludes a second reader from a locked group, with any receive filter', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    await shop.begin(stock, { targetGroup: 'g', messages: buildMessages(1, 2) });
    const locked = await stock.receiveBatch();
    await shop.begin(stock, { targetGroup: 'g', messages: buildMessages('other') });

    await stock.expectNoMessages();
    await stock.expectNoMessages({ group: 'g' });
    await stock.expectNoMessages({ conversation: locked.endpoint.conversation });
    await locked.commit();
    expect((await stock.receiveBodies(2)).toSorted()).toEqual([2, 'other']);
  });

  it('never makes a send wait for a lock, in either direction', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const initiator = await shop.begin(stock, { messages: buildMessages(1) });
    const locked = await stock.receiveBatch({ lockFor: '1h' });
    await initiator.send(buildMessages(2));
    await locked.endpoint.send(buildMessages('from outside'));

    await locked.commit({ actions: [locked.endpoint.buildSendAction(buildMessages('from the commit'))] });
    await stock.expectMessages({ body: 2 });
    await shop.expectMessages({ sequence: 1, body: 'from outside' }, { sequence: 2, body: 'from the commit' });
  });

  it('unlocks the group when a lock expires, and fences the reader that lost it', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    await shop.begin(stock, { targetGroup: 'g', messages: buildMessages(1) });
    const expiredBatch = await stock.receiveBatch({ lockFor: 1 });
    const next = await stock.receiveWithin(5);

    await expectError(
      expiredBatch.commit({ state: '"slow"', actions: [expiredBatch.endpoint.buildSendAction(buildMessages('slow'))] }),
      'lock_lost',
    );
    await expectError(expiredBatch.renew(), 'lock_lost');
    await expectError(expiredBatch.rollback(), 'lock_lost');
    await next.commit({ state: '"next"', actions: [next.endpoint.buildSendAction(buildMessages('next'))] });
    expect(await stock.getState('g')).toBe('"next"');
    await shop.expectMessages({ body: 'next' });
  });

  it.requires('fakeClock')(
    'locks for 60 s, rejects the lock immediately after that, and redelivers 1 s later',
    async (context) => {
      const { shop, stock } = await context.createServicePair();
      await shop.begin(stock, { messages: buildMessages(1, 2) });
      const locked = await stock.receiveBatch({ max: 2 });
      expect(Date.parse(locked.batch.lockedUntil)).toBe(context.now() + 60_000);

      await context.advanceTime(60.1);
      await stock.expectNoMessages();
      await expectError(locked.commit(), 'lock_lost');
      await expectError(locked.renew(), 'lock_lost');
      await context.advanceTime(1);
      expect((await stock.receiveBatch()).bodies).toEqual([1]);
    },
  );

  it('holds a renewed lock past its first deadline', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1) });
    const locked = await stock.receiveBatch({ lockFor: 10 });
    const renewedAt = context.now();
    expect(Date.parse((await locked.renew('1h')).lockedUntil)).toBeGreaterThanOrEqual(renewedAt + 3_600_000);

    await context.advanceTime(12);
    await stock.expectNoMessages();
    await locked.commit();
    await stock.expectNoMessages();
  });

  it.requires('fakeClock')('unlocks a group when a lock of many hours expires', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1, 2) });
    await stock.receiveBatch({ max: 2, lockFor: '12h' });
    await context.advanceTime('11h59m');
    await stock.expectNoMessages();
    await context.advanceTime('62s');
    await stock.expectMessages({ body: 1 }, { body: 2 });
  });

  it('releases the messages on a rollback, which invalidates the lock', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1, 2) });
    const locked = await stock.receiveBatch({ max: 2 });
    await locked.rollback();

    await expectError(locked.commit(), 'lock_lost');
    const redelivered = await stock.receiveBatch({ max: 2 });
    expect([redelivered.bodies, redelivered.batch.attempt]).toEqual([[1, 2], 1]);
    await expectError(locked.commit(), 'lock_lost');
    await redelivered.commit();
  });
};
