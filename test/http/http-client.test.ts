import { once } from 'node:events';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { createHttpClient } from '../../src/http/client/http-client.ts';
import { type TestKit, testKit } from '../../src/testing.ts';
import { startHttpServer } from '../../test-support/http-server.ts';

/** A fake API Gateway that sends `responses` in order, and then repeats the last one. */
async function startFakeGateway(responses, options) {
  const calls = [];
  const server = await startHttpServer(async (request, response) => {
    const scripted = responses[Math.min(calls.length, responses.length - 1)];
    calls.push({ url: request.url, headers: request.headers, body: (await request.toArray()).join('') });
    if (typeof scripted === 'function') scripted(response);
    else response.writeHead(scripted[0], scripted[2]).end(scripted[1]);
  });
  const url = `${server.url}/stage/`;
  return { ...createHttpClient({ url, retries: 2, ...options }), calls };
}

const disconnect = (response) => response.destroy();
const okResponse = [200, '{"results":[],"state":null}'];
const endRequest = { actions: [{ end: { conversation: 'c' } }] };

describe('when the outcome of a call is unknown', () => {
  const cases = {
    'a keyed write': [true, (api) => api.transact('S', endRequest, { idempotencyKey: 'k' })],
    'a commit': [true, (api) => api.commit('q', { lock: 'l' })],
    'a read': [true, (api) => api.getState('q', 'g')],
    'a write with no key': [false, (api) => api.transact('S', endRequest)],
    'a receive': [false, (api) => api.receive('q', {})],
    'a change of state': [false, (api) => api.putState('q', 'g', { state: '1' })],
  };
  test.each(Object.keys(cases))('%s is repeated only if that is safe', async (name) => {
    const [isRepeatable, sendCall] = cases[name];
    for (const failure of [disconnect, [503, '{"message":"Service Unavailable"}'], [504, '']]) {
      const { api, calls } = await startFakeGateway([failure, okResponse]);
      if (isRepeatable) await sendCall(api);
      else await expect(sendCall(api)).rejects.toMatchObject({ code: 'unavailable' });
      expect(calls).toHaveLength(isRepeatable ? 2 : 1);
    }
  });

  test('a later throttle does not turn it into "not applied"', async () => {
    const { api } = await startFakeGateway([disconnect, [429, '{"message":"Too Many Requests"}']]);
    await expect(api.commit('q', { lock: 'l' })).rejects.toMatchObject({ code: 'unavailable' });
  });

  test('a response that never arrives times out', async () => {
    const { api } = await startFakeGateway([() => {}], { timeoutMs: 50 });
    await expect(api.transact('S', endRequest)).rejects.toThrow(/No response came .*Timeout/);
  });
});

test('any throttled call is repeated, with a new signature', async () => {
  let signCount = 0;
  const sign = async ({ headers, url, body }) => ({
    ...headers,
    signed: `${++signCount} ${url.pathname} ${body.length}`,
  });
  const { api, calls } = await startFakeGateway([[429, '{}'], okResponse], { sign });
  await api.transact('S', endRequest);
  const expectedSuffix = `/stage/services/S/transactions ${calls[0].body.length}`;
  expect(calls.map(({ headers }) => headers.signed)).toEqual([`1 ${expectedSuffix}`, `2 ${expectedSuffix}`]);
});

test.each([
  [403, '{"message":"Forbidden"}', 'forbidden', 'Forbidden'],
  [403, '{"Message":"User: kiosk is not authorized"}', 'forbidden', 'kiosk is not authorized'],
  [404, '{"message":"Not Found"}', 'unknown_route', 'URL'],
  [413, '{"message":"Request Entity Too Large"}', 'limit_exceeded', 'Too Large'],
  [429, '{"message":"Too Many Requests"}', 'busy', 'Too Many'],
  [502, '<html>Bad Gateway</html>', 'unavailable', 'Bad Gateway'],
  [200, '<html>Sign in</html>', 'unavailable', "not Parley's"],
])('the response %i %s becomes %s', async (status, text, code, expectedText) => {
  const { api } = await startFakeGateway([[status, text]], { retries: 0 });
  const problem = { name: 'ParleyError', code, message: expect.stringContaining(expectedText) };
  await expect(api.conversation('S', 'c')).rejects.toMatchObject(problem);
});

