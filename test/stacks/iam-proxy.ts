// MiniStack, as it is run here, enforces no IAM. This proxy does for API Gateway: it verifies each signature, and
// evaluates a role's requests against the policies that the deploy gave the role.
import { GetRolePolicyCommand, IAMClient, ListRolePoliciesCommand } from '@aws-sdk/client-iam';
import { credentials, region } from '../../localstack/environment.ts';
import { verifySignature } from '../../test-support/verify-signature.ts';
import { isAllowedByGrant } from '../infra/policies.ts';
import { startStreamingProxy } from './streaming-proxy.ts';

export interface Grant {
  action: string;
  resource: string;
}

export interface IamProxyOptions {
  /** Changes a role's grants, to test a checker. */
  editGrants?(grants: Grant[]): Grant[];
  /** Changes a path after it was authorized, to test a checker. */
  editPath?(path: string): string;
}

interface Session {
  secretAccessKey: string;
  sessionToken: string;
  roleName: string;
  grants?: Grant[];
  requestCount: number;
}

/** A new session's first requests are denied, as on AWS while a policy propagates. */
const PROPAGATION_REQUEST_COUNT = 1;

/** The path of an HTTP API on an emulator, as the resource of `execute-api:Invoke`. Undefined for any other path. */
export function getInvokeResource(method: string, path: string): { apiId: string; arnSuffix: string } | undefined {
  const [, apiId, route] = /^\/_aws\/execute-api\/([^/]+)(\/[^?]*)/.exec(path) ?? [];
  return apiId ? { apiId, arnSuffix: `/$default/${method}${route}` } : undefined;
}

async function readGrants(iam: IAMClient, RoleName: string): Promise<Grant[]> {
  const { PolicyNames } = await iam.send(new ListRolePoliciesCommand({ RoleName }));
  const policies = await Promise.all(
    PolicyNames.map((PolicyName) => iam.send(new GetRolePolicyCommand({ RoleName, PolicyName }))),
  );
  return policies
    .flatMap(({ PolicyDocument }) => JSON.parse(decodeURIComponent(PolicyDocument)).Statement)
    .flatMap(({ Effect, Action, Resource, ...rest }) => {
      if (Effect !== 'Allow' || Object.keys(rest).length > 0)
        throw new Error(`A policy of ${RoleName} has a statement that is not a plain Allow.`);
      return [Action].flat().flatMap((action) => [Resource].flat().map((resource) => ({ action, resource })));
    });
}

/** The emulator's dummy credentials are an administrator's. */
export function startIamProxy(endpoint: string, { editGrants = (grants) => grants, editPath }: IamProxyOptions = {}) {
  const iam = new IAMClient({ endpoint, region, credentials });
  const sessions = new Map<string, Session>();

  return startStreamingProxy(endpoint, async ({ incoming, body, outgoing, forward }) => {
    const { method, url: path, headers } = incoming;
    const [, accessKeyId, service] = /Credential=([^/]+)\/\d+\/[^/]+\/([^/]+)/.exec(headers.authorization ?? '') ?? [];
    const roleArn = service === 'sts' && new URLSearchParams(body.toString()).get('RoleArn');
    if (roleArn) {
      let xml = '';
      return forward(path, (chunk) => {
        xml += chunk;
        const [id, secretAccessKey, sessionToken] = ['AccessKeyId', 'SecretAccessKey', 'SessionToken'].map(
          (name) => new RegExp(`<${name}>([^<]+)<`).exec(xml)?.[1],
        );
        sessions.set(id, { secretAccessKey, sessionToken, roleName: roleArn.split('/').at(-1), requestCount: 0 });
      });
    }

    const target = getInvokeResource(method, path);
    if (!target) return forward(path);
    const resource = `arn:aws:execute-api:${region}:000000000000:${target.apiId}${target.arnSuffix}`;
    const session = sessions.get(accessKeyId);
    if (session) session.grants ??= editGrants(await readGrants(iam, session.roleName));
    const isAllowed = session
      ? ++session.requestCount > PROPAGATION_REQUEST_COUNT &&
        headers['x-amz-security-token'] === session.sessionToken &&
        verifySignature(incoming, body, session.secretAccessKey) &&
        session.grants.some((grant) => isAllowedByGrant(grant, { action: 'execute-api:Invoke', resource }))
      : accessKeyId === credentials.accessKeyId && verifySignature(incoming, body, credentials.secretAccessKey);
    if (isAllowed) return forward(editPath?.(path) ?? path);
    outgoing.writeHead(403, { 'content-type': 'application/json' }).end('{"message":"Forbidden"}');
  });
}
