// Times every admin call over HTTP, on a large broker and on a small one of the same shape.
// Usage: node --conditions=parley-source bench/admin-calls.ts [--conversations 100000] [--factor 100]
import { ok } from 'node:assert';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import pMap from 'p-map';
import { createFakeClock } from '../src/hosts/embedded/clock.ts';
import { type Host, startHost } from '../src/hosts/embedded/host.ts';
import { createHttpClient } from '../src/http/client/http-client.ts';
import type { AdminApi } from '../src/protocol/admin-api.ts';
import type { BrokerApi } from '../src/protocol/broker-api.ts';
import { createIndexRange } from '../test-support/ranges.ts';
import { getPercentile, measureDuration, withTempDirectory } from './machine/timing.ts';
import { formatMarkdownTable } from './report/tables.ts';

const MESSAGES_PER_CONVERSATION = 10;
const BEGINS_PER_TRANSACTION = 25;
const ROUND_COUNT = 21;
/** The `limit` of each bulk call. */
const BULK_LIMIT = 10;

const catalog = {
  queues: { stock: { targetGroups: 'named' as const, maxAttempts: 1 } },
  services: { Shop: {}, Stock: { queue: 'stock', contracts: ['DEFAULT'] } },
};
const activation = { target: 'none', maxReaders: 0 };
const messages = createIndexRange(MESSAGES_PER_CONVERSATION).map((index) => ({
  body: JSON.stringify({ line: index, note: 'x'.repeat(80) }),
}));

interface BrokerApis {
  api: BrokerApi;
  admin: AdminApi;
}

/** One conversation in ten shares a group, and each of the others has its own. */
const getGroup = (index: number): string => (index % 10 === 0 ? 'hot' : `g${index}`);

/** Returns the handle of the `Stock` endpoint. */
async function quarantineConversation({ api }: BrokerApis, group: string): Promise<string> {
  const batch = await api.receive('stock', { group });
  ok(batch?.messages[0]);
  await api.rollback('stock', { lock: batch.lock, error: 'Timed out' });
  return batch.messages[0].conversation;
}

/**
 * Queues ten messages on each conversation, and quarantines one conversation in ten. A further 1% are dead-lettered
 * whole.
 */
async function fillBroker(host: Host, conversationCount: number): Promise<void> {
  const buildBeginAction = (index: number) => ({
    begin: { to: 'Stock', conversation: `c${index}`, targetGroup: getGroup(index), messages },
  });
  const beginChunk = (chunk: number): Promise<unknown> =>
    host.api.transact('Shop', {
      actions: createIndexRange(BEGINS_PER_TRANSACTION).map((index) =>
        buildBeginAction(chunk * BEGINS_PER_TRANSACTION + index),
      ),
    });
  const concurrently = { concurrency: 8 };
  await pMap(createIndexRange(conversationCount / BEGINS_PER_TRANSACTION), beginChunk, { concurrency: 2 });
  await pMap(
    createIndexRange(conversationCount / 10),
    (index) => quarantineConversation(host, getGroup(10 * index + 5)),
    concurrently,
  );
  await pMap(createIndexRange(conversationCount / 100), () => prepareDeadLetters(host), concurrently);
}

let lastId = 0;

/** A new conversation, for a call that consumes one. Its target group is named after the `Shop` handle. */
async function beginSpareConversation({ api }: BrokerApis): Promise<string> {
  const conversation = `spare${lastId++}`;
  await api.transact('Shop', {
    actions: [{ begin: { to: 'Stock', conversation, targetGroup: conversation, messages } }],
  });
  return conversation;
}

const prepareQuarantined = async (apis: BrokerApis): Promise<string> =>
  quarantineConversation(apis, await beginSpareConversation(apis));

async function prepareDeadLetters(apis: BrokerApis): Promise<string> {
  const { conversation } = (await apis.admin.inspect('Shop', await beginSpareConversation(apis))).far;
  await apis.admin.end('Stock', conversation);
  return conversation;
}

async function prepareLockedGroup(apis: BrokerApis): Promise<string> {
  const group = await beginSpareConversation(apis);
  ok(await apis.api.receive('stock', { group }));
  return group;
}

async function prepareActivation({ admin }: BrokerApis): Promise<string> {
  await admin.setActivation('stock', activation);
  return '';
}

type AdminCall = [
  call: (admin: AdminApi, argument: string) => Promise<unknown>,
  prepare?: (apis: BrokerApis) => Promise<string>,
];

