import { expect, test, vi } from 'vitest';
import { createBroker } from '../../src/broker/broker.ts';
import { createDirectPorts } from '../../src/hosts/embedded/direct/ports.ts';
import { createHttpClient } from '../../src/http/client/http-client.ts';
import { startHost } from '../../src/testing.ts';
import { spawnLocalHost } from '../../test-support/processes.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { caller, counter, handler, readers } from './counter-app.ts';
import { startTestHost } from './test-host.ts';

const startCounterHost = (options) => startTestHost({ services: [caller, counter], ...options });

test('a direct client in another process starts readers and sets timers without waiting for the sweep', async () => {
  const url = await spawnLocalHost(
    '--data',
    createTempDirectory(),
    '--app',
    'test/embedded/counter-app.ts',
  ).waitForUrl();
  const { api } = createBroker(await createDirectPorts(url));
  const begin = { to: 'Counter', conversation: 'c', targetGroup: 'g', messages: [{ body: '3' }] };
  await api.transact('Caller', { actions: [{ begin }] });
  const reply = await api.receive('Caller', { wait: 20 });
  expect(reply.messages).toMatchObject([{ type: 'Total', body: '3' }]);

  await api.commit('Caller', { lock: reply.lock, actions: [{ timer: { conversation: 'c', after: 1 } }] });
  const timer = await createHttpClient({ url }).api.receive('Caller', { wait: 20 });
  expect(timer.messages).toMatchObject([{ type: 'parley.Timer' }]);
});

test('closing ends waiting receives with no error', async () => {
  let pollCount = 0;
  const sleep = () => new Promise((resolve) => setTimeout(resolve, 20, pollCount++));
  const host = await startCounterHost({ wrapPorts: (ports) => ({ ...ports, sleep }) });
  const pendingReceive = createHttpClient({ url: host.url }).api.receive('Caller', { wait: 20 });
  await vi.waitUntil(() => pollCount > 0, 15_000);
  await host.close();
  expect(await pendingReceive).toBeUndefined();
});

test('a start that fails releases its data directory', async () => {
  const data = createTempDirectory();
  const port = Number(new URL((await startCounterHost()).url).port);
  await expect(startHost({ data, port })).rejects.toThrow(`Port ${port} is in use`);
  await expect(startHost({ data, catalog: { servces: {} } })).rejects.toMatchObject({ code: 'invalid_catalog' });
  await expect(startHost({ data, handlers: [{ handler, maxReader: 2 }] })).rejects.toThrow('maxReader');
  await expect(startHost({ data, handlers: [readers, { queue: 'Counter', handler() {} }] })).rejects.toThrow(
    'two handlers',
  );
  await startCounterHost({ data });
});

test("a catalog's queue options are merged with those of the services", async () => {
  const { admin } = await startCounterHost({ catalog: { queues: { Counter: { maxAttempts: 3 } } } });
  expect((await admin.catalog()).queues.Counter).toMatchObject({ maxAttempts: 3, targetGroups: 'named' });
});
