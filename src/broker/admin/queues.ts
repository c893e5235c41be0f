import pMap from 'p-map';
import type { Queue } from '../../catalog/catalog.ts';
import { getReaderPoolState } from '../../core/activation/slots.ts';
import { type GroupInspection, inspectGroups, toGroupView } from '../../core/queries/groups.ts';
import type { IdleTargetCode } from '../../core/records/activation-types.ts';
import type { Endpoint } from '../../core/records/endpoint-types.ts';
import { parseGroupName } from '../../core/records/keys.ts';
import { toIsoTime } from '../../core/timing.ts';
import { getQueue, listQueueServices } from '../../core/transaction/catalog-lookup.ts';
import type { BoundedCount, PageRequest, QueuePage, QueueView } from '../../protocol/admin-api.ts';
import { safeNameSchema } from '../../protocol/fields.ts';
import { getCurrentWindow } from '../activation/schedule.ts';
import { getBlockedEndpoints } from '../queries/blocked-endpoints.ts';
import { decodeCursor, toNextCursor } from '../queries/cursor.ts';
import { type IndexSource, indexSources, listIndexHits, runQuery } from '../queries/listing.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { compareByDepthDescending } from './groups.ts';

/** Limits on what one inspection of a queue reads. */
const MAX_READY_HITS = 400;
const MAX_LONG_LOCK_HITS = 1000;
const MAX_COUNTED_HITS = 100;
const MAX_INSPECTED_GROUPS = 40;
const DEEPEST_GROUP_COUNT = 5;
const MAX_PAGE_SIZE = 20;

/** What the admin API reports as the `activation` of a transmission queue. Dispatch does not use it. */
const PEER_ACTIVATION_VIEW: QueueView['activation'] = {
  target: 'parley:peer',
  mode: 'pull',
  maxReaders: 1,
  max: 1000,
  timeout: 30,
};

export interface QueueInspection {
  view: QueueView;
  /** The groups whose records were read. */
  groups: GroupInspection[];
  blocked: Endpoint[];
  /** Set if the activation is backing off because its target consumed nothing. */
  idleTargetCode?: IdleTargetCode;
}

type Listing = Awaited<ReturnType<typeof listIndexHits>>;

const toBoundedCount = ({ hits, next }: Listing): BoundedCount => ({ count: hits.length, atLeast: next !== undefined });

export async function listQueues(
  runtime: BrokerRuntime,
  { limit = MAX_PAGE_SIZE, cursor }: PageRequest,
): Promise<QueuePage> {
  const after = decodeCursor(safeNameSchema, cursor) ?? '';
  const { catalog } = await runtime.catalog.refresh();
  const remaining = Array.from(catalog.queues.values()).filter(({ name }) => name > after);
  const page = remaining.sort((a, b) => (a.name < b.name ? -1 : 1)).slice(0, Math.min(limit, MAX_PAGE_SIZE));
  const getVisibleViews = async ({ name, retiredIn }: Queue): Promise<QueueView[]> => {
    const { view } = await inspectQueue(runtime, name);
    return retiredIn === undefined || view.depth.count + view.setAside.count > 0 ? [view] : [];
  };
  const queues = (await pMap(page, getVisibleViews, { concurrency: 4 })).flat();
  return { queues, ...toNextCursor(remaining.length > page.length ? page.at(-1)?.name : undefined) };
}

