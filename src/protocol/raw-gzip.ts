import { gunzipSync, gzipSync } from 'node:zlib';
import { MAX_LAMBDA_RESPONSE_BYTES } from './limits.ts';

// The codec for the `rawGzip` field of a push event or its response. Base64 adds at most a third to the size, whereas
// JSON escaping can double it.

export const compressText = (text: string): string => gzipSync(text).toString('base64');

export const decompressText = (base64: string): string =>
  gunzipSync(Buffer.from(base64, 'base64'), { maxOutputLength: MAX_LAMBDA_RESPONSE_BYTES }).toString();
