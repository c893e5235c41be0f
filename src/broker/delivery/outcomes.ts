import { findRecoveredTypes, recordTypeFailure, recordTypeSuccess } from '../../core/activation/outage.ts';
import { updateMonitor } from '../../core/activation/slots.ts';
import type { Monitor } from '../../core/records/activation-types.ts';
import type { DeliveryFailure, DeliverySuccess, PostCommitTasks } from '../../core/transaction/unit-of-work.ts';
import { type BrokerRuntime, runBestEffort } from '../runtime/runtime.ts';
import { executeTransaction } from '../transaction/execute.ts';

export const PROBE_INTERVAL_MS = 30_000;
/** How long a process caches a queue's failing types. It bounds the reads that successful commits cause. */
const FAILING_TYPES_TTL_MS = 20_000;

/**
 * Records failures and successes in each queue's monitor, to distinguish an outage from a poison message, and schedules
 * the recovery check.
 */
export async function recordOutcomes(runtime: BrokerRuntime, { failures, successes }: PostCommitTasks): Promise<void> {
  for (const success of successes) await runBestEffort(runtime, 'success', () => storeSuccess(runtime, success));
  for (const failure of failures) await runBestEffort(runtime, 'failure', () => storeFailure(runtime, failure));
}

export function cacheFailingTypes(runtime: BrokerRuntime, queue: string, { failingTypes }: Monitor): void {
  runtime.caches.failingTypes.set(queue, { types: failingTypes, readAt: runtime.ports.now() });
}

function storeFailure(runtime: BrokerRuntime, failure: DeliveryFailure): Promise<void> {
  return changeMonitor(runtime, failure.queue, (monitor, now) => {
    recordTypeFailure(monitor, failure, now);
    const isScheduled = (monitor.recovery?.checkAt ?? 0) > now;
    return failure.quarantined && !isScheduled ? now + PROBE_INTERVAL_MS : undefined;
  });
}

async function storeSuccess(runtime: BrokerRuntime, success: DeliverySuccess): Promise<void> {
  const cached = runtime.caches.failingTypes.get(success.queue);
  const isCurrent = cached !== undefined && runtime.ports.now() < cached.readAt + FAILING_TYPES_TTL_MS;
  if (isCurrent && findRecoveredTypes(cached.types, success).length === 0) return;
  // The commits that finish during the read need not repeat it.
  cacheFailingTypes(runtime, success.queue, {});
  await changeMonitor(runtime, success.queue, (monitor, now) =>
    recordTypeSuccess(monitor, success) && monitor.recovery ? now : undefined,
  );
}

/** `change` returns the time for which to schedule the queue's recovery check, or undefined for none. */
async function changeMonitor(
  runtime: BrokerRuntime,
  queue: string,
  change: (monitor: Monitor, now: number) => number | undefined,
): Promise<void> {
  const { result } = await executeTransaction(runtime, (unitOfWork) =>
    updateMonitor(unitOfWork, queue, (monitor) => {
      const checkAt = change(monitor, unitOfWork.now);
      if (checkAt !== undefined) monitor.recovery = { ...monitor.recovery, checkAt };
      return { monitor, checkAt };
    }),
  );
  cacheFailingTypes(runtime, queue, result.monitor);
  if (result.checkAt !== undefined) await runtime.ports.scheduleEvent(result.checkAt, { recovery: queue });
}
