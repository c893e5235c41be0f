// Finds a run's resources by the run's name, which CloudFormation puts in every name that it generates. That also
// finds what a stack does not own, such as a log group that Lambda creates for a custom resource.
import { setTimeout as sleep } from 'node:timers/promises';
import {
  CloudFormationClient,
  DeleteStackCommand,
  DescribeStacksCommand,
  paginateListStackResources,
  paginateListStacks,
  type Stack,
  StackStatus,
  type StackSummary,
} from '@aws-sdk/client-cloudformation';
import {
  CloudWatchLogsClient,
  DeleteLogGroupCommand,
  paginateDescribeLogGroups,
} from '@aws-sdk/client-cloudwatch-logs';
import {
  DeleteTableCommand,
  DynamoDBClient,
  paginateListTables,
  waitUntilTableNotExists,
} from '@aws-sdk/client-dynamodb';
import {
  DeleteBucketCommand,
  DeleteObjectsCommand,
  ListObjectVersionsCommand,
  paginateListBuckets,
  S3Client,
} from '@aws-sdk/client-s3';
import type { ClientConfig } from '../stacks/account.ts';

/** A function can write to the bucket after its stack has emptied it, which fails that deletion. */
const ATTEMPT_COUNT = 3;
/** A listing can still show what has just been deleted, and a function's last logs can recreate its log group. */
const LISTING_DELAY_MS = 3000;
const STACK_TIMEOUT_MS = 30 * 60_000;

interface Resource {
  description: string;
  delete(): Promise<unknown>;
}

const STACK_SUFFIXES = ['', 'BoxOffice', 'Fixtures'];

const listStackNames = (runName: string): string[] => STACK_SUFFIXES.map((suffix) => runName + suffix);

/** A generated name is its stack's name, a hyphen and more. A log group has it as the last part of a path. */
function isGeneratedName(resourceName: string, runName: string): boolean {
  const baseName = resourceName.slice(resourceName.lastIndexOf('/') + 1).toLowerCase();
  return listStackNames(runName).some((stackName) => baseName.startsWith(`${stackName.toLowerCase()}-`));
}

async function listStacks(client: CloudFormationClient, runName: string): Promise<StackSummary[]> {
  const StackStatusFilter = Object.values(StackStatus).filter((status) => status !== 'DELETE_COMPLETE');
  const pages = await Array.fromAsync(paginateListStacks({ client }, { StackStatusFilter }));
  return pages
    .flatMap((page) => page.StackSummaries ?? [])
    .filter(({ StackName }) => listStackNames(runName).includes(StackName));
}

/** Returns the stack once no operation is in progress on it, or undefined once it is deleted. */
async function waitForStack(client: CloudFormationClient, StackName: string): Promise<Stack | undefined> {
  const deadline = Date.now() + STACK_TIMEOUT_MS;
  for (let delayMs = 100; Date.now() < deadline; delayMs = Math.min(2 * delayMs, 5000)) {
    const stack = await client.send(new DescribeStacksCommand({ StackName })).then(
      ({ Stacks }) => Stacks.find(({ StackStatus }) => StackStatus !== 'DELETE_COMPLETE'),
      (error) => (/does not exist/.test(error.message) ? undefined : Promise.reject(error)),
    );
    if (!stack?.StackStatus.endsWith('_IN_PROGRESS')) return stack;
    await sleep(delayMs);
  }
  throw new Error(`An operation is still in progress after ${STACK_TIMEOUT_MS / 60_000} minutes.`);
}

async function emptyBucket(client: S3Client, Bucket: string): Promise<void> {
  for (;;) {
    const { Versions = [], DeleteMarkers = [] } = await client.send(new ListObjectVersionsCommand({ Bucket }));
    const Objects = [...Versions, ...DeleteMarkers].map(({ Key, VersionId }) => ({ Key, VersionId }));
    if (Objects.length === 0) return;
    const { Errors: [error] = [] } = await client.send(new DeleteObjectsCommand({ Bucket, Delete: { Objects } }));
    if (error) throw new Error(`${error.Key} in ${Bucket}: ${error.Message}`);
  }
}

async function listBuckets(client: S3Client, runName: string): Promise<string[]> {
  const Prefix = runName.toLowerCase();
  const pages = await Array.fromAsync(paginateListBuckets({ client, pageSize: 1000 }, { Prefix }));
  return pages
    .flatMap((page) => page.Buckets ?? [])
    .flatMap(({ Name }) => (isGeneratedName(Name, runName) ? Name : []));
}

