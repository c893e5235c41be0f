import { ParleyError, quoteText } from '../../protocol/errors.ts';
import { labelSchema } from '../../protocol/fields.ts';
import type { Batch } from '../../protocol/responses.ts';
import { isBlocked, saveEndpoint } from '../conversations/endpoint.ts';
import { toMessage } from '../messages/message-log.ts';
import type { Endpoint, GroupName } from '../records/endpoint-types.ts';
import type { DeliveredRange, GroupRecord, Lock } from '../records/group-types.ts';
import { getPriorityBand, refs } from '../records/keys.ts';
import type { Entry } from '../records/message-types.ts';
import { timing, toIsoTime } from '../timing.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { recordFailure } from './failure.ts';
import { getGroupRecord, getGroupState, saveGroupRecord, setReadyPriority } from './group-record.ts';

/** The entries after one endpoint's cursor that are to be delivered, and the number of records that hold them. */
export interface DeliverableRange {
  endpoint: Endpoint;
  entries: Entry[];
  segmentCount: number;
}

/** A parsed lock token. It includes the group, so that a commit can locate the group record. */
export interface LockRef extends GroupName {
  id: string;
}

export const formatLockToken = ({ id, group }: LockRef): string => `${id}.${Buffer.from(group).toString('base64url')}`;

export function parseLockToken(queue: string, token: string): LockRef {
  const [, id, encoded = ''] = /^([\w-]{16})\.([\w-]{2,})$/.exec(token) ?? [];
  const group = Buffer.from(encoded, 'base64url').toString();
  if (id && labelSchema.safeParse(group).success) return { queue, id, group };
  throw new ParleyError('lock_lost', `${quoteText(token)} is not a lock token. Use the "lock" of a receive response.`);
}

export interface LockOptions {
  lockMs: number;
  /** See `confirms` in a receive request. */
  confirms?: boolean;
  /** The reader has yet to start. */
  forNewReader?: boolean;
  /** The lock's id. Default: a newly generated id. */
  id?: string;
}

function toDeliveredRange({ endpoint, entries, segmentCount }: DeliverableRange): DeliveredRange {
  const { service, handle, fencingToken, cursor } = endpoint;
  const lastSequence = entries.findLast((entry) => entry.sequence)?.sequence ?? 0;
  return { service, handle, fencingToken, from: cursor + 1, to: cursor + entries.length, lastSequence, segmentCount };
}

export function lockGroup(
  unitOfWork: UnitOfWork,
  name: GroupName,
  deliverable: DeliverableRange[],
  remainingPriority: number,
  options: LockOptions,
): Batch {
  const { lockMs, confirms } = options;
  const groupRecord = getGroupRecord(unitOfWork, name);
  const ranges = deliverable.map(toDeliveredRange);
  const lock: Lock = {
    id: options.id ?? unitOfWork.environment.newId(),
    acquiredAt: unitOfWork.now,
    until: unitOfWork.now + lockMs,
    ranges,
    remainingPriority,
  };
  if (lockMs > timing.longLockMs) lock.deindexed = true;
  if (options.forNewReader) lock.readerNotStarted = true;
  const firstEndpoint = deliverable[0]?.endpoint;
  const mustConfirm = confirms && firstEndpoint && (firstEndpoint.deliverSinglyThrough ?? 0) > firstEndpoint.cursor;
  // Throttling can outlast a healthy reader's lock, so only a second expiry counts as a failure of the message.
  if (confirms) lock[mustConfirm ? 'unconfirmed' : 'exempt'] = true;
  groupRecord.lock = lock;
  saveGroupRecord(unitOfWork, name, groupRecord);
  return {
    lock: formatLockToken({ ...name, id: lock.id }),
    lockedUntil: toIsoTime(lock.until),
    queue: name.queue,
    group: name.group,
    state: getGroupState(unitOfWork, name, groupRecord),
    attempt: (deliverable[0]?.endpoint.failure?.attempts ?? 0) + 1,
    messages: deliverable.flatMap(({ endpoint, entries }) =>
      entries.map((entry, index) =>
        toMessage(endpoint, endpoint.opposite.service, endpoint.contract, entry, endpoint.cursor + 1 + index),
      ),
    ),
    ...(mustConfirm && { mustConfirm }),
  };
}

/** Throws `lock_lost` unless the lock is held and has not expired. */
export function getLockedGroupRecord(unitOfWork: UnitOfWork, lockRef: LockRef): GroupRecord & { lock: Lock } {
  const groupRecord = getGroupRecord(unitOfWork, lockRef);
  if (groupRecord.lock?.id !== lockRef.id) {
    throw createLockLostError(
      `The lock is not held on queue ${lockRef.queue}: it was released, or it expired and was taken over.`,
    );
  }
  if (groupRecord.lock.until <= unitOfWork.now)
    throw createLockLostError(`The lock expired at ${toIsoTime(groupRecord.lock.until)}.`);
  return groupRecord as GroupRecord & { lock: Lock };
}

export function createLockLostError(cause: string): ParleyError {
  return new ParleyError('lock_lost', `${cause} Nothing was changed. Receive again.`);
}

export const hasLockExpired = (lock: Pick<Lock, 'until'>, now: number): boolean =>
  lock.until + timing.maxClockSkewMs <= now;

