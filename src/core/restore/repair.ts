import { appendToOpposite, appendToSelf, createSystemMessage } from '../conversations/append.ts';
import { createCounters } from '../conversations/begin.ts';
import { getCurrentLocation, isClosed, saveEndpoint, toEndpointAddress } from '../conversations/endpoint.ts';
import { addFormerLocation, isSameLocation } from '../conversations/move.ts';
import { forceGroupReady, getGroupRecord, saveGroupRecord, setReadyPriority } from '../groups/group-record.ts';
import type { Endpoint, GroupName } from '../records/endpoint-types.ts';
import { refs } from '../records/keys.ts';
import type { Entry } from '../records/message-types.ts';
import { ABORT_ERRORS, abortRoutedConversation } from '../routing/abort.ts';
import { createControlMessage } from '../routing/close.ts';
import { CONTROL_TYPES, isProxy, isRouted } from '../routing/names.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import type { BackupSegment, LogRepairPlan } from './log-plan.ts';

/** An endpoint and the repair plan for its log. */
export interface EndpointRepair {
  endpoint: Endpoint;
  plan: LogRepairPlan<BackupSegment>;
}

/** Removes the group's lock, whose reader no longer exists, and reconciles `stateVersion` with the state record. */
export function repairGroupRecord(unitOfWork: UnitOfWork, name: GroupName): void {
  unitOfWork.requireLoaded([refs.group(name), refs.groupState(name)]);
  const groupRecord = getGroupRecord(unitOfWork, name);
  const stateRecord = unitOfWork.get(refs.groupState(name));
  if (stateRecord && groupRecord.stateVersion === undefined) {
    unitOfWork.put(refs.groupState(name), undefined);
  } else if (groupRecord.stateVersion !== stateRecord?.version) {
    groupRecord.stateVersion = stateRecord?.version;
    saveGroupRecord(unitOfWork, name, groupRecord);
  }
  if (!groupRecord.lock) return;
  groupRecord.lock = undefined;
  setReadyPriority(unitOfWork, name, groupRecord, groupRecord.ready?.priority ?? 0);
}

/** Replaces an opposite endpoint that the backup lacks with one that has ended and receives nothing. */
export function createPlaceholderEndpoint(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  const { contract, catalogVersion, priority, createdAt, queue, group, opposite } = endpoint;
  if (isRouted(endpoint)) opposite.queue = queue;
  opposite.ended = true;
  endpoint.lastReportedSequence = undefined;
  saveEndpoint(unitOfWork, endpoint);
  saveEndpoint(unitOfWork, {
    ...toEndpointAddress(opposite),
    ...createCounters(opposite.id),
    queue: opposite.queue,
    group: opposite.group,
    role: endpoint.role === 'initiator' ? 'target' : 'initiator',
    contract,
    catalogVersion,
    priority,
    createdAt,
    opposite: { ...toEndpointAddress(endpoint), queue, group },
    ended: { processedThrough: 0, silent: true },
  });
}

export function fillGap(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  { first, last }: { first: number; last: number },
): void {
  const tombstoneEntry: Entry = { type: '', sequence: 0, body: 'null', sentAt: unitOfWork.now, tombstone: true };
  const ref = refs.segment(endpoint.queue, getCurrentLocation(endpoint), endpoint.id, last);
  const content = Array.from({ length: last - first + 1 }, () => tombstoneEntry);
  unitOfWork.get(ref);
  unitOfWork.put(ref, { ...toEndpointAddress(endpoint), first, last, createdAt: unitOfWork.now, content });
}

/**
 * Reconciles two endpoints, and marks their groups ready for pending entries. If the conversation is damaged or routed,
 * each open endpoint receives an error. Returns which of the two applied, if any.
 */
export function repairConversation(
  unitOfWork: UnitOfWork,
  a: EndpointRepair,
  b: EndpointRepair,
  isSuspect: boolean,
): 'routed' | 'damaged' | undefined {
  const sides = [a.endpoint, b.endpoint];
  const proxy = sides.find(isProxy);
  const before = JSON.stringify(sides);
  reconcileCounters(a, b.endpoint);
  reconcileCounters(b, a.endpoint);
  const damaged = isSuspect || a.plan.damaged || b.plan.damaged;
  const wasClosed = sides.every(isClosed);
  if (wasClosed && !damaged) return undefined;

  for (const side of sides) side.purgeAt = undefined;
  if (JSON.stringify(sides) !== before || damaged) for (const side of sides) saveEndpoint(unitOfWork, side);
  if (proxy?.remote.aborted) {
    // The backup may hold only part of the abort's transaction.
    const localEndpoint = proxy === a.endpoint ? b.endpoint : a.endpoint;
    localEndpoint.closeAppended = localEndpoint.opposite.ended = true;
    appendToOpposite(unitOfWork, localEndpoint, createControlMessage(unitOfWork, CONTROL_TYPES.close));
    // It may also lack the error message that reported the abort.
    if (!localEndpoint.ended && !proxy.ended?.pendingEndMessage)
      appendToSelf(unitOfWork, localEndpoint, createSystemMessage(unitOfWork, 'parley.Error', ABORT_ERRORS.restored));
  } else if (proxy) abortRoutedConversation(unitOfWork, proxy, ABORT_ERRORS.restored);
  else if (damaged) {
    for (const side of sides)
      if (!side.ended)
        appendToSelf(unitOfWork, side, createSystemMessage(unitOfWork, 'parley.Error', ABORT_ERRORS.restored));
  }
  for (const { endpoint, plan } of [a, b]) {
    if (endpoint.cursor < plan.lastAppendedPosition) forceGroupReady(unitOfWork, endpoint, endpoint.priority);
  }
  return proxy ? 'routed' : damaged ? 'damaged' : undefined;
}

function reconcileCounters({ endpoint, plan }: EndpointRepair, sender: Endpoint): void {
  sender.lastAppendedPosition = plan.lastAppendedPosition;
  sender.lastSentSequence = plan.lastSentSequence;
  sender.opposite.group = endpoint.group;
  for (const location of plan.locations)
    if (!isSameLocation(location, getCurrentLocation(endpoint))) addFormerLocation(endpoint, location);
  // A proxy's `ended` is not set when its remote endpoint ends.
  if (!endpoint.remote) sender.opposite.ended = endpoint.ended ? true : undefined;
}
