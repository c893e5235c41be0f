import { expect } from 'vitest';
import { buildMessages } from '../../../test-support/builders.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('accepts sends while paused, and delivers them on resume', async (context) => {
    const { stock, initiator, target } = await context.openConversation();
    await stock.admin.pause(stock.queue);
    await context.waitForCacheExpiry();
    await initiator.send(buildMessages(1, 2));

    await stock.expectNoMessages();
    await stock.expectNoMessages({ conversation: target.conversation });
    await stock.expectNoMessages({ group: (await target.getView()).group });
    await initiator.waitForStatus(2, 'queued');
    await stock.admin.resume(stock.queue);
    await stock.expectMessages({ body: 1 }, { body: 2 });
  });

  it('lets a reader commit a batch that it locked before the pause', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1) });
    const locked = await stock.receiveBatch();
    await stock.admin.pause(stock.queue);
    await locked.commit({ actions: [locked.endpoint.buildSendAction(buildMessages('done'))] });
    await shop.expectMessages({ body: 'done' });
  });

  it('starts no reader while paused, and starts one on resume', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await stock.activate('push');
    await stock.admin.pause(stock.queue);
    await context.waitForCacheExpiry();
    const initiator = await shop.begin(stock, { messages: buildMessages({}) });
    await context.advanceTime(2);
    await initiator.waitForStatus(1, 'queued');

    await stock.admin.resume(stock.queue);
    expect((await shop.receiveWithin(10)).bodies).toMatchObject([{ attempt: 1 }]);
  });

  it('stays paused when a catalog changes the queue', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await stock.admin.pause(stock.queue);
    await stock.admin.applyCatalog({ queues: { [stock.queue]: { maxAttempts: 3 } } });
    await context.waitForCacheExpiry();
    await shop.begin(stock, { messages: buildMessages(1) });
    await stock.expectNoMessages();
  });
};
