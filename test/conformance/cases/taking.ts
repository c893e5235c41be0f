import { expect } from 'vitest';
import type { PeekNextRequest } from '../../../src/protocol/requests.ts';
import { expectError } from '../../../test-support/assertions.ts';
import { buildTypedMessage } from '../../../test-support/builders.ts';
import type { TestContext } from '../../../test-support/driver/test-context.ts';
import type { TestService } from '../../../test-support/driver/test-service.ts';
import { buildSeatRequest, SEAT_MESSAGE_TYPES } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

/** Creates a conversation in which Shop has sent request 1, and Stock has sent a note and then the reply. */
async function exchangeRequest(context: TestContext, { awaitReply = true, note = true } = {}) {
  const { shop, stock } = await context.createServicePair({ types: SEAT_MESSAGE_TYPES });
  const initiator = await shop.begin(stock, { messages: [{ ...buildSeatRequest(2)[0], awaitReply }] });
  const [{ endpoint: target }] = await stock.receiveAndCommit(1);
  await target.send([...(note ? buildTypedMessage('Note', 'wait') : []), ...buildTypedMessage('SeatsGranted', [7, 8])]);
  return { shop, stock, initiator, target, conversation: initiator.conversation };
}

async function takeNext(service: TestService, request: PeekNextRequest, key: string) {
  const { message } = await service.api.peekNext(service.queue, { ...request, wait: 20 });
  const response = await service.api.take(service.queue, { ...request, id: message.id, key });
  return { message, response };
}

