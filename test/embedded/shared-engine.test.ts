import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createChunkedBlobStore } from '../../src/adapters/chunked-blobs/blob-store.ts';
import { listPartition } from '../../src/adapters/chunked-blobs/partitions.ts';
import { createFileBlobStore } from '../../src/adapters/filesystem/blob-store.ts';
import { connect } from '../../src/direct.ts';
import { startEngine } from '../../src/hosts/embedded/storage/engine.ts';
import { spawnLocalHost } from '../../test-support/processes.ts';
import { buildLargeBody, buildSayMessages, buildShopCatalog } from '../../test-support/shop-fixture.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { startTestHost } from './test-host.ts';

vi.mock('node:os', { spy: true });

const handlers = [{ queue: 'stock', handler: () => ({}) }];

async function openEngine() {
  const engine = await startEngine();
  onTestFinished(() => engine.stop());
  const events = [];
  function openHost(options = {}) {
    const report = (event) => event.event !== 'queue_age' && events.push(event);
    return startTestHost({
      dynamodb: engine.url,
      data: createTempDirectory(),
      catalog: buildShopCatalog(),
      report,
      ...options,
    });
  }
  return { engine, openHost, events };
}

const beginConversation = ({ api }, conversation, body = 1) =>
  api.transact('Shop', {
    actions: [{ begin: { to: 'Stock', conversation, targetGroup: conversation, messages: buildSayMessages(body) } }],
  });
const getActivation = async ({ admin }, queue = 'stock') => (await admin.queue(queue)).activation;

test("a second host leaves the first host's queue activated, and its sends reach that host's handler", async () => {
  const { openHost, events } = await openEngine();
  const first = await openHost({ handlers });
  const second = await openHost();
  expect(await getActivation(first)).toMatchObject({ target: 'hosted:stock' });

  await beginConversation(second, 'order');
  await second.settle();
  expect(await second.api.status('Shop', 'order', 1)).toEqual({ status: 'processed' });
  expect(events).toEqual([]);
});

test("a second host does not free the first host's reader slots", async () => {
  const { openHost } = await openEngine();
  const [started, released] = [Promise.withResolvers(), Promise.withResolvers()];
  const handler = () => {
    started.resolve();
    return released.promise;
  };
  const options = { handlers: [{ queue: 'stock', handler }] };
  const first = await openHost(options);
  await beginConversation(first, 'order');
  await started.promise;

  const second = await openHost(options);
  const { readers } = await second.admin.queue('stock');
  released.resolve({});
  expect(readers).toBe(1);
});

test("either host accepts the other's target until that host stops", async () => {
  const { openHost } = await openEngine();
  const first = await openHost({ functions: { audit: () => ({}) } });
  const { admin } = await openHost();
  await admin.setActivation('stock', { target: 'audit' });
  await first.close();
  await expect(admin.setActivation('shop', { target: 'audit' })).rejects.toThrow('no handler named "audit"');
});

test('hosts with different data directories, and their direct clients, read the same large bodies', async () => {
  const { openHost } = await openEngine();
  const [first, second] = [await openHost(), await openHost()];
  const body = '界😀'.repeat(200_000);
  await beginConversation(first, 'host', body);
  await beginConversation(connect({ url: first.url }), 'direct', buildLargeBody('direct'));

  const receiveBody = async ({ api }, group) => (await api.receive('stock', { group }))?.messages[0].body;
  expect((await receiveBody(second, 'host')) === JSON.stringify(body)).toBe(true);
  expect((await receiveBody(connect({ url: second.url }), 'direct')) === JSON.stringify(buildLargeBody('direct'))).toBe(
    true,
  );
});

test('a killed host does not count as running, even when another engine has a host on its port', async () => {
  const { engine, openHost } = await openEngine();
  const killed = spawnLocalHost(
    '--data',
    createTempDirectory(),
    '--dynamodb',
    engine.url,
    '--app',
    'test/embedded/counter-app.ts',
  );
  const port = Number(new URL(await killed.waitForUrl()).port);
  await killed.sendSignal('SIGKILL');
  await (await openEngine()).openHost({ port });

  expect(await getActivation(await openHost(), 'Counter')).toBeUndefined();
});

test('a host in another container counts as running until its registration expires', async () => {
  const { openHost } = await openEngine();
  vi.mocked(hostname).mockReturnValueOnce('other-container');
  await openHost({ handlers });
  const second = await openHost();
  expect(await getActivation(second)).toMatchObject({ target: 'hosted:stock' });
  await second.close();

  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 4 * 60_000, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  expect(await getActivation(await openHost())).toBeUndefined();
});

test('blobs in the engine can be written twice and deleted, and those in the data directory are still read', async () => {
  const { store } = (await (await openEngine()).openHost()).ports;
  const files = createFileBlobStore(createTempDirectory());
  const blobs = createChunkedBlobStore(store, files);
  const text = randomBytes(2_000_000).toString('base64');
  await files.put('old', 'in a file');
  await blobs.put('new', text);
  await blobs.put('new', text);
  expect([await blobs.get('old'), (await blobs.get('new')) === text]).toEqual(['in a file', true]);

  await Promise.all(['old', 'new', 'absent'].map(blobs.delete));
  expect([await blobs.get('old'), await blobs.get('new')]).toEqual([undefined, undefined]);
  expect(await listPartition(store, 'blob#new')).toEqual([]);
});
