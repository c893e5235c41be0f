import { type BatchHandler, drainQueue } from '../../consumer/drain.ts';
import { exemptLock, parseLockToken } from '../../core/groups/lock.ts';
import { getBackoffMs, timing } from '../../core/timing.ts';
import { getQueue } from '../../core/transaction/catalog-lookup.ts';
import type { Activation } from '../../protocol/activation.ts';
import type { BrokerApi } from '../../protocol/broker-api.ts';
import { toMs } from '../../protocol/duration.ts';
import type { Batch } from '../../protocol/responses.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import { runBestEffort } from '../runtime/runtime.ts';
import { parseDecision, pushBatch } from './push-event.ts';
import type { QueueDispatcher } from './queue-dispatcher.ts';
import { type ReaderSession, recordIdleTarget, recordProgress, runReaderSession } from './reader-session.ts';

/** Receives batches, invokes the target with each, and commits its responses. */
export function createPushDispatcher(api: BrokerApi): QueueDispatcher<Activation> {
  return {
    dispatch: (reader, activation) =>
      runReaderSession(reader, activation, {
        acceptsHandoff: true,
        deliver: (session, firstBatch) => deliverByPush(session, api, firstBatch),
      }),
  };
}

async function deliverByPush(session: ReaderSession, api: BrokerApi, firstBatch: Batch | undefined): Promise<void> {
  const {
    runtime,
    slotClaim: { queue },
    activation,
    groups,
    shouldContinue,
    signal,
  } = session;
  const timeoutMs = toMs(activation.timeout);
  // Read here, since an error inside `handleBatch` would count as a failed attempt of the message.
  const { maxAttempts } = getQueue(await runtime.catalog.getCatalog(), queue);
  let batchCount = 0;
  const handleBatch: BatchHandler = async (batch) => {
    batchCount++;
    const outcome = await pushBatch(batch, (event) =>
      session.throttleHandler.invokeTarget(
        (remainingMs) => runtime.ports.invoker.invokeTarget(activation.target, event, remainingMs),
        timeoutMs,
      ),
    );
    if ('interrupted' in outcome) {
      // The target may still be running, so the group stays locked until the target's timeout has passed.
      await runBestEffort(runtime, 'lock', () =>
        runTransaction(runtime, (unitOfWork) => exemptLock(unitOfWork, parseLockToken(queue, batch.lock))),
      );
      return undefined;
    }
    if ('throttled' in outcome) {
      session.groups = [batch.group];
      return { decision: { count: 0 } };
    }
    if ('unreachable' in outcome) {
      session.failure = { error: `The target could not be invoked: ${outcome.unreachable}` };
      return { decision: { count: 0 } };
    }
    let succeeded = false;
    try {
      if ('crashed' in outcome) return { crashed: outcome.crashed };
      const decision = parseDecision(outcome.response);
      succeeded = decision.error === undefined;
      if (decision.count === 0 && succeeded && decision.retryAfter === undefined) {
        recordIdleTarget(session, 'batchReleased');
      }
      return { decision };
    } finally {
      if (session.failure === undefined && !session.hasProgressed) await recordProgress(session);
      if (!succeeded && batch.attempt < maxAttempts) {
        session.retryDeadlineAt = Math.max(
          session.retryDeadlineAt ?? 0,
          runtime.ports.now() + getBackoffMs(batch.attempt) + timing.pushLockMarginMs,
        );
      }
    }
  };
  const lockFor = (timeoutMs + timing.pushLockMarginMs) / 1000;
  const { lingerMs, startsReaders } = runtime.config;
  await drainQueue(api, queue, handleBatch, {
    max: activation.max,
    lockFor,
    firstBatch,
    // With `startsReaders`, starting a new reader is cheaper than lingering on a queue that has only occasional
    // messages.
    get wait(): number {
      return startsReaders && batchCount <= 1 ? 0 : lingerMs / 1000;
    },
    candidateGroups: groups,
    shouldContinue,
    signal,
    clock: runtime.ports,
  });
}
