import { expect } from 'vitest';
import { buildMessages } from '../../../test-support/builders.ts';
import { MISSING_TARGET } from '../../../test-support/missing-target.ts';
import { createRange } from '../../../test-support/ranges.ts';
import { NAMED_GROUPS } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

/** Returns the maximum number of calls of the push target that overlapped in time. */
function getMaxConcurrency(calls): number {
  return Math.max(
    ...calls.map(
      (call) =>
        calls.filter(({ startedAt, finishedAt }) => startedAt <= call.startedAt && call.startedAt < finishedAt).length,
    ),
  );
}

export default (it: CaseRegistrar) => {
  it('starts the target for a message, and commits its state and its reply', async (context) => {
    const { shop, stock } = await context.createServicePair({ queue: { targetGroups: 'existing' } });
    await stock.activate('push');
    await stock.putState('show', '{"handled":40}');
    const initiator = await shop.begin(stock, { targetGroup: 'show', messages: buildMessages({ n: 1 }) });
    await shop.expectMessages({ from: stock.name, body: { echo: { n: 1 }, attempt: 1, handled: 41 } });
    await initiator.waitForStatus(1, 'processed');

    await context.advanceTime(3);
    await initiator.send(buildMessages({ n: 2 }));
    await shop.expectMessages({ body: { echo: { n: 2 }, handled: 42 } });
  });

  it('drains messages that were sent before the queue was activated, in batches of at most `max`', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(...createRange(7).map((n) => ({ n }))) });
    await stock.activate('push', { max: 3 });
    await context.advanceTime(1);

    const replies = await shop.receiveBodies(7);
    expect(replies.map(({ echo }) => echo.n)).toEqual(createRange(7));
    expect(replies.map(({ batch }) => batch)).toEqual([3, 3, 3, 3, 3, 3, 1]);
  });

  it('starts the target for a system message', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await stock.activate('push');
    const initiator = await shop.begin(stock, { messages: buildMessages({}) });
    await shop.receiveAndCommit(1);
    await initiator.end();
    await context.waitUntil(async () => expect((await initiator.getView()).state).toBe('closed'));
  });

  it('starts the target again when a backoff ends', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await stock.activate('push');
    await shop.begin(stock, { messages: buildMessages({ n: 1 }, { n: 2, failUntil: 3 }) });
    await context.advanceTime(4);
    await shop.expectMessages(
      { body: { echo: { n: 1 }, handled: 1 } },
      { body: { echo: { n: 2 }, attempt: 3, handled: 2 } },
    );
  });

  const invalidResponses = {
    'no response': 'nothing',
    'a string': 'ok',
    "an HTTP handler's response": { statusCode: 200, body: '{}' },
    'a commit that the broker rejects': { actions: [{ end: { conversation: 'missing' } }] },
  };
  for (const [description, response] of Object.entries(invalidResponses)) {
    it(`treats ${description} as a failure`, async (context) => {
      const { shop, stock } = await context.createServicePair();
      await stock.activate('push');
      await shop.begin(stock, { messages: buildMessages({ response }) });
      expect((await shop.receiveWithin(5)).bodies).toMatchObject([{ attempt: 2, handled: 1 }]);
    });
  }

  it('adds readers for a backlog, up to `maxReaders`', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.transact(
      createRange(12).map(() => ({
        begin: { to: stock.name, messages: buildMessages({ workMs: context.usesFakeClock ? 400 : 2500 }) },
      })),
    );
    await stock.activate('push', { maxReaders: 3 });
    await context.advanceTime(1);
    expect(getMaxConcurrency(await shop.receiveBodies(12))).toBe(3);
  });

  it('runs one call at a time per group, whatever `maxReaders` is', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    await stock.activate('push', { maxReaders: 4, max: 1 });
    await Promise.all(
      createRange(6).map(() => shop.begin(stock, { targetGroup: 'g', messages: buildMessages({ workMs: 50 }) })),
    );

    const replies = await shop.receiveBodies(6);
    expect(getMaxConcurrency(replies)).toBe(1);
    expect(replies.map(({ handled }) => handled).toSorted()).toEqual(createRange(6));
  });

  it('starts nothing with `maxReaders: 0`, or once the activation is removed', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const deactivators = [
      () => stock.activate('push', { maxReaders: 0 }),
      () => stock.admin.removeActivation(stock.queue),
    ];
    for (const deactivate of deactivators) {
      await stock.activate('push');
      await deactivate();
      await context.waitForCacheExpiry();
      await shop.begin(stock, { messages: buildMessages({}) });
      await context.advanceTime(2);
      await stock.expectMessages({ sequence: 1 });
    }
  });

  it("keeps an activation when a catalog omits it, or another target's activation is removed", async (context) => {
    const { shop, stock } = await context.createServicePair({
      queue: { activation: { target: context.activationTargets.push } },
    });
    await stock.admin.applyCatalog({ queues: { [stock.queue]: { maxAttempts: 3 } } });
    await stock.admin.removeActivation(stock.queue, { target: 'an-older-function' });
    await context.waitForCacheExpiry();
    await shop.begin(stock, { messages: buildMessages({ n: 1 }) });
    await shop.expectMessages({ body: { echo: { n: 1 } } });
  });

  it.requires('fakeClock')(
    'counts no attempt while the target is missing, and reports activation_failed',
    async (context) => {
      const { shop, stock } = await context.createServicePair({ queue: { maxAttempts: 1 } });
      await stock.activate('push', { target: MISSING_TARGET });
      await shop.begin(stock, { messages: buildMessages({}) });
      await context.advanceTime('10m');
      expect(context.getEvents('activation_failed')).not.toEqual([]);

      await stock.activate('push');
      await context.advanceTime('10m');
      await shop.expectMessages({ body: { attempt: 1 } });
    },
  );

  it('lets a pushed function act only as the services of its own queue', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const bank = await context.createService('target', context.createUniqueName('Bank'), { contracts: ['DEFAULT'] });
    await stock.activate('push');
    const response = { actions: [{ service: shop.name, begin: { to: bank.name, messages: [{ body: 'pay me' }] } }] };
    await shop.begin(stock, { messages: buildMessages({ response }) });

    expect((await shop.receiveWithin(5)).bodies).toMatchObject([{ attempt: 2 }]);
    await bank.expectNoMessages();
  });
};
