import type { Message } from '../../protocol/responses.ts';
import type { DeadLetterReason } from '../../protocol/system-messages.ts';
import { appendToOpposite } from '../conversations/append.ts';
import {
  getCurrentLocation,
  getOppositeEndpoint,
  removeWhere,
  saveEndpoint,
  toEndpointAddress,
} from '../conversations/endpoint.ts';
import { trackDeadLetter } from '../conversations/replies.ts';
import { findReservation } from '../conversations/reservations.ts';
import { getGroupRecord, saveGroupRecord } from '../groups/group-record.ts';
import type { Endpoint, EndpointAddress, GroupName, SegmentLocation } from '../records/endpoint-types.ts';
import type { DeliveredRange, Lock } from '../records/group-types.ts';
import { type KeyRange, keyRanges, type RecordRef, refs } from '../records/keys.ts';
import type { Entry, Segment } from '../records/message-types.ts';
import { CONTROL_TYPES } from '../routing/names.ts';
import { toIsoTime } from '../timing.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { dropPassedRanges, isPositionTaken } from './taken-ranges.ts';

/** A segment and its group. Without `ref`, the segment is inline in the group record. */
export interface LocatedSegment {
  segment: Segment;
  name: GroupName;
  ref?: RecordRef<'segment'>;
}

/** A `reserved` entry waits for the caller that sent the request, and a `missing` one for its blob or an operator. */
export type Disposition = 'deliver' | 'reserved' | 'missing' | 'drop' | DeadLetterReason;

export const isPending = (disposition: Disposition): disposition is 'deliver' | 'reserved' | 'missing' =>
  disposition === 'deliver' || disposition === 'reserved' || disposition === 'missing';

/** Decides how to handle an entry that the cursor has not passed. */
export function getDisposition(endpoint: Endpoint, entry: Entry, position: number, now: number): Disposition {
  if (entry.tombstone || isPositionTaken(endpoint, position)) return 'drop';
  if (entry.rejected) return 'discarded';
  const available = entry.bodyMissing ? 'missing' : 'deliver';
  // An entry in a proxy's log may already have reached the peer, so only the peer can expire or discard it.
  if (endpoint.remote && (!endpoint.remote.aborted || entry.type === CONTROL_TYPES.close)) return available;
  if (endpoint.remote) return entry.sequence ? 'discarded' : 'drop';
  if (position === endpoint.skipPosition) return 'skipped';
  if (endpoint.ended) {
    if (entry.sequence) return 'discarded';
    return entry.type === 'parley.Undelivered' && !endpoint.ended.silent ? available : 'drop';
  }
  if (entry.timer && !endpoint.timers?.some((timer) => timer.id === entry.timer)) return 'drop';
  if ((entry.expiresAt ?? Infinity) <= Math.max(now, endpoint.expiredBefore ?? 0)) return 'expired';
  return available === 'deliver' && findReservation(endpoint, entry, now) ? 'reserved' : available;
}

/** Moves the cursor past the next entry. */
export function advanceCursor(unitOfWork: UnitOfWork, endpoint: Endpoint, entry: Entry): void {
  endpoint.cursor++;
  endpoint.lastReadSequence = entry.sequence || endpoint.lastReadSequence;
  endpoint.failure = endpoint.retryAt = endpoint.skipPosition = undefined;
  if ((endpoint.deliverSinglyThrough ?? Infinity) <= endpoint.cursor) endpoint.deliverSinglyThrough = undefined;
  if (endpoint.ended) endpoint.ended.processedThrough = Math.max(endpoint.ended.processedThrough, endpoint.cursor);
  if (endpoint.takenRanges) dropPassedRanges(endpoint);
  removeFiredTimer(endpoint, entry);
  saveEndpoint(unitOfWork, endpoint);
}

export function removeFiredTimer(endpoint: Endpoint, entry: Entry): void {
  if (entry.timer) endpoint.timers = removeWhere(endpoint.timers, (timer) => timer.id === entry.timer);
}

