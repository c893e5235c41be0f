import { beforeEach, expect, test, vi } from 'vitest';
import { connectOperator } from '../../src/cli/operator.ts';
import { createUrlSigner } from '../../src/http/auth/sigv4.ts';
import { connect } from '../../src/index.ts';
import { runCli } from '../../test-support/cli.ts';
import { startHttpServer } from '../../test-support/http-server.ts';
import { createTempFile, spawnScript } from '../../test-support/processes.ts';

const DUMMY_SCOPE = /Credential=test\/\d+\/us-east-1\/execute-api/;

beforeEach(() => {
  const profile = 'region = eu-north-1\naws_access_key_id = PROFILEKEY\naws_secret_access_key = secret\n';
  const file = createTempFile('config', `[default]\n${profile}[profile ops]\n${profile}`);
  vi.stubEnv('AWS_CONFIG_FILE', file);
  vi.stubEnv('AWS_SHARED_CREDENTIALS_FILE', `${file}.none`);
  vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'true');
  vi.stubEnv('AWS_ACCESS_KEY_ID', 'ENVIRONMENTKEY');
  vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'secret');
  vi.stubEnv('AWS_PROFILE', undefined);
  vi.stubEnv('AWS_REGION', 'ap-south-1');
  return () => void vi.unstubAllEnvs();
});

/** Rejects an unsigned request, as an emulator's API Gateway does. */
async function startGateway() {
  const authorizations = [];
  const { url } = await startHttpServer(({ headers: { authorization } }, response) => {
    authorizations.push(authorization);
    response.writeHead(authorization ? 200 : 403).end(authorization ? '{}' : '{"message":"Forbidden"}');
  });
  return { url: `${url}/_aws/execute-api/abc123/prod`, authorizations };
}

test('a command, the library and the console sign with dummy credentials for an emulator', async () => {
  const { url, authorizations } = await startGateway();
  expect(await runCli(url, 'pause stock --profile ops')).toMatchObject({ code: 0, err: '' });
  await connect({ url }).admin.pause('stock');
  await spawnScript('src/cli/main.ts', 'console', '--url', url).waitForOutput(/The console for/);
  expect(authorizations).toEqual(Array(3).fill(expect.stringMatching(DUMMY_SCOPE)));
});

test.each([
  'http://abc.execute-api.localhost:4566',
  'https://abc.execute-api.localhost.localstack.cloud:4566/prod',
  'https://localhost.:4566/restapis/abc/prod/_user_request_',
])('%s gets dummy credentials, and the profile is not read', async (address) => {
  const url = new URL(address);
  const { authorization } = await createUrlSigner(url, {})({ method: 'GET', url, headers: { host: url.host } });
  expect(authorization).toMatch(DUMMY_SCOPE);

  vi.stubEnv('AWS_REGION', undefined);
  await connectOperator({ url: address, profile: 'ops' });
  expect([process.env.AWS_PROFILE, process.env.AWS_REGION]).toEqual([undefined, undefined]);
});
