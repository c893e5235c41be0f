import { expect } from 'vitest';
import { buildTypedMessage } from '../../test-support/builders.ts';
import type { TestContext } from '../../test-support/driver/test-context.ts';

/** A request with two possible replies, and a message type that is neither a request nor a reply. */
export const SEAT_MESSAGE_TYPES = {
  RequestSeats: {
    sentBy: 'initiator',
    schema: { type: 'object', required: ['seats'], properties: { seats: { type: 'integer', minimum: 1 } } },
    replies: ['SeatsGranted', 'SoldOut'],
  },
  SeatsGranted: { sentBy: 'target' },
  SoldOut: { sentBy: 'target', format: 'empty' },
  Note: { sentBy: 'any', format: 'text' },
};

/** Service pair options that let the initiator choose the target group. */
export const NAMED_GROUPS = { queue: { targetGroups: 'named' } };

export function buildSeatRequest(seats: number) {
  return buildTypedMessage('RequestSeats', { seats });
}

/** Creates a conversation with one unread request, in a group with state. `expectUnchanged` asserts that it still is so. */
export async function createPendingRequestFixture(context: TestContext) {
  const pair = await context.createServicePair({ types: SEAT_MESSAGE_TYPES, queue: { targetGroups: 'named' } });
  const { shop, stock } = pair;
  await stock.putState('show', '{"left":10}');
  const initiator = await shop.begin(stock, {
    conversation: 'order-1',
    targetGroup: 'show',
    messages: buildSeatRequest(4),
  });
  const before = await initiator.getView();

  async function expectUnchanged(): Promise<void> {
    expect(await initiator.getView()).toEqual(before);
    await shop.expectNoMessages();
    const locked = await stock.receiveBatch({ max: 10 });
    expect(locked.batch).toMatchObject({ state: '{"left":10}', attempt: 1, messages: [{ body: '{"seats":4}' }] });
    expect(await locked.endpoint.getView()).toMatchObject({
      state: 'open',
      group: 'show',
      sent: 0,
      read: 0,
      timers: [],
    });
    await stock.expectNoMessages();
  }
  return { ...pair, initiator, expectUnchanged };
}
