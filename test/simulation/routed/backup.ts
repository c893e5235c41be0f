import { type RestoreReport, repairAfterRestore } from '../../../src/broker/restore/restore.ts';
import { refs } from '../../../src/core/records/keys.ts';
import { FORMAT } from '../../../src/core/records/types.ts';
import type { BrokerEvent } from '../../../src/ports/events.ts';
import type { Item, TableName } from '../../../src/ports/store.ts';
import { SimulatedBlobStore } from '../../../test-support/simulated-aws/blob-store.ts';
import { FaultInjector } from '../../../test-support/simulated-aws/fault-injector.ts';
import { SimulatedStore } from '../../../test-support/simulated-aws/store.ts';
import type { SimulatedDeployment } from '../deployment/deployment.ts';

export interface Backup {
  items: Item[];
  blobs: Map<string, string>;
}

/**
 * Copies the tables just after one of the next writes, often within a transaction. Sometimes one table is copied later.
 */
export async function createBackup(
  { store, blobs, faults }: SimulatedDeployment,
  sleepRandomly: () => Promise<void>,
): Promise<Backup> {
  const { random } = faults;
  const { tables } = store;
  const originalSet = tables.set.bind(tables);
  let remainingWrites = random.int(1, 8);
  let backup: Backup | undefined;
  const copyStorage = (): Backup => ({ items: tables.listAll(), blobs: new Map(blobs.texts) });
  tables.set = (key, item) => {
    originalSet(key, item);
    if (--remainingWrites === 0) backup = copyStorage();
  };
  await sleepRandomly();
  tables.set = originalSet;
  backup ??= copyStorage();
  if (random.chance(0.7)) return backup;
  const lateTable: TableName = random.pick(['queues', 'conversations']);
  const isLate = ({ key }: Item) => key.table === lateTable;
  return { ...backup, items: [...backup.items.filter((item) => !isLate(item)), ...tables.listAll().filter(isLate)] };
}

/**
 * Waits at least 1 s, since epochs come from clocks that differ by up to that. Calls in flight continue, even past the
 * restore.
 */
export async function stopDeployment(deployment: SimulatedDeployment): Promise<void> {
  const { scheduler, random } = deployment.faults;
  const { key } = refs.identity;
  deployment.isStopped = true;
  if (!deployment.store.tables.get(key)) {
    const data = JSON.stringify({ epoch: Math.floor(scheduler.now) - 500 });
    deployment.store.tables.set(key, { key, version: 'first', format: FORMAT, data });
  }
  await scheduler.sleep(random.logUniform(1000, 10_000));
}

/** No fault is injected into the repair, since a failed repair is run again. 80% of deleted blobs can be undeleted. */
export async function restoreBackup(
  deployment: SimulatedDeployment,
  replaced: SimulatedDeployment,
  backup: Backup,
  report: (event: BrokerEvent) => void,
): Promise<RestoreReport> {
  const { scheduler, random } = deployment.faults;
  const noFaults = new FaultInjector(scheduler, random);
  const [store, blobs] = [new SimulatedStore(noFaults), new SimulatedBlobStore(noFaults)];
  for (const item of backup.items) store.tables.set(item.key, item);
  for (const [id, text] of replaced.blobs.texts) blobs.texts.set(id, text);
  const ports = {
    store,
    blobs,
    invoker: undefined,
    scheduleEvent: async () => {},
    now: () => Math.floor(scheduler.readClock()),
    sleep: (ms: number) => scheduler.sleep(ms),
    random: random.next,
    report,
  };
  const restoreReport = await repairAfterRestore(ports, {
    async *scan(table) {
      yield* store.tables.listAll().filter(({ key }) => key.table === table);
    },
    async undeleteBlob(id) {
      if (backup.blobs.has(id) && random.chance(0.8)) blobs.texts.set(id, backup.blobs.get(id));
    },
  });
  for (const item of store.tables.listAll()) deployment.store.tables.set(item.key, item);
  for (const [id, text] of blobs.texts) deployment.blobs.texts.set(id, text);
  return restoreReport;
}
