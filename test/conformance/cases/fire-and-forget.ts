import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import {
  buildMessages,
  buildTimerMessage,
  buildUndeliveredMessage,
  END_MESSAGE,
} from '../../../test-support/builders.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('delivers the messages and then the end', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const initiator = await shop.begin(stock, { messages: buildMessages(1, 2), end: true });
    await expectError(initiator.send(buildMessages(3)), 'conversation_ended');

    const [{ endpoint: target }] = await stock.expectMessages({ body: 1 }, { body: 2 }, END_MESSAGE);
    await target.end();
    await initiator.waitForStatus(2, 'processed');
    await context.waitUntil(async () => expect((await initiator.getView()).state).toBe('closed'));
    await shop.expectNoMessages();
  });

  it("defers the target's end until its timers have fired, with afterTimers", async (context) => {
    const { shop, stock } = await context.createServicePair();
    const initiator = await shop.begin(stock, { messages: buildMessages('remind me'), end: true });
    const [{ endpoint: target }] = await stock.receiveAndCommit(2);
    const { conversation } = target;
    await stock.transact([target.buildTimerAction({ after: 2 }), { end: { conversation, afterTimers: true } }]);
    expect((await target.getView()).state).toBe('peer_ended');

    const locked = await stock.receiveWithin(3);
    expect(locked.messages).toMatchObject([buildTimerMessage(null)]);
    await locked.commit();
    await context.waitUntil(async () => expect((await initiator.getView()).state).toBe('closed'));
  });

  it('ends immediately despite afterTimers when the initiator was not fire-and-forget', async (context) => {
    const { stock, initiator, target } = await context.openConversation();
    await initiator.end();
    await stock.expectMessages(END_MESSAGE);
    await stock.transact([
      target.buildTimerAction({ after: '1h' }),
      { end: { conversation: target.conversation, afterTimers: true } },
    ]);
    expect(await target.getView()).toMatchObject({ state: 'closed', timers: [] });
  });

  it('records an unread message as a dead letter, with no system message to the sender', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const initiator = await shop.begin(stock, { messages: buildMessages('read', 'unread'), end: true });
    const locked = await stock.receiveBatch();
    await locked.commit({ actions: [locked.endpoint.buildEndAction({ code: 'no', description: 'Not wanted.' })] });

    expect(await stock.waitForDeadLetters(1)).toMatchObject([
      { body: '"unread"', reason: 'discarded', from: shop.name },
    ]);
    await initiator.waitForStatus(2, 'discarded');
    await shop.expectNoMessages();
  });

  it('returns a reply to the target as undelivered, since the initiator has ended', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages('ask'), end: true });
    const locked = await stock.receiveBatch({ max: 1 });
    await locked.commit({
      actions: [locked.endpoint.buildSendAction(buildMessages('reply')), locked.endpoint.buildEndAction()],
    });

    await stock.expectMessages(buildUndeliveredMessage(1, 'discarded', 'reply'));
    await shop.expectNoMessages();
  });

  it('dead-letters a message that expires unread, without notifying its sender, and still ends', async (context) => {
    const { shop, stock } = await context.createServicePair({
      types: { Quote: { sentBy: 'initiator', expiresAfter: 1 } },
    });
    await shop.begin(stock, { messages: buildMessages('stale'), end: true });
    await context.advanceTime(1);
    expect(await stock.waitForDeadLetters(1)).toMatchObject([{ body: '"stale"', reason: 'expired' }]);
    await stock.expectMessages(END_MESSAGE);
    await shop.expectNoMessages();
  });
};
