import type { Contract, MessageType } from '../../catalog/catalog.ts';
import { formatSuggestion, isProblem, ParleyError, quoteText } from '../../protocol/errors.ts';
import type { OutgoingMessage } from '../../protocol/requests.ts';
import type { SendResponse } from '../../protocol/responses.ts';
import { parseTraceparent } from '../../protocol/traceparent.ts';
import type { Endpoint, GroupName } from '../records/endpoint-types.ts';
import { getContract } from '../transaction/catalog-lookup.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { appendToOpposite } from './append.ts';
import { assertNotEnded, assertNotExpired, hasExpired } from './endpoint.ts';
import { assertNotRequest, closeRepliedRequest, trackSentRequest } from './replies.ts';
import { reserveAtSend } from './reservations.ts';

/** The service on whose behalf an action is applied, and the context of its call. */
export interface Caller {
  service: string;
  /** Inside a commit: the locked group. */
  locked?: GroupName;
  traceparent?: string;
  /** In an operator's resend: the id of the dead letter. */
  originalId?: string;
}

/** Caches body validation, which is the most expensive step of a transaction function that may run several times. */
const validatedTypes = new WeakMap<OutgoingMessage, MessageType>();

export function sendMessages(
  unitOfWork: UnitOfWork,
  caller: Caller,
  endpoint: Endpoint,
  messages: OutgoingMessage[],
): SendResponse {
  assertNotEnded(endpoint);
  // A handler cannot know about a concurrent expiry or end, so its commit succeeds and the message is dead-lettered.
  if (!caller.locked) {
    assertNotExpired(endpoint, unitOfWork.now);
    assertOppositeNotEnded(endpoint);
  }
  const contract = getContract(unitOfWork.environment.catalog, endpoint.contract);
  const sent = messages.map((message, index) => {
    const type = resolveMessageType(contract, endpoint, message.type);
    validateBody(type, message, messages.length > 1 ? `Message ${index + 1} of ${messages.length}: ` : '');
    const replyTo = closeRepliedRequest(unitOfWork, endpoint, contract, type, message.replyTo);
    const respondsTo = replyTo === undefined ? message.respondsTo : undefined;
    if (respondsTo !== undefined) assertNotRequest(unitOfWork, endpoint, respondsTo);
    const sequence = ++endpoint.lastSentSequence;
    const awaited = message.awaitReply || undefined;
    if (type.replies.length > 0) trackSentRequest(unitOfWork, endpoint, type, sequence, awaited);
    if (message.awaitReply) reserveAtSend(unitOfWork, endpoint, sequence, type.replies.length === 0);
    const ttlMs = hasExpired(endpoint, unitOfWork.now) ? 0 : type.expiresAfterMs;
    appendToOpposite(unitOfWork, endpoint, {
      type: type.name,
      sequence,
      body: message.body ?? 'null',
      sentAt: unitOfWork.now,
      replyTo,
      awaited: type.replies.length > 0 ? undefined : awaited,
      respondsTo,
      expiresAt: ttlMs === undefined ? undefined : unitOfWork.now + ttlMs,
      traceparent: parseTraceparent(message.traceparent) ?? caller.traceparent,
      originalId: caller.originalId,
    });
    return awaited ? { sequence, senderId: endpoint.id } : { sequence };
  });
  return { sent };
}

function assertOppositeNotEnded({ opposite, handle }: Endpoint): void {
  if (!opposite.ended) return;
  throw new ParleyError(
    'peer_ended',
    `${opposite.service} has ended conversation ${quoteText(handle)}. End this side too.`,
  );
}

export function validateBody(type: MessageType, message: OutgoingMessage, errorPrefix: string): void {
  if (validatedTypes.get(message) === type) return;
  try {
    type.validateBody(message.body ?? 'null');
  } catch (error) {
    throw isProblem(error) ? error.with({ message: errorPrefix + error.message }) : error;
  }
  validatedTypes.set(message, type);
}

export function resolveMessageType(contract: Contract, endpoint: Endpoint, name: string | undefined): MessageType {
  const isActive = (type: MessageType): boolean => (type.retiredIn ?? Infinity) > endpoint.catalogVersion;
  const isSendable = (type: MessageType): boolean => type.sentBy === 'any' || type.sentBy === endpoint.role;
  const requestedType = name === undefined ? undefined : contract.types.get(name);
  if (requestedType && isActive(requestedType) && isSendable(requestedType)) return requestedType;

  const allowed = Array.from(contract.types.values()).filter((type) => isActive(type) && isSendable(type));
  if (name === undefined && allowed[0] && allowed.length === 1) return allowed[0];
  const names = allowed.map((type) => type.name);
  const allowedText = `In ${quoteText(contract.name)} the ${endpoint.role} sends ${names.slice(0, 20).map(quoteText).join(', ') || 'nothing'}.`;
  if (name === undefined) throw new ParleyError('type_required', `Specify the message's type. ${allowedText}`);
  if (requestedType && isActive(requestedType)) {
    throw new ParleyError('wrong_sender', `${quoteText(name)} has sentBy: ${requestedType.sentBy}. ${allowedText}`);
  }
  const problem = requestedType
    ? `${quoteText(name)} is retired.`
    : `There is no type ${quoteText(name)}.${formatSuggestion(name, names)}`;
  throw new ParleyError('unknown_type', `${problem} ${allowedText}`);
}
