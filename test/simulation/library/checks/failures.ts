import { assertInvariant } from '../../model/violation.ts';
import type { Audit, HandlerRun, History } from '../history.ts';
import type { Plan } from '../plan.ts';

const countRuns = ({ handlerRuns }: History, handle: string, outcomes: HandlerRun['outcome'][]): number =>
  handlerRuns.filter(({ message, outcome }) => message.conversation === handle && outcomes.includes(outcome)).length;

/**
 * The maximum failures that the broker may count on one endpoint: one for each handler that threw or timed out, and one
 * for each lock that was renewed and then expired. The broker cannot tell whether a handler ran under such a lock.
 */
function getFailureLimit(history: History, handle: string): number {
  const expiredLocks = [...history.deliveries.values()].filter(
    ({ isRenewed, isCompleted, messages }) =>
      isRenewed && !isCompleted && messages.some(({ conversation }) => conversation === handle),
  );
  // After `ctx.signal` reports a lost lock, a delayed renewal may still apply, and then the handler's failure commits.
  return countRuns(history, handle, ['threw', 'timedOut', 'lockLost']) + expiredLocks.length;
}

/** Whether the broker had a reason to end the target endpoint with `poison_message`. */
export const mayBePoisoned = ({ serverQueue }: Plan, history: History, targetHandle: string): boolean =>
  serverQueue.onPoison === 'end' && getFailureLimit(history, targetHandle) > 0;

/** Every counted failure, discarded message and rejected call has a cause. */
export function checkFailures(plan: Plan, history: History, { conversations, deadLetters }: Audit): void {
  for (const handle of conversations.flatMap((summary) => [summary.initiatorHandle, summary.targetHandle])) {
    const count = history.events.filter(
      (entry) => (entry.event === 'failed' || entry.event === 'quarantined') && entry.conversation === handle,
    ).length;
    const limit = getFailureLimit(history, handle);
    assertInvariant(
      count <= limit,
      'failures',
      `${count} failures were counted on ${handle}, and only ${limit} have a cause`,
    );
    const expected = countRuns(history, handle, ['threw', 'timedOut']);
    const isExact = !plan.isFaultFree || count === expected;
    assertInvariant(
      isExact,
      'failures',
      `${expected} handlers failed on ${handle}, and ${count} failures were counted`,
    );
  }
  for (const { service, conversation, type, sequence, reason } of deadLetters) {
    // An initiator that ends dead-letters its unread messages, and the server's default handler dead-letters the
    // Undelivered.
    const hasCause =
      service === 'Client' || type === 'parley.Undelivered' || mayBePoisoned(plan, history, conversation);
    assertInvariant(
      hasCause,
      'failures',
      `message ${sequence} on ${conversation} was ${reason}, and no handler failed`,
    );
  }

  const mayHaveEnded = conversations.some(({ targetHandle }) => mayBePoisoned(plan, history, targetHandle));
  for (const { id, kind, error, endedAt, deadlineAt } of history.calls.filter(({ error }) => error)) {
    const isTransient = error.code === 'busy' || error.code === 'unavailable' || error.name === 'AbortError';
    const isEnded = error.code === 'conversation_ended' || error.code === 'peer_ended';
    const hasCause = isTransient ? !plan.isFaultFree || endedAt >= deadlineAt - 1 : isEnded && mayHaveEnded;
    assertInvariant(hasCause || error.name === 'NoReply', 'rejections', `call ${id} (${kind}) threw ${error}`);
  }
}
