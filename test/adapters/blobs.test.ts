import { readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createFileBlobStore } from '../../src/adapters/filesystem/blob-store.ts';
import { createS3BlobStore } from '../../src/adapters/s3/blob-store.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { createLocalConfig, type Responder, startScriptedServer } from './scripted-server.ts';

const respondWithS3Error =
  (status: number, code: string): Responder =>
  (response) =>
    response.writeHead(status).end(`<Error><Code>${code}</Code><Message>${code}</Message></Error>`);

async function createScriptedBlobStore(responder: Responder) {
  const { url } = await startScriptedServer(responder);
  return createS3BlobStore('bodies', { ...createLocalConfig(url), forcePathStyle: true, maxAttempts: 1 });
}

function createBucketResponder(): Responder {
  const objects = new Map<string, string>();
  return (response, body, request) => {
    const [path] = String(request.url).split('?');
    if (request.method === 'PUT') objects.set(path, body);
    if (request.method === 'DELETE') objects.delete(path);
    if (request.method !== 'GET') response.end();
    else if (objects.has(path)) response.end(objects.get(path));
    else respondWithS3Error(404, 'NoSuchKey')(response, body, request);
  };
}

describe.each([
  ['files', async () => createFileBlobStore(join(createTempDirectory(), 'not', 'yet'))],
  ['S3', () => createScriptedBlobStore(createBucketResponder())],
])('blobs in %s', (_, createBlobStore) => {
  test('are kept until deleted, and deletion is idempotent', async () => {
    const blobs = await createBlobStore();
    const text = 'é🎭'.repeat(50_000);
    await Promise.all([blobs.put('a/b', text), blobs.put('a/b', text), blobs.put('a/B', 'other')]);
    expect(await blobs.get('a/b')).toBe(text);
    await blobs.delete('a/b');
    await blobs.delete('a/b');
    expect([await blobs.get('a/b'), await blobs.get('a/B')]).toEqual([undefined, 'other']);
  });
});

test('a file stays inside its directory, and deleting it also removes a partly written temporary file', async () => {
  const parentDirectory = createTempDirectory();
  const directory = join(parentDirectory, 'blobs');
  await createFileBlobStore(directory).put('../escape', 'text');
  expect(await readdir(parentDirectory)).toEqual(['blobs']);
  await writeFile(join(directory, (await readdir(directory))[0], 'partial'), 'te');
  await createFileBlobStore(directory).delete('../escape');
  expect(await readdir(directory)).toEqual([]);
});

test('denied access to S3 is never reported as a missing blob, and throttling and an outage are transient', async () => {
  await expect((await createScriptedBlobStore(respondWithS3Error(403, 'AccessDenied'))).get('a')).rejects.toMatchObject(
    {
      name: 'AccessDenied',
    },
  );
  await expect(
    (await createScriptedBlobStore(respondWithS3Error(503, 'SlowDown'))).put('a', 'x'),
  ).rejects.toMatchObject({ kind: 'busy' });
  await expect(
    (await createScriptedBlobStore(respondWithS3Error(500, 'InternalError'))).put('a', 'x'),
  ).rejects.toMatchObject({
    kind: 'unknown',
  });
});
