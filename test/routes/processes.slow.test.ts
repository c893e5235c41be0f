import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { scanTable } from '../../src/adapters/dynamodb/scan.ts';
import { createEngineClient } from '../../src/hosts/embedded/storage/engine.ts';
import { createHttpClient } from '../../src/http/client/http-client.ts';
import { buildMessages } from '../../test-support/builders.ts';
import { findFreePort } from '../../test-support/http-server.ts';
import { spawnScript } from '../../test-support/processes.ts';
import { createRange } from '../../test-support/ranges.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';

const WAIT_OPTIONS = { timeout: 120_000, interval: 100 };

/** Reserves a port and a data directory for a `parley local` process, which can be restarted. */
async function createBrokerProcess(name: string) {
  const [{ port, url }, data] = [await findFreePort(), createTempDirectory()];
  const catalog = join(createTempDirectory(), 'catalog.yaml');
  async function start(...extraArgs: string[]) {
    const args = ['--name', name, '--port', String(port), '--data', data, '--catalog', catalog, ...extraArgs];
    const running = spawnScript('src/cli/main.ts', 'local', ...args);
    await running.waitForUrl();
    return running;
  }
  /** Lists the keys of endpoint and group records that have no TTL. */
  async function listPermanentKeys() {
    const { dynamodb, tables } = await (await fetch(`${url}/local/storage`)).json();
    const client = createEngineClient(dynamodb);
    onTestFinished(() => client.destroy());
    const keys = [];
    for (const table of ['conversations', 'queues'] as const) {
      for await (const { key, ttl } of scanTable(client, tables, table))
        if (/^[EG]#/.test(key.partition) && !ttl) keys.push(key);
    }
    return keys;
  }
  return {
    url,
    data,
    start,
    listPermanentKeys,
    writeCatalog: (text: string) => writeFileSync(catalog, text),
    ...createHttpClient({ url }),
  };
}

test('10,000 messages for a stopped peer survive kill -9, arrive once and in order, and leave nothing open', async () => {
  const [east, west] = await Promise.all([createBrokerProcess('east'), createBrokerProcess('west')]);
  east.writeCatalog(`services: { Shop: {} }\npeers: { west: { url: "${west.url}" } }\nroutes: { Stock: [west] }`);
  west.writeCatalog(
    `services: { Stock: { contracts: [DEFAULT] } }\npeers: { east: { url: "${east.url}" } }\nroutes: { Shop: [east] }`,
  );
  const [firstEastProcess, westProcess] = await Promise.all([east.start(), west.start()]);
  const handles = createRange(10).map((n) => `order-${n}`);
  const transact = (action) => east.api.transact('Shop', { actions: [action] });
  for (const conversation of handles) await transact({ begin: { to: 'Stock', conversation } });
  await westProcess.sendSignal('SIGTERM');

  const sendAll = async (conversation: string) => {
    for (let sent = 0; sent < 1000; sent += 20) {
      await transact({
        send: { conversation, messages: buildMessages(...createRange(20).map((n) => [conversation, sent + n])) },
      });
    }
  };
  await Promise.all(handles.map(sendAll));
  expect((await east.admin.peers()).peers[0].backlog).toMatchObject({ conversations: 10, messages: 10_000 });
  await firstEastProcess.sendSignal('SIGKILL');
  const [secondEastProcess] = await Promise.all([east.start(), west.start()]);

  const arrived = new Map(handles.map((handle) => [handle, []]));
  let endCount = 0;
  for (let batchCount = 0; endCount < handles.length; batchCount++) {
    const batch = await vi.waitUntil(() => west.api.receive('Stock', { max: 500, wait: 5 }), WAIT_OPTIONS);
    const actions = [];
    for (const { type, body, conversation } of batch.messages) {
      if (type === 'parley.End') actions.push({ end: { conversation } });
      else arrived.get(JSON.parse(body)[0]).push(JSON.parse(body)[1]);
    }
    await west.api.commit('Stock', { lock: batch.lock, actions });
    endCount += actions.length;
    if (batchCount > 0) continue;
    // Kill the sender again, now that posts are in flight.
    await secondEastProcess.sendSignal('SIGKILL');
    await east.start();
    for (const conversation of handles) await transact({ end: { conversation } });
  }
  expect([...arrived.values()]).toEqual(handles.map(() => createRange(1000)));
  await vi.waitFor(
    async () => expect([await east.listPermanentKeys(), await west.listPermanentKeys()]).toEqual([[], []]),
    WAIT_OPTIONS,
  );
}, 300_000);

test("the box office's kiosk accepts a request while offline, and sells once the link is restored", async () => {
  const [theatre, kiosk] = await Promise.all([createBrokerProcess('theatre'), createBrokerProcess('kiosk-17')]);
  const getExamplePath = (file: string) => `examples/box-office/${file}`;
  theatre.writeCatalog(readFileSync(getExamplePath('theatre.yaml'), 'utf8'));
  kiosk.writeCatalog(readFileSync(getExamplePath('kiosk.yaml'), 'utf8').replace('http://127.0.0.1:4022', theatre.url));
  const startTheatre = () => theatre.start('--app', getExamplePath('app.ts'));
  const [theatreProcess] = await Promise.all([startTheatre(), kiosk.start('--app', getExamplePath('services.ts'))]);
  await theatre.api.putState('Inventory', 'gala', { state: '{"left":10}' });
  await theatreProcess.sendSignal('SIGTERM');

  const office = spawnScript(getExamplePath('kiosk.ts'), 'gala', kiosk.url);
  await office.waitForOutput(/is stored/);
  await vi.waitFor(async () => {
    expect((await kiosk.admin.peers()).peers).toMatchObject([{ backlog: { messages: 1 }, failure: {} }]);
  }, WAIT_OPTIONS);
  await startTheatre();
  expect(await office.exited).toMatchObject({
    code: 0,
    output: expect.stringContaining('seats 1, 2, 3, 4, 5, 6, 7, 8, 9, 10.'),
  });

  const reported = [];
  while (reported.length < 10) {
    const { lock, messages } = await vi.waitUntil(
      () => theatre.api.receive('Settlement', { max: 9, wait: 5 }),
      WAIT_OPTIONS,
    );
    reported.push(...messages.flatMap(({ body }) => JSON.parse(body).seats ?? []));
    await theatre.api.commit('Settlement', { lock });
  }
  expect(reported.sort((a, b) => a - b)).toEqual(createRange(10));
}, 300_000);
