import { createCipheriv } from 'node:crypto';
import { expect, test } from 'vitest';
import { contract, serve, service } from '../../src/index.ts';
import { createIndexRange } from '../../test-support/ranges.ts';
import { startTestKit } from '../../test-support/test-kit.ts';

const LAMBDA_EVENT_BYTES = 6_000_000;
const catalog = { services: { Shop: {}, Stock: { contracts: ['DEFAULT'] } } };

/** Returns the base64 of deterministic, incompressible bytes. */
const buildRandomBase64 = (bytes) =>
  createCipheriv('aes-128-ctr', Buffer.alloc(16), Buffer.alloc(16)).update(Buffer.alloc(bytes)).toString('base64');

test.each(['serve', 'a plain function'])("pushes a 4 MB body in Python's JSON formatting to %s", async (kind) => {
  const files = contract('Files', { Scan: { sentBy: 'initiator', body: { type: 'object' } } });
  const stock = service('Stock', { accepts: [files] });
  const body = `{"id": 12345678901234567890, "data": "${buildRandomBase64(3_000_000)}"}`;
  const results = [];
  const served = serve(stock, { Scan: ({ raw }) => void results.push(raw === body) });
  const plainHandler = ({ messages }) => {
    results.push(messages[0].body.data.length === 4_000_000);
    return {};
  };
  const sizes = [];
  const kit = await startTestKit({
    services: [stock, service('Shop', { initiates: [files] })],
    handlers: [{ handler: kind === 'serve' ? served : plainHandler, queue: 'Stock' }],
    wrapPorts: (ports) => ({
      ...ports,
      invoker: {
        ...ports.invoker,
        invokeTarget(name, event, timeoutMs) {
          sizes.push(Buffer.byteLength(event));
          return ports.invoker.invokeTarget(name, event, timeoutMs);
        },
      },
    }),
  });
  await kit.api.transact('Shop', { actions: [{ begin: { to: 'Stock', conversation: 'c', messages: [{ body }] } }] });
  await kit.settle();
  expect(Math.max(...sizes)).toBeLessThan(LAMBDA_EVENT_BYTES);
  expect(results).toEqual([true]);
  expect(await kit.api.status('Shop', 'c', 1)).toEqual({ status: 'processed' });
});

test('rejects a malformed lock whose group would not fit in a key', async () => {
  const { api } = await startTestKit({ catalog });
  const lock = `${'a'.repeat(16)}.${'_'.repeat(1024)}`;
  for (const call of [api.commit, api.rollback, api.renew]) {
    await expect(call('Stock', { lock })).rejects.toMatchObject({ code: 'lock_lost' });
  }
});

test('rejects more messages in one transaction than its idempotency record could hold, and accepts the maximum', async () => {
  const { api } = await startTestKit({ catalog });
  await api.transact('Shop', { actions: [{ begin: { to: 'Stock', conversation: 'c' } }] });
  const sendBatches = (count, messageCount) => {
    const actions = createIndexRange(count).map(() => ({
      send: { conversation: 'c', messages: createIndexRange(messageCount).map(() => ({})) },
    }));
    return api.transact('Shop', { actions }, { idempotencyKey: `${count}` });
  };
  await expect(sendBatches(250, 1000)).rejects.toThrow(/messagesPerTransaction/);
  expect((await sendBatches(32_000, 1)).results.at(-1)).toEqual({ sent: [{ sequence: 32_000 }] });
});

test('rejects a transaction of very many moves before it reads a group for each', async () => {
  const { api } = await startTestKit({ catalog });
  await api.transact('Shop', { actions: [{ begin: { to: 'Stock', conversation: 'c' } }] });
  const buildMoveActions = (count) =>
    createIndexRange(count).map((index) => ({ move: { conversation: 'c', group: `_${`${index}`.padStart(16, 0)}i` } }));
  await expect(api.transact('Shop', { actions: buildMoveActions(300) })).rejects.toThrow(/movesPerTransaction/);
  await api.transact('Shop', { actions: buildMoveActions(32) });
});

test('accepts the longest names, in three-byte characters, with the maximum of timers and open requests', async () => {
  const buildLongName = (seed) =>
    createIndexRange(256)
      .map((index) => String.fromCharCode(0x4e00 + (((seed + 1) * (index + 7) ** 2) % 20_011)))
      .join('');
  const [requestType, replyType, group] = [buildLongName(101), buildLongName(102), buildLongName(103)];
  const types = {
    [requestType]: { sentBy: 'any', replies: [replyType], replyWithin: '1m' },
    [replyType]: { sentBy: 'any' },
  };
  const kit = await startTestKit({
    catalog: {
      contracts: { [buildLongName(104)]: types },
      services: { Shop: {}, Stock: { contracts: [buildLongName(104)] } },
    },
  });
  const requests = createIndexRange(1000).map(() => ({ type: requestType }));
  const timers = createIndexRange(100).map((index) => ({
    timer: { conversation: 'c', name: buildLongName(index), after: '2m' },
  }));
  const begin = { to: 'Stock', conversation: 'c', group, messages: requests };
  await kit.api.transact('Shop', { actions: [{ begin }, ...timers] }, { idempotencyKey: buildLongName(105) });
  await kit.advance('61s');
  const requestBatch = await kit.api.receive('Stock', { max: 1000 });
  const send = { conversation: requestBatch.messages[0].conversation, messages: requests };
  await kit.api.commit('Stock', { lock: requestBatch.lock, actions: [{ send }] });
  const timeouts = await kit.api.receive('Shop', { max: 1000, group });
  expect(timeouts.messages.filter(({ type }) => type === 'parley.ReplyTimeout')).toHaveLength(1000);
  await kit.api.commit('Shop', { lock: timeouts.lock });
  const { lock, messages } = await kit.api.receive('Shop', { max: 1000 });
  expect(messages.filter(({ type }) => type === requestType)).toHaveLength(1000);
  await kit.api.commit('Shop', { lock });
  expect(kit.events.filter(({ event }) => event !== 'queue_age')).toEqual([]);
});

test('begins 32 conversations with large bodies in one transaction, and ends them unread in another', async () => {
  const kit = await startTestKit({ catalog });
  const body = JSON.stringify(buildRandomBase64(35_000));
  const begins = createIndexRange(32).map((index) => ({
    begin: { to: 'Stock', conversation: `c${index}`, messages: [{ body }] },
  }));
  await kit.api.transact('Shop', { actions: begins }, { idempotencyKey: 'begin' });
  const ends = [];
  for (let batch; ends.length < 32;) {
    batch = await kit.api.receive('Stock', {});
    ends.push({ end: { conversation: batch.messages[0].conversation } });
  }
  await kit.api.transact('Stock', { actions: ends }, { idempotencyKey: 'end' });
  await kit.settle();
  for (let index = 0; index < 32; index++) {
    const { messages } = await kit.api.receive('Shop', { conversation: `c${index}`, max: 5 });
    expect(messages.map(({ type }) => type)).toEqual(['parley.Undelivered', 'parley.End']);
    expect(messages[0].body).toContain(body);
  }
});
