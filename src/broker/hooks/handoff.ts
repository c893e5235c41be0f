import { claimSlot, getReaderPoolState, selectSlotsToFill } from '../../core/activation/slots.ts';
import { listInlineCandidates } from '../../core/conversations/append.ts';
import { findHandoffRange, lockForHandoff } from '../../core/groups/handoff.ts';
import type { DeliverableRange } from '../../core/groups/lock.ts';
import { formatLockToken } from '../../core/groups/lock.ts';
import { getSegmentKeyRange } from '../../core/messages/message-log.ts';
import type { GroupName } from '../../core/records/endpoint-types.ts';
import { keyRanges, refs } from '../../core/records/keys.ts';
import { timing } from '../../core/timing.ts';
import { type InlinedSegment, Snapshot, type UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import type { Activation } from '../../protocol/activation.ts';
import { toMs } from '../../protocol/duration.ts';
import { recordFailedStart, retryLateStarts } from '../activation/start.ts';
import { type BrokerRuntime, runBestEffort } from '../runtime/runtime.ts';
import type { Waiter } from '../runtime/waiters.ts';
import { type CommitParticipant, executeTransaction } from '../transaction/execute.ts';
import { evaluateWithReads } from '../transaction/reads.ts';

/** Added to a handoff lock's duration, for the time that the new reader takes to start. */
const READER_START_MS = 5000;
/** From this many occupied slots, reading a queue's slots costs more than one read unit. */
const MANY_SLOTS_COUNT = 32;
const SATURATED_CACHE_MS = 1000;

/** The queue's activation, if a sender may start one of its readers directly. */
function findDirectStartActivation(runtime: BrokerRuntime, queue: string): Activation | undefined {
  const { activation, paused } = runtime.catalog.findCachedSettings(queue) ?? {};
  if ((runtime.caches.saturatedUntil.get(queue) ?? 0) > runtime.ports.now()) return undefined;
  const isEligible = runtime.config.startsReaders && !paused && activation?.mode === 'push' && !activation.schedule;
  return isEligible && activation.maxReaders > 0 ? activation : undefined;
}

const findWaiter = (runtime: BrokerRuntime, name: GroupName, id: string): Waiter | undefined =>
  runtime.catalog.findCachedSettings(name.queue)?.paused ? undefined : runtime.waiters.findWaiter(name, id);

/** Requests the records that a handoff needs along with the recipients' group records, which saves a round trip. */
export function prefetchHandoffRecords(runtime: BrokerRuntime, unitOfWork: UnitOfWork): void {
  const receivers = listInlineCandidates(unitOfWork).map(({ opposite }) => opposite);
  const needingStart = receivers.filter(
    (receiver) => !findWaiter(runtime, receiver, receiver.id) && findDirectStartActivation(runtime, receiver.queue),
  );
  const handoffReceivers = receivers.filter(
    (receiver) => findWaiter(runtime, receiver, receiver.id) || needingStart.includes(receiver),
  );
  if (handoffReceivers.length === 0) return;
  const queues = new Set(needingStart.map(({ queue }) => queue));
  unitOfWork.requireLoaded(
    [...receivers.map(refs.group), ...handoffReceivers.map(refs.endpoint)],
    Array.from(queues, keyRanges.readerPool),
  );
}

/** Locks each idle group that the transaction sends to, for a reader that waits in this process or for a new reader. */
export async function prepareHandoffs(
  runtime: BrokerRuntime,
  unitOfWork: UnitOfWork,
  snapshot: Snapshot,
  participants: CommitParticipant[],
): Promise<void> {
  const startedQueues = new Set<string>();
  for (const inlined of unitOfWork.inlinedSegments) {
    const { name, segment } = inlined;
    const max = findWaiter(runtime, name, segment.id)?.max ?? findDirectStartActivation(runtime, name.queue)?.max;
    const range =
      max === undefined
        ? undefined
        : await evaluateWithReads(runtime, snapshot, () => findHandoffRange(unitOfWork, inlined, max));
    if (!range) continue;
    const handoff =
      handOffToWaiter(runtime, unitOfWork, inlined, range) ??
      (await handOffToNewReader(runtime, unitOfWork, snapshot, inlined, range, startedQueues));
    if (handoff) participants.push(handoff);
  }
}

function handOffToWaiter(
  runtime: BrokerRuntime,
  unitOfWork: UnitOfWork,
  inlined: InlinedSegment,
  range: DeliverableRange,
): CommitParticipant | undefined {
  const waiter = findWaiter(runtime, inlined.name, inlined.segment.id);
  if (!waiter || waiter.max < range.entries.length) return undefined;
  const batch = lockForHandoff(unitOfWork, inlined, range, waiter);
  const resolveWait = waiter.reserve();
  return {
    async onCommit(written) {
      const delivery = new Snapshot();
      for (const { id } of [refs.group(inlined.name), refs.groupState(inlined.name), refs.endpoint(range.endpoint)]) {
        const item = written.items.get(id);
        if (item) delivery.items.set(id, item);
      }
      delivery.ranges.set(getSegmentKeyRange(range.endpoint, range.endpoint.cursor + 1, 0).id, []);
      runtime.caches.deliveries.add(batch.lock, delivery);
      resolveWait(batch);
    },
    onAbort: async () => resolveWait(undefined),
  };
}

/** The slot is claimed before the write, so that a burst of sends starts no more than `maxReaders` readers. */
async function handOffToNewReader(
  runtime: BrokerRuntime,
  unitOfWork: UnitOfWork,
  snapshot: Snapshot,
  inlined: InlinedSegment,
  range: DeliverableRange,
  startedQueues: Set<string>,
): Promise<CommitParticipant | undefined> {
  const { queue } = inlined.name;
  const activation = findDirectStartActivation(runtime, queue);
  // A transaction starts at most one reader per queue. The stream starts more if messages keep waiting.
  if (!activation || activation.max < range.entries.length || startedQueues.has(queue)) return undefined;
  startedQueues.add(queue);
  const pool = await evaluateWithReads(runtime, snapshot, () => getReaderPoolState(unitOfWork, queue));
  const freeSlots = pool.monitor.backoff ? [] : selectSlotsToFill(pool, activation, Infinity, unitOfWork.now);
  const slot = freeSlots[Math.floor(runtime.ports.random() * freeSlots.length)];
  if (slot === undefined) {
    if (pool.occupiedSlots.size >= MANY_SLOTS_COUNT)
      runtime.caches.saturatedUntil.set(queue, unitOfWork.now + SATURATED_CACHE_MS);
    // After throttling, this send may be the first invocation to run, so it retries the starts that were lost.
    const retryStarts = (): Promise<void> =>
      runBestEffort(runtime, 'start', () => retryLateStarts(runtime, queue, pool.occupiedSlots));
    return { onCommit: retryStarts, onAbort: async () => {} };
  }
  const lockMs = toMs(activation.timeout) + timing.pushLockMarginMs + READER_START_MS;
  const lockId = runtime.newId();
  const handoff = { lock: formatLockToken({ ...inlined.name, id: lockId }), lockMs };
  const slotSnapshot = new Snapshot();
  const { id } = refs.slot(queue, slot);
  slotSnapshot.items.set(id, unitOfWork.tracked.get(id)?.before ?? null);
  const claim = executeTransaction(runtime, (claimUnitOfWork) => claimSlot(claimUnitOfWork, queue, slot, handoff), {
    snapshot: slotSnapshot,
    noRetry: true,
  });
  const slotClaim = (await claim.catch(() => undefined))?.result;
  if (!slotClaim) return undefined;

  const batch = lockForHandoff(unitOfWork, inlined, range, { id: lockId, lockMs, forNewReader: true });
  // A start takes longer than the write, so the two run concurrently. The reader calls `confirmHandoffLock`.
  const failure = runtime.ports.invoker
    .startReader({ ...slotClaim, groups: [], batch, claim: slotSnapshot.items.get(id) ?? undefined })
    .then(
      () => undefined,
      (error: unknown) => ({ error }),
    );
  const waitForStart = (): Promise<void> =>
    runBestEffort(runtime, 'start', async () => {
      const failed = await failure;
      if (failed) await recordFailedStart(runtime, slotClaim, failed.error);
    });
  return { onCommit: waitForStart, onAbort: waitForStart };
}
