import { expect } from 'vitest';
import { buildTypedMessage, buildUndeliveredMessage, END_MESSAGE } from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import type { CaseRegistrar } from '../suite.ts';

const withQuoteExpiry = (expiresAfter) => ({
  types: { Quote: { sentBy: 'initiator', expiresAfter }, Order: { sentBy: 'any' } },
});

export default (it: CaseRegistrar) => {
  it('dead-letters a message that expires unread, and notifies its sender', async (context) => {
    const { shop, stock } = await context.createServicePair(withQuoteExpiry(1));
    const initiator = await shop.begin(stock, { messages: buildTypedMessage('Quote', { price: 5 }) });
    await context.advanceTime(1);

    await shop.expectMessages({
      type: 'parley.Undelivered',
      body: { about: 1, reason: 'expired', type: 'Quote', body: { price: 5 } },
    });
    await initiator.waitForStatus(1, 'expired');
    expect(await stock.waitForDeadLetters(1)).toMatchObject([
      { type: 'Quote', body: '{"price":5}', reason: 'expired' },
    ]);
    await stock.expectNoMessages();
  });

  it('delivers the messages before and after an expired one, in order', async (context) => {
    const { shop, stock } = await context.createServicePair(withQuoteExpiry(1));
    const messages = [
      ...buildTypedMessage('Order', 1),
      ...buildTypedMessage('Quote', 2),
      ...buildTypedMessage('Order', 3),
      ...buildTypedMessage('Quote', 4),
    ];
    const initiator = await shop.begin(stock, { messages });
    await context.advanceTime(1);
    await shop.expectMessages(buildUndeliveredMessage(2, 'expired', 2), buildUndeliveredMessage(4, 'expired', 4));
    await initiator.waitForStatus(1, 'queued');
    await initiator.send(buildTypedMessage('Order', 5));
    await initiator.end();

    await stock.expectMessages({ sequence: 1 }, { sequence: 3 }, { sequence: 5 }, END_MESSAGE);
    await initiator.waitForStatus(2, 'expired');
    await initiator.waitForStatus(3, 'processed');
  });

  it('delivers parley.End when the last message before it expired', async (context) => {
    const { shop, stock } = await context.createServicePair(withQuoteExpiry(1));
    const initiator = await shop.begin(stock, { messages: buildTypedMessage('Quote', 1) });
    await initiator.end();
    await context.advanceTime(1);
    await shop.expectMessages(buildUndeliveredMessage(1, 'expired', 1));
    await stock.expectMessages(END_MESSAGE);
  });

  it.requires('fakeClock')(
    'measures `expiresAfter` from each send, and does not expire messages that were read in time',
    async (context) => {
      const { shop, stock } = await context.createServicePair(withQuoteExpiry('10m'));
      const initiator = await shop.begin(stock, {
        messages: [...buildTypedMessage('Quote', 1), ...buildTypedMessage('Quote', 2)],
      });
      await context.advanceTime('9m59s');
      await initiator.send(buildTypedMessage('Quote', 3));
      expect(await stock.receiveBodies(1)).toEqual([1]);

      await context.advanceTime('1s');
      await shop.expectMessages(buildUndeliveredMessage(2, 'expired', 2));
      await stock.expectMessages({ body: 3 });
      await context.advanceTime('1h');
      await shop.expectNoMessages();
      await initiator.waitForStatus(1, 'processed');
    },
  );

  it.requires('fakeClock')('does not expire a message that is held by an unexpired lock', async (context) => {
    const { shop, stock } = await context.createServicePair(withQuoteExpiry(10));
    const initiator = await shop.begin(stock, {
      messages: [...buildTypedMessage('Quote', 1), ...buildTypedMessage('Quote', 2)],
    });
    const locked = await stock.receiveBatch();
    await context.advanceTime(30);
    await locked.commit();

    await context.advanceTime(2);
    await initiator.waitForStatus(1, 'processed');
    await shop.expectMessages(buildUndeliveredMessage(2, 'expired', 2));
    await stock.expectNoMessages();
  });

  it.requires('fakeClock')('expires an overdue message when its reader rolls it back', async (context) => {
    const { shop, stock } = await context.createServicePair(withQuoteExpiry(10));
    await shop.begin(stock, { messages: buildTypedMessage('Quote', 1) });
    const locked = await stock.receiveBatch();
    await context.advanceTime(30);
    await locked.rollback();
    await stock.expectNoMessages();
    await context.advanceTime(2);
    await shop.expectMessages(buildUndeliveredMessage(1, 'expired', 1));
  });

  it.requires('fakeClock')('expires on a paused queue, days after the send', async (context) => {
    const { shop, stock } = await context.createServicePair(withQuoteExpiry('3d'));
    await stock.admin.pause(stock.queue);
    await shop.begin(stock, { messages: buildTypedMessage('Quote', 1) });
    await context.advanceTime('2d23h');
    await shop.expectNoMessages();
    await context.advanceTime('1h');
    await shop.expectMessages(buildUndeliveredMessage(1, 'expired', 1));
  });

  it.requires('fakeClock')('unblocks a conversation whose quarantined message expires', async (context) => {
    const { shop, stock } = await context.createServicePair({ ...withQuoteExpiry('1m'), queue: { maxAttempts: 1 } });
    await shop.begin(stock, {
      messages: [...buildTypedMessage('Quote', 'bad'), ...buildTypedMessage('Order', 'good')],
    });
    await (await stock.receiveBatch()).fail();
    await context.advanceTime('1m');

    await shop.expectMessages(buildUndeliveredMessage(1, 'expired', 'bad'));
    expect((await stock.receiveBatch()).batch).toMatchObject({ attempt: 1, messages: [{ body: '"good"' }] });
  });

  it.requires('fakeClock')('expires a thousand messages of one send', async (context) => {
    const { shop, stock } = await context.createServicePair(withQuoteExpiry('1m'));
    await shop.begin(stock, { messages: createRange(1000).flatMap((n) => buildTypedMessage('Quote', n)) });
    await context.advanceTime('62s');
    await shop.expectMessages(...createRange(1000).map((n) => buildUndeliveredMessage(n, 'expired', n)));
    await stock.expectNoMessages();
  });
};
