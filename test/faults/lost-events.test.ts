import { describe, expect, test } from 'vitest';
import { StoreError } from '../../src/ports/store.ts';
import { buildMessages, buildTimerMessage, buildUndeliveredMessage } from '../../test-support/builders.ts';
import { interceptWrites, overrideStore } from '../../test-support/wrap-ports.ts';
import { createFaultFixture } from './fixture.ts';

describe('a timer arrives once when the write that delivers it', () => {
  const faults = {
    'is throttled': () => Promise.reject(new StoreError('busy', 'throttled')),
    'times out without applying': () => Promise.reject(new StoreError('unknown', 'timed out')),
    'applies and loses its response': (apply) =>
      apply().then(() => Promise.reject(new StoreError('unknown', 'timed out'))),
    'is never made, as its process crashes': () => Promise.reject(new Error('crashed')),
  };
  test.for(Object.keys(faults))('%s', async (fault) => {
    let isArmed = false;
    const { context, advanceWithSweeps } = await createFaultFixture((ports) =>
      interceptWrites(ports, (changes, apply) => {
        if (!isArmed || !JSON.stringify(changes).includes('parley.Timer')) return apply();
        isArmed = false;
        return faults[fault](apply);
      }),
    );
    const { shop, initiator } = await context.openConversation();
    await initiator.setTimer({ name: 'due', after: 10 });
    isArmed = true;
    await advanceWithSweeps(2);

    expect(isArmed).toBe(false);
    await shop.expectMessages(buildTimerMessage('due'));
    await advanceWithSweeps(3);
    await shop.expectNoMessages();
  });
});

describe('the sweep', () => {
  test('delivers a message whose sender crashed before marking its group ready', async () => {
    let remainingWrites = Number.POSITIVE_INFINITY;
    const { context, advanceWithSweeps } = await createFaultFixture((ports) =>
      interceptWrites(ports, (_, apply) => (remainingWrites-- > 0 ? apply() : Promise.reject(new Error('crashed')))),
    );
    const { stock, initiator } = await context.openConversation();
    remainingWrites = 1;
    // Too large to be stored inline in the group record, which would mark the group ready in the same write.
    await initiator.send(buildMessages('x'.repeat(20_000)));
    remainingWrites = Number.POSITIVE_INFINITY;
    await stock.expectNoMessages();

    await advanceWithSweeps(2);
    await stock.expectMessages({ sequence: 2 });
  });

  test('starts a reader when every stream record is lost', async () => {
    const removeActivationMarker = (change) =>
      change.item ? { ...change, item: { ...change.item, activationMarker: undefined } } : change;
    const { context, advanceWithSweeps } = await createFaultFixture((ports) =>
      interceptWrites(ports, (changes, apply) => apply(changes.map(removeActivationMarker))),
    );
    const { shop, stock } = await context.createServicePair();
    await stock.activate('push');
    await context.advanceTime('10m');
    await shop.begin(stock, { messages: buildMessages({}) });
    await context.advanceTime(0);
    await shop.expectNoMessages();

    await advanceWithSweeps(1);
    await shop.expectMessages({ body: { attempt: 1 } });
  });

  test('fires timers and ends backoffs when every scheduled event is lost', async () => {
    const { context, advanceWithSweeps } = await createFaultFixture(() => ({ scheduleEvent: async () => {} }));
    const { shop, stock, initiator } = await context.openConversation();
    await stock.activate('push');
    await initiator.setTimer({ after: 5 });
    await initiator.send(buildMessages({ failUntil: 2 }));

    await advanceWithSweeps(3);
    expect(await shop.receiveBodies(2)).toEqual(
      expect.arrayContaining([{ name: null }, expect.objectContaining({ attempt: 2 })]),
    );
    await shop.expectNoMessages();
  });

  test('starts another reader when the only one allowed never ran', async () => {
    let startCount = 0;
    const { context, advanceWithSweeps } = await createFaultFixture(({ invoker }) => ({
      invoker: {
        ...invoker,
        startReader: async (start) => (++startCount > 1 ? invoker.startReader(start) : undefined),
      },
    }));
    const { shop, stock } = await context.createServicePair();
    await stock.activate('push', { maxReaders: 1 });
    await shop.begin(stock, { messages: buildMessages({}) });
    await context.advanceTime(0);
    await shop.expectNoMessages();

    await advanceWithSweeps(3);
    await shop.expectMessages({ body: { attempt: 1 } });
  });
});

test.for([0, 29_000])(
  'a reader that starts with %i ms left, less than its target may need, takes no lock',
  async (remainingMs) => {
    const starts = [];
    const { context, kit } = await createFaultFixture(({ invoker }) => ({
      invoker: { ...invoker, startReader: async (start) => starts.push(start) },
    }));
    const { shop, stock } = await context.createServicePair();
    await stock.activate('push', { timeout: 30 });
    await shop.begin(stock, { messages: buildMessages({}) });
    await kit.settle();

    await kit.broker.runReader(starts[0], context.now() + remainingMs);
    await shop.expectNoMessages();
    expect((await stock.poll()).batch.attempt).toBe(1);
  },
);

test("expires a crashed reader's message as soon as its lock is revoked, without waiting for a sweep", async () => {
  const { context } = await createFaultFixture(({ store }) => ({
    store: overrideStore(store, {
      queryIndex: (table, index, ...rest) =>
        index === 'due' ? Promise.resolve({ items: [], hasMore: false }) : store.queryIndex(table, index, ...rest),
    }),
  }));
  const { shop, stock } = await context.createServicePair({
    types: { Quote: { sentBy: 'initiator', expiresAfter: 5 } },
  });
  await shop.begin(stock, { messages: buildMessages('stale') });
  await stock.receiveBatch({ lockFor: 10 });
  await context.advanceTime(11);
  expect((await shop.poll())?.messages).toMatchObject([buildUndeliveredMessage(1, 'expired', 'stale')]);
});
