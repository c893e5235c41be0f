// The real SDK clients, against a server that responds as the API references of Lambda and SQS specify.

import { createHash } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { beforeEach, describe, expect, test } from 'vitest';
import { formatLogLine } from '../../src/adapters/cloudwatch/report.ts';
import { createLambdaInvoker } from '../../src/adapters/lambda/invoker.ts';
import { createSqsScheduler } from '../../src/adapters/sqs/event-queue.ts';
import { getInvocationDeadline } from '../../src/hosts/aws/deadline.ts';
import { readAwsSettings } from '../../src/hosts/aws/settings.ts';
import { formatError, isTransient } from '../../src/protocol/errors.ts';
import { findFreePort, startHttpServer } from '../../test-support/http-server.ts';

let requests: { url?: string; headers: object; body: string }[];
let respond: (response: ServerResponse, body: string) => unknown;
let config: { endpoint: string };

const createClientConfig = (endpoint: string) => ({
  endpoint,
  region: 'us-east-1',
  credentials: { accessKeyId: 'test', secretAccessKey: 'test' },
});

beforeEach(async () => {
  requests = [];
  const { url } = await startHttpServer(async (request, response) => {
    const body = await text(request);
    requests.push({ url: request.url, headers: request.headers, body });
    respond(response, body);
  });
  config = createClientConfig(url);
});

describe('invoking a target', () => {
  const invokeTarget = (timeoutMs = 30_000, clientConfig = config) =>
    createLambdaInvoker('courier', clientConfig).invokeTarget('fn', '{"n":1}', timeoutMs);

  test('returns its response as exact text', async () => {
    respond = (response) => response.end('{"state":9223372036854775807, "é":1.10}');
    expect(await invokeTarget()).toEqual({ response: '{"state":9223372036854775807, "é":1.10}' });
    expect(requests).toMatchObject([{ url: '/2015-03-31/functions/fn/invocations', body: '{"n":1}' }]);
  });

  test.each([
    ['{"errorType":"TypeError","errorMessage":"no seats","trace":["at x"]}', 'TypeError: no seats'],
    ['{"errorMessage":"Task timed out after 3.00 seconds"}', 'Error: Task timed out after 3.00 seconds'],
    ['segmentation fault', 'segmentation fault'],
    ['', 'The function failed and gave no reason'],
  ])('reports the function error %j as a crash', async (payload, crashed) => {
    respond = (response) => response.writeHead(200, { 'x-amz-function-error': 'Unhandled' }).end(payload);
    expect(await invokeTarget()).toEqual({ crashed });
  });

  test.each([
    ['ResourceNotFoundException', 404, 'unreachable'],
    ['AccessDeniedException', 403, 'unreachable'],
    ['TooManyRequestsException', 429, 'throttled'],
    ['ResourceConflictException', 409, 'unreachable'],
    ['RecursiveInvocationException', 400, 'unreachable'],
    ['EFSMountTimeoutException', 408, 'unreachable'],
    ['ResourceNotReadyException', 502, 'throttled'],
    ['KMSDisabledException', 502, 'unreachable'],
    ['EC2ThrottledException', 502, 'throttled'],
    ['ENILimitReachedException', 502, 'unreachable'],
    ['SubnetIPAddressLimitReachedException', 502, 'unreachable'],
    ['InvalidZipFileException', 502, 'unreachable'],
    ['ServiceException', 500, 'interrupted'],
    ['SomethingNewException', 503, 'interrupted'],
    ['RequestTooLargeException', 413, 'crashed'],
    ['InvalidRequestContentException', 400, 'crashed'],
  ])('%s (%i) is %s, and is not retried', async (name, status, outcome) => {
    respond = (response) => response.writeHead(status, { 'x-amzn-errortype': name }).end('{"message":"because"}');
    expect(await invokeTarget()).toEqual({ [outcome]: `${name}: because` });
    expect(requests).toHaveLength(1);
  });

  test('may have run when the connection breaks', async () => {
    respond = (response) => response.destroy();
    expect(await invokeTarget()).toHaveProperty('interrupted');
    expect(requests).toHaveLength(1);
  });

  test('may have run when the response times out', async () => {
    respond = () => {};
    expect(await invokeTarget(200)).toEqual({ crashed: 'No response in 0.2 s' });
  });

  test('did not run when the connection is refused', async () => {
    const clientConfig = createClientConfig((await findFreePort()).url);
    expect(await invokeTarget(30_000, clientConfig)).toHaveProperty('throttled');
  });
});

