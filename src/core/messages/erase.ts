import type { EraseResponse } from '../../protocol/admin-api.ts';
import { ParleyError, quoteText } from '../../protocol/errors.ts';
import { endConversation, rotateFencingToken } from '../conversations/end.ts';
import {
  getCurrentLocation,
  getEndpointByHandle,
  getOppositeEndpoint,
  isClosed,
  saveEndpoint,
} from '../conversations/endpoint.ts';
import type { Endpoint, EndpointAddress } from '../records/endpoint-types.ts';
import { keyRanges, refs, STORED_BODY_KINDS } from '../records/keys.ts';
import { closeWithoutNotifyingPeer } from '../routing/abort.ts';
import { isProxy, isRouted } from '../routing/names.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { listSegments, removeSegment } from './message-log.ts';

/** This many records of the maximum size fit in one transaction. */
const MAX_STEP_ITEMS = 60;

type EndpointName = Omit<EndpointAddress, 'id'>;

/**
 * Runs one transaction of erasing a conversation. The first step closes both endpoints, so that nothing more is sent or
 * delivered, and the last deletes them. An interrupted erase leaves an ordinary closed conversation.
 */
export function runEraseStep(unitOfWork: UnitOfWork, endpointName: EndpointName, force: boolean): EraseResponse {
  const endpoint = unitOfWork.get(refs.endpoint(endpointName));
  // Throws `unknown_conversation`: a proxy is erased only together with its local endpoint.
  if (endpoint?.remote) getEndpointByHandle(unitOfWork, endpointName.service, endpointName.handle);
  if (!endpoint) {
    const step = applyRemovals(iterateStoredBodyRemovals(unitOfWork, endpointName));
    if (step.records === 0) getEndpointByHandle(unitOfWork, endpointName.service, endpointName.handle);
    return step;
  }
  const opposite = getOppositeEndpoint(unitOfWork, endpoint);
  const sides = [endpoint, opposite];
  if (!endpoint.erasing) {
    if (!force) assertClosed(endpoint);
    if (isProxy(opposite) && !isClosed(opposite)) closeWithoutNotifyingPeer(opposite, endpoint);
    for (const side of sides) {
      if (!isClosed(side)) forceClose(unitOfWork, side);
      side.erasing = true;
      saveEndpoint(unitOfWork, side);
    }
    return { records: 0, done: false };
  }
  const step = applyRemovals(iterateRemovals(unitOfWork, sides));
  // Routed endpoints stay until `purgeAt`, or a delayed transfer batch would begin the conversation again.
  if (!step.done || isRouted(endpoint)) return step;
  for (const side of sides) unitOfWork.put(refs.endpoint(side), undefined);
  return { records: step.records + sides.length, done: true };
}

function assertClosed(endpoint: Endpoint): void {
  if (isClosed(endpoint)) return;
  const remedy = 'Wait for that, or erase it by force.';
  const detail = `Conversation ${quoteText(endpoint.handle)} stays open until both sides have ended and read their system messages. ${remedy}`;
  throw new ParleyError('conversation_open', detail);
}

function forceClose(unitOfWork: UnitOfWork, side: Endpoint): void {
  if (!side.ended) endConversation(unitOfWork, side, {});
  // No entry at or before the cursor is ever delivered.
  side.cursor = getOppositeEndpoint(unitOfWork, side).lastAppendedPosition;
  side.ended = { processedThrough: side.cursor, silent: true };
  side.failure = side.retryAt = side.skipPosition = undefined;
  rotateFencingToken(unitOfWork, side);
  unitOfWork.postCommit.possiblyEmptyGroups.push({ queue: side.queue, group: side.group });
}

function applyRemovals(removals: Iterable<() => void>): EraseResponse {
  let recordCount = 0;
  for (const remove of removals) {
    if (recordCount === MAX_STEP_ITEMS) return { records: recordCount, done: false };
    remove();
    recordCount++;
  }
  return { records: recordCount, done: true };
}

/** Segments are read before stored bodies, since a consumed segment may concurrently become a retained one. */
function* iterateRemovals(unitOfWork: UnitOfWork, sides: Endpoint[]): Generator<() => void> {
  for (const side of sides) {
    for (const location of [...(side.formerLocations ?? []), getCurrentLocation(side)]) {
      for (const located of listSegments(unitOfWork, side, 0, MAX_STEP_ITEMS + 1, location))
        yield () => removeSegment(unitOfWork, located);
    }
    yield* iterateStoredBodyRemovals(unitOfWork, side);
  }
}

function* iterateStoredBodyRemovals(
  unitOfWork: UnitOfWork,
  owner: EndpointName & { id?: string },
): Generator<() => void> {
  for (const kind of STORED_BODY_KINDS) {
    for (const { ref } of unitOfWork.getRange(keyRanges.storedBodies(kind, owner, MAX_STEP_ITEMS + 1)))
      yield () => unitOfWork.put(ref, undefined);
  }
}
