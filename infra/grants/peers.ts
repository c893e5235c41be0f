import { Stack } from 'aws-cdk-lib';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import type { CatalogDocument } from '../../src/protocol/catalog-document.ts';
import { grantActions } from './permissions.ts';

const GATEWAY_HOST_PATTERN = /^(\w+)\.execute-api\.([\w-]+)\.amazonaws\.com(?:\.cn)?$/;

/**
 * Lets `caller` call each peer as the broker `name`. The ARN is derived from the peer's URL, so that two brokers that
 * call each other need no reference between their stacks.
 */
export function allowCallingPeers(
  scope: Construct,
  caller: iam.IGrantable,
  name: string,
  peers: CatalogDocument['peers'],
): void {
  for (const { url, role } of Object.values(peers ?? {}).flatMap((peer) => peer ?? [])) {
    if (role) grantActions(caller, ['sts:AssumeRole'], [role]);
    else if (url) grantActions(caller, ['execute-api:Invoke'], getGatewayArns(scope, url, `POST/peers/${name}/*`));
  }
}

/** Returns no ARN for a custom domain, since its URL does not identify the API. */
function getGatewayArns(scope: Construct, url: string, route: string): string[] {
  const { hostname = '', pathname = '' } = URL.canParse(url) ? new URL(url) : {};
  const [, apiId, region] = GATEWAY_HOST_PATTERN.exec(hostname) ?? [];
  if (!apiId) return [];
  const resourceName = `${pathname.replaceAll('/', '') || '$default'}/${route}`;
  // The URL does not name the account, and an API's id is unique in its Region.
  return [Stack.of(scope).formatArn({ service: 'execute-api', region, account: '*', resource: apiId, resourceName })];
}
