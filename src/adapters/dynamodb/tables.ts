import type { IndexName, TableName } from '../../ports/store.ts';

/** Attribute names are short because DynamoDB bills them on every write. All keys are strings. */
export const attributes = {
  partition: 'pk',
  sort: 'sk',
  version: 'v',
  format: 'f',
  data: 'd',
  compressed: 'z',
  lockInfo: 'h',
  activationMarker: 'w',
  ttl: 'ttl',
} as const;

export interface IndexDefinition {
  partition: string;
  sort: string;
  /** The attributes that are projected in addition to the keys. */
  projected: string[];
}

export const indexes: Record<IndexName, IndexDefinition> = {
  ready: { partition: 'rp', sort: 'rs', projected: [attributes.lockInfo] },
  due: { partition: 'dp', sort: 'ds', projected: [] },
  list: { partition: 'lp', sort: 'ls', projected: [] },
};

export interface TableDefinition {
  indexes: IndexName[];
  stream: boolean;
  ttl: boolean;
}

/** CDK and the embedded host both create their tables from this. */
export const tables: Record<TableName, TableDefinition> = {
  conversations: { indexes: ['due', 'list'], stream: false, ttl: true },
  queues: { indexes: ['ready', 'due'], stream: true, ttl: false },
  catalog: { indexes: [], stream: false, ttl: false },
};

/** The stream records that trigger `activate`, as a Lambda event filter on NEW_IMAGE records. */
export const activationFilter = {
  dynamodb: { NewImage: { [attributes.activationMarker]: { S: [{ exists: true }] } } },
};
