import { text } from 'node:stream/consumers';
import { functionNames } from '../../infra/functions/assets.ts';
import { environmentVariables } from '../../src/hosts/aws/settings.ts';
import type { TableName } from '../../src/ports/store.ts';
import { startHttpServer } from '../../test-support/http-server.ts';
import { getDynamoPermissions } from '../infra/policies.ts';

/** `name` is a stack, function, table or bucket, and `arnSuffix` is what follows it in an ARN. */
export interface Call {
  action: string;
  name: string;
  arnSuffix?: string;
}

export class AwsError extends Error {
  readonly status: number;

  constructor(name: string, message: string = name, status = 400) {
    super(message);
    this.name = name;
    this.status = status;
  }
}

export const STACK_NAME = 'Shop';
const DAY_MS = 86_400_000;
const RESTORE_DURATION_MS = 20_000;
const SCAN_PAGE_SIZE = 40;
const KEY_DEFINITION = {
  KeySchema: [
    { AttributeName: 'pk', KeyType: 'HASH' },
    { AttributeName: 'sk', KeyType: 'RANGE' },
  ],
  AttributeDefinitions: ['pk', 'sk'].map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
};

const toXml = (value): string =>
  typeof value !== 'object'
    ? String(value)
    : Array.isArray(value)
      ? value.map((member) => toXml({ member })).join('')
      : Object.entries(value)
          .map(([name, child]) => (child === undefined ? '' : `<${name}>${toXml(child)}</${name}>`))
          .join('');

