import { assertInvariant } from '../../model/violation.ts';
import type { History } from '../history.ts';
import type { Plan } from '../plan.ts';

/** A call that got no reply waits this much longer for its reservation to be removed. */
export const UNRESERVE_WAIT_MS = 250;
/** The library's clock is rounded to 1 ms. */
const ROUNDING_MS = 2;
/** Time for one rollback. It is shorter than every lock of a fault-free run. */
const RELEASE_MS = 5000;

/** Calls, handlers and `stop()` end on time, and a stopped worker releases its locks. */
export function checkDeadlines({ isFaultFree }: Plan, { calls, handlerRuns, stops, deliveries }: History): void {
  for (const { id, kind, deadlineAt, endedAt } of calls) {
    const lateMs = endedAt - deadlineAt;
    const allowedMs = ROUNDING_MS + (['request', 'awaitReply', 'ping'].includes(kind) ? UNRESERVE_WAIT_MS : 0);
    assertInvariant(
      lateMs <= allowedMs,
      'deadlines',
      `call ${id} (${kind}) ended ${Math.round(lateMs)} ms after its deadline`,
    );
  }
  for (const { rowId, deadlineAt, endedAt = Infinity } of handlerRuns) {
    assertInvariant(
      endedAt <= deadlineAt + ROUNDING_MS,
      'deadlines',
      `ctx.signal of ${rowId} did not abort at its timeout`,
    );
  }
  for (const stop of stops) {
    assertInvariant(
      stop.endedAt <= stop.deadlineAt + ROUNDING_MS,
      'deadlines',
      `stop() of client ${stop.processId} was late`,
    );
    for (const [lock, { processId, lockedAt, releasedAt = Infinity }] of deliveries) {
      if (!isFaultFree || processId !== stop.processId) continue;
      const isReleased = releasedAt <= Math.max(lockedAt, stop.endedAt) + RELEASE_MS;
      assertInvariant(isReleased, 'liveness', `client ${processId} stopped and did not release lock ${lock}`);
    }
  }
}
