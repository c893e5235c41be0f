import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import { buildMessages, buildUndeliveredMessage, END_MESSAGE } from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import { NAMED_GROUPS } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('delivers parley.End after all earlier messages, and closes when both sides have ended', async (context) => {
    const { shop, stock, initiator, target } = await context.openConversation();
    await initiator.send(buildMessages('a'));
    await initiator.send(buildMessages('b'));
    await initiator.end();
    expect((await initiator.getView()).state).toBe('ended');

    await stock.expectMessages({ body: 'a' }, { body: 'b' }, { ...END_MESSAGE, from: shop.name, body: {} });
    expect((await target.getView()).state).toBe('peer_ended');
    await target.end();
    expect((await target.getView()).state).toBe('closed');
    await context.waitUntil(async () => expect((await initiator.getView()).state).toBe('closed'));
    await shop.expectNoMessages();
  });

  it('delivers parley.Error instead of parley.End when a side ends with an error', async (context) => {
    const { shop, target } = await context.openConversation();
    await target.send(buildMessages('partial'));
    await target.end({ code: 402, description: 'card "declined"\n' });
    await shop.expectMessages(
      { body: 'partial' },
      { type: 'parley.Error', body: { code: 402, description: 'card "declined"\n' } },
    );
  });

  it('rejects every action on a side that has ended', async (context) => {
    const { stock, initiator } = await context.openConversation();
    await initiator.end();
    await expectError(initiator.end(), 'conversation_ended');
    await expectError(initiator.send(buildMessages('late')), 'conversation_ended');
    await expectError(initiator.setTimer({ after: 1 }), 'conversation_ended');
    await expectError(initiator.move('elsewhere'), 'conversation_ended');
    await stock.expectMessages(END_MESSAGE);
  });

  it("dead-letters the ending side's unread messages, and returns them to their sender", async (context) => {
    const { shop, stock, initiator, target } = await context.openConversation();
    await initiator.send(buildMessages({ pay: 1 }));
    await initiator.send(buildMessages({ pay: 2 }));
    await target.end();

    const [first] = await shop.expectMessages(
      buildUndeliveredMessage(2, 'discarded', { pay: 1 }),
      buildUndeliveredMessage(3, 'discarded', { pay: 2 }),
      END_MESSAGE,
    );
    expect(first.body).toEqual({ about: 2, reason: 'discarded', type: 'DEFAULT', body: { pay: 1 } });
    await stock.expectNoMessages();
    await initiator.waitForStatus(1, 'processed');
    await initiator.waitForStatus(3, 'discarded', 'discarded');
    expect(await stock.waitForDeadLetters(2)).toMatchObject([{ body: '{"pay":1}' }, { body: '{"pay":2}' }]);
  });

  it('discards the uncommitted part of a batch when the commit ends the conversation', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1, 2, 3) });
    const locked = await stock.receiveBatch({ max: 2 });
    await locked.commit({
      count: 1,
      actions: [locked.endpoint.buildSendAction(buildMessages('bye')), locked.endpoint.buildEndAction()],
    });

    const received = await shop.receiveAndCommit(4);
    expect(received.filter(({ sequence }) => sequence === 0)).toMatchObject([
      buildUndeliveredMessage(2, 'discarded', 2),
      buildUndeliveredMessage(3, 'discarded', 3),
      END_MESSAGE,
    ]);
    expect(received.at(-1)).toMatchObject(END_MESSAGE);
    await stock.expectNoMessages();
  });

  it.requires('fakeClock')('ends a conversation whose backlog exceeds one transaction', async (context) => {
    const { shop, stock, initiator, target } = await context.openConversation();
    for (const n of createRange(120)) await initiator.send(buildMessages(n));
    await initiator.send(buildMessages(...createRange(300).map((n) => 120 + n)));
    await target.end();
    await context.advanceTime(5);

    await shop.expectMessages(
      ...createRange(420).map((n) => buildUndeliveredMessage(n + 1, 'discarded', n)),
      END_MESSAGE,
    );
    await stock.waitForDeadLetters(420);
  });

  it.requires('oneBroker')('rejects a send outside a commit when the other side has ended', async (context) => {
    const { stock, initiator, target } = await context.openConversation();
    await target.end();
    await expectError(initiator.send(buildMessages('late')), 'peer_ended');
    expect((await initiator.getView()).sent).toBe(1);
    await stock.waitForDeadLetters(0);
  });

  it('lets a commit send to a side that has ended, and reports that message as undelivered', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    const initiator = await shop.begin(stock, { targetGroup: 'show', messages: buildMessages('ask') });
    const locked = await stock.receiveBatch();
    await initiator.end();
    await locked.commit({
      state: '"granted"',
      actions: [locked.endpoint.buildSendAction(buildMessages({ seats: 4 }))],
    });

    expect(await stock.getState('show')).toBe('"granted"');
    const received = (await stock.receiveAndCommit(2)).toSorted((a, b) => a.type.localeCompare(b.type));
    expect(received).toMatchObject([END_MESSAGE, buildUndeliveredMessage(1, 'discarded', { seats: 4 })]);
    await locked.endpoint.waitForStatus(1, 'discarded');
    await shop.expectNoMessages();
  });

  it("delivers parley.Undelivered to the sender's group after the sender has ended", async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.putState('till', '"open"');
    const initiator = await shop.begin(stock, { group: 'till', messages: buildMessages('read', 'unread') });
    await initiator.end();
    const locked = await stock.receiveBatch();
    await locked.commit({ actions: [locked.endpoint.buildEndAction()] });

    const undelivered = await shop.receiveBatch({ max: 10 });
    expect(undelivered.batch).toMatchObject({ group: 'till', state: '"open"' });
    expect(undelivered.messages).toMatchObject([
      { ...buildUndeliveredMessage(2, 'discarded', 'unread'), conversation: initiator.conversation },
    ]);
    await undelivered.commit();
    await shop.expectNoMessages();
  });

  it('keeps a pending parley.Undelivered when its side ends, and drops other system messages', async (context) => {
    const { shop, stock, initiator, target } = await context.openConversation();
    await initiator.send(buildMessages('unread'));
    await initiator.setTimer({ after: 0 });
    await target.end();
    await initiator.waitForStatus(2, 'discarded');
    await context.advanceTime(0);
    await initiator.end();

    await shop.expectMessages(buildUndeliveredMessage(2, 'discarded', 'unread'));
    await stock.expectNoMessages();
    await shop.waitForDeadLetters(0);
  });

  it('rejects the commit of a reader whose conversation was ended by another call', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    await shop.begin(stock, { targetGroup: 'show', messages: buildMessages('held') });
    const locked = await stock.receiveBatch();
    await locked.endpoint.end();

    await expectError(locked.commit({ state: '"changed"' }), 'lock_lost');
    expect(await stock.getState('show')).toBe('null');
    await shop.expectMessages(buildUndeliveredMessage(1, 'discarded', 'held'), END_MESSAGE);
  });

  it('accounts for every message when sends race with the end', async (context) => {
    const { shop, initiator, target } = await context.openConversation();
    const sends = createRange(6).map((n) => initiator.send(buildMessages(n)).then(() => [n]));
    const [outcomes] = await Promise.all([Promise.allSettled(sends), target.end()]);
    for (const { reason } of outcomes) if (reason) expect(reason.code).toBe('peer_ended');
    const accepted = outcomes.flatMap((outcome) => outcome.value ?? []);
    await context.advanceTime(1);

    const returned = (await shop.receiveAndCommit(accepted.length + 1)).filter(
      ({ type }) => type === 'parley.Undelivered',
    );
    expect(returned.map(({ body }) => body.body).toSorted()).toEqual(accepted);
    await shop.expectNoMessages();
  });
};
