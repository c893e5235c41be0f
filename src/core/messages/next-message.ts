import type { PeekNextRequest } from '../../protocol/requests.ts';
import type { Message, PeekNextResponse } from '../../protocol/responses.ts';
import { isBlocked } from '../conversations/endpoint.ts';
import { endsWait, getLiveReservations, isPlainMessage, type ReplySelector } from '../conversations/reservations.ts';
import { hasLockExpired } from '../groups/lock.ts';
import { listSegmentsByLocation } from '../queries/conversation.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import { refs } from '../records/keys.ts';
import type { Entry } from '../records/message-types.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { formatKeyCopyName, formatReplyCopyName } from './copies.ts';
import { getDisposition, getLockedRange, getSegmentKeyRange, toMessage } from './message-log.ts';
import { toReplySelector } from './take.ts';
import { blockIfUndeliverable } from './undeliverable.ts';

const INITIAL_SEGMENT_LIMIT = 4;
const SEGMENT_LIMIT_FACTOR = 8;

/** The last position that the polls of one call have searched for a reply. */
export interface SearchProgress {
  through: number;
}

/** The message that `takeEntry` would consume for `request`, or has consumed for it. If `paused`, only the latter. */
export function findNextMessage(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  request: PeekNextRequest,
  { paused, progress }: { paused: boolean; progress: SearchProgress },
): PeekNextResponse {
  const selector = toReplySelector(request);
  const reservation = endpoint.reservations?.find(({ sequence }) => sequence === selector?.sequence);
  const from =
    Math.max(endpoint.cursor, selector?.anyMessage ? 0 : Math.max(reservation?.afterPosition ?? 0, progress.through)) +
    1;
  const keyName = request.key === undefined ? undefined : formatKeyCopyName(request.key);
  // A take removes the reservation, so while there is one there is no copy.
  const copyName = selector ? (reservation ? undefined : formatReplyCopyName(selector.sequence)) : keyName;
  const copyRefs = copyName === undefined ? [] : [refs.taken(endpoint, copyName)];
  unitOfWork.requireLoaded(
    [refs.group(endpoint), ...copyRefs],
    [getSegmentKeyRange(endpoint, from, INITIAL_SEGMENT_LIMIT)],
  );

  const copy = readCopy(unitOfWork, endpoint, copyName);
  if (copy) return { message: copy, taken: true };
  if (!selector) return paused ? {} : { message: findUnreserved(unitOfWork, endpoint) };
  const message = paused ? undefined : findReply(unitOfWork, endpoint, selector, from, progress);
  if (message) return { message };
  const finalMessage = readCopy(unitOfWork, endpoint, endpoint.finalMessageCopyName);
  if (finalMessage) return { message: finalMessage, taken: true };
  const isOpen = selector.anyMessage || endpoint.sentRequests?.some(({ sequence }) => sequence === selector.sequence);
  return { request: endpoint.ended ? 'ended' : isOpen ? 'open' : 'closed' };
}

function readCopy(unitOfWork: UnitOfWork, endpoint: Endpoint, name: string | undefined): Message | undefined {
  const copy = name === undefined ? undefined : unitOfWork.get(refs.taken(endpoint, name));
  return copy && toEndpointMessage(endpoint, unitOfWork.getContent(copy), copy.position);
}

function findUnreserved(unitOfWork: UnitOfWork, endpoint: Endpoint): Message | undefined {
  if (isBlocked(endpoint, unitOfWork.now) || getLockedPosition(unitOfWork, endpoint) > 0) return undefined;
  for (const { entry, position } of iterateEntries(unitOfWork, endpoint, endpoint.cursor + 1)) {
    const disposition = getDisposition(endpoint, entry, position, unitOfWork.now);
    if (disposition === 'deliver') return toEndpointMessage(endpoint, entry, position);
    if (disposition === 'missing') return void blockIfUndeliverable(unitOfWork, endpoint);
  }
  return undefined;
}

function findReply(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  selector: ReplySelector,
  from: number,
  progress: SearchProgress,
): Message | undefined {
  const lockedPosition = getLockedPosition(unitOfWork, endpoint);
  // Plain messages are assigned to `anyMessage` reservations in order of sequence.
  let earlierRequestCount = getLiveReservations(endpoint, unitOfWork.now).filter(
    ({ anyMessage, sequence }) => anyMessage && sequence < selector.sequence,
  ).length;
  let through = from - 1;
  for (const { entry, position } of iterateEntries(unitOfWork, endpoint, from)) {
    const disposition = getDisposition(endpoint, entry, position, unitOfWork.now);
    if (disposition === 'missing' && position === endpoint.cursor + 1 && !isBlocked(endpoint, unitOfWork.now)) {
      blockIfUndeliverable(unitOfWork, endpoint);
    }
    if ((disposition === 'deliver' || disposition === 'reserved') && endsWait(entry, selector)) {
      if (position <= lockedPosition) break;
      if (!isPlainMessage(entry) || earlierRequestCount-- === 0) return toEndpointMessage(endpoint, entry, position);
    }
    through = position;
  }
  progress.through = through;
  return undefined;
}

/** The last position that a reader holds, or 0. */
function getLockedPosition(unitOfWork: UnitOfWork, endpoint: Endpoint): number {
  const range = getLockedRange(unitOfWork, endpoint);
  return hasLockExpired(range, unitOfWork.now) ? 0 : range.through;
}

/** The entries from position `from`, up to the first gap. */
function* iterateEntries(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  from: number,
): Generator<{ entry: Entry; position: number }> {
  for (let position = from, limit = INITIAL_SEGMENT_LIMIT; ; limit *= SEGMENT_LIMIT_FACTOR) {
    const start = position;
    const segments = listSegmentsByLocation(unitOfWork, endpoint, start, limit).flat();
    for (const segment of segments.sort((a, b) => a.first - b.first)) {
      if (segment.first > position) break;
      for (; position <= segment.last; position++)
        yield { entry: unitOfWork.getContent(segment)[position - segment.first] as Entry, position };
    }
    if (position === start || segments.length < limit) return;
  }
}

function toEndpointMessage(endpoint: Endpoint, entry: Entry, position: number): Message {
  return toMessage(endpoint, endpoint.opposite.service, endpoint.contract, entry, position);
}
