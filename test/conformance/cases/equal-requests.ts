import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import type { CaseRegistrar } from '../suite.ts';

const FIRST_BODY = '{"a":1,"b":{"x":[1.5,"é"],"y":9007199254740993}}';

export default (it: CaseRegistrar) => {
  const sendTwice = async (context, secondBody: string) => {
    const { shop, stock } = await context.createServicePair();
    const send = (body: string) =>
      shop.transact([{ begin: { to: stock.name, messages: [{ body }] } }], { idempotencyKey: 'order-1' });
    const first = await send(FIRST_BODY);
    return { stock, first, second: send(secondBody) };
  };

  it('returns the first response to a repeat whose JSON differs only in formatting', async (context) => {
    const reformatted = '{ "b": { "y": 9007199254740993.0, "x": [ 15e-1, "\\u00e9" ] }, "a": 1.0 }';
    const { stock, first, second } = await sendTwice(context, reformatted);
    expect(await second).toEqual(first);
    await stock.expectMessages({ raw: FIRST_BODY });
  });

  it('distinguishes numbers that are equal as doubles, and does not advise a new key', async (context) => {
    const { second } = await sendTwice(context, FIRST_BODY.replace('993', '992'));
    await expectError(second, 'idempotency_mismatch', 'that request applied');
  });
};
