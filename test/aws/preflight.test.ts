// The checks that `npm run test:aws` makes before it calls AWS. These tests send no request.
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { createEmulatorEnvironment } from '../../localstack/environment.ts';
import { createTempFile, spawnProcess } from '../../test-support/processes.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { getClientConfig } from '../stacks/account.ts';
import { createRequestLimiter } from '../stacks/request-limiter.ts';
import { checkIdentity, getLimits, resolveAccount } from './preflight.ts';

const ENDPOINT = 'http://127.0.0.1:1';
const identity = { accountId: '000000000000', arn: 'arn:aws:iam::000000000000:user/ada', clockOffsetMs: -900 };
const getTimeIn = (minutes: number): string => new Date(Date.now() + minutes * 60_000).toISOString();

beforeEach(() => {
  for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) vi.stubEnv(name, undefined);
  vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'true');
  for (const name of ['AWS_CONFIG_FILE', 'AWS_SHARED_CREDENTIALS_FILE'])
    vi.stubEnv(name, join(createTempDirectory(), 'none'));
});
afterEach(() => void vi.unstubAllEnvs().useRealTimers());

test("a profile provides the Region, and its credentials replace the environment's and are renewed", async () => {
  const script = createTempFile(
    'credentials.cjs',
    `const Expiration = process.env.EXPIRATION;
    console.log(JSON.stringify({ Version: 1, AccessKeyId: 'key' + process.pid, SecretAccessKey: 's', Expiration }));`,
  );
  const profile = `[profile lab]\nregion = eu-west-2\ncredential_process = "${process.execPath}" "${script}"\n`;
  vi.stubEnv('AWS_CONFIG_FILE', createTempFile('config', profile));
  vi.stubEnv('AWS_ACCESS_KEY_ID', 'environment');
  vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'environment');
  const { region, credentials } = getClientConfig(await resolveAccount({ profile: 'lab' }));
  const keyIds: string[] = [];
  for (let count = 0; count < 2; count++) {
    vi.stubEnv('EXPIRATION', getTimeIn(60));
    keyIds.push((await credentials()).accessKeyId);
    vi.setSystemTime(getTimeIn(61));
  }
  expect([region, ...keyIds]).toEqual(['eu-west-2', expect.stringMatching(/^key/), expect.stringMatching(/^key/)]);
  expect(keyIds[1]).not.toBe(keyIds[0]);
});

test('a missing Region and an endpoint in the environment are rejected', async () => {
  await expect(resolveAccount({})).rejects.toThrow('Set AWS_REGION');
  vi.stubEnv('AWS_ENDPOINT_URL_S3', ENDPOINT);
  await expect(resolveAccount({})).rejects.toThrow('AWS_ENDPOINT_URL_S3 is set');
});

test('the root user, a skewed clock and credentials that expire soon are rejected', () => {
  expect(() => checkIdentity(identity, getTimeIn(50))).not.toThrow();
  expect(() => checkIdentity({ ...identity, arn: 'arn:aws:iam::000000000000:root' }, undefined)).toThrow('root user');
  expect(() => checkIdentity({ ...identity, clockOffsetMs: -7000 }, undefined)).toThrow('7 s');
  expect(() => checkIdentity(identity, getTimeIn(40))).toThrow('AWS_CREDENTIAL_EXPIRATION');
});

test('the quota limits the cases and the requests', () => {
  expect(() => getLimits(9)).toThrow('need 10');
  expect([10, 50, 1000].map(getLimits)).toEqual([
    { caseCount: 1, maxRequestCount: 4 },
    { caseCount: 2 },
    { caseCount: 6 },
  ]);
});

test('the request limiter never exceeds its count, and a failed request frees its slot', async () => {
  const limitRequest = createRequestLimiter(4);
  let [count, maxCount] = [0, 0];
  const send = async (): Promise<never> => {
    maxCount = Math.max(maxCount, ++count);
    await new Promise(setImmediate);
    count--;
    throw new Error('failed');
  };
  await Promise.allSettled(Array.from({ length: 20 }, () => limitRequest(send)));
  expect([count, maxCount]).toEqual([0, 4]);
});

test.each([
  [['--delete', 'Parley'], '8 hex digits'],
  [['--topic', 'htp'], 'Allowed choices'],
  [['--profile', 'lab'], 'cannot be used with'],
])('the arguments %j are rejected', async (args, expected) => {
  const command = ['--conditions=parley-source', 'test/aws/main.ts', '--yes', '--endpoint', ENDPOINT, ...args];
  const { exited } = spawnProcess(process.execPath, command, { env: createEmulatorEnvironment(ENDPOINT) });
  expect(await exited).toEqual({ code: 1, output: expect.stringContaining(expected) });
});
