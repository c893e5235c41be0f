import { connect } from 'parley-broker';
import { testKit } from 'parley-broker/testing';
import { expect, onTestFinished, test } from 'vitest';
import { inventoryHandler, services, settlementHandler } from './app.ts';
import { SEAT_CENTS } from './office.ts';
import { assertEachSoldOnce, runBoxOffice } from './run.ts';
import { inventory, settlement } from './services.ts';

async function startTestKit() {
  const handlers = [inventoryHandler, settlementHandler];
  const kit = await testKit({ services, handlers, now: '2030-07-01T12:00:00Z' });
  onTestFinished(() => kit.close());
  return kit;
}
const log = () => {};

test('200 offices sell every seat exactly once, though some close and reopen', {
  timeout: 300_000,
}, async () => {
  const kit = await startTestKit();
  const result = await runBoxOffice(connect({ url: kit.url }), { log });

  expect(result.sold).toBe(1000);
  expect(result.soldOnReopening).toBeGreaterThan(0);
  await kit.settle();
  expect(await kit.queue(inventory).state(result.concert)).toEqual({ next: 1001, left: 0 });
  expect(kit.events.filter(({ event }) => event === 'failed' || event === 'set_aside')).toEqual([]);
});

test('reports are queued until 02:00 London time, and then each concert is settled', async () => {
  const kit = await startTestKit();
  const first = await runBoxOffice(kit.connection, { offices: 10, seats: 70, log });
  const second = await runBoxOffice(kit.connection, { offices: 5, seats: 3, log });

  await kit.advance('12h59m');
  expect(await kit.queue(settlement).state(first.concert)).toBeNull();
  await kit.advance('2m');
  expect(await kit.queue(settlement).state(first.concert)).toEqual({ seats: 70, cents: 70 * SEAT_CENTS });
  expect(await kit.queue(settlement).state(second.concert)).toEqual({ seats: 3, cents: 3 * SEAT_CENTS });
});

test('assertEachSoldOnce detects a seat that was sold twice, and one that was never sold', () => {
  expect(() => assertEachSoldOnce(3, [1, 2, 2, 3])).toThrow('Seat 2 was sold twice');
  expect(() => assertEachSoldOnce(3, [1, 3])).toThrow('Seat 2 was never sold');
});
