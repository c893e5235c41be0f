import { expect } from 'vitest';
import { buildMessages, END_MESSAGE } from '../../../test-support/builders.ts';
import type { CaseRegistrar } from '../suite.ts';

async function createPullFixture(context) {
  const pair = await context.createServicePair();
  const log = await context.createService('target', `${pair.stock.name}.log`, { contracts: ['DEFAULT'] });
  await pair.stock.activate('pull', { timeout: 20 });
  return { ...pair, log };
}

export default (it: CaseRegistrar) => {
  it('invokes the target with its queue and its timeout, and lets it receive', async (context) => {
    const { shop, stock, log } = await createPullFixture(context);
    await shop.begin(stock, { messages: buildMessages(1, 2, 3) });
    expect(await shop.receiveBodies(3)).toEqual([{ echo: 1 }, { echo: 2 }, { echo: 3 }]);

    const [event] = await log.receiveBodies(1);
    expect(event).toMatchObject({ queue: stock.queue, groups: expect.any(Array) });
    expect(event.timeoutSeconds).toBeLessThanOrEqual(20);
  });

  it('starts no reader while the queue is empty, and one when a message arrives', async (context) => {
    const { shop, stock, log } = await createPullFixture(context);
    await context.advanceTime(context.usesFakeClock ? '1h' : 6);
    await log.expectNoMessages();
    await shop.begin(stock, { messages: buildMessages(1) });
    await shop.expectMessages({ body: { echo: 1 } });
  });

  it.requires('fakeClock')('stops starting readers once the queue is drained', async (context) => {
    const { shop, stock, log } = await createPullFixture(context);
    await shop.begin(stock, { messages: buildMessages(1) });
    await shop.receiveAndCommit(1);
    await context.advanceTime('1h');
    await log.expectMessages({ sequence: 1 }, END_MESSAGE);
    expect(context.getEvents('activation_failed')).toEqual([]);
  });

  it.requires('fakeClock')('starts a reader for the group of one that crashed', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await context.createService('target', `${stock.name}.log`, { contracts: ['DEFAULT'] });
    await shop.begin(stock, { messages: buildMessages(1) });
    await stock.receiveBatch({ lockFor: '10m' });
    await stock.activate('pull');
    await context.advanceTime('9m');
    await shop.expectNoMessages();
    await context.advanceTime('65s');
    await shop.expectMessages({ body: { echo: 1 } });
  });
};
