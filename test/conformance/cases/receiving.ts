import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import { buildMessages } from '../../../test-support/builders.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('returns one message by default, and never more than `max`', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const initiator = await shop.begin(stock, { messages: buildMessages(1, 2, 3) });
    await initiator.send(buildMessages(4, 5, 6));
    const batches = [];
    for (const max of [undefined, 3, 10]) {
      const locked = await stock.receiveBatch({ max });
      batches.push(locked.bodies);
      await locked.commit();
    }
    expect(batches).toEqual([[1], [2, 3, 4], [5, 6]]);
  });

  it('returns only the requested conversation, and leaves the rest of its group ready', async (context) => {
    const { shop, stock } = await context.createServicePair();
    for (const conversation of ['a', 'b'])
      await shop.begin(stock, { conversation, group: 'till', messages: buildMessages(conversation) });
    for (const { endpoint, body } of await stock.receiveAndCommit(2)) await endpoint.send(buildMessages(body));

    const locked = await shop.receiveBatch({ conversation: 'b', max: 10 });
    expect(locked.bodies).toEqual(['b']);
    await locked.commit();
    await shop.expectNoMessages({ conversation: 'b' });
    await shop.expectMessages({ body: 'a' });
  });

  it('returns nothing for a group that was never used', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1) });
    await stock.expectNoMessages({ group: 'never-used' });
    await stock.expectMessages({ body: 1 });
  });

  it('returns nothing after a long poll has waited for `wait`', async (context) => {
    const { stock } = await context.createServicePair();
    const startedAt = performance.now();
    await stock.expectNoMessages({ wait: 1 });
    expect(performance.now() - startedAt).toBeGreaterThan(900);
  });

  for (const filterKind of ['queue', 'group', 'conversation']) {
    it(`ends a long poll on a ${filterKind} with the message that arrives during it`, async (context) => {
      const { stock, initiator, target } = await context.openConversation();
      const filter = filterKind === 'queue' ? {} : { [filterKind]: (await target.getView())[filterKind] };
      const longPoll = stock.poll({ wait: 20, ...filter });
      await stock.expectNoMessages({ wait: 0.2, group: 'idle' });
      await initiator.send(buildMessages('wake up'));
      expect((await longPoll)?.bodies).toEqual(['wake up']);
    });
  }

  it('ends a long poll when another reader unlocks the group', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1, 2) });
    const locked = await stock.receiveBatch();
    const longPoll = stock.poll({ wait: 20 });
    await stock.expectNoMessages({ wait: 0.2 });
    await locked.commit();
    expect((await longPoll)?.bodies).toEqual([2]);
  });

  it('returns nothing to a long poll that its caller aborts', async (context) => {
    const { stock } = await context.createServicePair();
    expect(await stock.api.receive(stock.queue, { wait: 20 }, { signal: AbortSignal.timeout(100) })).toBeUndefined();
  });

  it('serves the services that share a queue, naming the one that each message is for', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const returns = await context.createService('target', context.createUniqueName('Returns'), {
      queue: stock.queue,
      contracts: ['DEFAULT'],
    });
    await shop.begin(returns, { messages: buildMessages('broken') });

    const locked = await stock.receiveBatch();
    expect(locked.messages).toMatchObject([{ service: returns.name }]);
    await locked.commit({ actions: [locked.endpoint.buildSendAction(buildMessages('refunded'))] });
    await shop.expectMessages({ from: returns.name, body: 'refunded' });
  });

  it('finds the conversation of a service that has just been added to the queue', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const kiosk = await context.createService('initiator', context.createUniqueName('Kiosk'), { queue: shop.queue });
    await kiosk.begin(stock, { conversation: 'order', messages: buildMessages('question') });
    await (await stock.receiveAndCommit(1))[0].endpoint.send(buildMessages('reply'));

    expect(await shop.receiveAndCommit(1, { conversation: 'order' })).toMatchObject([
      { service: kiosk.name, body: 'reply' },
    ]);
  });

  it('requires `service` when two services on one queue have the same handle', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const kiosk = await context.createService('initiator', context.createUniqueName('Kiosk'), { queue: shop.queue });
    for (const sender of [shop, kiosk])
      await sender.begin(stock, { conversation: 'order', messages: buildMessages(sender.name) });
    for (const { endpoint, body } of await stock.receiveAndCommit(2)) await endpoint.send(buildMessages(body));

    await context.waitForCacheExpiry();
    await expectError(shop.poll({ conversation: 'order' }), 'invalid_request', 'service');
    for (const service of [kiosk.name, shop.name]) {
      expect(await shop.receiveBodies(1, { conversation: 'order', service })).toEqual([service]);
    }
  });
};
