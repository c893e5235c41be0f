import pMap from 'p-map';
import {
  claimSlot,
  freeSlot,
  isStartLate,
  recordActivationFailure,
  renewLateStart,
  type SlotClaim,
} from '../../core/activation/slots.ts';
import { parseLockToken, releaseUndeliveredLock } from '../../core/groups/lock.ts';
import type { Slot } from '../../core/records/activation-types.ts';
import { refs } from '../../core/records/keys.ts';
import type { ReaderStart } from '../../ports/invoker.ts';
import { getErrorMessage, isTransient } from '../../protocol/errors.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';

export const START_CONCURRENCY = 16;

export async function startReader(
  runtime: BrokerRuntime,
  queue: string,
  slot: number,
  groups: string[],
): Promise<void> {
  const slotClaim = await runTransaction(runtime, (unitOfWork) => claimSlot(unitOfWork, queue, slot));
  if (slotClaim) await invokeReader(runtime, { ...slotClaim, groups });
}

/** Retries the reader starts that were throttled or lost. */
export async function retryLateStarts(runtime: BrokerRuntime, queue: string, slots: Map<number, Slot>): Promise<void> {
  const retryStart = async (index: number): Promise<void> => {
    const slot = await runTransaction(runtime, (unitOfWork) => renewLateStart(unitOfWork, queue, index));
    if (!slot) return;
    const { token, handoffLock: handedLock } = slot;
    const groups = handedLock === undefined ? [] : [parseLockToken(queue, handedLock).group];
    await invokeReader(runtime, { queue, slot: index, token, groups, handedLock });
  };
  const lateIndexes = Array.from(slots).flatMap(([index, slot]) =>
    isStartLate(slot, runtime.ports.now()) ? [index] : [],
  );
  await pMap(lateIndexes, retryStart, { concurrency: START_CONCURRENCY });
}

function invokeReader(runtime: BrokerRuntime, start: ReaderStart): Promise<void> {
  return runtime.ports.invoker.startReader(start).catch((error: unknown) => recordFailedStart(runtime, start, error));
}

/** Frees the slot and its handoff lock, unless the reader has started despite `error`. */
export function recordFailedStart(runtime: BrokerRuntime, slotClaim: SlotClaim, error: unknown): Promise<void> {
  const { queue } = slotClaim;
  return runTransaction(runtime, (unitOfWork) => {
    const slot = unitOfWork.get(refs.slot(queue, slotClaim.slot));
    if (slot?.token !== slotClaim.token) return;
    freeSlot(unitOfWork, slotClaim);
    recordActivationFailure(unitOfWork, queue, `A reader could not be started: ${getErrorMessage(error)}`, {
      isTransient: isTransient(error),
    });
    if (slot.handoffLock !== undefined) releaseUndeliveredLock(unitOfWork, parseLockToken(queue, slot.handoffLock));
  });
}
