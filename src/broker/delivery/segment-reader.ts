import type { LocatedSegment } from '../../core/messages/message-log.ts';
import type { GroupName } from '../../core/records/endpoint-types.ts';
import type { GroupRecord } from '../../core/records/group-types.ts';
import {
  BLOCKED_BAND,
  formatGroupPartition,
  formatSegmentSortKey,
  GROUP_RECORD_SORT_KEY,
  refs,
  serializeKey,
  toRecordRef,
} from '../../core/records/keys.ts';
import type { Snapshot, UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import type { Item } from '../../ports/store.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { getNextSortKey } from '../transaction/reads.ts';

const MAX_SEGMENTS_PER_QUERY = 300;

export interface SortedSegment extends LocatedSegment {
  sort: string;
  item?: Item;
}

/** Every segment from the sort key `from` up to, but not including, `to`. */
interface SegmentWindow {
  from: string;
  to: string;
  segments: SortedSegment[];
}

/** Reads a group's segments one window at a time, so that one seek skips a conversation with a long backlog. */
export class SegmentReader {
  groupRecord: GroupRecord = {};
  /** The segments of the window that the last `seek` used. */
  windowSegments: SortedSegment[] = [];
  readonly #runtime: BrokerRuntime;
  readonly #name: GroupName;
  readonly #snapshot: Snapshot;
  readonly #unitOfWork: UnitOfWork;
  readonly #windows: SegmentWindow[] = [];

  constructor(runtime: BrokerRuntime, name: GroupName, snapshot: Snapshot, unitOfWork: UnitOfWork) {
    this.#runtime = runtime;
    this.#name = name;
    this.#snapshot = snapshot;
    this.#unitOfWork = unitOfWork;
  }

  /** The group record sorts first, so one Query reads it together with the first segments. */
  async open(entryCount: number): Promise<void> {
    await this.#readWindow(GROUP_RECORD_SORT_KEY, entryCount);
  }

  /** The first segment at or after `sort`. `entryCount`, the number of entries still needed, sizes the Query. */
  async seek(sort: string, entryCount: number): Promise<SortedSegment | undefined> {
    for (let from = sort; from < BLOCKED_BAND;) {
      const cachedWindow = this.#windows.find((window) => window.from <= from && from < window.to);
      const window = cachedWindow ?? (await this.#readWindow(from, entryCount));
      this.windowSegments = window.segments;
      const segment = window.segments.find((candidate) => candidate.sort >= from);
      if (segment) return segment;
      from = window.to;
    }
    return undefined;
  }

  async #readWindow(from: string, entryCount: number): Promise<SegmentWindow> {
    const { ports, caches } = this.#runtime;
    const name = this.#name;
    // Plus the group record, and one more segment that shows whether further entries wait.
    const segmentCount = Math.ceil(entryCount / (caches.entriesPerSegment.get(name.queue) ?? 10)) + 2;
    const endpointCount = new Set(this.windowSegments.map(({ segment }) => segment.id)).size;
    const limit = Math.min(Math.max(segmentCount, 2 * endpointCount), MAX_SEGMENTS_PER_QUERY);
    const { items, hasMore } = await ports.store.query('queues', formatGroupPartition(name), {
      from,
      to: BLOCKED_BAND,
      limit,
    });
    const last = items.at(-1);
    const to = hasMore && last ? getNextSortKey(last.key.sort) : BLOCKED_BAND;

    if (from === GROUP_RECORD_SORT_KEY) {
      const ref = refs.group(name);
      this.#snapshot.items.set(ref.id, items[0]?.key.sort === GROUP_RECORD_SORT_KEY ? items[0] : null);
      this.groupRecord = this.#unitOfWork.get(ref) ?? {};
    }
    const segments = items.flatMap((item): SortedSegment[] => {
      if (item.key.sort === GROUP_RECORD_SORT_KEY) return [];
      const ref = toRecordRef('segment', item.key);
      this.#snapshot.items.set(serializeKey(item.key), item);
      const segment = this.#unitOfWork.get(ref);
      return segment ? [{ segment, name, ref, item, sort: item.key.sort }] : [];
    });
    if (segments.length > 0) {
      const totalEntries = segments.reduce((sum, { segment }) => sum + segment.last - segment.first + 1, 0);
      caches.entriesPerSegment.set(name.queue, totalEntries / segments.length);
    }
    const { inline } = this.groupRecord;
    const sort = inline && formatSegmentSortKey(inline.band, inline.segment.id, inline.segment.last);
    if (inline && sort && from <= sort && sort < to) {
      segments.push({ segment: inline.segment, name, sort });
      segments.sort((a, b) => (a.sort < b.sort ? -1 : 1));
    }
    const window = { from, to, segments };
    // The first window is kept for when the round-robin order wraps around.
    this.#windows[Math.min(this.#windows.length, 1)] = window;
    return window;
  }
}
