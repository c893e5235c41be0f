import { findEndpoint } from '../../core/conversations/endpoint.ts';
import { getGroupRecord, markGroupReady, setReadyPriority } from '../../core/groups/group-record.ts';
import { copyCommittedReply } from '../../core/messages/copies.ts';
import { runMaintenanceStep } from '../../core/messages/maintenance.ts';
import type { EndpointAddress, GroupName } from '../../core/records/endpoint-types.ts';
import { formatGroupPartition, parseGroupName, type RecordRef, refs } from '../../core/records/keys.ts';
import type { Segment } from '../../core/records/message-types.ts';
import type { CommittedReply, KeyedRecord, PostCommitTasks, Snapshot } from '../../core/transaction/unit-of-work.ts';
import { type BrokerRuntime, runBestEffort } from '../runtime/runtime.ts';
import {
  executeTransaction,
  type TransactionFunction,
  type TransactionOptions,
  type TransactionResult,
} from '../transaction/execute.ts';
import { getStoreErrorKind } from '../transaction/retry.ts';
import { type GroupScan, scanGroup } from './group-scan.ts';
import { recordOutcomes } from './outcomes.ts';
import { getWatchRetentionMs, retainInlineSegments } from './watch-retention.ts';

/** A request runs this many maintenance steps, and leaves the rest to the scheduler. */
const MAINTENANCE_STEPS_PER_REQUEST = 4;
const MAX_SEGMENTS_PER_TRANSACTION = 20;
/** The limit on condition checks of skipped endpoints. The recovery scan corrects a stale scan of any others. */
const MAX_CONDITION_CHECKS = 16;

/** Executes `transaction` and then its post-commit tasks. A failure of those tasks does not fail the call. */
export async function runTransaction<T>(
  runtime: BrokerRuntime,
  transaction: TransactionFunction<T>,
  options?: TransactionOptions,
): Promise<T> {
  const committed = await executeTransaction(runtime, transaction, options);
  await runPostCommitTasks(runtime, committed);
  return committed.result;
}

export async function runPostCommitTasks(
  runtime: BrokerRuntime,
  committed: TransactionResult<unknown>,
  maxSteps: number = MAINTENANCE_STEPS_PER_REQUEST,
): Promise<void> {
  const { endpointsToMaintain, possiblyEmptyGroups } = committed.postCommit;
  await runDeliveryTasks(runtime, committed);
  if (endpointsToMaintain.length + possiblyEmptyGroups.length === 0) return;
  await Promise.all(
    uniqueBy(endpointsToMaintain, ({ id }) => id).map((address) =>
      runMaintenance(runtime, address, maxSteps, possiblyEmptyGroups),
    ),
  );
  await Promise.all(
    uniqueBy(possiblyEmptyGroups, formatGroupPartition).map((name) =>
      runBestEffort(runtime, 'refresh readiness', () => refreshGroupReadiness(runtime, name)),
    ),
  );
}

/**
 * The tasks that delivery depends on: mark the recipients' groups ready, delete consumed segments and rescan released
 * groups.
 */
async function runDeliveryTasks(
  runtime: BrokerRuntime,
  { postCommit, snapshot, pendingEffects }: TransactionResult<unknown>,
): Promise<void> {
  reportEvents(runtime, postCommit.events);
  const groupsToMarkReady = postCommit.groupsToMarkReady.toSorted((a, b) => b.priority - a.priority);
  const deleteAndRescan = async (): Promise<void> => {
    if (postCommit.consumedSegments.length > 0)
      await runBestEffort(runtime, 'delete', () => removeConsumedSegments(runtime, postCommit.consumedSegments));
    for (const name of postCommit.groupsToRescan)
      await runBestEffort(runtime, 'rescan group', () => rescanGroup(runtime, name, snapshot));
  };
  await Promise.all([
    pendingEffects,
    deleteAndRescan(),
    retainInlineSegments(runtime, postCommit.consumedInlineSegments),
    postCommit.committedReplies.length > 0 && copyReplies(runtime, postCommit.committedReplies),
    postCommit.failures.length + postCommit.successes.length > 0 && recordOutcomes(runtime, postCommit),
    ...uniqueBy(groupsToMarkReady, formatGroupPartition).map((name) =>
      runBestEffort(runtime, 'mark ready', () =>
        executeTransaction(runtime, (unitOfWork) => markGroupReady(unitOfWork, name, name.priority)),
      ),
    ),
  ]);
}

/** Uses one transaction per reply, since a batch can have more replies than fit in its commit. */
async function copyReplies(runtime: BrokerRuntime, replies: CommittedReply[]): Promise<void> {
  for (const reply of replies) {
    await runBestEffort(runtime, 'reply copy', () =>
      runTransaction(runtime, (unitOfWork) => copyCommittedReply(unitOfWork, reply)),
    );
  }
}

/** Merges consecutive `set_aside` events that have the same endpoint and reason. */
function reportEvents(runtime: BrokerRuntime, events: PostCommitTasks['events']): void {
  events.forEach((event, index) => {
    const next = events[index + 1];
    const areDeadLetters = event.event === 'set_aside' && next?.event === 'set_aside';
    const isSameEndpoint = areDeadLetters && next.service === event.service && next.conversation === event.conversation;
    if (isSameEndpoint && next.reason === event.reason) next.count += event.count;
    else runtime.ports.report(event);
  });
}

