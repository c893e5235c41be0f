import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import { buildMessages } from '../../../test-support/builders.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it.requires('fakeClock', 'oneBroker')(
    'keeps a closed conversation readable and erasable while its messages are retained',
    async (context) => {
      const { shop, stock } = await context.createServicePair({ queue: { retention: '1y' } });
      const completeConversation = async (conversation: string) => {
        await shop.begin(stock, { conversation, messages: buildMessages(conversation), end: true });
        const [{ endpoint }] = await stock.receiveAndCommit(2);
        await endpoint.end();
        return endpoint.conversation;
      };
      const [erasedHandle, keptHandle] = [await completeConversation('erased'), await completeConversation('kept')];
      await context.advanceTime('300d');
      for (const [service, handle] of [
        [shop, 'erased'],
        [stock, erasedHandle],
      ] as const) {
        expect((await service.admin.history(service.name, handle)).messages[0]).toMatchObject({ body: '"erased"' });
      }
      expect(await shop.admin.erase(shop.name, 'erased')).toEqual({ records: 3, done: true });
      await expectError(stock.admin.erase(stock.name, erasedHandle), 'unknown_conversation');

      await context.advanceTime('100d');
      await expectError(stock.admin.history(stock.name, keptHandle), 'unknown_conversation');
    },
  );

  it('neither redelivers a retained message nor lists it as a dead letter', async (context) => {
    const { shop, stock } = await context.createServicePair({ queue: { retention: '7d' } });
    const initiator = await shop.begin(stock, { messages: buildMessages(1, 2, 3) });
    await (await stock.receiveBatch({ max: 2 })).commit();
    await stock.expectMessages({ body: 3 });
    await initiator.waitForStatus(1, 'processed');
    await stock.waitForDeadLetters(0);
  });

  it.requires('fakeClock')('puts no limit on how long an unread message waits', async (context) => {
    const { shop, stock } = await context.createServicePair({ queue: { retention: '1h' } });
    const body = 'x'.repeat(500_000);
    const initiator = await shop.begin(stock, { messages: buildMessages(`${body}1`, `${body}2`) });
    await stock.receiveAndCommit(1);
    await context.advanceTime('60d');

    await initiator.waitForStatus(1, 'processed');
    const [second] = await stock.expectMessages({ sequence: 2 });
    expect(second.body === `${body}2`).toBe(true);
  });
};
