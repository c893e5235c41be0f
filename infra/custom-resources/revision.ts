import type { Construct } from 'constructs';

/**
 * The `Revision` property of the custom resources. CloudFormation calls the installer only for a resource whose
 * properties change, so a new value of the context key `parley:reinstall` applies every one of them again.
 */
export function getRevision(scope: Construct): string {
  return `1:${scope.node.tryGetContext('parley:reinstall') ?? ''}`;
}
