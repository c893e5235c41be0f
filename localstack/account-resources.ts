import { type App, CustomResourceProviderBase } from 'aws-cdk-lib';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import type { IConstruct } from 'constructs';
import { LoggingRole } from '../infra/gateway/logging-role.ts';

/**
 * Removes the custom resources that empty a bucket and set API Gateway's logging role. The first hangs on MiniStack,
 * and the second would call a real AWS host. An emulator needs neither.
 */
export function removeAccountResources(app: App): void {
  const removeConstruct = ({ node }: IConstruct): void => void node.scope?.node.tryRemoveChild(node.id);
  for (const construct of app.node.findAll()) {
    if (construct instanceof CustomResourceProviderBase) removeConstruct(construct);
    // The stage depends on this construct, so it stays, empty.
    if (construct instanceof LoggingRole) construct.node.children.forEach(removeConstruct);
    // The bucket's policy refers to the provider's role.
    if (construct instanceof Bucket && construct.node.tryRemoveChild('AutoDeleteObjectsCustomResource')) {
      construct.node.tryRemoveChild('Policy');
    }
  }
}