export default (it: CaseRegistrar) => {
  it('takes a reply that follows an unread message, which a reader still receives', async (context) => {
    const { shop, initiator, target, conversation } = await exchangeRequest(context);
    const { message, response } = await takeNext(shop, { conversation, replyTo: 1 }, 'first');
    expect(message).toMatchObject({ type: 'SeatsGranted', body: '[7,8]', replyTo: 1, sequence: 2 });
    expect(response).toEqual({ id: message.id, outOfOrder: true });
    await target.waitForStatus(1, 'queued');

    await shop.expectMessages({ type: 'Note' });
    await target.waitForStatus(2, 'processed');
    expect(await initiator.getView()).toMatchObject({ read: 2, openRequests: [] });
  });

  it.requires('callablePeers')(
    'gives a reply that is taken ahead of an unread message its own status',
    async (context) => {
      const { shop, target, conversation } = await exchangeRequest(context);
      await takeNext(shop, { conversation, replyTo: 1 }, 'first');
      await target.waitForStatus(2, 'processed');
      await target.waitForStatus(1, 'queued');
    },
  );

  it('returns a taken reply again, and consumes nothing on a peek', async (context) => {
    const { shop, target, conversation } = await exchangeRequest(context, { note: false });
    const request = { conversation, replyTo: 1 };
    const { message } = await shop.api.peekNext(shop.queue, { ...request, wait: 20 });
    await target.waitForStatus(1, 'queued');
    for (const key of ['first', 'second']) {
      expect((await shop.api.take(shop.queue, { ...request, id: message.id, key })).id).toBe(message.id);
      expect(await shop.api.peekNext(shop.queue, request)).toEqual({ message, taken: true });
    }
    await shop.expectNoMessages();
  });

  it('gives a message to one key only, and to that key again', async (context) => {
    const { shop, conversation } = await exchangeRequest(context);
    const { message } = await takeNext(shop, { conversation }, 'first');
    expect(message.type).toBe('Note');
    expect(await shop.api.take(shop.queue, { conversation, id: message.id, key: 'second' })).toEqual({});
    expect(await shop.api.peekNext(shop.queue, { conversation, key: 'first' })).toEqual({ message, taken: true });
  });

  it('keeps a reserved reply from readers until it is unreserved', async (context) => {
    const { shop, conversation } = await exchangeRequest(context);
    await shop.expectMessages({ type: 'Note' });
    expect(await shop.api.peekNext(shop.queue, { conversation })).toEqual({});
    await shop.api.unreserve(shop.queue, { conversation, replyTo: 1 });
    await shop.expectMessages({ type: 'SeatsGranted' });
    const repeat = await shop.api.peekNext(shop.queue, { conversation, replyTo: 1 });
    expect(repeat).toMatchObject({ message: { type: 'SeatsGranted' }, taken: true });
  });

  it('matches a response to an awaited message by respondsTo, in any order', async (context) => {
    const { shop, stock } = await context.createServicePair({ types: SEAT_MESSAGE_TYPES });
    const messages = ['1', '2'].map((body) => ({ ...buildTypedMessage('Note', body)[0], awaitReply: true }));
    const { conversation } = await shop.begin(stock, { messages });
    const [{ endpoint: target }] = await stock.expectMessages({ awaited: true }, { awaited: true });
    await target.send([2, 1].map((respondsTo) => ({ ...buildTypedMessage('Note', `${respondsTo}`)[0], respondsTo })));
    const { message } = await takeNext(shop, { conversation, replyTo: 1, anyMessage: true }, 'first');
    expect(message).toMatchObject({ body: '"1"', respondsTo: 1 });
  });

  it('rejects respondsTo for a request whose type lists its replies', async (context) => {
    const { shop, stock } = await context.createServicePair({ types: SEAT_MESSAGE_TYPES });
    await shop.begin(stock, { messages: buildSeatRequest(2) });
    const [{ endpoint: target }] = await stock.receiveAndCommit(1);
    await expectError(
      target.send([{ ...buildTypedMessage('Note', '1')[0], respondsTo: 1 }]),
      'invalid_reply',
      'Specify replyTo',
    );
  });

  it('dead-letters a taken message that is discarded, once', async (context) => {
    const { shop, stock, conversation } = await exchangeRequest(context);
    const { message } = await takeNext(shop, { conversation }, 'first');
    const discard = () => shop.api.take(shop.queue, { conversation, id: message.id, key: 'first', discard: true });
    await discard().then(discard);
    await stock.expectMessages({ type: 'parley.Undelivered', body: { about: 1, reason: 'discarded' } });
    await stock.expectNoMessages();
  });

  it.requires('fakeClock')(
    'releases a reserved reply to readers when its caller has not polled for 40 s',
    async (context) => {
      const { shop } = await exchangeRequest(context, { note: false });
      await shop.expectNoMessages();
      await context.advanceTime(39);
      await shop.expectNoMessages();
      await context.advanceTime(1);
      const locked = await shop.receiveBatch();
      expect(locked.batch).toMatchObject({ attempt: 1, messages: [{ type: 'SeatsGranted' }] });
    },
  );

  it('does not take a message that a reader has locked', async (context) => {
    const { shop, conversation } = await exchangeRequest(context, { awaitReply: false, note: false });
    const locked = await shop.receiveBatch();
    const [{ id }] = locked.messages;
    expect(await shop.api.peekNext(shop.queue, { conversation, replyTo: 1 })).toEqual({ request: 'open' });
    expect(await shop.api.take(shop.queue, { conversation, replyTo: 1, id, key: 'first' })).toEqual({});
    await locked.commit();
  });

  it('takes a reply while a reader holds the message before it, and both apply', async (context) => {
    const { shop, target, conversation } = await exchangeRequest(context);
    const locked = await shop.receiveBatch();
    const { message, response } = await takeNext(shop, { conversation, replyTo: 1 }, 'first');
    expect(response.id).toBe(message.id);
    await locked.commit();
    await shop.expectNoMessages();
    await target.waitForStatus(1, 'processed');
  });

  it('does not dead-letter a taken reply when its side ends', async (context) => {
    const { shop, initiator, conversation } = await exchangeRequest(context);
    await takeNext(shop, { conversation, replyTo: 1 }, 'first');
    await initiator.end();
    expect(await shop.waitForDeadLetters(1)).toMatchObject([{ type: 'Note' }]);
  });

  it.requires('fakeClock')('keeps the copy of a reply for 7 days, a large one too', async (context) => {
    const { shop, stock } = await context.createServicePair({ types: SEAT_MESSAGE_TYPES });
    const { conversation } = await shop.begin(stock, { messages: buildSeatRequest(1) });
    const [{ endpoint: target }] = await stock.receiveAndCommit(1);
    await target.send(buildTypedMessage('SeatsGranted', 'x'.repeat(100_000)));
    const { message } = await takeNext(shop, { conversation, replyTo: 1 }, 'first');
    await context.advanceTime('6d23h');
    expect((await shop.api.peekNext(shop.queue, { conversation, replyTo: 1 })).message).toEqual(message);
    await context.advanceTime('2h');
    expect(await shop.api.peekNext(shop.queue, { conversation, replyTo: 1 })).toEqual({ request: 'closed' });
  });

  it('erases the copy of a reply with its conversation', async (context) => {
    const { shop, conversation } = await exchangeRequest(context);
    await takeNext(shop, { conversation, replyTo: 1 }, 'first');
    while (!(await shop.admin.erase(shop.name, conversation, { force: true })).done);
    const peeked = await shop.api.peekNext(shop.queue, { conversation, replyTo: 1 }).catch(() => ({}));
    expect(peeked).not.toHaveProperty('message');
  });

  it('reads no conversation of another queue', async (context) => {
    const { shop, stock, conversation } = await exchangeRequest(context);
    const request = { conversation, service: shop.name, replyTo: 1 };
    await expectError(stock.api.peekNext(stock.queue, request), 'unknown_conversation');
  });
};
