import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { scanTable } from '../../adapters/dynamodb/scan.ts';
import { createDynamoStore } from '../../adapters/dynamodb/store.ts';
import { type RestoreReport, repairAfterRestore } from '../../broker/restore/restore.ts';
import { disposeAll } from './cleanup.ts';
import { getEngineClientConfig } from './storage/engine.ts';
import { openStorage } from './storage/open-storage.ts';

const MAX_SCAN_ATTEMPTS = 4;

/** Repairs a data directory that was restored from a backup. Throws if a host is using it. */
export async function repairDataDirectory(directory: string, now: () => number = Date.now): Promise<RestoreReport> {
  if (!existsSync(join(directory, 'parley.db')))
    throw new Error(`${directory} is not a Parley data directory: it has no parley.db.`);
  const cleanup = new AsyncDisposableStack();
  try {
    const { client, address, blobs } = await openStorage({ data: directory }, cleanup);
    const scanClient = new DynamoDBClient({
      ...getEngineClientConfig(address.dynamodb),
      maxAttempts: MAX_SCAN_ATTEMPTS,
    });
    cleanup.defer(() => scanClient.destroy());
    const rejectInvocation = (): Promise<never> => Promise.reject(new Error('Nothing is started during a repair.'));
    const ports = {
      store: createDynamoStore(client, address.tables),
      blobs,
      invoker: { startReader: rejectInvocation, invokeTarget: rejectInvocation },
      // Nothing is scheduled, since the host's first sweep finds all due work.
      scheduleEvent: async (): Promise<void> => {},
      now,
    };
    return await repairAfterRestore(ports, { scan: (table) => scanTable(scanClient, address.tables, table) });
  } finally {
    await disposeAll(cleanup);
  }
}
