// A loopback server that checks SigV4 signatures against its own clock, and responds as API Gateway does.
import { connect } from 'parley-broker';
import { describe, expect, test } from 'vitest';
import { createHttpPeers } from '../../src/adapters/http-peer/peer-client.ts';
import { formatSigningDate, verifySignature } from '../../test-support/verify-signature.ts';
import { startScriptedServer } from '../adapters/scripted-server.ts';

const MINUTE_MS = 60_000;
const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };

async function startGateway(apiType: 'http' | 'rest', offsetMs: number) {
  const gateway = { offsetMs, url: '', statuses: [] as number[], isGranted: true, headers: {} as object };
  const { url } = await startScriptedServer((response, body, request) => {
    const now = Date.now() + gateway.offsetMs;
    const signedAt = String(request.headers['x-amz-date']);
    const [earliest, latest] = [-5, 5].map((minutes) => formatSigningDate(now + minutes * MINUTE_MS));
    let message: string | undefined;
    if (signedAt < earliest) message = `Signature expired: ${signedAt} is now earlier than ${earliest}`;
    else if (signedAt > latest) message = `Signature not yet current: ${signedAt} is still later than ${latest}`;
    else if (!verifySignature(request, body, credentials.secretAccessKey)) message = 'The signature does not match';
    else if (!gateway.isGranted) message = 'User is not authorized to perform: execute-api:Invoke';

    gateway.statuses.push(message ? 403 : 200);
    response.sendDate = false;
    const headers = Object.entries({ date: new Date(now).toUTCString(), ...gateway.headers });
    response.writeHead(message ? 403 : 200, Object.fromEntries(headers.filter(([, value]) => value !== undefined)));
    response.end(JSON.stringify(message ? { message: apiType === 'http' ? 'Forbidden' : message } : { results: [] }));
  });
  gateway.url = `${url}/live`;
  const { api } = connect({ url: gateway.url, credentials });
  // Without an idempotency key, no other error repeats this call.
  const send = () => api.transact('Shop', { actions: [{ end: { conversation: 'c' } }] });
  return { gateway, send };
}

describe.each(['rest', 'http'] as const)('behind a %s API', (apiType) => {
  test.each([6, -6, 60 * 24 * 400, -60 * 24 * 400])('a skew of %i minutes costs one request', async (minutes) => {
    const { gateway, send } = await startGateway(apiType, minutes * MINUTE_MS);
    await send();
    await send();
    expect(gateway.statuses).toEqual([403, 200, 200]);
  });

  test('a missing grant is not repeated, and is reported after a correction', async () => {
    const { gateway, send } = await startGateway(apiType, 0);
    gateway.isGranted = false;
    await expect(send()).rejects.toMatchObject({ code: 'forbidden' });
    expect(gateway.statuses).toEqual([403]);
    gateway.offsetMs = 60 * MINUTE_MS;
    await expect(send()).rejects.toMatchObject({ code: 'forbidden' });
    expect(gateway.statuses).toEqual([403, 403, 403]);
  });
});

test('every concurrent call that was signed before the correction is repeated', async () => {
  const { gateway, send } = await startGateway('http', 60 * MINUTE_MS);
  await Promise.all(Array.from({ length: 10 }, send));
  expect(gateway.statuses.toSorted()).toEqual([...Array(10).fill(200), ...Array(10).fill(403)]);
});

test('the offset is corrected again after the local clock is set', async () => {
  const { gateway, send } = await startGateway('http', 60 * MINUTE_MS);
  await send();
  gateway.offsetMs = 0;
  await send();
  expect(gateway.statuses).toEqual([403, 200, 403, 200]);
});

test.each([{ date: undefined }, { date: 'soon' }, { age: '30' }])(
  'a response with %o corrects nothing',
  async (headers) => {
    const { gateway, send } = await startGateway('rest', 60 * MINUTE_MS);
    gateway.headers = headers;
    await expect(send()).rejects.toThrow('Signature expired');
    gateway.offsetMs = 0;
    await send();
    expect(gateway.statuses).toEqual([403, 200]);
  },
);

test('a call is repeated only once when every response has another time', async () => {
  const { gateway, send } = await startGateway('rest', 0);
  Object.defineProperty(gateway, 'offsetMs', { get: () => (gateway.statuses.length + 1) * 60 * MINUTE_MS });
  await expect(send()).rejects.toThrow('Signature expired');
  expect(gateway.statuses).toEqual([403, 403]);
});

test("a broker's call to its peer, which has no retries, is repeated too", async () => {
  const { gateway } = await startGateway('http', -60 * MINUTE_MS);
  // The server's body is not a peer's response, so only the statuses are checked.
  await Promise.allSettled([createHttpPeers()({ url: gateway.url }).status('kiosk', {} as never)]);
  expect(gateway.statuses).toEqual([403, 200]);
});
