import { ParleyError, quoteText } from '../../protocol/errors.ts';
import type { ConversationView, MessageStatus } from '../../protocol/responses.ts';
import { getGroupRecord } from '../groups/group-record.ts';
import { findDeliveredRange } from '../messages/message-log.ts';
import { isSequenceTaken } from '../messages/taken-ranges.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import { refs } from '../records/keys.ts';
import { toIsoTime } from '../timing.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { getOppositeEndpoint, hasExpired, isFailing, isQuarantined } from './endpoint.ts';

export function toConversationView(endpoint: Endpoint, now: number): ConversationView {
  const { service, role, contract, queue, group, priority, expiresAt, failure, retryAt } = endpoint;
  return {
    conversation: endpoint.handle,
    service,
    role,
    with: endpoint.opposite.service,
    contract,
    queue,
    group,
    priority,
    state: getConversationState(endpoint, now),
    sent: endpoint.lastSentSequence,
    read: endpoint.lastReadSequence,
    begunAt: toIsoTime(endpoint.createdAt),
    ...(expiresAt !== undefined && { expiresAt: toIsoTime(expiresAt) }),
    timers: (endpoint.timers ?? []).map(({ name, dueAt }) => ({ name, at: toIsoTime(dueAt) })),
    openRequests: (endpoint.sentRequests ?? []).map(({ sequence }) => sequence),
    ...(isFailing(endpoint) && {
      failure: {
        attempts: failure?.attempts ?? 0,
        ...(failure && { error: failure.error }),
        ...(retryAt !== undefined && { retryAt: toIsoTime(retryAt) }),
        quarantined: isQuarantined(endpoint),
      },
    }),
  };
}

function getConversationState(endpoint: Endpoint, now: number): ConversationView['state'] {
  if (endpoint.ended) return endpoint.opposite.ended ? 'closed' : 'ended';
  if (endpoint.opposite.ended) return 'peer_ended';
  return hasExpired(endpoint, now) ? 'expired' : 'open';
}

/** Derived from the receiver's cursor and its dead letters, which must be read in that order. */
export function getMessageStatus(unitOfWork: UnitOfWork, sender: Endpoint, sequence: number): MessageStatus {
  assertSent(sender, sequence);
  if (sender.erasing)
    throw new ParleyError('unknown_conversation', `Conversation ${quoteText(sender.handle)} was erased.`);
  const receiver = getOppositeEndpoint(unitOfWork, sender);
  const deadLetterRef = refs.deadLetter(receiver, { sequence });
  const isUnread = sequence > receiver.lastReadSequence && !isSequenceTaken(receiver, sequence);
  unitOfWork.requireLoaded(isUnread ? [deadLetterRef, refs.group(receiver)] : [deadLetterRef]);
  const reason = unitOfWork.get(deadLetterRef)?.reason;
  if (reason) return { status: reason === 'expired' ? 'expired' : 'discarded', reason };
  if (!isUnread) return { status: 'processed' };
  if (receiver.ended) return { status: 'discarded', reason: 'discarded' };

  const { lock } = getGroupRecord(unitOfWork, receiver);
  const range = findDeliveredRange(lock, receiver);
  if (lock && range && lock.until > unitOfWork.now && sequence <= range.lastSequence) return { status: 'processing' };
  return { status: isQuarantined(receiver) && receiver.failure?.sequence === sequence ? 'quarantined' : 'queued' };
}

export function assertSent(sender: Endpoint, sequence: number): void {
  if (sequence > sender.lastSentSequence) {
    const detail = `${sender.service} has sent ${sender.lastSentSequence} messages on conversation ${quoteText(sender.handle)}, so there is no message ${sequence}.`;
    throw new ParleyError('unknown_message', detail);
  }
}
