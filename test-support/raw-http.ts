// HTTP requests that bypass Parley's client.
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import { type ProblemCode, problemStatus } from '../src/protocol/errors.ts';
import type { BrokerAccess } from './driver/deployment.ts';

export type RawHttpAccess = Pick<BrokerAccess, 'url' | 'sign' | 'limitRequest'>;

/** Sends `requestLine`, a method and a path, unnormalized. A string or buffer `body` is sent as is, any other as JSON. */
export function sendRawRequest(
  { access }: { access: RawHttpAccess },
  requestLine: string,
  body?: unknown,
  headers: Record<string, string> = {},
) {
  const send = () => sendRequest(access, requestLine, body, headers);
  return access.limitRequest ? access.limitRequest(send) : send();
}

async function sendRequest(
  { url = '', sign }: RawHttpAccess,
  requestLine: string,
  body: unknown,
  headers: Record<string, string>,
) {
  const [method = '', relativePath] = requestLine.split(' ');
  const base = new URL(url);
  const path = base.pathname.replace(/\/$/, '') + relativePath;
  const payload = typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body);
  // Not a `URL`, which would remove dot segments before the signer saw them.
  const [pathname, search] = path.split('?');
  const signedUrl = {
    protocol: base.protocol,
    hostname: base.hostname,
    pathname,
    searchParams: new URLSearchParams(search),
  };
  const signedHeaders = await sign?.({
    method,
    url: signedUrl as URL,
    headers: { host: base.host },
    body: payload as string,
  });
  const options = {
    method,
    path,
    headers: { ...(payload !== undefined && { 'content-type': 'application/json' }), ...headers, ...signedHeaders },
    agent: false,
  };
  return new Promise<RawResponse>((resolve, reject) => {
    (base.protocol === 'https:' ? https : http)
      .request(base, options, (response) => {
        const { statusCode = 0, headers } = response;
        text(response).then((raw) => resolve(new RawResponse(statusCode, headers['content-type'], raw)), reject);
      })
      .on('error', reject)
      .end(payload);
  });
}

class RawResponse {
  constructor(
    readonly status: number,
    readonly type: string | undefined,
    readonly text: string,
  ) {}

  get json() {
    return JSON.parse(this.text);
  }
}

/** Asserts that the response has `status`, and returns its parsed body. */
export async function expectStatus(status: number, request: Promise<RawResponse>) {
  const response = await request;
  expect(response.status, response.text.slice(0, 500)).toBe(status);
  return response.text === '' ? undefined : response.json;
}

/** Asserts that the response is an RFC 9457 problem with `code`, whose `detail` matches every pattern. */
export async function expectProblem(
  request: Promise<RawResponse>,
  code: ProblemCode,
  ...patterns: (string | RegExp)[]
) {
  const status = problemStatus[code];
  const body = await expectStatus(status, request);
  expect((await request).type).toMatch(/^application\/problem\+json/);
  expect(body).toMatchObject({ code, status, title: expect.any(String), detail: expect.any(String) });
  for (const pattern of patterns) expect(body.detail).toMatch(pattern);
  return body;
}
