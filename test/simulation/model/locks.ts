import { type Call, type Delivery, toEndpointKey } from '../history.ts';
import { getEarliestDueTime, mayBeEndedAsPoison, mayHaveEnded, mayHaveFailures } from './endpoints.ts';
import { describeMessage, type IndexedHistory } from './indexed-history.ts';
import { isApplied, mayHaveApplied } from './outcomes.ts';
import { assertInvariant } from './violation.ts';

/** The earliest and latest deadline that a lock may have had, on any process's clock. A renewal can also shorten it. */
export function getLockDeadlineRange(
  indexed: IndexedHistory,
  { lockedUntil, calls }: Delivery,
): { earliest: number; latest: number } {
  const renewals = calls.filter((call) => call.kind === 'renew' && mayHaveApplied(call));
  const confirmedDeadlines = renewals.map(
    ({ responses: [response] }) => response && Date.parse((response as { lockedUntil?: string }).lockedUntil as string),
  );
  // A rejected renewal may have applied: its response was lost, and its deadline passed before the retry.
  const rejectedDeadlines = calls
    .filter((call) => call.kind === 'renew' && !mayHaveApplied(call))
    .map((call) => getEarliestDueTime(indexed, call, call.lockFor));
  return {
    earliest: Math.min(
      Date.parse(lockedUntil),
      ...rejectedDeadlines,
      ...renewals.map(({ startedAt }, index) => confirmedDeadlines[index] ?? startedAt),
    ),
    latest: Math.max(Date.parse(lockedUntil), ...confirmedDeadlines.map((deadline) => deadline ?? Infinity)),
  };
}

/**
 * Whether another call may have invalidated the lock before `time`: an end, move, timer, skip or commit in one of the
 * batch's conversations.
 */
export function mayBeInvalidated(indexed: IndexedHistory, delivery: Delivery, time: number): boolean {
  const isConcurrent = (call: Call) =>
    call.delivery !== delivery && mayHaveApplied(call) && call.startedAt < time && call.endedAt > delivery.startedAt;
  return delivery.messages.some((message) => {
    const endpoint = indexed.getEndpoint(message);
    const actions = endpoint.actions.filter(
      ({ end, move, timer }) => end || move || (timer && message.type === 'parley.Timer'),
    );
    const skips = indexed.history.calls.filter(
      ({ kind, conversation }) => kind === 'skip' && conversation === message.conversation,
    );
    const commits = indexed.observedMessages.get(message.id)?.commits ?? [];
    return (
      [...actions.map(({ call }) => call), ...skips, ...commits].some(isConcurrent) ||
      mayBeEndedAsPoison(indexed, endpoint)
    );
  });
}

export function checkLocks(indexed: IndexedHistory): void {
  const { deliveries } = indexed.history;
  const { skewMs } = indexed.plan;
  for (const delivery of deliveries) {
    const { group, queue, messages, request, calls } = delivery;
    const matchesRequest =
      messages.length > 0 &&
      messages.length <= (request.max ?? Infinity) &&
      group === (request.group ?? group) &&
      messages.every(({ conversation }) => conversation === (request.conversation ?? conversation));
    assertInvariant(
      matchesRequest,
      'groups',
      `a receive of ${JSON.stringify(request)} returned a batch that does not match it`,
    );

    const { earliest, latest } = getLockDeadlineRange(indexed, delivery);
    const laterDeliveries = deliveries.filter(
      (other) => other.queue === queue && other.group === group && other.startedAt > delivery.endedAt,
    );
    const relockedAt = Math.min(...laterDeliveries.map(({ endedAt }) => endedAt));
    for (const call of calls.filter(isApplied)) {
      assertInvariant(
        call.startedAt < relockedAt,
        'mutual exclusion',
        `call ${call.id} applied after another reader had locked ${group}`,
      );
      assertInvariant(
        call.startedAt - skewMs - 1 <= latest,
        'mutual exclusion',
        `call ${call.id} applied after its lock had expired`,
      );
      for (const { actions } of call.kind === 'commit' && call.count
        ? messages.slice(0, call.count).map(indexed.getEndpoint)
        : []) {
        const endAction = actions.find(
          ({ call: other, end }) =>
            end && isApplied(other) && other.startedAt > delivery.endedAt && other.endedAt < call.startedAt,
        );
        assertInvariant(
          !endAction,
          'mutual exclusion',
          `call ${call.id} applied after call ${endAction?.call.id} had ended its conversation`,
        );
      }
    }

    const releasedAt = Math.min(
      ...calls.filter((call) => call.kind !== 'renew' && mayHaveApplied(call)).map(({ startedAt }) => startedAt),
    );
    // The dispatcher rolls back for a push target, and the history does not record that.
    const isPushed = indexed.plan.queues[queue].reader === 'push';
    const wasUnlocked =
      isPushed ||
      relockedAt > Math.min(releasedAt, earliest + skewMs) ||
      mayBeInvalidated(indexed, delivery, relockedAt);
    assertInvariant(
      wasUnlocked,
      'mutual exclusion',
      `${queue} ${group} was delivered to a second reader while the first held it`,
    );
  }
}

