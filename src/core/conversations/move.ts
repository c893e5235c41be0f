import { adjustMemberCount, getGroupRecord } from '../groups/group-record.ts';
import { assertGroupExists } from '../groups/membership.ts';
import { parseGroupCreator } from '../groups/private-names.ts';
import type { Endpoint, SegmentLocation } from '../records/endpoint-types.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { leaveGroup } from './end.ts';
import { assertNotEnded, getCurrentLocation, getOppositeEndpoint, removeWhere, saveEndpoint } from './endpoint.ts';

/** New segments go to `group` immediately. Maintenance forwards the segments that were already queued. */
export function moveConversation(unitOfWork: UnitOfWork, endpoint: Endpoint, group: string): void {
  assertNotEnded(endpoint);
  if (group === endpoint.group) return;
  const opposite = getOppositeEndpoint(unitOfWork, endpoint);
  const name = { queue: endpoint.queue, group };
  const isCreator = parseGroupCreator(group)?.id === endpoint.id;
  if (!isCreator) assertGroupExists(unitOfWork, name);
  const isReturning = isCreator && !endpoint.groupsToLeave?.includes(group);
  // A creator that returns to its empty group becomes the only member again.
  adjustMemberCount(
    unitOfWork,
    name,
    isReturning && getGroupRecord(unitOfWork, name).memberCount === undefined ? 0 : +1,
  );

  const previousLocation = getCurrentLocation(endpoint);
  leaveGroup(unitOfWork, endpoint);
  endpoint.group = opposite.opposite.group = group;
  saveEndpoint(unitOfWork, opposite);
  if (opposite.lastAppendedPosition > endpoint.cursor) addFormerLocation(endpoint, previousLocation);
  endpoint.formerLocations = removeWhere(endpoint.formerLocations, (location) =>
    isSameLocation(location, getCurrentLocation(endpoint)),
  );
}

export const hasFormerLocation = (endpoint: Endpoint, location: SegmentLocation): boolean =>
  endpoint.formerLocations?.some((existing) => isSameLocation(existing, location)) ?? false;

export function addFormerLocation(endpoint: Endpoint, location: SegmentLocation): void {
  if (!hasFormerLocation(endpoint, location))
    endpoint.formerLocations = [...(endpoint.formerLocations ?? []), location];
}

export const isSameLocation = (a: SegmentLocation, b: SegmentLocation): boolean =>
  a.group === b.group && a.band === b.band;
