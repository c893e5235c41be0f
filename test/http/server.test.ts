import { request as httpRequest } from 'node:http';
import { handle } from '@hono/aws-lambda';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { createApp } from '../../src/http/server/server.ts';
import { limits } from '../../src/protocol/limits.ts';
import { type TestKit, testKit } from '../../src/testing.ts';

const catalog = {
  contracts: { Order: { Place: { sentBy: 'initiator', schema: { type: 'object', required: ['body'] } } } },
  services: { Shop: {}, Depot: { contracts: ['DEFAULT', 'Order'] }, Idle: { contracts: ['DEFAULT'] } },
};

let kit: TestKit;
beforeAll(async () => {
  kit = await testKit({ catalog });
});
afterAll(() => kit.close());

/** Sends `path` and `body` verbatim, which fetch would not. If `body` is a function, it writes the request itself. */
function sendRawRequest(method, path, body, headers = {}) {
  return new Promise((resolve, reject) => {
    const request = httpRequest(kit.url, { method, path, headers, agent: false }, async (response) => {
      const text = Buffer.concat(await response.toArray()).toString();
      resolve({ status: response.statusCode, headers: response.headers, text, json: text && JSON.parse(text) });
      request.destroy();
    }).on('error', reject);
    if (typeof body === 'function') body(request);
    else request.end(typeof body === 'object' && !Buffer.isBuffer(body) ? JSON.stringify(body) : body);
  });
}

const beginConversation = (fields, headers) =>
  sendRawRequest('POST', '/services/Shop/conversations', { to: 'Depot', contract: 'DEFAULT', ...fields }, headers);

describe('shorthand calls', () => {
  test('begin, send, timer, move and end each act on the conversation', async () => {
    const conversationPath = '/services/Shop/conversations/walk';
    expect(await beginConversation({ conversation: 'walk', messages: [{ body: 1 }] })).toMatchObject({
      status: 201,
      json: { conversation: 'walk', sent: [{ sequence: 1 }] },
    });
    expect(await sendRawRequest('POST', `${conversationPath}/messages`, { messages: [{ body: 2 }] })).toMatchObject({
      status: 201,
      text: '{"sent":[{"sequence":2}]}',
    });
    expect(await sendRawRequest('POST', `${conversationPath}/timer`, { name: 'nudge', after: '1h' })).toMatchObject({
      status: 200,
      text: '{}',
    });
    expect((await sendRawRequest('POST', `${conversationPath}/move`, { group: 'north' })).status).toBe(200);
    expect((await sendRawRequest('GET', conversationPath)).json).toMatchObject({
      state: 'open',
      group: 'north',
      timers: [{ name: 'nudge' }],
    });
    expect((await sendRawRequest('GET', `${conversationPath}/messages/2`)).json).toEqual({ status: 'queued' });
    expect((await sendRawRequest('POST', `${conversationPath}/end`)).status).toBe(200);
    expect((await sendRawRequest('GET', conversationPath)).json.state).toBe('ended');
  });

  test('a validation error has the path that the caller wrote', async () => {
    const invalidShape = await beginConversation({ messages: [{ replyTo: 'one' }] });
    expect(invalidShape.json).toMatchObject({ code: 'invalid_request', errors: [{ path: 'messages[0].replyTo' }] });
    const body = await beginConversation({ contract: 'Order', messages: [{ body: {} }] });
    expect(body.json.code).toBe('invalid_body');
    await beginConversation({ conversation: 'timed' });
    const timer = await sendRawRequest('POST', '/services/Shop/conversations/timed/timer', {});
    expect(timer.status).toBe(400);
    const handle = await sendRawRequest('POST', '/services/Shop/conversations/-timed/end');
    expect(handle.json).toMatchObject({ code: 'invalid_request', errors: [{ path: 'conversation' }] });
    expect(invalidShape.text + body.text + timer.text).not.toContain('actions');
  });

  test('the body cannot name another conversation or service than the path', async () => {
    for (const extra of [{ conversation: 'walk' }, { service: 'Depot' }]) {
      const response = await sendRawRequest('POST', '/services/Shop/conversations/timed/end', extra);
      expect(response.json.code).toBe('invalid_request');
    }
  });

  test('an idempotency key repeats the first response, and traceparent reaches the reader', async () => {
    const traceparent = '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01';
    const fields = { to: 'Idle', messages: [{ body: 1 }] };
    const first = await beginConversation(fields, { 'Idempotency-Key': 'k1', traceparent });
    expect((await beginConversation(fields, { 'Idempotency-Key': 'k1' })).text).toBe(first.text);
    expect((await beginConversation({}, { 'Idempotency-Key': 'k1' })).json.code).toBe('idempotency_mismatch');
    const batch = (await sendRawRequest('POST', '/queues/Idle/receive')).json;
    expect(batch.messages).toMatchObject([{ traceparent }]);
    await sendRawRequest('POST', '/queues/Idle/commit', { lock: batch.lock });
    expect((await sendRawRequest('POST', '/queues/Idle/receive')).status).toBe(204);
  });
});

