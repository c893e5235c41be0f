import { freeSlot } from '../../core/activation/slots.ts';
import { Snapshot } from '../../core/transaction/unit-of-work.ts';
import type { ReaderStart } from '../../ports/invoker.ts';
import { isTransmissionQueue, toPeerName } from '../../protocol/transmission-queue.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { findEnabledSettings, withRecheckOnOutage } from './activation.ts';
import { confirmHandoffLock, releaseHandoffLock } from './handoff-lock.ts';
import type { QueueDispatchers, Reader } from './queue-dispatcher.ts';
import { createSlotLease } from './slot-lease.ts';

/** Runs the reader that `start` describes, with the dispatcher of its queue. */
export function runReader(
  runtime: BrokerRuntime,
  dispatchers: QueueDispatchers,
  start: ReaderStart,
  deadline: number,
  signal?: AbortSignal,
): Promise<void> {
  const { queue, slot, token, groups } = start;
  const reader = { runtime, queue, lease: createSlotLease(runtime, { queue, slot, token }), groups, deadline, signal };
  // The name of a transmission queue determines its dispatcher. For any other queue, the activation does.
  if (isTransmissionQueue(queue)) return dispatchers.peer.dispatch(reader, toPeerName(queue));
  return withRecheckOnOutage(runtime, queue, () => dispatchByActivation(dispatchers, reader, start));
}

async function dispatchByActivation(
  dispatchers: QueueDispatchers,
  reader: Reader,
  { batch, claim, handedLock }: ReaderStart,
): Promise<void> {
  const { runtime, queue, lease } = reader;
  // Concurrent, since all three delay the delivery of a handoff's batch.
  const [settings, holdsSlot, holdsLock] = await Promise.all([
    findEnabledSettings(runtime, queue, true),
    !batch || lease.extendUntil(Date.parse(batch.lockedUntil), Snapshot.fromCachedItems(claim ? [claim] : [])),
    batch && confirmHandoffLock(runtime, batch),
  ]);
  if (!holdsSlot) return;
  const handoffBatch = holdsLock ? batch : undefined;
  const handoffLock = handoffBatch?.lock ?? handedLock;
  const activation = settings?.activation;
  if (activation) return dispatchers[activation.mode].dispatch({ ...reader, handoffBatch, handoffLock }, activation);

  // The queue has been paused or deactivated since this reader was started.
  if (!batch && !(await lease.extendUntil(runtime.ports.now()))) return;
  await releaseHandoffLock(runtime, queue, handoffLock);
  await runTransaction(runtime, (unitOfWork) => freeSlot(unitOfWork, lease.slotClaim));
}
