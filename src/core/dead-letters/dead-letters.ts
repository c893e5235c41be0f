import type { DeadLetterSelector, ResendResponse } from '../../protocol/admin-api.ts';
import { ParleyError, quoteText } from '../../protocol/errors.ts';
import { splitMessageId } from '../../protocol/message-id.ts';
import { appendToSelf } from '../conversations/append.ts';
import { beginConversation } from '../conversations/begin.ts';
import { findEndpoint, getOppositeEndpoint, hasExpired } from '../conversations/endpoint.ts';
import { getReplyTypes } from '../conversations/replies.ts';
import { sendMessages } from '../conversations/send.ts';
import { formatMessageId, getDisposition, isPending } from '../messages/message-log.ts';
import type { Endpoint, EndpointAddress } from '../records/endpoint-types.ts';
import { keyRanges, refs } from '../records/keys.ts';
import type { DeadLetter, Entry } from '../records/message-types.ts';
import { getContract, getQueue } from '../transaction/catalog-lookup.ts';
import type { KeyedRecord, UnitOfWork } from '../transaction/unit-of-work.ts';

/** Throws unless the dead letter exists and has not been cleared. Its conversation may no longer exist. */
export function getDeadLetter(
  unitOfWork: UnitOfWork,
  endpointName: Omit<EndpointAddress, 'id'>,
  { sequence, id }: DeadLetterSelector,
): KeyedRecord<'deadLetter'> {
  const parsedId = id === undefined ? undefined : splitMessageId(id);
  const endpointId =
    parsedId?.id ??
    unitOfWork.get(refs.endpoint(endpointName))?.id ??
    unitOfWork.getRange(keyRanges.storedBodies('deadLetter', endpointName, 1))[0]?.record.id;
  const ref = refs.deadLetter({ ...endpointName, id: endpointId ?? '' }, { sequence }, parsedId?.position);
  const record = unitOfWork.get(ref);
  const subject = `${id === undefined ? `message ${sequence}` : quoteText(id)} on conversation ${quoteText(endpointName.handle)} of ${endpointName.service}`;
  if (!record || (id !== undefined && id !== formatMessageId(record, record.position))) {
    throw new ParleyError(
      'unknown_message',
      `There is no set-aside ${subject}. Check the message's status, and specify its receiver's side.`,
    );
  }
  if (record.cleared)
    throw new ParleyError('unknown_message', `The set-aside ${subject} was ${record.cleared.action} already.`);
  return { ref, record };
}

/** Removes the body. The record stays as long as its endpoint, since without it the status would be `processed`. */
export function clearDeadLetter(
  unitOfWork: UnitOfWork,
  { ref, record }: KeyedRecord<'deadLetter'>,
  action: 'erased' | 'resent',
): void {
  const endpoint = findEndpoint(unitOfWork, record);
  const cleared: DeadLetter | undefined = endpoint && {
    ...record,
    content: { ...unitOfWork.getContent(record), body: 'null', traceparent: undefined },
    blob: undefined,
    cleared: { action, checkAt: getNextCheckTime(unitOfWork, endpoint) },
  };
  unitOfWork.put(ref, cleared);
}

export function resendDeadLetter(unitOfWork: UnitOfWork, deadLetter: KeyedRecord<'deadLetter'>): ResendResponse {
  const { record } = deadLetter;
  const stored = unitOfWork.getContent(record);
  if (stored.bodyMissing) {
    const detail = `The body of message ${stored.sequence} is missing from the body store, so it cannot be resent.`;
    throw new ParleyError('unknown_message', detail);
  }
  const entry = { ...stored, originalId: stored.originalId ?? formatMessageId(record, record.position) };
  const receiver = findEndpoint(unitOfWork, record);
  clearDeadLetter(unitOfWork, deadLetter, 'resent');
  if (!entry.sequence) return resendSystemMessage(unitOfWork, record, receiver, entry);
  const sender = receiver && getOppositeEndpoint(unitOfWork, receiver);
  if (sender?.remote) {
    const detail = `${sender.service} is on another broker, which numbers its messages. That service must resend this message.`;
    throw new ParleyError('invalid_request', detail);
  }
  if (sender && !sender.ended && !sender.opposite.ended && !hasExpired(sender, unitOfWork.now))
    return resendOnSameConversation(unitOfWork, sender, entry);
  return resendOnNewConversation(unitOfWork, record, entry, receiver);
}

export function getNextCheckTime(unitOfWork: UnitOfWork, { purgeAt }: Endpoint): number {
  // The endpoint's TTL is rounded up to a whole second.
  return Math.max(purgeAt ?? unitOfWork.now + unitOfWork.environment.keepStatusMs, unitOfWork.now) + 1000;
}

function resendOnSameConversation(
  unitOfWork: UnitOfWork,
  sender: Endpoint,
  { type, body, replyTo, traceparent, originalId }: Entry,
): ResendResponse {
  const { types } = getContract(unitOfWork.environment.catalog, sender.contract);
  const request = Array.from(types.values()).find((candidate) => getReplyTypes(candidate, sender).includes(type));
  // The original reply closed its request, so the request is reopened.
  if (request && replyTo !== undefined)
    sender.receivedRequests = [...(sender.receivedRequests ?? []), { sequence: replyTo, type: request.name }];
  sendMessages(unitOfWork, { service: sender.service, traceparent, originalId }, sender, [{ type, body, replyTo }]);
  return { service: sender.service, conversation: sender.handle, sequence: sender.lastSentSequence };
}

/** The new conversation is fire-and-forget, because the sending service does not know its handle. */
function resendOnNewConversation(
  unitOfWork: UnitOfWork,
  deadLetter: DeadLetter,
  entry: Entry,
  receiver?: Endpoint,
): ResendResponse {
  const { type, body, traceparent, originalId } = entry;
  if (!deadLetter.id.endsWith('t')) {
    const detail = `Conversation ${quoteText(deadLetter.handle)} has ended, and ${deadLetter.from}, its target, cannot begin another.`;
    throw new ParleyError('conversation_ended', detail);
  }
  const usesTargetGroups = getQueue(unitOfWork.environment.catalog, deadLetter.queue).targetGroups !== 'none';
  const { conversation } = beginConversation(
    unitOfWork,
    { service: deadLetter.from, traceparent, originalId },
    {
      to: deadLetter.service,
      contract: deadLetter.contract,
      targetGroup: usesTargetGroups ? deadLetter.group : receiver?.remote?.beginParameters?.targetGroup,
      priority: receiver?.priority,
      messages: [{ type, body }],
      end: true,
    },
  );
  return { service: deadLetter.from, conversation, sequence: 1 };
}

function resendSystemMessage(
  unitOfWork: UnitOfWork,
  deadLetter: DeadLetter,
  receiver: Endpoint | undefined,
  entry: Entry,
): ResendResponse {
  const systemMessage = { ...entry, timer: undefined, sentAt: unitOfWork.now };
  if (!receiver || !isPending(getDisposition(receiver, systemMessage, Infinity, unitOfWork.now))) {
    throw new ParleyError(
      'conversation_ended',
      `${deadLetter.service} has ended ${quoteText(deadLetter.handle)}, and would not receive this system message.`,
    );
  }
  const opposite = getOppositeEndpoint(unitOfWork, receiver);
  receiver.purgeAt = opposite.purgeAt = undefined;
  appendToSelf(unitOfWork, receiver, systemMessage);
  return { service: opposite.service, conversation: opposite.handle, sequence: 0 };
}