async function findStacks(runName: string, config: ClientConfig): Promise<Resource[]> {
  const [client, s3] = [new CloudFormationClient(config), new S3Client(config)];
  async function deleteStack(StackName: string): Promise<void> {
    if (!(await waitForStack(client, StackName))) return;
    // The bucket is emptied only after it has failed a deletion, since the broker's custom resources may read the
    // catalog from it.
    for await (const { StackResourceSummaries = [] } of paginateListStackResources({ client }, { StackName })) {
      for (const { ResourceType, ResourceStatus, PhysicalResourceId } of StackResourceSummaries) {
        if (ResourceType === 'AWS::S3::Bucket' && ResourceStatus === 'DELETE_FAILED')
          await emptyBucket(s3, PhysicalResourceId);
      }
    }
    await client.send(new DeleteStackCommand({ StackName }));
    const stack = await waitForStack(client, StackName);
    if (stack) throw new Error(`${stack.StackStatus}: ${stack.StackStatusReason}`);
  }
  // The broker's stack has the shortest name, and goes last because the others import from it.
  const stacks = (await listStacks(client, runName)).sort((a, b) => b.StackName.length - a.StackName.length);
  return stacks.map(({ StackName }) => ({ description: `stack ${StackName}`, delete: () => deleteStack(StackName) }));
}

async function findDataResources(runName: string, config: ClientConfig): Promise<Resource[]> {
  const [dynamodb, s3, logs] = [new DynamoDBClient(config), new S3Client(config), new CloudWatchLogsClient(config)];
  const [tablePages, buckets, logPages] = await Promise.all([
    Array.fromAsync(paginateListTables({ client: dynamodb }, {})),
    listBuckets(s3, runName),
    Array.fromAsync(paginateDescribeLogGroups({ client: logs }, { logGroupNamePattern: runName })),
  ]);
  const tables = tablePages.flatMap((page) => page.TableNames ?? []).filter((table) => isGeneratedName(table, runName));
  const logGroups = logPages
    .flatMap((page) => page.logGroups ?? [])
    .filter((group) => isGeneratedName(group.logGroupName, runName));
  return [
    ...tables.map((TableName) => ({
      description: `table ${TableName}`,
      async delete() {
        await dynamodb.send(new DeleteTableCommand({ TableName }));
        await waitUntilTableNotExists({ client: dynamodb, minDelay: 1, maxWaitTime: 300 }, { TableName });
      },
    })),
    ...buckets.map((Bucket) => ({
      description: `bucket ${Bucket}`,
      delete: () => emptyBucket(s3, Bucket).then(() => s3.send(new DeleteBucketCommand({ Bucket }))),
    })),
    ...logGroups.map(({ logGroupName }) => ({
      description: `log group ${logGroupName}`,
      delete: () => logs.send(new DeleteLogGroupCommand({ logGroupName })),
    })),
  ];
}

export async function listResources(runName: string, config: ClientConfig): Promise<string[]> {
  const resources = await Promise.all([findStacks(runName, config), findDataResources(runName, config)]);
  return resources.flat().map(({ description }) => description);
}

/** Never rejects. `remaining` is undefined if the resources could not be listed. */
export async function deleteResources(
  runName: string,
  config: ClientConfig,
  wait: (ms: number) => Promise<unknown> = sleep,
): Promise<{ remaining?: string[]; errors: string[] }> {
  const errors = new Set<string>();
  const recordError = (subject: string) => (error: Error) => void errors.add(`${subject}: ${error.message}`);
  async function deleteAll(resourcesPromise: Promise<Resource[]>): Promise<void> {
    for (const resource of (await resourcesPromise.catch(recordError('listing'))) ?? []) {
      await resource.delete().catch(recordError(resource.description));
    }
  }
  let remaining: string[] | undefined;
  for (let attempt = 1; attempt <= ATTEMPT_COUNT && remaining?.length !== 0; attempt++) {
    await deleteAll(findStacks(runName, config));
    // A stack's custom resources need its tables in order to be deleted, so those stay while a stack does.
    const stacks = await findStacks(runName, config).catch(recordError('listing'));
    if (stacks?.length === 0) await deleteAll(findDataResources(runName, config));
    await wait(LISTING_DELAY_MS);
    remaining = await listResources(runName, config).catch(recordError('listing'));
  }
  return { remaining, errors: [...errors] };
}
