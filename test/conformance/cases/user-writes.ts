import { CreateTableCommand, ScanCommand } from '@aws-sdk/client-dynamodb';
import { expect } from 'vitest';
import { expectError, expectLimitError } from '../../../test-support/assertions.ts';
import { buildMessages, buildTypedMessage } from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import type { CaseRegistrar } from '../suite.ts';

/** Creates a user table in the broker's DynamoDB. */
async function createLedgerTable(service) {
  const { dynamodb } = service.access;
  const TableName = service.context.createUniqueName('ledger');
  await dynamodb.send(
    new CreateTableCommand({
      TableName,
      BillingMode: 'PAY_PER_REQUEST',
      KeySchema: [{ AttributeName: 'id', KeyType: 'HASH' }],
      AttributeDefinitions: [{ AttributeName: 'id', AttributeType: 'S' }],
    }),
  );
  return {
    buildInsert: (id) => ({
      Put: { TableName, Item: { id: { S: id } }, ConditionExpression: 'attribute_not_exists(id)' },
    }),
    async listIds() {
      const { Items } = await dynamodb.send(new ScanCommand({ TableName, ConsistentRead: true }));
      return Items.map(({ id }) => id.S).sort();
    },
  };
}

export default (it: CaseRegistrar) => {
  const direct = it.requires('direct');

  direct('applies a write and a send together, and once under a key', async (context) => {
    const { shop, stock, initiator } = await context.openConversation();
    const ledger = await createLedgerTable(shop);
    const sendOrder = (idempotencyKey) =>
      shop.transact([initiator.buildSendAction(buildMessages('order'))], {
        writes: [ledger.buildInsert('o1')],
        idempotencyKey,
      });
    expect(await sendOrder('k')).toEqual(await sendOrder('k'));
    await expectError(sendOrder('another'), 'write_refused');

    expect(await ledger.listIds()).toEqual(['o1']);
    await stock.expectMessages({ body: 'order' });
  });

  direct('applies none of a commit whose write is rejected, and keeps the lock valid', async (context) => {
    const { shop, stock, initiator } = await context.openConversation();
    const ledger = await createLedgerTable(stock);
    await initiator.send(buildMessages(1, 2));
    await (await stock.receiveBatch()).commit({}, { writes: [ledger.buildInsert('a')] });

    const locked = await stock.receiveBatch();
    const buildReply = (body) => ({ actions: [locked.endpoint.buildSendAction(buildMessages(body))] });
    await expectError(
      locked.commit(buildReply('booked'), { writes: [ledger.buildInsert('b'), ledger.buildInsert('a')] }),
      'write_refused',
    );
    expect(await ledger.listIds()).toEqual(['a']);
    await locked.commit(buildReply('duplicate'), { writes: [ledger.buildInsert('c')] });
    expect(await ledger.listIds()).toEqual(['a', 'c']);
    await shop.expectMessages({ body: 'duplicate' });
  });

  direct('applies no write of a rejected send, or of a reader that lost its lock', async (context) => {
    const { shop, stock, initiator } = await context.openConversation();
    const ledger = await createLedgerTable(stock);
    const writes = [ledger.buildInsert('never')];
    await expectError(
      shop.transact([initiator.buildSendAction(buildTypedMessage('Unknown'))], { writes }),
      'unknown_type',
    );
    await initiator.send(buildMessages(1));
    const locked = await stock.receiveBatch({ lockFor: 1 });
    await stock.receiveWithin(5);

    await expectError(locked.commit({}, { writes }), 'lock_lost');
    expect(await ledger.listIds()).toEqual([]);
  });

  direct('rejects a write to a table that does not exist', async (context) => {
    const { shop, stock, initiator } = await context.openConversation();
    const writes = [{ Put: { TableName: 'no-such-table', Item: { id: { S: 'a' } } } }];
    await expectError(shop.transact([initiator.buildSendAction(buildMessages(1))], { writes }), 'write_refused');
    await stock.expectNoMessages();
  });

  direct('accepts as many writes as fit the transaction, and names the limit beyond that', async (context) => {
    const { shop, stock, initiator } = await context.openConversation();
    const ledger = await createLedgerTable(shop);
    const send = (count) =>
      shop.transact([initiator.buildSendAction(buildMessages(count))], {
        writes: createRange(count).map((n) => ledger.buildInsert(`${n}`)),
        idempotencyKey: `k${count}`,
      });
    await expectLimitError(send(94), 'itemsPerTransaction');
    await send(93);
    expect(await ledger.listIds()).toHaveLength(93);
    await stock.expectMessages({ body: 93 });
  });

  it.requires('http')('rejects writes over HTTP instead of dropping them', async (context) => {
    const { shop, stock, initiator } = await context.openConversation();
    const writes = [{ Put: { TableName: 'ledger', Item: { id: { S: 'a' } } } }];
    await expectError(
      shop.transact([initiator.buildSendAction(buildMessages(1))], { writes }),
      'invalid_request',
      /direct/i,
    );
    await stock.expectNoMessages();
  });
};
