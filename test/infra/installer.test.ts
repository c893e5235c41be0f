// The custom resource handler on a real broker, invoked with CloudFormation's requests.
import { randomUUID } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { text } from 'node:stream/consumers';
import { beforeAll, expect, test, vi } from 'vitest';
import { createTables } from '../../src/adapters/dynamodb/create-tables.ts';
import { createDynamoStore } from '../../src/adapters/dynamodb/store.ts';
import { createLambdaInvoker } from '../../src/adapters/lambda/invoker.ts';
import { type Broker, createBroker } from '../../src/broker/broker.ts';
import { createDeployer, type Deployer } from '../../src/broker/deploy/deployer.ts';
import { createInstaller } from '../../src/hosts/aws/installer.ts';
import { createEngineClient, startEngine } from '../../src/hosts/embedded/storage/engine.ts';
import { startHttpServer } from '../../test-support/http-server.ts';

let broker: Broker;
let deployer: Deployer;

beforeAll(async () => {
  vi.stubEnv('PARLEY_TIMEOUT_MS', '300000');
  vi.spyOn(console, 'error').mockImplementation(() => {});
  const engine = await startEngine({});
  const client = createEngineClient(engine.url);
  const tableNames = { conversations: 'conversations', queues: 'queues', catalog: 'catalog' };
  await createTables(client, tableNames);
  const ports = {
    store: createDynamoStore(client, tableNames),
    invoker: createLambdaInvoker(undefined),
    scheduleEvent: async () => {},
    now: Date.now,
  } as never;
  broker = createBroker(ports);
  deployer = createDeployer(ports);
  await broker.admin.applyCatalog({ services: { Stock: {} } });
  return () => engine.stop();
});

async function invokeInstaller(request, readAsset?, context = {}) {
  const responses: { headers: IncomingHttpHeaders; body: string }[] = [];
  const { url } = await startHttpServer(async (incoming, outgoing) => {
    responses.push({ headers: incoming.headers, body: await text(incoming) });
    outgoing.end();
  });
  const ids = { StackId: 'stack', RequestId: 'request', LogicalResourceId: request.LogicalResourceId ?? 'resource' };
  await createInstaller(deployer, readAsset, 1)({ ...ids, ResponseURL: `${url}/`, ...request }, context);
  const [{ headers, body }, ...extraResponses] = responses;
  expect([headers['content-type'], extraResponses]).toEqual([undefined, []]);
  expect(Buffer.byteLength(body)).toBeLessThanOrEqual(4096);
  expect(JSON.parse(body)).toMatchObject(ids);
  return JSON.parse(body);
}

const buildCatalogRequest = (RequestType) => ({
  RequestType,
  ResourceType: 'Custom::ParleyCatalog',
  ResourceProperties: { Bucket: 'assets', Key: randomUUID(), Revision: '1:' },
});
const sendCatalogRequest = (type, document?) =>
  invokeInstaller(buildCatalogRequest(type), async () => JSON.stringify(document));
const sendActivationRequest = (RequestType, Queue, definition, PhysicalResourceId?, LogicalResourceId = 'resource') =>
  invokeInstaller({
    LogicalResourceId,
    RequestType,
    PhysicalResourceId,
    ResourceType: 'Custom::ParleyActivation',
    ResourceProperties: { Queue, Definition: JSON.stringify(definition), Revision: '1:' },
  });
const getStockActivation = async () => (await broker.admin.catalog()).queues?.Stock?.activation;

test('a catalog is applied, and outlives its resource', async () => {
  expect(await sendCatalogRequest('Create', { services: { Orders: {} } })).toMatchObject({ Status: 'SUCCESS' });
  expect(await sendCatalogRequest('Delete')).toMatchObject({ Status: 'SUCCESS' });
  expect((await broker.admin.catalog()).services).toHaveProperty('Orders');
});

test('an invalid catalog fails the deploy with its validation errors, however many there are', async () => {
  const contracts = ['界'.repeat(200)];
  const services = Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`Bad${index}`, { contracts }]));
  const { Status, Reason } = await sendCatalogRequest('Update', { services });
  expect([Status, Reason]).toEqual(['FAILED', expect.stringContaining('services.Bad0.contracts')]);
});

test('a call is retried until its permission has propagated', async () => {
  const readAsset = vi.fn().mockRejectedValueOnce(new Error('Access Denied')).mockResolvedValue('{}');
  expect(await invokeInstaller(buildCatalogRequest('Update'), readAsset)).toMatchObject({ Status: 'SUCCESS' });
});

test('CloudFormation receives a failure for a hung operation before the Lambda timeout', async () => {
  const context = { getRemainingTimeInMillis: () => 23_050 };
  expect(await invokeInstaller(buildCatalogRequest('Update'), () => new Promise(() => {}), context)).toMatchObject({
    Status: 'FAILED',
    Reason: expect.stringContaining('The installer timed out after'),
  });
});

test('an operation that resumes after its timeout changes nothing', async () => {
  const asset = Promise.withResolvers<string>();
  const deployCatalog = vi.spyOn(deployer, 'deployCatalog');
  const context = { getRemainingTimeInMillis: () => 23_050 };
  expect(await invokeInstaller(buildCatalogRequest('Update'), () => asset.promise, context)).toMatchObject({
    Status: 'FAILED',
  });
  asset.resolve(JSON.stringify({ services: { Late: {} } }));
  await vi.waitUntil(() => deployCatalog.mock.settledResults[0]?.type === 'rejected');
  expect((await broker.admin.catalog()).services).not.toHaveProperty('Late');
});

test('CloudFormation gets a response to a malformed definition', async () => {
  const ResourceProperties = { Queue: 'Stock', Definition: '{' };
  const request = { RequestType: 'Create', ResourceType: 'Custom::ParleyActivation', ResourceProperties };
  expect(await invokeInstaller(request)).toMatchObject({ Status: 'FAILED', PhysicalResourceId: expect.any(String) });
});

test('a new target survives the deletion of the one that it replaces', async () => {
  const { PhysicalResourceId: oldId } = await sendActivationRequest('Create', 'Stock', { target: 'old' });
  const tuned = await sendActivationRequest('Update', 'Stock', { target: 'old', maxReaders: 3 }, oldId);
  expect(tuned.PhysicalResourceId).toBe(oldId);
  expect(await getStockActivation()).toMatchObject({ target: 'old', maxReaders: 3 });

  const { PhysicalResourceId: newId } = await sendActivationRequest(
    'Create',
    'Stock',
    { target: 'new' },
    undefined,
    'next',
  );
  expect(await sendActivationRequest('Delete', 'Stock', { target: 'old' }, oldId)).toMatchObject({ Status: 'SUCCESS' });
  expect(await getStockActivation()).toMatchObject({ target: 'new' });

  await sendActivationRequest('Delete', 'Stock', { target: 'new' }, newId, 'next');
  expect(await getStockActivation()).toBeUndefined();
});

test('an activation that failed can be rolled back', async () => {
  const failed = await sendActivationRequest('Create', 'Nowhere', { target: 'fn' });
  expect(failed).toMatchObject({ Status: 'FAILED', Reason: expect.stringContaining('Nowhere') });
  expect(await sendActivationRequest('Delete', 'Nowhere', { target: 'fn' }, failed.PhysicalResourceId)).toMatchObject({
    Status: 'SUCCESS',
  });
});
