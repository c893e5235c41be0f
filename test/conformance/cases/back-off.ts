import { expect } from 'vitest';
import { buildMessages, END_MESSAGE } from '../../../test-support/builders.ts';
import { NAMED_GROUPS } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('counts a failure, exposes it on the endpoint, and retries after 1 s', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1) });
    const locked = await stock.receiveBatch();
    const failedAt = context.now();
    await locked.rollback({ error: 'the ledger is down' });
    const { failure } = await locked.endpoint.getView();
    expect(failure).toMatchObject({
      attempts: 1,
      error: expect.stringContaining('the ledger is down'),
      quarantined: false,
    });

    const redelivered = await stock.receiveWithin(1);
    expect(context.now() - failedAt).toBeGreaterThanOrEqual(1000);
    expect(redelivered.batch.attempt).toBe(2);
    await redelivered.commit();
    expect((await locked.endpoint.getView()).failure).toBeUndefined();
  });

  it.requires('fakeClock')('doubles the backoff from 1 s up to 5 min', async (context) => {
    const { shop, stock } = await context.createServicePair({ queue: { maxAttempts: 20 } });
    await shop.begin(stock, { messages: buildMessages(1) });
    for (const [index, seconds] of [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300].entries()) {
      const locked = await stock.receiveBatch();
      expect(locked.batch.attempt).toBe(index + 1);
      await locked.fail();
      await context.advanceTime(seconds - 0.01);
      await stock.expectNoMessages();
      await context.advanceTime(0.01);
    }
  });

  it.requires('fakeClock')(
    'does not deliver messages that are sent to a conversation during its backoff',
    async (context) => {
      const { shop, stock } = await context.createServicePair();
      const initiator = await shop.begin(stock, { messages: buildMessages(1) });
      const locked = await stock.receiveBatch();
      await locked.fail();
      await initiator.send(buildMessages(2));
      await initiator.end();
      await stock.expectNoMessages();
      await stock.expectNoMessages({ conversation: locked.endpoint.conversation });
      await context.advanceTime(1);
      await stock.expectMessages({ body: 1 }, { body: 2 }, END_MESSAGE);
    },
  );

  it('counts a failure against the first unprocessed message, and commits those before it', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    await shop.begin(stock, { targetGroup: 'g', messages: buildMessages('a') });
    await shop.begin(stock, { targetGroup: 'g', messages: buildMessages('b') });
    const locked = await stock.receiveBatch({ max: 2 });
    const [committedMessage, failedMessage] = locked.messages;
    await locked.commit({ count: 1, state: '1', error: { code: 'E1', description: 'no' } });

    expect((await committedMessage.endpoint.getView()).failure).toBeUndefined();
    expect((await failedMessage.endpoint.getView()).failure).toMatchObject({ attempts: 1 });
    expect((await stock.receiveWithin(1)).batch).toMatchObject({
      attempt: 2,
      state: '1',
      messages: [{ id: failedMessage.id }],
    });
  });

  it("resets the attempt count for a conversation's next message", async (context) => {
    const { shop, stock } = await context.createServicePair({ queue: { maxAttempts: 2 } });
    await shop.begin(stock, { messages: buildMessages(1, 2) });
    await (await stock.receiveBatch()).fail();
    const second = await stock.receiveWithin(1, { max: 2 });
    await second.commit({ count: 1 });

    const next = await stock.receiveBatch();
    expect(next.batch).toMatchObject({ attempt: 1, messages: [{ body: '2' }] });
    await next.fail();
    expect((await next.endpoint.getView()).failure).toMatchObject({ attempts: 1, quarantined: false });
  });

  it('delays by `retryAfter` without counting an attempt, even with an error', async (context) => {
    const { shop, stock } = await context.createServicePair({ queue: { maxAttempts: 1 } });
    await shop.begin(stock, { messages: buildMessages(1) });
    const locked = await stock.receiveBatch();
    const rolledBackAt = context.now();
    await locked.rollback({ retryAfter: 2, error: 'throttled' });

    expect((await stock.receiveWithin(2)).batch.attempt).toBe(1);
    expect(context.now() - rolledBackAt).toBeGreaterThanOrEqual(2000);
  });

  it.requires('fakeClock')(
    "accepts a `retryAfter` of weeks in a commit, and still delivers the group's other conversations",
    async (context) => {
      const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
      await shop.begin(stock, { targetGroup: 'g', messages: buildMessages('now', 'later', 'after that') });
      await (await stock.receiveBatch({ max: 3 })).commit({ count: 1, retryAfter: '3w' });
      await shop.begin(stock, { targetGroup: 'g', messages: buildMessages('other') });
      await stock.expectMessages({ body: 'other' });

      await context.advanceTime('20d23h');
      await stock.expectNoMessages();
      await context.advanceTime('1h');
      await stock.expectMessages({ body: 'later' }, { body: 'after that' });
    },
  );

  it('truncates a long error instead of rejecting it', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1) });
    const locked = await stock.receiveBatch();
    await locked.rollback({ error: '💥'.repeat(200_000) });
    const { error: storedError } = (await locked.endpoint.getView()).failure;
    expect([storedError.startsWith('💥'), storedError.length < 10_000, storedError.isWellFormed()]).toEqual([
      true,
      true,
      true,
    ]);
  });

  it('backs off on a system message as on any other message', async (context) => {
    const { shop, target } = await context.openConversation();
    await target.end();
    await (await shop.receiveBatch()).fail();
    expect((await shop.receiveWithin(1)).batch).toMatchObject({ attempt: 2, messages: [END_MESSAGE] });
  });
};