/** The read-only calls come first, while both brokers are unchanged. */
const calls: Record<keyof AdminApi | 'why, of a conversation', AdminCall> = {
  catalog: [(admin) => admin.catalog()],
  peers: [(admin) => admin.peers()],
  queues: [(admin) => admin.queues()],
  queue: [(admin) => admin.queue('stock')],
  groups: [(admin) => admin.groups('stock')],
  group: [(admin) => admin.group('stock', 'hot')],
  blocked: [(admin) => admin.blocked('stock')],
  peek: [(admin) => admin.peek('stock')],
  watch: [(admin) => admin.watch('Shop')],
  activity: [(admin) => admin.activity('stock')],
  setAside: [(admin) => admin.setAside('stock')],
  why: [(admin) => admin.why('stock')],
  'why, of a conversation': [(admin) => admin.why('Shop', { conversation: 'c5' })],
  inspect: [(admin) => admin.inspect('Shop', 'c5')],
  history: [(admin) => admin.history('Shop', 'c5')],
  applyCatalog: [(admin) => admin.applyCatalog({ services: { [`New${lastId++}`]: { queue: 'Shop' } } })],
  pause: [(admin) => admin.pause('stock'), ({ admin }) => admin.resume('stock').then(() => '')],
  resume: [(admin) => admin.resume('stock'), ({ admin }) => admin.pause('stock').then(() => '')],
  setActivation: [(admin) => admin.setActivation('stock', { ...activation, timeout: 31 + (lastId++ % 600) })],
  wake: [(admin) => admin.wake('stock')],
  removeActivation: [(admin) => admin.removeActivation('stock'), prepareActivation],
  unlock: [(admin, group) => admin.unlock('stock', group), prepareLockedGroup],
  retry: [(admin, handle) => admin.retry('Stock', handle), prepareQuarantined],
  retryAll: [async (admin) => ok((await admin.retryAll('stock', { limit: BULK_LIMIT })).changed === BULK_LIMIT)],
  skip: [(admin, handle) => admin.skip('Stock', handle), prepareQuarantined],
  end: [(admin, handle) => admin.end('Stock', handle), prepareQuarantined],
  resend: [(admin, handle) => admin.resend('Stock', handle, { sequence: 1 }), prepareDeadLetters],
  eraseMessage: [(admin, handle) => admin.eraseMessage('Stock', handle, { sequence: 1 }), prepareDeadLetters],
  eraseSetAside: [
    async (admin) => ok((await admin.eraseSetAside('stock', { limit: BULK_LIMIT })).changed === BULK_LIMIT),
  ],
  erase: [async (admin, handle) => ok((await admin.erase('Stock', handle, { force: true })).done), prepareDeadLetters],
};

/** Alternates between the brokers, so that other load on the machine slows both equally. */
async function measureMediansMs(hosts: Host[], [call, prepare]: AdminCall): Promise<number[]> {
  const samples = hosts.map((host) => ({
    host,
    admin: createHttpClient({ url: host.url }).admin,
    times: [] as number[],
  }));
  for (const _ of createIndexRange(ROUND_COUNT)) {
    for (const { host, admin, times } of samples) {
      const argument = (await prepare?.(host)) ?? '';
      times.push((await measureDuration(() => call(admin, argument))).seconds * 1000);
    }
  }
  return samples.map(({ times }) => getPercentile(times, 0.5));
}

const { values } = parseArgs({
  options: { conversations: { type: 'string', default: '100000' }, factor: { type: 'string', default: '100' } },
});
const sizes = [Number(values.conversations) / Number(values.factor), Number(values.conversations)];
ok(
  sizes.every((size) => size > 0 && size % 100 === 0),
  'Each broker needs a multiple of 100 conversations.',
);

await withTempDirectory(async (directory) => {
  const hosts: Host[] = [];
  try {
    for (const [index, size] of sizes.entries()) {
      // The clock does not advance, so no sweep or retry runs during the calls.
      const host = await startHost({
        catalog,
        functions: { none() {} },
        data: join(directory, String(index)),
        clock: createFakeClock(Date.now()),
      });
      hosts.push(host);
      const { seconds } = await measureDuration(() => fillBroker(host, size));
      console.error(
        `Filled ${size} conversations with ${size * MESSAGES_PER_CONVERSATION} messages in ${Math.round(seconds)} s.`,
      );
    }
    const rows = [];
    for (const [name, call] of Object.entries(calls)) {
      const [small = 0, large = 0] = await measureMediansMs(hosts, call);
      rows.push({ Call: name, 'Small, ms': small, 'Large, ms': large, Ratio: large / small });
    }
    console.log(formatMarkdownTable(rows));
    const slowCalls = rows.filter(({ Ratio }) => Ratio > 2).map(({ Call }) => Call);
    console.log(`\nMore than twice as slow on the large broker: ${slowCalls.join(', ') || 'none'}.`);
    if (slowCalls.length > 0) process.exitCode = 1;
  } finally {
    await Promise.all(hosts.map((host) => host.close()));
  }
});
