import { expect, test } from 'vitest';
import { listStoredRecords, manifest, readBlobs } from './read-fixture.ts';

// `kind` is the release's name for a record kind. read-fixture.ts maps it to the current one.
const records = listStoredRecords();

test('the fixture has a row of every record kind that the release declares', () => {
  expect(manifest.recordKinds).toHaveLength(15);
  expect(new Set(records.map(({ kind }) => kind))).toEqual(new Set(manifest.recordKinds));
  expect(new Set(records.map(({ item }) => item.f?.N))).toEqual(new Set(['1']));
});

test('the fixture has every kind of index entry and every optional row attribute', () => {
  const features = records.flatMap(({ kind, item }) =>
    [
      item.dp && `due ${item.dp.S?.[0]}`,
      item.lp && `list ${item.lp.S?.[0]}`,
      item.rp && 'ready',
      item.h && 'lock info',
      item.w && 'activation marker',
      item.ttl && 'ttl',
      item.z && 'compressed',
    ].flatMap((feature) => (feature ? [`${kind}: ${feature}`] : [])),
  );
  expect([...new Set(features)].sort()).toEqual([
    'aside: due d',
    'aside: list A',
    'definitions: compressed',
    'endpoint: compressed',
    'endpoint: due d',
    'endpoint: list B',
    'endpoint: list P',
    'endpoint: list Q',
    'endpoint: ttl',
    'head: activation marker',
    'head: due d',
    'head: due h',
    'head: lock info',
    'head: ready',
    'orphans: due d',
    'page: compressed',
    'page: due b',
    'page: due d',
    'receipt: ttl',
    'retained: due d',
    'state: compressed',
  ]);
});

test('the fixture has a blob for each record kind that can own one', () => {
  const blobs = readBlobs();
  const owners = records.filter(({ data }) => {
    const record = JSON.parse(data);
    return [record.blob, ...(record.blobs ?? [])].some((id) => blobs.has(id));
  });
  expect(new Set(owners.map(({ kind }) => kind))).toEqual(new Set(['page', 'aside', 'retained', 'orphans']));
});
