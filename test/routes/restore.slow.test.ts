import { cpSync, rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scanTable } from '../../src/adapters/dynamodb/scan.ts';
import { repairAfterRestore } from '../../src/broker/restore/restore.ts';
import { repairDataDirectory } from '../../src/hosts/embedded/repair.ts';
import { tableNames } from '../../src/hosts/embedded/storage/open-storage.ts';
import type { Item } from '../../src/ports/store.ts';
import { buildErrorMessage, buildMessages } from '../../test-support/builders.ts';
import { findFreePort } from '../../test-support/http-server.ts';
import { spawnScript } from '../../test-support/processes.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { getEvents } from '../../test-support/test-kit.ts';
import { createNetworkFixture } from './fixture.ts';

test('after a restore both sides get an error, including for a conversation that is not in the backup', async () => {
  const { network, startBroker } = createNetworkFixture();
  const [data, backup, { port, url }] = [createTempDirectory(), createTempDirectory(), await findFreePort()];
  const shop = await startBroker('east', 'Shop');
  await shop.addRoute('Stock', 'west', { url });
  let stock = await startBroker('west', 'Stock', { data, port });
  await stock.addRoute('Shop', 'east', { url: shop.url });
  const before = await shop.beginTo('Stock');
  await stock.expectMessages({ body: 'hello' });
  await network.stop('west');
  cpSync(data, backup, { recursive: true });

  stock = await startBroker('west', 'Stock', { data, port });
  await before.send(buildMessages('undone'));
  const after = await shop.beginTo('Stock');
  await stock.receiveAndCommit(2);
  await expect(repairDataDirectory(data)).rejects.toThrow('Another Parley host');
  await network.advanceTime(10);
  await network.stop('west');
  await before.send(buildMessages('in doubt'));
  await network.waitUntilIdle();
  rmSync(data, { recursive: true });
  cpSync(backup, data, { recursive: true });
  expect(await repairDataDirectory(data, network.clock.now)).toMatchObject({ routed: 1, damaged: [] });

  stock = await startBroker('west', 'Stock', { data, port });
  await network.advanceTime(30);
  await stock.expectMessages(buildErrorMessage('broker_restored'));
  // No parley.Undelivered is sent, since this broker cannot tell whether the message was processed.
  const errorMessages = await shop.expectMessages(
    buildErrorMessage('broker_restored'),
    buildErrorMessage('broker_restored'),
  );
  expect(errorMessages.map(({ conversation }) => conversation).sort()).toEqual(
    [before.conversation, after.conversation].sort(),
  );
  await shop.withQueue('_peer.west').waitForDeadLetters(1);
  expect(await before.getStatus(2)).toEqual({ status: 'queued', error: expect.stringContaining('restored') });

  await shop.beginTo('Stock', { messages: buildMessages('anew') });
  await stock.expectMessages({ body: 'anew' });
});

const createTableScanner =
  ({ dynamodb }) =>
  (table) =>
    scanTable(dynamodb, tableNames, table);

