import type { Audit, History } from '../history.ts';
import type { Plan } from '../plan.ts';
import { indexHistory } from './indexed-history.ts';
import { checkFailures, checkLocks, checkPriorities } from './locks.ts';
import { checkMessages } from './messages.ts';
import { resolveOutcomes } from './outcomes.ts';
import { checkGroups, checkStates, checkTimers } from './registers.ts';
import { checkResponses } from './responses.ts';
import { checkSystemMessages } from './system-messages.ts';
import { assertInvariant } from './violation.ts';

/**
 * Throws an `InvariantViolation` unless a correct broker could have produced this history. It shares no code with the
 * broker, and assumes only that each call took effect, if at all, between its start and its response.
 */
export function checkHistory(plan: Plan, history: History, audit: Audit): void {
  const indexed = indexHistory(plan, history, audit);
  resolveOutcomes(indexed);
  checkLocks(indexed);
  checkMessages(indexed);
  checkSystemMessages(indexed);
  checkStates(indexed);
  checkGroups(indexed);
  checkTimers(indexed);
  checkFailures(indexed);
  checkPriorities(indexed);
  checkResponses(indexed);
  for (const [key, { state }] of audit.views)
    assertInvariant(state === 'closed', 'liveness', `${key} is still ${state}`);
}
