import { expect } from 'vitest';
import { buildMessages, buildUndeliveredMessage } from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('dead-letters an unhandled message intact, and notifies its sender', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const initiator = await shop.begin(stock, { messages: buildMessages(1, { odd: true }, 3) });
    const locked = await stock.receiveBatch({ max: 3 });
    const unhandled = locked.batch.messages[1];
    await locked.commit({ unhandled: [unhandled.id] });

    expect(await stock.waitForDeadLetters(1)).toEqual([
      { ...unhandled, reason: 'unhandled', setAsideAt: expect.any(String) },
    ]);
    await shop.expectMessages(buildUndeliveredMessage(2, 'unhandled', { odd: true }));
    await initiator.waitForStatus(1, 'processed');
    await initiator.waitForStatus(2, 'discarded', 'unhandled');
    await initiator.waitForStatus(3, 'processed');
    await stock.expectNoMessages();
    await shop.waitForDeadLetters(0);
  });

  it('generates no system message for an unhandled system message', async (context) => {
    const { shop, stock, initiator, target } = await context.openConversation();
    await initiator.send(buildMessages('a', 'b'));
    await target.end({ code: 1, description: 'No.' });
    for (const _ of createRange(3)) {
      const locked = await shop.receiveBatch();
      await locked.commit({ unhandled: [locked.messages[0].id] });
    }

    const types = (await shop.waitForDeadLetters(3)).map(({ type }) => type);
    expect(types.toSorted()).toEqual(['parley.Error', 'parley.Undelivered', 'parley.Undelivered']);
    await stock.expectNoMessages();
    await shop.expectNoMessages();
  });

  it('lists each dead letter once across pages', async (context) => {
    const { stock, initiator, target } = await context.openConversation();
    await initiator.send(buildMessages(...createRange(7)));
    await target.end();
    await stock.waitForDeadLetters(7);

    const bodies = [];
    let cursor: string | undefined;
    do {
      const page = await stock.admin.setAside(stock.queue, { limit: 3, cursor });
      expect(page.messages.length).toBeLessThanOrEqual(3);
      bodies.push(...page.messages.map(({ body }) => Number(body)));
      cursor = page.cursor;
    } while (cursor);
    expect(bodies.toSorted()).toEqual(createRange(7));
  });

  it.requires('oneBroker')('gives a resent message the id of the first copy as its originalId', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages('pay') });
    const deliveries = [];
    for (const sequence of createRange(3)) {
      const locked = await stock.receiveBatch();
      deliveries.push(locked.messages[0]);
      await locked.rollback({ retryAfter: '1h' });
      await locked.endpoint.skip();
      await stock.waitForDeadLetters(1);
      await stock.admin.resend(stock.name, locked.endpoint.conversation, { sequence });
    }
    const [{ id }] = deliveries;
    expect(deliveries.map(({ originalId }) => originalId)).toEqual([undefined, id, id]);
    expect(new Set(deliveries.map((delivery) => delivery.id)).size).toBe(3);
  });

  it.requires('fakeClock')(
    'reports the event, and keeps the dead letter and its conversation for ten years',
    async (context) => {
      const { shop, stock } = await context.createServicePair();
      await shop.begin(stock, { messages: buildMessages('read', { pay: 100 }), end: true });
      const locked = await stock.receiveBatch();
      await locked.commit({ actions: [locked.endpoint.buildEndAction()] });

      await context.advanceTime('10y');
      expect(await locked.endpoint.getView()).toMatchObject({ state: 'closed' });
      expect(await stock.waitForDeadLetters(1)).toMatchObject([{ from: shop.name, sequence: 2, body: '{"pay":100}' }]);
      expect(context.getEvents('set_aside')).toMatchObject([{ queue: stock.queue, reason: 'discarded', count: 1 }]);
    },
  );
};
