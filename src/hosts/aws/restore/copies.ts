// The temporary tables that point-in-time recovery creates.
import {
  DeleteTableCommand,
  DescribeContinuousBackupsCommand,
  DescribeTableCommand,
  type DynamoDBClient,
  RestoreTableToPointInTimeCommand,
  type TableDescription,
} from '@aws-sdk/client-dynamodb';
import { ignoreError } from './retrying-client.ts';

export interface TableCopy {
  tableName: string;
  copyName: string;
  time: Date;
}

const POLL_INTERVAL_MS = 5000;

export async function describeTable(
  dynamodb: DynamoDBClient,
  TableName: string,
): Promise<TableDescription | undefined> {
  return (await ignoreError('ResourceNotFoundException', dynamodb.send(new DescribeTableCommand({ TableName }))))
    ?.Table;
}

/** Throws unless the copy exists or can be created. Returns true if it exists. */
export async function checkCopy(dynamodb: DynamoDBClient, { tableName, copyName, time }: TableCopy): Promise<boolean> {
  const existing = await describeTable(dynamodb, copyName);
  if (existing) {
    if (existing.TableStatus === 'DELETING')
      throw new Error(`${copyName} is being deleted. Try again when it is gone.`);
    // RestoreSummary is optional in a description, so without it the name alone identifies the copy.
    const { SourceTableArn = `/${tableName}`, RestoreDateTime = time } = existing.RestoreSummary ?? {};
    if (SourceTableArn.endsWith(`/${tableName}`) && Math.abs(RestoreDateTime.getTime() - time.getTime()) < 1000)
      return true;
    throw new Error(
      `The table ${copyName} exists, but is a copy of ${SourceTableArn} at ${RestoreDateTime.toISOString()}, not of ${tableName} at ${time.toISOString()}. Delete it, or choose another time.`,
    );
  }
  const output = await dynamodb.send(new DescribeContinuousBackupsCommand({ TableName: tableName }));
  const { EarliestRestorableDateTime: earliest, LatestRestorableDateTime: latest } =
    output.ContinuousBackupsDescription?.PointInTimeRecoveryDescription ?? {};
  if (!earliest || !latest) throw new Error(`Point-in-time recovery is not enabled on the table ${tableName}.`);
  if (time >= earliest && time <= latest) return false;
  throw new Error(
    `${time.toISOString()} is outside the recovery period of ${tableName}. Set --to between ${earliest.toISOString()} and ${latest.toISOString()}.`,
  );
}

export async function createCopy(dynamodb: DynamoDBClient, copy: TableCopy): Promise<void> {
  const command = new RestoreTableToPointInTimeCommand({
    SourceTableName: copy.tableName,
    TargetTableName: copy.copyName,
    RestoreDateTime: copy.time,
    // The copy is only scanned and read by key.
    GlobalSecondaryIndexOverride: [],
    BillingModeOverride: 'PAY_PER_REQUEST',
  });
  // Either error follows when the SDK repeats a request whose response was lost.
  await ignoreError('TableAlreadyExistsException', ignoreError('TableInUseException', dynamodb.send(command)));
}

/** Polls with no timeout, since a large table takes hours. Returns the final status, or undefined for no table. */
export async function waitUntilCreated(
  dynamodb: DynamoDBClient,
  copyName: string,
  sleep: (ms: number) => Promise<void>,
): Promise<string | undefined> {
  for (;;) {
    const table = await describeTable(dynamodb, copyName);
    if (table?.TableStatus !== 'CREATING' && !table?.RestoreSummary?.RestoreInProgress) return table?.TableStatus;
    await sleep(POLL_INTERVAL_MS);
  }
}

export async function deleteCopy(
  dynamodb: DynamoDBClient,
  copyName: string,
  sleep: (ms: number) => Promise<void>,
): Promise<void> {
  // DynamoDB rejects the deletion of a table that is being created.
  const status = await waitUntilCreated(dynamodb, copyName, sleep);
  if (status === undefined || status === 'DELETING') return;
  await ignoreError('ResourceNotFoundException', dynamodb.send(new DeleteTableCommand({ TableName: copyName })));
}
