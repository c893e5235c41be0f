import type { EndError } from '../../protocol/requests.ts';
import { isPrivateGroup } from '../groups/private-names.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { assertNotEnded, getOppositeEndpoint, saveEndpoint } from './endpoint.ts';

/**
 * Only marks the endpoint as ended. Maintenance dead-letters its unread messages, and then appends the end message to
 * the opposite endpoint's log.
 */
export function endConversation(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  { error, silent }: { error?: EndError; silent?: true },
): void {
  assertNotEnded(endpoint);
  const opposite = getOppositeEndpoint(unitOfWork, endpoint);
  endpoint.ended = { processedThrough: endpoint.cursor, pendingEndMessage: { error }, silent };
  if (endpoint.timers) {
    const { queue, service, handle: conversation, timers } = endpoint;
    unitOfWork.postCommit.events.push({
      event: 'timers_cancelled',
      queue,
      service,
      conversation,
      count: timers.length,
    });
  }
  endpoint.reservations = endpoint.endAfterTimers = undefined;
  endpoint.timers =
    endpoint.sentRequests =
    endpoint.failure =
    endpoint.retryAt =
    endpoint.deliverSinglyThrough =
      undefined;
  leaveGroup(unitOfWork, endpoint);
  opposite.opposite.ended = true;
  saveEndpoint(unitOfWork, opposite);
}

/**
 * Defers the end until the endpoint's timers have been handled, and returns whether it did. This applies only if the
 * initiator was fire-and-forget: its end arrives with its messages, and does not mean that their work is done.
 */
export function deferEnd(unitOfWork: UnitOfWork, endpoint: Endpoint): boolean {
  if (!endpoint.timers || !(endpoint.opposite.fireAndForget || getOppositeEndpoint(unitOfWork, endpoint).ended?.silent))
    return false;
  endpoint.endAfterTimers = true;
  saveEndpoint(unitOfWork, endpoint);
  return true;
}

/** The first step of ending and of moving. */
export function leaveGroup(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  rotateFencingToken(unitOfWork, endpoint);
  if (isPrivateGroup(endpoint.group)) endpoint.groupsToLeave = [...(endpoint.groupsToLeave ?? []), endpoint.group];
}

/** Makes the commit of any reader that holds the endpoint's messages fail. */
export function rotateFencingToken(unitOfWork: UnitOfWork, endpoint: Endpoint): void {
  endpoint.fencingToken = unitOfWork.environment.newId().slice(0, 8);
  saveEndpoint(unitOfWork, endpoint);
}
