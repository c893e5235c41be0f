import type { Key, TableName } from '../../ports/store.ts';
import type { EndpointAddress, GroupName, SegmentLocation } from './endpoint-types.ts';
import type { Entry } from './message-types.ts';
import type { RecordKind } from './types.ts';

/** A record's key and kind. `id` is `serializeKey(key)`. */
export interface RecordRef<K extends RecordKind = RecordKind> {
  kind: K;
  key: Key;
  id: string;
}

/** Up to `limit` records of one kind between two inclusive sort keys. */
export interface KeyRange<K extends RecordKind = RecordKind> {
  kind: K;
  table: TableName;
  partition: string;
  from: string;
  to: string;
  limit: number;
  id: string;
}

export const GROUP_RECORD_SORT_KEY = '#';
/** The band for the segments of blocked conversations. It sorts after the range that a receive reads. */
export const BLOCKED_BAND = 'z';
/** Sorts after `#` and before every character of an id, so `prefix + PREFIX_END` is an upper bound for `prefix#…`. */
export const PREFIX_END = '$';

/** Encodes a non-negative number so that lexicographic order equals numeric order. */
export const encodeSortableNumber = (value: number): string => Math.floor(value).toString(36).padStart(11, '0');
export const decodeSortableNumber = (text: string): number => Number.parseInt(text, 36);

/** Higher priorities sort first: priority 10 is band `0`, and priority 1 is band `9`. */
export const getPriorityBand = (priority: number): string => String(10 - priority);
export const getBandPriority = (sort: string): number => 10 - Number(sort[0]);

export const serializeKey = (key: Key): string => `${key.sort}\n${key.partition}`;

export function toRecordRef<K extends RecordKind>(kind: K, key: Key): RecordRef<K> {
  return { kind, key, id: serializeKey(key) };
}

function createRef<K extends RecordKind>(kind: K, table: TableName, partition: string, sort: string): RecordRef<K> {
  return toRecordRef(kind, { table, partition, sort });
}

function createKeyRange<K extends RecordKind>(start: RecordRef<K>, to: string, limit: number): KeyRange<K> {
  const { table, partition, sort: from } = start.key;
  return { kind: start.kind, table, partition, from, to, limit, id: `${limit}\n${to}\n${start.id}` };
}

type EndpointName = Pick<EndpointAddress, 'service' | 'handle'>;
const formatEndpointPartition = ({ service, handle }: EndpointName): string => `E#${service}#${handle}`;
export const formatGroupPartition = ({ queue, group }: GroupName): string => `G#${queue}#${group}`;

/** Parses the key of a record in a group's partition. A queue name cannot contain `#`, but a group name can. */
export function parseGroupName({ partition }: Key): GroupName {
  const separatorIndex = partition.indexOf('#', 2);
  return { queue: partition.slice(2, separatorIndex), group: partition.slice(separatorIndex + 1) };
}

export const formatSegmentSortKey = (band: string, id: string, last: number): string =>
  `${band}#${id}#${encodeSortableNumber(last)}`;

/** The sort-key prefixes of the records that hold message bodies in an endpoint's partition. */
const STORED_BODY_PREFIXES = { deadLetter: 'A', retained: 'K', taken: 'T' } as const;
export type StoredBodyKind = keyof typeof STORED_BODY_PREFIXES;
export const STORED_BODY_KINDS: readonly StoredBodyKind[] = ['retained', 'deadLetter', 'taken'];

export const refs = {
  endpoint: (name: EndpointName): RecordRef<'endpoint'> =>
    createRef('endpoint', 'conversations', formatEndpointPartition(name), '#'),
  /** A message is keyed by its sequence, which a status query specifies, and a system message by its position. */
  deadLetter: (
    address: EndpointAddress,
    { sequence }: Pick<Entry, 'sequence'>,
    position = 0,
  ): RecordRef<'deadLetter'> => {
    const suffix = sequence ? `m${encodeSortableNumber(sequence)}` : `n${encodeSortableNumber(position)}`;
    return createRef(
      'deadLetter',
      'conversations',
      formatEndpointPartition(address),
      `${STORED_BODY_PREFIXES.deadLetter}#${address.id}#${suffix}`,
    );
  },
  retained: (address: EndpointAddress, last: number): RecordRef<'retained'> =>
    createRef(
      'retained',
      'conversations',
      formatEndpointPartition(address),
      formatSegmentSortKey(STORED_BODY_PREFIXES.retained, address.id, last),
    ),
  taken: (address: EndpointAddress, name: string): RecordRef<'taken'> =>
    createRef(
      'taken',
      'conversations',
      formatEndpointPartition(address),
      `${STORED_BODY_PREFIXES.taken}#${address.id}#${name}`,
    ),
  idempotency: (service: string, key: string): RecordRef<'idempotency'> =>
    createRef('idempotency', 'conversations', `R#${service}#${key}`, '#'),
  commitIdempotency: (queue: string, lock: string): RecordRef<'idempotency'> =>
    createRef('idempotency', 'conversations', `C#${queue}#${lock}`, '#'),
  blobCleanup: (id: string): RecordRef<'blobCleanup'> => createRef('blobCleanup', 'conversations', `O#${id}`, '#'),

  group: (name: GroupName): RecordRef<'group'> =>
    createRef('group', 'queues', formatGroupPartition(name), GROUP_RECORD_SORT_KEY),
  /** Sorts before the group record, so that a receive's Query does not read it. */
  groupState: (name: GroupName): RecordRef<'groupState'> =>
    createRef('groupState', 'queues', formatGroupPartition(name), '!'),
  /** Keyed by its last position, so that a Query from any position starts at the segment that contains it. */
  segment: (queue: string, { group, band }: SegmentLocation, id: string, last: number): RecordRef<'segment'> =>
    createRef('segment', 'queues', formatGroupPartition({ queue, group }), formatSegmentSortKey(band, id, last)),
  monitor: (queue: string): RecordRef<'monitor'> => createRef('monitor', 'queues', `M#${queue}`, '#'),
  slot: (queue: string, slot: number): RecordRef<'slot'> =>
    createRef('slot', 'queues', `M#${queue}`, encodeSortableNumber(slot)),
  peer: (peer: string): RecordRef<'peer'> => createRef('peer', 'queues', `L#${peer}`, '#'),
  identity: createRef('identity', 'queues', 'S#identity', '#'),
  sweepCursors: createRef('sweepCursors', 'queues', 'S#sweep', '#'),

  definitions: createRef('definitions', 'catalog', 'definitions', '#'),
  controls: createRef('controls', 'catalog', 'controls', '#'),
  deployment: createRef('deployment', 'catalog', 'deployment', '#'),
  restore: createRef('restore', 'catalog', 'restore', '#'),
};