/** Lists the queue's groups from the indexes, and reads the first of them. Each other group counts as one message. */
export async function inspectQueue(runtime: BrokerRuntime, queue: string): Promise<QueueInspection> {
  const settings = await runtime.catalog.getSettings(queue);
  const activation = settings.dispatch?.kind === 'peer' ? PEER_ACTIVATION_VIEW : settings.activation;
  const catalog = await runtime.catalog.getCatalog();
  const { shards, retentionMs } = getQueue(catalog, queue);
  const readSource = (source: IndexSource, limit: number): Promise<Listing> => listIndexHits(runtime, [source], limit);
  const [longLocks, quarantined, backingOff, deadLetters, ...ready] = await Promise.all([
    readSource(indexSources.longLocks, MAX_LONG_LOCK_HITS),
    readSource(indexSources.quarantined(queue), MAX_COUNTED_HITS),
    readSource(indexSources.backingOff(queue), MAX_COUNTED_HITS),
    readSource(indexSources.deadLetters(queue), MAX_COUNTED_HITS),
    ...indexSources.ready(queue, shards).map((source) => readSource(source, Math.ceil(MAX_READY_HITS / shards))),
  ]);
  const groupHits = [longLocks, ...ready]
    .flatMap(({ hits }) => hits)
    .filter(({ key }) => parseGroupName(key).queue === queue);
  const locked = groupHits.filter(
    ({ partition, lockInfo }) => lockInfo !== undefined || partition === indexSources.longLocks.partition,
  );
  const inDeliveryOrder = groupHits.toSorted((a, b) => (a.sort < b.sort ? -1 : 1));
  const activeGroups = [...new Set([...locked, ...inDeliveryOrder].map(({ key }) => parseGroupName(key).group))];
  const isTruncated = [longLocks, quarantined, backingOff, ...ready].some(({ next }) => next);

  return runQuery(runtime, (unitOfWork) => {
    const { now } = unitOfWork;
    const blocked = getBlockedEndpoints(unitOfWork, [...quarantined.hits, ...backingOff.hits]).flatMap(
      (endpoint) => endpoint ?? [],
    );
    const blockedGroups = [...new Set(blocked.map(({ group }) => group))];
    const inspectedGroups = new Set([
      ...activeGroups.slice(0, MAX_INSPECTED_GROUPS),
      ...blockedGroups.slice(0, MAX_INSPECTED_GROUPS / 2),
    ]);
    const groups = inspectGroups(
      unitOfWork,
      Array.from(inspectedGroups, (group) => ({ queue, group })),
    );
    const views = groups.map((group) => toGroupView(group, now)).filter(({ status }) => status !== 'idle');
    const uninspectedCount = new Set([...activeGroups, ...blockedGroups]).size - inspectedGroups.size;
    const ages = views.flatMap(({ oldestSeconds }) => oldestSeconds ?? []);
    const { monitor, occupiedSlots } = getReaderPoolState(unitOfWork, queue);
    const opensAt = (activation?.schedule && getCurrentWindow(activation.schedule, monitor, now).opensAt) ?? now;
    const backoff = activation && monitor.backoff;
    const quarantinedCount = blocked.filter(({ failure }) => failure?.quarantinedAt !== undefined).length;

    const view: QueueView = {
      queue,
      services: listQueueServices(catalog, queue),
      paused: settings.paused === true,
      depth: {
        count: views.reduce((sum, { depth }) => sum + depth.count, uninspectedCount),
        atLeast: isTruncated || uninspectedCount > 0 || views.some(({ depth }) => depth.atLeast),
      },
      groups: { count: views.length + uninspectedCount, atLeast: isTruncated },
      ...(ages.length > 0 && { oldestSeconds: Math.max(...ages) }),
      readers: occupiedSlots.size,
      locked:
        views.filter(({ lock }) => lock).length +
        locked.filter(({ key }) => !inspectedGroups.has(parseGroupName(key).group)).length,
      ...(activation && { activation }),
      ...(opensAt > now && { opensAt: toIsoTime(opensAt) }),
      ...(backoff && { stall: { attempts: backoff.count, error: backoff.error, retryAt: toIsoTime(backoff.retryAt) } }),
      quarantined: { ...toBoundedCount(quarantined), count: quarantinedCount },
      backingOff: { ...toBoundedCount(backingOff), count: blocked.length - quarantinedCount },
      setAside: toBoundedCount(deadLetters),
      ...(retentionMs !== undefined && { retentionSeconds: retentionMs / 1000 }),
      deepest: views.sort(compareByDepthDescending).slice(0, DEEPEST_GROUP_COUNT),
    };
    return { view, groups, blocked, idleTargetCode: backoff?.code };
  });
}
