import { tickRecord } from '../../core/messages/tick.ts';
import { getScheduleTime } from '../../core/records/indexes.ts';
import { decodeSortableNumber, findDueRef, formatGroupPartition, type RecordRef } from '../../core/records/keys.ts';
import { decodeLiveRecord } from '../../core/transaction/unit-of-work.ts';
import type { Key } from '../../ports/store.ts';
import { runPostCommitTasks, runTransaction } from '../delivery/post-commit.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { SCHEDULING_HORIZON_MS } from '../runtime/scheduling.ts';
import { executeTransaction, type TransactionFunction } from '../transaction/execute.ts';

/** A tick runs this many maintenance steps, and schedules another tick for the rest. */
const MAINTENANCE_STEPS_PER_TICK = 25;

/**
 * Runs the work that the record at `key` is due for. If the event is early or the due time has changed, it reschedules.
 */
export async function processDueRecord(runtime: BrokerRuntime, key: Key): Promise<void> {
  const ref = findDueRef(key);
  if (!ref) return;
  const [item] = await runtime.ports.store.get([key]);
  const record = decodeLiveRecord<typeof ref.kind>(item, runtime.ports.now());
  if (!item?.due || !record) return;
  const scheduleAt = getScheduleTime(ref.kind, record, key);
  const needsMaintenance = 'maintenanceDueAt' in record;
  const dueAt = decodeSortableNumber(item.due.sort);
  const reschedule = async (): Promise<void> => {
    const time = scheduleAt === Infinity && !needsMaintenance && ref.kind !== 'segment' ? dueAt : scheduleAt;
    if (time > runtime.ports.now() && time <= runtime.ports.now() + SCHEDULING_HORIZON_MS)
      await runtime.ports.scheduleEvent(time, { record: key });
  };
  if (dueAt > runtime.ports.now() && !needsMaintenance) return reschedule();

  if (ref.kind === 'blobCleanup') return deleteUnreferencedBlobs(runtime, ref);
  const transaction: TransactionFunction<void> = (unitOfWork) => tickRecord(unitOfWork, ref);
  const groupPartition =
    key.table === 'queues' ? key.partition : 'opposite' in record ? formatGroupPartition(record) : undefined;
  // Serialized per group: many of its conversations can be due together, and each tick writes the group record.
  await runtime.mutex.runExclusive(groupPartition, async () =>
    runPostCommitTasks(
      runtime,
      await executeTransaction(runtime, transaction, { bypassCache: true }),
      MAINTENANCE_STEPS_PER_TICK,
    ),
  );
  if (needsMaintenance) await reschedule();
}

/** The record is marked `deleting` first, so that no send can claim a blob that is being deleted. */
async function deleteUnreferencedBlobs(runtime: BrokerRuntime, ref: RecordRef<'blobCleanup'>): Promise<void> {
  const blobs = await runTransaction(runtime, (unitOfWork) => {
    const cleanup = unitOfWork.get(ref);
    if (!cleanup || cleanup.dueAt > unitOfWork.now) return undefined;
    if (!cleanup.deleting) unitOfWork.put(ref, { ...cleanup, deleting: true });
    return cleanup.blobs;
  });
  if (!blobs) return;
  await Promise.all(blobs.map((id) => runtime.ports.blobs.delete(id)));
  await runtime.ports.store.remove([ref.key]);
}
