import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createSystemClock } from '../../src/hosts/embedded/clock.ts';
import { lockDataDirectory } from '../../src/hosts/embedded/storage/data-directory.ts';
import { startHost } from '../../src/testing.ts';
import { filterRunning, spawnLocalHost } from '../../test-support/processes.ts';
import { buildSayMessages, createShopFixture } from '../../test-support/shop-fixture.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';

function captureErrorLog() {
  const log = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  return () => log.mock.calls.flat().join('\n');
}

const createThrowingFunction = (message) => () => {
  throw new Error(message);
};

test('close runs every clean-up step when one fails, and rejects with that error', async () => {
  const data = createTempDirectory();
  const host = await startHost({
    data,
    clock: { ...createSystemClock(), stop: createThrowingFunction('stop failed') },
  });
  onTestFinished(() => host.engine.stop());
  vi.spyOn(host.dynamodb, 'destroy').mockImplementation(createThrowingFunction('destroy failed'));

  await expect(host.close()).rejects.toThrow(/stop failed.*destroy failed/);
  expect(filterRunning([host.engine])).toEqual([]);
  await expect(fetch(host.url)).rejects.toThrow('fetch failed');
  await (await startHost({ data })).close();
});

test('a failed start rejects with its own error when a clean-up step also fails', async () => {
  const getLog = captureErrorLog();
  const clock = { ...createSystemClock(), stop: createThrowingFunction('stop failed') };
  await expect(startHost({ clock, catalog: { servces: {} } })).rejects.toMatchObject({ code: 'invalid_catalog' });
  expect(getLog()).toContain('stop failed');
});

test('the lock on a data directory holds under another path, as in a second container', async () => {
  const root = createTempDirectory();
  const directory = await lockDataDirectory(join(root, 'first'));
  renameSync(join(root, 'first'), join(root, 'second'));

  await expect(lockDataDirectory(join(root, 'second'))).rejects.toThrow('Another Parley host');
  // After a rejected claim in this process, since closing a file can drop the process's POSIX locks on it.
  const { code, output } = await spawnLocalHost('--data', join(root, 'second')).exited;
  expect([code, output]).toEqual([1, expect.stringContaining('Another Parley host')]);
  await directory.release();
  await (await lockDataDirectory(join(root, 'second'))).release();
});

const createRejectingFunction = (message) => () => Promise.reject(new Error(message));
test.each([
  ['report throws', { report: createThrowingFunction('report failed') }],
  ['report rejects', { report: createRejectingFunction('report failed') }],
  [
    'the report of wrapPorts throws',
    { wrapPorts: (ports) => ({ ...ports, report: createThrowingFunction('report failed') }) },
  ],
  [
    'the report of wrapPorts rejects',
    { wrapPorts: (ports) => ({ ...ports, report: createRejectingFunction('report failed') }) },
  ],
])('when %s, the error is logged and the host continues', async (_, options) => {
  const getLog = captureErrorLog();
  const handler = vi.fn().mockRejectedValueOnce(new Error('first attempt')).mockResolvedValue({});
  const { kit, api, admin, begin } = await createShopFixture({ functions: { handler }, ...options });
  await admin.setActivation('stock', { target: 'handler' });
  await begin('order', buildSayMessages(1));
  await kit.advance('1m');

  expect(await api.status('Shop', 'order', 1)).toEqual({ status: 'processed' });
  expect(getLog()).toMatch(/report callback.*report failed/s);
});

test('a handler that throws a value with no string form counts as a failure', async () => {
  const handler = () => Promise.reject(Object.assign(Object.create(null), { reason: 'no prototype' }));
  const { kit, admin, begin } = await createShopFixture({ functions: { handler } });
  await admin.setActivation('stock', { target: 'handler' });
  await begin('order', buildSayMessages(1));
  await kit.settle();
  expect((await admin.blocked('stock')).conversations).toMatchObject([
    { failure: { attempts: 1, error: expect.stringContaining('no prototype') } },
  ]);
});
