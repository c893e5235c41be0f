import {
  CreateTableCommand,
  type CreateTableCommandInput,
  DescribeTimeToLiveCommand,
  type DynamoDBClient,
  type KeySchemaElement,
  UpdateTimeToLiveCommand,
  waitUntilTableExists,
} from '@aws-sdk/client-dynamodb';
import type { TableName } from '../../ports/store.ts';
import { attributes, indexes, type TableDefinition, tables } from './tables.ts';

/** Creates the tables that are missing, with no stream: the embedded host reports changes itself. */
export async function createTables(client: DynamoDBClient, names: Record<TableName, string>): Promise<void> {
  const tableNames = Object.keys(tables) as TableName[];
  await Promise.all(tableNames.map((table) => createTable(client, names[table], tables[table])));
}

async function createTable(client: DynamoDBClient, name: string, definition: TableDefinition): Promise<void> {
  try {
    await client.send(new CreateTableCommand(buildCreateTableInput(name, definition)));
  } catch (error) {
    if ((error as Error).name !== 'ResourceInUseException') throw error;
  }
  await waitUntilTableExists({ client, minDelay: 0.1, maxDelay: 2, maxWaitTime: 120 }, { TableName: name });
  if (!definition.ttl) return;

  // DynamoDB rejects enabling TTL on a table that already has it.
  const { TimeToLiveDescription: ttl } = await client.send(new DescribeTimeToLiveCommand({ TableName: name }));
  if (ttl?.TimeToLiveStatus !== 'DISABLED') return;
  const TimeToLiveSpecification = { AttributeName: attributes.ttl, Enabled: true };
  await client.send(new UpdateTimeToLiveCommand({ TableName: name, TimeToLiveSpecification }));
}

function buildCreateTableInput(name: string, definition: TableDefinition): CreateTableCommandInput {
  const keyDefinitions = [attributes, ...definition.indexes.map((index) => indexes[index])];
  const secondaryIndexes = definition.indexes.map((index) => {
    const { projected } = indexes[index];
    const Projection =
      projected.length > 0
        ? { ProjectionType: 'INCLUDE' as const, NonKeyAttributes: projected }
        : { ProjectionType: 'KEYS_ONLY' as const };
    return { IndexName: index, KeySchema: buildKeySchema(indexes[index]), Projection };
  });
  return {
    TableName: name,
    BillingMode: 'PAY_PER_REQUEST',
    KeySchema: buildKeySchema(attributes),
    AttributeDefinitions: keyDefinitions
      .flatMap(({ partition, sort }) => [partition, sort])
      .map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
    GlobalSecondaryIndexes: secondaryIndexes.length > 0 ? secondaryIndexes : undefined,
  };
}

function buildKeySchema({ partition, sort }: { partition: string; sort: string }): KeySchemaElement[] {
  return [
    { AttributeName: partition, KeyType: 'HASH' },
    { AttributeName: sort, KeyType: 'RANGE' },
  ];
}
