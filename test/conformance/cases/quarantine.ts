import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import {
  buildErrorMessage,
  buildMessages,
  buildUndeliveredMessage,
  END_MESSAGE,
} from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import type { CaseRegistrar } from '../suite.ts';

/** Creates a conversation whose first message has just reached `maxAttempts`, with a second message queued after it. */
async function createPoisonFixture(context, queue = {}) {
  const { shop, stock } = await context.createServicePair({
    queue: { targetGroups: 'named', maxAttempts: 1, ...queue },
  });
  const initiator = await shop.begin(stock, { targetGroup: 'g', messages: buildMessages('bad', 'behind') });
  const locked = await stock.receiveBatch();
  await locked.fail();
  return { shop, stock, initiator, target: locked.endpoint };
}

export default (it: CaseRegistrar) => {
  it('blocks one conversation, and neither its group nor its queue', async (context) => {
    const { shop, stock, initiator, target } = await createPoisonFixture(context);
    await initiator.waitForStatus(1, 'quarantined');
    expect((await target.getView()).failure).toMatchObject({ attempts: 1, quarantined: true });

    await shop.begin(stock, { targetGroup: 'g', priority: 1, messages: buildMessages('same group') });
    await stock.expectMessages({ body: 'same group' });
    await shop.begin(stock, { targetGroup: 'h', messages: buildMessages('same queue') });
    await stock.expectMessages({ body: 'same queue' });
  });

  it.requires('fakeClock')('quarantines after 10 attempts, and reports the event', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const initiator = await shop.begin(stock, { messages: buildMessages('bad') });
    for (const attempt of createRange(10)) {
      await initiator.waitForStatus(1, 'queued');
      expect(context.getEvents('quarantined')).toEqual([]);
      await (await stock.receiveBatch()).fail();
      if (attempt < 10) await context.advanceTime('5m');
    }
    await initiator.waitForStatus(1, 'quarantined');
    expect(context.getEvents('quarantined')).toMatchObject([{ queue: stock.queue, attempts: 10 }]);
  });

  it.requires('fakeClock')('retries every 15 minutes until it succeeds', async (context) => {
    const { stock, initiator, target } = await createPoisonFixture(context);
    for (const attempt of [2, 3, 4]) {
      await context.advanceTime('14m59s');
      await stock.expectNoMessages();
      await context.advanceTime('1s');
      const locked = await stock.receiveBatch();
      expect(locked.batch).toMatchObject({ attempt, messages: [{ body: '"bad"' }] });
      await (attempt < 4 ? locked.fail() : locked.commit());
    }
    await stock.expectMessages({ body: 'behind' });
    await initiator.waitForStatus(1, 'processed');
    expect((await target.getView()).failure).toBeUndefined();
  });

  it("retries immediately on an operator's retry", async (context) => {
    const { stock, target } = await createPoisonFixture(context);
    await target.retry();
    await stock.expectMessages({ body: 'bad' }, { body: 'behind' });
  });

  it("dead-letters the message on an operator's skip, notifies its sender, and continues", async (context) => {
    const { shop, stock, initiator, target } = await createPoisonFixture(context);
    await target.skip();

    expect((await stock.receiveBatch()).batch).toMatchObject({ attempt: 1, messages: [{ body: '"behind"' }] });
    await shop.expectMessages(buildUndeliveredMessage(1, 'skipped', 'bad'));
    await initiator.waitForStatus(1, 'discarded', 'skipped');
    expect(await stock.waitForDeadLetters(1)).toMatchObject([{ body: '"bad"', reason: 'skipped' }]);
  });

  it('rejects a retry or a skip when nothing is failing, so a repeated skip discards no second message', async (context) => {
    const { stock, target } = await createPoisonFixture(context);
    await target.skip();
    await expectError(target.skip(), 'not_blocked');
    await expectError(target.retry(), 'not_blocked');
    await expectError(stock.getEndpoint('missing').skip(), 'unknown_conversation');
    await stock.expectMessages({ body: 'behind' });
  });

  it('skips a system message without generating another', async (context) => {
    const { shop, stock, initiator, target } = await context.openConversation({ queue: { maxAttempts: 1 } });
    await initiator.end();
    await (await stock.receiveBatch()).fail();
    await target.skip();
    expect(await stock.waitForDeadLetters(1)).toMatchObject([{ type: 'parley.End', reason: 'skipped' }]);
    await stock.expectNoMessages();
    await shop.expectNoMessages();
  });

  it('returns all unread messages to the sender when an operator ends the conversation', async (context) => {
    const { shop, stock, target } = await createPoisonFixture(context);
    await target.end({ code: 'given_up', description: 'Ended by an operator.' });
    await shop.expectMessages(
      buildUndeliveredMessage(1, 'discarded', 'bad'),
      buildUndeliveredMessage(2, 'discarded', 'behind'),
      buildErrorMessage('given_up'),
    );
    await stock.expectNoMessages();
  });

  it('ends the conversation with an error instead, under `onPoison: end`', async (context) => {
    const { shop, stock, initiator, target } = await createPoisonFixture(context, { onPoison: 'end' });
    await shop.expectMessages(
      buildUndeliveredMessage(1, 'discarded', 'bad'),
      buildUndeliveredMessage(2, 'discarded', 'behind'),
      buildErrorMessage('poison_message'),
    );
    await initiator.waitForStatus(1, 'discarded');
    expect((await target.getView()).state).toBe('ended');
    await stock.waitForDeadLetters(2);
    await stock.expectNoMessages();
  });

  it('keeps a quarantine through a move and later sends, and then delivers all in order', async (context) => {
    const { shop, stock, initiator, target } = await createPoisonFixture(context);
    await shop.begin(stock, { targetGroup: 'g', messages: buildMessages('neighbour') });
    await stock.expectMessages({ body: 'neighbour' });
    await target.move('h');
    await initiator.send(buildMessages('later'));
    await initiator.end();
    await stock.expectNoMessages();

    await target.retry();
    await stock.expectMessages({ body: 'bad' }, { body: 'behind' }, { body: 'later' }, END_MESSAGE);
  });

  it.requires('fakeClock')(
    'delivers a healthy conversation among 90 quarantined ones, and loses none of those',
    async (context) => {
      const { shop, stock } = await context.createServicePair({ queue: { targetGroups: 'named', maxAttempts: 1 } });
      const poisonBegin = { begin: { to: stock.name, targetGroup: 'g', priority: 9, messages: buildMessages('bad') } };
      for (const _ of createRange(3)) await shop.transact(Array(30).fill(poisonBegin));
      for (const _ of createRange(90)) await (await stock.receiveBatch()).fail();
      await shop.begin(stock, { targetGroup: 'g', messages: buildMessages('healthy') });
      await stock.expectMessages({ body: 'healthy' });

      await context.advanceTime('15m');
      await stock.expectMessages(...Array(90).fill({ body: 'bad' }));
    },
  );

  it('dead-letters a system message that keeps failing on a side that has ended, under `onPoison: end`', async (context) => {
    const { shop, stock, initiator, target } = await context.openConversation({
      queue: { maxAttempts: 1, onPoison: 'end' },
    });
    await target.send(buildMessages('unread'));
    await target.end();
    await initiator.end();
    await (await stock.receiveBatch()).fail();

    expect(await stock.waitForDeadLetters(1)).toMatchObject([{ type: 'parley.Undelivered' }]);
    await stock.expectNoMessages();
    await shop.expectNoMessages();
  });
};
