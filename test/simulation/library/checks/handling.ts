import { assertInvariant } from '../../model/violation.ts';
import { MAX_SKEW_MS } from '../../plan.ts';
import type { Audit, History } from '../history.ts';
import type { Plan } from '../plan.ts';
import { mayBePoisoned } from './failures.ts';

/** The server's commits match the callers' sends, every timer fires, and `await using` ends its conversation. */
export function checkHandling(plan: Plan, history: History, audit: Audit): void {
  checkSends(history, audit);
  checkCommits(audit);
  checkTimers(plan, history, audit);
  checkDisposal(plan, history, audit);
}

function checkSends({ calls }: History, { committedRuns, deadLetters }: Audit): void {
  const sends = calls.filter(({ kind }) => ['send', 'request', 'ping'].includes(kind));
  const consumedTags = [
    ...committedRuns.filter(({ message }) => message.service === 'Server').map(({ message }) => message.body.tag),
    ...deadLetters
      .filter(({ service, sequence }) => service === 'Server' && sequence > 0)
      .map(({ body }) => JSON.parse(body).tag),
  ];
  for (const [tag, attempts] of Map.groupBy(sends, ({ tag }) => tag)) {
    const count = consumedTags.filter((consumedTag) => consumedTag === tag).length;
    const wasSent = attempts.some(({ outcome, error }) => outcome === 'returned' || error?.name === 'NoReply');
    const wasRejected = attempts.every(({ error }) => error?.mayHaveApplied === false);
    assertInvariant(count <= 1, 'exactly-once order', `the message with tag ${tag} was consumed ${count} times`);
    assertInvariant(!wasSent || count === 1, 'durability', `the message with tag ${tag} was sent and never handled`);
    assertInvariant(
      !wasRejected || count === 0,
      'atomicity',
      `the message with tag ${tag} was reported unsent, and arrived`,
    );
  }
}

function checkCommits({ committedRuns }: Audit): void {
  const lastSequences = new Map<string, number>();
  for (const { rowId, outcome, message } of committedRuns) {
    assertInvariant(!/threw|timedOut/.test(outcome), 'atomicity', `${rowId} committed with the outcome ${outcome}`);
    if (message.sequence === 0) continue;
    const isInOrder = message.sequence > (lastSequences.get(message.conversation) ?? 0);
    assertInvariant(isInOrder, 'exactly-once order', `${rowId} committed message ${message.id} out of order, or again`);
    lastSequences.set(message.conversation, message.sequence);
  }
}

function checkTimers(plan: Plan, history: History, { committedRuns }: Audit): void {
  for (const { timer, message, startedAt } of committedRuns.filter(({ timer }) => timer)) {
    const fired = committedRuns.filter((run) => run.message.body.name === timer.name);
    const wasCancelled = fired.length === 0 && mayBePoisoned(plan, history, message.conversation);
    assertInvariant(
      fired.length === 1 || wasCancelled,
      'timers',
      `timer ${timer.name} was handled ${fired.length} times`,
    );
    const earliestAt = startedAt + timer.seconds * 1000 - 2 * MAX_SKEW_MS;
    assertInvariant(wasCancelled || fired[0].startedAt >= earliestAt, 'timers', `timer ${timer.name} fired early`);
  }
}

function checkDisposal({ isFaultFree }: Plan, history: History, { conversations }: Audit): void {
  for (const { tags, isDisposed } of history.scopes) {
    assertInvariant(isDisposed || !isFaultFree, 'cleanup', `the disposal after tag ${tags[0]} failed with no fault`);
    const run = history.handlerRuns.find(({ message }) => message.type === 'Ask' && tags.includes(message.body.tag));
    if (!isDisposed || !run) continue;
    const conversation = conversations.find(({ targetHandle }) => targetHandle === run.message.conversation);
    assertInvariant(conversation.isInitiatorEnded, 'cleanup', `await using left ${conversation.initiatorHandle} open`);
  }
}