/** Keeps the first item for each key. */
function uniqueBy<T>(items: T[], getKey: (item: T) => string): T[] {
  const byKey = new Map<string, T>();
  for (const item of items) byKey.getOrInsert(getKey(item), item);
  return [...byKey.values()];
}

/**
 * Senders do not mark a group that is ready or locked, so the process that releases it must scan for their segments.
 */
async function rescanGroup(runtime: BrokerRuntime, name: GroupName, knownRecords: Snapshot): Promise<void> {
  const { remainingPriority, groupRecord, snapshot } = await scanGroup(runtime, name, {
    max: 0,
    snapshot: knownRecords,
  });
  if (remainingPriority > (groupRecord.ready?.priority ?? 0))
    await executeTransaction(runtime, (unitOfWork) => markGroupReady(unitOfWork, name, remainingPriority), {
      snapshot,
    });
}

async function runMaintenance(
  runtime: BrokerRuntime,
  address: EndpointAddress,
  maxSteps: number,
  possiblyEmptyGroups: GroupName[],
): Promise<void> {
  await runBestEffort(runtime, 'maintenance', async () => {
    for (let step = 0; step < maxSteps; step++) {
      const committed = await executeTransaction(runtime, (unitOfWork) => {
        const endpoint = findEndpoint(unitOfWork, address);
        return endpoint?.maintenanceDueAt !== undefined && runMaintenanceStep(unitOfWork, endpoint);
      });
      const { endpointsToMaintain } = committed.postCommit;
      possiblyEmptyGroups.push(...committed.postCommit.possiblyEmptyGroups);
      await runDeliveryTasks(runtime, committed);
      // A system message may have scheduled maintenance on the opposite endpoint.
      const opposite = endpointsToMaintain.find(({ id }) => id !== address.id);
      const isDone = !committed.result || !endpointsToMaintain.some(({ id }) => id === address.id);
      if (opposite && committed.result && (isDone || step === maxSteps - 1))
        await runMaintenance(runtime, opposite, maxSteps - step - 1, possiblyEmptyGroups);
      if (isDone) return;
    }
    await runtime.ports.scheduleEvent(runtime.ports.now(), { record: refs.endpoint(address).key });
  });
}

/** Marks a group idle if it has no deliverable message left, since no reader may come to do so. */
async function refreshGroupReadiness(runtime: BrokerRuntime, name: GroupName): Promise<void> {
  const scan = await scanGroup(runtime, name, { max: 0 });
  if (scan.remainingPriority === 0) await lowerReadyPriority(runtime, name, scan);
}

/**
 * Lowers an unlocked group's ready priority to `scan.remainingPriority`, unless the group has changed since the scan.
 */
export async function lowerReadyPriority(runtime: BrokerRuntime, name: GroupName, scan: GroupScan): Promise<void> {
  const { groupRecord, remainingPriority, snapshot, skippedEndpoints } = scan;
  if (groupRecord.lock || remainingPriority >= (groupRecord.ready?.priority ?? 0)) return;
  const transaction: TransactionFunction<void> = (unitOfWork) => {
    for (const ref of skippedEndpoints.slice(0, MAX_CONDITION_CHECKS)) unitOfWork.addConditionCheck(ref);
    setReadyPriority(unitOfWork, name, getGroupRecord(unitOfWork, name), remainingPriority);
    unitOfWork.postCommit.groupsToRescan.push(name);
  };
  await runTransaction(runtime, transaction, { snapshot, noRetry: true }).catch((error: unknown) => {
    if (getStoreErrorKind(error) !== 'conflict') throw error;
  });
}

/** Deletes consumed segments, or retains them under their endpoint if the queue has retention or is watched. */
export async function removeConsumedSegments(
  runtime: BrokerRuntime,
  consumed: KeyedRecord<'segment'>[],
): Promise<void> {
  const segments = uniqueBy(consumed, ({ ref }) => ref.id);
  const getRetainMs = (ref: RecordRef<'segment'>, segment: Segment): number | undefined =>
    segment.retainMs ?? getWatchRetentionMs(runtime, parseGroupName(ref.key).queue);
  const { deletable = [], transactional = [] } = Object.groupBy(segments, ({ ref, record }) =>
    record.blob === undefined && getRetainMs(ref, record) === undefined ? 'deletable' : 'transactional',
  );
  if (deletable.length > 0) await runtime.ports.store.remove(deletable.map(({ ref }) => ref.key));
  for (let index = 0; index < transactional.length; index += MAX_SEGMENTS_PER_TRANSACTION) {
    const chunk = transactional.slice(index, index + MAX_SEGMENTS_PER_TRANSACTION).map(({ ref }) => ref);
    const { pendingEffects } = await executeTransaction(runtime, (unitOfWork) => {
      unitOfWork.requireLoaded(chunk);
      for (const ref of chunk) {
        const segment = unitOfWork.get(ref);
        if (!segment) continue;
        unitOfWork.put(ref, undefined);
        const retainMs = getRetainMs(ref, segment);
        if (retainMs)
          unitOfWork.put(refs.retained(segment, segment.last), { ...segment, until: unitOfWork.now + retainMs });
      }
    });
    await pendingEffects;
  }
}
