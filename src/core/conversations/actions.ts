import { isProblem } from '../../protocol/errors.ts';
import type { Action } from '../../protocol/requests.ts';
import type { ActionResult } from '../../protocol/responses.ts';
import { assertWithinLimits } from '../../protocol/transaction-size.ts';
import type { Endpoint, EndpointAddress } from '../records/endpoint-types.ts';
import { type RecordRef, refs } from '../records/keys.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { beginConversation } from './begin.ts';
import { deferEnd, endConversation } from './end.ts';
import { assertNotExpired, getEndpointByHandle } from './endpoint.ts';
import { moveConversation } from './move.ts';
import { type Caller, sendMessages } from './send.ts';
import { setTimer } from './timers.ts';

export const getActionDetails = (action: Action): { service?: string; conversation?: string } =>
  action.begin ?? action.send ?? action.end ?? action.timer ?? action.move ?? {};

/** The service that `action` explicitly acts as, if any. */
export const getActingService = (action: Action): string | undefined =>
  getActionDetails(action).service ?? action.service;

/**
 * Returns the existing endpoints that `actions` refer to, and asserts that the transaction is within the limits.
 * `otherItemCount` is the number of unhandled messages and user writes. The count is the worst case, so that whether a
 * request fits does not depend on the stored data.
 */
export function collectEndpointRefs(
  actions: Action[],
  service: string,
  otherItemCount: number,
  alreadyTouched: Omit<EndpointAddress, 'id'>[] = [],
): RecordRef<'endpoint'>[] {
  const refsById = new Map(alreadyTouched.map(refs.endpoint).map((ref) => [ref.id, ref]));
  let newConversationCount = 0;
  for (const action of actions) {
    const handle = getActionDetails(action).conversation;
    const ref =
      handle === undefined ? undefined : refs.endpoint({ service: getActingService(action) ?? service, handle });
    if (ref) refsById.set(ref.id, ref);
    else newConversationCount++;
  }
  assertWithinLimits({ conversations: refsById.size + newConversationCount, otherItems: otherItemCount });
  return [...refsById.values()];
}

/** Applies `actions` in order. Each action sees the changes of the earlier ones. */
export function applyActions(unitOfWork: UnitOfWork, caller: Caller, actions: Action[]): ActionResult[] {
  const oppositeRefs = actions.flatMap((action) => {
    const handle = (action.end ?? action.move)?.conversation;
    const endpoint =
      handle && unitOfWork.getUnchecked(refs.endpoint({ service: getActingService(action) ?? caller.service, handle }));
    return endpoint ? [refs.endpoint(endpoint.opposite)] : [];
  });
  unitOfWork.requireLoaded(oppositeRefs);
  return actions.map((action, index) => {
    try {
      return applyAction(unitOfWork, { ...caller, service: getActingService(action) ?? caller.service }, action);
    } catch (error) {
      if (actions.length === 1 || !isProblem(error)) throw error;
      throw error.with({ message: `actions[${index}]: ${error.message}` });
    }
  });
}

function applyAction(unitOfWork: UnitOfWork, caller: Caller, action: Action): ActionResult {
  const getEndpoint = (): Endpoint =>
    getEndpointByHandle(unitOfWork, caller.service, getActionDetails(action).conversation ?? '');
  if (action.begin) return beginConversation(unitOfWork, caller, action.begin);
  if (action.send) return sendMessages(unitOfWork, caller, getEndpoint(), action.send.messages);
  // In a commit a second end is a no-op, because a handler of parley.Undelivered cannot know if its endpoint ended.
  if (action.end && !(caller.locked && getEndpoint().ended)) {
    const { error, afterTimers } = action.end;
    if (!(afterTimers && !error && deferEnd(unitOfWork, getEndpoint())))
      endConversation(unitOfWork, getEndpoint(), { error });
  }
  if (action.move) moveConversation(unitOfWork, getEndpoint(), action.move.group);
  if (action.timer) {
    setTimer(unitOfWork, getEndpoint(), action.timer);
    if (!caller.locked && (action.timer.after ?? action.timer.at) != null)
      assertNotExpired(getEndpoint(), unitOfWork.now);
  }
  return {};
}
