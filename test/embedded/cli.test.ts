import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { startEngine } from '../../src/hosts/embedded/storage/engine.ts';
import { createHttpClient } from '../../src/http/client/http-client.ts';
import {
  createTempFile,
  filterRunning,
  findEngineProcess,
  listChildProcesses,
  spawnLocalHost,
} from '../../test-support/processes.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';

const APP_FILE = 'test/embedded/counter-app.ts';
const buildAddRequest = (body) => ({ actions: [{ begin: { to: 'Counter', targetGroup: 'g', messages: [{ body }] } }] });

test('--app hosts and activates its services, and a restart without it keeps the data and activates nothing', async () => {
  const data = createTempDirectory();
  const first = spawnLocalHost('--data', data, '--app', APP_FILE);
  const { api } = createHttpClient({ url: await first.waitForUrl() });
  await api.transact('Caller', buildAddRequest('5'));
  expect((await api.receive('Caller', { wait: 20 })).messages).toMatchObject([{ type: 'Total', body: '5' }]);
  await first.sendSignal('SIGTERM');

  const second = spawnLocalHost('--data', data);
  const restartedApi = createHttpClient({ url: await second.waitForUrl() }).api;
  await restartedApi.transact('Caller', buildAddRequest('2'));
  expect(await restartedApi.receive('Counter', { wait: 20 })).toMatchObject({ state: '{"total":5}', attempt: 1 });
  expect((await second.sendSignal('SIGTERM')).output).not.toContain('activation_failed');
});

test('--catalog and a CommonJS --app are applied together, and an unhandled rejection in a handler does not stop the host', async () => {
  const catalog = createTempFile('parley.yaml', 'services:\n  Shop: {}\n  Echo: { contracts: [DEFAULT] }\n');
  const app = createTempFile(
    'app.cjs',
    `exports.echo = { queue: 'Echo', handler({ messages: [{ conversation, body }] }) {
      Promise.reject(new Error('never awaited \\u001b[2J'));
      return { actions: [{ send: { conversation, messages: [{ body }] } }] };
    } };`,
  );
  const host = spawnLocalHost('--data', createTempDirectory(), '--catalog', catalog, '--app', app);
  const { api } = createHttpClient({ url: await host.waitForUrl() });
  await api.transact('Shop', { actions: [{ begin: { to: 'Echo', messages: [{ body: '"hello"' }] } }] });
  expect((await api.receive('Shop', { wait: 20 })).messages[0].body).toBe('"hello"');
  await host.waitForOutput(/never awaited \\u001b/);
});

test('--dynamodb uses an engine that is running, and leaves it running', async () => {
  const engine = await startEngine();
  onTestFinished(() => engine.stop());
  const host = spawnLocalHost('--data', createTempDirectory(), '--dynamodb', engine.url);
  expect((await fetch(`${await host.waitForUrl()}/openapi.json`)).status).toBe(200);
  expect(findEngineProcess(host.pid)).toBeUndefined();
  await host.sendSignal('SIGINT');
  expect(filterRunning([engine])).toHaveLength(1);
});

test('a data directory has one host at a time, and is free again after any signal, with no child left', async () => {
  const data = createTempDirectory();
  for (const signal of ['SIGKILL', 'SIGINT', 'SIGTERM', 'SIGHUP']) {
    const host = spawnLocalHost('--data', data);
    await host.waitForUrl();
    if (signal === 'SIGKILL') {
      const secondHost = await spawnLocalHost('--data', `${data}/.`).exited;
      expect(secondHost).toEqual({ code: 1, output: expect.stringContaining(`host (process ${host.pid}) is using`) });
    }
    const children = listChildProcesses(host.pid);
    expect(findEngineProcess(host.pid)).toBeDefined();
    expect((await host.sendSignal(signal)).code).toBe(signal === 'SIGKILL' ? null : 0);
    await vi.waitFor(() => expect(filterRunning(children)).toEqual([]), 20_000);
  }
}, 120_000);

test('the host stops with an error when its engine dies', async () => {
  const host = spawnLocalHost('--data', createTempDirectory());
  await host.waitForUrl();
  process.kill(findEngineProcess(host.pid).pid, 'SIGKILL');
  expect(await host.exited).toEqual({ code: 1, output: expect.stringContaining('engine has stopped') });
});

describe('invalid input produces a message with no stack trace', () => {
  const wrongContract = 'services:\n  Shop: {}\n  Depot:\n    contracts: [Nope]\n';
  test.each([
    [() => ['--port', '70000'], 'Expected a port number'],
    [() => ['--dynamodb', 'localhost:8000'], 'Expected a URL'],
    [() => ['--data', createTempFile('file', '')], 'cannot be the data directory: it is a file'],
    [() => ['--app', 'missing.ts'], 'missing.ts does not exist'],
    [() => ['--app', createTempFile('app.mjs', 'export const one = 1;')], 'exports no service'],
    [() => ['--app', createTempFile('app.ts', 'export const = ;')], /did not load[\s\S]*app\.ts:1/],
    [() => ['--catalog', 'missing.yaml'], 'missing.yaml'],
    [
      () => ['--catalog', createTempFile('parley.yaml', wrongContract)],
      /parley\.yaml:4.*services\.Depot\.contracts.*Nope/,
    ],
  ])('case %#', async (args, message) => {
    const { code, output } = await spawnLocalHost('--data', createTempDirectory(), ...args()).exited;
    expect(output).toMatch(message);
    expect(output).not.toMatch(/\n\s+at /);
    expect(code).toBe(1);
  });
});
