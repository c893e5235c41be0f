import { limits } from '../../protocol/limits.ts';
import { appendToOpposite, createSystemMessage, writeSegments } from '../conversations/append.ts';
import { endConversation } from '../conversations/end.ts';
import {
  getOppositeEndpoint,
  hasBothEnded,
  hasPendingMaintenance,
  saveEndpoint,
  toEndpointAddress,
} from '../conversations/endpoint.ts';
import { outlivesStatus } from '../conversations/expire.ts';
import { adjustMemberCount } from '../groups/group-record.ts';
import { listLocationsToForward, markReadyIfPending } from '../messages/maintenance.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import { refs } from '../records/keys.ts';
import { appendCloseMessage, isClosedInBothDirections, reportReadProgress } from '../routing/close.ts';
import { isRouted } from '../routing/names.ts';
import { timing } from '../timing.ts';
import type { UnitOfWork } from './unit-of-work.ts';

/**
 * The last step of every transaction function. Runs the maintenance that reads no segments, schedules the rest, and
 * writes the pending entries. `reservedItemCount` items of the transaction are left for the user's writes.
 */
export function finalizeTransaction(unitOfWork: UnitOfWork, reservedItemCount: number): void {
  for (const endpoint of unitOfWork.listWritten('endpoint')) {
    if (endpoint.endAfterTimers && !endpoint.timers) endConversation(unitOfWork, endpoint, {});
    reportReadProgress(unitOfWork, endpoint);
  }
  // An ended endpoint's maintenance depends on the opposite `lastAppendedPosition`, so both are written together.
  const coupledEndpoints = unitOfWork
    .listWritten('endpoint')
    .filter(
      (endpoint) =>
        endpoint.ended || (endpoint.opposite.ended && (endpoint.remote || unitOfWork.pendingEntries.has(endpoint.id))),
    );
  unitOfWork.requireLoaded(coupledEndpoints.map((endpoint) => refs.endpoint(endpoint.opposite)));
  for (const endpoint of coupledEndpoints) saveEndpoint(unitOfWork, getOppositeEndpoint(unitOfWork, endpoint));

  const endpoints = unitOfWork.listWritten('endpoint');
  for (const endpoint of endpoints) appendEndMessage(unitOfWork, endpoint);
  for (const endpoint of endpoints) appendCloseMessage(unitOfWork, endpoint);
  leaveGroups(unitOfWork, endpoints, limits.itemsPerTransaction - reservedItemCount);
  for (const endpoint of endpoints) scheduleMaintenance(unitOfWork, endpoint);
  for (const endpoint of endpoints) closeIfDone(unitOfWork, endpoint);
  writeSegments(unitOfWork);
}

function appendEndMessage(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  const { ended } = endpoint;
  if (
    !ended?.pendingEndMessage ||
    ended.processedThrough < getOppositeEndpoint(unitOfWork, endpoint).lastAppendedPosition
  )
    return;
  const { error } = ended.pendingEndMessage;
  ended.pendingEndMessage = undefined;
  // A peer needs this end message in order to close the conversation, even if its own endpoint has ended.
  if (isRouted(endpoint) ? endpoint.closeAppended : endpoint.opposite.ended) return;
  appendToOpposite(
    unitOfWork,
    endpoint,
    error ? createSystemMessage(unitOfWork, 'parley.Error', error) : createSystemMessage(unitOfWork, 'parley.End', {}),
  );
}

function leaveGroups(unitOfWork: UnitOfWork, endpoints: Endpoint[], maxItemCount: number): void {
  const leavingEndpoints = endpoints.filter((endpoint) => endpoint.groupsToLeave);
  unitOfWork.requireLoaded(
    leavingEndpoints.flatMap(({ queue, groupsToLeave = [] }) =>
      groupsToLeave.slice(0, 1).map((group) => refs.group({ queue, group })),
    ),
  );
  for (const endpoint of leavingEndpoints) {
    while (endpoint.groupsToLeave && unitOfWork.itemCount + 2 <= maxItemCount) {
      const [group = '', ...rest] = endpoint.groupsToLeave;
      adjustMemberCount(unitOfWork, { queue: endpoint.queue, group }, -1);
      endpoint.groupsToLeave = rest.length > 0 ? rest : undefined;
    }
  }
}

function scheduleMaintenance(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  const needsMaintenance =
    endpoint.groupsToLeave !== undefined ||
    endpoint.skipPosition !== undefined ||
    listLocationsToForward(endpoint, unitOfWork.now).length > 0 ||
    (endpoint.ended !== undefined &&
      endpoint.ended.processedThrough < getOppositeEndpoint(unitOfWork, endpoint).lastAppendedPosition);
  // Receives skip an endpoint with pending maintenance, so its group may have become idle.
  if (!needsMaintenance && hasPendingMaintenance(endpoint)) markReadyIfPending(unitOfWork, endpoint);
  endpoint.maintenanceDueAt = needsMaintenance ? unitOfWork.now + timing.recoveryDelayMs : undefined;
  if (needsMaintenance) unitOfWork.postCommit.endpointsToMaintain.push(toEndpointAddress(endpoint));
}

function closeIfDone(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  const isRoutedConversation = endpoint.remote !== undefined || isRouted(endpoint);
  const isFinished = isRoutedConversation ? isClosedInBothDirections(unitOfWork, endpoint) : hasBothEnded(endpoint);
  if (!isFinished) return;
  const opposite = getOppositeEndpoint(unitOfWork, endpoint);
  const isDrained =
    endpoint.cursor === opposite.lastAppendedPosition && opposite.cursor === endpoint.lastAppendedPosition;
  if (!isDrained || hasPendingMaintenance(endpoint) || hasPendingMaintenance(opposite)) return;
  const retainsLonger = ({ queue }: Endpoint): boolean =>
    outlivesStatus(unitOfWork, unitOfWork.environment.catalog.queues.get(queue)?.retentionMs);
  if (opposite.pinned || retainsLonger(endpoint) || retainsLonger(opposite)) endpoint.pinned = true;
  endpoint.purgeAt ??=
    unitOfWork.now +
    Math.max(unitOfWork.environment.keepStatusMs, isRoutedConversation ? timing.minRoutedRetentionMs : 0);
}
