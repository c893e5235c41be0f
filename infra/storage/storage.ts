import { Duration, RemovalPolicy, Validations } from 'aws-cdk-lib';
import * as dynamodb from 'aws-cdk-lib/aws-dynamodb';
import type * as kms from 'aws-cdk-lib/aws-kms';
import * as s3 from 'aws-cdk-lib/aws-s3';
import * as sqs from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { attributes, indexes, tables } from '../../src/adapters/dynamodb/tables.ts';
import { environmentVariables } from '../../src/hosts/aws/settings.ts';
import type { TableName } from '../../src/ports/store.ts';
import { FUNCTION_SETTINGS } from '../functions/settings.ts';
import { validateInteger, validatePositiveDuration, validateResolved } from '../validation.ts';
import { addAutoscaling, type CapacityOptions, getCapacityProps, validateCapacity } from './capacity.ts';
import { validateEncryptionKey } from './encryption.ts';

export interface StorageOptions extends CapacityOptions {
  /**
   * Applies to the tables, the bucket and the log groups. `DESTROY` also empties the bucket.
   * Default: `RETAIN_ON_UPDATE_OR_DELETE`, or `RETAIN` with `deletionProtection`.
   */
  readonly removalPolicy?: RemovalPolicy;
  /** Makes DynamoDB reject requests to delete the tables. Default: false. */
  readonly deletionProtection?: boolean;
  /** A symmetric key for the tables, the bucket, the queue and the log groups. Default: keys that AWS owns. */
  readonly encryptionKey?: kms.IKey;
  /** How far back the tables can be restored, and how long deleted bodies are kept: 1 to 35 days. Default: 35 days. */
  readonly recoveryPeriod?: Duration;
  /**
   * Stores large bodies with gzip. Enable it only after all direct clients run a version that supports it. Default:
   * false.
   */
  readonly compressBodies?: boolean;
}

/** The limit of point-in-time recovery, and the default `recoveryPeriod`. */
export const MAX_RECOVERY_DAYS = 35;

/** The broker's stateful resources: its tables, the bucket for large bodies and the queue of scheduled events. */
export class Storage extends Construct {
  readonly tables: Record<TableName, dynamodb.Table>;
  readonly bucket: s3.Bucket;
  readonly clockQueue: sqs.Queue;
  /** The customer managed key of the tables, the bucket, the queue and the log groups, if there is one. */
  readonly encryptionKey?: kms.IKey;
  readonly removalPolicy: RemovalPolicy;
  private readonly recoveryDays: number;
  private readonly options: StorageOptions;

  constructor(scope: Construct, id: string, options: StorageOptions) {
    super(scope, id);
    const { encryptionKey } = options;
    if (encryptionKey) validateEncryptionKey(this, encryptionKey);
    validateCapacity(options);
    this.options = options;
    this.encryptionKey = encryptionKey;
    this.removalPolicy = resolveRemovalPolicy(options);
    validatePositiveDuration('recoveryPeriod', options.recoveryPeriod);
    this.recoveryDays = options.recoveryPeriod?.toDays({ integral: false }) ?? MAX_RECOVERY_DAYS;
    validateResolved('recoveryPeriod', this.recoveryDays);
    validateInteger('recoveryPeriod in days', this.recoveryDays, 1, MAX_RECOVERY_DAYS);

    this.tables = {
      conversations: this.createTable('Conversations', 'conversations', options),
      queues: this.createTable('Queues', 'queues', options),
      // Always on demand, since its traffic does not grow with the number of messages.
      catalog: this.createTable('Catalog', 'catalog', {}),
    };

    this.bucket = new s3.Bucket(this, 'Bodies', {
      ...(encryptionKey
        ? { encryption: s3.BucketEncryption.KMS, encryptionKey, bucketKeyEnabled: true }
        : { encryption: s3.BucketEncryption.S3_MANAGED }),
      blockPublicAccess: s3.BlockPublicAccess.BLOCK_ALL,
      enforceSSL: true,
      removalPolicy: this.removalPolicy,
      // CloudFormation cannot delete a bucket that contains object versions.
      autoDeleteObjects: this.removalPolicy === RemovalPolicy.DESTROY,
      // A restored table can reference a body that the broker has since deleted. The lifecycle rule never expires a
      // current version.
      versioned: true,
      lifecycleRules: [
        { noncurrentVersionExpiration: Duration.days(this.recoveryDays), expiredObjectDeleteMarker: true },
      ],
    });
    Validations.of(this.bucket).acknowledge({
      id: 'AwsSolutions-S1',
      reason:
        'Callers read bodies through the API, whose access log identifies them. An S3 access log would show only the broker.',
    });

    this.clockQueue = new sqs.Queue(this, 'Wakes', {
      encryption: encryptionKey ? sqs.QueueEncryption.KMS : sqs.QueueEncryption.SQS_MANAGED,
      encryptionMasterKey: encryptionKey,
      enforceSSL: true,
      visibilityTimeout: Duration.seconds(FUNCTION_SETTINGS.clock.timeoutSeconds + 30),
      retentionPeriod: Duration.hours(1),
    });
    Validations.of(this.clockQueue).acknowledge({
      id: 'AwsSolutions-SQS3',
      reason:
        'Scheduled events are advisory. The sweep recovers any lost event, so a dead-letter queue would be unused.',
    });
  }

