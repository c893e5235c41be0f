import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { createFakeClock } from '../../src/hosts/embedded/clock.ts';
import { type HostOptions, startHost } from '../../src/hosts/embedded/host.ts';
import { createEngineClient, startEngine } from '../../src/hosts/embedded/storage/engine.ts';
import { advanceClock } from '../../src/hosts/embedded/test-kit.ts';
import type { BrokerEvent } from '../../src/ports/events.ts';
import type { BrokerOptions } from '../../src/ports/ports.ts';
import { type Duration, toMs } from '../../src/protocol/duration.ts';
import type { Action, ReceiveRequest } from '../../src/protocol/requests.ts';
import type { Batch, Message } from '../../src/protocol/responses.ts';
import type { ConversationEndpoints, EndpointName } from './fixture-types.ts';
import { createReleasedTables, extractDataDirectory, writeReleasedRows } from './load-storage.ts';
import { manifest, readBlobs } from './read-fixture.ts';

/** Longer than the broker caches its catalog. */
const CATALOG_CACHE_MARGIN_MS = 60_000;

export interface FixtureOptions extends Pick<HostOptions, 'functions' | 'wrapPorts'> {
  /**
   * `rows` (the default) loads the rows under a running host, as after a deployment: no recovery or sweep has run.
   * `data-directory` starts a host on the captured directory, which runs both.
   */
  source?: 'rows' | 'data-directory';
}

export type OpenedFixture = Awaited<ReturnType<typeof openFixture>>;

export function getConversation(name: string): ConversationEndpoints {
  const endpoints = manifest.conversations[name];
  if (!endpoints) throw new Error(`manifest.json has no conversation named ${name}.`);
  return endpoints;
}

/**
 * Starts the current code on a private copy of the format 1 data, with the clock stopped at `manifest.capturedAt`.
 * Every peer is unreachable unless `wrapPorts` replaces `peers`. The host closes when the test finishes.
 */
export async function openFixture({ source = 'rows', functions, wrapPorts }: FixtureOptions = {}) {
  const clock = createFakeClock(manifest.capturedAt - (source === 'rows' ? CATALOG_CACHE_MARGIN_MS : 0));
  const blobs = readBlobs();
  const events: BrokerEvent[] = [];
  const rejectCall = () => Promise.reject(new Error('The peer is unreachable.'));
  const overrides: Partial<BrokerOptions> = {
    // Setting `name` here and not on the host keeps the real-time collect loop from starting.
    name: 'main',
    lingerMs: 0,
    reuseRecords: false,
    createPeerClient: () => ({ post: rejectCall, collect: rejectCall, status: rejectCall }),
  };
  if (source === 'rows') {
    overrides.blobs = {
      get: async (id) => blobs.get(id),
      put: async (id, text) => void blobs.set(id, text),
      delete: async (id) => void blobs.delete(id),
    };
  }
  const host = await startHost({
    ...(source === 'rows' ? { dynamodb: await startEngineWithTables() } : { data: createDataDirectory() }),
    clock,
    functions,
    report: (event) => events.push(event),
    wrapPorts: (ports) => wrapPorts?.({ ...ports, ...overrides }) ?? { ...ports, ...overrides },
  });
  onTestFinished(host.close);
  await host.settle();
  if (source === 'rows') await writeReleasedRows(host.dynamodb);
  clock.advanceTo(manifest.capturedAt);

  /** Locks the waiting messages of an endpoint whose queue is named after its service. */
  const receiveBatch = ({ service, conversation }: EndpointName, request: ReceiveRequest = {}) =>
    host.api.receive(service, { conversation, max: 1000, ...request });

  return {
    ...host,
    /** By blob id. Only the source `rows` updates it. */
    blobs,
    events,
    now: clock.now,
    receiveBatch,

    /** Sweeps, and then moves the clock forward, running everything that becomes due. */
    async advanceTime(duration: Duration): Promise<void> {
      host.sweep();
      await advanceClock(clock, { ...host, getNextDueTime: host.broker.getNextDueTime }, clock.now() + toMs(duration));
      expect(events.filter(({ event }) => event === 'error')).toEqual([]);
    },

    /** Moves the clock in one step and then sweeps. Much faster than `advanceTime`, which runs every peer retry. */
    async jumpToTime(isoTime: string): Promise<void> {
      clock.advanceTo(Date.parse(isoTime));
      await host.settle();
      host.sweep();
      await host.settle();
      expect(events.filter(({ event }) => event === 'error')).toEqual([]);
    },

    /** Receives and commits until `endpoint` has no deliverable message. */
    async consumeMessages(endpoint: EndpointName): Promise<Message[]> {
      const messages: Message[] = [];
      for (let batch: Batch | undefined = await receiveBatch(endpoint); batch; batch = await receiveBatch(endpoint)) {
        messages.push(...batch.messages);
        await host.api.commit(batch.queue, { lock: batch.lock });
      }
      return messages;
    },

    /** Runs one action on `endpoint` and returns its result. */
    async runAction({ service, conversation }: EndpointName, kind: keyof Action, fields: object = {}) {
      const { results } = await host.api.transact(service, { actions: [{ [kind]: { conversation, ...fields } }] });
      return results[0];
    },
  };
}

async function startEngineWithTables(): Promise<string> {
  const engine = await startEngine();
  onTestFinished(engine.stop);
  const client = createEngineClient(engine.url);
  await createReleasedTables(client).finally(() => client.destroy());
  return engine.url;
}

function createDataDirectory(): string {
  const directory = mkdtempSync(join(tmpdir(), 'parley-released-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  extractDataDirectory(directory);
  return directory;
}
