import type { Contract, MessageType } from '../../catalog/catalog.ts';
import { createLimitError, ParleyError, quoteText } from '../../protocol/errors.ts';
import { limits } from '../../protocol/limits.ts';
import type { Endpoint, OpenRequest } from '../records/endpoint-types.ts';
import { refs } from '../records/keys.ts';
import type { Entry } from '../records/message-types.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { appendToSelf, createSystemMessage } from './append.ts';
import { getOppositeEndpoint, removeWhere, saveEndpoint } from './endpoint.ts';

export function trackSentRequest(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  type: MessageType,
  sequence: number,
  awaited?: true,
): void {
  endpoint.sentRequests ??= [];
  if (endpoint.sentRequests.length >= limits.openRequests) {
    throw createLimitError(
      'openRequests',
      `${quoteText(type.name)} would be one more open request`,
      'Read some replies first.',
    );
  }
  const timeoutAt = type.replyWithinMs === undefined ? undefined : unitOfWork.now + type.replyWithinMs;
  endpoint.sentRequests.push({ sequence, type: type.name, timeoutAt, awaited });
}

/** `respondsTo` must not bypass the contract's list of replies. */
export function assertNotRequest(unitOfWork: UnitOfWork, endpoint: Endpoint, respondsTo: number): void {
  if (!getOppositeEndpoint(unitOfWork, endpoint).sentRequests?.some(({ sequence }) => sequence === respondsTo)) return;
  throw new ParleyError('invalid_reply', `respondsTo is ${respondsTo}, whose type lists its replies. Specify replyTo.`);
}

/** The sequence of the `awaitReply` request to which the entry replies, if any. Call it before `trackRead`. */
export function getAwaitedSequence({ sentRequests }: Endpoint, { replyTo, respondsTo }: Entry): number | undefined {
  if (replyTo === undefined) return respondsTo;
  return sentRequests?.some(({ sequence, awaited }) => awaited && sequence === replyTo) ? replyTo : undefined;
}

/** Updates `sentRequests` and `receivedRequests` for the entry that the cursor has just passed. */
export function trackRead(unitOfWork: UnitOfWork, endpoint: Endpoint, contract: Contract, entry: Entry): void {
  if (entry.replyTo !== undefined) endpoint.sentRequests = removeRequest(endpoint.sentRequests, entry.replyTo);
  if (entry.sequence > (endpoint.receivedRequestsThrough ?? 0) && isRequest(unitOfWork, endpoint, contract, entry)) {
    endpoint.receivedRequests ??= [];
    endpoint.receivedRequests.push({ sequence: entry.sequence, type: entry.type });
    endpoint.receivedRequestsThrough = entry.sequence;
  }
}

/** `trackRead` for an entry beyond the cursor. `receivedRequestsThrough` must not skip earlier, unread requests. */
export function trackReadAhead(unitOfWork: UnitOfWork, endpoint: Endpoint, contract: Contract, entry: Entry): void {
  if (isRequest(unitOfWork, endpoint, contract, entry)) trackUnreadRequests(unitOfWork, endpoint);
  if (entry.replyTo !== undefined) endpoint.sentRequests = removeRequest(endpoint.sentRequests, entry.replyTo);
}

/** If the catalog has since dropped all of the type's replies, only the sender records whether it is a request. */
function isRequest(unitOfWork: UnitOfWork, endpoint: Endpoint, contract: Contract, entry: Entry): boolean {
  const type = contract.types.get(entry.type);
  if (!type || getReplyTypes(type, endpoint).length === 0) return false;
  if (type.replies.length > 0) return true;
  const sender = unitOfWork.get(refs.endpoint(endpoint.opposite));
  return sender?.sentRequests?.some(({ sequence }) => sequence === entry.sequence) ?? false;
}

/** The types that can reply to `type`, including those dropped since the endpoint's `catalogVersion`. */
export function getReplyTypes(type: MessageType | undefined, { catalogVersion }: Endpoint): readonly string[] {
  if (!type?.formerReplies.length) return type?.replies ?? [];
  const formerReplies = type.formerReplies.filter(({ droppedIn }) => droppedIn > catalogVersion);
  return [...type.replies, ...formerReplies.map(({ name }) => name)];
}

