import { Annotations, Stack, Token } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as kms from 'aws-cdk-lib/aws-kms';
import type { Construct } from 'constructs';
import { quoteText } from '../../src/protocol/errors.ts';
import { validateSameRegion } from '../validation.ts';

/**
 * The actions that CloudWatch Logs requires of its own service principal, and of a role that writes to an encrypted
 * group.
 */
const CRYPTOGRAPHIC_ACTIONS = [
  'kms:Encrypt',
  'kms:Decrypt',
  'kms:ReEncrypt*',
  'kms:GenerateDataKey*',
  'kms:DescribeKey',
];

/** Throws if DynamoDB, S3, SQS or CloudWatch Logs would reject `key`. */
export function validateEncryptionKey(scope: Construct, key: kms.IKey): void {
  if (typeof key === 'string')
    throw new Error(`encryptionKey is the string ${quoteText(key)}. Pass a kms.IKey, such as kms.Key.fromKeyArn().`);
  if ('aliasName' in key || key.keyArn.includes(':alias/')) {
    throw new Error(
      `encryptionKey is the alias ${key.node.path}, which IAM policies and log groups cannot use. Pass the key itself, or kms.Key.fromLookup().`,
    );
  }
  validateSameRegion(scope, `encryptionKey ${key.node.path}`, key.env.region);
  const resource = key.node.defaultChild;
  if (resource instanceof kms.CfnKey && resource.enabled === false) {
    throw new Error(`encryptionKey ${key.node.path} is disabled. Remove its "enabled: false".`);
  }
  const keySpec = resource instanceof kms.CfnKey ? resource.keySpec : undefined;
  if (keySpec && keySpec !== kms.KeySpec.SYMMETRIC_DEFAULT && !Token.isUnresolved(keySpec)) {
    throw new Error(`encryptionKey ${key.node.path} has the keySpec ${keySpec}. Use a SYMMETRIC_DEFAULT key.`);
  }
}

/** Adds CloudWatch Logs to the key policy. Naming the log groups there would be a dependency cycle. */
export function allowLogEncryption(scope: Construct, key: kms.IKey): void {
  const { partition, region, account } = Stack.of(scope);
  const { statementAdded } = key.addToResourcePolicy(
    new iam.PolicyStatement({
      principals: [new iam.ServicePrincipal(`logs.${region}.amazonaws.com`)],
      actions: CRYPTOGRAPHIC_ACTIONS,
      resources: ['*'],
      conditions: {
        ArnLike: { 'kms:EncryptionContext:aws:logs:arn': `arn:${partition}:logs:${region}:${account}:log-group:*` },
      },
    }),
  );
  if (statementAdded) return;
  Annotations.of(scope).addWarningV2(
    'parley-broker:importedKeyPolicy',
    `encryptionKey ${key.node.path} is imported, so its policy cannot be changed here. The deploy fails unless it allows logs.<region>.amazonaws.com: ${CRYPTOGRAPHIC_ACTIONS.join(', ')}.`,
  );
}

/** Every read and DynamoDB write needs `Decrypt`. `s3:PutObject` and `sqs:SendMessage` also need `GenerateDataKey`. */
export function grantStorageKey(grantee: iam.IGrantable, key: kms.IKey | undefined): void {
  grantKeyViaServices(grantee, key, ['kms:Decrypt', 'kms:GenerateDataKey'], ['dynamodb', 's3', 'sqs']);
}

/** Lets `grantee` write to a log group that `key` encrypts. */
export function grantLogKey(grantee: iam.IGrantable, key: kms.IKey | undefined): void {
  grantKeyViaServices(grantee, key, CRYPTOGRAPHIC_ACTIONS, ['logs']);
}

/** Changes only the grantee's policy, so that the key's stack never depends on the grantee's. */
export function grantKeyViaServices(
  grantee: iam.IGrantable,
  key: kms.IKey | undefined,
  actions: string[],
  services: string[],
): void {
  if (!key) return;
  const conditions = { StringLike: { 'kms:ViaService': services.map((service) => `${service}.*.amazonaws.com`) } };
  iam.Grant.addToPrincipal({ grantee, actions, resourceArns: [key.keyArn], conditions });
}
