import { getEndpointOnQueue } from '../../core/conversations/endpoint.ts';
import { removeReservation, reserveReply } from '../../core/conversations/reservations.ts';
import { formatReplyCopyName } from '../../core/messages/copies.ts';
import { markReadyIfPending } from '../../core/messages/maintenance.ts';
import { findNextMessage } from '../../core/messages/next-message.ts';
import { takeEntry, toReplySelector } from '../../core/messages/take.ts';
import type { Endpoint } from '../../core/records/endpoint-types.ts';
import { formatGroupPartition, refs } from '../../core/records/keys.ts';
import { timing } from '../../core/timing.ts';
import type { UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import { toMs } from '../../protocol/duration.ts';
import type { PeekNextRequest, TakeRequest, UnreserveRequest } from '../../protocol/requests.ts';
import type { PeekNextResponse, TakeResponse } from '../../protocol/responses.ts';
import { MAX_POLL_INTERVAL_MS, MIN_POLL_INTERVAL_MS } from '../../util/polling.ts';
import { combineSignals } from '../../util/signals.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import type { Watch } from '../runtime/watchers.ts';

/** A reservation outlasts the poll by this much, for the caller's take or its next poll. */
const RESERVATION_MARGIN_MS = timing.reservationMs / 4;

/** Polls until there is a message or `wait` has passed. It writes only to reserve a reply that is not yet reserved. */
export async function peekNextMessage(
  runtime: BrokerRuntime,
  queue: string,
  request: PeekNextRequest,
  signal?: AbortSignal,
): Promise<PeekNextResponse> {
  const waitMs = toMs(request.wait ?? 0);
  const startedAt = runtime.ports.now();
  const progress = { through: 0 };
  // Time slept is counted too, since tests may have stopped the clock.
  for (let sleptMs = 0, pollMs = MIN_POLL_INTERVAL_MS, isFirst = true; ; isFirst = false) {
    const { paused = false } = await runtime.catalog.getSettings(queue);
    let watch: Watch | undefined;
    const transaction = (unitOfWork: UnitOfWork): PeekNextResponse => {
      const endpoint = getEndpointOnQueue(unitOfWork, queue, request);
      // Subscribe before the segments are read, so that no write between the read and the wait is missed.
      watch ??= runtime.watchers.watch(formatGroupPartition(endpoint));
      const response = findNextMessage(unitOfWork, endpoint, request, { paused, progress });
      if (isFirst && waitMs > 0 && response.request === 'open' && !signal?.aborted) {
        renewReservation(unitOfWork, endpoint, request, waitMs);
      }
      return response.message && endpoint.takeEpoch ? { ...response, epoch: endpoint.takeEpoch } : response;
    };
    try {
      const response = await runTransaction(runtime, transaction, { bypassCache: true });
      const remainingMs = waitMs - Math.max(runtime.ports.now() - startedAt, sleptMs);
      if (response.message || response.request === 'ended' || remainingMs <= 0 || signal?.aborted || !watch)
        return response;
      const delayMs = Math.min(remainingMs, pollMs);
      await runtime.ports.sleep(delayMs, combineSignals(watch.signal, signal));
      if (signal?.aborted) return response;
      // A notification counts as 1 ms, so that a busy group cannot prolong the wait indefinitely on a stopped clock.
      sleptMs += watch.signal.aborted ? 1 : delayMs;
      pollMs = Math.min(pollMs * 2, MAX_POLL_INTERVAL_MS);
    } finally {
      watch?.[Symbol.dispose]();
    }
  }
}

function renewReservation(unitOfWork: UnitOfWork, endpoint: Endpoint, request: PeekNextRequest, waitMs: number): void {
  const selector = toReplySelector(request);
  if (!selector) return;
  const { until = 0 } = endpoint.reservations?.find(({ sequence }) => sequence === selector.sequence) ?? {};
  if (until >= unitOfWork.now + waitMs + RESERVATION_MARGIN_MS) return;
  // A reservation implies that the reply has not been taken.
  if (until === 0) unitOfWork.addConditionCheck(refs.taken(endpoint, formatReplyCopyName(selector.sequence)));
  reserveReply(unitOfWork, endpoint, selector);
}

export function takeMessage(
  runtime: BrokerRuntime,
  queue: string,
  request: TakeRequest,
  signal?: AbortSignal,
): Promise<TakeResponse> {
  const transaction = (unitOfWork: UnitOfWork): TakeResponse =>
    takeEntry(unitOfWork, getEndpointOnQueue(unitOfWork, queue, request), request);
  return withConversationMutex(runtime, request, () =>
    runTransaction(runtime, transaction, { exactlyOnce: true, alwaysWrite: true, bypassCache: true, signal }),
  );
}

export function unreserveReply(runtime: BrokerRuntime, queue: string, request: UnreserveRequest): Promise<void> {
  const transaction = (unitOfWork: UnitOfWork): void => {
    const endpoint = getEndpointOnQueue(unitOfWork, queue, request);
    if (removeReservation(unitOfWork, endpoint, request.replyTo)) markReadyIfPending(unitOfWork, endpoint);
  };
  return withConversationMutex(runtime, request, () => runTransaction(runtime, transaction, { bypassCache: true }));
}

/** These calls write the endpoint, as sends do, so within one process they are serialized to avoid conflicts. */
function withConversationMutex<T>(
  runtime: BrokerRuntime,
  { service, conversation }: Pick<TakeRequest, 'service' | 'conversation'>,
  task: () => Promise<T>,
): Promise<T> {
  return runtime.mutex.runExclusive(`${service}/${conversation}`, task);
}
