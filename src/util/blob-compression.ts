import { promisify } from 'node:util';
import { constants, gunzip, gzip } from 'node:zlib';

export function compressBlob(text: string): Promise<Buffer> {
  return promisify(gzip)(text, { level: constants.Z_BEST_SPEED });
}

/** Decodes gzip or plain UTF-8. The gzip signature, 1f 8b, is not valid UTF-8, so the two cannot be confused. */
export async function decodeBlobBytes(bytes: Uint8Array): Promise<string> {
  const isGzip = bytes[0] === 0x1f && bytes[1] === 0x8b;
  return new TextDecoder('utf-8', { ignoreBOM: true }).decode(isGzip ? await promisify(gunzip)(bytes) : bytes);
}