test('a reader is started without waiting for it', async () => {
  respond = (response) => response.writeHead(202).end();
  const start = { queue: 'q', slot: 0, token: 't', groups: ['g'] };
  await createLambdaInvoker('courier', config).startReader(start);
  const invocation = requests.find(({ url }) => url.includes('/functions/courier/'));
  expect(invocation).toMatchObject({ headers: { 'x-amz-invocation-type': 'Event' }, body: JSON.stringify(start) });
});

test.each([
  ['TooManyRequestsException', 429, true],
  ['ServiceException', 500, true],
  ['AccessDeniedException', 403, false],
])('a start that gets %s (%i) is transient: %s', async (name, status, expected) => {
  respond = (response) => response.writeHead(status, { 'x-amzn-errortype': name }).end('{"message":"because"}');
  const start = { queue: 'q', slot: 0, token: 't', groups: [] };
  const error = await createLambdaInvoker('courier', { ...config, maxAttempts: 1 })
    .startReader(start)
    .catch((error) => error);
  expect([isTransient(error), formatError(error)]).toEqual([expected, expect.stringContaining(`${name}: because`)]);
});

test.each([
  [-5000, 0],
  [0, 0],
  [1, 1],
  [1000, 1],
  [1001, 2],
  [900_000, 900],
  [900_400, 900],
])('a scheduled event %i ms ahead is delayed by %i s', async (aheadMs, DelaySeconds) => {
  respond = (response, body) => {
    const MD5OfMessageBody = createHash('md5').update(JSON.parse(body).MessageBody).digest('hex');
    response.end(JSON.stringify({ MD5OfMessageBody }));
  };
  const QueueUrl = `${config.endpoint}/000000000000/wakes`;
  await createSqsScheduler(QueueUrl, config, () => 50_000)(50_000 + aheadMs, { queue: 'q' });
  expect(JSON.parse(requests.at(-1).body)).toEqual({ QueueUrl, DelaySeconds, MessageBody: '{"queue":"q"}' });
});

test("the deadline is the earlier of the context's remaining time and the configured timeout", () => {
  const computeDeadline = (context) => getInvocationDeadline(context, { PARLEY_TIMEOUT_MS: '60000' }, 1000);
  expect(computeDeadline({ getRemainingTimeInMillis: () => 20_000 })).toBe(18_000);
  expect(computeDeadline({ getRemainingTimeInMillis: () => 300_000 })).toBe(58_000);
  expect(computeDeadline({})).toBe(58_000);
  expect(() => getInvocationDeadline({ getRemainingTimeInMillis: () => 1 }, {})).toThrow('PARLEY_TIMEOUT_MS');
});

test('the error for a missing setting names the variable and the grant that sets it', () => {
  expect(() => readAwsSettings({})).toThrow(/PARLEY_CONVERSATIONS_TABLE is not set.*grantDirect/);
});

test("an event is one line: a log entry, and a metric whose dimensions are few and never a user's handle", () => {
  const event = { event: 'set_aside', queue: 'q', service: 'S', conversation: 'c', reason: 'a\nb', count: 7 } as const;
  const line = formatLogLine('Main', event, 123);
  expect(line).not.toContain('\n');
  expect(JSON.parse(line)).toEqual({
    ...event,
    level: 'WARN',
    broker: 'Main',
    SetAside: 7,
    _aws: {
      Timestamp: 123,
      CloudWatchMetrics: [
        {
          Namespace: 'Parley',
          Dimensions: [['broker'], ['broker', 'queue']],
          Metrics: [{ Name: 'SetAside', Unit: 'Count' }],
        },
      ],
    },
  });
  expect(JSON.parse(formatLogLine('Main', { event: 'queue_age', queue: 'q', seconds: 0 }, 1)).QueueAge).toBe(0);
  const error = JSON.parse(formatLogLine('Main', { event: 'error', during: 'wake', error: 'x' }, 1));
  expect(error).toMatchObject({ Errors: 1, _aws: { CloudWatchMetrics: [{ Dimensions: [['broker']] }] } });
});
