import { testKit } from 'parley-broker/testing';
import { expect, onTestFinished, test } from 'vitest';
import { handler } from '../src/bank.ts';
import { bank, banking, teller } from '../src/services.ts';

/** Starts the real broker on a temporary database, and opens a conversation for one account. */
async function openAccount() {
  const kit = await testKit({ services: [teller], handlers: [handler] });
  onTestFinished(() => kit.close());
  return kit.as(teller).conversation(bank, banking, { targetGroup: 'alice' });
}

test('a withdrawal cannot exceed the balance', async () => {
  const conversation = await openAccount();

  expect(await conversation.request('Deposit', { cents: 500 })).toMatchObject({
    type: 'Balance',
    body: { cents: 500 },
  });
  expect(await conversation.request('Withdraw', { cents: 501 })).toMatchObject({ type: 'Refused' });
  expect(await conversation.request('Withdraw', { cents: 200 })).toMatchObject({
    type: 'Balance',
    body: { cents: 300 },
  });
});

test('the contract rejects a negative deposit', async () => {
  const conversation = await openAccount();

  await expect(conversation.send('Deposit', { cents: -1 })).rejects.toMatchObject({ code: 'invalid_body' });
});