export async function startMockAws(engineUrl: string, tables: Record<TableName, string>, now: () => number) {
  const aws = {
    url: '',
    calls: [] as Call[],
    stackStatus: 'UPDATE_COMPLETE',
    brokerIds: ['Broker'],
    /** Reserved concurrency, by function name. */
    concurrency: new Map<string, number>(),
    /** By table name. */
    copies: new Map<string, { source: string; time: number; readyAt: number }>(),
    objects: new Map<string, { text: string; isDeleted?: boolean }>(),
    /** The most items that one batch call processes. */
    batchCapacity: Infinity,
    /** Runs before each call, and can throw an `AwsError`. */
    beforeCall: (_call: Call): unknown => undefined,
    /** Runs after each call has applied, and can throw an `AwsError`. */
    afterCall: (_call: Call): unknown => undefined,
    callEngine,
    readTable,
    /** Records the tables as they are at the current time. */
    async takeSnapshot(): Promise<void> {
      for (const name of Object.values(tables)) snapshots.set(`${name} ${now()}`, await readTable(name));
    },
  };
  const snapshots = new Map<string, object[]>();

  async function callEngine(operation: string, input: object) {
    const response = await fetch(engineUrl, {
      method: 'POST',
      headers: {
        'x-amz-target': `DynamoDB_20120810.${operation}`,
        'content-type': 'application/x-amz-json-1.0',
        'x-amz-date': '20300101T000000Z',
        authorization:
          'AWS4-HMAC-SHA256 Credential=local/20300101/us-east-1/dynamodb/aws4_request, SignedHeaders=host, Signature=0',
      },
      body: JSON.stringify(input),
    });
    const output = await response.json();
    if (!response.ok) throw new AwsError(output.__type.split('#').at(-1), output.message ?? output.Message);
    return output;
  }

  async function readTable(TableName: string): Promise<any[]> {
    const { Items } = await callEngine('Scan', { TableName });
    return Items.toSorted((a, b) => `${a.pk.S} ${a.sk.S}`.localeCompare(`${b.pk.S} ${b.sk.S}`));
  }

  const isCreating = (name: string): boolean => (aws.copies.get(name)?.readyAt ?? 0) > now();

  /** Processes the first `batchCapacity` of `items`, and returns the others. */
  function splitBatch<T>(items: T[], limit: number): [T[], T[]] {
    if (items.length === 0 || items.length > limit) throw new AwsError('ValidationException', `${items.length} items`);
    return [items.slice(0, aws.batchCapacity), items.slice(aws.batchCapacity)];
  }

  const dynamoOperations = {
    DescribeContinuousBackups: () => ({
      ContinuousBackupsDescription: {
        PointInTimeRecoveryDescription: {
          EarliestRestorableDateTime: (now() - 35 * DAY_MS) / 1000,
          LatestRestorableDateTime: (now() - 300_000) / 1000,
        },
      },
    }),
    async RestoreTableToPointInTime({ SourceTableName: source, TargetTableName: TableName, RestoreDateTime }) {
      if (aws.copies.has(TableName)) {
        throw new AwsError(isCreating(TableName) ? 'TableInUseException' : 'TableAlreadyExistsException');
      }
      const rows = snapshots.get(`${source} ${RestoreDateTime * 1000}`);
      if (!rows) throw new AwsError('InvalidRestoreTimeException');
      aws.copies.set(TableName, { source, time: RestoreDateTime, readyAt: now() + RESTORE_DURATION_MS });
      await callEngine('CreateTable', { TableName, BillingMode: 'PAY_PER_REQUEST', ...KEY_DEFINITION });
      for (const Item of rows) await callEngine('PutItem', { TableName, Item });
      return {};
    },
    DescribeTable({ TableName }) {
      const copy = aws.copies.get(TableName);
      if (!copy) throw new AwsError('ResourceNotFoundException');
      const RestoreSummary = {
        SourceTableArn: `arn:aws:dynamodb:us-east-1:000000000000:table/${copy.source}`,
        RestoreDateTime: copy.time,
        RestoreInProgress: isCreating(TableName),
      };
      return { Table: { TableStatus: isCreating(TableName) ? 'CREATING' : 'ACTIVE', RestoreSummary } };
    },
    async DeleteTable({ TableName }) {
      if (isCreating(TableName)) throw new AwsError('ResourceInUseException');
      aws.copies.delete(TableName);
      await callEngine('DeleteTable', { TableName });
      return {};
    },
    Scan(input) {
      if (isCreating(input.TableName)) throw new AwsError('ResourceNotFoundException');
      return callEngine('Scan', { ...input, Limit: SCAN_PAGE_SIZE });
    },
    async BatchGetItem({ RequestItems }) {
      const [[name, request], ...otherTables] = Object.entries<any>(RequestItems);
      if (otherTables.length > 0) return callEngine('BatchGetItem', { RequestItems });
      const [Keys, unprocessed] = splitBatch(request.Keys, 100);
      const output = await callEngine('BatchGetItem', { RequestItems: { [name]: { ...request, Keys } } });
      return {
        ...output,
        UnprocessedKeys: unprocessed.length > 0 ? { [name]: { ...request, Keys: unprocessed } } : {},
      };
    },
    async BatchWriteItem({ RequestItems }) {
      const [[name, requests], ...otherTables] = Object.entries<any>(RequestItems);
      if (otherTables.length > 0) return callEngine('BatchWriteItem', { RequestItems });
      const [processed, unprocessed] = splitBatch(requests, 25);
      await callEngine('BatchWriteItem', { RequestItems: { [name]: processed } });
      return { UnprocessedItems: unprocessed.length > 0 ? { [name]: unprocessed } : {} };
    },
  };

  function routeDynamo(operation: string, input) {
    const calls = getDynamoPermissions(operation, { ...input, TableName: input.TableName ?? input.SourceTableName });
    const run = dynamoOperations[operation] ?? (() => callEngine(operation, input));
    return { calls, respond: async () => JSON.stringify(await run(input)) };
  }

  /** Lists one broker's functions on each page. */
  function routeCloudFormation({ Action, StackName, NextToken = '0' }: Record<string, string>) {
    function getResult() {
      if (StackName !== STACK_NAME) throw new AwsError('ValidationError', `Stack with id ${StackName} does not exist`);
      if (Action === 'DescribeStacks') return { Stacks: [{ StackStatus: aws.stackStatus }] };
      const brokerId = aws.brokerIds[Number(NextToken)];
      const StackResourceSummaries = (brokerId ? functionNames : []).map((name) => ({
        LogicalResourceId: `${brokerId}Functions${name}Function0123ABCD`,
        PhysicalResourceId: `${brokerId}-${name}`,
        ResourceType: 'AWS::Lambda::Function',
      }));
      return { StackResourceSummaries, NextToken: brokerId && String(Number(NextToken) + 1) };
    }
    const calls = [{ action: `cloudformation:${Action}`, name: StackName }];
    return { calls, respond: () => toXml({ [`${Action}Response`]: { [`${Action}Result`]: getResult() } }) };
  }

  function routeLambda(method: string, path: string, body: string) {
    const [name, resource] = path.split('/').slice(3);
    const Variables = {
      [environmentVariables.conversations]: tables.conversations,
      [environmentVariables.queues]: tables.queues,
      [environmentVariables.catalog]: tables.catalog,
      [environmentVariables.bucket]: 'bodies',
      [environmentVariables.clockQueue]: `${aws.url}/wakes`,
    };
    const [action, run] = {
      'GET configuration': [
        'GetFunctionConfiguration',
        () => ({ Timeout: name.endsWith('courier') ? 900 : 29, Environment: { Variables } }),
      ],
      'GET concurrency': [
        'GetFunctionConcurrency',
        () => ({ ReservedConcurrentExecutions: aws.concurrency.get(name) }),
      ],
      'PUT concurrency': [
        'PutFunctionConcurrency',
        () => void aws.concurrency.set(name, JSON.parse(body).ReservedConcurrentExecutions),
      ],
      'DELETE concurrency': ['DeleteFunctionConcurrency', () => void aws.concurrency.delete(name)],
    }[`${method} ${resource}`] as [string, () => object | undefined];
    return { calls: [{ action: `lambda:${action}`, name }], respond: () => JSON.stringify(run() ?? {}) };
  }

  function routeS3(method: string, { pathname, searchParams }: URL) {
    const [, name, key] = pathname.split('/');
    if (searchParams.has('versions')) {
      const Key = searchParams.get('prefix');
      const DeleteMarker = aws.objects.get(Key)?.isDeleted ? { Key, VersionId: 'marker' } : undefined;
      const calls = [{ action: 's3:ListBucketVersions', name }];
      return { calls, respond: () => toXml({ ListVersionsResult: { DeleteMarker } }) };
    }
    const object = aws.objects.get(key);
    if (method === 'DELETE' && searchParams.has('versionId')) {
      const calls = [{ action: 's3:DeleteObjectVersion', name, arnSuffix: `/${key}` }];
      return { calls, respond: () => void delete object.isDeleted };
    }
    if (method !== 'GET') throw new AwsError('NotImplemented');
    // S3 reports a missing key only to a caller that may list the bucket.
    const calls = [
      { action: 's3:GetObject', name, arnSuffix: `/${key}` },
      { action: 's3:ListBucket', name },
    ];
    return {
      calls,
      respond: () => (object && !object.isDeleted ? object.text : Promise.reject(new AwsError('NoSuchKey', key, 404))),
    };
  }

  const server = await startHttpServer(async (request, response) => {
    const body = await text(request);
    const service = /Credential=(?:[^/]*\/){3}([^/]+)/.exec(request.headers.authorization)[1];
    const url = new URL(request.url, aws.url);
    try {
      const { calls, respond } = {
        dynamodb: () => routeDynamo(String(request.headers['x-amz-target']).split('.')[1], JSON.parse(body)),
        cloudformation: () => routeCloudFormation(Object.fromEntries(new URLSearchParams(body))),
        lambda: () => routeLambda(request.method, url.pathname, body),
        s3: () => routeS3(request.method, url),
      }[service]();
      aws.calls.push(...calls);
      await aws.beforeCall(calls[0]);
      const output = await respond();
      await aws.afterCall(calls[0]);
      response.end(output);
    } catch (error) {
      const details = { Error: { Code: error.name, Message: error.message } };
      const xml = { s3: details, cloudformation: { ErrorResponse: details } }[service];
      response.writeHead(error.status ?? 400, xml ? {} : { 'x-amzn-errortype': error.name });
      response.end(xml ? toXml(xml) : JSON.stringify({ __type: error.name, message: error.message }));
    }
  });
  aws.url = server.url;
  return aws;
}
