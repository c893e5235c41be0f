import * as z from 'zod';
import { getGroupState } from '../../core/groups/group-record.ts';
import { getSecondsSince, inspectGroups, toConversationRow, toGroupView } from '../../core/queries/groups.ts';
import { peekGroups } from '../../core/queries/peek.ts';
import type { GroupName } from '../../core/records/endpoint-types.ts';
import { parseGroupName } from '../../core/records/keys.ts';
import { getQueue } from '../../core/transaction/catalog-lookup.ts';
import type {
  GroupDetail,
  GroupPage,
  GroupView,
  MessagePage,
  PageRequest,
  PeekRequest,
} from '../../protocol/admin-api.ts';
import { labelSchema } from '../../protocol/fields.ts';
import { getBlockedEndpoints } from '../queries/blocked-endpoints.ts';
import { decodeCursor, toNextCursor } from '../queries/cursor.ts';
import {
  indexSources,
  type ListPosition,
  listIndexHits,
  listPositionSchema,
  runQuery,
  sortKeySchema,
} from '../queries/listing.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';

const DEFAULT_PAGE_SIZE = 50;
/** Each listed group costs one Query. */
const MAX_PAGE_SIZE = 100;

interface ListedGroup extends GroupName {
  position?: ListPosition;
}

/**
 * Lists the groups that hold messages: those with a long lock, then ready ones, then idle ones with a blocked
 * conversation.
 */
async function listNonEmptyGroups(
  runtime: BrokerRuntime,
  queue: string,
  limit: number,
  from?: ListPosition,
): Promise<{ names: ListedGroup[]; next?: ListPosition }> {
  const { shards } = getQueue(await runtime.catalog.getCatalog(), queue);
  const sources = [
    indexSources.longLocks,
    ...indexSources.ready(queue, shards),
    indexSources.quarantined(queue),
    indexSources.backingOff(queue),
  ];
  const { hits, next } = await listIndexHits(runtime, sources, Math.min(limit, MAX_PAGE_SIZE), from);
  const indexedGroups = hits
    .filter(({ key }) => key.table === 'queues')
    .map(({ key, position }) => ({ ...parseGroupName(key), position }));
  const blocked = hits.filter(({ key }) => key.table === 'conversations');
  const idle = await runQuery(runtime, (unitOfWork) => {
    const endpoints = getBlockedEndpoints(unitOfWork, blocked);
    const inspections = inspectGroups(
      unitOfWork,
      endpoints.flatMap((endpoint) => (endpoint ? [{ queue, group: endpoint.group }] : [])),
      1,
    );
    // A group is listed only at its first blocked conversation, so that it appears once.
    const firstBlocked = inspections.flatMap(({ groupRecord, backlogs }) =>
      groupRecord.ready ? [] : (backlogs.find(({ endpoint }) => endpoint.retryAt !== undefined)?.endpoint ?? []),
    );
    return endpoints.flatMap((endpoint, index) =>
      endpoint && firstBlocked.includes(endpoint)
        ? [{ queue, group: endpoint.group, position: blocked[index]?.position }]
        : [],
    );
  });
  return { names: [...indexedGroups.filter((name) => name.queue === queue), ...idle], next };
}

export const compareByDepthDescending = (a: GroupView, b: GroupView): number => b.depth.count - a.depth.count;

export async function listGroups(
  runtime: BrokerRuntime,
  queue: string,
  { limit = DEFAULT_PAGE_SIZE, cursor }: PageRequest,
): Promise<GroupPage> {
  const { names, next } = await listNonEmptyGroups(runtime, queue, limit, decodeCursor(listPositionSchema, cursor));
  const groups = await runQuery(runtime, (unitOfWork) =>
    inspectGroups(unitOfWork, names).map((inspection) => toGroupView(inspection, unitOfWork.now)),
  );
  return {
    groups: groups.filter(({ status }) => status !== 'idle').sort(compareByDepthDescending),
    ...toNextCursor(next),
  };
}

export async function getGroupDetail(runtime: BrokerRuntime, name: GroupName): Promise<GroupDetail> {
  const [detail] = await runQuery(runtime, (unitOfWork) =>
    inspectGroups(unitOfWork, [name]).map((inspection) => ({
      ...toGroupView(inspection, unitOfWork.now),
      queue: name.queue,
      state: getGroupState(unitOfWork, name, inspection.groupRecord),
      waiting: inspection.backlogs
        .toSorted((a, b) => b.depth - a.depth)
        .map(({ endpoint, depth, oldestAt }) => ({
          ...toConversationRow(endpoint, unitOfWork.now),
          depth,
          oldestSeconds: getSecondsSince(oldestAt, unitOfWork.now),
        })),
    })),
  );
  return detail as GroupDetail;
}

const peekCursorSchema = z.object({
  within: z.object({ group: labelSchema, sort: sortKeySchema.regex(/^[\dz]#/), position: z.int() }).optional(),
  /** The index position of the last group that was read at least in part. */
  after: listPositionSchema.optional(),
});

export async function peekQueue(
  runtime: BrokerRuntime,
  queue: string,
  { group, limit = DEFAULT_PAGE_SIZE, cursor }: PeekRequest,
): Promise<MessagePage> {
  const { within, after } = decodeCursor(peekCursorSchema, cursor) ?? {};
  const listed =
    group === undefined ? await listNonEmptyGroups(runtime, queue, limit, after) : { names: [], next: undefined };
  const firstGroup = group ?? within?.group;
  const names =
    firstGroup === undefined
      ? listed.names
      : [{ queue, group: firstGroup, position: after }, ...listed.names.filter((name) => name.group !== firstGroup)];
  const { messages, next } = await runQuery(runtime, (unitOfWork) => peekGroups(unitOfWork, names, within, limit));
  if (!next) return { messages, ...toNextCursor(listed.next && { after: listed.next }) };
  return {
    messages,
    ...toNextCursor({ within: next, after: names.find((name) => name.group === next.group)?.position }),
  };
}
