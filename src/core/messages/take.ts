import { splitMessageId } from '../../protocol/message-id.ts';
import type { TakeRequest } from '../../protocol/requests.ts';
import type { TakeResponse } from '../../protocol/responses.ts';
import { getRequestSequence, isFinalMessageType } from '../../protocol/system-messages.ts';
import { rotateFencingToken } from '../conversations/end.ts';
import { getCurrentLocation, getOppositeEndpoint, saveEndpoint } from '../conversations/endpoint.ts';
import { trackRead, trackReadAhead } from '../conversations/replies.ts';
import { endsWait, type ReplySelector, removeReservation } from '../conversations/reservations.ts';
import { recordFailure } from '../groups/failure.ts';
import { getGroupRecord, saveGroupRecord, setReadyPriority } from '../groups/group-record.ts';
import { revokeLockIfExpired } from '../groups/lock.ts';
import { parseGroupCreator } from '../groups/private-names.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import { refs } from '../records/keys.ts';
import type { Entry } from '../records/message-types.ts';
import { getContract } from '../transaction/catalog-lookup.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { discardCopy, formatKeyCopyName, formatReplyCopyName, storeCopy } from './copies.ts';
import { markReadyIfPending, runMaintenanceStep } from './maintenance.ts';
import {
  advanceCursor,
  dropIfConsumed,
  formatMessageId,
  getDisposition,
  getLockedRange,
  getSegmentKeyRange,
  type LocatedSegment,
  listSegments,
  removeFiredTimer,
} from './message-log.ts';
import { isPositionTaken, markTaken } from './taken-ranges.ts';

export function toReplySelector({
  replyTo,
  anyMessage,
}: Pick<TakeRequest, 'replyTo' | 'anyMessage'>): ReplySelector | undefined {
  return replyTo === undefined ? undefined : { sequence: replyTo, anyMessage: anyMessage || undefined };
}

/** Consumes one entry without locking its group, and stores a copy from which a retry of the call is served. */
export function takeEntry(unitOfWork: UnitOfWork, endpoint: Endpoint, request: TakeRequest): TakeResponse {
  if (request.discard) {
    discardCopy(unitOfWork, endpoint, request.key);
    return {};
  }
  const selector = toReplySelector(request);
  const keyName = formatKeyCopyName(request.key);
  const keyRef = refs.taken(endpoint, keyName);
  const copyRef = selector ? refs.taken(endpoint, formatReplyCopyName(selector.sequence)) : keyRef;
  const { id, position } = splitMessageId(request.id);
  unitOfWork.requireLoaded(
    [copyRef, refs.group(endpoint), refs.endpoint(endpoint.opposite)],
    [getSegmentKeyRange(endpoint, position, 1)],
  );
  const existingCopy = unitOfWork.get(copyRef);
  if (existingCopy) {
    const response = {
      id: formatMessageId(existingCopy, existingCopy.position),
      outOfOrder: existingCopy.position > endpoint.cursor,
    };
    return (existingCopy.takenBy ?? keyName) === keyName ? response : { ...response, takenByOther: true };
  }

  revokeLockIfExpired(unitOfWork, endpoint);
  const { takeEpoch = 0 } = endpoint;
  const isCurrent = id === endpoint.id && (request.epoch ?? takeEpoch) === takeEpoch;
  const available = isCurrent ? findAvailableEntry(unitOfWork, endpoint, position, selector) : undefined;
  if (!available) {
    // The entry may become available again, when the caller no longer expects this take to apply.
    if (
      isCurrent &&
      request.epoch !== undefined &&
      position > endpoint.cursor &&
      !isPositionTaken(endpoint, position)
    ) {
      endpoint.takeEpoch = takeEpoch + 1;
      saveEndpoint(unitOfWork, endpoint);
    }
    // An earlier attempt of this call may have taken it, with a transaction that is only partly visible.
    unitOfWork.addConditionCheck(copyRef);
    const copy = selector && unitOfWork.get(keyRef);
    if (selector) unitOfWork.addConditionCheck(keyRef);
    return copy ? { id: formatMessageId(copy, copy.position) } : {};
  }
  const { entry, located } = available;
  if (request.error !== undefined) {
    if (position === endpoint.cursor + 1) recordFailure(unitOfWork, endpoint, entry, request.error);
    return {};
  }

  // A timeout leaves its request open, so it is not stored as the reply's copy, and the reservation stays.
  const repliedSequence =
    entry.type === 'parley.ReplyTimeout' ? undefined : (selector?.sequence ?? getRequestSequence(entry));
  if (repliedSequence !== undefined) {
    storeCopy(unitOfWork, endpoint, refs.taken(endpoint, formatReplyCopyName(repliedSequence)), {
      content: entry,
      position,
      takenBy: keyName,
    });
  }
  if (repliedSequence === undefined || !selector) storeCopy(unitOfWork, endpoint, keyRef, { content: entry, position });
  if (isFinalMessageType(entry.type)) endpoint.finalMessageCopyName = keyName;
  if (repliedSequence !== undefined) removeReservation(unitOfWork, endpoint, repliedSequence);
  consumeEntry(unitOfWork, endpoint, entry, position, located);
  updateGroupRecord(unitOfWork, endpoint);
  return { id: request.id, outOfOrder: position > endpoint.cursor };
}