test('a redirect is not followed', async () => {
  const { api, calls } = await startFakeGateway([[307, '', { location: '/elsewhere' }], okResponse]);
  await expect(api.getState('q', 'g')).rejects.toThrow('redirects');
  expect(calls).toHaveLength(1);
});

test("a caller's text cannot change the shape of a request", async () => {
  const { api, calls } = await startFakeGateway([okResponse]);
  const messages = [{ body: '1},{"body":2' }];
  const spliced = api.transact('S', { actions: [{ send: { conversation: 'c', messages } }] });
  await expect(spliced).rejects.toMatchObject({ code: 'malformed_json' });
  await expect(api.conversation('S', '../../T/conversations/c')).rejects.toMatchObject({ code: 'invalid_request' });
  await expect(api.commit('q', { lock: 'l' }, { writes: [{}] })).rejects.toThrow('direct');
  expect(calls).toEqual([]);
  await api.getState('q', 'a b&group=c');
  expect(calls[0].url).toBe('/stage/queues/q/state?group=a%20b%26group%3Dc');
});

test('a receive that is aborted behind a gateway rolls back the batch that arrives later', async () => {
  const pendingResponses = [];
  const { api, calls } = await startFakeGateway([(response) => pendingResponses.push(response), [200, '{}']]);
  const controller = new AbortController();
  const pendingReceive = api.receive('q', { wait: 20 }, { signal: controller.signal });
  await vi.waitUntil(() => pendingResponses.length === 1, 20_000);
  controller.abort();
  expect(await pendingReceive).toBeUndefined();
  pendingResponses[0].end('{"lock":"late"}');
  await vi.waitUntil(() => calls.length === 2, 20_000);
  expect(calls[1]).toMatchObject({ url: '/stage/queues/q/rollback', body: '{"lock":"late"}' });
});

describe('against the host', () => {
  let kit: TestKit;
  let client: ReturnType<typeof createHttpClient>;
  const sleepSignals = [];
  beforeAll(async () => {
    // A poll that only an abort can end.
    const sleep = (_ms, signal) => {
      sleepSignals.push(signal);
      return once(signal, 'abort');
    };
    const catalog = { services: { Shop: {}, Depot: { contracts: ['DEFAULT'] } } };
    kit = await testKit({ catalog, wrapPorts: (ports) => ({ ...ports, sleep }) });
    client = createHttpClient({ url: kit.url });
  });
  afterAll(() => kit.close());

  test('an idempotency key of any Unicode is the same key as under direct access', async () => {
    const request = { actions: [{ begin: { to: 'Depot' } }] };
    for (const idempotencyKey of ['commande n° 7 🎭', ' padded ', '%"a"', '50%', 'two\nlines']) {
      const direct = await kit.api.transact('Shop', request, { idempotencyKey });
      expect(await client.api.transact('Shop', request, { idempotencyKey })).toEqual(direct);
    }
  });

  test('a problem keeps its code, detail and validation errors', async () => {
    const direct = await kit.api.receive('Shop', { max: 0 }).catch((error) => error);
    const { code, message, errors } = direct;
    expect(errors).toHaveLength(1);
    await expect(client.api.receive('Shop', { max: 0 })).rejects.toMatchObject({ code, message, errors });
  });

  test('a catalog may use the words "body" and "state"', async () => {
    const schema = { type: 'object', properties: { body: { type: 'string' }, state: { type: 'string' } } };
    const document = { contracts: { Mail: { Letter: { sentBy: 'any', schema } } } };
    expect(await client.admin.applyCatalog(document, { dryRun: true })).toMatchObject({ dryRun: true });
    expect((await client.admin.catalog()).contracts?.Mail).toBeUndefined();
    await client.admin.applyCatalog(document);
    expect((await client.admin.catalog()).contracts.Mail.Letter.schema).toEqual(schema);
  });

  test('a receive stops waiting when its caller aborts', async () => {
    sleepSignals.length = 0;
    const controller = new AbortController();
    const pendingReceive = client.api.receive('Shop', { wait: 20 }, { signal: controller.signal });
    await vi.waitUntil(() => sleepSignals.length > 0, 15_000);
    controller.abort();
    expect(await pendingReceive).toBeUndefined();
    await vi.waitUntil(() => sleepSignals.at(-1).aborted, 15_000);
  });
});
