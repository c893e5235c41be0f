import type { JsonText } from '../../protocol/fields.ts';
import type { GroupName } from '../records/endpoint-types.ts';
import type { GroupRecord } from '../records/group-types.ts';
import { computeShard } from '../records/indexes.ts';
import { refs } from '../records/keys.ts';
import { getQueue } from '../transaction/catalog-lookup.ts';
import { StaleReadError, type UnitOfWork } from '../transaction/unit-of-work.ts';
import { isPrivateGroup } from './private-names.ts';

const MAX_INLINE_STATE_CHARS = 1500;

export function getGroupRecord(unitOfWork: UnitOfWork, name: GroupName): GroupRecord {
  return unitOfWork.get(refs.group(name)) ?? {};
}

export function saveGroupRecord(unitOfWork: UnitOfWork, name: GroupName, groupRecord: GroupRecord): void {
  const isEmpty = Object.values(groupRecord).every((field) => field === undefined);
  unitOfWork.put(refs.group(name), isEmpty ? undefined : groupRecord);
}

/** Queues the group last among the ready groups of `priority`. Priority 0 makes it idle. */
export function setReadyPriority(
  unitOfWork: UnitOfWork,
  name: GroupName,
  groupRecord: GroupRecord,
  priority: number,
): void {
  const { catalog, nextOrderKey } = unitOfWork.environment;
  groupRecord.ready = priority
    ? { priority, orderKey: nextOrderKey(), shard: computeShard(name.group, getQueue(catalog, name.queue).shards) }
    : undefined;
  if (!priority) groupRecord.lastServedByBand = undefined;
  saveGroupRecord(unitOfWork, name, groupRecord);
}

/**
 * Marks the group ready at `priority`, after a segment was written to it. Does nothing if it is ready or locked at that
 * priority or higher: the transaction that lowers its priority is followed by a rescan.
 */
export function markGroupReady(unitOfWork: UnitOfWork, name: GroupName, priority: number): void {
  if ((getGroupRecord(unitOfWork, name).ready?.priority ?? 0) < priority) forceGroupReady(unitOfWork, name, priority);
}

/** Like `markGroupReady`, but always writes the record, so that a write based on an earlier scan conflicts. */
export function forceGroupReady(unitOfWork: UnitOfWork, name: GroupName, priority: number): void {
  const groupRecord = getGroupRecord(unitOfWork, name);
  if (groupRecord.lock) groupRecord.lock.remainingPriority = Math.max(groupRecord.lock.remainingPriority, priority);
  if ((groupRecord.ready?.priority ?? 0) < priority) setReadyPriority(unitOfWork, name, groupRecord, priority);
  else saveGroupRecord(unitOfWork, name, groupRecord);
}

export function hasState(groupRecord: GroupRecord): boolean {
  return groupRecord.state !== undefined || groupRecord.stateVersion !== undefined;
}

export function getGroupState(unitOfWork: UnitOfWork, name: GroupName, groupRecord: GroupRecord): JsonText {
  if (groupRecord.stateVersion === undefined) return groupRecord.state ?? 'null';
  const stateRecord = unitOfWork.getUnchecked(refs.groupState(name));
  if (stateRecord?.version !== groupRecord.stateVersion) throw new StaleReadError();
  return stateRecord.text;
}

export function setGroupState(unitOfWork: UnitOfWork, name: GroupName, groupRecord: GroupRecord, text: JsonText): void {
  if (text === getGroupState(unitOfWork, name, groupRecord)) return;
  const version = text.length > MAX_INLINE_STATE_CHARS ? unitOfWork.environment.newId() : undefined;
  if (version) unitOfWork.put(refs.groupState(name), { version, text });
  else if (groupRecord.stateVersion) unitOfWork.put(refs.groupState(name), undefined);
  groupRecord.stateVersion = version;
  groupRecord.state = version || text.trim() === 'null' ? undefined : text;
  saveGroupRecord(unitOfWork, name, groupRecord);
}

/** Adds `delta` to a private group's member count, and deletes its state when the count reaches 0. */
export function adjustMemberCount(unitOfWork: UnitOfWork, name: GroupName, delta: number): void {
  if (!isPrivateGroup(name.group)) return;
  const groupRecord = getGroupRecord(unitOfWork, name);
  groupRecord.memberCount = (groupRecord.memberCount ?? 1) + delta;
  if (groupRecord.memberCount <= 0) {
    groupRecord.memberCount = undefined;
    setGroupState(unitOfWork, name, groupRecord, 'null');
  }
  saveGroupRecord(unitOfWork, name, groupRecord);
}
