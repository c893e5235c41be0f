import {
  getEarliestDueTime,
  hasEnded,
  isHandledOrDeadLettered,
  listEndCalls,
  listSystemMessages,
  mayBeEndedAsPoison,
  mayHaveEnded,
  mayHaveExpired,
} from './endpoints.ts';
import { describeMessage, type IndexedHistory, type ModelEndpoint } from './indexed-history.ts';
import { checkDeliveryOrder } from './messages.ts';
import { isApplied, mayHaveApplied } from './outcomes.ts';
import { assertInvariant } from './violation.ts';

/** Each system message has a cause, and each cause produces exactly one system message. */
export function checkSystemMessages(indexed: IndexedHistory): void {
  for (const endpoint of indexed.endpoints.values()) {
    checkUndelivered(endpoint);
    checkEndMessages(indexed, endpoint);
    checkReplyTimeouts(indexed, endpoint);
    for (const observed of endpoint.observedMessages.values()) {
      const isAfterEnd =
        observed.message.type !== 'parley.Undelivered' &&
        observed.deliveries.some(({ startedAt }) => hasEnded(endpoint, startedAt));
      assertInvariant(
        !isAfterEnd,
        'system messages',
        `${describeMessage(observed)} was delivered after that endpoint had ended`,
      );
    }
  }
}

function checkUndelivered(endpoint: ModelEndpoint): void {
  const systemMessages = listSystemMessages(endpoint, 'parley.Undelivered');
  const receivesUndelivered = !(endpoint.role === 'initiator' && endpoint.beginRequest.end);
  const deadLettered = receivesUndelivered ? endpoint.sent.filter(({ observed }) => observed?.deadLetter) : [];
  for (const { observed, type, body, tag } of deadLettered) {
    const systemMessage = systemMessages.find((candidate) => candidate.body.about === observed?.message.sequence);
    assertInvariant(
      systemMessage && isHandledOrDeadLettered(systemMessage),
      'durability',
      `${endpoint.key} received no Undelivered for dead-lettered tag ${tag}`,
    );
    const isAccurate = systemMessage.body.reason === observed?.deadLetter?.reason && systemMessage.body.type === type;
    assertInvariant(
      isAccurate && systemMessage.message.body.includes(body as string),
      'system messages',
      `${describeMessage(systemMessage)} misreports tag ${tag}`,
    );
  }
  assertInvariant(
    systemMessages.length === deadLettered.length,
    'system messages',
    `${endpoint.key} got ${systemMessages.length} Undelivered for ${deadLettered.length}`,
  );
}

/**
 * Checks that each End or Error has a cause. That one does arrive is checked by `checkHistory`: an endpoint that misses
 * it is never closed.
 */
function checkEndMessages(indexed: IndexedHistory, endpoint: ModelEndpoint): void {
  const systemMessages = listSystemMessages(endpoint, 'parley.End', 'parley.Error');
  const lifetimeErrors = systemMessages.filter(({ body }) => body.code === 'lifetime_expired');
  const oppositeEnds = systemMessages.filter((systemMessage) => !lifetimeErrors.includes(systemMessage));
  assertInvariant(
    lifetimeErrors.length <= 1 && oppositeEnds.length <= 1,
    'system messages',
    `${endpoint.key} received two End or Error messages with the same cause`,
  );

  for (const systemMessage of lifetimeErrors)
    assertInvariant(
      mayHaveExpired(indexed, endpoint, systemMessage.observedAt),
      'timers',
      `${describeMessage(systemMessage)} was delivered early`,
    );
  for (const systemMessage of oppositeEnds) {
    const ends = endpoint.opposite.actions.filter(
      ({ call }) =>
        listEndCalls(endpoint.opposite).includes(call) &&
        mayHaveApplied(call) &&
        call.startedAt < systemMessage.observedAt,
    );
    const hasCause =
      systemMessage.body.code === 'poison_message'
        ? mayBeEndedAsPoison(indexed, endpoint.opposite)
        : ends.some(({ end, begin }) => (end || begin) && end?.error?.code === systemMessage.body.code);
    assertInvariant(hasCause, 'system messages', `${describeMessage(systemMessage)} has no cause`);
    checkDeliveryOrder(systemMessage, endpoint.opposite.sent);
  }
  const ends = listEndCalls(endpoint).filter(isApplied);
  assertInvariant(
    ends.length <= 1,
    'rejections',
    `${endpoint.key} was ended twice, by calls ${ends.map(({ id }) => id)}`,
  );
}

function checkReplyTimeouts(indexed: IndexedHistory, endpoint: ModelEndpoint): void {
  const { plan, history } = indexed;
  const systemMessages = listSystemMessages(endpoint, 'parley.ReplyTimeout');
  const requests = endpoint.sent.filter(({ type, observed }) => type === 'Ask' && observed);
  let matchedCount = 0;
  for (const { observed, action, tag } of requests) {
    const sequence = observed?.message.sequence;
    const systemMessage = systemMessages.find(({ body }) => body.about === sequence);
    const reply = endpoint.opposite.sent.find((candidate) => candidate.replyTo === sequence && candidate.observed);
    const earliestDueAt = getEarliestDueTime(indexed, action.call, plan.replyWithin);
    if (systemMessage) {
      matchedCount++;
      assertInvariant(
        earliestDueAt <= systemMessage.observedAt,
        'timers',
        `${describeMessage(systemMessage)} was delivered early`,
      );
      const wasReplyRead = reply?.observed?.commits.some(
        (commit) => isApplied(commit) && commit.endedAt < earliestDueAt,
      );
      assertInvariant(
        !wasReplyRead,
        'timers',
        `${describeMessage(systemMessage)} was delivered although the reply had been read in time`,
      );
    }
    const mayBeClosed =
      mayHaveEnded(indexed, endpoint, history.drainedAt) || mayHaveExpired(indexed, endpoint, Infinity);
    assertInvariant(
      reply || observed?.deadLetter || mayBeClosed || (systemMessage && isHandledOrDeadLettered(systemMessage)),
      'timers',
      `tag ${tag} got no reply and no timeout`,
    );
  }
  assertInvariant(
    matchedCount === systemMessages.length,
    'system messages',
    `${endpoint.key} got a ReplyTimeout twice, or for no request`,
  );
}
