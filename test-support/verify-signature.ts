// The server's side of SigV4, written from AWS's description and without the library that signs.
import { createHash, createHmac } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

const hashSha256 = (data: string | Buffer): string => createHash('sha256').update(data).digest('hex');
const computeHmac = (key: string | Buffer, text: string): Buffer => createHmac('sha256', key).update(text).digest();
const encodeComponent = (text: string): string =>
  encodeURIComponent(text).replace(/[!'()*]/g, (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`);

export function formatSigningDate(epochMs: number): string {
  return new Date(epochMs).toISOString().replace(/[-:]|\.\d+/g, '');
}

/** For every service but S3: dot segments and empty segments are removed, and each segment is encoded again. */
function canonicalizePath(path: string): string {
  const segments: string[] = [];
  for (const segment of path.split('/')) {
    if (segment === '..') segments.pop();
    else if (segment !== '' && segment !== '.') segments.push(encodeComponent(segment));
  }
  return `/${segments.join('/')}${segments.length > 0 && path.endsWith('/') ? '/' : ''}`;
}

export function verifySignature(request: IncomingMessage, body: string | Buffer, secretAccessKey: string): boolean {
  const { method, headers, url = '' } = request;
  const match = /Credential=[^/]+\/(\S+), SignedHeaders=(\S+), Signature=(\w+)$/.exec(headers.authorization ?? '');
  if (!match) return false;
  const [, scope = '', signedHeaders = '', signature] = match;
  const [path = '', search] = url.split('?');
  const query = Array.from(new URLSearchParams(search), (pair) => pair.map(encodeComponent).join('=')).sort();
  const headerLines = signedHeaders.split(';').map((name) => `${name}:${headers[name]}\n`);
  const canonical = [
    method,
    canonicalizePath(path),
    query.join('&'),
    headerLines.join(''),
    signedHeaders,
    hashSha256(body),
  ];
  const stringToSign = ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, hashSha256(canonical.join('\n'))];
  const signingKey = scope.split('/').reduce<string | Buffer>(computeHmac, `AWS4${secretAccessKey}`);
  return computeHmac(signingKey, stringToSign.join('\n')).toString('hex') === signature;
}
