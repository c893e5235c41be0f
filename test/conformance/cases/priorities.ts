import { expect } from 'vitest';
import { buildMessages } from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import { NAMED_GROUPS } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

/**
 * Receives `count` bodies, one per batch. With a real clock it waits between them, as the ready index is eventually
 * consistent.
 */
async function receiveSingly(service, count) {
  const bodies = [];
  for (const _ of createRange(count)) {
    if (!service.context.usesFakeClock) await service.context.advanceTime(0.15);
    bodies.push(...(await service.receiveBodies(1)));
  }
  return bodies;
}

export default (it: CaseRegistrar) => {
  it('serves groups from priority 10 down to 1, with 5 as the default', async (context) => {
    const { shop, stock } = await context.createServicePair();
    for (const priority of [1, 9, undefined, 10, 4, 6, 2])
      await shop.begin(stock, { priority, messages: buildMessages(priority ?? 5) });
    expect(await receiveSingly(stock, 7)).toEqual([10, 9, 6, 5, 4, 2, 1]);
  });

  it("serves a group's conversations by priority, each in its own order", async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    for (const priority of [2, 10, 5]) {
      await shop.begin(stock, { targetGroup: 'g', priority, messages: buildMessages(`${priority}a`, `${priority}b`) });
    }
    expect(await stock.receiveBodies(6)).toEqual(['10a', '10b', '5a', '5b', '2a', '2b']);
  });

  it('ranks a group by its highest-priority unread message', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    await shop.begin(stock, { targetGroup: 'mixed', priority: 1, messages: buildMessages('low') });
    await shop.begin(stock, { targetGroup: 'plain', messages: buildMessages('middle') });
    await shop.begin(stock, { targetGroup: 'mixed', priority: 9, messages: buildMessages('high') });
    expect(await receiveSingly(stock, 3)).toEqual(['high', 'middle', 'low']);
  });

  it("raises a group's priority for a message that arrived while it was locked", async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    await shop.begin(stock, { targetGroup: 'mixed', priority: 1, messages: buildMessages('held', 'low') });
    const locked = await stock.receiveBatch();
    await shop.begin(stock, { targetGroup: 'plain', messages: buildMessages('middle') });
    await shop.begin(stock, { targetGroup: 'mixed', priority: 9, messages: buildMessages('high') });
    await locked.commit();
    expect(await receiveSingly(stock, 3)).toEqual(['high', 'middle', 'low']);
  });

  it("gives replies their conversation's priority", async (context) => {
    const { shop, stock } = await context.createServicePair();
    for (const priority of [2, 8]) await shop.begin(stock, { priority, messages: buildMessages(priority) });
    for (const { endpoint, body } of (await stock.receiveAndCommit(2)).toSorted((a, b) => a.body - b.body))
      await endpoint.send(buildMessages(body));
    expect(await receiveSingly(shop, 2)).toEqual([8, 2]);
  });

  it('serves groups of equal priority round-robin', async (context) => {
    const { shop, stock } = await context.createServicePair();
    for (const name of 'abc') await shop.begin(stock, { messages: buildMessages(name, name, name) });
    const bodies = await receiveSingly(stock, 9);
    for (const start of [0, 3, 6]) expect(bodies.slice(start, start + 3).toSorted()).toEqual([...'abc']);
  });

  it('serves first the group that has waited longest', async (context) => {
    const { shop, stock } = await context.createServicePair();
    for (const n of createRange(6)) {
      await shop.begin(stock, { messages: buildMessages(n) });
      await context.advanceTime(0.05);
    }
    expect(await receiveSingly(stock, 6)).toEqual(createRange(6));
  });

  it('serves the conversations of a group round-robin', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    for (const name of 'abc') await shop.begin(stock, { targetGroup: 'g', messages: buildMessages(name, name, name) });
    const bodies = await receiveSingly(stock, 9);
    for (const start of [0, 3, 6]) expect(bodies.slice(start, start + 3).toSorted()).toEqual([...'abc']);
  });

  it('keeps priorities across the shards of a queue', async (context) => {
    const { shop, stock } = await context.createServicePair({ queue: { shards: 8 } });
    for (const priority of createRange(10)) await shop.begin(stock, { priority, messages: buildMessages(priority) });
    expect(await receiveSingly(stock, 10)).toEqual(createRange(10).reverse());
  });
};
