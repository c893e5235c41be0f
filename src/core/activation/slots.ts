import type { Activation, Schedule } from '../../protocol/activation.ts';
import { toMs } from '../../protocol/duration.ts';
import type { IdleTargetCode, Monitor, Slot } from '../records/activation-types.ts';
import { decodeSortableNumber, keyRanges, refs } from '../records/keys.ts';
import { getBackoffMs } from '../timing.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';

/** How long a claimed slot waits for its reader to start. */
const START_TIMEOUT_MS = 30_000;
/** Lambda retries a throttled start at doubling intervals, so one that is this late is invoked again. */
const LATE_START_MS = 2500;
const READER_LIMIT_DOUBLING_MS = 3000;
/** The constant backoff after a transient failure. */
const TRANSIENT_RETRY_MS = 1000;
const TRANSIENT_BACKOFF_EXPIRY_MS = 4000;

export interface SlotClaim {
  queue: string;
  slot: number;
  token: string;
}

export interface ReaderPoolState {
  monitor: Monitor;
  /** Slots in use, by number. */
  occupiedSlots: Map<number, Slot>;
}

export function getReaderPoolState(unitOfWork: UnitOfWork, queue: string): ReaderPoolState {
  const pool: ReaderPoolState = { monitor: {}, occupiedSlots: new Map() };
  for (const { ref, record } of unitOfWork.getRange(keyRanges.readerPool(queue))) {
    if (!('token' in record)) pool.monitor = record;
    else if (record.until > unitOfWork.now) pool.occupiedSlots.set(decodeSortableNumber(ref.key.sort), record);
  }
  return pool;
}

/** The free slots in which to start readers: one for each waiting group beyond the readers that are starting. */
export function selectSlotsToFill(
  { monitor, occupiedSlots }: ReaderPoolState,
  { maxReaders }: Pick<Activation, 'maxReaders'>,
  waitingGroupCount: number,
  now: number,
): number[] {
  if ((monitor.backoff?.retryAt ?? 0) > now) return [];
  const startingCount = Array.from(occupiedSlots.values()).filter((slot) => !slot.running).length;
  // A target that failed recently is retried with one reader.
  const readerLimit = hasRecentFailure(monitor, now)
    ? Math.min(maxReaders, 1)
    : Math.min(maxReaders, getReaderLimit(monitor, now));
  const startCount = Math.min(waitingGroupCount - startingCount, readerLimit - occupiedSlots.size);
  const freeSlots = Array.from({ length: maxReaders }, (_, slot) => slot).filter((slot) => !occupiedSlots.has(slot));
  return freeSlots.slice(0, Math.max(startCount, 0));
}

/**
 * Only a reader that starts after a backoff clears it. Running readers may be making progress, so a transient backoff
 * also expires.
 */
function hasRecentFailure({ backoff }: Monitor, now: number): boolean {
  return backoff !== undefined && (!backoff.transient || now < backoff.retryAt + TRANSIENT_BACKOFF_EXPIRY_MS);
}

function getReaderLimit({ readerLimit }: Monitor, now: number): number {
  if (!readerLimit) return Infinity;
  return Math.floor(readerLimit.count * 2 ** (Math.max(now - readerLimit.setAt, 0) / READER_LIMIT_DOUBLING_MS));
}

/** With `handoff`, the claim lasts as long as that lock, so that a retried start can release the lock. */
export function claimSlot(
  unitOfWork: UnitOfWork,
  queue: string,
  slot: number,
  handoff?: { lock: string; lockMs: number },
): SlotClaim | undefined {
  const ref = refs.slot(queue, slot);
  if ((unitOfWork.get(ref)?.until ?? 0) > unitOfWork.now) return undefined;
  const token = unitOfWork.environment.newId();
  const until = unitOfWork.now + Math.max(START_TIMEOUT_MS, handoff?.lockMs ?? 0);
  unitOfWork.put(ref, { token, until, invokedAt: unitOfWork.now, handoffLock: handoff?.lock });
  return { queue, slot, token };
}

export const isStartLate = ({ invokedAt = Infinity }: Slot, now: number): boolean => invokedAt + LATE_START_MS <= now;

/** Returns the slot if its reader is to be invoked again. The token stays, so only one invocation takes the slot. */
export function renewLateStart(unitOfWork: UnitOfWork, queue: string, index: number): Slot | undefined {
  const ref = refs.slot(queue, index);
  const slot = unitOfWork.get(ref);
  if (!slot || !isStartLate(slot, unitOfWork.now)) return undefined;
  unitOfWork.put(ref, {
    ...slot,
    until: Math.max(slot.until, unitOfWork.now + START_TIMEOUT_MS),
    invokedAt: unitOfWork.now,
  });
  return slot;
}

/** Extends the slot's lease to `until` under `token`. A new token makes a duplicate invocation fail here. */
export function holdSlot(unitOfWork: UnitOfWork, claim: SlotClaim, token: string, until: number): boolean {
  const ref = refs.slot(claim.queue, claim.slot);
  const slot = unitOfWork.get(ref);
  if (slot?.token !== claim.token && slot?.token !== token) return false;
  unitOfWork.put(ref, { token, until, running: true });
  return true;
}

export function freeSlot(unitOfWork: UnitOfWork, { queue, slot, token }: SlotClaim): void {
  if (unitOfWork.get(refs.slot(queue, slot))?.token === token) unitOfWork.put(refs.slot(queue, slot), undefined);
}

/** Applies `update` to the queue's monitor, and writes the monitor only if it changed. */
export function updateMonitor<T>(unitOfWork: UnitOfWork, queue: string, update: (monitor: Monitor) => T): T {
  const monitor = unitOfWork.get(refs.monitor(queue)) ?? {};
  const before = JSON.stringify(monitor);
  const result = update(monitor);
  if (JSON.stringify(monitor) !== before) unitOfWork.put(refs.monitor(queue), monitor);
  return result;
}

/** The `Backoff.error` for each `Backoff.code`. */
export const IDLE_TARGET_ERRORS: Record<IdleTargetCode, string> = {
  batchReleased: 'The target released its whole batch, with neither error nor retryAfter.',
  returnedWithoutReceive: 'The target returned without receiving anything.',
  failedWithoutReceive: 'The target failed without receiving anything.',
};

/** Starts a backoff. The failures during one backoff have the same cause, so they count as one. */
export function recordActivationFailure(
  unitOfWork: UnitOfWork,
  queue: string,
  error: string,
  { isTransient = false, code }: { isTransient?: boolean; code?: IdleTargetCode } = {},
): void {
  const transient = isTransient || undefined;
  updateMonitor(unitOfWork, queue, (monitor) => {
    const previous = monitor.backoff?.transient === transient ? monitor.backoff : undefined;
    if (previous && previous.retryAt > unitOfWork.now) return;
    const count = (previous?.count ?? 0) + 1;
    const retryAt = unitOfWork.now + (transient ? TRANSIENT_RETRY_MS : getBackoffMs(count));
    monitor.backoff = { count, error: error.slice(0, 1000).toWellFormed(), retryAt, transient, code };
    unitOfWork.postCommit.events.push({ event: 'activation_failed', queue, error });
  });
}

export function getWindowEnd(schedule: Schedule, opensAt: number): number {
  return schedule.for === undefined ? Infinity : opensAt + toMs(schedule.for);
}
