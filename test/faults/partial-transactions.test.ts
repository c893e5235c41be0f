// DynamoDB applies a transaction's items one by one, so a read can see some of them before the others.
import { expect, test } from 'vitest';
import { StoreError } from '../../src/ports/store.ts';
import { buildMessages, buildTypedMessage } from '../../test-support/builders.ts';
import { overrideStore } from '../../test-support/wrap-ports.ts';
import { createFaultFixture } from './fixture.ts';

/** An endpoint in `pendingPartitions` reads as absent, until a condition check has collided with its transaction. */
async function createPartialTransactionFixture() {
  const pendingPartitions = new Set<string>();
  const fixture = await createFaultFixture(({ store }) => ({
    reuseRecords: false,
    store: overrideStore(store, {
      get: async (keys) =>
        (await store.get(keys)).map((item) => (pendingPartitions.has(item?.key.partition) ? undefined : item)),
      async transact(changes, ...rest) {
        if (changes.some(({ kind, key }) => kind === 'check' && pendingPartitions.delete(key.partition)))
          throw new StoreError('busy', 'TransactionConflict');
        return store.transact(changes, ...rest);
      },
    }),
  }));
  return { ...fixture, pendingPartitions };
}

test("a segment's tick keeps it while its endpoint is not yet visible", async () => {
  const { context, pendingPartitions, advanceWithSweeps } = await createPartialTransactionFixture();
  const types = { Quote: { sentBy: 'initiator', expiresAfter: 1 }, Order: { sentBy: 'initiator' } };
  const { shop, stock } = await context.createServicePair({ types });
  const messages = [...buildTypedMessage('Quote', 'expiring'), ...buildTypedMessage('Order', 'lasting')];
  const { conversation } = await shop.begin(stock, { messages });
  const { far } = await shop.admin.inspect(shop.name, conversation);

  pendingPartitions.add(`E#${stock.name}#${far.conversation}`);
  await context.advanceTime(2);
  pendingPartitions.clear();
  await advanceWithSweeps(1);
  await stock.expectMessages({ body: 'lasting' });
  expect(await stock.waitForDeadLetters(1)).toMatchObject([{ sequence: 1, reason: 'expired' }]);
});

test('a scan keeps an old segment while its endpoint is not yet visible', async () => {
  const { context, kit, pendingPartitions } = await createPartialTransactionFixture();
  const { shop, stock } = await context.createServicePair({ queue: { retention: '1h' } });
  const { conversation } = await shop.begin(stock, { messages: buildMessages('kept') });
  const { far } = await shop.admin.inspect(shop.name, conversation);
  // A sender can stall for this long between building its transaction and writing it.
  await context.advanceTime('2m');

  pendingPartitions.add(`E#${stock.name}#${far.conversation}`);
  await kit.broker.runSweep();
  pendingPartitions.clear();
  await kit.broker.runSweep();
  expect((await stock.poll({ conversation: far.conversation }))?.bodies).toEqual(['kept']);
});

test.each(['transaction', 'commit'])(
  'a repeated %s returns only when the conversation that it began is visible',
  async (kind) => {
    const { context, pendingPartitions } = await createPartialTransactionFixture();
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages('first') });
    const locked = await stock.receiveBatch();
    const actions = [{ begin: { to: stock.name, conversation: 'order' } }];
    const begin = () =>
      kind === 'commit' ? locked.commit({ actions }) : stock.transact(actions, { idempotencyKey: 'k' });
    const results = await begin();

    pendingPartitions.add(`E#${stock.name}#order`);
    expect(await begin()).toEqual(results);
    expect(await stock.getEndpoint('order').getView()).toMatchObject({ state: 'open' });
  },
);