/** Stores `entry` as a dead letter. Unless it is a system message, its sender receives `parley.Undelivered`. */
export function deadLetterEntry(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  entry: Entry,
  position: number,
  reason: DeadLetterReason,
): void {
  const { queue, service, handle, contract } = endpoint;
  unitOfWork.put(refs.deadLetter(endpoint, entry, position), {
    ...toEndpointAddress(endpoint),
    queue,
    from: endpoint.opposite.service,
    contract,
    position,
    reason,
    createdAt: unitOfWork.now,
    group: endpoint.group,
    content: entry,
  });
  unitOfWork.postCommit.events.push({ event: 'set_aside', queue, service, conversation: handle, reason, count: 1 });
  endpoint.pinned = true;
  saveEndpoint(unitOfWork, endpoint);
  if (!entry.sequence) return;

  const sender = getOppositeEndpoint(unitOfWork, endpoint);
  trackDeadLetter(endpoint, sender, entry);
  saveEndpoint(unitOfWork, sender);
  // An in-doubt message may have been processed by the peer, so it must not be reported as undelivered.
  if (sender.ended?.silent || position <= (endpoint.remote?.aborted?.inDoubtThrough ?? 0)) return;
  const body = `{"about":${entry.sequence},"reason":"${reason}","type":${JSON.stringify(entry.type)},"body":${entry.body}}`;
  appendToOpposite(unitOfWork, endpoint, { type: 'parley.Undelivered', sequence: 0, body, sentAt: unitOfWork.now });
}

export function getSegmentKeyRange(
  endpoint: Endpoint,
  from: number,
  limit: number,
  location = getCurrentLocation(endpoint),
): KeyRange<'segment'> {
  return keyRanges.endpointSegments(endpoint.queue, location, endpoint.id, from, limit);
}

/** The endpoint's segments in `location` whose last position is at least `from`, in order. There may be gaps. */
export function listSegments(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  from: number,
  limit: number,
  location: SegmentLocation = getCurrentLocation(endpoint),
): LocatedSegment[] {
  const name = { queue: endpoint.queue, group: location.group };
  const keyRange = getSegmentKeyRange(endpoint, from, limit, location);
  unitOfWork.requireLoaded([refs.group(name)], [keyRange]);
  const segments: LocatedSegment[] = unitOfWork
    .getRange(keyRange)
    .map(({ ref, record }) => ({ segment: record, name, ref }));
  const { inline } = getGroupRecord(unitOfWork, name);
  if (inline?.segment.id === endpoint.id && inline.band === location.band && inline.segment.last >= from) {
    segments.push({ segment: inline.segment, name });
  }
  return segments.sort((a, b) => a.segment.first - b.segment.first);
}

/** The range that `lock` delivered from `endpoint`, unless the endpoint's fencing token has changed since. */
export function findDeliveredRange(lock: Lock | undefined, endpoint: Endpoint): DeliveredRange | undefined {
  return lock?.ranges.find(
    ({ handle, fencingToken }) => handle === endpoint.handle && fencingToken === endpoint.fencingToken,
  );
}

/** The endpoint's last position that the group's lock has delivered, or 0, and the lock's expiry time. */
export function getLockedRange(unitOfWork: UnitOfWork, endpoint: Endpoint): { through: number; until: number } {
  const { lock } = getGroupRecord(unitOfWork, endpoint);
  const range = findDeliveredRange(lock, endpoint);
  return { through: range?.to ?? 0, until: lock?.until ?? 0 };
}

/** Deletes a segment's record, or removes an inline segment from its group record, in this transaction. */
export function removeSegment(unitOfWork: UnitOfWork, { name, ref }: LocatedSegment): void {
  if (ref) {
    unitOfWork.put(ref, undefined);
  } else {
    const groupRecord = getGroupRecord(unitOfWork, name);
    groupRecord.inline = undefined;
    saveGroupRecord(unitOfWork, name, groupRecord);
  }
}

/** A segment behind the cursor is never delivered, so its record is deleted after the transaction, at half the cost. */
export function dropIfConsumed(unitOfWork: UnitOfWork, endpoint: Endpoint, located: LocatedSegment): void {
  if (located.segment.last > endpoint.cursor) return;
  if (located.ref) unitOfWork.postCommit.consumedSegments.push({ ref: located.ref, record: located.segment });
  else {
    removeSegment(unitOfWork, located);
    unitOfWork.postCommit.consumedInlineSegments.push(located);
  }
}

export const formatMessageId = (address: EndpointAddress, position: number): string => `${address.id}.${position}`;

export function toMessage(
  to: EndpointAddress,
  from: string,
  contract: string,
  entry: Entry,
  position: number,
): Message {
  const { type, sequence, body, replyTo, awaited, respondsTo, traceparent, originalId } = entry;
  const message: Message = {
    id: formatMessageId(to, position),
    conversation: to.handle,
    service: to.service,
    from,
    contract,
    type,
    sequence,
    body,
    sentAt: toIsoTime(entry.sentAt),
  };
  if (replyTo !== undefined) message.replyTo = replyTo;
  if (awaited) message.awaited = awaited;
  if (respondsTo !== undefined) message.respondsTo = respondsTo;
  if (traceparent !== undefined) message.traceparent = traceparent;
  if (originalId !== undefined) message.originalId = originalId;
  return message;
}
