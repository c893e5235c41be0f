import type { Batch } from '../../protocol/responses.ts';
import { getOppositeEndpoint, hasPendingMaintenance } from '../conversations/endpoint.ts';
import { getDisposition } from '../messages/message-log.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import { refs } from '../records/keys.ts';
import type { Entry } from '../records/message-types.ts';
import type { InlinedSegment, UnitOfWork } from '../transaction/unit-of-work.ts';
import { BatchBuilder } from './batch-builder.ts';
import { getGroupRecord, getGroupState } from './group-record.ts';
import { type DeliverableRange, type LockOptions, lockGroup } from './lock.ts';

/** The entries of a newly inlined segment, if all of them are deliverable in one batch of `maxMessages`. */
export function findHandoffRange(
  unitOfWork: UnitOfWork,
  { name, segment }: InlinedSegment,
  maxMessages: number,
): DeliverableRange | undefined {
  // A stale copy is safe: a cursor that had reached this new segment cannot have advanced since.
  const endpoint = unitOfWork.getUnchecked(refs.endpoint(segment));
  if (endpoint?.id !== segment.id || endpoint.cursor !== segment.first - 1) return undefined;
  if (endpoint.group !== name.group || hasPendingMaintenance(endpoint)) return undefined;
  if (mayLackReservation(unitOfWork, endpoint, unitOfWork.getContent(segment))) return undefined;
  // Loads the state now, because `ReadRequired` must not be thrown once a reader is claimed for the handoff.
  getGroupState(unitOfWork, name, getGroupRecord(unitOfWork, name));
  const builder = new BatchBuilder(maxMessages);
  const isComplete = unitOfWork
    .getContent(segment)
    .every(
      (entry, index) =>
        getDisposition(endpoint, entry, segment.first + index, unitOfWork.now) === 'deliver' &&
        builder.tryAdd(endpoint, entry, undefined),
    );
  return isComplete ? builder.ranges[0] : undefined;
}

/**
 * Whether a cached copy of the endpoint may lack a reservation for `entries`: it has reservations, which may have been
 * renewed since, or it predates a message that the opposite endpoint has read or replied to.
 */
function mayLackReservation(unitOfWork: UnitOfWork, endpoint: Endpoint, entries: Entry[]): boolean {
  if (endpoint.reservations || endpoint.lastSentSequence < getOppositeEndpoint(unitOfWork, endpoint).lastReadSequence)
    return true;
  return entries.some(({ replyTo, respondsTo }) => (replyTo ?? respondsTo ?? 0) > endpoint.lastSentSequence);
}

/** Locks the group in the transaction that writes the segment, which saves the reader a scan and a write. */
export function lockForHandoff(
  unitOfWork: UnitOfWork,
  { name }: InlinedSegment,
  range: DeliverableRange,
  options: LockOptions,
): Batch {
  return lockGroup(unitOfWork, name, [range], 0, options);
}
