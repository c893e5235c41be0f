import { expect } from 'vitest';
import { buildMessages } from '../../../test-support/builders.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it("counts a lock's expiry against a message only once its reader has confirmed the batch", async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages('crash') });
    const request = { lockFor: 1, confirms: true };
    expect((await stock.receiveBatch(request)).batch.mustConfirm).toBeUndefined();
    const unconfirmed = await stock.receiveWithin(5, request);
    expect(unconfirmed.batch).toMatchObject({ attempt: 1, mustConfirm: true });
    const confirmed = await stock.receiveWithin(5, { ...request, lockFor: 30 });
    expect(confirmed.batch).toMatchObject({ attempt: 1, mustConfirm: true });
    await confirmed.renew(1);
    expect((await stock.receiveWithin(5)).batch.attempt).toBe(2);
  });

  it("does not count a message's first lock expiry against it, even after a renewal", async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages('slow') });
    await (await stock.receiveBatch({ lockFor: 30, confirms: true })).renew(1);
    expect((await stock.receiveWithin(5, { confirms: true })).batch).toMatchObject({ attempt: 1, mustConfirm: true });
  });

  it('counts an expired lock against a message that was delivered alone', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1) });
    await stock.receiveBatch({ lockFor: 1 });
    expect((await stock.receiveWithin(5)).batch.attempt).toBe(2);
  });

  it('redelivers an expired batch one message at a time with no failure counted, then resumes batching', async (context) => {
    const { shop, stock } = await context.createServicePair({ queue: { maxAttempts: 1 } });
    await shop.begin(stock, { messages: buildMessages(1, 2, 3, 4, 5, 6) });
    await stock.receiveBatch({ max: 3, lockFor: 1 });

    for (const bodies of [[1], [2], [3], [4, 5, 6]]) {
      const locked = await stock.receiveWithin(3, { max: 10 });
      expect([locked.bodies, locked.batch.attempt]).toEqual([bodies, 1]);
      await locked.commit();
    }
  });

  const crashModes = {
    'lets its lock expire': (_locked, context) => context.advanceTime(61),
    'reports that it crashed': (locked) => locked.rollback({ crashed: true, error: 'out of memory' }),
  };
  for (const [description, crash] of Object.entries(crashModes)) {
    it.requires('fakeClock')(
      `isolates the one message in a group on which its reader ${description}`,
      async (context) => {
        const { shop, stock } = await context.createServicePair({ queue: { targetGroups: 'named', maxAttempts: 2 } });
        const begin = (...bodies) => shop.begin(stock, { targetGroup: 'g', messages: buildMessages(...bodies) });
        const endpoints = [await begin('a1', 'a2'), await begin('b1', 'poison', 'b3'), await begin('c1', 'c2')];

        const [handled, poisonAttempts] = [[], []];
        while (poisonAttempts.length < 2 || handled.length < 5) {
          const locked = await stock.receiveWithin(5, { max: 10 });
          if (locked.bodies.includes('poison')) {
            if (locked.bodies.length === 1) poisonAttempts.push(locked.batch.attempt);
            await crash(locked, context);
          } else {
            expect(locked.batch.attempt).toBe(1);
            await locked.commit();
            handled.push(...locked.bodies);
          }
        }
        await stock.expectNoMessages();
        expect(poisonAttempts).toEqual([1, 2]);
        expect(handled.toSorted()).toEqual(['a1', 'a2', 'b1', 'c1', 'c2']);
        await endpoints[1].waitForStatus(2, 'quarantined');
      },
    );
  }

  it.requires('fakeClock')(
    'isolates the message that crashes an activated function, and processes the others once',
    async (context) => {
      const { shop, stock } = await context.createServicePair({ queue: { targetGroups: 'named', maxAttempts: 2 } });
      const poisonEndpoint = await shop.begin(stock, {
        targetGroup: 'g',
        messages: buildMessages({ n: 1 }, { crash: true }),
      });
      await shop.begin(stock, { targetGroup: 'g', messages: buildMessages({ n: 2 }, { n: 3 }) });
      await stock.activate('push');
      await context.advanceTime('2m');

      await poisonEndpoint.waitForStatus(2, 'quarantined');
      const replies = await shop.receiveBodies(3);
      expect(replies.map(({ echo }) => echo.n).toSorted()).toEqual([1, 2, 3]);
      expect(replies.map(({ attempt }) => attempt)).toEqual([1, 1, 1]);
      await shop.expectNoMessages();
    },
  );
};
