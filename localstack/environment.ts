import { devNull } from 'node:os';
import { join } from 'node:path';
import { localIdentity } from '../src/http/auth/sigv4.ts';
import { packageRoot } from '../src/util/package-root.ts';

export const { region, credentials } = localIdentity;

/** An environment in which every AWS client goes to `endpoint`, and none can find the user's real credentials. */
export function createEmulatorEnvironment(endpoint: string, base: NodeJS.ProcessEnv = process.env): NodeJS.ProcessEnv {
  return {
    ...Object.fromEntries(Object.entries(base).filter(([name]) => !/^(AWS|AMAZON|CDK)_/i.test(name))),
    AWS_ENDPOINT_URL: endpoint,
    AWS_ENDPOINT_URL_S3: endpoint,
    AWS_REGION: region,
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
    AWS_EC2_METADATA_DISABLED: 'true',
    CDK_DISABLE_CLI_TELEMETRY: 'true',
    CDK_DISABLE_VERSION_CHECK: 'true',
    CDK_HOME: join(packageRoot, '.cache', 'cdk'),
  };
}

/** Replaces `process.env`, the only place from which the CDK toolkit reads its endpoint. */
export function applyEmulatorEnvironment(endpoint: string): void {
  const emulatorEnvironment = createEmulatorEnvironment(endpoint);
  for (const name of Object.keys(process.env)) if (!(name in emulatorEnvironment)) delete process.env[name];
  Object.assign(process.env, emulatorEnvironment);
}