  /** The environment variables from which a function or a direct client locates these resources. */
  get environment(): Record<string, string> {
    return {
      [environmentVariables.conversations]: this.tables.conversations.tableName,
      [environmentVariables.queues]: this.tables.queues.tableName,
      [environmentVariables.catalog]: this.tables.catalog.tableName,
      [environmentVariables.bucket]: this.bucket.bucketName,
      [environmentVariables.clockQueue]: this.clockQueue.queueUrl,
      ...(this.options.compressBodies && { [environmentVariables.compressBodies]: 'true' }),
    };
  }

  private createTable(id: string, name: TableName, capacity: CapacityOptions): dynamodb.Table {
    const definition = tables[name];
    const { encryptionKey, deletionProtection } = this.options;
    const table = new dynamodb.Table(this, id, {
      ...toKeySchema(attributes),
      billingMode: capacity.provisionedCapacity
        ? dynamodb.BillingMode.PROVISIONED
        : dynamodb.BillingMode.PAY_PER_REQUEST,
      ...getCapacityProps(capacity, 'table'),
      // The default key is owned by AWS, and free. The AWS managed key is billed for each KMS request.
      encryption: encryptionKey ? dynamodb.TableEncryption.CUSTOMER_MANAGED : dynamodb.TableEncryption.DEFAULT,
      encryptionKey,
      pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true, recoveryPeriodInDays: this.recoveryDays },
      stream: definition.stream ? dynamodb.StreamViewType.NEW_IMAGE : undefined,
      timeToLiveAttribute: definition.ttl ? attributes.ttl : undefined,
      deletionProtection,
      removalPolicy: this.removalPolicy,
    });
    for (const indexName of definition.indexes) {
      const { projected } = indexes[indexName];
      table.addGlobalSecondaryIndex({
        indexName,
        ...toKeySchema(indexes[indexName]),
        ...getCapacityProps(capacity, 'index'),
        ...(projected.length > 0
          ? { projectionType: dynamodb.ProjectionType.INCLUDE, nonKeyAttributes: projected }
          : { projectionType: dynamodb.ProjectionType.KEYS_ONLY }),
      });
    }
    if (capacity.provisionedCapacity) addAutoscaling(table, definition.indexes, capacity.provisionedCapacity);
    return table;
  }
}

function resolveRemovalPolicy({ removalPolicy, deletionProtection }: StorageOptions): RemovalPolicy {
  const { RETAIN, RETAIN_ON_UPDATE_OR_DELETE, SNAPSHOT } = RemovalPolicy;
  if (removalPolicy === SNAPSHOT) {
    throw new Error('removalPolicy is "snapshot", which tables and buckets do not support. Use RETAIN or DESTROY.');
  }
  if (!deletionProtection) return removalPolicy ?? RETAIN_ON_UPDATE_OR_DELETE;
  if (removalPolicy === undefined || removalPolicy === RETAIN) return RETAIN;
  throw new Error(
    `removalPolicy is "${removalPolicy}" with deletionProtection, so CloudFormation would fail to delete the tables. Use RETAIN, or turn deletionProtection off.`,
  );
}

function toKeySchema(attributeNames: {
  partition: string;
  sort: string;
}): Record<'partitionKey' | 'sortKey', dynamodb.Attribute> {
  const type = dynamodb.AttributeType.STRING;
  return { partitionKey: { name: attributeNames.partition, type }, sortKey: { name: attributeNames.sort, type } };
}
