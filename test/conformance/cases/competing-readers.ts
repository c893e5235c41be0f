import { expect } from 'vitest';
import { buildMessages } from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import { NAMED_GROUPS } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  it('delivers a message to only one of several concurrent readers', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await shop.begin(stock, { messages: buildMessages(1, 2) });
    await (await stock.receiveBatch()).rollback();
    const batches = (await Promise.all(createRange(8).map(() => stock.poll()))).filter(Boolean);
    expect(batches.map(({ bodies }) => bodies)).toEqual([[1]]);
  });

  it('numbers concurrent sends on one conversation without a gap, and delivers them in that order', async (context) => {
    const { stock, initiator } = await context.openConversation();
    const sent = await Promise.all(
      createRange(8).map(async (body) => ({ body, sequence: (await initiator.send(buildMessages(body)))[0] })),
    );
    sent.sort((a, b) => a.sequence - b.sequence);
    expect(sent.map(({ sequence }) => sequence - 1)).toEqual(createRange(8));
    await stock.expectMessages(...sent);
  });

  it('applies each message once and in order, with concurrent senders and readers on shared groups', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    const [senders, messageCount, groups] = [createRange(6), 8, ['g0', 'g1', 'g2']];
    const sends = senders.map(async (sender) => {
      const endpoint = await shop.begin(stock, { conversation: `s${sender}`, targetGroup: groups[sender % 3] });
      for (const n of createRange(messageCount)) await endpoint.send(buildMessages({ sender, n }));
    });

    let remainingCount = senders.length * messageCount;
    let batchCount = 0;
    const deadline = Date.now() + 2 * context.timeoutMs;
    const readers = createRange(4).map(async (max) => {
      while (remainingCount > 0 && Date.now() < deadline) {
        const locked = await stock.poll({ max, wait: 0.5 });
        if (!locked) continue;
        const log = [...(JSON.parse(locked.batch.state) ?? []), ...locked.bodies];
        const actions = locked.messages.map(({ endpoint, body }) => endpoint.buildSendAction(buildMessages(body.n)));
        if (++batchCount % 5 === 0) await locked.rollback();
        else
          await locked.commit({ state: JSON.stringify(log), actions }).then(() => (remainingCount -= actions.length));
      }
    });
    await Promise.all([...sends, ...readers]);

    for (const sender of senders) {
      const log = JSON.parse(await stock.getState(groups[sender % 3]));
      expect(log.filter((entry) => entry.sender === sender).map(({ n }) => n)).toEqual(createRange(messageCount));
      expect(await shop.receiveBodies(messageCount, { conversation: `s${sender}` })).toEqual(createRange(messageCount));
    }
    await stock.expectNoMessages();
    await shop.expectNoMessages();
  });

  it('delivers a message that is sent while its group is becoming idle', async (context) => {
    const { stock, initiator } = await context.openConversation();
    await initiator.send(buildMessages(0));
    for (const n of createRange(15)) {
      const locked = await stock.receiveBatch();
      expect(locked.bodies).toEqual([n - 1]);
      await Promise.all([locked.commit(), initiator.send(buildMessages(n))]);
    }
    await stock.expectMessages({ body: 15 });
  });
};
