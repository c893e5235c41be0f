// A deployed broker with a point in time to restore to, and changes after it.
import { randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import { createTables } from '../../src/adapters/dynamodb/create-tables.ts';
import { createDynamoStore } from '../../src/adapters/dynamodb/store.ts';
import { createBroker } from '../../src/broker/broker.ts';
import { createRestoreCommand } from '../../src/cli/restore.ts';
import type { Streams } from '../../src/cli/streams.ts';
import { createEngineClient } from '../../src/hosts/embedded/storage/engine.ts';
import { createLocalConfig } from '../adapters/scripted-server.ts';
import { STACK_NAME, startMockAws } from './mock-aws.ts';

const LARGE_BODY = JSON.stringify('x'.repeat(60_000));
export const RESERVED_CONCURRENCY = new Map([['Broker-receive', 5]]);

/** `conversationCount` conversations are begun before the restore time, and as many after it. */
export async function createScenario(engineUrl: string, conversationCount = 1) {
  const prefix = randomUUID();
  const tables = { conversations: `${prefix}-Conversations`, queues: `${prefix}-Queues`, catalog: `${prefix}-Catalog` };
  const client = createEngineClient(engineUrl);
  await createTables(client, tables);
  const clock = { now: Math.floor(Date.now() / 1000) * 1000 - 3_600_000 };
  const aws = await startMockAws(engineUrl, tables, () => clock.now);
  aws.concurrency = new Map(RESERVED_CONCURRENCY);

  const createColdBroker = () =>
    createBroker({
      name: 'here',
      store: createDynamoStore(client, tables),
      blobs: {
        put: async (id, text) => void aws.objects.set(id, { text }),
        get: async (id) => (aws.objects.get(id)?.isDeleted ? undefined : aws.objects.get(id)?.text),
        delete: async (id) => void Object.assign(aws.objects.get(id), { isDeleted: true }),
      },
      invoker: {} as never,
      scheduleEvent: async () => {},
      now: () => clock.now,
    });
  const { api, admin } = createColdBroker();
  const beginConversation = (conversation: string, body: string) =>
    api.transact('Shop', { actions: [{ begin: { conversation, to: 'Stock', messages: [{ body }] } }] });

  /** Receives and commits every waiting message. Returns their bodies, sorted. */
  async function drainQueue(): Promise<string[]> {
    const reader = createColdBroker().api;
    const bodies: string[] = [];
    for (let batch = await reader.receive('Stock', {}); batch; batch = await reader.receive('Stock', {})) {
      bodies.push(...batch.messages.map(({ body }) => body));
      await reader.commit('Stock', { lock: batch.lock });
    }
    return bodies.sort();
  }

  await admin.applyCatalog({ services: { Shop: {}, Stock: { contracts: ['DEFAULT'] } }, peers: { far: {} } });
  const earlyBodies = Array.from({ length: conversationCount }, (_, index) => (index === 0 ? LARGE_BODY : `${index}`));
  for (const [index, body] of earlyBodies.entries()) await beginConversation(`early-${index}`, body);
  await aws.takeSnapshot();
  const time = new Date(clock.now).toISOString();

  clock.now += 600_000;
  await drainQueue();
  for (const object of aws.objects.values()) object.isDeleted = true;
  for (let index = 0; index < conversationCount; index++) await beginConversation(`late-${index}`, '"late"');
  await admin.applyCatalog({ services: { Added: {} } });

  /** Runs `parley restore`. A later option replaces an earlier one. */
  async function runRestore(args: string[] = ['--yes'], overrides: Partial<Streams> = {}) {
    const result = { exitCode: 0, output: '' };
    function write(text: string): boolean {
      result.output += text;
      return true;
    }
    const streams = {
      writeOut: async (text) => write(text),
      writeErr: write,
      isTerminal: false,
      now: () => clock.now,
      async sleep(ms) {
        clock.now += Math.ceil(ms);
      },
      exit: (exitCode) => Object.assign(result, { exitCode }),
      ...overrides,
    } as Streams;
    const command = createRestoreCommand(streams, createLocalConfig(aws.url))
      .exitOverride()
      .configureOutput({ writeErr() {} });
    await command.parseAsync(['--stack', STACK_NAME, '--to', time, ...args], { from: 'user' }).catch((error) => {
      result.exitCode = 1;
      write(error.message);
    });
    return result;
  }

  const readTables = () => Promise.all(Object.values(tables).map(aws.readTable));

  async function expectRestored(): Promise<void> {
    expect([aws.concurrency, aws.copies.size]).toEqual([RESERVED_CONCURRENCY, 0]);
    expect(JSON.stringify(await readTables())).not.toMatch(/late-|"restore"/);
    expect(await drainQueue()).toEqual(earlyBodies.toSorted());
  }

  return { aws, tables, clock, time, createColdBroker, beginConversation, runRestore, readTables, expectRestored };
}
