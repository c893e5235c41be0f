import {
  freeSlot,
  getWindowEnd,
  IDLE_TARGET_ERRORS,
  recordActivationFailure,
  type SlotClaim,
  updateMonitor,
} from '../../core/activation/slots.ts';
import type { IdleTargetCode } from '../../core/records/activation-types.ts';
import { refs } from '../../core/records/keys.ts';
import { timing } from '../../core/timing.ts';
import type { UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import type { Activation } from '../../protocol/activation.ts';
import { toMs } from '../../protocol/duration.ts';
import { getErrorMessage, isTransient } from '../../protocol/errors.ts';
import type { Batch } from '../../protocol/responses.ts';
import { cacheFailingTypes } from '../delivery/outcomes.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { checkQueue, findEnabledSettings } from './activation.ts';
import { releaseHandoffLock } from './handoff-lock.ts';
import type { Reader } from './queue-dispatcher.ts';
import { getCurrentWindow } from './schedule.ts';
import { ThrottleHandler } from './throttling.ts';

const OUTAGE_PAUSE_MS = 1000;

/** The state of one reader that invokes an activation's target, from acquiring its slot until releasing it. */
export interface ReaderSession {
  runtime: BrokerRuntime;
  slotClaim: SlotClaim;
  activation: Activation;
  groups: string[];
  /** The end of the schedule window, in epoch ms. Infinity if there is none. */
  windowEnd: number;
  /** The latest time at which an invocation may start, in epoch ms. */
  latestStartAt: number;
  signal: AbortSignal | undefined;
  throttleHandler: ThrottleHandler;
  /** Whether another invocation may start: time remains, the activation is unchanged and the slot lease is extended. */
  shouldContinue(): Promise<boolean>;
  /** Why the target made no progress. It ends the session and starts an activation backoff. */
  failure?: { error: string; code?: IdleTargetCode };
  hasProgressed?: boolean;
  /** The time by which the last failed message will have been retried, in epoch ms. */
  retryDeadlineAt?: number;
}

export interface SessionDelivery {
  /** Whether `deliver` accepts the batch of a direct handoff. Otherwise that batch is released first. */
  acceptsHandoff: boolean;
  /** Invokes the target while `session.shouldContinue()`. It is called again after a pause for throttling. */
  deliver(session: ReaderSession, firstBatch: Batch | undefined): Promise<void>;
}

/** What the dispatchers of activation targets share: the lease, the schedule window, throttling and the backoff. */
export async function runReaderSession(
  reader: Reader,
  activation: Activation,
  delivery: SessionDelivery,
): Promise<void> {
  const { runtime, queue, lease, groups, deadline, signal, handoffBatch, handoffLock } = reader;
  const { ports, config } = runtime;
  const lockMs = toMs(activation.timeout) + timing.pushLockMarginMs;
  const leaseMs = lockMs + config.lingerMs;
  const extendLease = (): Promise<boolean> => lease.extendUntil(ports.now() + leaseMs);
  if (!(await extendLease())) return;

  const windowEnd = await readWindowEnd(runtime, queue, activation);
  const session: ReaderSession = {
    runtime,
    slotClaim: lease.slotClaim,
    activation,
    groups,
    signal,
    throttleHandler: new ThrottleHandler(runtime, lease.slotClaim, signal),
    windowEnd,
    latestStartAt: Math.min(deadline - leaseMs, windowEnd),
    shouldContinue: async () =>
      session.failure === undefined &&
      !session.throttleHandler.hasFailed &&
      ports.now() < session.latestStartAt &&
      JSON.stringify((await findEnabledSettings(runtime, queue))?.activation) === JSON.stringify(activation) &&
      extendLease(),
  };
  try {
    const isLockLongEnough = handoffBatch && Date.parse(handoffBatch.lockedUntil) - ports.now() >= lockMs;
    const firstBatch =
      isLockLongEnough && delivery.acceptsHandoff && (await session.shouldContinue()) ? handoffBatch : undefined;
    if (!firstBatch) await releaseHandoffLock(runtime, queue, handoffLock);
    if (!firstBatch && handoffBatch) session.groups = [handoffBatch.group];
    if (ports.now() >= deadline - leaseMs) {
      session.failure = { error: "The reader started with less time left than the target's timeout." };
    } else await deliverWithThrottleRetries(session, delivery, firstBatch);
  } catch (error) {
    // Storage calls have already been retried for seconds, so the next reader needs no backoff.
    if (isTransient(error)) ports.report({ event: 'activation_failed', queue, error: getErrorMessage(error) });
    else session.failure = { error: getErrorMessage(error) };
  }
  await session.throttleHandler.finish();
  await releaseSlot(session, leaseMs);
}

async function deliverWithThrottleRetries(
  session: ReaderSession,
  delivery: SessionDelivery,
  firstBatch: Batch | undefined,
): Promise<void> {
  for (let batch = firstBatch; ; batch = undefined) {
    await delivery.deliver(session, batch);
    if (!(await session.throttleHandler.waitToRetry())) return;
    session.hasProgressed = false;
  }
}

async function readWindowEnd(runtime: BrokerRuntime, queue: string, { schedule }: Activation): Promise<number> {
  if (!schedule) return Infinity;
  const monitor = await runTransaction(runtime, (unitOfWork) => unitOfWork.get(refs.monitor(queue)) ?? {});
  return getWindowEnd(schedule, getCurrentWindow(schedule, monitor, runtime.ports.now()).opensAt);
}

/** No other reader can start in the slot until it is free, so a transient error is retried for up to `leaseMs`. */
async function releaseSlot(session: ReaderSession, leaseMs: number): Promise<void> {
  const { runtime, slotClaim, activation, failure, retryDeadlineAt, signal } = session;
  const { queue } = slotClaim;
  const transaction = (unitOfWork: UnitOfWork): void => {
    freeSlot(unitOfWork, slotClaim);
    if (failure && !signal?.aborted) recordActivationFailure(unitOfWork, queue, failure.error, { code: failure.code });
    if (retryDeadlineAt === undefined || !activation.schedule) return;
    updateMonitor(unitOfWork, queue, ({ window }) => {
      if (window) window.holdUntil = Math.max(window.holdUntil ?? 0, retryDeadlineAt);
    });
  };
  const retryDeadline = runtime.ports.now() + leaseMs;
  // Time slept is counted too, since tests may have stopped the clock.
  for (let sleptMs = 0; ; sleptMs += OUTAGE_PAUSE_MS) {
    try {
      await runTransaction(runtime, transaction);
      break;
    } catch (error) {
      if (!isTransient(error) || signal?.aborted || sleptMs >= leaseMs || runtime.ports.now() >= retryDeadline)
        throw error;
      await runtime.ports.sleep(OUTAGE_PAUSE_MS, signal);
    }
  }
  if (!signal?.aborted) await checkQueue(runtime, queue);
}

/** Ends the session because the target ran but consumed nothing. */
export function recordIdleTarget(session: ReaderSession, code: IdleTargetCode): void {
  session.failure = { error: IDLE_TARGET_ERRORS[code], code };
}

/** Clears the queue's activation backoff. */
export async function recordProgress(session: ReaderSession): Promise<void> {
  session.hasProgressed = true;
  await runTransaction(session.runtime, (unitOfWork) =>
    updateMonitor(unitOfWork, session.slotClaim.queue, (monitor) => {
      monitor.backoff = undefined;
      // Saves the commit a separate read of the monitor.
      cacheFailingTypes(session.runtime, session.slotClaim.queue, monitor);
    }),
  ).catch(() => {
    session.hasProgressed = false;
  });
}
