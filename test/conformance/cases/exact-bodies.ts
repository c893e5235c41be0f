import { expect } from 'vitest';
import { buildMessages, END_MESSAGE } from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import { NAMED_GROUPS } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

const EXACT_BODIES = [
  '9223372036854775807',
  '0.1000000000000000055511151231257827',
  '[1.0, 1.10, -0, 1E+2, 1e400]',
  '{ "b" :\t1,\r\n "a":2, "2":0, "1":0 }',
  '{"twice":1,"twice":2}',
  '"\\u00e9 é \\/ \\ud83c\\udfad 🎭 \\ud800 \u2028"',
  '{"__proto__":{"polluted":true}}',
  '{"body":{"state":1.0},"messages":[{"body":2.0}]}',
  '"}],\\"body\\":"',
];

export default (it: CaseRegistrar) => {
  it('delivers a body byte for byte, from a send and from a commit', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const messages = EXACT_BODIES.map((body) => ({ body }));
    await shop.begin(stock, { messages });
    const locked = await stock.receiveBatch({ max: 100 });
    expect(locked.messages.map(({ raw }) => raw)).toEqual(EXACT_BODIES);

    await locked.commit({ actions: [locked.endpoint.buildSendAction(messages)] });
    await shop.expectMessages(...EXACT_BODIES.map((raw) => ({ raw })));
  });

  it('keeps state byte for byte', async (context) => {
    const { shop, stock } = await context.createServicePair(NAMED_GROUPS);
    await shop.begin(stock, { targetGroup: 'g', messages: buildMessages(...createRange(EXACT_BODIES.length)) });
    for (const state of EXACT_BODIES) {
      await stock.putState('g', state);
      const locked = await stock.receiveBatch();
      expect(locked.batch.state).toBe(state);
      await locked.commit({ state: `[${state} ]` });
      expect(await stock.getState('g')).toBe(`[${state} ]`);
    }
  });

  it('keeps the bytes of a body that is dead-lettered and returned to its sender', async (context) => {
    const { shop, stock, initiator, target } = await context.openConversation();
    await initiator.send(EXACT_BODIES.map((body) => ({ body })));
    await target.end();

    await shop.expectMessages(
      ...EXACT_BODIES.map((body) => ({ raw: expect.stringContaining(`"body":${body}`) })),
      END_MESSAGE,
    );
    expect((await stock.waitForDeadLetters(EXACT_BODIES.length)).map(({ body }) => body)).toEqual(EXACT_BODIES);
  });

  it('does not let a schema add or remove properties of a body', async (context) => {
    const schema = { type: 'object', properties: { id: { type: 'integer' }, seats: { default: 1 } } };
    const { shop, stock } = await context.createServicePair({ types: { Order: { sentBy: 'initiator', schema } } });
    const body = '{"id": 12345678901234567890, "extra": 1.50}';
    await shop.begin(stock, { messages: [{ body }] });
    await stock.expectMessages({ raw: body });
  });
};
