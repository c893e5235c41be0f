import { describe, expect, test } from 'vitest';
import { IDLE_TARGET_ERRORS } from '../../src/core/activation/slots.ts';
import { decodeBlob, decodeRecord, encodeBlob, encodeRecord } from '../../src/core/records/codec.ts';
import { type AnyFieldTable, OPAQUE } from '../../src/core/records/field-mapping.ts';
import { refs } from '../../src/core/records/keys.ts';
import type { Entry } from '../../src/core/records/message-types.ts';
import { STORED_NAMES } from '../../src/core/records/stored-names.ts';
import type { RecordKind } from '../../src/core/records/types.ts';
import type { Key, TableName } from '../../src/ports/store.ts';
import { listStoredRecords, readBlobs } from '../released/read-fixture.ts';

const address = { id: 'id', service: 'Shop', handle: 'order' };
const groupKey = refs.group({ queue: 'Orders', group: 'g' }).key;
const segmentKey = refs.segment('Orders', { group: 'g', band: '5' }, address.id, 1).key;
const monitorKey = refs.monitor('Orders').key;

const decodeText = <Kind extends RecordKind>(key: Key, data: string) => decodeRecord<Kind>({ key, format: 1, data });

const releasedRecords = listStoredRecords().map(({ table, item, data }) => ({
  key: { table: table.replace('parley-', '') as TableName, partition: `${item.pk?.S}`, sort: `${item.sk?.S}` },
  data,
}));

describe('released data', () => {
  test('every record is decoded and encoded to identical text', () => {
    expect(releasedRecords.length).toBeGreaterThan(200);
    for (const { key, data } of releasedRecords) expect(encodeRecord(key, decodeText(key, data))).toBe(data);
  });

  test('every blob that a record owns is decoded and encoded to identical text', () => {
    const blobs = readBlobs();
    const ownedBlobs = releasedRecords.flatMap(({ key, data }) => {
      const text = blobs.get(JSON.parse(data).blob);
      return text === undefined ? [] : [{ key, text }];
    });
    expect(ownedBlobs).not.toEqual([]);
    for (const { key, text } of ownedBlobs) expect(encodeBlob(key, decodeBlob(key, text))).toBe(text);
  });
});

describe('field names', () => {
  test('are mapped in nested objects and arrays, in their stored order', () => {
    const data =
      '{"turns":{"5":"id"},"inline":{"lane":"5","page":{"bornAt":1,"content":[{"type":"A"},{"gone":true}]}}}';
    const record = decodeText(groupKey, data);
    expect(record).toStrictEqual({
      lastServedByBand: { 5: 'id' },
      inline: { band: '5', segment: { createdAt: 1, content: [{ type: 'A' }, { tombstone: true }] } },
    });
    expect(encodeRecord(groupKey, record)).toBe(data);
  });

  test('are mapped in blob content', () => {
    expect(encodeBlob(segmentKey, [{ type: 'A', tombstone: true }])).toBe('[{"type":"A","gone":true}]');
    expect(decodeBlob<Entry[]>(segmentKey, '[{"type":"A","gone":true}]')).toEqual([{ type: 'A', tombstone: true }]);
  });

  test('are not mapped in user data, in maps with arbitrary keys or in unknown fields', () => {
    const lookalike = { gone: 1, far: 2, answer: 3, forgetAt: 4, tombstone: 5, purgeAt: 6 };
    const catalogText = JSON.stringify(lookalike);
    expect(decodeBlob(refs.definitions.key, catalogText)).toEqual(lookalike);
    expect(encodeBlob(refs.definitions.key, lookalike)).toBe(catalogText);

    const { key } = refs.idempotency('Shop', 'key');
    const data = JSON.stringify({ answer: lookalike, future: lookalike, forgetAt: 1 });
    expect(decodeText(key, data)).toEqual({ response: lookalike, future: lookalike, purgeAt: 1 });
    expect(encodeRecord(key, decodeText(key, data))).toBe(data);
  });

  test('are not mapped for a key of no known kind', () => {
    expect(decodeText({ table: 'catalog', partition: 'other', sort: '#' }, '{"far":1}')).toEqual({ far: 1 });
  });

  test('are mapped without mutating the record', () => {
    const record = { inline: { band: '5', segment: { createdAt: 1, content: [{ tombstone: true }] } } };
    const original = structuredClone(record);
    encodeRecord(groupKey, record);
    expect(record).toStrictEqual(original);
  });

  /** The fields whose stored name is also the stored name, or the name in code, of another field of their table. */
  function findAmbiguousFields(table: AnyFieldTable, path: string): string[] {
    const fields = Object.entries(table).map(([name, entry]) => {
      const [storedName, nested] = typeof entry === 'string' ? ([entry, OPAQUE] as const) : entry;
      return { name, storedName, nested };
    });
    return fields.flatMap(({ name, storedName, nested }) => [
      ...fields
        .filter((field) => field.name !== name && [field.name, field.storedName].includes(storedName))
        .map(() => `${path}.${name}`),
      ...(nested === OPAQUE ? [] : findAmbiguousFields(nested, `${path}.${name}`)),
    ]);
  }

  test.each(Object.entries(STORED_NAMES))('are unambiguous in a record of kind %s', (kind, table) => {
    expect(findAmbiguousFields(table as AnyFieldTable, kind)).toEqual([]);
  });
});

describe('the code of a backoff', () => {
  test.each([
    ['batchReleased', 'The target handed its whole batch back, with neither error nor retryAfter.'],
    ['returnedWithoutReceive', 'The target returned without receiving anything.'],
    ['failedWithoutReceive', 'The target failed without receiving anything.'],
    [undefined, 'The target could not be invoked: not found'],
  ])('is %s for the released error %j, and is not added to the stored text', (code, error) => {
    const data = JSON.stringify({ stall: { count: 1, error, retryAt: 2 } });
    const monitor = decodeText<'monitor'>(monitorKey, data);
    expect(monitor.backoff?.code).toBe(code);
    expect(encodeRecord(monitorKey, monitor)).toBe(data);
  });

  test.each([...Object.entries(IDLE_TARGET_ERRORS), ['batchReleased', 'Any other text.']])(
    '%s is preserved with the error %j',
    (code, error) => {
      const monitor = { backoff: { count: 1, error, retryAt: 2, code } };
      expect(decodeText(monitorKey, encodeRecord(monitorKey, monitor))).toEqual(monitor);
    },
  );
});
