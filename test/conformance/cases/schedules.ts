import { expect } from 'vitest';
import { buildMessages } from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import type { CaseRegistrar } from '../suite.ts';

/**
 * Creates a scheduled queue at `startTime`. `expectDrainedAt(time)` asserts that a new message is processed at `time`
 * and no earlier.
 */
async function createScheduleFixture(context, startTime, schedule) {
  const { shop, stock } = await context.createServicePair();
  await context.advanceTimeTo(startTime);
  await stock.activate('push', { schedule });
  const initiator = await shop.begin(stock);

  async function expectDrainedAt(time) {
    const [sequence] = await initiator.send(buildMessages({}));
    await context.advanceTime((Date.parse(time) - context.now()) / 1000 - 1);
    expect((await initiator.getStatus(sequence)).status, `before ${time}`).toBe('queued');
    await context.advanceTime(3);
    await shop.expectMessages({ sequence });
    await context.advanceTime('1m');
  }
  return { shop, stock, initiator, drainedAt: expectDrainedAt };
}

// In 2060 New York's daylight saving time starts on 14 March and ends on 7 November.
const timezone = 'America/New_York';

export default (it: CaseRegistrar) => {
  const itWithFakeClock = it.requires('fakeClock');

  itWithFakeClock('accumulates messages, and drains them at each cron time in UTC', async (context) => {
    const { drainedAt: expectDrainedAt } = await createScheduleFixture(context, '2060-01-05T12:00Z', {
      cron: '0 2 * * *',
    });
    await expectDrainedAt('2060-01-06T02:00Z');
    await expectDrainedAt('2060-01-07T02:00Z');
  });

  itWithFakeClock('does not carry over a cron time at which the queue was empty', async (context) => {
    const { drainedAt: expectDrainedAt } = await createScheduleFixture(context, '2060-01-05T12:00Z', {
      cron: '0 2 * * *',
    });
    await context.advanceTimeTo('2060-01-08T09:00Z');
    await expectDrainedAt('2060-01-09T02:00Z');
  });

  itWithFakeClock('follows local time when daylight saving time starts', async (context) => {
    const { drainedAt: expectDrainedAt } = await createScheduleFixture(context, '2060-03-13T00:00Z', {
      cron: '0 9 * * *',
      timezone,
    });
    await expectDrainedAt('2060-03-13T09:00-05:00');
    await expectDrainedAt('2060-03-14T09:00-04:00');
  });

  itWithFakeClock('follows local time when daylight saving time ends', async (context) => {
    const { drainedAt: expectDrainedAt } = await createScheduleFixture(context, '2060-11-06T00:00Z', {
      cron: '0 9 * * *',
      timezone,
    });
    await expectDrainedAt('2060-11-06T09:00-04:00');
    await expectDrainedAt('2060-11-07T09:00-05:00');
  });

  itWithFakeClock('still drains when daylight saving time skips the cron time', async (context) => {
    const {
      shop,
      initiator,
      drainedAt: expectDrainedAt,
    } = await createScheduleFixture(context, '2060-03-13T12:00Z', {
      cron: '30 2 * * *',
      timezone,
    });
    await initiator.send(buildMessages({}));
    await context.advanceTimeTo('2060-03-14T01:59-05:00');
    await shop.expectNoMessages();
    await context.advanceTimeTo('2060-03-14T03:31-04:00');
    await shop.expectMessages({ sequence: 1 });
    await expectDrainedAt('2060-03-15T02:30-04:00');
  });

  itWithFakeClock('drains once when daylight saving time repeats the cron time', async (context) => {
    const { drainedAt: expectDrainedAt } = await createScheduleFixture(context, '2060-11-06T12:00Z', {
      cron: '30 1 * * *',
      timezone,
    });
    await expectDrainedAt('2060-11-07T01:30-04:00');
    await expectDrainedAt('2060-11-08T01:30-05:00');
  });

  itWithFakeClock('drains the whole backlog from one cron time', async (context) => {
    const { shop, stock } = await createScheduleFixture(context, '2060-01-05T12:00Z', { cron: '0 2 * * *' });
    await shop.transact(createRange(25).map((n) => ({ begin: { to: stock.name, messages: buildMessages({ n }) } })));
    await context.advanceTimeTo('2060-01-06T02:01Z');
    expect(new Set((await shop.receiveBodies(25)).map(({ echo }) => echo.n)).size).toBe(25);
  });

  itWithFakeClock('leaves work for the next cron time once `for` has passed', async (context) => {
    const { shop, stock, initiator } = await createScheduleFixture(context, '2060-01-05T12:00Z', {
      cron: '0 2 * * *',
      for: '1h',
    });
    await initiator.send(buildMessages({}));
    await stock.admin.pause(stock.queue);
    await context.advanceTimeTo('2060-01-06T03:01Z');
    await stock.admin.resume(stock.queue);

    await context.advanceTimeTo('2060-01-07T01:59Z');
    await shop.expectNoMessages();
    await context.advanceTime('62s');
    await shop.expectMessages({ sequence: 1 });
  });

  it('lets an explicit receive bypass the schedule', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await stock.activate('push', { schedule: { cron: '0 0 29 2 *' } });
    await shop.begin(stock, { messages: buildMessages('by hand') });
    await context.advanceTime(2);
    await stock.expectMessages({ body: 'by hand' });
  });

  itWithFakeClock('retries a failed message within the same window', async (context) => {
    const { shop, initiator } = await createScheduleFixture(context, '2060-01-05T12:00Z', { cron: '0 2 * * *' });
    await initiator.send(buildMessages({ failUntil: 5 }));
    await context.advanceTimeTo('2060-01-06T02:01Z');
    await shop.expectMessages({ body: { attempt: 5 } });
  });
};
