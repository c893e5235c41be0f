import * as iam from 'aws-cdk-lib/aws-iam';
import type { IndexName, TableName } from '../../src/ports/store.ts';
import type { FunctionName } from '../functions/assets.ts';
import type { Storage } from '../storage/storage.ts';

type TableAction =
  'GetItem' | 'BatchGetItem' | 'Query' | 'PutItem' | 'DeleteItem' | 'BatchWriteItem' | 'ConditionCheckItem';

interface TablePermissions {
  actions: TableAction[];
  /** The indexes that the code queries. */
  indexes?: IndexName[];
}

/**
 * The storage actions that a function or client needs. A DynamoDB transaction is authorized by the actions of its
 * items.
 */
export interface StoragePermissions {
  tables: Partial<Record<TableName, TablePermissions>>;
  bodies: ('GetObject' | 'PutObject' | 'DeleteObject')[];
}

/**
 * The store picks the read action by the number of keys, and a transaction picks the write action by the data it reads,
 * so code that needs one action of a set can need any of them.
 */
const READ_ACTIONS: TableAction[] = ['GetItem', 'BatchGetItem'];
const WRITE_ACTIONS: TableAction[] = ['PutItem', 'DeleteItem', 'ConditionCheckItem'];
const ENDPOINT_ACTIONS: TableAction[] = [...READ_ACTIONS, ...WRITE_ACTIONS];
const SEGMENT_ACTIONS: TableAction[] = [...READ_ACTIONS, ...WRITE_ACTIONS, 'Query', 'BatchWriteItem'];

/**
 * The catalog's two records are read in one batch. A large catalog is stored in the bucket, so every function also
 * needs `GetObject`.
 */
const CATALOG_READ: TablePermissions = { actions: ['BatchGetItem'] };
const CATALOG_READ_WRITE: TablePermissions = { actions: [...READ_ACTIONS, 'PutItem'] };

/**
 * Code that changes a conversation also runs the post-commit tasks: marking groups ready, endpoint maintenance and
 * deleting consumed segments.
 */
function getConversationPermissions(overrides: StoragePermissions['tables'] = {}): StoragePermissions {
  return {
    tables: {
      catalog: CATALOG_READ,
      conversations: { actions: ENDPOINT_ACTIONS },
      queues: { actions: SEGMENT_ACTIONS },
      ...overrides,
    },
    bodies: ['GetObject', 'PutObject'],
  };
}

const READER_PERMISSIONS = getConversationPermissions({ queues: { actions: SEGMENT_ACTIONS, indexes: ['ready'] } });

export const STORAGE_PERMISSIONS: Record<FunctionName | 'direct', StoragePermissions> = {
  send: getConversationPermissions(),
  receive: READER_PERMISSIONS,
  courier: READER_PERMISSIONS,
  direct: READER_PERMISSIONS,
  // `admin` also queries an endpoint's retained messages and dead letters.
  admin: getConversationPermissions({
    catalog: CATALOG_READ_WRITE,
    conversations: { actions: [...ENDPOINT_ACTIONS, 'Query'], indexes: ['due', 'list'] },
    queues: { actions: SEGMENT_ACTIONS, indexes: ['due', 'ready'] },
  }),
  // Only the scheduler deletes blobs, and then their cleanup records. It also queries the records stored under a closed
  // conversation.
  clock: {
    ...getConversationPermissions({
      conversations: { actions: [...ENDPOINT_ACTIONS, 'BatchWriteItem', 'Query'], indexes: ['due', 'list'] },
      queues: { actions: SEGMENT_ACTIONS, indexes: ['due', 'ready'] },
    }),
    bodies: ['GetObject', 'PutObject', 'DeleteObject'],
  },
  activate: {
    tables: { catalog: CATALOG_READ, queues: { actions: [...READ_ACTIONS, 'Query', 'PutItem', 'DeleteItem'] } },
    bodies: ['GetObject'],
  },
  // While a large catalog is being uploaded, a blob cleanup record in the Conversations table owns it.
  installer: {
    tables: {
      catalog: CATALOG_READ_WRITE,
      conversations: { actions: ['PutItem', 'DeleteItem'] },
      queues: { actions: ['GetItem', 'PutItem'] },
    },
    bodies: ['GetObject', 'PutObject'],
  },
};

export function grantStorage(grantee: iam.IGrantable, storage: Storage, { tables, bodies }: StoragePermissions): void {
  for (const [name, { actions, indexes = [] }] of Object.entries(tables)) {
    const { tableArn } = storage.tables[name as TableName];
    grantActions(grantee, addPrefix('dynamodb:', actions), [tableArn]);
    grantActions(grantee, ['dynamodb:Query'], addPrefix(`${tableArn}/index/`, indexes));
  }
  const { bucket, clockQueue } = storage;
  grantActions(grantee, addPrefix('s3:', bodies), [bucket.arnForObjects('*')]);
  // Without `ListBucket`, S3 reports a missing object as access denied.
  if (bodies.includes('GetObject')) grantActions(grantee, ['s3:ListBucket'], [bucket.bucketArn]);
  grantActions(grantee, ['sqs:SendMessage'], [clockQueue.queueArn]);
}

/** Changes only the grantee's policy, so that the broker's stack never depends on the grantee's. */
export function grantActions(grantee: iam.IGrantable, actions: string[], resourceArns: string[]): void {
  if (actions.length === 0 || resourceArns.length === 0) return;
  iam.Grant.addToPrincipal({ grantee, actions, resourceArns });
}

function addPrefix(prefix: string, names: string[]): string[] {
  return names.map((name) => prefix + name);
}
