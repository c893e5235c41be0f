import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import { buildMessages, buildTypedMessage, END_MESSAGE } from '../../../test-support/builders.ts';
import { buildSeatRequest, NAMED_GROUPS, SEAT_MESSAGE_TYPES } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('applies several actions in order, with a result for each', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const endpoint = shop.getEndpoint('order-1');
    const results = await shop.transact([
      { begin: { to: stock.name, conversation: 'order-1', group: 'orders', messages: buildMessages('a') } },
      endpoint.buildSendAction(buildMessages('b', 'c')),
      endpoint.buildEndAction(),
    ]);

    expect(results).toEqual([
      { conversation: 'order-1', group: 'orders', sent: [{ sequence: 1 }] },
      { sent: [{ sequence: 2 }, { sequence: 3 }] },
      {},
    ]);
    await stock.expectMessages({ body: 'a' }, { body: 'b' }, { body: 'c' }, END_MESSAGE);
  });

  it('applies no action when one is rejected', async (context) => {
    const { shop, stock, initiator } = await context.openConversation();
    const before = await initiator.getView();
    const actions = [
      initiator.buildSendAction(buildMessages('lost')),
      initiator.buildTimerAction({ after: '1h' }),
      initiator.buildMoveAction('elsewhere'),
      { begin: { to: stock.name, conversation: 'second', messages: buildMessages('lost') } },
      shop.getEndpoint('missing').buildSendAction(buildMessages('rejected')),
    ];
    await expectError(shop.transact(actions), 'unknown_conversation', 'missing');

    expect(await initiator.getView()).toEqual(before);
    await expectError(shop.getEndpoint('second').getView(), 'unknown_conversation');
    await stock.expectNoMessages();
  });

  it('rejects an action on a conversation that an earlier action ended', async (context) => {
    const { shop, initiator } = await context.openConversation();
    await expectError(
      shop.transact([initiator.buildEndAction(), initiator.buildSendAction(buildMessages('late'))]),
      'conversation_ended',
    );
    expect((await initiator.getView()).state).toBe('open');
  });

  it('commits the acknowledgement, the state, the reply and the timer together', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    const initiator = await shop.begin(stock, { targetGroup: 'show', messages: buildMessages('ask') });
    const locked = await stock.receiveBatch();
    const actions = [
      locked.endpoint.buildSendAction(buildMessages('reply')),
      locked.endpoint.buildTimerAction({ name: 'nudge', after: '1h' }),
    ];
    expect(await locked.commit({ state: '{"left":9}', actions })).toEqual([{ sent: [{ sequence: 1 }] }, {}]);

    expect(await stock.getState('show')).toBe('{"left":9}');
    expect(await locked.endpoint.getView()).toMatchObject({ read: 1, sent: 1, timers: [{ name: 'nudge' }] });
    await initiator.waitForStatus(1, 'processed');
    await shop.expectMessages({ body: 'reply' });
  });

  it('applies nothing of a rejected commit, and keeps the lock valid for another commit', async (context) => {
    const { shop, stock } = await context.createServicePair({
      types: SEAT_MESSAGE_TYPES,
      queue: { targetGroups: 'named' },
    });
    await shop.begin(stock, { targetGroup: 'show', messages: buildSeatRequest(1) });
    const locked = await stock.receiveBatch();
    const validActions = [
      locked.endpoint.buildSendAction(buildTypedMessage('Note', 'first try')),
      locked.endpoint.buildTimerAction({ after: '1h' }),
    ];
    await expectError(
      locked.commit({ state: '1', actions: [...validActions, locked.endpoint.buildSendAction(buildSeatRequest(1))] }),
      'wrong_sender',
    );

    expect(await stock.getState('show')).toBe('null');
    expect(await locked.endpoint.getView()).toMatchObject({ read: 0, sent: 0, timers: [] });
    await locked.commit({ actions: [locked.endpoint.buildSendAction(buildTypedMessage('SoldOut'))] });
    await shop.expectMessages({ type: 'SoldOut', sequence: 1 });
  });

  it('commits the first `count` messages, and releases the rest with no failure counted', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1, 2, 3) });
    await (await stock.receiveBatch({ max: 3 })).commit({ count: 1, state: '"after 1"' });

    const rest = await stock.receiveBatch({ max: 3 });
    expect(rest.bodies).toEqual([2, 3]);
    expect(rest.batch).toMatchObject({ attempt: 1, state: '"after 1"' });
  });

  it('returns the first response to a repeated commit, and applies it once', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1, 2) });
    const locked = await stock.receiveBatch();
    const decision = { actions: [locked.endpoint.buildSendAction(buildMessages('reply'))] };
    const [first, concurrent] = await Promise.all([locked.commit(decision), locked.commit(decision)]);
    expect(concurrent).toEqual(first);

    await stock.expectMessages({ body: 2 });
    expect(await locked.commit(decision)).toEqual(first);
    await shop.expectMessages({ body: 'reply' });
  });

  it('does not report success for another commit under a lock that was already used', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1) });
    const locked = await stock.receiveBatch();
    await locked.commit({ actions: [locked.endpoint.buildSendAction(buildMessages('first'))] });

    await expect(
      locked.commit({ actions: [locked.endpoint.buildSendAction(buildMessages('second'))] }),
    ).rejects.toMatchObject({ status: 409 });
    await shop.expectMessages({ body: 'first' });
  });

  it('acts in a commit as the service that received, or as another on the same queue', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const neighbour = await context.createService('target', context.createUniqueName('Neighbour'), {
      queue: stock.queue,
    });
    const audit = await context.createService('target', context.createUniqueName('Audit'), { contracts: ['DEFAULT'] });
    await shop.begin(stock, { messages: buildMessages(1) });

    const begin = { to: audit.name, messages: buildMessages('noted') };
    await (await stock.receiveBatch()).commit({ actions: [{ begin }, { service: neighbour.name, begin }] });
    const senders = (await audit.receiveAndCommit(2)).map(({ from }) => from);
    expect(senders.toSorted()).toEqual([neighbour.name, stock.name]);
  });
};
