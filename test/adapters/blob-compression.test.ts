import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { createS3BlobStore } from '../../src/adapters/s3/blob-store.ts';
import { startHttpServer } from '../../test-support/http-server.ts';
import { createLocalConfig } from './scripted-server.ts';

/** A bucket with one object, and a client of it with and without compression. */
async function createBucket() {
  const object = { bytes: Buffer.alloc(0) };
  const { url } = await startHttpServer(async (request, response) => {
    if (request.method === 'PUT') object.bytes = await buffer(request);
    response.end(request.method === 'GET' ? object.bytes : undefined);
  });
  const config = { ...createLocalConfig(url), forcePathStyle: true };
  return {
    object,
    plain: createS3BlobStore('bodies', config),
    compressing: createS3BlobStore('bodies', config, { compress: true }),
  };
}

const largeText = JSON.stringify(Array.from({ length: 5000 }, (_, seat) => ({ seat, show: 'é🎭' })));

test.each([
  ['JSON', largeText],
  ['the code points of the gzip signature', '\x1f\x8b\x08'],
  ['a byte order mark', '\ufeff{}'],
  ['one byte', '1'],
])('a blob of %s reads the same, whichever client wrote it', async (_, text) => {
  const { plain, compressing } = await createBucket();
  for (const writer of [plain, compressing]) {
    await writer.put('id', text);
    expect([await plain.get('id'), await compressing.get('id')]).toEqual([text, text]);
  }
});

test('a blob is plain UTF-8 by default, and smaller with compression', async () => {
  const { object, plain, compressing } = await createBucket();
  await plain.put('id', largeText);
  expect(object.bytes.toString()).toBe(largeText);
  await compressing.put('id', largeText);
  expect(object.bytes.length).toBeLessThan(largeText.length / 4);
  // A release without compression parses the bytes as JSON, so it fails and does not misread them.
  expect(() => JSON.parse(object.bytes.toString())).toThrow(SyntaxError);
});

test('a truncated compressed blob is an error', async () => {
  const { object, compressing } = await createBucket();
  await compressing.put('id', largeText);
  object.bytes = object.bytes.subarray(0, -10);
  await expect(compressing.get('id')).rejects.toThrow('unexpected end of file');
});
