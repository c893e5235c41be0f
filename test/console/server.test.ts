import { request } from 'undici';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createConsoleApp } from '../../src/console/server.ts';
import { listenOnLoopback } from '../../src/hosts/embedded/server/listener.ts';
import { testKit } from '../../src/testing.ts';

let kit;
let listener;
beforeAll(async () => {
  kit = await testKit({ catalog: { services: { Desk: {} } } });
  listener = await listenOnLoopback(0);
  listener.serve(createConsoleApp({ admin: kit.admin, token: 'right', about: { broker: 'test', refreshMs: 1000 } }));
});
afterAll(() => Promise.all([listener.close(), kit.close()]));

async function callMethod(name, body, headerOverrides = {}) {
  const headers = { 'content-type': 'application/json', authorization: 'Bearer right', ...headerOverrides };
  const response = await request(`${listener.url}/console/calls/${name}`, { method: 'POST', headers, body });
  return { status: response.statusCode, ...(await response.body.json()) };
}
const isPaused = async () => (await kit.admin.queue('Desk')).paused;

test('a same-origin request with the token reaches the broker', async () => {
  const sameOriginHeaders = { origin: listener.url, 'sec-fetch-site': 'same-origin' };
  expect(await callMethod('pause', '["Desk"]', sameOriginHeaders)).toEqual({ status: 200 });
  expect(await isPaused()).toBe(true);
  await kit.admin.resume('Desk');
});

test.each([
  { authorization: undefined },
  { authorization: 'Bearer wrong' },
  { host: 'example.com' },
  { origin: 'https://example.com' },
  { origin: 'null' },
  { 'sec-fetch-site': 'cross-site' },
  { 'sec-fetch-site': 'same-site' },
  { 'content-type': 'text/plain' },
])('a request with %o is rejected', async (headers) => {
  expect(await callMethod('pause', '["Desk"]', headers)).toMatchObject({ status: 403, code: 'forbidden' });
  expect(await isPaused()).toBe(false);
});

test.each([
  ['applyCatalog', '[{}]', 'unknown_route'],
  ['constructor', '[]', 'unknown_route'],
  ['queue', '["Desk"', 'malformed_json'],
  ['queue', '{}', 'invalid_request'],
  ['queue', '["Dusk"]', 'unknown_queue'],
])('%s with the body %s fails with %s', async (name, body, code) => {
  expect(await callMethod(name, body)).toMatchObject({ code });
});

test('an oversized request is rejected', async () => {
  expect(await callMethod('queue', JSON.stringify(['q'.repeat(70_000)]))).toMatchObject({ code: 'limit_exceeded' });
});

test("the page's content security policy allows only its own files", async () => {
  const response = await fetch(listener.url);
  expect(await response.text()).toContain('/console/main.js');
  const policy = response.headers.get('content-security-policy');
  for (const directive of ["default-src 'none';", "script-src 'self';", "frame-ancestors 'none';"]) {
    expect(policy).toContain(directive);
  }
});
