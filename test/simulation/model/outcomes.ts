import { type Call, toEndpointKey } from '../history.ts';
import { describeMessage, type IndexedHistory } from './indexed-history.ts';
import { assertInvariant } from './violation.ts';

/** The longest time between the first and the last effect of one transaction. */
const MAX_TRANSACTION_MS = 600;

export const isApplied = ({ outcome }: Call): boolean => outcome === 'applied';
export const mayHaveApplied = ({ outcome }: Call): boolean => outcome !== 'rejected';

/**
 * Resolves the outcome of each call that got no response. One observed effect proves that the whole call applied, and
 * one missing effect proves that none of it did. Evidence of both is a violation of atomicity.
 */
export function resolveOutcomes({ history, audit, endpoints, sent, observedMessages }: IndexedHistory): void {
  function markApplied(call: Call, effect: string, observedAt = Infinity): void {
    assertInvariant(mayHaveApplied(call), 'atomicity', `call ${call.id} did not apply, yet there is ${effect}`);
    call.outcome = 'applied';
    call.endedAt = Math.min(call.endedAt, observedAt + MAX_TRANSACTION_MS);
  }
  function markRejected(call: Call, effect: string): void {
    assertInvariant(!isApplied(call), 'atomicity', `call ${call.id} applied, yet ${effect}`);
    call.outcome = 'rejected';
  }

  for (const call of history.calls) {
    if (call.isForbidden) {
      assertInvariant(!isApplied(call), 'contract', `call ${call.id} was forbidden and was accepted`);
      call.outcome = 'rejected';
      const endpointKey = toEndpointKey({
        service: call.service,
        conversation: call.actions[0].begin?.conversation as string,
      });
      if (audit.views.has(endpointKey)) markApplied(call, `conversation ${endpointKey}`);
    } else if (call.rowId && audit.userRows.has(call.rowId)) markApplied(call, "the user's row");
    else if (call.rowId) markRejected(call, "the user's row is missing");
  }

  for (const { tag, action, observed } of sent.values()) {
    if (observed) markApplied(action.call, `its message with tag ${tag}`, observed.observedAt);
    else
      assertInvariant(
        !isApplied(action.call),
        'durability',
        `tag ${tag} of call ${action.call.id} was neither delivered nor dead-lettered`,
      );
  }
  for (const { tag, action, observed } of sent.values())
    if (!observed) markRejected(action.call, `tag ${tag} never arrived`);
  for (const { key, beginCall } of endpoints.values()) {
    if (audit.views.has(key)) markApplied(beginCall, `conversation ${key}`);
    else markRejected(beginCall, `conversation ${key} is unknown`);
  }

  const writers = new Map(history.calls.map((call) => [call.state, call]));
  for (const { state, endedAt } of [
    ...history.deliveries,
    ...audit.states.map(({ state }) => ({ state, endedAt: Infinity })),
  ]) {
    if (state === 'null') continue;
    const writer = writers.get(state);
    assertInvariant(writer, 'atomicity', `no call wrote the state ${state}`);
    markApplied(writer, 'its state', endedAt);
  }

  for (const observed of observedMessages.values()) {
    const { deadLetter, message, commits } = observed;
    const isConsumed = deadLetter ? deadLetter.reason === 'unhandled' : message.sequence > 0;
    const candidates = commits.filter(mayHaveApplied);
    if (isConsumed)
      assertInvariant(
        candidates.length > 0,
        'durability',
        `${describeMessage(observed)} is gone, and no commit consumed it`,
      );
    if (isConsumed && candidates.length === 1)
      markApplied(candidates[0], `no redelivery of ${describeMessage(observed)}`);
    if (!isConsumed && deadLetter)
      for (const commit of candidates) markRejected(commit, `${describeMessage(observed)} is ${deadLetter.reason}`);
  }
  for (const observed of observedMessages.values()) {
    const [consumer, second] = observed.commits.filter(isApplied);
    if (!consumer) continue;
    assertInvariant(
      !second,
      'exactly-once order',
      `calls ${consumer.id} and ${second?.id} both consumed ${describeMessage(observed)}`,
    );
    for (const commit of observed.commits) if (commit !== consumer) commit.outcome = 'rejected';
    // A receive that overlaps the commit may see part of it and deliver the message again. Only a later one is a
    // violation.
    const isRedelivered = observed.deliveries.some(({ startedAt }) => startedAt > consumer.endedAt);
    assertInvariant(
      !isRedelivered,
      'exactly-once order',
      `${describeMessage(observed)} was redelivered after call ${consumer.id} consumed it`,
    );
  }
}
