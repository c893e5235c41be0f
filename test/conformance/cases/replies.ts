import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import { buildTypedMessage, buildUndeliveredMessage } from '../../../test-support/builders.ts';
import { buildSeatRequest, SEAT_MESSAGE_TYPES } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

const withRequestOptions = (options) => ({
  types: { ...SEAT_MESSAGE_TYPES, RequestSeats: { ...SEAT_MESSAGE_TYPES.RequestSeats, ...options } },
});
const buildReplyTimeoutMessage = (about) => ({ type: 'parley.ReplyTimeout', sequence: 0, body: { about } });

export default (it: CaseRegistrar) => {
  it('infers `replyTo` when only one open request matches', async (context) => {
    const { shop, stock } = await context.createServicePair({ types: SEAT_MESSAGE_TYPES });
    const initiator = await shop.begin(stock, {
      messages: [...buildTypedMessage('Note', 'hello'), ...buildSeatRequest(2)],
    });
    expect((await initiator.getView()).openRequests).toEqual([2]);
    const [{ endpoint: target }] = await stock.receiveAndCommit(2);
    await target.send(buildTypedMessage('SoldOut'));

    await shop.expectMessages({ type: 'SoldOut', replyTo: 2, body: null });
    expect((await initiator.getView()).openRequests).toEqual([]);
  });

  it('requires `replyTo` when several requests match, and accepts the replies in any order', async (context) => {
    const { shop, stock } = await context.createServicePair({ types: SEAT_MESSAGE_TYPES });
    await shop.begin(stock, { messages: [...buildSeatRequest(1), ...buildSeatRequest(2)] });
    const locked = await stock.receiveBatch({ max: 2 });
    await expectError(
      locked.commit({ actions: [locked.endpoint.buildSendAction(buildTypedMessage('SoldOut'))] }),
      'invalid_reply',
      'replyTo',
    );

    await locked.commit({
      actions: [
        locked.endpoint.buildSendAction([
          ...buildTypedMessage('SoldOut', undefined, 2),
          ...buildTypedMessage('SeatsGranted', 1),
        ]),
      ],
    });
    await shop.expectMessages({ type: 'SoldOut', replyTo: 2 }, { type: 'SeatsGranted', replyTo: 1 });
  });

  it('rejects a reply to anything but an open request', async (context) => {
    const { shop, stock } = await context.createServicePair({ types: SEAT_MESSAGE_TYPES });
    const initiator = await shop.begin(stock, { messages: buildTypedMessage('Note', 'not a request') });
    const [{ endpoint: target }] = await stock.receiveAndCommit(1);
    await expectError(target.send(buildTypedMessage('SoldOut')), 'invalid_reply', 'SoldOut');
    await expectError(target.send(buildTypedMessage('SoldOut', undefined, 1)), 'invalid_reply');

    await initiator.send(buildSeatRequest(1));
    await stock.receiveAndCommit(1);
    await expectError(target.send(buildTypedMessage('SoldOut', undefined, 99)), 'invalid_reply', '99');
    await expectError(target.send(buildTypedMessage('Note', 'not a reply', 2)), 'invalid_reply', 'Note');
    await expectError(
      target.send([...buildTypedMessage('SoldOut', undefined, 2), ...buildTypedMessage('SoldOut', undefined, 2)]),
      'invalid_reply',
    );
    await target.send(buildTypedMessage('SoldOut'));
    await expectError(target.send(buildTypedMessage('SeatsGranted', 1, 2)), 'invalid_reply');
    await shop.expectMessages({ type: 'SoldOut', sequence: 1 });
  });

  it('matches a reply only with the requests that list its type', async (context) => {
    const types = {
      ...SEAT_MESSAGE_TYPES,
      Ping: { sentBy: 'initiator', replies: ['Pong'] },
      Pong: { sentBy: 'target' },
    };
    const { shop, stock } = await context.createServicePair({ types });
    await shop.begin(stock, { messages: [...buildSeatRequest(1), ...buildTypedMessage('Ping')] });
    const [{ endpoint: target }] = await stock.receiveAndCommit(2);
    await expectError(target.send(buildTypedMessage('Pong', 0, 1)), 'invalid_reply');
    await target.send(buildTypedMessage('Pong', 0));
    await shop.expectMessages({ type: 'Pong', replyTo: 2 });
  });

  it('notifies the requester of a timeout, and still accepts the late reply', async (context) => {
    const { shop, stock } = await context.createServicePair(withRequestOptions({ replyWithin: 1 }));
    const initiator = await shop.begin(stock, { messages: buildSeatRequest(1) });
    await context.advanceTime(1);
    await shop.expectMessages(buildReplyTimeoutMessage(1));
    expect((await initiator.getView()).openRequests).toEqual([1]);

    const locked = await stock.receiveBatch();
    await locked.commit({ actions: [locked.endpoint.buildSendAction(buildTypedMessage('SoldOut'))] });
    await shop.expectMessages({ type: 'SoldOut', replyTo: 1 });
  });

  it.requires('fakeClock')('times out only the request that has no reply, and only once', async (context) => {
    const { shop, stock } = await context.createServicePair(withRequestOptions({ replyWithin: '30s' }));
    await shop.begin(stock, { messages: [...buildSeatRequest(1), ...buildSeatRequest(2)] });
    const [{ endpoint: target }] = await stock.receiveAndCommit(2);
    await context.advanceTime('29s');
    await target.send(buildTypedMessage('SoldOut', undefined, 1));
    await shop.expectMessages({ replyTo: 1 });

    await context.advanceTime('1s');
    await shop.expectMessages(buildReplyTimeoutMessage(2));
    await context.advanceTime('1d');
    await shop.expectNoMessages();
  });

  it.requires('fakeClock')('does not time out a reply that came in time and was read late', async (context) => {
    const { shop, stock } = await context.createServicePair(withRequestOptions({ replyWithin: '30s' }));
    await shop.begin(stock, { messages: buildSeatRequest(1) });
    const [{ endpoint: target }] = await stock.receiveAndCommit(1);
    await target.send(buildTypedMessage('SoldOut'));
    await context.advanceTime('1h');
    await shop.expectMessages({ type: 'SoldOut' });
  });

  it.requires('fakeClock')('closes a request that is dead-lettered', async (context) => {
    const { shop, stock } = await context.createServicePair(
      withRequestOptions({ replyWithin: '1h', expiresAfter: '1m' }),
    );
    const initiator = await shop.begin(stock, {
      messages: [...buildSeatRequest(1), ...buildTypedMessage('Note', 'after')],
    });
    await context.advanceTime('2h');
    await shop.expectMessages(buildUndeliveredMessage(1, 'expired', { seats: 1 }));
    expect((await initiator.getView()).openRequests).toEqual([]);

    const [{ endpoint: target }] = await stock.expectMessages({ body: 'after' });
    await expectError(target.send(buildTypedMessage('SoldOut', undefined, 1)), 'invalid_reply');
  });

  it('closes a request that its handler could not handle', async (context) => {
    const { shop, stock } = await context.createServicePair({ types: SEAT_MESSAGE_TYPES });
    const initiator = await shop.begin(stock, { messages: buildSeatRequest(1) });
    const locked = await stock.receiveBatch();
    await locked.commit({ unhandled: [locked.messages[0].id] });
    await shop.expectMessages(buildUndeliveredMessage(1, 'unhandled', { seats: 1 }));
    expect((await initiator.getView()).openRequests).toEqual([]);
    await expectError(locked.endpoint.send(buildTypedMessage('SoldOut')), 'invalid_reply');
  });
};
