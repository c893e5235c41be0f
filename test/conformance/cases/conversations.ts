import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import { buildMessages, buildTypedMessage, END_MESSAGE } from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import { buildSeatRequest, SEAT_MESSAGE_TYPES } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('delivers a request to the target and its reply to the initiator', async (context) => {
    const { shop, stock, contract } = await context.createServicePair({ types: SEAT_MESSAGE_TYPES });
    const initiator = await shop.begin(stock, { messages: buildSeatRequest(4) });

    const locked = await stock.receiveBatch();
    expect(locked.batch).toMatchObject({ queue: stock.queue, state: 'null', attempt: 1 });
    expect(locked.messages).toMatchObject([
      { service: stock.name, from: shop.name, contract, type: 'RequestSeats', sequence: 1, body: { seats: 4 } },
    ]);
    await locked.commit({
      actions: [locked.endpoint.buildSendAction(buildTypedMessage('SeatsGranted', { count: 4 }))],
    });

    const { conversation } = initiator;
    await shop.expectMessages({ conversation, service: shop.name, from: stock.name, sequence: 1, body: { count: 4 } });
    await stock.expectNoMessages();
  });

  it('counts sequences from 1 in each direction', async (context) => {
    const { shop, stock, initiator, target } = await context.openConversation();
    expect(await initiator.send(buildMessages('b', 'c'))).toEqual([2, 3]);
    expect(await target.send(buildMessages('x'))).toEqual([1]);
    expect(await initiator.send(buildMessages('d'))).toEqual([4]);

    await stock.expectMessages({ sequence: 2, body: 'b' }, { sequence: 3, body: 'c' }, { sequence: 4, body: 'd' });
    await shop.expectMessages({ sequence: 1, body: 'x' });
  });

  it('returns a separate view for each endpoint', async (context) => {
    const { shop, stock, initiator, target } = await context.openConversation();
    await initiator.send(buildMessages('unread'));

    const sharedFields = { contract: 'DEFAULT', priority: 5, state: 'open', timers: [], openRequests: [] };
    const [initiatorView, targetView] = [await initiator.getView(), await target.getView()];
    expect(initiatorView).toMatchObject({
      ...sharedFields,
      role: 'initiator',
      with: stock.name,
      queue: shop.queue,
      sent: 2,
      read: 0,
    });
    expect(targetView).toMatchObject({
      ...sharedFields,
      role: 'target',
      with: shop.name,
      queue: stock.queue,
      sent: 0,
      read: 1,
    });
    expect(initiatorView.expiresAt).toBeUndefined();
  });

  it('starts every handle and group that it generates with an underscore', async (context) => {
    const { initiator, target } = await context.openConversation();
    const names = [await initiator.getView(), await target.getView()].flatMap((view) => [
      view.conversation,
      view.group,
    ]);
    for (const name of names) expect(name).toMatch(/^_/);
  });

  it('delivers nothing for a begin without messages, until one is sent', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const initiator = await shop.begin(stock);
    await stock.expectNoMessages();
    await initiator.send(buildMessages('now'));
    await stock.expectMessages({ sequence: 1, body: 'now' });
  });

  it('finds a conversation by the handle that the initiator chose', async (context) => {
    const { shop, stock } = await context.createServicePair();
    expect((await shop.begin(stock, { conversation: 'order-1234' })).conversation).toBe('order-1234');
    await shop.getEndpoint('order-1234').send(buildMessages('found'));
    await stock.expectMessages({ body: 'found' });
  });

  it('rejects a handle that is in use, also once its conversation is closed', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const begin = () => shop.begin(stock, { conversation: 'order-1', messages: buildMessages('once') });
    const initiator = await begin();
    await expectError(begin(), 'conversation_exists', 'order-1');

    const [{ endpoint: target }] = await stock.expectMessages({ body: 'once' });
    await target.end();
    await shop.expectMessages(END_MESSAGE);
    await initiator.end();
    await expectError(begin(), 'conversation_exists');
  });

  it('accepts only one of several concurrent begins with the same handle', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const begins = createRange(5).map((n) =>
      shop.begin(stock, { conversation: 'order-1', messages: buildMessages(n) }),
    );
    const outcomes = (await Promise.allSettled(begins)).map((outcome) => outcome.reason?.code ?? 'begun');

    expect(outcomes.toSorted()).toEqual(['begun', ...Array(4).fill('conversation_exists')]);
    await stock.expectMessages({ body: outcomes.indexOf('begun') + 1 });
  });

  it('distinguishes handles by service and by letter case', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const kiosk = await context.createService('initiator', context.createUniqueName('Kiosk'));
    await shop.begin(stock, { conversation: 'order', messages: buildMessages('shop') });
    await shop.begin(stock, { conversation: 'Order', messages: buildMessages('Shop') });
    await kiosk.begin(stock, { conversation: 'order', messages: buildMessages('kiosk') });

    for (const { endpoint, body } of await stock.receiveAndCommit(3)) await endpoint.send(buildMessages(body));
    await kiosk.expectMessages({ conversation: 'order', body: 'kiosk' });
    expect(await shop.receiveBodies(1, { conversation: 'order' })).toEqual(['shop']);
    await shop.expectMessages({ conversation: 'Order', body: 'Shop' });
  });

  it('lets a service begin a conversation with itself', async (context) => {
    const self = await context.createService('target', context.createUniqueName('Self'), { contracts: ['DEFAULT'] });
    const { conversation } = await self.begin(self, { messages: buildMessages('out') });
    const locked = await self.receiveBatch();
    expect(locked.endpoint.conversation).not.toBe(conversation);
    await locked.commit({ actions: [locked.endpoint.buildSendAction(buildMessages('back'))] });
    await self.expectMessages({ conversation, body: 'back' });
  });

  it('gives every message a unique id that is stable across deliveries', async (context) => {
    const { shop, stock, initiator, target } = await context.openConversation();
    await initiator.send(buildMessages('same', 'same'));
    await target.send(buildMessages('same', 'same'));
    await target.setTimer({ after: 0 });
    await context.advanceTime(0);

    const first = await stock.receiveBatch({ max: 2 });
    await first.rollback();
    const redelivered = await stock.receiveAndCommit(3);
    expect(redelivered.slice(0, 2).map(({ id }) => id)).toEqual(first.messages.map(({ id }) => id));
    expect(new Set([...redelivered, ...(await shop.receiveAndCommit(2))].map(({ id }) => id)).size).toBe(5);
  });

  it('propagates a trace context to the reader, and ignores an invalid one', async (context) => {
    const { shop, stock, initiator } = await context.openConversation();
    const traceparent = `00-${'1a'.repeat(16)}-${'2b'.repeat(8)}-01`;
    await shop.transact([initiator.buildSendAction(buildMessages(1))], { traceparent });
    await shop.transact([initiator.buildSendAction(buildMessages(2))], { traceparent: 'nonsense' });
    expect((await stock.receiveAndCommit(2)).map((message) => message.traceparent)).toEqual([traceparent, undefined]);
  });

  it.requires('fakeClock')(
    'still works after ten idle years, with its state and its unread message',
    async (context) => {
      const { shop, stock } = await context.createServicePair();
      const initiator = await shop.begin(stock, { messages: buildMessages('read', 'waiting') });
      await (await stock.receiveBatch()).commit({ state: '{"kept":true}' });
      const sentAt = new Date(context.now()).toISOString();

      await context.advanceTime('10y');
      expect(await initiator.getStatus(1)).toEqual({ status: 'processed' });
      const locked = await stock.receiveBatch();
      expect(locked.batch).toMatchObject({ state: '{"kept":true}', messages: [{ body: '"waiting"', sentAt }] });
      await locked.commit({ actions: [locked.endpoint.buildSendAction(buildMessages('at last'))] });
      await shop.expectMessages({ body: 'at last' });
    },
  );

  it('rejects a transaction that begins one handle twice', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const begin = { to: stock.name, conversation: 'order-1', messages: buildMessages(1) };
    await expectError(shop.transact([{ begin }, { begin }]), 'conversation_exists');
    await stock.expectNoMessages();
  });
};
