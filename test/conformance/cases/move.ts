import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import { buildMessages, buildTimerMessage, END_MESSAGE } from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import { NAMED_GROUPS } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it("moves unread messages, in order, and delivers them with the new group's state", async (context) => {
    const { stock, initiator, target } = await context.openConversation();
    const { group: formerGroup } = await target.getView();
    await stock.putState('customer-7', '"known"');
    await initiator.send(buildMessages(1, 2));
    await target.move('customer-7');
    await initiator.send(buildMessages(3));

    expect((await target.getView()).group).toBe('customer-7');
    const locked = await stock.receiveBatch();
    expect(locked.batch).toMatchObject({ group: 'customer-7', state: '"known"', messages: [{ body: '1' }] });
    await locked.commit();
    await stock.expectNoMessages({ group: formerGroup });
    await stock.expectMessages({ body: 2 }, { body: 3 });
  });

  it('moves in a commit, and deletes the private group that it left', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages('who I am', 'what I want') });
    const locked = await stock.receiveBatch();
    await locked.commit({ state: '"private"', actions: [locked.endpoint.buildMoveAction('customer-7')] });

    expect((await stock.receiveBatch()).batch).toMatchObject({
      group: 'customer-7',
      state: 'null',
      messages: [{ sequence: 2 }],
    });
    await context.waitUntil(async () => expect(await stock.getState(locked.batch.group)).toBe('null'));
  });

  it('rejects the commit of a reader whose conversation was moved by another call', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1) });
    const locked = await stock.receiveBatch();
    await locked.endpoint.move('elsewhere');

    await expectError(
      locked.commit({ actions: [locked.endpoint.buildSendAction(buildMessages('stale'))] }),
      'lock_lost',
    );
    expect((await stock.receiveBatch()).batch).toMatchObject({
      group: 'elsewhere',
      attempt: 1,
      messages: [{ body: '1' }],
    });
    await shop.expectNoMessages();
  });

  it('waits for the reader of the group that it moves into', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    await shop.begin(stock, { targetGroup: 'from', messages: buildMessages('read', 'moved') });
    const [{ endpoint }] = await stock.receiveAndCommit(1);
    await shop.begin(stock, { targetGroup: 'to', messages: buildMessages('held') });
    const locked = await stock.receiveBatch({ group: 'to' });

    await endpoint.move('to');
    await stock.expectNoMessages();
    await locked.commit();
    await stock.expectMessages({ body: 'moved' });
  });

  it('delivers once and in order after moving away and back', async (context) => {
    const { stock, initiator, target } = await context.openConversation();
    for (const [index, group] of ['a', 'b', 'a', 'a', 'c'].entries()) {
      await Promise.all([initiator.send(buildMessages(index)), target.move(group)]);
    }
    await context.advanceTime(1);
    await stock.expectMessages(...[0, 1, 2, 3, 4].map((body) => ({ body })));
  });

  it('moves timers and parley.End with the conversation', async (context) => {
    const { stock, initiator, target } = await context.openConversation();
    await target.setTimer({ name: 'nudge', after: 1 });
    await target.move('first');
    await context.advanceTime(1);
    expect(await stock.receiveAndCommit(1, { group: 'first' })).toMatchObject([buildTimerMessage('nudge')]);

    await initiator.end();
    await target.move('second');
    expect(await stock.receiveAndCommit(1, { group: 'second' })).toMatchObject([END_MESSAGE]);
  });

  it.requires('fakeClock')('moves a backlog that exceeds one transaction', async (context) => {
    const { stock, initiator, target } = await context.openConversation();
    for (const n of createRange(120)) await initiator.send(buildMessages(n));
    await target.move('new');
    await context.advanceTime(5);
    expect(await stock.receiveBodies(120, { group: 'new' })).toEqual(createRange(120));
    await stock.expectNoMessages();
  });

  it('moves a conversation into a private group, which then outlives its first conversation', async (context) => {
    const { shop, stock, target: owner } = await context.openConversation();
    const { group } = await owner.getView();
    await stock.putState(group, '"shared"');
    await shop.begin(stock, { messages: buildMessages('first', 'second') });
    const [{ endpoint: member }] = await stock.receiveAndCommit(1);
    await member.move(group);
    await owner.end();

    const locked = await stock.receiveBatch();
    expect(locked.batch).toMatchObject({ group, state: '"shared"', messages: [{ body: '"second"' }] });
    await locked.commit({ actions: [member.buildEndAction()] });
    await context.waitUntil(async () => expect(await stock.getState(group)).toBe('null'));
  });
};
