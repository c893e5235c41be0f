import { assertInvariant } from '../../model/violation.ts';
import { MAX_SKEW_MS } from '../../plan.ts';
import type { Audit, History } from '../history.ts';
import type { Plan } from '../plan.ts';

const RECOVERY_MS = 2 * 60_000;
const QUARANTINE_MS = 15 * 60_000;
/** A broker process may not learn of a failure for 20 s, and until then records no success. */
const FAILURE_VISIBILITY_MS = 25_000;
const SUCCESS_VISIBILITY_MS = 5000;

/** In a fault-free run, jobs recover within two minutes of an outage, and a proven poison job is not retried early. */
export function checkRecovery(plan: Plan, { outage, handlerRuns }: History, { committedRuns }: Audit): void {
  if (!outage || !plan.isFaultFree) return;
  const successes = committedRuns.filter(({ message }) => message.body.tag !== outage.poisonTag);
  for (const { message, startedAt } of successes) {
    const delayMs = startedAt - outage.endedAt;
    assertInvariant(
      delayMs <= RECOVERY_MS,
      'recovery',
      `job ${message.body.tag} ran ${Math.round(delayMs)} ms after the outage`,
    );
  }

  const attempts = handlerRuns.filter(({ message }) => message.body.tag === outage.poisonTag);
  const proof = successes.find(({ startedAt }) => startedAt > attempts[0]?.endedAt + FAILURE_VISIBILITY_MS);
  for (const [index, { startedAt, endedAt }] of attempts.slice(0, -1).entries()) {
    const isProven = startedAt > proof?.endedAt + SUCCESS_VISIBILITY_MS && index + 1 >= plan.serverQueue.maxAttempts;
    const intervalMs = attempts[index + 1].startedAt - endedAt;
    const isEarly = intervalMs < QUARANTINE_MS - 2 * MAX_SKEW_MS;
    assertInvariant(
      !(isProven && isEarly),
      'poison isolation',
      `the poison job was retried after ${Math.round(intervalMs)} ms`,
    );
  }
}
