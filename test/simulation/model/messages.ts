import { isDeepStrictEqual } from 'node:util';
import { getEarliestDueTime, hasEnded, mayHaveEnded, mayHaveExpired, mayHaveFailures } from './endpoints.ts';
import {
  describeMessage,
  type IndexedHistory,
  type ModelEndpoint,
  type ObservedMessage,
  type SentMessage,
} from './indexed-history.ts';
import { isApplied, mayHaveApplied } from './outcomes.ts';
import { assertInvariant } from './violation.ts';

type AcceptedMessage = SentMessage & { observed: ObservedMessage };

/**
 * In each direction of each conversation, every message arrives once, in order and unchanged, and is processed or
 * dead-lettered.
 */
export function checkMessages(indexed: IndexedHistory): void {
  for (const endpoint of indexed.endpoints.values()) {
    const accepted = endpoint.sent.filter(
      (sentMessage): sentMessage is AcceptedMessage => sentMessage.observed !== undefined,
    );
    accepted.sort((a, b) => a.observed.message.sequence - b.observed.message.sequence);
    const sequences = accepted.map(({ observed }) => observed.message.sequence);
    const sentCount = indexed.audit.views.get(endpoint.key)?.sent ?? 0;
    const isComplete = sequences.length === sentCount && sequences.every((sequence, index) => sequence === index + 1);
    assertInvariant(isComplete, 'durability', `${endpoint.key} sent ${sentCount}, and these arrived: ${sequences}`);

    for (const [index, sent] of accepted.entries()) {
      checkSend(indexed, sent, accepted.slice(0, index));
      checkDeliveryOrder(sent.observed, accepted.slice(0, index));
      checkOutcome(indexed, sent);
    }
    checkReplies(endpoint, accepted);
  }
}

function checkSend(indexed: IndexedHistory, sent: AcceptedMessage, earlier: AcceptedMessage[]): void {
  const { endpoint, observed, action, offset } = sent;
  const { call } = action;
  const { message } = observed;
  const isIntact =
    observed.endpoint === endpoint.opposite &&
    isDeepStrictEqual(
      [message.service, message.from, message.type, message.replyTo, message.body],
      [endpoint.opposite.service, endpoint.service, sent.type, sent.replyTo, sent.body],
    );
  assertInvariant(isIntact, 'contract', `${describeMessage(observed)} is not what was sent as tag ${sent.tag}`);
  for (const { results } of call.responses) {
    assertInvariant(
      results[action.index].sent?.[offset].sequence === message.sequence,
      'status',
      `call ${call.id} returned a different sequence`,
    );
  }
  const reordered = earlier.find((other) =>
    other.action.call === call ? other.tag > sent.tag : other.action.call.startedAt > call.endedAt,
  );
  assertInvariant(!reordered, 'exactly-once order', `tag ${reordered?.tag} was sequenced before tag ${sent.tag}`);

  assertInvariant(
    !hasEnded(endpoint, call.startedAt),
    'rejections',
    `call ${call.id} sent after its endpoint had ended`,
  );
  const isOppositeEnded = call.kind === 'transact' && hasEnded(endpoint.opposite, call.startedAt);
  assertInvariant(!isOppositeEnded, 'rejections', `call ${call.id} sent to an endpoint that had ended`);

  const { firstSweepAt = Infinity } = indexed.history;
  const waitedForSweep =
    call.endedAt < firstSweepAt - 5000 && observed.observedAt > firstSweepAt && observed.deliveries.length > 0;
  assertInvariant(
    !waitedForSweep || mayHaveFailures(indexed, endpoint.opposite),
    'liveness',
    `${describeMessage(observed)} had to wait for the sweep`,
  );
}

/** When a message is delivered, each earlier one is already processed or precedes it in the batch. */
export function checkDeliveryOrder(observed: ObservedMessage, earlier: { observed?: ObservedMessage }[]): void {
  for (const { messages, endedAt } of observed.deliveries) {
    const precedingInBatch = messages.slice(
      0,
      messages.findIndex(({ id }) => id === observed.message.id),
    );
    for (const { observed: other } of earlier) {
      if (!other || precedingInBatch.some(({ id }) => id === other.message.id)) continue;
      const wasRemoved = other.deadLetter && other.deadLetter.reason !== 'unhandled';
      const isProcessed =
        wasRemoved || other.commits.some((commit) => mayHaveApplied(commit) && commit.startedAt < endedAt);
      assertInvariant(
        isProcessed,
        'exactly-once order',
        `${describeMessage(observed)} was delivered before ${describeMessage(other)} was processed`,
      );
    }
  }
}

function checkOutcome(indexed: IndexedHistory, sent: AcceptedMessage): void {
  const { observed, endpoint, type, action } = sent;
  const { deadLetter, message } = observed;
  const { plan, history, audit } = indexed;
  const expected = deadLetter
    ? { status: deadLetter.reason === 'expired' ? 'expired' : 'discarded', reason: deadLetter.reason }
    : { status: 'processed', reason: undefined };
  const { status, reason } = audit.statuses.get(endpoint.key)?.[message.sequence - 1] ?? {};
  assertInvariant(
    isDeepStrictEqual({ status, reason }, expected),
    'status',
    `${describeMessage(observed)} is ${expected.status}, not ${status} (${reason})`,
  );

  const unhandled = observed.commits.filter(isApplied).map((commit) => commit.unhandled?.includes(message.id) ?? false);
  assertInvariant(
    !unhandled.includes(deadLetter?.reason !== 'unhandled'),
    'durability',
    `${describeMessage(observed)} does not match its commit's unhandled list`,
  );
  const expires = type === 'Offer' || (type === 'Ask' && plan.asksExpire);
  if (expires && action.call.responses.length > 0) {
    const expiredBy = action.call.endedAt + plan.expiresAfter * 1000 + 2 * plan.skewMs;
    assertInvariant(
      observed.deliveries.every(({ startedAt }) => startedAt <= expiredBy),
      'timers',
      `${describeMessage(observed)} was delivered after it had expired`,
    );
  }
  if (!deadLetter) return;

  const deadLetteredAt = Date.parse(deadLetter.setAsideAt) + plan.skewMs + 1;
  const skips = history.calls.filter((call) => call.kind === 'skip' && call.conversation === message.conversation);
  const hasCauseByReason = {
    // A message expires immediately if a commit sends it after the conversation's lifetime.
    expired:
      (expires && getEarliestDueTime(indexed, action.call, plan.expiresAfter) <= deadLetteredAt) ||
      (action.call.kind === 'commit' && mayHaveExpired(indexed, endpoint, action.call.endedAt)),
    discarded: mayHaveEnded(indexed, endpoint.opposite, deadLetteredAt),
    skipped: skips.some(mayHaveApplied),
    unhandled: observed.commits.some((commit) => mayHaveApplied(commit) && commit.unhandled?.includes(message.id)),
  };
  assertInvariant(
    hasCauseByReason[deadLetter.reason],
    'durability',
    `${describeMessage(observed)} was ${deadLetter.reason} without a cause`,
  );
}

function checkReplies(endpoint: ModelEndpoint, accepted: AcceptedMessage[]): void {
  const repliedSequences = accepted.filter(({ type }) => type === 'Answer').map(({ replyTo }) => replyTo);
  assertInvariant(
    new Set(repliedSequences).size === repliedSequences.length,
    'contract',
    `${endpoint.key} replied to a request twice`,
  );
}
