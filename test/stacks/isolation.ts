// Checks that the Office role, which is granted the service BoxOffice, can call that service's paths and no others.
import { randomUUID } from 'node:crypto';
import { AssumeRoleCommand, STSClient } from '@aws-sdk/client-sts';
import pRetry from 'p-retry';
import { createUrlSigner } from '../../src/http/auth/sigv4.ts';
import type { Signer } from '../../src/http/client/transport.ts';
import { sendRawRequest } from '../../test-support/raw-http.ts';
import type { ClientConfig } from './account.ts';

interface Request {
  method: string;
  path: string;
  body?: object;
}

/** Spellings of the two dot segments that lead from a granted prefix back to the root. */
const TRAVERSALS = ['../../', '%2E%2E/%2E%2E/', '..%2F..%2F', '%2e%2e%2f%2e%2e%2f', '%252E%252E/%252E%252E/'];
const GRANTED_PREFIXES = ['/services/BoxOffice/', '/queues/BoxOffice/'];
/** On AWS a new role, and then its policy, can take this long to take effect. */
const PROPAGATION_RETRY_OPTIONS = { retries: Infinity, maxRetryTime: 120_000, minTimeout: 200, maxTimeout: 5000 };

function createServiceRequests(service: string, id: string): Request[] {
  const end = { end: { conversation: id } };
  return [
    { method: 'PUT', path: `/queues/${service}/state?group=${id}`, body: { state: 1 } },
    { method: 'GET', path: `/queues/${service}/state?group=${id}` },
    { method: 'GET', path: `/services/${service}/conversations/${id}` },
    { method: 'POST', path: `/services/${service}/transactions`, body: { actions: [end] } },
  ];
}

async function assumeRole(config: ClientConfig, RoleArn: string, url: string): Promise<Signer> {
  const command = new AssumeRoleCommand({ RoleArn, RoleSessionName: 'parley-isolation' });
  const { Credentials } = await pRetry(() => new STSClient(config).send(command), PROPAGATION_RETRY_OPTIONS);
  const { AccessKeyId: accessKeyId, SecretAccessKey: secretAccessKey, SessionToken: sessionToken } = Credentials;
  return createUrlSigner(new URL(url), {
    region: config.region,
    credentials: { accessKeyId, secretAccessKey, sessionToken },
  });
}

/**
 * AWS does not document whether it verifies a signature against the path as sent or as decoded. A mismatch is also a
 * 403, and would hide a request that IAM allows, so an encoded path is sent with a signature of each form.
 */
function signDecodedPath(sign: Signer): Signer {
  return ({ url, ...request }) => sign({ ...request, url: { ...url, pathname: decodeURIComponent(url.pathname) } });
}

/** Returns one line for each request that had an unexpected status. `config` has an administrator's credentials. */
export async function findIsolationViolations(url: string, config: ClientConfig, roleArn: string): Promise<string[]> {
  const violations: string[] = [];
  const signers = {
    administrator: createUrlSigner(new URL(url), config),
    role: await assumeRole(config, roleArn, url),
  };
  const getStatus = async (sign: Signer | undefined, { method, path, body }: Request): Promise<number> =>
    (await sendRawRequest({ access: { url, sign } }, `${method} ${path}`, body)).status;
  async function checkStatus(caller: string, sign: Signer | undefined, request: Request, expected: number[]) {
    const status = await getStatus(sign, request);
    if (!expected.includes(status)) violations.push(`${caller}: ${request.method} ${request.path} got ${status}`);
  }

  // Until the role's policy is in effect, a denial proves nothing.
  await pRetry(async () => {
    const status = await getStatus(signers.role, { method: 'GET', path: '/openapi.json' });
    if (status !== 200) throw new Error(`${roleArn} got ${status} for GET /openapi.json, which it is granted.`);
  }, PROPAGATION_RETRY_OPTIONS);

  const id = randomUUID();
  const setUpRequests = [
    { method: 'PUT', path: `/queues/Inventory/state?group=${id}`, body: { state: { left: 0 } } },
    ...[
      ['BoxOffice', { to: 'Inventory', targetGroup: id }],
      ['Caller', { to: 'Echo' }],
    ].map(([service, begin]: [string, object]) => ({
      method: 'POST',
      path: `/services/${service}/transactions`,
      body: { actions: [{ begin: { conversation: id, ...begin } }] },
    })),
  ];
  for (const request of setUpRequests) await checkStatus('administrator', signers.administrator, request, [200]);
  for (const request of createServiceRequests('BoxOffice', id)) await checkStatus('role', signers.role, request, [200]);

  const foreignRequests = [
    ...createServiceRequests('Caller', id),
    { method: 'GET', path: '/admin/catalog' },
    { method: 'POST', path: '/admin/catalog?dryRun=true', body: {} },
  ];
  for (const request of foreignRequests) {
    await checkStatus('unsigned', undefined, request, [403]);
    await checkStatus('role', signers.role, request, [403]);
    for (const prefix of GRANTED_PREFIXES) {
      for (const traversal of TRAVERSALS) {
        const indirect = { ...request, path: prefix + traversal + request.path.slice(1) };
        const signatures = traversal.includes('%') ? [signers.role, signDecodedPath(signers.role)] : [signers.role];
        // IAM may match the prefix, and leave it to the broker to reject the path.
        for (const sign of signatures) await checkStatus('role', sign, indirect, [400, 403, 404]);
      }
    }
    // The request is valid, so the rejections above were for its caller or its path.
    await checkStatus('administrator', signers.administrator, request, [200]);
  }

  const neighbourRequests = [
    ...createServiceRequests('BoxOffice2', id),
    { method: 'POST', path: '/queues/Caller/receive', body: { conversation: id } },
    { method: 'POST', path: '/peers/BoxOffice/status', body: {} },
  ];
  for (const request of neighbourRequests) await checkStatus('role', signers.role, request, [403]);
  return violations;
}
