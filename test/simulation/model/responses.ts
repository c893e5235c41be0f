import { isDeepStrictEqual } from 'node:util';
import { type Call, type Delivery, toEndpointKey } from '../history.ts';
import { listEndCalls, mayHaveEnded, mayHaveExpired } from './endpoints.ts';
import type { IndexedHistory } from './indexed-history.ts';
import { getLockDeadlineRange, mayBeInvalidated } from './locks.ts';
import { isApplied } from './outcomes.ts';
import { assertInvariant } from './violation.ts';

/** Every rejection has a cause other than the call's own earlier attempt, and every retry gets the first response. */
export function checkResponses(indexed: IndexedHistory): void {
  for (const call of indexed.history.calls) {
    if (call.isForbidden) continue;
    const areResponsesEqual = call.responses.every((response) => isDeepStrictEqual(response, call.responses[0]));
    assertInvariant(areResponsesEqual, 'idempotency', `call ${call.id} got two different responses`);
    for (const rejection of call.rejections) {
      if (rejection.code === 'busy') continue;
      const isRetryAfterSuccess = call.responses.length > 0 && call.endedAt < rejection.startedAt;
      assertInvariant(
        !isRetryAfterSuccess,
        'idempotency',
        `call ${call.id} succeeded, and its retry got ${rejection.code}`,
      );
      const invariant = isApplied(call) ? 'idempotency' : 'rejections';
      assertInvariant(
        hasRejectionCause(indexed, call, rejection),
        invariant,
        `call ${call.id} got ${rejection.code} without a cause`,
      );
    }
  }
}

function hasRejectionCause(
  indexed: IndexedHistory,
  call: Call,
  { code, startedAt, endedAt }: Call['rejections'][number],
): boolean {
  const endpoints = call.actions
    .flatMap((action) => Object.values(action))
    .map(({ conversation }) => indexed.endpoints.get(toEndpointKey({ service: call.service, conversation })));
  const knownEndpoints = endpoints.filter((endpoint) => endpoint !== undefined);
  // An action may be rejected because of an earlier action in the same call.
  const isEndedByThisCall = (endpoint) => listEndCalls(endpoint).includes(call) && call.actions.length > 1;

  switch (code) {
    case 'unknown_conversation':
      return (
        endpoints.some(
          (endpoint) =>
            !endpoint ||
            (endpoint.beginCall !== call && !(isApplied(endpoint.beginCall) && endpoint.beginCall.endedAt < startedAt)),
        ) || call.actions.length === 0
      );
    case 'conversation_ended':
      return (
        knownEndpoints.some(
          (endpoint) => mayHaveEnded(indexed, endpoint, endedAt, call) || isEndedByThisCall(endpoint),
        ) || call.conversation !== undefined
      );
    case 'peer_ended':
      return (
        call.kind === 'transact' &&
        knownEndpoints.some(
          ({ opposite }) => mayHaveEnded(indexed, opposite, endedAt, call) || isEndedByThisCall(opposite),
        )
      );
    case 'lifetime_expired':
      return knownEndpoints.some((endpoint) => mayHaveExpired(indexed, endpoint, endedAt));
    case 'lock_lost':
      return mayHaveLostLock(indexed, call.delivery as Delivery, endedAt);
    case 'group_locked':
      return call.kind === 'putState';
    case 'not_blocked':
      return call.conversation !== undefined;
    default:
      return false;
  }
}

function mayHaveLostLock(indexed: IndexedHistory, delivery: Delivery, time: number): boolean {
  return (
    time + indexed.plan.skewMs + 1 >= getLockDeadlineRange(indexed, delivery).earliest ||
    mayBeInvalidated(indexed, delivery, time)
  );
}
