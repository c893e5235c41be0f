import type { ConversationDetail, EndpointView } from '../../protocol/admin-api.ts';
import type { Message } from '../../protocol/responses.ts';
import { getCurrentLocation, getOppositeEndpoint } from '../conversations/endpoint.ts';
import { toConversationView } from '../conversations/views.ts';
import { getGroupRecord } from '../groups/group-record.ts';
import { listSegments, toMessage } from '../messages/message-log.ts';
import type { Endpoint } from '../records/endpoint-types.ts';
import { refs } from '../records/keys.ts';
import type { Segment } from '../records/message-types.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { countUnreadAfter, toLockView } from './groups.ts';

/** The blocking messages of both endpoints must fit in one response. A longer body is available from `history`. */
const MAX_OPPOSITE_BODY_CHARS = 64 * 1024;

export function getConversationDetail(unitOfWork: UnitOfWork, endpoint: Endpoint): ConversationDetail {
  unitOfWork.requireLoaded([refs.endpoint(endpoint.opposite), refs.group(endpoint), refs.group(endpoint.opposite)]);
  const side = getEndpointView(unitOfWork, endpoint);
  const opposite = getEndpointView(unitOfWork, getOppositeEndpoint(unitOfWork, endpoint));
  if (side.blocking && (opposite.blocking?.body.length ?? 0) > MAX_OPPOSITE_BODY_CHARS) opposite.blocking = undefined;
  return { side, far: opposite };
}

export function getEndpointView(unitOfWork: UnitOfWork, endpoint: Endpoint): EndpointView {
  const { state, ...view } = toConversationView(endpoint, unitOfWork.now);
  const lock = toLockView(getGroupRecord(unitOfWork, endpoint), unitOfWork.now);
  const blocking = view.failure && findMessageAtCursor(unitOfWork, endpoint);
  return {
    ...view,
    status: state,
    waiting: countUnreadAfter(unitOfWork, endpoint),
    ...(lock && { lock }),
    ...(blocking && { blocking }),
  };
}

/** For each former and current location, the endpoint's segments starting at position `from`. */
export function listSegmentsByLocation(
  unitOfWork: UnitOfWork,
  endpoint: Endpoint,
  from: number,
  limit: number,
): Segment[][] {
  return [...(endpoint.formerLocations ?? []), getCurrentLocation(endpoint)].map((location) =>
    listSegments(unitOfWork, endpoint, from, limit, location).map(({ segment }) => segment),
  );
}

function findMessageAtCursor(unitOfWork: UnitOfWork, endpoint: Endpoint): Message | undefined {
  const position = endpoint.cursor + 1;
  const segment = listSegmentsByLocation(unitOfWork, endpoint, position, 1)
    .flat()
    .find(({ first }) => first <= position);
  const entry = segment && unitOfWork.getContent(segment)[position - segment.first];
  return entry && toMessage(endpoint, endpoint.opposite.service, endpoint.contract, entry, position);
}
