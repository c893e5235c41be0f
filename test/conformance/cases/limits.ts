import { expect } from 'vitest';
import { expectLimitError } from '../../../test-support/assertions.ts';
import { buildErrorMessage, buildMessages, buildTypedMessage, END_MESSAGE } from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import { buildSeatRequest, NAMED_GROUPS, SEAT_MESSAGE_TYPES } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

const buildNestedJson = (depth) => `${'['.repeat(depth)}${']'.repeat(depth)}`;

export default (it: CaseRegistrar) => {
  it('accepts a request of up to 4 MiB, counted in bytes', async (context) => {
    const { stock, initiator } = await context.openConversation();
    await expectLimitError(initiator.send(buildMessages('x'.repeat(4 * 1024 * 1024))), 'requestBytes');
    await expectLimitError(initiator.send(buildMessages('界'.repeat(700_000), '界'.repeat(700_000))), 'requestBytes');
    await stock.expectNoMessages();
  });

  it('accepts 1,000 messages in a send or a receive', async (context) => {
    const { stock, initiator } = await context.openConversation();
    await expectLimitError(initiator.send(buildMessages(...createRange(1001))), 'messagesPerCall');
    await initiator.send(buildMessages(...createRange(1000)));
    await expectLimitError(stock.poll({ max: 1001 }), 'messagesPerCall');
    expect((await stock.receiveBatch({ max: 1000 })).bodies).toEqual(createRange(1000));
  });

  it('accepts 32 conversations in a transaction', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const buildBeginActions = (count) =>
      createRange(count).map((n) => ({ begin: { to: stock.name, conversation: `c${n}`, messages: buildMessages(n) } }));
    await expectLimitError(shop.transact(buildBeginActions(33)), 'conversationsPerTransaction');
    await stock.expectNoMessages();
    expect(await shop.transact(buildBeginActions(32), { idempotencyKey: 'k' })).toHaveLength(32);

    const buildActions = (endpoint) => [
      endpoint.buildTimerAction({ after: '1h' }),
      endpoint.buildSendAction(buildMessages('more')),
      endpoint.buildEndAction(),
    ];
    expect(await shop.transact(createRange(32).flatMap((n) => buildActions(shop.getEndpoint(`c${n}`))))).toHaveLength(
      96,
    );
  });

  it('closes a batch early, so that its commit can reply to and end each conversation and begin others', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    const audit = await context.createService('initiator', context.createUniqueName('Audit'), {
      contracts: ['DEFAULT'],
    });
    const beginActions = createRange(20).map((n) => ({
      begin: { to: stock.name, targetGroup: 'g', messages: buildMessages(n) },
    }));
    for (const { conversation } of [...(await shop.transact(beginActions)), ...(await shop.transact(beginActions))]) {
      await shop.getEndpoint(conversation).waitForTransfer([{ sequence: 1 }]);
    }

    const locked = await stock.receiveBatch({ max: 1000 });
    expect(locked.messages).toHaveLength(28);
    const replies = locked.messages.flatMap(({ endpoint }) => [
      endpoint.buildSendAction(buildMessages('done')),
      endpoint.buildEndAction(),
    ]);
    const buildBeginActions = (count) =>
      createRange(count).map(() => ({ begin: { to: audit.name, messages: buildMessages('noted') } }));
    await expectLimitError(
      locked.commit({ actions: [...replies, ...buildBeginActions(5)] }),
      'conversationsPerTransaction',
    );
    await locked.commit({ state: '1', actions: [...replies, ...buildBeginActions(4)] });
    expect((await stock.receiveBatch({ max: 1000 })).messages).toHaveLength(12);
  });

  it('accepts as many unhandled messages as fit the transaction', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(...createRange(100)) });
    const locked = await stock.receiveBatch({ max: 100 });
    const ids = locked.messages.map(({ id }) => id);
    await expectLimitError(locked.commit({ unhandled: ids.slice(0, 94) }), 'itemsPerTransaction');
    await locked.commit({ unhandled: ids.slice(0, 93) });
    await stock.waitForDeadLetters(93);
  });

  it('accepts 64 KiB of state, counted in bytes', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    const [maxState, oversizedState] = [`"${'é'.repeat(32_767)}"`, `"${'é'.repeat(32_767)}x"`];
    await expectLimitError(stock.putState('g', oversizedState), 'stateBytes');
    await stock.putState('g', maxState);

    await shop.begin(stock, { targetGroup: 'g', messages: buildMessages(1) });
    const locked = await stock.receiveBatch();
    await expectLimitError(locked.commit({ state: oversizedState }), 'stateBytes');
    await locked.commit();
    expect((await stock.getState('g')) === maxState).toBe(true);
  });

  it('accepts 1,000 open requests on an endpoint', async (context) => {
    const RequestSeats = { ...SEAT_MESSAGE_TYPES.RequestSeats, replyWithin: '1y', expiresAfter: '2y' };
    const { shop, stock } = await context.createServicePair({ types: { ...SEAT_MESSAGE_TYPES, RequestSeats } });
    const initiator = await shop.begin(stock, { messages: createRange(1000).flatMap(buildSeatRequest) });
    await expectLimitError(initiator.send(buildSeatRequest(1)), 'openRequests');

    const locked = await stock.receiveBatch({ max: 1000 });
    await locked.commit({ actions: [locked.endpoint.buildSendAction(buildTypedMessage('SoldOut', undefined, 500))] });
    await shop.expectMessages({ replyTo: 500 });
    expect(await initiator.send(buildSeatRequest(1))).toEqual([1001]);
  });

  it('accepts 100 timers on an endpoint, with the longest names', async (context) => {
    const { shop, initiator } = await context.openConversation();
    const buildTimerName = (n) => `${n}`.padEnd(256, '界');
    await shop.transact(
      createRange(100).map((n) => initiator.buildTimerAction({ name: buildTimerName(n), after: '1y' })),
    );
    await expectLimitError(initiator.setTimer({ name: 'one more', after: '1y' }), 'timers');

    await initiator.setTimer({ name: buildTimerName(1), after: '2y' });
    await initiator.setTimer({ name: buildTimerName(2), after: null });
    await initiator.setTimer({ name: 'one more', after: '1y' });
    expect((await initiator.getView()).timers).toHaveLength(100);
  });

  it('accepts JSON nested 100 deep, and can still return it as undelivered', async (context) => {
    const { shop, stock, initiator, target } = await context.openConversation();
    for (const depth of [101, 30_000]) {
      await expectLimitError(initiator.send([{ body: buildNestedJson(depth) }]), 'jsonDepth');
      await expectLimitError(stock.putState('g', buildNestedJson(depth)), 'jsonDepth');
    }
    await initiator.send([{ body: buildNestedJson(100) }, { body: buildNestedJson(100) }]);
    expect(await stock.receiveAndCommit(1)).toMatchObject([{ raw: buildNestedJson(100) }]);
    await target.end();
    await shop.expectMessages({ raw: expect.stringContaining(buildNestedJson(100)) }, END_MESSAGE);
  });

  it('limits names, descriptions, waits and locks', async (context) => {
    const { shop, stock, initiator } = await context.openConversation();
    const longName = 'n'.repeat(257);
    await expectLimitError(shop.begin(stock, { group: longName }), 'nameLength');
    await expectLimitError(initiator.setTimer({ name: longName, after: 1 }), 'nameLength');
    await expectLimitError(
      shop.transact([initiator.buildSendAction(buildMessages(1))], { idempotencyKey: longName }),
      'nameLength',
    );
    await expectLimitError(initiator.end({ code: 1, description: 'd'.repeat(3001) }), 'descriptionLength');
    await expectLimitError(stock.poll({ wait: 21 }), 'waitSeconds');
    await expectLimitError(stock.poll({ lockFor: '13h' }), 'lockSeconds');

    await initiator.end({ code: 1, description: 'd'.repeat(3000) });
    await stock.expectMessages(buildErrorMessage(1));
  });
};
