import type { GroupRecord } from '../../core/records/group-types.ts';
import { decodeSortableNumber, parseGroupName } from '../../core/records/keys.ts';
import type { UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import { type BrokerRuntime, runBestEffort } from '../runtime/runtime.ts';
import { SCHEDULING_HORIZON_MS } from '../runtime/scheduling.ts';
import type { TransactionHooks } from '../transaction/execute.ts';
import type { PlannedChange } from '../transaction/write-plan.ts';
import { prefetchHandoffRecords, prepareHandoffs } from './handoff.ts';

/** Connects the transaction executor to delivery, activation and the scheduler. */
export const deliveryHooks: TransactionHooks<BrokerRuntime> = {
  prefetch: prefetchHandoffRecords,
  beforeWrite: (runtime, unitOfWork, snapshot, participants) =>
    unitOfWork.inlinedSegments.length > 0 ? prepareHandoffs(runtime, unitOfWork, snapshot, participants) : undefined,
  annotateItems: setActivationMarkers,
  afterCommit(runtime, changes) {
    notifyLongPolls(runtime, changes);
    return scheduleTicks(runtime, changes);
  },
};

/** A group that enters the ready index needs a reader. While it stays there, the queue's recheck finds it. */
function setActivationMarkers(runtime: BrokerRuntime, unitOfWork: UnitOfWork, changes: PlannedChange[]): void {
  for (const { ref, before, change } of changes) {
    if (change.kind !== 'put' || !change.item.ready || before?.ready) continue;
    const lock = (unitOfWork.tracked.get(ref.id)?.record as GroupRecord | undefined)?.lock;
    if (lock && !lock.readerNotStarted) continue;
    const { queue } = parseGroupName(ref.key);
    if (runtime.catalog.findCachedSettings(queue)?.dispatch) change.item.activationMarker = queue;
  }
}

/** Notifies the long polls in this process, so that they need not wait for their next query. */
function notifyLongPolls(runtime: BrokerRuntime, changes: PlannedChange[]): void {
  for (const { ref, change } of changes) {
    if (change.kind !== 'put') continue;
    runtime.watchers.notify(ref.key);
    const { ready } = change.item;
    if (!ready || ready.lockInfo !== undefined) continue;
    const name = parseGroupName(ref.key);
    runtime.readyGroups.onGroupReady(name, ready.sort);
    runtime.waiters.notify(name);
  }
}

/** Schedules a tick for each written record that is due within `SCHEDULING_HORIZON_MS`. */
function scheduleTicks(runtime: BrokerRuntime, changes: PlannedChange[]): Promise<unknown> {
  const now = runtime.ports.now();
  const scheduled = changes.flatMap(({ ref, before, scheduleAt = Infinity }) => {
    // A tick that is already scheduled for an earlier time schedules the next one itself.
    const previousDueAt = before?.due && ref.kind !== 'segment' ? decodeSortableNumber(before.due.sort) : 0;
    if (scheduleAt > now + SCHEDULING_HORIZON_MS || (previousDueAt > now && previousDueAt <= scheduleAt)) return [];
    return [
      runBestEffort(runtime, 'schedule event', () => runtime.ports.scheduleEvent(scheduleAt, { record: ref.key })),
    ];
  });
  return Promise.all(scheduled);
}
