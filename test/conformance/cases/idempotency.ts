import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import { buildMessages } from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import { buildSeatRequest, SEAT_MESSAGE_TYPES } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('returns the first response to a repeated begin, and sends once', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const begin = () =>
      shop.transact([{ begin: { to: stock.name, messages: buildMessages('once') } }], { idempotencyKey: 'k' });
    expect(await begin()).toEqual(await begin());
    await stock.expectMessages({ body: 'once' });
  });

  it('applies only one of several concurrent repeats', async (context) => {
    const { shop, stock, initiator } = await context.openConversation();
    const repeats = createRange(6).map(() =>
      shop.transact([initiator.buildSendAction(buildMessages('once'))], { idempotencyKey: 'k' }),
    );
    expect(await Promise.all(repeats)).toEqual(Array(6).fill([{ sent: [{ sequence: 2 }] }]));
    await stock.expectMessages({ body: 'once' });
  });

  it('returns the first response even when the request would now be rejected', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const actions = [
      { begin: { to: stock.name, conversation: 'a', messages: buildMessages(1) } },
      shop.getEndpoint('a').buildEndAction(),
    ];
    const first = await shop.transact(actions, { idempotencyKey: 'k' });
    expect(await shop.transact(actions, { idempotencyKey: 'k' })).toEqual(first);
    await expectError(shop.transact(actions), 'conversation_exists');
  });

  it('rejects the same key with another request', async (context) => {
    const { shop, stock, initiator } = await context.openConversation();
    const send = (body) => shop.transact([initiator.buildSendAction([{ body }])], { idempotencyKey: 'pay-7' });
    await send('9007199254740992');
    await expectError(send('9007199254740993'), 'idempotency_mismatch', 'pay-7');
    await stock.expectMessages({ raw: '9007199254740992' });
  });

  it('recognizes a repeat whose fields are in another order', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const options = { idempotencyKey: 'k' };
    const first = await shop.transact(
      [{ begin: { to: stock.name, priority: 7, messages: buildMessages(1) } }],
      options,
    );
    expect(
      await shop.transact([{ begin: { messages: buildMessages(1), priority: 7, to: stock.name } }], options),
    ).toEqual(first);
  });

  it('scopes keys to their service', async (context) => {
    const { shop, stock, initiator, target } = await context.openConversation();
    await shop.transact([initiator.buildSendAction(buildMessages('from shop'))], { idempotencyKey: 'k' });
    await stock.transact([target.buildSendAction(buildMessages('from stock'))], { idempotencyKey: 'k' });
    await stock.expectMessages({ body: 'from shop' });
    await shop.expectMessages({ body: 'from stock' });
  });

  it('does not consume a key on a rejected request', async (context) => {
    const { shop, stock } = await context.createServicePair({ types: SEAT_MESSAGE_TYPES });
    const begin = (seats) =>
      shop.transact([{ begin: { to: stock.name, messages: buildSeatRequest(seats) } }], { idempotencyKey: 'k' });
    await expectError(begin(0), 'invalid_body');
    await begin(2);
    await stock.expectMessages({ body: { seats: 2 } });
  });

  it.requires('fakeClock')('keeps a key for 7 days', async (context) => {
    const { shop, initiator } = await context.openConversation();
    const send = () => shop.transact([initiator.buildSendAction(buildMessages('pay'))], { idempotencyKey: 'k' });
    await send();
    await context.advanceTime('6d23h59m');
    expect(await send()).toEqual([{ sent: [{ sequence: 2 }] }]);
    await context.advanceTime('2m');
    expect(await send()).toEqual([{ sent: [{ sequence: 3 }] }]);
  });
};
