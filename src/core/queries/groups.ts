import type { ConversationRow, GroupView } from '../../protocol/admin-api.ts';
import { findEndpoint, isBlocked } from '../conversations/endpoint.ts';
import { toConversationView } from '../conversations/views.ts';
import { getGroupRecord } from '../groups/group-record.ts';
import { isPositionTaken } from '../messages/taken-ranges.ts';
import type { Endpoint, GroupName } from '../records/endpoint-types.ts';
import type { GroupRecord } from '../records/group-types.ts';
import { keyRanges, PREFIX_END, refs } from '../records/keys.ts';
import type { Segment } from '../records/message-types.ts';
import { toIsoTime } from '../timing.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';

const INITIAL_SEGMENT_LIMIT = 10;
/** Of the groups with more segments, this many get a second query of `extendedSegmentLimit` segments. */
const MAX_EXTENDED_QUERIES = 4;

/** One endpoint's pending entries in a group. */
export interface Backlog {
  endpoint: Endpoint;
  depth: number;
  oldestAt: number;
}

export interface GroupInspection extends GroupName {
  groupRecord: GroupRecord;
  backlogs: Backlog[];
  /** The group may have more conversations. The depths in `backlogs` are still complete. */
  truncated: boolean;
}

/** Reads a bounded number of each group's segments. A longer backlog's depth is computed from its two endpoints. */
export function inspectGroups(
  unitOfWork: UnitOfWork,
  names: GroupName[],
  extendedSegmentLimit = 100,
): GroupInspection[] {
  unitOfWork.requireLoaded(
    names.map(refs.group),
    names.map((name) => keyRanges.groupSegments(name, '0', INITIAL_SEGMENT_LIMIT)),
  );
  let extendedQueryCount = 0;
  const windows = names.map((name) => {
    const first = unitOfWork.getRange(keyRanges.groupSegments(name, '0', INITIAL_SEGMENT_LIMIT));
    const last = first[INITIAL_SEGMENT_LIMIT - 1];
    const nextSortKey = last && `${last.ref.key.sort[0]}#${last.record.id}${PREFIX_END}`;
    return {
      name,
      first,
      last,
      next: nextSortKey
        ? keyRanges.groupSegments(
            name,
            nextSortKey,
            extendedQueryCount++ < MAX_EXTENDED_QUERIES ? extendedSegmentLimit : 1,
          )
        : undefined,
    };
  });
  unitOfWork.requireLoaded(
    [],
    windows.flatMap(({ next }) => next ?? []),
  );

  const samples = windows.map(({ name, first, last, next }) => {
    const groupRecord = getGroupRecord(unitOfWork, name);
    const second = next ? unitOfWork.getRange(next) : [];
    const truncatedAt = next && second[next.limit - 1];
    const segments = [
      ...(groupRecord.inline ? [groupRecord.inline.segment] : []),
      ...[...first, ...second].map(({ record }) => record),
    ];
    return {
      name,
      groupRecord,
      segments,
      boundarySegments: [last, truncatedAt].flatMap((boundary) => boundary?.record ?? []),
      truncated: truncatedAt !== undefined,
    };
  });
  unitOfWork.requireLoaded(samples.flatMap(({ segments }) => segments.map(refs.endpoint)));
  const oppositeAddresses = samples.flatMap(({ boundarySegments }) =>
    boundarySegments.flatMap((segment) => findEndpoint(unitOfWork, segment)?.opposite ?? []),
  );
  unitOfWork.requireLoaded(oppositeAddresses.map(refs.endpoint));
  return samples.map(({ name, groupRecord, segments, boundarySegments, truncated }) => ({
    ...name,
    groupRecord,
    truncated,
    backlogs: computeBacklogs(unitOfWork, segments, boundarySegments),
  }));
}

function computeBacklogs(unitOfWork: UnitOfWork, segments: Segment[], boundarySegments: Segment[]): Backlog[] {
  const byId = new Map<string, Backlog>();
  for (const segment of segments) {
    const endpoint = findEndpoint(unitOfWork, segment);
    if (!endpoint) continue;
    const { depth, oldestAt } = getSegmentBacklog(endpoint, segment);
    const remainingDepth = boundarySegments.includes(segment)
      ? countUnreadAfter(unitOfWork, endpoint, segment.last)
      : 0;
    if (depth + remainingDepth === 0) continue;
    const backlog = byId.get(segment.id) ?? { endpoint, depth: 0, oldestAt: Infinity };
    backlog.depth += depth + remainingDepth;
    backlog.oldestAt = Math.min(backlog.oldestAt, oldestAt);
    byId.set(segment.id, backlog);
  }
  return [...byId.values()];
}

/** The pending entries of one segment. It reads no blob, so it counts all of a blob's entries beyond the cursor. */
export function getSegmentBacklog(endpoint: Endpoint, segment: Segment): Backlog {
  const from = Math.max(endpoint.cursor + 1, segment.first);
  const entries = segment.content
    ?.slice(from - segment.first)
    .filter(({ tombstone }, index) => !tombstone && !isPositionTaken(endpoint, from + index));
  const depth = entries?.length ?? Math.max(segment.last + 1 - from, 0);
  return { endpoint, depth, oldestAt: entries?.[0]?.sentAt ?? segment.createdAt };
}

export function countUnreadAfter(unitOfWork: UnitOfWork, endpoint: Endpoint, position = 0): number {
  return Math.max(
    (findEndpoint(unitOfWork, endpoint.opposite)?.lastAppendedPosition ?? 0) - Math.max(position, endpoint.cursor),
    0,
  );
}

export const getSecondsSince = (time: number, now: number): number => Math.max(Math.round((now - time) / 1000), 0);

export function toLockView({ lock }: GroupRecord, now: number): GroupView['lock'] {
  return lock && lock.until > now ? { since: toIsoTime(lock.acquiredAt), until: toIsoTime(lock.until) } : undefined;
}

export function toGroupView({ group, groupRecord, backlogs, truncated }: GroupInspection, now: number): GroupView {
  const lock = toLockView(groupRecord, now);
  const isDeliverable =
    backlogs.some(({ endpoint }) => !isBlocked(endpoint, now)) || (truncated && groupRecord.ready !== undefined);
  return {
    group,
    status: lock ? 'locked' : isDeliverable ? 'ready' : backlogs.length > 0 ? 'blocked' : 'idle',
    depth: { count: backlogs.reduce((sum, { depth }) => sum + depth, 0), atLeast: truncated },
    conversations: { count: backlogs.length, atLeast: truncated },
    ...(backlogs.length > 0 && {
      oldestSeconds: getSecondsSince(Math.min(...backlogs.map(({ oldestAt }) => oldestAt)), now),
    }),
    ...(lock && { lock }),
  };
}

export function toConversationRow(endpoint: Endpoint, now: number): ConversationRow {
  const {
    service,
    conversation,
    with: oppositeService,
    contract,
    group,
    priority,
    failure,
  } = toConversationView(endpoint, now);
  return { service, conversation, with: oppositeService, contract, group, priority, ...(failure && { failure }) };
}
