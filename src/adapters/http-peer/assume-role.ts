// Loaded only by a dynamic import, so that STS stays out of every cold start. The static import below lets a bundler
// drop the package's other providers.

import { fromTemporaryCredentials } from '@aws-sdk/credential-providers';
import { createHttpOptions } from '../aws-sdk/http-options.ts';

const STS_TIMEOUT_MS = 5000;

/** Provides the credentials of a role in a peer's account. The SDK caches them, and renews them before they expire. */
export function createRoleCredentials(
  roleArn: string,
  region: string | undefined,
): ReturnType<typeof fromTemporaryCredentials> {
  return fromTemporaryCredentials({
    params: { RoleArn: roleArn, RoleSessionName: 'parley' },
    clientConfig: { region: process.env.AWS_REGION ?? region, requestHandler: createHttpOptions(STS_TIMEOUT_MS) },
  });
}