/** Each failure increments `attempt` and delays its conversation. Nothing else increments `attempt`. */
export function checkFailures(indexed: IndexedHistory): void {
  for (const observed of indexed.observedMessages.values()) {
    const { id, conversation } = observed.message;
    // An end, a retry or a skip resets the endpoint's failure count.
    const mayBeReset =
      mayHaveEnded(indexed, observed.endpoint, observed.deliveries.at(-1)?.endedAt ?? 0) ||
      indexed.history.calls.some((call) => call.conversation === conversation && mayHaveApplied(call));
    const failureCalls = observed.deliveries
      .flatMap(({ calls }) => calls)
      .filter(
        (call) =>
          isApplied(call) && (call.error || call.retryAfter) && call.delivery?.messages[call.count ?? 0].id === id,
      );

    for (const delivery of observed.deliveries) {
      const earlierFailures = failureCalls.filter(
        (call) =>
          call.endedAt < delivery.startedAt && !mayBeInvalidated(indexed, call.delivery as Delivery, call.endedAt),
      );
      const isEarly = earlierFailures.some(
        (call) => delivery.endedAt < getEarliestDueTime(indexed, call, call.retryAfter ?? 0.5),
      );
      assertInvariant(
        mayBeReset || !isEarly,
        'poison isolation',
        `${describeMessage(observed)} was redelivered before its backoff ended`,
      );
      if (delivery.messages[0].id !== id) continue;
      const minAttempt = mayBeReset ? 1 : 1 + earlierFailures.filter(({ error }) => error).length;
      const maxAttempt = indexed.plan.isLossless
        ? observed.deliveries.filter(({ startedAt }) => startedAt < delivery.endedAt).length
        : Infinity;
      const isAttemptInRange = delivery.attempt >= minAttempt && delivery.attempt <= maxAttempt;
      assertInvariant(
        isAttemptInRange,
        'poison isolation',
        `${describeMessage(observed)} was delivered as attempt ${delivery.attempt}, not ${minAttempt} to ${maxAttempt}`,
      );
    }
  }
}

/** Within a group, no message is delivered before a waiting message of higher priority. */
export function checkPriorities(indexed: IndexedHistory): void {
  const getPriority = (message) => indexed.getEndpoint(message).beginRequest.priority ?? 5;
  for (const { observed, action } of indexed.sent.values()) {
    const firstDelivery = observed?.deliveries[0];
    if (
      !observed ||
      !firstDelivery ||
      mayHaveFailures(indexed, observed.endpoint) ||
      observed.endpoint.actions.some(({ move }) => move)
    )
      continue;
    // An expired message can briefly delay the messages after it.
    if ([...observed.endpoint.observedMessages.values()].some(({ deadLetter }) => deadLetter)) continue;
    for (const { queue, group, request, startedAt, endedAt, messages } of indexed.history.deliveries) {
      if (
        queue !== firstDelivery.queue ||
        group !== firstDelivery.group ||
        request.conversation ||
        startedAt < action.call.endedAt ||
        endedAt > firstDelivery.startedAt
      )
        continue;
      const respectsPriority = getPriority(messages[0]) >= getPriority(observed.message);
      assertInvariant(
        respectsPriority,
        'priority',
        `${toEndpointKey(messages[0])} was delivered before ${describeMessage(observed)}`,
      );
    }
  }
}
