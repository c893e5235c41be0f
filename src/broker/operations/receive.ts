import { getEndpointOnQueue } from '../../core/conversations/endpoint.ts';
import { markGroupReady } from '../../core/groups/group-record.ts';
import { hasLockExpired, type LockOptions, lockGroup, revokeLockIfExpired } from '../../core/groups/lock.ts';
import type { Endpoint, GroupName } from '../../core/records/endpoint-types.ts';
import { timing } from '../../core/timing.ts';
import { StaleReadError } from '../../core/transaction/unit-of-work.ts';
import { toMs } from '../../protocol/duration.ts';
import type { ReceiveRequest } from '../../protocol/requests.ts';
import type { Batch } from '../../protocol/responses.ts';
import { MAX_POLL_INTERVAL_MS, MIN_POLL_INTERVAL_MS } from '../../util/polling.ts';
import { deleteConsumedSegments, maintainScannedEndpoints, moveBlockedEndpoints } from '../delivery/cleanup.ts';
import { type GroupScan, scanGroup } from '../delivery/group-scan.ts';
import { lowerReadyPriority, runTransaction } from '../delivery/post-commit.ts';
import { claimReadyGroup } from '../delivery/ready-index.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { executeTransaction, type TransactionOptions } from '../transaction/execute.ts';
import { getStoreErrorKind } from '../transaction/retry.ts';

const MAX_SCANS_PER_GROUP = 10;
const MAX_GROUPS_PER_POLL = 200;

interface ReceiveOptions extends LockOptions {
  max: number;
  endpointFilter?: Endpoint;
}

/** Polls until it has locked a batch or `request.wait` has elapsed. */
export async function receiveBatch(
  runtime: BrokerRuntime,
  queue: string,
  request: ReceiveRequest,
  signal?: AbortSignal,
): Promise<Batch | undefined> {
  const receiveOptions: ReceiveOptions = {
    max: request.max ?? 1,
    lockMs: request.lockFor === undefined ? timing.defaultLockMs : toMs(request.lockFor),
    confirms: request.confirms,
  };
  const waitMs = toMs(request.wait ?? 0);
  const startedAt = runtime.ports.now();
  let candidateGroup: string | undefined;
  // Time slept is counted too, since tests may have stopped the clock.
  for (let sleptMs = 0, pollMs = MIN_POLL_INTERVAL_MS; !signal?.aborted;) {
    const notificationCount = runtime.waiters.getNotificationCount(queue);
    const { paused } = await runtime.catalog.getSettings(queue);
    const endpointFilter =
      request.conversation === undefined ? undefined : await readEndpointOnQueue(runtime, queue, request);
    const group = endpointFilter?.group ?? request.group;
    // Another receive has just found the queue empty, so a long poll skips its first query.
    const skipsQuery =
      sleptMs === 0 &&
      waitMs > 0 &&
      group === undefined &&
      candidateGroup === undefined &&
      runtime.readyGroups.isKnownEmpty(queue);
    if (!paused && !skipsQuery) {
      const batch = await (group === undefined
        ? receiveFromAnyGroup(runtime, queue, receiveOptions, candidateGroup)
        : receiveFromGroup(runtime, { queue, group }, { ...receiveOptions, endpointFilter }));
      if (batch) return batch;
    }
    const remainingMs = waitMs - Math.max(runtime.ports.now() - startedAt, sleptMs);
    if (remainingMs <= 0 || signal?.aborted) break;
    const mayHaveMissedGroup = !paused && runtime.waiters.getNotificationCount(queue) !== notificationCount;
    const delayMs = Math.min(
      remainingMs,
      mayHaveMissedGroup ? (group === undefined ? 1 : MIN_POLL_INTERVAL_MS) : pollMs,
    );
    const waitResult = await runtime.waiters.wait(
      queue,
      { ...receiveOptions, group, endpointId: endpointFilter?.id },
      delayMs,
      signal,
    );
    if (waitResult && 'batch' in waitResult) return waitResult.batch;
    candidateGroup = waitResult?.group;
    if (candidateGroup === undefined) sleptMs += delayMs;
    pollMs = Math.min(pollMs * 2, MAX_POLL_INTERVAL_MS);
  }
  return undefined;
}

