import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createTables } from '../../src/adapters/dynamodb/create-tables.ts';
import { createDynamoStore } from '../../src/adapters/dynamodb/store.ts';
import { createEngineClient, startEngine } from '../../src/hosts/embedded/storage/engine.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';

const tableNames = { conversations: 'Conversations', queues: 'Queues', catalog: 'Catalog' };
const isReachable = (url: string) =>
  fetch(url).then(
    () => true,
    () => false,
  );

test('an acknowledged write survives kill -9 of the engine', async () => {
  const file = join(createTempDirectory(), 'my data.db');
  const item = { key: { table: 'queues', partition: 'p', sort: 's' }, version: 'v', format: 1, data: '{}' } as const;
  const first = await startEngine({ file });
  await createTables(createEngineClient(first.url), tableNames);
  await createDynamoStore(createEngineClient(first.url), tableNames).write({
    kind: 'put',
    key: item.key,
    expectedVersion: null,
    item,
  });
  process.kill(first.pid, 'SIGKILL');
  await first.exited;

  const second = await startEngine({ file });
  expect(await createDynamoStore(createEngineClient(second.url), tableNames).get([item.key])).toEqual([item]);
  await second.stop();
  await second.stop();
  expect(await isReachable(second.url)).toBe(false);
});

test('the engine does not outlive a parent that is killed with kill -9', async () => {
  const module = JSON.stringify(new URL('../../src/hosts/embedded/storage/engine.ts', import.meta.url));
  const script = `import(${module}).then((engine) => engine.startEngine()).then(({ url }) => console.log(url))`;
  const parent = spawn(process.execPath, ['--conditions=parley-source', '-e', script], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void parent.kill('SIGKILL'));
  const url = String(await once(parent.stdout, 'data')).trim();
  expect(await isReachable(url)).toBe(true);
  parent.kill('SIGKILL');
  await expect.poll(() => isReachable(url), { timeout: 30_000 }).toBe(false);
});

test.runIf(process.platform === 'linux')(
  'the engine is on loopback, at an address that a web page cannot guess',
  async () => {
    const engine = await startEngine();
    onTestFinished(engine.stop);
    expect(new URL(engine.url).hostname).toMatch(/^127\.[1-9]\d*\.\d+\.\d+$/);
    expect(await isReachable(engine.url)).toBe(true);
  },
);

test('an engine that cannot start reports the cause', async () => {
  const file = join(createTempDirectory(), 'missing', 'data.db');
  await expect(startEngine({ file })).rejects.toThrow(/did not start: .*data\.db/s);
});
