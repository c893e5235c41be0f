import { toMs } from '../../protocol/duration.ts';
import { createLimitError, ParleyError } from '../../protocol/errors.ts';
import { limits } from '../../protocol/limits.ts';
import type { TimerRequest } from '../../protocol/requests.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { appendToSelf, createSystemMessage } from './append.ts';
import { assertNotEnded, removeWhere, saveEndpoint } from './endpoint.ts';

export function setTimer(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  { name: requestedName, after, at }: TimerRequest,
): void {
  if ((after === undefined) === (at === undefined)) {
    throw new ParleyError('invalid_request', 'A timer takes either "after" or "at". Pass null to cancel it.');
  }
  assertNotEnded(endpoint);
  const name = requestedName ?? null;
  endpoint.timers = removeWhere(endpoint.timers, (timer) => timer.name === name);
  saveEndpoint(unitOfWork, endpoint);
  const time = typeof at === 'string' ? Date.parse(at) : after == null ? undefined : unitOfWork.now + toMs(after);
  if (time === undefined) return;
  endpoint.timers ??= [];
  if (endpoint.timers.length >= limits.timers) {
    throw createLimitError('timers', 'This would be one more timer on the conversation', 'Cancel one first.');
  }
  endpoint.timers.push({ name, id: unitOfWork.environment.newId().slice(0, 8), dueAt: Math.max(time, 0) });
}

/**
 * A fired timer stays in `timers` until its message is read, so that replacing the timer still cancels that message.
 */
export function fireTimers(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  const dueTimers = (endpoint.timers ?? []).filter((timer) => !timer.fired && timer.dueAt <= unitOfWork.now);
  for (const timer of dueTimers.sort((a, b) => a.dueAt - b.dueAt)) {
    timer.fired = true;
    saveEndpoint(unitOfWork, endpoint);
    appendToSelf(unitOfWork, endpoint, {
      ...createSystemMessage(unitOfWork, 'parley.Timer', { name: timer.name }),
      timer: timer.id,
    });
  }
}

/** Appends the `lifetime_expired` error to this endpoint's log. The opposite endpoint has its own tick. */
export function expireLifetime(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  if (endpoint.ended || endpoint.expired || (endpoint.expiresAt ?? Infinity) > unitOfWork.now) return;
  endpoint.expired = true;
  saveEndpoint(unitOfWork, endpoint);
  const description = "The conversation's lifetime expired.";
  appendToSelf(
    unitOfWork,
    endpoint,
    createSystemMessage(unitOfWork, 'parley.Error', { code: 'lifetime_expired', description }),
  );
}