/** The endpoint of `range`, unless its fencing token or cursor has changed since the delivery. */
export function findRangeEndpoint(unitOfWork: UnitOfWork, range: DeliveredRange): Endpoint | undefined {
  const endpoint = unitOfWork.get(refs.endpoint(range));
  return endpoint?.fencingToken === range.fencingToken && endpoint.cursor === range.from - 1 ? endpoint : undefined;
}

/** Also deindexes the lock, because every receive would otherwise have to skip the group in the ready index. */
export function renewLock(unitOfWork: UnitOfWork, lockRef: LockRef, lockMs: number): number {
  const groupRecord = getLockedGroupRecord(unitOfWork, lockRef);
  const { lock } = groupRecord;
  lock.until = unitOfWork.now + lockMs;
  lock.deindexed = true;
  lock.readerNotStarted = undefined;
  lock.unconfirmed = undefined;
  saveGroupRecord(unitOfWork, lockRef, groupRecord);
  return lock.until;
}

export function deindexLock(unitOfWork: UnitOfWork, name: GroupName): void {
  const groupRecord = getGroupRecord(unitOfWork, name);
  if (!groupRecord.lock || groupRecord.lock.deindexed) return;
  groupRecord.lock.deindexed = true;
  saveGroupRecord(unitOfWork, name, groupRecord);
}

/** Unlocks the group. `unfinished` lists the endpoints with delivered entries that must be delivered again. */
export function releaseLock(
  unitOfWork: UnitOfWork,
  name: GroupName,
  unfinished: Endpoint[],
  lastServed?: Endpoint,
): void {
  const groupRecord = getGroupRecord(unitOfWork, name);
  const waiting = unfinished.filter(
    (endpoint) => endpoint.group === name.group && !isBlocked(endpoint, unitOfWork.now),
  );
  const priority = Math.max(groupRecord.lock?.remainingPriority ?? 0, ...waiting.map((endpoint) => endpoint.priority));
  if (priority < (groupRecord.ready?.priority ?? 0))
    unitOfWork.postCommit.groupsToRescan.push({ queue: name.queue, group: name.group });
  groupRecord.lock = undefined;
  if (lastServed)
    groupRecord.lastServedByBand = {
      ...groupRecord.lastServedByBand,
      [getPriorityBand(lastServed.priority)]: lastServed.id,
    };
  setReadyPriority(unitOfWork, name, groupRecord, priority);
}

/** The endpoints whose entries a lock still holds. */
export function listLockedEndpoints(
  unitOfWork: UnitOfWork,
  lock: Lock,
): { endpoint: Endpoint; range: DeliveredRange }[] {
  unitOfWork.requireLoaded(lock.ranges.map(refs.endpoint));
  return lock.ranges.flatMap((range) => {
    const endpoint = findRangeEndpoint(unitOfWork, range);
    return endpoint ? [{ endpoint, range }] : [];
  });
}

/**
 * Unlocks a group whose reader crashed. The crash counts as a failure only for a message that was delivered alone.
 * Otherwise the batch's entries are redelivered one at a time.
 */
export function releaseCrashedLock(
  unitOfWork: UnitOfWork,
  name: GroupName,
  lock: Lock,
  error: string,
  failedAt: number,
): void {
  const isAttributable =
    lock.ranges.length === 1 &&
    !((lock.readerNotStarted || lock.unconfirmed || lock.exempt) && failedAt === lock.until);
  const locked = listLockedEndpoints(unitOfWork, lock);
  for (const { endpoint, range } of locked) {
    if (isAttributable && range.from === range.to)
      recordFailure(unitOfWork, endpoint, { sequence: range.lastSequence }, error, failedAt);
    else {
      endpoint.deliverSinglyThrough = Math.max(endpoint.deliverSinglyThrough ?? 0, range.to);
      saveEndpoint(unitOfWork, endpoint);
    }
  }
  releaseLock(
    unitOfWork,
    name,
    locked.map(({ endpoint }) => endpoint),
  );
}

/** Releases the group's lock without counting a failure. Returns whether the group was locked. */
export function forceUnlock(unitOfWork: UnitOfWork, name: GroupName): boolean {
  const { lock } = getGroupRecord(unitOfWork, name);
  if (!lock) return false;
  const locked = listLockedEndpoints(unitOfWork, lock).map(({ endpoint }) => endpoint);
  releaseLock(unitOfWork, name, locked);
  return true;
}

/** Releases a lock that no handler has seen, if it is held. */
export function releaseUndeliveredLock(unitOfWork: UnitOfWork, lockRef: LockRef): void {
  if (getGroupRecord(unitOfWork, lockRef).lock?.id === lockRef.id) forceUnlock(unitOfWork, lockRef);
}

/** The lock's expiry will not count as a failure of its message. */
export function exemptLock(unitOfWork: UnitOfWork, lockRef: LockRef): void {
  const groupRecord = getGroupRecord(unitOfWork, lockRef);
  if (groupRecord.lock?.id !== lockRef.id) return;
  groupRecord.lock.exempt = true;
  saveGroupRecord(unitOfWork, lockRef, groupRecord);
}

/** Returns whether there was an expired lock to revoke. */
export function revokeLockIfExpired(unitOfWork: UnitOfWork, name: GroupName): boolean {
  const { lock } = getGroupRecord(unitOfWork, name);
  if (!lock || !hasLockExpired(lock, unitOfWork.now)) return false;
  releaseCrashedLock(unitOfWork, name, lock, 'The lock expired before the reader committed.', lock.until);
  return true;
}
