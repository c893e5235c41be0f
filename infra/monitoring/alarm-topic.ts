import { Aspects, Stack } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as sns from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import { getEnvironment, validateSameRegion } from '../validation.ts';

/** Throws if CloudWatch cannot notify `topic`, and otherwise lets the alarms of the account of `scope` publish to it. */
export function allowAlarmNotifications(scope: Construct, topic: sns.ITopic): void {
  const label = `The alarm topic ${topic.node.path}`;
  validateSameRegion(scope, label, getEnvironment(topic, topic.topicArn).region);
  if (topic.fifo) throw new Error(`${label} is a FIFO topic, which CloudWatch cannot notify. Use a standard topic.`);
  const key = topic.masterKey;
  if (key && 'aliasName' in key && key.aliasName === 'alias/aws/sns') {
    throw new Error(
      `${label} is encrypted with alias/aws/sns, which CloudWatch may not use. Use a customer managed key.`,
    );
  }

  const { account } = Stack.of(scope);
  const principals = [new iam.ServicePrincipal('cloudwatch.amazonaws.com')];
  const conditions = { StringEquals: { 'aws:SourceAccount': account } };
  key?.addToResourcePolicy(
    new iam.PolicyStatement({ principals, actions: ['kms:Decrypt', 'kms:GenerateDataKey*'], resources: ['*'] }),
  );
  // A topic's default policy already allows this, and any policy replaces the default, so only an existing one is extended.
  const statement = new iam.PolicyStatement({
    principals,
    actions: ['sns:Publish'],
    resources: [topic.topicArn],
    conditions,
  });
  Aspects.of(topic).add({
    visit(node): void {
      if (node instanceof sns.TopicPolicy) node.document.addStatements(statement);
    },
  });
}
