import { expect, test } from 'vitest';
import { createBroker } from '../../src/broker/broker.ts';
import { createRange } from '../../test-support/ranges.ts';
import { buildLargeBody, buildSayMessages, createShopFixture } from '../../test-support/shop-fixture.ts';

const parseLines = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
const getProcessedBodies = ({ out }) =>
  parseLines(out)
    .filter(({ status }) => status === 'processed')
    .map(({ body }) => body);
const listRetained = async ({ listKeys }) => (await listKeys()).filter((key) => / K#/.test(key));

/** Runs `tail`, and calls `generateTraffic` once between two polls, as soon as `tail` prints "Following". */
function runTail({ kit, runCommand }, options, generateTraffic) {
  let pending = generateTraffic;
  return runCommand(`tail stock --json ${options}`, {
    async sleep(ms, { err }) {
      if (err.includes('Following')) {
        const run = pending;
        pending = undefined;
        await run?.();
      }
      await kit.advance(ms / 1000);
    },
  });
}

test('shows all 50 messages that a handler processes between two polls, on a queue with default settings', async () => {
  const fixture = await createShopFixture({ functions: { handler: () => ({}) } });
  await fixture.admin.setActivation('stock', { target: 'handler' });
  const result = await runTail(fixture, '--for 1s', async () => {
    for (const index of createRange(50))
      await fixture.begin(`order-${index}`, buildSayMessages(index), { end: index % 2 === 0 });
    await fixture.kit.settle();
  });
  expect(getProcessedBodies(result).filter(Number.isInteger).sort()).toEqual(createRange(50).sort());
});

test('prints "Following" only once a process with a cached catalog also retains messages, and shows an earlier backlog', async () => {
  const fixture = await createShopFixture();
  await fixture.begin('order', buildSayMessages('inline'));
  await fixture.send('Shop', 'order', buildSayMessages('page'));
  const { api } = createBroker(fixture.kit.ports);
  await api.getState('stock', 'order');

  const result = await runTail(fixture, '--for 1s', async () => {
    await api.commit('stock', { lock: (await api.receive('stock', { max: 2 })).lock });
  });
  expect(getProcessedBodies(result)).toEqual(['inline', 'page']);
});

test('renews its lease for as long as it runs', async () => {
  const fixture = await createShopFixture();
  const start = fixture.kit.now();
  const result = await fixture.runCommand('tail stock --json --for 150s', {
    async sleep(ms) {
      await fixture.kit.advance(ms / 1000);
      if (fixture.kit.now() - start !== 140_000) return;
      await fixture.begin('order', buildSayMessages('late'));
      await fixture.receiveAndCommit('stock');
    },
  });
  expect(getProcessedBodies(result)).toEqual(['late']);
  expect(result.err).toBe('Following stock.\n');
});

test('warns when its lease has expired, such as after the machine was suspended', async () => {
  const fixture = await createShopFixture();
  const { err } = await runTail(fixture, '--for 2m', () => fixture.kit.advance('90s'));
  expect(err).toMatch(/^Following stock\.\n.*may be missing.*\nFollowing stock\.\n$/);
});

test('a lease that is not renewed expires, and its bodies are deleted', async () => {
  const fixture = await createShopFixture();
  const { kit, admin, begin, receiveAndCommit, blobs } = fixture;
  const processMessages = async (prefix) => {
    await begin(`${prefix}-small`, buildSayMessages(1));
    await begin(`${prefix}-large`, buildSayMessages(buildLargeBody(prefix)));
    expect([...(await receiveAndCommit('stock')), ...(await receiveAndCommit('stock'))]).toHaveLength(2);
  };
  await processMessages('before');
  expect(await listRetained(fixture)).toEqual([]);

  expect(await admin.watch('stock')).toEqual({ readyInSeconds: 5, expiresInSeconds: 60 });
  await processMessages('during');
  expect(await listRetained(fixture)).toHaveLength(2);
  await kit.advance('61s');
  await processMessages('after');
  expect(await listRetained(fixture)).toHaveLength(2);

  await kit.advance('1m');
  expect(await listRetained(fixture)).toEqual([]);
  await kit.advance('25m');
  expect(blobs.size).toBe(0);
});

test("a lease changes neither the catalog, the queue's controls nor another queue", async () => {
  const fixture = await createShopFixture({ functions: { handler: () => ({}) } });
  const { admin, begin, receiveAndCommit, send } = fixture;
  await admin.pause('stock');
  await admin.setActivation('stock', { target: 'handler' });
  const before = [await admin.catalog(), await admin.queue('stock')];
  await admin.watch('stock');
  expect([await admin.catalog(), await admin.queue('stock')]).toEqual(before);

  await send('Stock', await begin('order', []), buildSayMessages(1));
  expect(await receiveAndCommit('shop')).toHaveLength(1);
  expect(await listRetained(fixture)).toEqual([]);
  await expect(admin.watch('stok')).rejects.toMatchObject({ code: 'unknown_queue' });
});

test('a lease survives the removal of a pause, and erasing a conversation removes what it retained', async () => {
  const fixture = await createShopFixture();
  await fixture.admin.pause('stock');
  await fixture.admin.watch('stock');
  await fixture.admin.resume('stock');
  await fixture.begin('order', buildSayMessages(1));
  await fixture.receiveAndCommit('stock');
  expect(await listRetained(fixture)).toHaveLength(1);
  await fixture.admin.erase('Shop', 'order', { force: true });
  expect(await listRetained(fixture)).toEqual([]);
});
