import type { Delete, Put, QueryCommandInput, TransactWriteItem } from '@aws-sdk/client-dynamodb';
import type { Change, Item, SortKeyRange } from '../../ports/store.ts';
import { encodeItem, encodeKey, type Row } from './items.ts';
import { attributes } from './tables.ts';

type Condition = { ConditionExpression: string; ExpressionAttributeValues?: Row };
type KeyCondition = Pick<QueryCommandInput, 'KeyConditionExpression' | 'ExpressionAttributeValues' | 'Limit'>;

// None of the attribute names is a reserved word, so expressions use them as they are.
function buildVersionCondition(expectedVersion: string | null): Condition {
  if (expectedVersion === null) return { ConditionExpression: `attribute_not_exists(${attributes.partition})` };
  return {
    ConditionExpression: `${attributes.version} = :v`,
    ExpressionAttributeValues: { ':v': { S: expectedVersion } },
  };
}

export function buildPutInput(
  TableName: string,
  { item, expectedVersion }: { item: Item; expectedVersion: string | null },
): Put {
  return { TableName, Item: encodeItem(item), ...buildVersionCondition(expectedVersion) };
}

/** The input of a delete or of a check. */
export function buildKeyedInput(TableName: string, { key, expectedVersion }: Change): Delete & Condition {
  return { TableName, Key: encodeKey(key), ...buildVersionCondition(expectedVersion) };
}

export function buildTransactItem(tableName: string, change: Change): TransactWriteItem {
  if (change.kind === 'put') return { Put: buildPutInput(tableName, change) };
  const keyedInput = buildKeyedInput(tableName, change);
  return change.kind === 'delete' ? { Delete: keyedInput } : { ConditionCheck: keyedInput };
}

export function buildKeyCondition(
  keyAttributes: { partition: string; sort: string },
  partition: string,
  range: SortKeyRange,
): KeyCondition {
  const { from, to, limit } = range;
  const values: Row = { ':p': { S: partition } };
  // DynamoDB rejects an empty string as a key value, so an empty `from` or `to` is omitted.
  if (from) values[':from'] = { S: from };
  if (to) values[':to'] = { S: to };
  const bounds = from && to ? 'BETWEEN :from AND :to' : from ? '>= :from' : to ? '<= :to' : undefined;
  return {
    KeyConditionExpression: `${keyAttributes.partition} = :p${bounds ? ` AND ${keyAttributes.sort} ${bounds}` : ''}`,
    ExpressionAttributeValues: values,
    Limit: limit,
  };
}