describe('bad input', () => {
  const statePath = '/queues/Shop/state';
  test.each([
    ['POST', '/queues/Shop/receive', '{"max":', 'malformed_json', 'not valid JSON'],
    ['POST', '/queues/Shop/receive', Buffer.from('{"group":"\xe9"}', 'latin1'), 'malformed_json', 'UTF-8'],
    ['POST', '/queues/Shop/receive', '{"maks":1}', 'invalid_request', 'maks'],
    ['POST', '/queues/Shop/receive', 'null', 'invalid_request', ''],
    ['POST', '/queues/Shop/receive?wait=5', '{}', 'invalid_request', 'wait'],
    ['POST', '/queues/Shop/rollback', '{"lock":"a","lock":"b"}', 'malformed_json', 'twice'],
    ['POST', '/queues/Shop/commit', '', 'malformed_json', 'no body'],
    ['POST', '/admin/catalog', '', 'malformed_json', 'no body'],
    ['POST', '/admin/catalog', '['.repeat(100_000), 'limit_exceeded', 'jsonDepth'],
    ['POST', '/admin/catalog?dryrun=true', '{}', 'invalid_request', 'dryrun'],
    ['POST', '/admin/catalog?dryRun=yes', '{}', 'invalid_request', 'dryRun'],
    ['POST', '/admin/queues/Shop/pause', '{"for":"1h"}', 'invalid_request', 'for'],
    ['GET', '/admin/queues/Shop/set-aside?limit=many', undefined, 'invalid_request', 'limit'],
    ['GET', statePath, undefined, 'invalid_request', 'group'],
    ['GET', `${statePath}?group=a&group=b`, undefined, 'invalid_request', 'twice'],
    ['GET', `${statePath}?group=%e9`, undefined, 'invalid_request', 'UTF-8'],
    ['GET', '/services/Shop/conversations/walk/messages/1e0', undefined, 'invalid_request', 'sequence'],
    ['GET', '/service/Shop', undefined, 'unknown_route', 'openapi.json'],
  ])('%s %s (%#) is a problem that names the cause', async (method, path, body, code, cause) => {
    const { status, headers, json } = await sendRawRequest(method, path, body);
    expect(headers['content-type']).toBe('application/problem+json');
    expect(json).toMatchObject({ code, status, type: `urn:parley:problem:${code}` });
    expect(json.detail).toContain(cause);
  });

  test('a byte order mark and CRLF change nothing, and a body keeps its exact text', async () => {
    const put = await sendRawRequest(
      'PUT',
      `${statePath}?group=a+%C3%A9`,
      '\ufeff{"state": {"n": 9007199254740993.10}\r\n}\r\n',
    );
    expect(put.status).toBe(200);
    expect((await sendRawRequest('GET', `${statePath}?group=a%20%C3%A9`)).text).toBe(
      '{"state":{"n": 9007199254740993.10}}',
    );
  });

  test('a URL that is too long for Node is a problem too', async () => {
    expect((await sendRawRequest('GET', `${statePath}?group=${'x'.repeat(20_000)}`)).json.code).toBe('limit_exceeded');
  });

  test('the response to a wrong method lists the allowed ones', async () => {
    expect(await sendRawRequest('DELETE', statePath)).toMatchObject({ status: 405, headers: { allow: 'GET, PUT' } });
  });

  test.each([
    ['/services/Shop/transactions', 'requestBytes'],
    ['/queues/Shop/commit', 'commitBytes'],
  ])('an oversize request to %s is rejected before it has all been sent', async (path, limit) => {
    const oversizeHeaders = { 'content-length': limits[limit] + 1 };
    const byLength = await sendRawRequest('POST', path, (request) => request.write('{'), oversizeHeaders);
    const writeChunks = (request) => request.write(' '.repeat(limits[limit] + 1));
    for (const { json } of [byLength, await sendRawRequest('POST', path, writeChunks)]) {
      expect(json).toMatchObject({ status: 413, detail: expect.stringContaining(limit) });
    }
  });

  test.each([
    '/services/Idle/../Shop/conversations/walk',
    '/services/Idle/%2e%2e/Shop/conversations/walk',
    '/services/Shop/./conversations/walk',
    '/services/Sh%6fp/conversations/walk',
    '/services/Shop%2Fconversations/walk',
    '/services/Idle\\..\\Shop/conversations/walk',
    '/services//Shop/conversations/walk',
  ])('the path %s is rejected, on the host and behind API Gateway', async (path) => {
    expect((await sendRawRequest('GET', path)).json).toMatchObject({
      status: 400,
      detail: expect.stringContaining('not plain'),
    });
    for (const event of buildGatewayEvents('GET', path)) {
      expect((await handle(createApp({ broker: kit }))(event)).body).toContain('not plain');
    }
  });
});

