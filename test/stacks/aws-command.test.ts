// `npm run test:aws`, on a MiniStack of its own that has a new account's concurrency quota, behind the IAM proxy.
import { CloudFormationClient, CreateStackCommand, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import { CloudWatchLogsClient, CreateLogGroupCommand, DescribeLogGroupsCommand } from '@aws-sdk/client-cloudwatch-logs';
import { CreateTableCommand, DynamoDBClient, ListTablesCommand } from '@aws-sdk/client-dynamodb';
import { LambdaClient, ListFunctionsCommand } from '@aws-sdk/client-lambda';
import {
  CreateBucketCommand,
  DeleteObjectCommand,
  ListBucketsCommand,
  PutBucketVersioningCommand,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import { ListQueuesCommand, SQSClient } from '@aws-sdk/client-sqs';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { findFreePort } from '../../bench/baselines/server.ts';
import { startMiniStack } from '../../localstack/emulator.ts';
import { createEmulatorEnvironment, credentials, region } from '../../localstack/environment.ts';
import { spawnProcess } from '../../test-support/processes.ts';
import { startIamProxy } from './iam-proxy.ts';
import { startStreamingProxy } from './streaming-proxy.ts';

/** Runs its arguments on a pseudoterminal, to which it copies its own input. */
const PTY_SCRIPT = 'import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))';
const PROMPT = /Type "yes"/;
const TIMEOUT_MS = 400_000;

const resources = new AsyncDisposableStack();
let config: { endpoint: string; region: string; credentials: typeof credentials };
let commandEndpoint: string;
/** Each CloudFormation request so far, as its action and its stack's name. */
let stackRequests: string[];
let deniedRequests: RegExp | undefined;

beforeAll(async () => {
  const { endpoint, stop } = await startMiniStack(await findFreePort(), { LAMBDA_ACCOUNT_CONCURRENCY: '10' });
  resources.defer(stop);
  config = { endpoint, region, credentials };
  const faultProxy = await startStreamingProxy(endpoint, ({ incoming, body, outgoing, forward }) => {
    if (!incoming.headers.authorization?.includes('/cloudformation/')) return forward(incoming.url);
    const parameters = new URLSearchParams(body.toString());
    stackRequests.push(`${parameters.get('Action')} ${parameters.get('StackName')}`);
    if (!deniedRequests?.test(stackRequests.at(-1))) return forward(incoming.url);
    outgoing
      .writeHead(403)
      .end('<ErrorResponse><Error><Code>AccessDenied</Code><Message>Denied here</Message></Error></ErrorResponse>');
  });
  commandEndpoint = resources.use(await startIamProxy(resources.use(faultProxy).url)).url;
});
beforeEach(() => {
  [stackRequests, deniedRequests] = [[], undefined];
});
afterAll(() => resources.disposeAsync());

function runCommand(args: string[], { hasTerminal = false } = {}) {
  const command = [
    process.execPath,
    '--conditions=parley-source',
    'test/aws/main.ts',
    '--endpoint',
    commandEndpoint,
    ...args,
  ];
  const [program, ...rest] = hasTerminal ? ['python3', '-c', PTY_SCRIPT, ...command] : command;
  const env = { ...createEmulatorEnvironment(commandEndpoint), NO_COLOR: '1' };
  return spawnProcess(program, rest, { env, stdio: 'pipe' });
}

/** Read without the command's own code. It leaves out what bootstrapping creates. */
async function listAccountContents(): Promise<string[]> {
  const [{ Stacks }, { TableNames }, { Buckets }, { logGroups }, { Functions }, { QueueUrls }] = await Promise.all([
    new CloudFormationClient(config).send(new DescribeStacksCommand()),
    new DynamoDBClient(config).send(new ListTablesCommand()),
    new S3Client(config).send(new ListBucketsCommand()),
    new CloudWatchLogsClient(config).send(new DescribeLogGroupsCommand()),
    new LambdaClient(config).send(new ListFunctionsCommand()),
    new SQSClient(config).send(new ListQueuesCommand()),
  ]);
  return [
    ...Stacks.map(({ StackName }) => StackName),
    ...TableNames,
    ...Buckets.map(({ Name }) => Name),
    ...logGroups.map(({ logGroupName }) => logGroupName),
    ...Functions.map(({ FunctionName }) => FunctionName),
    ...(QueueUrls ?? []),
  ].filter((name) => !/^(CDKToolkit|cdk-hnb659fds-)/.test(name));
}

// The tests share one account, which the first four find unbootstrapped.

test('without a terminal or --yes it fails before any request', async () => {
  expect(await runCommand(['--bootstrap']).exited).toEqual({ code: 1, output: expect.stringContaining('add --yes') });
  expect(stackRequests).toEqual([]);
});

test('an endpoint where nothing listens is named, with the fix', async () => {
  const args = ['--yes', '--endpoint', `http://127.0.0.1:${await findFreePort()}`];
  expect(await runCommand(args).exited).toEqual({
    code: 1,
    output: expect.stringMatching(/Nothing is listening.*Start/),
  });
});

test('it does not bootstrap without --bootstrap', async () => {
  expect(await runCommand(['--yes']).exited).toEqual({ code: 1, output: expect.stringContaining('Add --bootstrap') });
  expect(stackRequests).toEqual([]);
});

test('a declined confirmation shows the account, the Region and the resources, and creates nothing', async () => {
  const command = runCommand(['--bootstrap'], { hasTerminal: true });
  await command.waitForOutput(PROMPT, TIMEOUT_MS);
  command.stdin.write('\n');
  const { code, output } = await command.exited;
  expect(output).toMatch(/000000000000.*us-east-1.*3 AWS::DynamoDB::Table.*CDKToolkit.*Nothing was changed/s);
  expect([code, stackRequests, await listAccountContents()]).toEqual([1, [], []]);
});

test('a confirmed run deploys, tests, prints latencies and leaves nothing', { timeout: TIMEOUT_MS }, async () => {
  const command = runCommand(['--bootstrap', '--samples', '1', '--topic', 'http', 'pull'], { hasTerminal: true });
  await command.waitForOutput(PROMPT, TIMEOUT_MS);
  command.stdin.write('yes\n');
  const { code, output } = await command.exited;
  expect(code, output).toBe(0);
  expect(output).toContain('concurrency is 10, so cases run 1 at a time, with at most 4 requests in flight');
  expect(output.match(/^(library|direct) +(idle|active)( +\d+){4}\s*$/gm)).toHaveLength(4);
  expect(output).toMatch(/Test Files +3 passed.*Nothing is left.*All tests passed/s);
  expect(output).not.toContain('isolation test is skipped');
  expect(await listAccountContents()).toEqual([]);
});

test('Ctrl-C during the deploy stops it and leaves nothing', { timeout: TIMEOUT_MS }, async () => {
  const command = runCommand(['--yes', '--bootstrap']);
  await expect
    .poll(() => stackRequests.join(), { timeout: TIMEOUT_MS, interval: 20 })
    .toContain('CreateStack ParleyTest');
  // Only the command's own process receives the signal, as from `kill`. A second one does not stop the deletion.
  process.kill(command.pid, 'SIGINT');
  await command.waitForOutput(/Deleting/);
  const { code, output } = await command.sendSignal('SIGINT');
  expect(code, output).toBe(130);
  expect(await listAccountContents()).toEqual([]);
});

test('after a failed deploy and a failed deletion it lists what is left, and --delete removes that', {
  timeout: TIMEOUT_MS,
}, async () => {
  deniedRequests = /^DeleteStack|^CreateStack \w+(BoxOffice|Fixtures)/;
  const { code, output } = await runCommand(['--yes', '--bootstrap']).exited;
  const [, name] = /To try again: npm run test:aws -- --delete (\w+)/.exec(output) ?? [];
  expect(code, output).toBe(1);
  expect(output).toMatch(
    new RegExp(`Left in us-east-1:\\n  stack ${name}\\n(  table ${name}\\S+\\n){3}  bucket .*Denied here`, 's'),
  );

  const [s3, logs] = [new S3Client(config), new CloudWatchLogsClient(config)];
  // Resources that no stack owns: a versioned bucket, a table and a log group.
  const Bucket = `${name.toLowerCase()}-retained`;
  await s3.send(new CreateBucketCommand({ Bucket }));
  await s3.send(new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: 'Enabled' } }));
  await new DynamoDBClient(config).send(
    new CreateTableCommand({
      TableName: `${name}-Retained`,
      BillingMode: 'PAY_PER_REQUEST',
      KeySchema: [{ AttributeName: 'pk', KeyType: 'HASH' }],
      AttributeDefinitions: [{ AttributeName: 'pk', AttributeType: 'S' }],
    }),
  );
  await s3.send(new PutObjectCommand({ Bucket, Key: 'body', Body: 'an old version' }));
  await s3.send(new DeleteObjectCommand({ Bucket, Key: 'body' }));
  const otherLogGroup = '/aws/lambda/ParleyTest00000000-Handler';
  const otherBucket = `${name.toLowerCase()}production-data`;
  await s3.send(new CreateBucketCommand({ Bucket: otherBucket }));
  const TemplateBody = JSON.stringify({ Resources: { Topic: { Type: 'AWS::SNS::Topic' } } });
  await new CloudFormationClient(config).send(new CreateStackCommand({ StackName: `${name}Production`, TemplateBody }));
  for (const logGroupName of [`/aws/lambda/${name}-Handler`, otherLogGroup]) {
    await logs.send(new CreateLogGroupCommand({ logGroupName }));
  }
  deniedRequests = undefined;
  expect(await runCommand(['--yes', '--delete', name]).exited).toMatchObject({ code: 0 });
  expect(await listAccountContents()).toEqual([`${name}Production`, otherBucket, otherLogGroup]);
});
