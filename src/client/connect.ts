import { createUrlSigner, type SigningOptions } from '../http/auth/sigv4.ts';
import { createHttpClient, parseBaseUrl } from '../http/client/http-client.ts';
import { isEmbeddedHostUrl } from '../util/loopback.ts';
import { type Connection, type ConnectionOptions, createConnection } from './connection.ts';

export interface ConnectOptions extends SigningOptions, ConnectionOptions {
  /** Default: `PARLEY_URL`, which a grant sets on a Lambda function. */
  url?: string;
}

/** A connection over HTTP, signed with SigV4. Nothing is sent until its first call, and it needs no closing. */
export function connect({ url = process.env.PARLEY_URL, timeout, ...signing }: ConnectOptions = {}): Connection {
  if (!url) throw new TypeError("The broker's URL is missing. Pass it as connect({ url }) or in PARLEY_URL.");
  const base = parseBaseUrl(url);
  const client = createHttpClient({ url, sign: createUrlSigner(base, signing) });
  return createConnection(client, { timeout, usesShortPolls: !isEmbeddedHostUrl(base) });
}
