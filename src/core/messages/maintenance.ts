import { findEarliest } from '../conversations/append.ts';
import {
  getCurrentLocation,
  getOppositeEndpoint,
  hasPendingMaintenance,
  isBlocked,
  removeWhere,
  saveEndpoint,
} from '../conversations/endpoint.ts';
import { addFormerLocation, isSameLocation } from '../conversations/move.ts';
import { forceGroupReady, getGroupRecord, saveGroupRecord } from '../groups/group-record.ts';
import { revokeLockIfExpired } from '../groups/lock.ts';
import type { Endpoint, SegmentLocation } from '../records/endpoint-types.ts';
import { BLOCKED_BAND, refs } from '../records/keys.ts';
import type { Entry } from '../records/message-types.ts';
import { timing } from '../timing.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import {
  advanceCursor,
  deadLetterEntry,
  dropIfConsumed,
  getDisposition,
  getLockedRange,
  isPending,
  type LocatedSegment,
  listSegments,
  removeSegment,
} from './message-log.ts';
import { isPositionTaken } from './taken-ranges.ts';
import { identifyEntry } from './undeliverable.ts';

/** The transaction items for one step. The rest are for both endpoints, group records, a segment and blob cleanup. */
const MAX_STEP_ITEMS = 84;
const MAX_STEP_CHARS = 1024 * 1024;
const MAX_STEP_SEGMENTS = 40;
const MAX_BLOCKED_BAND_SEGMENTS = 4;

/** The former locations to forward segments from. `BLOCKED_BAND` is excluded while the endpoint is blocked. */
export function listLocationsToForward(endpoint: Endpoint, now: number): SegmentLocation[] {
  return (endpoint.formerLocations ?? []).filter(
    (location) => location.band !== BLOCKED_BAND || !isBlocked(endpoint, now),
  );
}

/**
 * Runs one transaction of an endpoint's maintenance, for a reader or a tick. It forwards segments from a former
 * location, or else dead-letters or drops undeliverable entries. Returns whether it made progress.
 */
export function runMaintenanceStep(unitOfWork: UnitOfWork, endpoint: Endpoint): boolean {
  unitOfWork.requireLoaded([refs.group(endpoint), refs.endpoint(endpoint.opposite)]);
  if (revokeLockIfExpired(unitOfWork, endpoint)) return true;
  const [formerLocation] = listLocationsToForward(endpoint, unitOfWork.now);
  const progressBefore = getProgress(endpoint);
  if (formerLocation) forwardSegments(unitOfWork, endpoint, formerLocation);
  else {
    const isDraining = endpoint.ended && endpoint.skipPosition === undefined && hasPendingMaintenance(endpoint);
    const from = (isDraining ? (endpoint.ended?.processedThrough ?? 0) : endpoint.cursor) + 1;
    removeUndeliverableEntries(
      unitOfWork,
      endpoint,
      listSegments(unitOfWork, endpoint, from, MAX_STEP_SEGMENTS),
      from,
      true,
    );
  }
  // Saved even if unchanged, so that `finalizeTransaction` recomputes `maintenanceDueAt`.
  saveEndpoint(unitOfWork, endpoint);
  if (!hasPendingMaintenance(endpoint)) markReadyIfPending(unitOfWork, endpoint);
  return formerLocation !== undefined || getProgress(endpoint) !== progressBefore;
}

const getProgress = (endpoint: Endpoint): number => endpoint.cursor + (endpoint.ended?.processedThrough ?? 0);

/** A segment's tick. Dead-letters its expired entries, even ahead of the cursor, and marks its group ready. */
export function expireEntries(unitOfWork: UnitOfWork, endpoint: Endpoint, located: Required<LocatedSegment>): void {
  unitOfWork.requireLoaded([refs.group(endpoint), refs.endpoint(endpoint.opposite)]);
  const { segment, ref } = located;
  if (revokeLockIfExpired(unitOfWork, endpoint)) {
    // Writing the segment schedules its next tick, which would otherwise wait for the sweep.
    unitOfWork.put(ref, segment);
    return;
  }
  const from = Math.max(segment.first, endpoint.cursor + 1);
  // An ended endpoint's maintenance discards the entries, in order.
  if (endpoint.ended) dropIfConsumed(unitOfWork, endpoint, located);
  else removeUndeliverableEntries(unitOfWork, endpoint, [located], from, false);
  if (segment.last > endpoint.cursor) {
    const { through, until } = getLockedRange(unitOfWork, endpoint);
    const expiries = unitOfWork.getContent(segment).map(({ tombstone, expiresAt }, index) => {
      const position = segment.first + index;
      if (endpoint.ended || tombstone || expiresAt === undefined || position <= endpoint.cursor) return undefined;
      if (isPositionTaken(endpoint, position)) return undefined;
      return position <= through ? Math.max(expiresAt, until + timing.maxClockSkewMs) : expiresAt;
    });
    segment.expiresAt = findEarliest(expiries);
    segment.recoveryScanned = true;
    segment.createdAt = unitOfWork.now;
    unitOfWork.put(ref, segment);
  }
  unitOfWork.addConditionCheck(refs.endpoint(endpoint));
  markReadyIfPending(unitOfWork, endpoint);
}

/**
 * Moves a blocked endpoint's segments out of the range that receives read, and returns whether it did. A longer backlog
 * stays, because a receive skips it with one seek.
 */
