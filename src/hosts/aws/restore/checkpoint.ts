import { randomUUID } from 'node:crypto';
import { DeleteItemCommand, type DynamoDBClient, GetItemCommand, PutItemCommand } from '@aws-sdk/client-dynamodb';
import { decodeItem, encodeItem, encodeKey } from '../../../adapters/dynamodb/items.ts';
import { attributes } from '../../../adapters/dynamodb/tables.ts';
import type { RestoreCheckpoint } from '../../../core/records/admin-types.ts';
import { decodeRecord, encodeRecord } from '../../../core/records/codec.ts';
import { refs } from '../../../core/records/keys.ts';
import { FORMAT } from '../../../core/records/types.ts';
import type { Item } from '../../../ports/store.ts';

const { key } = refs.restore;

/**
 * The progress of a restore, in the broker's Catalog table, so that any machine can resume it. Each write is
 * conditional on the version that this process last saw, so a run that resumes a restore stops the earlier run.
 */
export class CheckpointStore {
  readonly #dynamodb: DynamoDBClient;
  readonly #tableName: string;
  #version: string | undefined;

  constructor(dynamodb: DynamoDBClient, tableName: string) {
    this.#dynamodb = dynamodb;
    this.#tableName = tableName;
  }

  async load(): Promise<RestoreCheckpoint | undefined> {
    const item = await this.#readItem();
    this.#version = item?.version;
    return item && decodeRecord<'restore'>(item);
  }

  /** Undefined deletes the checkpoint. */
  async save(checkpoint: RestoreCheckpoint | undefined): Promise<void> {
    const item = checkpoint && { key, version: randomUUID(), format: FORMAT, data: encodeRecord(key, checkpoint) };
    const request = {
      TableName: this.#tableName,
      ExpressionAttributeNames: { '#version': attributes.version },
      ...(this.#version === undefined
        ? { ConditionExpression: 'attribute_not_exists(#version)' }
        : {
            ConditionExpression: '#version = :version',
            ExpressionAttributeValues: { ':version': { S: this.#version } },
          }),
    };
    this.#version = item?.version;
    try {
      if (item) await this.#dynamodb.send(new PutItemCommand({ ...request, Item: encodeItem(item) }));
      else await this.#dynamodb.send(new DeleteItemCommand({ ...request, Key: encodeKey(key) }));
    } catch (error) {
      if ((error as Error).name !== 'ConditionalCheckFailedException') throw error;
      // The SDK's repeat of a write whose response was lost fails its own condition.
      await this.assertOwnership();
    }
  }

  async assertOwnership(): Promise<void> {
    if ((await this.#readItem())?.version !== this.#version) throw new TakeoverError();
  }

  async #readItem(): Promise<Item | undefined> {
    const command = new GetItemCommand({ TableName: this.#tableName, Key: encodeKey(key), ConsistentRead: true });
    const { Item: row } = await this.#dynamodb.send(command);
    return row && decodeItem(key.table, row);
  }
}

export class TakeoverError extends Error {
  override readonly name = 'TakeoverError';

  constructor() {
    super('Another run of "parley restore" has taken over the restore of this broker, so this run has stopped.');
  }
}
