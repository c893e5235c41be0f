// The box office example with failures, so that each of the console's views has data to show.
import { inventoryHandler, services, settlementHandler } from '../../examples/box-office/app.ts';
import { runBoxOffice } from '../../examples/box-office/run.ts';
import { boxOffice, inventory, restock } from '../../examples/box-office/services.ts';
import { testKit } from '../../src/testing.ts';

export function startBoxOffice() {
  const queues = { Inventory: { retention: '1d', maxAttempts: 3 }, BoxOffice: { retention: '1d' } };
  const handlers = [inventoryHandler, settlementHandler];
  return testKit({ name: 'theatre', services, handlers, catalog: { queues }, now: '2030-07-01T12:00:00Z' });
}

/** Two requests succeed. Then the concert's state is made invalid, so the third is quarantined and blocks a fourth. */
export async function quarantineOrder(kit, handle, concert = 'gala') {
  await kit.queue(inventory).setState(concert, { left: 100 });
  const conversation = kit
    .as(boxOffice)
    .conversation(inventory, restock, { conversation: handle, targetGroup: concert });
  for (const seats of [4, 2]) {
    await conversation.request('RequestSeats', { seats });
    await kit.advance('5s');
  }
  await kit.queue(inventory).setState(concert, { next: 7, left: 'ninety-four' });
  await conversation.send('RequestSeats', { seats: 6 });
  await kit.advance('20s');
  await conversation.send('RequestSeats', { seats: 1 });
  await kit.advance('1m');
  return conversation;
}

export async function seedFailureScenario(kit) {
  await runBoxOffice(kit.connection, { offices: 12, seats: 150, log() {} });
  await kit.advance('25m');
  await quarantineOrder(kit, 'order-1207', 'matinee');
  const { far } = await kit.admin.inspect('BoxOffice', 'order-1207');
  await kit.admin.skip(far.service, far.conversation);
  await kit.admin.end(far.service, far.conversation);
  await quarantineOrder(kit, 'order-1234');
}
