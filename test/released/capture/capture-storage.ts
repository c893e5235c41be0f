import { mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { CreateTableCommand } from '@aws-sdk/client-dynamodb';
import type { Manifest } from '../fixture-types.ts';
import { USER_TABLE } from '../payloads.ts';
import { createActivations, createTargets } from './activation-scenarios.ts';
import { catalogUpdate, initialCatalog } from './catalog.ts';
import { exportDataDirectory, exportTables } from './export-storage.ts';
import { createIdempotencyRecords } from './idempotency-scenarios.ts';
import { createInterruptedBlobDeletion, createInterruptedOperations } from './interrupted-scenarios.ts';
import * as local from './local-scenarios.ts';
import type { Release, ReleasedHost, ReleasedPorts } from './release.ts';
import { createRoutedConversations } from './routed-scenarios.ts';
import { ScenarioRunner } from './scenario-runner.ts';

/** Far in the future, because the embedded engine applies TTL by the real clock. */
const START_TIME = Date.parse('2100-01-01T00:00:00Z');

/** Runs every scenario on one embedded host of `release`, and writes its storage to `outputDirectory`. */
export async function captureStorage(release: Release, outputDirectory: string): Promise<void> {
  using dataDirectory = mkdtempDisposableSync(join(tmpdir(), 'parley-capture-'));
  const clock = release.drivenClock(START_TIME);
  const { functions, running } = createTargets();
  const blobIds = new Set<string>();
  let readOnly = false;
  const rejectCall = () => Promise.reject(new Error('The peer is unreachable.'));

  const host: ReleasedHost = await release.startHost({
    data: dataDirectory.path,
    catalog: initialCatalog,
    clock,
    functions,
    wrapPorts(ports: ReleasedPorts): ReleasedPorts {
      const { store, blobs } = ports;
      const { put } = blobs;
      blobs.put = (id, text) => put(id, text).then(() => void blobIds.add(id));
      const guardedStore = Object.create(store);
      for (const method of ['write', 'transact', 'remove'] as const) {
        guardedStore[method] = (...args: unknown[]) =>
          readOnly ? Promise.reject(new Error('The store is read-only.')) : Reflect.apply(store[method], store, args);
      }
      const peers = () => ({ post: rejectCall, collect: rejectCall, status: rejectCall });
      // Setting `name` here and not on the host keeps the real-time collect loop from starting.
      return { ...ports, store: guardedStore, peers, name: 'main', lingerMs: 0, reuseRecords: false };
    },
  });
  try {
    await host.settle();
    await host.dynamodb.send(
      new CreateTableCommand({
        TableName: USER_TABLE,
        BillingMode: 'PAY_PER_REQUEST',
        KeySchema: [{ AttributeName: 'id', KeyType: 'HASH' }],
        AttributeDefinitions: [{ AttributeName: 'id', AttributeType: 'S' }],
      }),
    );
    // A restore of the still empty broker is the only operation that sets `Link.owesGreeting`.
    const { epoch } = await release.restored(host.ports, { async *scan() {} });

    const runner = new ScenarioRunner(release, host);
    await local.createWaitingMessages(runner);
    await local.createGroupStates(runner);
    await local.createRequests(runner);
    await local.createTimers(runner);
    await local.createRetainedSegments(runner);
    await local.createDeadLetters(runner);
    await host.admin.applyCatalog(catalogUpdate);
    await release.runUntil(clock, { ...host, nextDue: host.broker.nextDue }, START_TIME + 120_000);
    await host.broker.sweep();
    await host.settle();

    // From here on the clock is stopped and no sweep runs, so transient states persist.
    await createInterruptedBlobDeletion(runner);
    await local.createLocksAndFailures(runner);
    const receipts = await createIdempotencyRecords(runner);
    await createRoutedConversations(runner, epoch);
    await createInterruptedOperations(runner);
    await createActivations(runner, running);
    readOnly = true;

    const { schemas, rows } = await exportTables(host.dynamodb);
    const blobs = await Promise.all(Array.from(blobIds, async (id) => [id, await host.ports.blobs.get(id)]));
    const { commit, format, recordKinds } = release;
    const manifest: Manifest = { commit, format, capturedAt: clock.now(), recordKinds, epoch, ...runner.identifiers };
    const writeOutput = (name: string, content: string | Buffer) => writeFileSync(join(outputDirectory, name), content);
    writeOutput('manifest.json', `${JSON.stringify(manifest, null, 2)}\n`);
    writeOutput('tables.json', `${JSON.stringify(schemas, null, 2)}\n`);
    writeOutput('receipts.json', `${JSON.stringify(receipts, null, 2)}\n`);
    writeOutput('rows.jsonl', rows.map((row) => `${JSON.stringify(row)}\n`).join(''));
    writeOutput('blobs.json.gz', gzipSync(JSON.stringify(Object.fromEntries(blobs)), { level: 9 }));
  } finally {
    await host.close();
  }
  exportDataDirectory(dataDirectory.path, join(outputDirectory, 'data-directory'));
}