export const keyRanges = {
  /** A group's segments in every band, starting at the sort key `from`. */
  groupSegments: (name: GroupName, from: string, limit: number): KeyRange<'segment'> =>
    createKeyRange(createRef('segment', 'queues', formatGroupPartition(name), from), BLOCKED_BAND + PREFIX_END, limit),
  retained: (address: EndpointAddress, from: number, limit: number): KeyRange<'retained'> =>
    createKeyRange(refs.retained(address, from), `K#${address.id}${PREFIX_END}`, limit),
  /** Dead-lettered messages starting at `sequence` or, if that is 0, system messages starting at `position`. */
  deadLetters: (address: EndpointAddress, sequence: number, position: number, limit: number): KeyRange<'deadLetter'> =>
    createKeyRange(refs.deadLetter(address, { sequence }, position), `A#${address.id}#${sequence ? 'm' : 'n'}~`, limit),
  /** Without `owner.id`, the range covers every endpoint that has used the handle. */
  storedBodies<K extends StoredBodyKind>(kind: K, owner: EndpointName & { id?: string }, limit: number): KeyRange<K> {
    const prefix = STORED_BODY_PREFIXES[kind] + (owner.id ? `#${owner.id}` : '');
    return createKeyRange(
      createRef(kind, 'conversations', formatEndpointPartition(owner), `${prefix}#`),
      prefix + PREFIX_END,
      limit,
    );
  },
  endpointSegments: (
    queue: string,
    location: SegmentLocation,
    id: string,
    from: number,
    limit: number,
  ): KeyRange<'segment'> =>
    createKeyRange(refs.segment(queue, location, id, from), `${location.band}#${id}${PREFIX_END}`, limit),
  /** The monitor sorts first, and the slots follow. */
  readerPool: (queue: string): KeyRange<'monitor' | 'slot'> => createKeyRange(refs.monitor(queue), 'z', 1001),
};

/** By partition prefix: the kind of the record whose sort key is `#`. */
const ROOT_KINDS = new Map<string, RecordKind>([
  ['E#', 'endpoint'],
  ['R#', 'idempotency'],
  ['C#', 'idempotency'],
  ['O#', 'blobCleanup'],
  ['G#', 'group'],
  ['M#', 'monitor'],
  ['L#', 'peer'],
]);

/** The kinds of record whose sort key is `#` and whose partition is a fixed string. */
const SINGLETON_KINDS = new Map(
  [refs.identity, refs.sweepCursors, refs.definitions, refs.controls, refs.deployment, refs.restore].map(
    ({ key, kind }) => [key.partition, kind] as const,
  ),
);

/** The inverse of `refs`. Undefined for any other key, such as an embedded host's own or one of a later release. */
export function findRecordKind({ partition, sort }: Key): RecordKind | undefined {
  const prefix = partition.slice(0, 2);
  if (sort === '#') return ROOT_KINDS.get(prefix) ?? SINGLETON_KINDS.get(partition);
  switch (prefix) {
    case 'E#':
      return sort[1] === '#' ? STORED_BODY_KINDS.find((kind) => sort[0] === STORED_BODY_PREFIXES[kind]) : undefined;
    case 'G#':
      return sort === '!' ? 'groupState' : /^[\dz]#/.test(sort) ? 'segment' : undefined;
    case 'M#':
      return /^[\da-z]+$/.test(sort) ? 'slot' : undefined;
    default:
      return undefined;
  }
}

/** The kinds of record that can have an entry in the due index. */
const DUE_KINDS = ['endpoint', 'segment', 'group', 'deadLetter', 'retained', 'taken', 'blobCleanup'] as const;
export type DueKind = (typeof DUE_KINDS)[number];
export type DueRef = { [Kind in DueKind]: RecordRef<Kind> }[DueKind];

/** The record at a key from the due index. Undefined if `key` is not of a due kind, and must then be left untouched. */
export function findDueRef(key: Key): DueRef | undefined {
  const recordKind = findRecordKind(key);
  const kind = DUE_KINDS.find((candidate) => candidate === recordKind);
  return kind && (toRecordRef(kind, key) as DueRef);
}