function buildGatewayEvents(method, path) {
  const common = { headers: { host: 'api.example.com' }, body: null, isBase64Encoded: false };
  return [
    { ...common, version: '2.0', rawPath: path, rawQueryString: '', requestContext: { http: { method } } },
    { ...common, httpMethod: method, path, requestContext: {} },
  ];
}

test('each function serves only its own part', async () => {
  const paths = { send: '/services/Shop/conversations/none', receive: '/queues/Shop/state', admin: '/admin/catalog' };
  for (const part of Object.keys(paths)) {
    const lambda = handle(createApp({ broker: kit, parts: [part] }));
    for (const [owner, path] of Object.entries(paths)) {
      for (const event of buildGatewayEvents('GET', path)) {
        expect(JSON.parse((await lambda(event)).body).code === 'unknown_route').toBe(owner !== part);
      }
    }
  }
});

test('an unexpected error is reported in full, and the caller gets only a reference to it', async () => {
  const report = vi.fn();
  const admin = { catalog: () => Promise.reject(new Error('table secret-name is gone')) };
  const response = await createApp({ broker: { api: kit.api, admin }, report }).request('/admin/catalog');
  const { code, detail } = await response.json();
  expect([response.status, code]).toEqual([500, 'internal']);
  expect(detail).not.toContain('secret');
  const [{ error, during }] = report.mock.calls[0];
  expect(error).toContain('secret-name');
  expect(during).toContain(detail.match(/[0-9a-f-]{36}/)[0]);
});

describe('the embedded host', () => {
  test.each([
    { host: 'shop.example.com' },
    { host: 'localhost.example.com:4022' },
    { origin: 'https://shop.example.com' },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
  ])('rejects %o', async (headers) => {
    for (const path of ['/admin/catalog', '/local/storage']) {
      expect((await sendRawRequest('GET', path, undefined, headers)).json.detail).toContain('embedded host');
    }
  });

  test('accepts localhost, and requests from its own pages', async () => {
    const headers = { host: 'localhost:8080', origin: 'http://localhost:8080' };
    expect((await sendRawRequest('GET', '/admin/catalog', undefined, headers)).status).toBe(200);
  });
});