export async function readEndpointOnQueue(
  runtime: BrokerRuntime,
  queue: string,
  request: ReceiveRequest,
): Promise<Endpoint> {
  return (
    await executeTransaction(runtime, (unitOfWork) => getEndpointOnQueue(unitOfWork, queue, request), {
      bypassCache: true,
    })
  ).result;
}

async function receiveFromAnyGroup(
  runtime: BrokerRuntime,
  queue: string,
  receiveOptions: ReceiveOptions,
  candidateGroup?: string,
): Promise<Batch | undefined> {
  const tried = new Set<string>();
  if (candidateGroup !== undefined) runtime.readyGroups.claim({ queue, group: candidateGroup });
  for (let group = candidateGroup; tried.size < MAX_GROUPS_PER_POLL; group = undefined) {
    group ??= await claimReadyGroup(runtime, queue, tried);
    if (group === undefined) break;
    tried.add(group);
    const name = { queue, group };
    const batch = await receiveFromGroup(runtime, name, receiveOptions).finally(() =>
      runtime.readyGroups.release(name),
    );
    if (batch) return batch;
    runtime.readyGroups.recordContention(queue);
  }
  return undefined;
}

async function receiveFromGroup(
  runtime: BrokerRuntime,
  name: GroupName,
  receiveOptions: ReceiveOptions,
): Promise<Batch | undefined> {
  for (let attempt = 0; attempt < MAX_SCANS_PER_GROUP; attempt++) {
    try {
      const scan = await scanGroup(runtime, name, receiveOptions);
      const { groupRecord, ranges, needingMaintenance } = scan;
      if (groupRecord.lock) {
        if (hasLockExpired(groupRecord.lock, runtime.ports.now()))
          await runTransaction(runtime, (unitOfWork) => revokeLockIfExpired(unitOfWork, name));
        else return undefined;
      } else if (needingMaintenance.length > 0 && (attempt === 0 || ranges.length === 0)) {
        await maintainScannedEndpoints(runtime, name, scan);
      } else if (ranges[0] && !groupRecord.ready) {
        // An absent group record has no version, so the lock's write could not detect that another reader consumed the
        // group meanwhile.
        const { priority } = ranges[0].endpoint;
        await executeTransaction(runtime, (unitOfWork) => markGroupReady(unitOfWork, name, priority));
      } else {
        const batch =
          ranges.length > 0
            ? await lockScannedGroup(runtime, name, scan, receiveOptions)
            : void (await lowerReadyPriority(runtime, name, scan));
        await Promise.all([deleteConsumedSegments(runtime, scan, !batch), moveBlockedEndpoints(runtime, scan)]);
        return batch;
      }
    } catch (error) {
      if (!(error instanceof StaleReadError) && getStoreErrorKind(error) !== 'conflict') throw error;
    }
  }
  return undefined;
}

async function lockScannedGroup(
  runtime: BrokerRuntime,
  name: GroupName,
  scan: GroupScan,
  receiveOptions: ReceiveOptions,
): Promise<Batch> {
  const { ranges, remainingPriority, snapshot, skippedEndpoints } = scan;
  const options: TransactionOptions = { snapshot, noRetry: true, bypassCache: true };
  const { result: batch } = await executeTransaction(
    runtime,
    (unitOfWork) => lockGroup(unitOfWork, name, ranges, remainingPriority, receiveOptions),
    options,
  );
  // The rescan after the commit must read these endpoints again.
  for (const { id } of skippedEndpoints) snapshot.items.delete(id);
  runtime.caches.deliveries.add(batch.lock, snapshot);
  return batch;
}