function findAvailableEntry(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  position: number,
  selector: ReplySelector | undefined,
): { entry: Entry; located: LocatedSegment } | undefined {
  if (position <= Math.max(endpoint.cursor, getLockedRange(unitOfWork, endpoint).through)) return undefined;
  const located = [getCurrentLocation(endpoint), ...(endpoint.formerLocations ?? [])]
    .flatMap((location) => listSegments(unitOfWork, endpoint, position, 1, location))
    .find(({ segment }) => segment.first <= position);
  const entry = located && unitOfWork.getContent(located.segment)[position - located.segment.first];
  if (!entry) return undefined;
  const disposition = getDisposition(endpoint, entry, position, unitOfWork.now);
  if (!selector) return disposition === 'deliver' ? { entry, located } : undefined;
  // A final message ends the wait of every request, so no single request consumes it.
  const isSelected = endsWait(entry, selector) && !isFinalMessageType(entry.type);
  return isSelected && (disposition === 'deliver' || disposition === 'reserved') ? { entry, located } : undefined;
}

function consumeEntry(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  entry: Entry,
  position: number,
  located: LocatedSegment,
): void {
  const contract = getContract(unitOfWork.environment.catalog, endpoint.contract);
  // A receive that observed part of this transaction could lock the entry, so its commit must fail. If the group is
  // already locked that cannot happen, and the lock must stay valid.
  if (!getGroupRecord(unitOfWork, endpoint).lock) rotateFencingToken(unitOfWork, endpoint);
  if (position === endpoint.cursor + 1) {
    advanceCursor(unitOfWork, endpoint, entry);
    trackRead(unitOfWork, endpoint, contract, entry);
    dropIfConsumed(unitOfWork, endpoint, located);
  } else {
    markTaken(endpoint, position, entry.sequence);
    trackReadAhead(unitOfWork, endpoint, contract, entry);
    removeFiredTimer(endpoint, entry);
    saveEndpoint(unitOfWork, endpoint);
  }
  if (endpoint.takenRanges) runMaintenanceStep(unitOfWork, endpoint);
}

/** The group record is always written, so that a receive that read it earlier fails to lock. */
function updateGroupRecord(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  const name = { queue: endpoint.queue, group: endpoint.group };
  const groupRecord = getGroupRecord(unitOfWork, name);
  const isOnlyMember = groupRecord.memberCount === undefined && parseGroupCreator(name.group)?.id === endpoint.id;
  if (
    isOnlyMember &&
    !groupRecord.lock &&
    endpoint.cursor === getOppositeEndpoint(unitOfWork, endpoint).lastAppendedPosition
  ) {
    setReadyPriority(unitOfWork, name, groupRecord, 0);
    unitOfWork.postCommit.groupsToRescan.push(name);
  } else {
    saveGroupRecord(unitOfWork, name, groupRecord);
    markReadyIfPending(unitOfWork, endpoint);
  }
}
