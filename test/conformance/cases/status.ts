import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import { buildMessages, buildUndeliveredMessage, END_MESSAGE } from '../../../test-support/builders.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('follows a message from queued through processing to processed', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const initiator = await shop.begin(stock, { messages: buildMessages(1, 2) });
    await initiator.waitForStatus(1, 'queued');

    const first = await stock.receiveBatch();
    await initiator.waitForStatus(1, 'processing');
    await initiator.waitForStatus(2, 'queued');
    await first.rollback();
    await initiator.waitForStatus(1, 'queued');

    await (await stock.receiveBatch()).commit();
    await initiator.waitForStatus(1, 'processed');
    await initiator.waitForStatus(2, 'queued');
  });

  it("returns the status of the target's messages", async (context) => {
    const { shop, target } = await context.openConversation();
    await target.send(buildMessages('reply'));
    await target.waitForStatus(1, 'queued');
    await shop.receiveAndCommit(1);
    await target.waitForStatus(1, 'processed');
  });

  it('reports a message as queued again once its lock has expired', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const initiator = await shop.begin(stock, { messages: buildMessages(1) });
    await stock.receiveBatch({ lockFor: 1 });
    await context.advanceTime(2.5);
    await initiator.waitForStatus(1, 'queued');
  });

  it('rejects a sequence that was never sent', async (context) => {
    const { initiator, target } = await context.openConversation();
    await expectError(initiator.getStatus(2), 'unknown_message');
    await expectError(target.getStatus(1), 'unknown_message');
  });

  it.requires('fakeClock')('keeps a closed conversation for 30 days, and then frees its handle', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const initiator = await shop.begin(stock, { conversation: 'order-1', messages: buildMessages('read', 'unread') });
    const locked = await stock.receiveBatch();
    await locked.commit({ actions: [locked.endpoint.buildEndAction()] });
    await shop.expectMessages(buildUndeliveredMessage(2, 'discarded', 'unread'), END_MESSAGE);
    await initiator.end();

    await context.advanceTime('29d23h');
    expect((await initiator.getView()).state).toBe('closed');
    await initiator.waitForStatus(1, 'processed');
    await initiator.waitForStatus(2, 'discarded');
    // A dead letter that still has its body would prevent the conversation's deletion.
    await stock.admin.eraseMessage(stock.name, locked.endpoint.conversation, { sequence: 2 });

    await context.advanceTime('1d');
    await expectError(initiator.getStatus(1), 'unknown_conversation');
    await shop.begin(stock, { conversation: 'order-1', messages: buildMessages('anew', 'and more') });
    await initiator.waitForStatus(2, 'queued');
    await stock.expectMessages({ sequence: 1, body: 'anew' }, { sequence: 2, body: 'and more' });
    await initiator.waitForStatus(2, 'processed');
  });

  it.requires('fakeClock')('returns a status for as long as the other side stays open', async (context) => {
    const { stock, initiator } = await context.openConversation();
    await initiator.send(buildMessages('last'));
    await initiator.end();
    await context.advanceTime('1y');
    await initiator.waitForStatus(2, 'queued');
    await stock.expectMessages({ body: 'last' }, END_MESSAGE);
    await initiator.waitForStatus(2, 'processed');
  });
};
