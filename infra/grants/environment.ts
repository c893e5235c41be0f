import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';

const brokerByFunction = new WeakMap<lambda.Function, Construct>();

/**
 * Adds `environment` to `grantee` if it is a Lambda function that this app defines. Throws if that function is already
 * configured for another broker.
 */
export function setBrokerEnvironment(
  broker: Construct,
  grantee: IGrantable,
  environment: Record<string, string>,
): void {
  const granteeFunction = grantee instanceof lambda.Alias ? grantee.lambda : grantee;
  if (!(granteeFunction instanceof lambda.Function)) return;
  const configuredBroker = brokerByFunction.get(granteeFunction) ?? broker;
  if (configuredBroker !== broker) {
    throw new Error(
      `The environment of ${granteeFunction.node.path} already points at ${configuredBroker.node.path}. To use ${broker.node.path} too, grant to the function's role and pass broker.url in a variable of your own.`,
    );
  }
  brokerByFunction.set(granteeFunction, broker);
  for (const [name, value] of Object.entries(environment)) granteeFunction.addEnvironment(name, value);
}
