import { defaultProvider } from '@aws-sdk/credential-provider-node';
import { Sha256 } from '@smithy/core/checksum';
import { SignatureV4 } from '@smithy/signature-v4';
import pRetry, { type Options as RetryOptions } from 'p-retry';

export type LoggingRoleProperties = { Endpoint: string; Region: string; RoleArn: string };

export interface LoggingRoleRequest {
  RequestType: 'Create' | 'Update' | 'Delete';
  ResourceProperties: LoggingRoleProperties;
}

/** About two minutes in all. API Gateway throttles `UpdateAccount`, and rejects a new role until IAM has propagated it. */
const RETRY_OPTIONS: RetryOptions = { retries: 8, minTimeout: 2000, maxTimeout: 25_000 };
const REQUEST_TIMEOUT_MS = 8000;

/** Sets API Gateway's account-wide logging role to `RoleArn` if none is set. A `Delete` leaves the setting as it is. */
export async function ensureLoggingRole(
  { RequestType, ResourceProperties: properties }: LoggingRoleRequest,
  retryOptions: RetryOptions = RETRY_OPTIONS,
): Promise<void> {
  if (RequestType === 'Delete') return;
  // Each attempt reads the setting again, since another deploy may have set it meanwhile.
  await pRetry(async () => {
    const { cloudwatchRoleArn } = await requestAccount(properties, 'GET');
    if (cloudwatchRoleArn) return;
    const patchOperations = [{ op: 'replace', path: '/cloudwatchRoleArn', value: properties.RoleArn }];
    await requestAccount(properties, 'PATCH', JSON.stringify({ patchOperations }));
  }, retryOptions);
}

/** `GetAccount` and `UpdateAccount`. Two calls do not justify a dependency on API Gateway's SDK client. */
async function requestAccount(
  { Endpoint, Region }: LoggingRoleProperties,
  method: 'GET' | 'PATCH',
  body?: string,
): Promise<{ cloudwatchRoleArn?: string }> {
  const url = new URL('/account', Endpoint);
  const signer = new SignatureV4({
    service: 'apigateway',
    region: Region,
    credentials: defaultProvider(),
    sha256: Sha256,
  });
  const { headers } = await signer.sign({
    method,
    protocol: url.protocol,
    hostname: url.hostname,
    path: url.pathname,
    headers: { host: url.host, accept: 'application/json', 'content-type': 'application/json' },
    body,
  });
  const response = await fetch(url, { method, headers, body, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
  const text = await response.text();
  if (response.ok) return JSON.parse(text);
  throw new Error(
    `API Gateway responded to ${method} /account with status ${response.status}: ${text.slice(0, 300)} Set the account's CloudWatch role yourself, and pass cloudWatchRole: false.`,
  );
}
