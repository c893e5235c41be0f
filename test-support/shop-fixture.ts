// A broker with the services Shop and Stock, for tests of the admin API and the CLI.
import { createHttpClient } from '../src/http/client/http-client.ts';
import type { RecordStore } from '../src/ports/store.ts';
import type { CatalogDocument } from '../src/protocol/catalog-document.ts';
import type { Action, BeginRequest, Decision, OutgoingMessage, ReceiveRequest } from '../src/protocol/requests.ts';
import type { TestKitOptions } from '../src/testing.ts';
import { type CliOptions, runCli } from './cli.ts';
import { listRecordKeys, startTestKit } from './test-kit.ts';
import { overrideStore, trackBlobs } from './wrap-ports.ts';

export const buildShopCatalog = (stockQueue: object = {}): CatalogDocument => ({
  contracts: {
    Talk: {
      Say: { sentBy: 'any' },
      Brief: { sentBy: 'any', expiresAfter: '1m' },
      Ask: { sentBy: 'initiator', replies: ['Answer'] },
      Answer: { sentBy: 'target' },
      Text: { sentBy: 'any', format: 'text' },
      Bytes: { sentBy: 'any', format: 'binary' },
    },
  },
  queues: { stock: { targetGroups: 'named', maxAttempts: 2, ...stockQueue }, shop: {} },
  services: { Shop: { queue: 'shop' }, Stock: { queue: 'stock', contracts: ['Talk'] } },
});

export function buildSayMessages(...bodies: unknown[]): OutgoingMessage[] {
  return bodies.map((body) => ({ type: 'Say', body: JSON.stringify(body) }));
}

export const buildExactCount = (count: number) => ({ count, atLeast: false });

/** Builds a string that is too large for a record, so it is stored as a blob. */
export const buildLargeBody = (prefix: string | number): string => `${prefix}`.padEnd(100_000, '.');

interface ShopFixtureOptions extends TestKitOptions {
  /** Options of the queue `stock`. */
  stock?: object;
}

/** Starts the broker with its clock in 2020. `admin` uses HTTP. A `wrapPorts` option disables `blobs` and `calls`. */
export async function createShopFixture({ stock, ...options }: ShopFixtureOptions = {}) {
  const blobs = new Set<string>();
  const calls = { reads: 0, writes: 0 };
  const kit = await startTestKit({
    now: '2020-01-01T00:00:00Z',
    catalog: buildShopCatalog(stock),
    wrapPorts: (ports) => ({ ...ports, store: countCalls(ports.store, calls), blobs: trackBlobs(ports.blobs, blobs) }),
    ...options,
  });
  const { api } = kit;
  const { admin } = createHttpClient({ url: kit.url });

  const transact = (service: string, ...actions: Action[]) => api.transact(service, { actions });

  const send = (service: string, conversation: string, messages: OutgoingMessage[]) =>
    transact(service, { send: { conversation, messages } });

  /** Begins a conversation from Shop, in a target group named after its handle. Returns Stock's handle. */
  async function begin(conversation: string, messages: OutgoingMessage[], overrides: Partial<BeginRequest> = {}) {
    await transact('Shop', { begin: { to: 'Stock', conversation, targetGroup: conversation, messages, ...overrides } });
    return (await admin.inspect('Shop', conversation)).far?.conversation;
  }

  /** Receives one batch without waiting, commits it with `decision`, and returns its messages. */
  async function receiveAndCommit(queue: string, request: ReceiveRequest = {}, decision: Decision = {}) {
    const batch = await api.receive(queue, { max: 1000, ...request });
    if (batch) await api.commit(queue, { lock: batch.lock, ...decision });
    return batch?.messages ?? [];
  }

  /** Records one failure of the next message for Stock's endpoint `conversation`. */
  const failMessage = (conversation: string, error: string) =>
    receiveAndCommit('stock', { conversation, max: 1 }, { count: 0, error });

  /** Fails the next message twice, which is the queue's `maxAttempts`. */
  async function quarantine(conversation: string, error: string): Promise<void> {
    await failMessage(conversation, error);
    await admin.retry('Stock', conversation);
    await failMessage(conversation, error);
  }

  /** Lists the keys in the partitions of endpoints, groups and blob cleanup records. */
  const listKeys = async () => (await listRecordKeys(kit)).filter((key) => /^[EGO]#/.test(key));

  /** Runs a CLI command on the kit's fake clock. */
  const runCommand = (commandLine: string | string[], cliOptions?: CliOptions) =>
    runCli(kit.url, commandLine, { now: kit.now, sleep: (ms) => kit.advance(ms / 1000), ...cliOptions });

  return {
    kit,
    api,
    admin,
    blobs,
    calls,
    transact,
    send,
    begin,
    receiveAndCommit,
    failMessage,
    quarantine,
    listKeys,
    runCommand,
  };
}

/** Counts one write per write call, and one read per item returned, with a minimum of one per call. */
function countCalls(store: RecordStore, calls: { reads: number; writes: number }): RecordStore {
  function countRead<Result extends unknown[] | { items: unknown[] }>(result: Result): Result {
    calls.reads += Math.max((Array.isArray(result) ? result : result.items).length, 1);
    return result;
  }
  function countWrite(): void {
    calls.writes++;
  }
  return overrideStore(store, {
    get: (...args) => store.get(...args).then(countRead),
    query: (...args) => store.query(...args).then(countRead),
    queryIndex: (...args) => store.queryIndex(...args).then(countRead),
    write: (...args) => store.write(...args).then(countWrite),
    transact: (...args) => store.transact(...args).then(countWrite),
    remove: (...args) => store.remove(...args).then(countWrite),
  });
}
