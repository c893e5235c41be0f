import { expect } from 'vitest';
import { buildMessages, buildTimerMessage } from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('is delivered to the side that set it, no earlier than requested', async (context) => {
    const { shop, stock, initiator } = await context.openConversation();
    const setAt = context.now();
    await initiator.setTimer({ after: 2 });

    const locked = await shop.receiveWithin(2);
    expect(context.now() - setAt).toBeGreaterThanOrEqual(2000);
    expect(locked.messages).toMatchObject([{ ...buildTimerMessage(null), conversation: initiator.conversation }]);
    await locked.commit();
    expect((await initiator.getView()).timers).toEqual([]);
    await shop.expectNoMessages();
    await stock.expectNoMessages();
  });

  it.requires('fakeClock')('fires named timers independently, from a second to years', async (context) => {
    const { shop, initiator } = await context.openConversation();
    const start = context.now();
    const delaySeconds = { second: 1, quarter: 901, month: 30 * 86_400, years: 3 * 365 * 86_400 };
    const getDueTime = (name, offsetMs = 0) => new Date(start + delaySeconds[name] * 1000 + offsetMs).toISOString();
    await shop.transact([
      initiator.buildTimerAction({ name: 'years', after: '3y' }),
      initiator.buildTimerAction({ name: 'second', after: 1 }),
      initiator.buildTimerAction({ name: 'month', at: getDueTime('month') }),
      initiator.buildTimerAction({ name: 'quarter', after: '15m1s' }),
    ]);
    expect((await initiator.getView()).timers).toContainEqual({ name: 'years', at: getDueTime('years') });

    for (const name of Object.keys(delaySeconds)) {
      await context.advanceTimeTo(getDueTime(name, -1));
      await shop.expectNoMessages();
      await context.advanceTimeTo(getDueTime(name));
      await shop.expectMessages(buildTimerMessage(name));
    }
  });

  it('honors the UTC offset of `at`, and fires immediately for a time that has passed', async (context) => {
    const { shop, initiator } = await context.openConversation();
    await initiator.setTimer({ name: 'future', at: '2099-01-01T09:00:00+09:00' });
    await initiator.setTimer({ name: 'past', at: '1969-07-20T20:17:00Z' });
    await context.advanceTime(0);
    await shop.expectMessages(buildTimerMessage('past'));
    expect((await initiator.getView()).timers).toEqual([{ name: 'future', at: '2099-01-01T00:00:00.000Z' }]);
  });

  it('accepts any name, and distinguishes the unnamed timer from all of them', async (context) => {
    const { shop, initiator } = await context.openConversation();
    const names = [undefined, '__proto__', 'constructor', 'null', '⏰'];
    await shop.transact(names.map((name) => initiator.buildTimerAction({ name, after: 1 })));
    await context.advanceTime(1);
    const fired = (await shop.receiveBodies(5)).map(({ name }) => name);
    expect(new Set(fired)).toEqual(new Set([null, ...names.slice(1)]));
  });

  it.requires('fakeClock')(
    'replaces a timer that is set again, sooner or later, and cancels on null',
    async (context) => {
      const { shop, initiator } = await context.openConversation();
      for (const name of ['sooner', 'later', 'cancelled']) await initiator.setTimer({ name, after: '10m' });
      await initiator.setTimer({ name: 'sooner', after: '1m' });
      await initiator.setTimer({ name: 'later', after: '1h' });
      await initiator.setTimer({ name: 'cancelled', after: null });
      await initiator.setTimer({ name: 'never set', at: null });

      await context.advanceTime('1m');
      await shop.expectMessages(buildTimerMessage('sooner'));
      await context.advanceTime('58m');
      await shop.expectNoMessages();
      await context.advanceTime('1m');
      await shop.expectMessages(buildTimerMessage('later'));
    },
  );

  it('never delivers a timer that was replaced or cancelled after it became due', async (context) => {
    const { shop, initiator } = await context.openConversation();
    for (const after of ['1h', null]) {
      await initiator.setTimer({ after: 1 });
      await context.advanceTime(1);
      await (await shop.receiveBatch()).rollback();
      await initiator.setTimer({ after });
      await shop.expectNoMessages();
    }
  });

  it.requires('fakeClock')(
    'is delivered only as the first message of a batch, so an earlier handler can still cancel it',
    async (context) => {
      const { shop, initiator, target } = await context.openConversation();
      await initiator.setTimer({ name: 'give up', after: 10 });
      await target.send(buildMessages('just in time'));
      await context.advanceTime(10);

      const locked = await shop.receiveBatch({ max: 10 });
      expect(locked.bodies).toEqual(['just in time']);
      await locked.commit({ actions: [initiator.buildTimerAction({ name: 'give up', after: null })] });
      await shop.expectNoMessages();
    },
  );

  it.requires('fakeClock')('puts no second timer in a batch, from any conversation of the group', async (context) => {
    const { shop, stock } = await context.createServicePair();
    for (const name of 'ab') {
      const endpoint = await shop.begin(stock, { group: 'saga' });
      await shop.transact([
        endpoint.buildTimerAction({ name: `${name}1`, after: 1 }),
        endpoint.buildTimerAction({ name: `${name}2`, after: 1 }),
      ]);
    }
    await context.advanceTime(1);
    for (const _ of createRange(4)) {
      const locked = await shop.receiveBatch({ max: 10 });
      expect(locked.messages).toMatchObject([{ type: 'parley.Timer' }]);
      await locked.commit();
    }
    await shop.expectNoMessages();
  });

  it.requires('fakeClock')('lets the handler of a timer set it again', async (context) => {
    const { shop, initiator } = await context.openConversation();
    await initiator.setTimer({ name: 'daily', after: '1d' });
    for (const _ of createRange(3)) {
      await context.advanceTime('1d');
      await (await shop.receiveBatch()).commit({
        actions: [initiator.buildTimerAction({ name: 'daily', after: '1d' })],
      });
      await shop.expectNoMessages();
    }
  });

  it.requires('fakeClock')('keeps a timer that was set again while a reader held the old one', async (context) => {
    const { shop, initiator } = await context.openConversation();
    await initiator.setTimer({ after: 1 });
    await context.advanceTime(1);
    const locked = await shop.receiveBatch();
    await initiator.setTimer({ after: '1h' });
    await locked.commit().catch((error) => expect(error.code).toBe('lock_lost'));

    await context.advanceTime('59m');
    await shop.expectNoMessages();
    await context.advanceTime('1m');
    await shop.expectMessages(buildTimerMessage(null));
  });

  it.requires('fakeClock')('is cancelled when its side ends', async (context) => {
    const { shop, initiator } = await context.openConversation();
    await initiator.setTimer({ after: '1m' });
    await initiator.end();
    await context.advanceTime('2m');
    await shop.expectNoMessages();
    expect((await initiator.getView()).timers).toEqual([]);
  });
};
