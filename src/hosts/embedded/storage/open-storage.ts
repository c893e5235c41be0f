import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { createTables } from '../../../adapters/dynamodb/create-tables.ts';
import { createDynamoHttpClient } from '../../../adapters/dynamodb/http-client.ts';
import { createDynamoStore } from '../../../adapters/dynamodb/store.ts';
import type { BlobStore, RecordStore } from '../../../ports/store.ts';
import { openBlobStore, type StorageAddress } from './address.ts';
import { lockDataDirectory } from './data-directory.ts';
import { createEngineClient, type Engine, startEngine } from './engine.ts';

export interface StorageOptions {
  /** The directory for the engine's file and for large bodies. If omitted, all data is deleted when the host closes. */
  data?: string;
  /** The URL of a DynamoDB engine that is already running. Default: the host starts its own. */
  dynamodb?: string;
}

export interface Storage {
  address: StorageAddress;
  store: RecordStore;
  blobs: BlobStore;
  /** For the user's own tables. */
  client: DynamoDBClient;
  engine: Engine | undefined;
}

export const tableNames = { conversations: 'parley-conversations', queues: 'parley-queues', catalog: 'parley-catalog' };

export async function openStorage(options: StorageOptions, cleanup: AsyncDisposableStack): Promise<Storage> {
  const directory = await (options.data === undefined ? createTempDirectory() : lockDataDirectory(options.data));
  cleanup.defer(directory.release);

  const file = options.data === undefined ? undefined : join(directory.path, 'parley.db');
  const engine = options.dynamodb === undefined ? await startEngine({ file }) : undefined;
  cleanup.defer(() => engine?.stop());

  const dynamodb = engine?.url ?? (options.dynamodb as string);
  const client = createEngineClient(dynamodb);
  cleanup.defer(() => client.destroy());
  await createTables(client, tableNames).catch((cause) => {
    const reason = String(cause.message || cause.code).split('\n')[0];
    throw new Error(`The DynamoDB engine at ${dynamodb} cannot be used: ${reason}`, { cause });
  });
  const httpClient = createDynamoHttpClient(dynamodb);
  cleanup.defer(httpClient.close);
  const store = createDynamoStore(httpClient, tableNames);
  const address = { dynamodb, tables: tableNames, blobs: join(directory.path, 'blobs'), shared: !engine };
  return { store, blobs: openBlobStore(address, store), address, client, engine };
}

async function createTempDirectory(): Promise<{ path: string; release(): Promise<void> }> {
  const { path, remove } = await mkdtempDisposable(join(tmpdir(), 'parley-'));
  return { path, release: remove };
}
