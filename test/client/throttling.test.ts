// The client against a mock of API Gateway, at a URL with a stage.

import { randomUUID } from 'node:crypto';
import { connect, contract, serve, service } from 'parley-broker';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createConnection } from '../../src/client/connection.ts';
import { startHost } from '../../src/hosts/embedded/host.ts';
import { sendWithRetries } from '../../src/http/client/retry.ts';
import { parseErrorResponse } from '../../src/http/error-responses.ts';
import { skipToTimeout, useFakeTimeouts } from '../../test-support/fake-timers.ts';
import { spawnProcess } from '../../test-support/processes.ts';
import { Scheduler } from '../../test-support/simulated-aws/scheduler.ts';
import { startScriptedServer } from '../adapters/scripted-server.ts';

const jobs = contract('Jobs', { Job: { sentBy: 'initiator' } });
const client = service('Client', { initiates: [jobs] });
const server = service('Server', { accepts: [jobs] });
const credentials = { accessKeyId: 'local', secretAccessKey: 'local' };

const respondThrottled = (response) => response.writeHead(500).end('{"message":"Internal server error"}');
const respondEmpty = (response) => response.writeHead(204).end();
const respondSent = (response) => response.end('{"results":[{"conversation":"c","sent":[{"sequence":1}]}]}');

async function connectToGateway(...replies) {
  const { url, bodies } = await startScriptedServer(...replies);
  return { connection: connect({ url: `${url}/live`, credentials }), bodies };
}

test("a send that is throttled until its timeout names Lambda's quota", async () => {
  const { connection, bodies } = await connectToGateway(respondThrottled);
  useFakeTimeouts();
  const send = connection.as(client).conversation(server, jobs).send('Job', undefined, { timeout: 3 });
  await expect(skipToTimeout(send, () => bodies.length >= 2)).rejects.toMatchObject({
    code: 'unavailable',
    mayHaveApplied: true,
    throttled: true,
    message: expect.stringMatching(/timeout of 3 s.*500.*concurrency quota.*idempotencyKey is "[\w-]{36}"/),
  });
});

test("a request whose polls are throttled names Lambda's quota", async () => {
  const { connection, bodies } = await connectToGateway(respondSent, respondThrottled);
  useFakeTimeouts();
  const request = connection.as(client).conversation(server, jobs).request('Job', undefined, { timeout: 3 });
  await expect(skipToTimeout(request, () => bodies.length >= 3)).rejects.toMatchObject({
    name: 'NoReply',
    message: expect.stringContaining('concurrency quota'),
  });
});

test('drain continues after a throttled receive', async () => {
  const { connection, bodies } = await connectToGateway(respondThrottled, respondEmpty);
  await serve(server, { Job() {} }, { onError() {} }).drain(connection);
  expect(bodies).toHaveLength(2);
});

test('a worker does not long-poll a deployed broker', async () => {
  const { connection, bodies } = await connectToGateway(respondEmpty);
  const worker = serve(server, { Job() {} }).work(connection);
  await vi.waitUntil(() => bodies.length >= 3, 10_000);
  await worker.stop();
  expect(bodies.map((body) => JSON.parse(body).wait)).toEqual(bodies.map(() => undefined));
});

test('a pull target returns when it is throttled, and reports that to the dispatcher', async () => {
  const { connection, bodies } = await connectToGateway(respondThrottled);
  const handler = serve(server, { Job() {} }, { connect: () => connection });
  expect(await handler({ queue: 'Server', groups: [], timeoutSeconds: 30 })).toEqual({ throttled: true });
  expect(bodies).toHaveLength(1);
});

test('an embedded host does not long-poll a deployed peer', async () => {
  const respondNoBatches = (response) => response.end(JSON.stringify({ epoch: 1, sentAt: Date.now(), parcels: [] }));
  const { url, bodies } = await startScriptedServer(respondNoBatches);
  const catalog = { peers: { theatre: { url: `${url}/live`, collect: true } } };
  const kiosk = await startHost({ name: 'kiosk', catalog });
  onTestFinished(() => kiosk.close());
  await vi.waitUntil(() => bodies.length >= 4, 20_000);
  expect((await kiosk.admin.peers()).peers[0].failure).toBeUndefined();
  expect(bodies.map((body) => JSON.parse(body).wait)).toEqual(bodies.map(() => 0));
});

test.each([
  [[429], false],
  [[500, 429], true],
])('a write whose timeout follows the statuses %j may have applied: %s', async (statuses, expected) => {
  const scheduler = new Scheduler();
  const runtime = { now: () => scheduler.now, sleep: (ms, signal) => scheduler.sleep(ms, signal), newId: randomUUID };
  let attemptCount = 0;
  const send = () => Promise.reject(parseErrorResponse(statuses[attemptCount++] ?? 429, '{}'));
  const timing = { sleep: runtime.sleep, random: () => 0.5 };
  const transact = (_service, _request, options) => sendWithRetries(send, { ...options, repeatable: true }, timing);
  const conversation = createConnection({ api: { transact }, admin: {} }, { runtime })
    .as(client)
    .conversation(server, jobs);
  await expect(scheduler.run(conversation.send('Job'))).rejects.toMatchObject({ mayHaveApplied: expected });
  expect(attemptCount).toBeGreaterThan(30);
});

test("a throttled worker's loops share their polls", async () => {
  const scheduler = new Scheduler();
  const runtime = { now: () => scheduler.now, sleep: (ms, signal) => scheduler.sleep(ms, signal), newId: randomUUID };
  const receive = vi.fn(() => Promise.reject(parseErrorResponse(500, '{}')));
  const connection = createConnection({ api: { receive }, admin: {} }, { runtime, usesShortPolls: true });
  const worker = serve(server, { Job() {} }, { onError() {} }).work(connection, { concurrency: 8 });
  await scheduler.run(scheduler.sleep(5000));
  receive.mockClear();
  await scheduler.run(scheduler.sleep(20_000).then(worker.stop));
  expect(receive.mock.calls.length).toBeGreaterThanOrEqual(19);
  expect(receive.mock.calls.length).toBeLessThanOrEqual(21);
});

test('parley send names the key with which a send in doubt can be repeated', async () => {
  const { url } = await startScriptedServer(respondThrottled);
  const args = [
    '--conditions=parley-source',
    'src/cli/main.ts',
    'send',
    'Client',
    '--to',
    'Server',
    '--url',
    `${url}/live`,
  ];
  const { code, output } = await spawnProcess(process.execPath, args).exited;
  expect([code, output]).toEqual([3, expect.stringMatching(/may have been sent.*--key "[\w-]{36}"/)]);
});