export function moveToBlockedBand(unitOfWork: UnitOfWork, endpoint: Endpoint): boolean {
  const segments = listSegments(unitOfWork, endpoint, endpoint.cursor + 1, MAX_BLOCKED_BAND_SEGMENTS + 1);
  if (!isBlocked(endpoint, unitOfWork.now) || segments.length === 0 || segments.length > MAX_BLOCKED_BAND_SEGMENTS)
    return false;
  const blockedLocation = { group: endpoint.group, band: BLOCKED_BAND };
  for (const located of segments) relocateSegment(unitOfWork, endpoint, located, blockedLocation);
  addFormerLocation(endpoint, blockedLocation);
  saveEndpoint(unitOfWork, endpoint);
  return true;
}

export function markReadyIfPending(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  if (
    endpoint.cursor < getOppositeEndpoint(unitOfWork, endpoint).lastAppendedPosition &&
    !isBlocked(endpoint, unitOfWork.now)
  ) {
    forceGroupReady(unitOfWork, endpoint, endpoint.priority);
  }
  unitOfWork.postCommit.possiblyEmptyGroups.push({ queue: endpoint.queue, group: endpoint.group });
}

function forwardSegments(unitOfWork: UnitOfWork, endpoint: Endpoint, formerLocation: SegmentLocation): void {
  const segments = listSegments(unitOfWork, endpoint, 0, MAX_STEP_SEGMENTS, formerLocation);
  for (const located of segments) relocateSegment(unitOfWork, endpoint, located, getCurrentLocation(endpoint));
  if (segments.length < MAX_STEP_SEGMENTS)
    endpoint.formerLocations = removeWhere(endpoint.formerLocations, (location) =>
      isSameLocation(location, formerLocation),
    );
  unitOfWork.postCommit.possiblyEmptyGroups.push({ queue: endpoint.queue, group: formerLocation.group });
}

function relocateSegment(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  located: LocatedSegment,
  to: SegmentLocation,
): void {
  removeSegment(unitOfWork, located);
  const { segment } = located;
  unitOfWork.put(refs.segment(endpoint.queue, to, endpoint.id, segment.last), {
    ...segment,
    createdAt: unitOfWork.now,
    recoveryScanned: undefined,
  });
}

/**
 * Dead-letters or drops the undeliverable entries among the consecutive ones from position `from`, except those that
 * the group's lock has delivered. With `stopAtPending`, an open endpoint stops at its first pending entry.
 */
function removeUndeliverableEntries(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  segments: LocatedSegment[],
  from: number,
  stopAtPending: boolean,
): void {
  const { through } = getLockedRange(unitOfWork, endpoint);
  let remainingChars = MAX_STEP_CHARS;
  let position = from;
  for (const located of segments) {
    const { segment } = located;
    if (segment.first > position || remainingChars <= 0) return;
    const entries = unitOfWork.getContent(segment);
    for (const stored of entries.slice(position - segment.first)) {
      const entry = identifyEntry(unitOfWork, endpoint, stored, position);
      const disposition = position <= through ? 'deliver' : getDisposition(endpoint, entry, position, unitOfWork.now);
      const shouldStop = isPending(disposition) && stopAtPending && !endpoint.ended;
      if (shouldStop || unitOfWork.itemCount >= MAX_STEP_ITEMS || remainingChars <= 0) return;
      if (!isPending(disposition) && disposition !== 'drop') {
        remainingChars -= entry.body.length;
        deadLetterEntry(unitOfWork, endpoint, entry, position, disposition);
        if (disposition === 'expired') recordExpiry(unitOfWork, endpoint, entry);
        if (position > endpoint.cursor + 1) writeTombstone(unitOfWork, located, position);
      }
      if (!isPending(disposition) && position === endpoint.cursor + 1) advanceCursor(unitOfWork, endpoint, entry);
      // The missing blob held every body in the segment, so one skip applies to all of them.
      if (disposition === 'skipped' && entries[position + 1 - segment.first]?.bodyMissing)
        endpoint.skipPosition = position + 1;
      if (endpoint.ended) endpoint.ended.processedThrough = Math.max(endpoint.ended.processedThrough, position);
      position++;
    }
    dropIfConsumed(unitOfWork, endpoint, located);
  }
}

/** Writes the group record, so that a concurrent receive fails to lock, and `expiredBefore`, for later receives. */
function recordExpiry(unitOfWork: UnitOfWork, endpoint: Endpoint, entry: Entry): void {
  endpoint.expiredBefore = Math.max(endpoint.expiredBefore ?? 0, entry.expiresAt ?? 0);
  saveGroupRecord(unitOfWork, endpoint, getGroupRecord(unitOfWork, endpoint));
}

function writeTombstone(unitOfWork: UnitOfWork, { segment, name, ref }: LocatedSegment, position: number): void {
  const content = unitOfWork.getContent(segment);
  const { type = '', sequence = 0, sentAt = 0 } = content[position - segment.first] ?? {};
  content[position - segment.first] = { type, sequence, sentAt, body: 'null', tombstone: true };
  segment.content = content;
  segment.blob = undefined;
  if (ref) unitOfWork.put(ref, segment);
  else saveGroupRecord(unitOfWork, name, getGroupRecord(unitOfWork, name));
}
