import { refs } from '../records/keys.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { freeSlot, getReaderPoolState, recordActivationFailure, type SlotClaim, updateMonitor } from './slots.ts';

// A dispatcher occupies a Lambda execution while it waits for a throttled target, and the target may need that
// execution. So all dispatchers exit except one per broker, the standby. The standby keeps retrying, because Lambda's
// own retries of a throttled invocation can take minutes, and restarts every queue when it succeeds.

/** The standby holds the only slot of this queue. No catalog can declare the name. */
const STANDBY_QUEUE = '_standby';
const STANDBY_LEASE_MS = 10_000;

/** For a reader whose target stays throttled. Returns true if it is the standby, and otherwise frees its slot. */
export function recordThrottle(unitOfWork: UnitOfWork, claim: SlotClaim, error: string): boolean {
  const { queue } = claim;
  const { occupiedSlots } = getReaderPoolState(unitOfWork, queue);
  const otherReaderCount = Array.from(occupiedSlots).filter(
    ([index, { running }]) => running && index !== claim.slot,
  ).length;
  if (otherReaderCount === 0) recordActivationFailure(unitOfWork, queue, error, { isTransient: true });
  if (acquireStandby(unitOfWork, claim.token)) return true;
  freeSlot(unitOfWork, claim);
  updateMonitor(unitOfWork, queue, (monitor) => {
    monitor.readerLimit = { count: Math.max(otherReaderCount, 1), setAt: unitOfWork.now };
  });
  return false;
}

function acquireStandby(unitOfWork: UnitOfWork, token: string): boolean {
  const ref = refs.slot(STANDBY_QUEUE, 0);
  const lease = unitOfWork.get(ref);
  if (lease && lease.token !== token && lease.until > unitOfWork.now) return false;
  unitOfWork.put(ref, { token, until: unitOfWork.now + STANDBY_LEASE_MS, running: true });
  return true;
}

export function releaseStandby(unitOfWork: UnitOfWork, token: string): void {
  freeSlot(unitOfWork, { queue: STANDBY_QUEUE, slot: 0, token });
}

export function clearTransientBackoff(unitOfWork: UnitOfWork, queue: string): void {
  updateMonitor(unitOfWork, queue, (monitor) => {
    if (monitor.backoff?.transient) monitor.backoff = undefined;
  });
}
