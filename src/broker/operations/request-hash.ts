import { hash } from 'node:crypto';
import { canonicalizeJson } from '../../protocol/canonical-json.ts';

/** The two hashes by which an idempotency record can identify a request. */
export interface RequestHashes {
  /** The same for requests that are equal as JSON values. New idempotency records store this hash. */
  canonical: string;
  /** The hash of the request's exact text, which the first format 1 records stored. */
  getExact(): string;
}

/** Fields of a message that a retry may change, since they do not affect what is sent. */
const IGNORED_FIELDS = ['awaitReply', 'traceparent'] as const;

const computeDigest = (text: string): string => hash('sha256', text, 'base64url').slice(0, 22);

/** `request` is the list of actions or the commit, after validation. */
export function hashRequest(request: object, writes: object[] = []): RequestHashes {
  const serializeRequest = (rewriteJson: (text: string) => string): string =>
    JSON.stringify(request, (key, value: unknown) => {
      if (IGNORED_FIELDS.some((field) => field === key)) return undefined;
      return key === 'body' || key === 'state' ? value && rewriteJson(value as string) : value;
    });
  const writesText = JSON.stringify(writes);
  return {
    canonical: computeDigest(`[${serializeRequest(canonicalizeJson)},${canonicalizeJson(writesText)}]`),
    getExact: () => computeDigest(`[${serializeRequest((text) => text)},${writesText}]`),
  };
}
