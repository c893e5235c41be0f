import { randomBytes } from 'node:crypto';
import { DynamoDBClient, ListTablesCommand, UpdateContinuousBackupsCommand } from '@aws-sdk/client-dynamodb';
import { DeleteObjectCommand, ListObjectsV2Command, S3Client } from '@aws-sdk/client-s3';
import { expect, inject, onTestFinished, test, vi } from 'vitest';
import { createEmulatorEnvironment, credentials, region } from '../../localstack/environment.ts';
import { startHost } from '../../src/hosts/embedded/host.ts';
import { buildErrorMessage, buildMessages } from '../../test-support/builders.ts';
import { TestContext } from '../../test-support/driver/test-context.ts';
import { spawnProcess } from '../../test-support/processes.ts';
import { createRealTimeDeployment, east, parley, registerPeers } from './brokers.ts';

const { url, endpoint, outputs } = inject('stacks');
const createTestContext = (initiatorBroker, targetBroker) =>
  new TestContext('real', createRealTimeDeployment(initiatorBroker, targetBroker));

test('a peer that restarts with an empty data directory has its conversations ended by the stack', async () => {
  const name = `kiosk-${randomBytes(4).toString('hex')}`;
  const startPeerHost = async () => {
    const host = await startHost({ name, catalog: { peers: { Parley: { url, collect: true } } } });
    onTestFinished(() => host.close());
    return host;
  };
  await parley.admin.applyCatalog({ peers: { [name]: {} } });
  const firstHost = await startPeerHost();
  const { stock } = await createTestContext({ ...firstHost, peerName: name }, parley).openConversation();

  await firstHost.close();
  await startPeerHost();
  await stock.expectMessages(buildErrorMessage('broker_restored'));
});

test('parley restored --aws ends both endpoints with an error, and undeletes a blob', async () => {
  await registerPeers();
  const { shop, stock, target } = await createTestContext(east, parley).openConversation();
  const largeBody = randomBytes(60_000).toString('hex');
  await target.send(buildMessages(largeBody));

  const variables = JSON.parse(outputs.East.Environment);
  const s3 = new S3Client({ endpoint, region, credentials });
  const Bucket = variables.PARLEY_BUCKET;
  const { Contents } = await s3.send(new ListObjectsV2Command({ Bucket }));
  const [{ Key }] = Contents.toSorted((a, b) => +b.LastModified - +a.LastModified);
  await s3.send(new DeleteObjectCommand({ Bucket, Key }));

  const env = { ...createEmulatorEnvironment(endpoint), ...variables };
  const command = spawnProcess(
    process.execPath,
    ['--conditions=parley-source', 'src/cli/main.ts', 'restored', '--aws'],
    { env },
  );
  expect(await command.exited).toMatchObject({ code: 0, output: expect.stringContaining('The epoch is now') });
  expect((await s3.send(new ListObjectsV2Command({ Bucket, Prefix: Key }))).KeyCount).toBe(1);
  await shop.expectMessages({ body: largeBody }, buildErrorMessage('broker_restored'));
  await stock.expectMessages(buildErrorMessage('broker_restored'));
});

test('parley restore returns a running stack to an earlier time, and its peer is notified', async () => {
  await registerPeers();
  const routed = await createTestContext(east, parley).openConversation();
  const local = await createTestContext(east, east).openConversation();
  const largeBody = randomBytes(60_000).toString('hex');
  await local.initiator.send(buildMessages(largeBody));

  // MiniStack ignores the template's recovery setting. For 5 minutes it can restore only to the time of enabling it.
  const variables = JSON.parse(outputs.East.Environment);
  const dynamodb = new DynamoDBClient({ endpoint, region, credentials });
  const tableNames = [
    variables.PARLEY_CONVERSATIONS_TABLE,
    variables.PARLEY_QUEUES_TABLE,
    variables.PARLEY_CATALOG_TABLE,
  ];
  async function enableRecovery(TableName: string, PointInTimeRecoveryEnabled: boolean): Promise<number | undefined> {
    const PointInTimeRecoverySpecification = { PointInTimeRecoveryEnabled };
    const output = await dynamodb.send(
      new UpdateContinuousBackupsCommand({ TableName, PointInTimeRecoverySpecification }),
    );
    return output.ContinuousBackupsDescription.PointInTimeRecoveryDescription.LatestRestorableDateTime?.getTime();
  }
  const time = await vi.waitUntil(
    async () => {
      await Promise.all(tableNames.map((name) => enableRecovery(name, false)));
      const times = new Set(await Promise.all(tableNames.map((name) => enableRecovery(name, true))));
      return times.size === 1 && new Date([...times][0]);
    },
    { timeout: 30_000 },
  );

  await local.stock.expectMessages({ body: largeBody });
  await local.initiator.send(buildMessages('undone'));
  await east.admin.applyCatalog({ services: { AddedLater: {} } });

  const args = ['restore', '--stack', 'East', '--to', time.toISOString(), '--drain-seconds', '3', '--yes'];
  const command = spawnProcess(process.execPath, ['--conditions=parley-source', 'src/cli/main.ts', ...args], {
    env: createEmulatorEnvironment(endpoint),
  });
  expect(await command.exited).toMatchObject({ code: 0, output: expect.stringContaining('its functions are started') });

  await local.stock.expectMessages({ body: largeBody });
  await local.initiator.send(buildMessages('after'));
  await local.stock.expectMessages({ body: 'after', sequence: 3 });
  await routed.shop.expectMessages(buildErrorMessage('broker_restored'));
  await routed.stock.expectMessages(buildErrorMessage('broker_restored'));
  expect((await east.admin.catalog()).services).toHaveProperty('AddedLater');
  const { TableNames } = await dynamodb.send(new ListTablesCommand({}));
  expect(TableNames.filter((name) => name.includes('-restore-'))).toEqual([]);
});
