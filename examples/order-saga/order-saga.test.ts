import { execFileSync, spawnSync } from 'node:child_process';
import { serve } from 'parley-broker';
import { type Hosted, testKit } from 'parley-broker/testing';
import { expect, onTestFinished, test } from 'vitest';
import { handler as ordersHandler } from './orders.ts';
import { approvalsHandler, paymentsHandler, stockHandler, submitReview } from './participants.ts';
import { ordering, orders, payments, services, shipping, shop, stock } from './services.ts';

const BALANCE = 5_000_000;
const shippingStub = serve(shipping, { Ship: ({ body }, ctx) => ctx.reply('Shipped', { tracking: `VAN-${body.id}` }) });

async function placeOrder(overrides: object, shippingHandlers: Hosted[] = [shippingStub]) {
  const handlers = [ordersHandler, approvalsHandler, stockHandler, paymentsHandler, ...shippingHandlers];
  const kit = await testKit({ services, handlers });
  onTestFinished(() => kit.close());
  await kit.queue(stock).setState('piano', { left: 3 });
  await kit.queue(payments).setState('ada', { cents: BALANCE });

  const conversation = kit.as(shop).conversation(orders, ordering);
  await conversation.send('PlaceOrder', {
    id: 'o-1',
    account: 'ada',
    sku: 'piano',
    quantity: 1,
    cents: 9000,
    ...overrides,
  });
  await kit.settle();
  const getStockAndBalance = async () => [
    await kit.queue(stock).state('piano'),
    await kit.queue(payments).state('ada'),
  ];
  return { kit, conversation, getStockAndBalance };
}
const initialState = [{ left: 3 }, { cents: BALANCE }];

const hasPython = spawnSync('python3', ['--version']).status === 0;

test.skipIf(!hasPython)('an order is reserved, charged, and shipped by a plain Python function', async () => {
  const script = 'import json, sys, shipping; json.dump(shipping.handler(json.load(sys.stdin), None), sys.stdout)';
  const invokePython = (event: unknown) => {
    const options = { cwd: import.meta.dirname, input: JSON.stringify(event), encoding: 'utf8' } as const;
    return JSON.parse(execFileSync('python3', ['-B', '-c', script], options));
  };
  const { kit, conversation, getStockAndBalance } = await placeOrder({}, [
    { queue: 'Shipping', handler: invokePython },
  ]);

  expect(await conversation.receive()).toMatchObject({ type: 'OrderShipped', body: { tracking: 'PY-o-1' } });
  expect(await conversation.receive()).toMatchObject({ type: 'parley.End' });
  expect(await getStockAndBalance()).toEqual([{ left: 2 }, { cents: BALANCE - 9000 }]);
  expect(kit.events.filter(({ event }) => event !== 'queue_age')).toEqual([]);
});

test('a large order waits three weeks for its approval', async () => {
  const { kit, conversation } = await placeOrder({ cents: 2_000_000 });

  await kit.advance('3w');
  expect(await conversation.receive()).toBeUndefined();

  await submitReview(kit.connection, 'o-1', 'Approved');
  await kit.settle();
  expect(await conversation.receive()).toMatchObject({ type: 'OrderShipped' });
});

test('an order fails after 30 days without approval, and cannot be approved later', async () => {
  const { kit, conversation, getStockAndBalance } = await placeOrder({ cents: 2_000_000 });

  await kit.advance('29d');
  expect(await conversation.receive()).toBeUndefined();
  await kit.advance('1d');
  expect(await conversation.receive()).toMatchObject({ type: 'OrderFailed', body: { reason: 'not approved in time' } });
  await expect(submitReview(kit.connection, 'o-1', 'Approved')).rejects.toThrow('not waiting for approval');
  expect(await getStockAndBalance()).toEqual(initialState);
});

test('a declined payment releases the stock', async () => {
  const { conversation, getStockAndBalance } = await placeOrder({ account: 'penniless' });

  expect(await conversation.receive()).toMatchObject({ type: 'OrderFailed', body: { reason: 'payment declined' } });
  expect(await getStockAndBalance()).toEqual(initialState);
});

test('when Shipping is down for two days the order is refunded, and never ships afterwards', async () => {
  const { kit, conversation, getStockAndBalance } = await placeOrder({}, []);
  expect(await getStockAndBalance()).toEqual([{ left: 2 }, { cents: BALANCE - 9000 }]);

  await kit.advance('2d1m');
  expect(await conversation.receive()).toMatchObject({ type: 'OrderFailed', body: { reason: 'not shipped in time' } });
  expect(await getStockAndBalance()).toEqual(initialState);

  const shipped: string[] = [];
  await serve(shipping, { Ship: ({ body }) => shipped.push(body.id) }).drain(kit.connection);
  expect(shipped).toEqual([]);
});

test('an order is still compensated after the shop has ended its side', async () => {
  const { kit, conversation, getStockAndBalance } = await placeOrder({}, []);
  await conversation.end();

  await kit.advance('2d1m');
  expect(await getStockAndBalance()).toEqual(initialState);
  expect((await conversation.describe()).state).toBe('closed');
});
