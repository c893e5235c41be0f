import type { S3Client, S3ClientConfig } from '@aws-sdk/client-s3';
import { type BlobStore, StoreError } from '../../ports/store.ts';
import { getErrorMessage } from '../../protocol/errors.ts';
import { compressBlob, decodeBlobBytes } from '../../util/blob-compression.ts';
import { createHttpOptions } from '../aws-sdk/http-options.ts';

type Sdk = typeof import('@aws-sdk/client-s3');

/**
 * Blobs as S3 objects. The caller needs `s3:ListBucket` too: without it, S3 reports a missing key as access denied.
 * Each call is sent once. The broker decides what to retry. With `compress` it writes gzip; it always reads both forms.
 */
export function createS3BlobStore(bucket: string, config: S3ClientConfig = {}, { compress = false } = {}): BlobStore {
  let client: S3Client | undefined;

  // Most processes never see a large body, and loading the SDK would slow every cold start.
  async function callS3<T>(call: (client: S3Client, sdk: Sdk) => Promise<T>): Promise<T> {
    const sdk = await import('@aws-sdk/client-s3');
    client ??= new sdk.S3Client({ requestHandler: createHttpOptions(15_000), ...config, maxAttempts: 1 });
    try {
      return await call(client, sdk);
    } catch (error) {
      throw toStoreError(error);
    }
  }

  return {
    put: (id, text) =>
      callS3(async (s3, { PutObjectCommand }) => {
        await s3.send(
          new PutObjectCommand({ Bucket: bucket, Key: id, Body: compress ? await compressBlob(text) : text }),
        );
      }),

    get: (id) =>
      callS3(async (s3, { GetObjectCommand }) => {
        try {
          const { Body } = await s3.send(new GetObjectCommand({ Bucket: bucket, Key: id }));
          return Body && (await decodeBlobBytes(await Body.transformToByteArray()));
        } catch (error) {
          if ((error as Error).name === 'NoSuchKey') return undefined;
          throw error;
        }
      }),

    delete: (id) =>
      callS3(async (s3, { DeleteObjectCommand }) => {
        await s3.send(new DeleteObjectCommand({ Bucket: bucket, Key: id }));
      }),
  };
}

interface S3Error extends Error {
  code?: string;
  $metadata?: { httpStatusCode?: number; clockSkewCorrected?: boolean };
}

/** A `StoreError` for throttling, a server error, a timeout or a broken connection. Any other error is permanent. */
function toStoreError(cause: unknown): unknown {
  const { name, code, $metadata } = cause as S3Error;
  if (name === 'SlowDown' || $metadata?.httpStatusCode === 429 || $metadata?.clockSkewCorrected) {
    return new StoreError('busy', `S3 rejected the call for now: ${getErrorMessage(cause)}`, { cause });
  }
  // S3 returns RequestTimeout with status 400. The error of a truncated response body has no `$metadata`.
  const isTransient = $metadata
    ? ($metadata.httpStatusCode ?? 500) >= 500 || name === 'RequestTimeout'
    : code === 'ECONNRESET' || name === 'TimeoutError';
  return isTransient
    ? new StoreError('unknown', `S3 returned no definitive response: ${getErrorMessage(cause)}`, { cause })
    : cause;
}
