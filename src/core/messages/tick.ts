import { findEndpoint, hasPendingMaintenance, toEndpointAddress } from '../conversations/endpoint.ts';
import { purgeIfEmpty } from '../conversations/expire.ts';
import { timeOutRequests } from '../conversations/replies.ts';
import { expireLifetime, fireTimers } from '../conversations/timers.ts';
import { getNextCheckTime } from '../dead-letters/dead-letters.ts';
import { unblockEndpoint } from '../groups/failure.ts';
import { getGroupRecord, saveGroupRecord } from '../groups/group-record.ts';
import { revokeLockIfExpired } from '../groups/lock.ts';
import { type DueRef, parseGroupName, type RecordRef, refs } from '../records/keys.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { isInBlockedBand, recoverBlockedSegment } from './blocked-band.ts';
import { expireEntries } from './maintenance.ts';
import { getEndpointOrRemoveSegment } from './orphans.ts';

/**
 * Does the work for which the record at `ref` is due. It is idempotent, and safe to run late. The caller handles a
 * blob cleanup record, whose tick needs I/O.
 */
export function tickRecord(unitOfWork: UnitOfWork, ref: Exclude<DueRef, { kind: 'blobCleanup' }>): void {
  switch (ref.kind) {
    case 'endpoint':
      tickEndpoint(unitOfWork, ref);
      break;
    case 'segment':
      tickSegment(unitOfWork, ref);
      break;
    case 'group':
      tickGroupRecord(unitOfWork, ref);
      break;
    case 'deadLetter':
      tickDeadLetter(unitOfWork, ref);
      break;
    case 'retained':
    case 'taken':
      if (unitOfWork.get(ref)) unitOfWork.put(ref, undefined);
      break;
    default:
      throw new Error(`There is no tick for the record ${JSON.stringify(ref satisfies never)}.`);
  }
}

function tickEndpoint(unitOfWork: UnitOfWork, ref: RecordRef<'endpoint'>): void {
  const endpoint = unitOfWork.get(ref);
  if (!endpoint) return;
  if (endpoint.pinned && (endpoint.purgeAt ?? Infinity) <= unitOfWork.now) {
    purgeIfEmpty(unitOfWork, endpoint);
    return;
  }
  fireTimers(unitOfWork, endpoint);
  timeOutRequests(unitOfWork, endpoint);
  expireLifetime(unitOfWork, endpoint);
  if ((endpoint.retryAt ?? Infinity) <= unitOfWork.now) unblockEndpoint(unitOfWork, endpoint);
  if (hasPendingMaintenance(endpoint)) unitOfWork.postCommit.endpointsToMaintain.push(toEndpointAddress(endpoint));
}

function tickSegment(unitOfWork: UnitOfWork, ref: RecordRef<'segment'>): void {
  if (isInBlockedBand(ref)) recoverBlockedSegment(unitOfWork, ref);
  const endpoint = getEndpointOrRemoveSegment(unitOfWork, ref);
  const segment = unitOfWork.get(ref);
  if (endpoint && segment) expireEntries(unitOfWork, endpoint, { segment, ref, name: parseGroupName(ref.key) });
}

/** Deletes a cleared dead letter once its endpoint, through which its status is queried, no longer exists. */
function tickDeadLetter(unitOfWork: UnitOfWork, ref: RecordRef<'deadLetter'>): void {
  const deadLetter = unitOfWork.get(ref);
  if (!deadLetter?.cleared) return;
  const endpoint = findEndpoint(unitOfWork, deadLetter);
  unitOfWork.put(
    ref,
    endpoint && { ...deadLetter, cleared: { ...deadLetter.cleared, checkAt: getNextCheckTime(unitOfWork, endpoint) } },
  );
}

function tickGroupRecord(unitOfWork: UnitOfWork, ref: RecordRef<'group'>): void {
  const name = parseGroupName(ref.key);
  const groupRecord = getGroupRecord(unitOfWork, name);
  if (revokeLockIfExpired(unitOfWork, name) || groupRecord.ready || !groupRecord.inline) return;
  // The recovery scan cannot find an inline segment of an idle group, so the segment gets its own record.
  const { band, segment } = groupRecord.inline;
  unitOfWork.put(refs.segment(name.queue, { group: name.group, band }, segment.id, segment.last), {
    ...segment,
    createdAt: unitOfWork.now,
  });
  groupRecord.inline = undefined;
  saveGroupRecord(unitOfWork, name, groupRecord);
}
