import { DatabaseSync } from 'node:sqlite';
import { testKit } from 'parley-broker/testing';
import { expect, onTestFinished, test } from 'vitest';
import { paying, payments, servePayments, shop } from './payments.ts';

/** Runs the handler once, so that it inserts its row, and rolls back instead of committing. */
async function failAfterInsert() {
  const database = new DatabaseSync(':memory:');
  const handler = servePayments(database);
  const kit = await testKit({ services: [shop, payments] });
  onTestFinished(() => kit.close());
  const conversation = kit.as(shop).conversation(payments, paying);
  await conversation.send('Pay', { cents: 500 });
  const batch = await kit.api.receive('Payments', {});
  await handler.decide(batch);
  await kit.api.rollback('Payments', { lock: batch.lock, error: 'Crashed before the commit.' });
  const getRows = () => database.prepare('SELECT id, cents FROM payments').all();
  return { kit, conversation, handler, getRows, targetHandle: batch.messages[0].conversation };
}

test('a retry pays once and still replies', async () => {
  const { kit, conversation, handler, getRows } = await failAfterInsert();
  await kit.advance('1s');
  await handler.drain(kit.connection);
  expect((await conversation.awaitReply(1)).body).toEqual({ paymentId: 1 });
  expect(getRows()).toEqual([{ id: 1, cents: 500 }]);
});

test('a skip and a resend pay once', async () => {
  const { kit, conversation, handler, getRows, targetHandle } = await failAfterInsert();
  await kit.admin.skip('Payments', targetHandle);
  const { sequence } = await kit.admin.resend('Payments', targetHandle, { sequence: 1 });
  await handler.drain(kit.connection);
  expect((await conversation.awaitReply(sequence)).body).toEqual({ paymentId: 1 });
  expect(getRows()).toEqual([{ id: 1, cents: 500 }]);
});
