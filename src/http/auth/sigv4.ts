import type { SignatureV4, SignatureV4Init } from '@smithy/signature-v4';
import { isEmbeddedHostUrl, isLoopback } from '../../util/loopback.ts';
import type { Signer } from '../client/http-client.ts';

export interface SigningOptions {
  /** Default: the region in an API Gateway URL, or else `AWS_REGION`. */
  region?: string;
  /** Default: the AWS SDK's credential chain, which is never used for a URL on this machine. */
  credentials?: SignatureV4Init['credentials'];
}

/** The emulators put an API's id in front of these names, all of which resolve to 127.0.0.1. */
const LOOPBACK_NAME = /(^|\.)localhost(\.localstack\.cloud)?\.?$/;

/** AWS rejects a signature that is 5 minutes from its clock. From 4, as in the AWS SDK, skew counts as the cause. */
const MAX_SKEW_MS = 4 * 60_000;

/**
 * Placeholder credentials for a URL on this machine. An emulator's API Gateway requires a signature, and accepts these.
 */
export const localIdentity = {
  region: 'us-east-1',
  credentials: { accessKeyId: 'test', secretAccessKey: 'test' },
} as const;

/** Whether `url` is on this machine, where the user's AWS credentials and profile are never read. */
export function isLocalUrl({ hostname }: URL): boolean {
  return isLoopback(hostname) || LOOPBACK_NAME.test(hostname);
}

/** Undefined for an embedded host, which is at the root of a loopback address, unless `options` has credentials. */
export function createUrlSigner(url: URL, options: SigningOptions): Signer | undefined {
  if (isLocalUrl(url)) {
    if (!options.credentials && isEmbeddedHostUrl(url)) return undefined;
    const { region, credentials } = localIdentity;
    if (!options.credentials) return createSigner(options.region ?? region, credentials);
    return createSigner(findRegion(url, options) || region, options.credentials);
  }
  if (url.protocol !== 'https:') {
    throw new TypeError(`Signed requests to ${url.host} would cross the network unencrypted. Use an https URL.`);
  }
  const region = findRegion(url, options);
  if (!region) throw new TypeError(`The host ${url.host} names no AWS region. Pass one: connect({ url, region }).`);
  return createSigner(region, options.credentials);
}

function createSigner(region: string, credentials: SigningOptions['credentials']): Signer {
  let signer: Promise<SignatureV4> | undefined;
  let clockOffsetMs = 0;

  const sign: Signer = async ({ method, url: { protocol, hostname, pathname, searchParams }, headers, body }) => {
    signer ??= loadSigner(region, credentials);
    const request = {
      method,
      protocol,
      hostname,
      path: pathname,
      query: Object.fromEntries(searchParams),
      headers,
      body,
    };
    return (await (await signer).sign(request, { signingDate: new Date(Date.now() + clockOffsetMs) })).headers;
  };
  // An HTTP API's 403 gives no reason, so the times are compared and the body is not read.
  sign.correctClock = (requestHeaders, { date, age }) => {
    // A response with `Age` comes from a cache, and its `Date` is old.
    const serverTime = age === undefined ? Date.parse(String(date)) : Number.NaN;
    if (Number.isNaN(serverTime)) return false;
    clockOffsetMs = serverTime - Date.now();
    return Math.abs(serverTime - parseSigningDate(requestHeaders['x-amz-date'])) >= MAX_SKEW_MS;
  };
  return sign;
}

/** From `20270108T154600Z` to epoch ms. */
function parseSigningDate(text = ''): number {
  return Date.parse(text.replace(/^(\d{4})(\d\d)(\d\dT\d\d)(\d\d)/, '$1-$2-$3:$4:'));
}

async function loadSigner(region: string, explicitCredentials: SigningOptions['credentials']): Promise<SignatureV4> {
  const { SignatureV4 } = await import('@smithy/signature-v4');
  const { Sha256 } = await import('@smithy/core/checksum');
  const credentials = explicitCredentials ?? (await import('@aws-sdk/credential-provider-node')).defaultProvider();
  return new SignatureV4({ service: 'execute-api', region, credentials, sha256: Sha256 });
}

function findRegion({ hostname }: URL, { region }: SigningOptions): string | undefined {
  return region ?? /\.execute-api\.([a-z]{2,}(?:-[a-z]+)+-\d+)\./.exec(hostname)?.[1] ?? process.env.AWS_REGION;
}
