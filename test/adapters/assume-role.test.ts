import { devNull } from 'node:os';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createRoleCredentials } from '../../src/adapters/http-peer/assume-role.ts';
import { type Responder, startScriptedServer } from './scripted-server.ts';

const ROLE_ARN = 'arn:aws:iam::222222222222:role/parley-east';
const HOUR_MS = 3_600_000;

const respondWithSession =
  (accessKeyId: string): Responder =>
  (response) =>
    response.end(
      `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>${accessKeyId}</AccessKeyId>` +
        '<SecretAccessKey>secret</SecretAccessKey><SessionToken>token</SessionToken>' +
        `<Expiration>${new Date(Date.now() + HOUR_MS).toISOString()}</Expiration>` +
        '</Credentials></AssumeRoleResult></AssumeRoleResponse>',
    );

/** Creates a provider that calls a fake STS on loopback, with placeholder credentials. */
async function createProvider(...responders: Responder[]) {
  const { url, bodies } = await startScriptedServer(...responders);
  const environment = {
    AWS_ENDPOINT_URL_STS: url,
    AWS_IGNORE_CONFIGURED_ENDPOINT_URLS: undefined,
    AWS_ACCESS_KEY_ID: 'local',
    AWS_SECRET_ACCESS_KEY: 'local',
    AWS_PROFILE: undefined,
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
    AWS_EC2_METADATA_DISABLED: 'true',
  };
  for (const [name, value] of Object.entries(environment)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  return { getCredentials: createRoleCredentials(ROLE_ARN, 'us-east-1'), bodies };
}

test("a peer's role is assumed once, and again when its session expires", async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const { getCredentials, bodies } = await createProvider(respondWithSession('first'), respondWithSession('second'));
  expect(await getCredentials()).toMatchObject({ accessKeyId: 'first', sessionToken: 'token' });
  expect(await getCredentials()).toMatchObject({ accessKeyId: 'first' });
  expect(bodies.map((body) => Object.fromEntries(new URLSearchParams(body)))).toMatchObject([
    { RoleArn: ROLE_ARN, RoleSessionName: 'parley' },
  ]);
  vi.setSystemTime(Date.now() + HOUR_MS);
  expect(await getCredentials()).toMatchObject({ accessKeyId: 'second' });
});

test("a denied role fails with STS's own error", async () => {
  const { getCredentials } = await createProvider((response) =>
    response.writeHead(403).end('<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>'),
  );
  await expect(getCredentials()).rejects.toMatchObject({ name: 'AccessDenied' });
});
