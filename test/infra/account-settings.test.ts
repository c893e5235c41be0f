// The two account-wide settings that a deploy reads, against loopback mocks of Lambda and API Gateway.

import { cpSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { getBundleDirectory } from '../../infra/functions/assets.ts';
import { getQuotaWarning } from '../../infra/functions/concurrency-quota.ts';
import { ensureLoggingRole, type LoggingRoleRequest } from '../../src/hosts/aws/logging-role.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { createLocalConfig, type Responder, startScriptedServer } from '../adapters/scripted-server.ts';

const createJsonReply =
  (status: number, body: object): Responder =>
  (response) =>
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));

describe('the concurrency quota', () => {
  async function getWarning(reply: Responder): Promise<string | undefined> {
    const { url } = await startScriptedServer(reply);
    return getQuotaWarning(createLocalConfig(url), { readerCount: 9, waitingCallerCount: 20 });
  }
  const createQuotaReply = (total: number, unreserved: number) =>
    createJsonReply(200, { AccountLimit: { ConcurrentExecutions: total, UnreservedConcurrentExecutions: unreserved } });

  test.each([
    [10, 10],
    [1000, 40],
  ])('of %i with %i unreserved gets a warning with the required concurrency and the fix', async (total, unreserved) => {
    expect(await getWarning(createQuotaReply(total, unreserved))).toMatch(
      new RegExp(`has ${unreserved} unreserved.* 41 for 9 readers and 20 callers.*Service Quotas`),
    );
  });

  test('that equals the required concurrency gets no warning', async () => {
    expect(await getWarning(createQuotaReply(41, 41))).toBeUndefined();
  });

  test('that cannot be read does not fail the deploy', async () => {
    const denied = createJsonReply(403, { __type: 'AccessDeniedException', message: 'Not authorized' });
    expect(await getWarning(denied)).toContain('could not be read (Not authorized)');
  });
});

describe("API Gateway's logging role", () => {
  const RoleArn = 'arn:aws:iam::000000000000:role/parley';
  const retryOptions = { retries: 2, minTimeout: 1 };
  const createRequest = (Endpoint: string, RequestType: LoggingRoleRequest['RequestType']): LoggingRoleRequest => ({
    RequestType,
    ResourceProperties: { Endpoint, Region: 'eu-west-1', RoleArn },
  });

  beforeEach(() => {
    vi.stubEnv('AWS_PROFILE', undefined);
    vi.stubEnv('AWS_ACCESS_KEY_ID', 'local');
    vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'local');
    vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'true');
  });
  afterEach(() => vi.unstubAllEnvs());

  test('is set by the bundled handler if the account has none', async () => {
    const requests: string[] = [];
    const { url, bodies } = await startScriptedServer((response, body, request) => {
      requests.push(`${request.method} ${request.url} ${request.headers.authorization}`);
      createJsonReply(200, {})(response, body, request);
    });
    // Outside this package, as on Lambda, a .js file is CommonJS.
    const directory = createTempDirectory();
    cpSync(getBundleDirectory('logging-role'), directory, { recursive: true });
    await createRequire(import.meta.url)(join(directory, 'index.js')).handler(createRequest(url, 'Create'));
    expect(requests).toEqual(
      ['GET', 'PATCH'].map((method) =>
        expect.stringMatching(`^${method} /account .*/eu-west-1/apigateway/aws4_request`),
      ),
    );
    expect(JSON.parse(bodies[1])).toEqual({
      patchOperations: [{ op: 'replace', path: '/cloudwatchRoleArn', value: RoleArn }],
    });
  });

  test.each([
    ['Create', 1],
    ['Update', 1],
    ['Delete', 0],
  ] as const)('that exists is not changed by %s', async (requestType, readCount) => {
    const { url, bodies } = await startScriptedServer(createJsonReply(200, { cloudwatchRoleArn: `${RoleArn}-other` }));
    await ensureLoggingRole(createRequest(url, requestType), retryOptions);
    expect(bodies).toEqual(Array(readCount).fill(''));
  });

  test('that another deploy sets between two attempts is kept', async () => {
    const { url, bodies } = await startScriptedServer(
      createJsonReply(200, {}),
      createJsonReply(429, { message: 'Too Many Requests' }),
      createJsonReply(200, { cloudwatchRoleArn: `${RoleArn}-other` }),
    );
    await ensureLoggingRole(createRequest(url, 'Create'), retryOptions);
    expect(bodies.map((body) => body.length > 0)).toEqual([false, true, false]);
  });

  test('that cannot be read fails the deploy with the fix, and is not written', async () => {
    const { url, bodies } = await startScriptedServer(createJsonReply(403, { message: 'Denied' }));
    await expect(ensureLoggingRole(createRequest(url, 'Create'), retryOptions)).rejects.toThrow(
      /403.*cloudWatchRole: false/,
    );
    expect(bodies).toEqual(['', '', '']);
  });
});
