import { connect } from 'parley-broker';
import { testKit } from 'parley-broker/testing';
import { expect, onTestFinished, test } from 'vitest';
import { deposit, handler, teller } from './hello.ts';

test('deposits add up, account by account', async () => {
  const kit = await testKit({ services: [teller], handlers: [handler] });
  onTestFinished(() => kit.close());
  const parley = connect({ url: kit.url });

  expect(await deposit(parley, 'ada', 500)).toBe(500);
  expect(await deposit(parley, 'ada', 250)).toBe(750);
  expect(await deposit(parley, 'bob', 100)).toBe(100);
});
