import { decodeBlob } from '../../core/records/codec.ts';
import type { GroupName } from '../../core/records/endpoint-types.ts';
import type { DeliveredRange } from '../../core/records/group-types.ts';
import {
  findRecordKind,
  formatGroupPartition,
  GROUP_RECORD_SORT_KEY,
  parseGroupName,
  type RecordRef,
  refs,
  toRecordRef,
} from '../../core/records/keys.ts';
import type { BlobBacked, Entry, Segment } from '../../core/records/message-types.ts';
import type { BackupSegment } from '../../core/restore/log-plan.ts';
import { decodeLiveRecord } from '../../core/transaction/unit-of-work.ts';
import type { Item, Key, TableName } from '../../ports/store.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';

export interface Backup {
  /** Every item of a table, in any order. */
  scan(table: TableName): AsyncIterable<Item>;
  /** Restores a blob that was deleted after the backup, if the blob store still has a version of it. */
  undeleteBlob?(id: string): Promise<void>;
}

/** Without `ref`, the segment is inline in its group record. */
export interface InventorySegment extends BackupSegment {
  name: GroupName;
  ref?: RecordRef<'segment'>;
}

/**
 * The contents of the restored tables, without message bodies. Maps are keyed by endpoint id unless stated otherwise.
 */
export interface Inventory {
  endpoints: RecordRef<'endpoint'>[];
  segments: Map<string, InventorySegment[]>;
  deadLetters: Map<string, { key: Key; position: number }[]>;
  retained: Map<string, { key: Key; last: number }[]>;
  /** By partition: groups that are locked, or whose state has a separate record. */
  groups: Map<string, GroupName>;
  /** By the id of the endpoint's `RecordRef`: the range that a lock had delivered. */
  deliveredRanges: Map<string, DeliveredRange>;
  blobCleanups: RecordRef<'blobCleanup'>[];
  referencedBlobs: Set<string>;
  /** Reader slots, monitors, the sweep's cursors, and segments whose blob is missing. */
  keysToDelete: Key[];
}

export async function buildInventory(runtime: BrokerRuntime, backup: Backup): Promise<Inventory> {
  const inventory: Inventory = {
    endpoints: [],
    segments: new Map(),
    deadLetters: new Map(),
    retained: new Map(),
    groups: new Map(),
    deliveredRanges: new Map(),
    blobCleanups: [],
    referencedBlobs: new Set(),
    keysToDelete: [],
  };
  async function readContent<Content>(key: Key, { content, blob }: BlobBacked<Content>): Promise<Content | undefined> {
    if (blob === undefined) return content;
    inventory.referencedBlobs.add(blob);
    let text = await runtime.ports.blobs.get(blob);
    if (text === undefined && backup.undeleteBlob)
      text = await backup.undeleteBlob(blob).then(() => runtime.ports.blobs.get(blob));
    return text === undefined ? undefined : decodeBlob(key, text);
  }
  const now = runtime.ports.now();

  for await (const item of backup.scan('catalog'))
    await readContent(item.key, decodeLiveRecord<'controls'>(item, now) ?? {});
  for await (const item of backup.scan('queues')) {
    const { key } = item;
    if (key.partition.startsWith('M#') || key.partition === refs.sweepCursors.key.partition)
      inventory.keysToDelete.push(key);
    if (!key.partition.startsWith('G#')) continue;
    const name = parseGroupName(key);
    if (key.sort === GROUP_RECORD_SORT_KEY) {
      const { inline, lock, stateVersion } = decodeLiveRecord<'group'>(item, now) ?? {};
      if (inline) addSegment(inventory, inline.segment, inline.segment.content ?? [], inline.band, { name });
      if (lock || stateVersion) inventory.groups.set(formatGroupPartition(name), name);
      for (const range of lock?.ranges ?? []) inventory.deliveredRanges.set(refs.endpoint(range).id, range);
    } else if (key.sort === refs.groupState(name).key.sort) inventory.groups.set(formatGroupPartition(name), name);
    else {
      const segment = decodeLiveRecord<'segment'>(item, now) as Segment;
      const entries = await readContent(key, segment);
      if (entries)
        addSegment(inventory, segment, entries, key.sort.slice(0, 1), { name, ref: toRecordRef('segment', key) });
      else inventory.keysToDelete.push(key);
    }
  }
  for await (const item of backup.scan('conversations')) {
    const { key } = item;
    if (key.partition.startsWith('O#')) inventory.blobCleanups.push(toRecordRef('blobCleanup', key));
    const record = key.partition.startsWith('E#') ? decodeLiveRecord<'deadLetter' | 'retained'>(item, now) : undefined;
    if (!record) continue;
    if (key.sort === '#') inventory.endpoints.push(toRecordRef('endpoint', key));
    else if (findRecordKind(key) === 'deadLetter' && 'position' in record)
      appendToList(inventory.deadLetters, record.id, { key, position: record.position });
    else if ('last' in record) appendToList(inventory.retained, record.id, { key, last: record.last });
    await readContent<unknown>(key, record);
  }
  return inventory;
}

function addSegment(
  inventory: Inventory,
  segment: Segment,
  entries: Entry[],
  band: string,
  identity: Pick<InventorySegment, 'name' | 'ref'>,
): void {
  const { id, first, last } = segment;
  const sequence = entries.findLast((entry) => entry.sequence)?.sequence ?? 0;
  const tombstonePositions = entries.flatMap((entry, index) => (entry.tombstone ? [first + index] : []));
  appendToList(inventory.segments, id, {
    ...identity,
    location: { group: identity.name.group, band },
    inline: !identity.ref,
    first,
    last,
    sequence,
    tombstonePositions,
  });
}

function appendToList<T>(lists: Map<string, T[]>, id: string, value: T): void {
  lists.getOrInsertComputed(id, () => []).push(value);
}