async function readItems(host) {
  const items = new Map<string, Item>();
  for (const table of ['conversations', 'queues'] as const) {
    for await (const item of createTableScanner(host)(table))
      if (/^[EG]#/.test(item.key.partition)) items.set(JSON.stringify(item.key), item);
  }
  return items;
}

test('a side whose error is not in the backup is notified of the restore', async () => {
  const { network, startBroker } = createNetworkFixture();
  const shop = await startBroker('east', 'Shop', { wrapPorts: (ports) => ({ ...ports, reuseRecords: false }) });
  const stock = await startBroker('west', 'Stock');
  await shop.addRoute('Missing', 'west', { url: stock.url });
  await stock.addRoute('Shop', 'east', { url: shop.url });
  await shop.beginTo('Missing');
  await network.advanceTime(10);
  const keys = [...(await readItems(shop.host)).values()].map(({ key }) => key);
  await shop.host.ports.store.remove(keys.filter(({ partition }) => partition.startsWith('G#Shop#')));

  await repairAfterRestore(shop.host.ports, { scan: createTableScanner(shop.host) });
  await network.advanceTime(10);
  await shop.expectMessages(buildErrorMessage('broker_restored'));
});

const OPERATIONS = {
  begin: ({ shop }) => shop.beginTo('Shop', { messages: buildMessages('second') }),
  send: ({ endpoint }) => endpoint.send(buildMessages('more')),
  'commit with a reply': ({ locked }) =>
    locked.commit({
      state: JSON.stringify('x'.repeat(2000)),
      actions: [locked.endpoint.buildSendAction(buildMessages('reply'))],
    }),
  'commit that dead-letters': ({ locked }) => locked.commit({ unhandled: [locked.messages[0].id] }),
  move: ({ locked }) => locked.endpoint.move('elsewhere'),
  end: ({ endpoint }) => endpoint.end(),
};

test.each(Object.keys(OPERATIONS))(
  'with any subset of the writes of a %s in the backup, everything can be read and ended',
  async (name) => {
    const { network, startBroker } = createNetworkFixture();
    const shop = await startBroker('one', 'Shop', { wrapPorts: (ports) => ({ ...ports, reuseRecords: false }) });
    const { store } = shop.host.ports;
    const endpoint = await shop.beginTo('Shop');
    await endpoint.send(buildMessages('waiting'));
    const locked = await shop.receiveBatch();
    const before = await readItems(shop.host);
    await OPERATIONS[name]({ shop, endpoint, locked });
    const after = await readItems(shop.host);
    const keys = [...new Set([...before.keys(), ...after.keys()])];
    const changed = keys.filter((key) => before.get(key)?.version !== after.get(key)?.version);
    let damaged = 0;

    for (let subsetMask = 0; subsetMask < 2 ** changed.length; subsetMask++) {
      await store.remove([...(await readItems(shop.host)).values()].map(({ key }) => key));
      for (const key of keys) {
        const item = ((subsetMask >> changed.indexOf(key)) & 1 ? after : before).get(key);
        if (item) await store.write({ kind: 'put', key: item.key, expectedVersion: null, item });
      }
      const report = await repairAfterRestore(shop.host.ports, { scan: createTableScanner(shop.host) });
      if (subsetMask === 0 || subsetMask === 2 ** changed.length - 1) expect(report.damaged).toEqual([]);
      damaged += report.damaged.length;

      await network.advanceTime(1);
      const received = [];
      const readAll = async () => {
        for (let batch = await shop.poll({ max: 9 }); batch; batch = await shop.poll({ max: 9 })) {
          received.push(...batch.messages);
          await batch.commit();
        }
      };
      await readAll();
      const errors = received.filter(({ type }) => type === 'parley.Error').map(({ conversation }) => conversation);
      expect(errors.sort()).toEqual(report.damaged.map(({ conversation }) => conversation).sort());
      const readRecords = async () =>
        [...(await readItems(shop.host)).values()].map((item) => ({ ...item, ...JSON.parse(item.data) }));
      for (const { handle, role, ended } of await readRecords())
        if (role && !ended) await shop.getEndpoint(handle).end();
      await readAll();
      expect((await readRecords()).filter(({ role, forgetAt, ready }) => ready || (role && !forgetAt))).toEqual([]);
    }
    if (name !== 'move' && name !== 'commit that dead-letters') expect(damaged).toBeGreaterThan(0);
    expect(getEvents(network, 'error', 'deferred')).toEqual([]);
  },
  180_000,
);

test('the command requires --data or --aws', async () => {
  const runRestoredCommand = (...args) => spawnScript('src/cli/main.ts', 'restored', ...args).exited;
  expect(await runRestoredCommand()).toMatchObject({
    code: 1,
    output: expect.stringContaining('--data <dir>, or --aws'),
  });
  expect(await runRestoredCommand('--data', createTempDirectory())).toMatchObject({
    code: 1,
    output: expect.stringContaining('no parley.db'),
  });
});
