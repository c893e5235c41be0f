import { UpdateItemCommand } from '@aws-sdk/client-dynamodb';
import { expect, test } from 'vitest';
import { createCodec, type Migration, UnsupportedFormatError } from '../../src/core/records/codec.ts';
import { FORMAT } from '../../src/core/records/types.ts';
import { getConversation, openFixture } from './open-fixture.ts';
import { listStoredRecords, readBlobs } from './read-fixture.ts';

const key = { table: 'queues', partition: 'S#identity', sort: '#' } as const;
const migrations: Record<number, Migration> = {
  1: {
    migrateRecord: ({ epoch }: any, { partition }) => ({ generation: epoch, partition }),
    migrateBlob: (entries) => ({ entries }),
  },
  2: { migrateRecord: (record: any) => ({ ...record, generation: record.generation + 1 }) },
};

test('format 1 is encoded exactly as the release encoded it', () => {
  const codec = createCodec(1, {});
  const records = listStoredRecords().map(({ data }) => data);
  expect(records.map((data) => codec.encodeRecord(codec.decodeRecord({ key, format: 1, data })))).toEqual(records);
  const blobs = [...readBlobs().values()];
  expect(blobs.map((text) => codec.encodeBlob(codec.decodeBlob(text)))).toEqual(blobs);
});

test('a record passes through every migration from its own format on, in order', () => {
  const { decodeRecord } = createCodec(3, migrations);
  expect(decodeRecord({ key, format: 1, data: '{"epoch":7}' })).toEqual({ generation: 8, partition: 'S#identity' });
  expect(decodeRecord({ key, format: 2, data: '{"generation":7}' })).toEqual({ generation: 8 });
  expect(decodeRecord({ key, format: 3, data: '{"generation":7}' })).toEqual({ generation: 7 });
});

test('a blob is migrated from the format in which it was written', () => {
  const { decodeBlob, encodeBlob } = createCodec(3, migrations);
  expect(decodeBlob(createCodec(1, {}).encodeBlob([1]))).toEqual({ entries: [1] });
  expect(decodeBlob(createCodec(2, migrations).encodeBlob({ entries: [2] }))).toEqual({ entries: [2] });
  expect(decodeBlob(encodeBlob({ entries: [3] }))).toEqual({ entries: [3] });
});

test('raising the format without a migration fails when the codec is created', () => {
  expect(() => createCodec(4, migrations)).toThrow('There is no migration from storage format 3 to 4.');
});

test('a newer format is rejected before its data is parsed', () => {
  const { decodeRecord, decodeBlob } = createCodec(1, {});
  const expectedMessage =
    'has storage format 2, and this release reads up to format 1. A later release wrote it: upgrade Parley.';
  expect(() => decodeRecord({ key, format: 2, data: 'not JSON' })).toThrow(`${JSON.stringify(key)} ${expectedMessage}`);
  expect(() => decodeBlob('2:not JSON')).toThrow(`A blob ${expectedMessage}`);
});

test.each([0, -1, 1.5, Number.NaN])('the invalid format %s is rejected', (format) => {
  expect(() => createCodec(3, migrations).decodeRecord({ key, format, data: '{}' })).toThrow('did not write it');
});

test('a record of a newer format fails its own conversation only, and is left intact', async () => {
  const { dynamodb, runAction, consumeMessages } = await openFixture();
  const setFormat = (format: number) =>
    dynamodb.send(
      new UpdateItemCommand({
        TableName: 'parley-conversations',
        Key: { pk: { S: 'E#Client#replyWaiting' }, sk: { S: '#' } },
        UpdateExpression: 'SET f = :format',
        ExpressionAttributeValues: { ':format': { N: String(format) } },
      }),
    );
  const { initiator } = getConversation('replyWaiting');

  await setFormat(FORMAT + 1);
  await expect(runAction(initiator, 'end')).rejects.toMatchObject({
    code: 'storage_failed',
    message: expect.stringContaining('upgrade Parley'),
    cause: expect.any(UnsupportedFormatError),
  });
  expect(await consumeMessages(getConversation('privateState').target)).toMatchObject([{ body: '"second"' }]);
  await setFormat(1);
  expect(await consumeMessages(initiator)).toMatchObject([{ body: '"answer"' }]);
});
