import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import { buildErrorMessage, buildMessages, END_MESSAGE } from '../../../test-support/builders.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('sends both sides an error when the lifetime expires, and each must still end', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const initiator = await shop.begin(stock, { lifetime: 2, messages: buildMessages('still readable') });
    await context.advanceTime(2);

    await shop.expectMessages(buildErrorMessage('lifetime_expired'));
    const [{ endpoint: target }] = await stock.expectMessages(
      { body: 'still readable' },
      buildErrorMessage('lifetime_expired'),
    );
    for (const endpoint of [initiator, target]) {
      expect((await endpoint.getView()).state).toBe('expired');
      await expectError(endpoint.send(buildMessages('late')), 'lifetime_expired');
    }
    await initiator.end();
    await target.end();
    await context.waitUntil(async () => expect((await target.getView()).state).toBe('closed'));
    await shop.expectNoMessages();
    await stock.expectNoMessages();
  });

  it.requires('fakeClock')('stays open until the end of a lifetime of years', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const initiator = await shop.begin(stock, { lifetime: '2y' });
    expect(Date.parse((await initiator.getView()).expiresAt)).toBe(context.now() + 730 * 86_400_000);
    await context.advanceTime(730 * 86_400 - 1);
    await initiator.send(buildMessages('in time'));
    await shop.expectNoMessages();

    await context.advanceTime(1);
    await shop.expectMessages(buildErrorMessage('lifetime_expired'));
    await stock.expectMessages({ body: 'in time' }, buildErrorMessage('lifetime_expired'));
  });

  it.requires('fakeClock')("still delivers the other side's end after the error", async (context) => {
    const { shop, stock } = await context.createServicePair();
    const initiator = await shop.begin(stock, { lifetime: '1h', messages: buildMessages(1) });
    await stock.receiveAndCommit(1);
    await context.advanceTime('1h');
    await initiator.end({ code: 'gave_up', description: 'Too slow.' });
    await stock.expectMessages(buildErrorMessage('lifetime_expired'), buildErrorMessage('gave_up'));
  });

  it.requires('fakeClock')('sends no error for a conversation that closed in time', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { lifetime: '1h', messages: buildMessages(1), end: true });
    const [{ endpoint }] = await stock.expectMessages({ body: 1 }, END_MESSAGE);
    await endpoint.end();
    await context.advanceTime('2h');
    await shop.expectNoMessages();
    await stock.expectNoMessages();
  });

  it.requires('fakeClock')(
    'does not fail the commit of a handler that was running when the lifetime expired',
    async (context) => {
      const { shop, stock } = await context.createServicePair();
      await shop.begin(stock, { lifetime: 10, messages: buildMessages('ask') });
      const locked = await stock.receiveBatch();
      await context.advanceTime(11);
      await locked.commit({ actions: [locked.endpoint.buildSendAction(buildMessages('late reply'))] });

      await shop.expectMessages(buildErrorMessage('lifetime_expired'));
      const received = (await stock.receiveAndCommit(2)).toSorted((a, b) => a.type.localeCompare(b.type));
      expect(received).toMatchObject([
        buildErrorMessage('lifetime_expired'),
        { type: 'parley.Undelivered', body: { body: 'late reply' } },
      ]);
    },
  );
};
