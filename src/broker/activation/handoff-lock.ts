import { getGroupRecord } from '../../core/groups/group-record.ts';
import { parseLockToken, releaseUndeliveredLock } from '../../core/groups/lock.ts';
import type { Batch } from '../../protocol/responses.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { executeTransaction } from '../transaction/execute.ts';

const MAX_CONFIRM_DELAY_MS = 1000;

/**
 * Whether the lock that a reader was started with has been written. It polls, since the write may still be in flight.
 */
export async function confirmHandoffLock(runtime: BrokerRuntime, batch: Batch): Promise<boolean> {
  const lockRef = parseLockToken(batch.queue, batch.lock);
  for (let pauseMs = 10; pauseMs < MAX_CONFIRM_DELAY_MS; pauseMs *= 2) {
    const { result: groupRecord, snapshot } = await executeTransaction(
      runtime,
      (unitOfWork) => getGroupRecord(unitOfWork, lockRef),
      { bypassCache: true },
    );
    const isHeld = groupRecord.lock?.id === lockRef.id;
    if (isHeld) runtime.caches.deliveries.add(batch.lock, snapshot);
    if (groupRecord.ready) return isHeld;
    await runtime.ports.sleep(pauseMs);
  }
  return false;
}

/** Releases a lock that was taken for this reader, if any, without counting a failed attempt. */
export async function releaseHandoffLock(
  runtime: BrokerRuntime,
  queue: string,
  lock: string | undefined,
): Promise<void> {
  if (lock === undefined) return;
  await runTransaction(runtime, (unitOfWork) => releaseUndeliveredLock(unitOfWork, parseLockToken(queue, lock)));
}