/** Closes a dead-lettered request on both endpoints. For a dead-lettered reply, closes the request it replied to. */
export function trackDeadLetter(receiver: Endpoint, sender: Endpoint, entry: Entry): void {
  receiver.receivedRequests = removeRequest(receiver.receivedRequests, entry.sequence);
  sender.sentRequests = removeRequest(sender.sentRequests, entry.sequence);
  if (entry.replyTo !== undefined) receiver.sentRequests = removeRequest(receiver.sentRequests, entry.replyTo);
}

function removeRequest<T extends OpenRequest>(requests: T[] | undefined, sequence: number): T[] | undefined {
  return removeWhere(requests, (request) => request.sequence === sequence);
}

/** Closes the received request to which a message of `type` replies, if any, and returns its sequence. */
export function closeRepliedRequest(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  contract: Contract,
  type: MessageType,
  replyTo: number | undefined,
): number | undefined {
  if (!type.mayReply) {
    if (replyTo === undefined) return undefined;
    throw new ParleyError('invalid_reply', `No type lists ${quoteText(type.name)} in its replies. Omit replyTo.`);
  }
  const findMatches = (): OpenRequest[] =>
    (endpoint.receivedRequests ?? []).filter(
      (request) =>
        (replyTo === undefined || request.sequence === replyTo) &&
        getReplyTypes(contract.types.get(request.type), endpoint).includes(type.name),
    );
  let matches = findMatches();
  if (matches.length === 0) {
    trackUnreadRequests(unitOfWork, endpoint);
    matches = findMatches();
  }
  const [request] = matches;
  if (!request) {
    if (!type.isReply && replyTo === undefined) return undefined;
    const reason =
      replyTo === undefined ? 'no open request accepts it' : `${replyTo} is not an open request that accepts it`;
    throw new ParleyError(
      'invalid_reply',
      `${quoteText(type.name)} is a reply in ${quoteText(contract.name)}, but ${reason}.`,
    );
  }
  if (matches.length > 1) {
    const sequences = matches.slice(0, 10).map(({ sequence }) => sequence);
    throw new ParleyError(
      'invalid_reply',
      `${quoteText(type.name)} could reply to requests ${sequences.join(', ')}. Specify replyTo.`,
    );
  }
  endpoint.receivedRequests = removeRequest(endpoint.receivedRequests, request.sequence);
  return request.sequence;
}

/** Adds the requests beyond the cursor to `receivedRequests`: a reader may reply before it commits the request. */
function trackUnreadRequests(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  const opposite = getOppositeEndpoint(unitOfWork, endpoint);
  const through = endpoint.receivedRequestsThrough ?? 0;
  const unread = (opposite.sentRequests ?? []).filter(({ sequence }) => sequence > through);
  endpoint.receivedRequests = [
    ...(endpoint.receivedRequests ?? []),
    ...unread.map(({ sequence, type }) => ({ sequence, type })),
  ];
  endpoint.receivedRequestsThrough = unread.at(-1)?.sequence ?? through;
}

/**
 * Appends `parley.ReplyTimeout` for each overdue request. A reply counts as on time once it is sent, even if unread.
 */
export function timeOutRequests(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  for (const request of endpoint.sentRequests ?? []) {
    if ((request.timeoutAt ?? Infinity) > unitOfWork.now) continue;
    request.timeoutAt = undefined;
    saveEndpoint(unitOfWork, endpoint);
    const { receivedRequests, receivedRequestsThrough = 0 } = getOppositeEndpoint(unitOfWork, endpoint);
    const hasReply =
      request.sequence <= receivedRequestsThrough &&
      !receivedRequests?.some(({ sequence }) => sequence === request.sequence);
    if (!hasReply)
      appendToSelf(
        unitOfWork,
        endpoint,
        createSystemMessage(unitOfWork, 'parley.ReplyTimeout', { about: request.sequence }),
      );
  }
}
