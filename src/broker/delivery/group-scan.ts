import { findEndpoint, isBlocked, toEndpointAddress } from '../../core/conversations/endpoint.ts';
import { BatchBuilder } from '../../core/groups/batch-builder.ts';
import type { DeliverableRange } from '../../core/groups/lock.ts';
import { getDisposition, getSegmentKeyRange } from '../../core/messages/message-log.ts';
import type { Endpoint, EndpointAddress, GroupName } from '../../core/records/endpoint-types.ts';
import type { GroupRecord } from '../../core/records/group-types.ts';
import {
  formatSegmentSortKey,
  getBandPriority,
  getPriorityBand,
  PREFIX_END,
  type RecordRef,
  refs,
} from '../../core/records/keys.ts';
import { timing } from '../../core/timing.ts';
import { type KeyedRecord, Snapshot, UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import type { Item } from '../../ports/store.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { createTransactionEnvironment } from '../transaction/execute.ts';
import { evaluateWithReads, getNextSortKey } from '../transaction/reads.ts';
import { SegmentReader, type SortedSegment } from './segment-reader.ts';

const MAX_CONSUMED_SEGMENTS = 200;

/** The result of a consistent scan of a group. */
export interface GroupScan {
  /** Contains the group record as it was before anything else was read. */
  snapshot: Snapshot;
  groupRecord: GroupRecord;
  ranges: DeliverableRange[];
  /** The highest priority that may be deliverable beyond `ranges`, or 0. */
  remainingPriority: number;
  /** Endpoints whose next entry must be dead-lettered, dropped or forwarded before delivery can continue. */
  needingMaintenance: (EndpointAddress & { band: string })[];
  blocked: Endpoint[];
  consumed: KeyedRecord<'segment'>[];
  /** Segments whose endpoint was absent. */
  orphaned: RecordRef<'segment'>[];
  /**
   * Endpoints that were absent, blocked or awaiting maintenance. A write that ends that state may show only in the
   * group record.
   */
  skippedEndpoints: RecordRef<'endpoint'>[];
}

export interface GroupScanOptions {
  /**
   * The maximum number of messages. With 0, the scan only computes `remainingPriority`, even if the group is locked.
   */
  max: number;
  /** Deliver from this endpoint only. */
  endpointFilter?: EndpointAddress & { priority: number };
  /** Contains endpoints that need not be read again. */
  snapshot?: Snapshot;
}

export async function scanGroup(
  runtime: BrokerRuntime,
  name: GroupName,
  options: GroupScanOptions,
): Promise<GroupScan> {
  const snapshot = options.snapshot ?? new Snapshot();
  const unitOfWork = new UnitOfWork(snapshot, await createTransactionEnvironment(runtime));
  const reader = new SegmentReader(runtime, name, snapshot, unitOfWork);
  const batchBuilder = new BatchBuilder(options.max);
  await reader.open(options.max);
  const { groupRecord } = reader;
  const scan: GroupScan = {
    snapshot,
    groupRecord,
    ranges: batchBuilder.ranges,
    remainingPriority: 0,
    needingMaintenance: [],
    blocked: [],
    consumed: [],
    orphaned: [],
    skippedEndpoints: [],
  };
  if (groupRecord.lock && options.max > 0) return scan;

  const state = { runtime, name, unitOfWork, reader, scan };
  const { endpointFilter } = options;
  if (endpointFilter) {
    const first = await reader.seek(
      `${getPriorityBand(endpointFilter.priority)}#${endpointFilter.id}`,
      batchBuilder.remainingCapacity,
    );
    if (first?.segment.id === endpointFilter.id) await scanEndpoint(state, first, batchBuilder);
  }
  const othersBuilder = endpointFilter ? new BatchBuilder(0) : batchBuilder;
  for await (const first of iterateFirstSegments(reader, () => othersBuilder.remainingCapacity)) {
    // Bands are in order of priority, so no later segment can raise `remainingPriority`.
    if (othersBuilder.remainingCapacity === 0 && scan.remainingPriority >= getBandPriority(first.sort)) break;
    if (first.segment.id !== endpointFilter?.id) await scanEndpoint(state, first, othersBuilder);
    if (othersBuilder.remainingCapacity === 0 && scan.remainingPriority >= getBandPriority(first.sort)) break;
  }
  return scan;
}

/**
 * Yields each endpoint's first segment: by priority, and within a band in round-robin order after the last served
 * endpoint.
 */
async function* iterateFirstSegments(
  reader: SegmentReader,
  getRemainingCapacity: () => number,
): AsyncGenerator<SortedSegment> {
  for (let bandStart = await reader.seek('0', getRemainingCapacity()); bandStart;) {
    const band = bandStart.sort.slice(0, 1);
    const lastServedId = reader.groupRecord.lastServedByBand?.[band];
    const pivot = lastServedId ? `${band}#${lastServedId}${PREFIX_END}` : band;
    for (const [from, to] of [
      [pivot, band + PREFIX_END],
      [band, pivot],
    ] as const) {
      let next = from < to ? await reader.seek(from, getRemainingCapacity()) : undefined;
      while (next && next.sort < to) {
        yield next;
        next = await reader.seek(`${band}#${next.segment.id}${PREFIX_END}`, getRemainingCapacity());
      }
    }
    bandStart = await reader.seek(band + PREFIX_END, getRemainingCapacity());
  }
}

interface ScanState {
  runtime: BrokerRuntime;
  name: GroupName;
  unitOfWork: UnitOfWork;
  reader: SegmentReader;
  scan: GroupScan;
}

async function scanEndpoint(state: ScanState, first: SortedSegment, batchBuilder: BatchBuilder): Promise<void> {
  const { runtime, name, unitOfWork, reader, scan } = state;
  const band = first.sort.slice(0, 1);
  const endpoint = await evaluateWithReads(runtime, scan.snapshot, () => {
    const prefetched = scan.snapshot.items.has(refs.endpoint(first.segment).id)
      ? []
      : selectPrefetchSegments(reader.windowSegments, first, batchBuilder);
    unitOfWork.requireLoaded(prefetched.map(({ segment }) => refs.endpoint(segment)));
    return findEndpoint(unitOfWork, first.segment);
  });
  if (!endpoint || endpoint.maintenanceDueAt !== undefined || isBlocked(endpoint, unitOfWork.now)) {
    scan.skippedEndpoints.push(refs.endpoint(first.segment));
  }
  if (!endpoint) {
    // The endpoint has been purged, unless the segment is new: a Query can see part of the transaction that begins a
    // conversation.
    if (first.ref && first.segment.createdAt + timing.recoveryDelayMs <= unitOfWork.now) scan.orphaned.push(first.ref);
    return;
  }
  const recordRemaining = (): void => {
    scan.remainingPriority = Math.max(scan.remainingPriority, endpoint.priority);
  };
  const recordNeedsMaintenance = (): void => {
    scan.needingMaintenance.push({ ...toEndpointAddress(endpoint), band });
    recordRemaining();
  };

  let next: SortedSegment | undefined = first;
  while (next?.segment.id === endpoint.id && next.segment.last <= endpoint.cursor) {
    if (!next.ref) recordNeedsMaintenance();
    recordConsumed(scan, next);
    const isConsumedListFull: boolean = scan.consumed.length >= MAX_CONSUMED_SEGMENTS;
    next = await reader.seek(
      isConsumedListFull ? formatSegmentSortKey(band, endpoint.id, endpoint.cursor + 1) : getNextSortKey(next.sort),
      batchBuilder.remainingCapacity,
    );
  }
  if (next?.segment.id !== endpoint.id || !next.sort.startsWith(band) || endpoint.maintenanceDueAt !== undefined)
    return;
  if (endpoint.group !== name.group) return recordNeedsMaintenance();
  if (isBlocked(endpoint, unitOfWork.now)) return void scan.blocked.push(endpoint);

  const items: Item[] = [];
  await collectEntries();
  const range = batchBuilder.ranges.at(-1);
  // The commit requests the same segments by their key range.
  if (range?.endpoint === endpoint)
    scan.snapshot.ranges.set(getSegmentKeyRange(endpoint, endpoint.cursor + 1, range.segmentCount).id, items);

  async function collectEntries(): Promise<void> {
    if (!endpoint) return;
    let position = endpoint.cursor + 1;
    // At a gap in the positions, the writer of the missing segment will mark the group ready.
    while (next?.segment.id === endpoint.id && next.sort.startsWith(band) && next.segment.first <= position) {
      const { segment, item, sort } = next;
      if (batchBuilder.remainingCapacity === 0) return recordRemaining();
      if (item) items.push(item);
      const entries = await evaluateWithReads(runtime, scan.snapshot, () => unitOfWork.getContent(segment));
      for (const entry of entries.slice(position - segment.first)) {
        const isDeliverable = getDisposition(endpoint, entry, position, unitOfWork.now) === 'deliver';
        if (!isDeliverable && position === endpoint.cursor + 1) return recordNeedsMaintenance();
        if (!isDeliverable || !batchBuilder.tryAdd(endpoint, entry, next.ref?.id)) return recordRemaining();
        position++;
      }
      next = await reader.seek(getNextSortKey(sort), batchBuilder.remainingCapacity);
    }
  }
}

/** The segments whose endpoints are prefetched along with the endpoint of `first`. */
function selectPrefetchSegments(
  windowSegments: SortedSegment[],
  first: SortedSegment,
  batchBuilder: BatchBuilder,
): SortedSegment[] {
  return batchBuilder.remainingCapacity > 0 ? windowSegments : windowSegments.filter(({ sort }) => sort >= first.sort);
}

function recordConsumed(scan: GroupScan, { ref, segment }: SortedSegment): void {
  if (ref) scan.consumed.push({ ref, record: segment });
}
