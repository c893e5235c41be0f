import { expect, test } from 'vitest';
import { findDueRef, findRecordKind, type RecordRef, refs } from '../../src/core/records/keys.ts';
import { STORED_NAMES } from '../../src/core/records/stored-names.ts';
import type { Key } from '../../src/ports/store.ts';

const address = { id: 'id', service: 'Shop', handle: 'order' };
// A group name may contain the separator.
const groupName = { queue: 'Orders', group: 'E#a#b' };

const DUE_REFS: RecordRef[] = [
  refs.endpoint(address),
  refs.deadLetter(address, { sequence: 1 }),
  refs.deadLetter(address, { sequence: 0 }, 3),
  refs.retained(address, 1),
  refs.taken(address, 'name'),
  refs.blobCleanup('id'),
  refs.group(groupName),
  ...['0', '9', 'z'].map((band) => refs.segment(groupName.queue, { group: groupName.group, band }, address.id, 1)),
];

const NEVER_DUE_REFS: RecordRef[] = [
  refs.idempotency('Shop', 'key'),
  refs.commitIdempotency('Orders', 'lock'),
  refs.groupState(groupName),
  refs.monitor('Orders'),
  refs.slot('Orders', 35),
  refs.peer('west'),
  refs.identity,
  refs.sweepCursors,
  refs.definitions,
  refs.controls,
  refs.deployment,
  refs.restore,
];

const UNKNOWN_KEYS: Key[] = [
  { table: 'conversations', partition: 'E#Shop#order', sort: 'X#id#1' },
  { table: 'conversations', partition: 'E#Shop#order', sort: 'Kx' },
  { table: 'conversations', partition: 'X#id', sort: '#' },
  { table: 'conversations', partition: 'X#id', sort: 'K#id#1' },
  { table: 'conversations', partition: 'O#id', sort: 'K#id#1' },
  { table: 'queues', partition: 'G#Orders#g', sort: 'x#id#1' },
  { table: 'queues', partition: 'X#Orders', sort: '#' },
  { table: 'queues', partition: 'X#Orders', sort: '5#id#1' },
  { table: 'catalog', partition: 'constructor', sort: '#' },
];

test('findRecordKind returns the kind of the ref that has the key, for every kind', () => {
  const allRefs = [...DUE_REFS, ...NEVER_DUE_REFS];
  expect(allRefs.map(({ key }) => findRecordKind(key))).toEqual(allRefs.map(({ kind }) => kind));
  expect(new Set(allRefs.map(({ kind }) => kind))).toEqual(new Set(Object.keys(STORED_NAMES)));
});

test.each(DUE_REFS)('findDueRef returns the $kind ref for the sort key $key.sort', (ref) => {
  expect(findDueRef(ref.key)).toEqual(ref);
});

test.each(NEVER_DUE_REFS)('findDueRef returns undefined for the key of a record of kind $kind', ({ key }) => {
  expect(findDueRef(key)).toBeUndefined();
});

test.each(UNKNOWN_KEYS)('the key $partition, $sort has no kind and no due ref', (key) => {
  expect(findRecordKind(key)).toBeUndefined();
  expect(findDueRef(key)).toBeUndefined();
});
