import { Duration, Validations } from 'aws-cdk-lib';
import * as events from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import * as iam from 'aws-cdk-lib/aws-iam';
import type * as kms from 'aws-cdk-lib/aws-kms';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as logs from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { activationFilter } from '../../src/adapters/dynamodb/tables.ts';
import { environmentVariables } from '../../src/hosts/aws/settings.ts';
import { grantActions, grantStorage, STORAGE_PERMISSIONS } from '../grants/permissions.ts';
import type { Network } from '../network/network.ts';
import { allowLogEncryption, grantLogKey, grantStorageKey } from '../storage/encryption.ts';
import type { Storage } from '../storage/storage.ts';
import { validateInteger } from '../validation.ts';
import { type FunctionName, functionNames, getBundleDirectory } from './assets.ts';
import { FUNCTION_SETTINGS } from './settings.ts';

export interface FunctionOptions {
  /** For the functions' log group and the access log. Default: one month. */
  readonly logRetention?: logs.RetentionDays;
  /** X-Ray tracing of the functions. `ACTIVE` also traces a REST API's stage. Default: `DISABLED`. */
  readonly tracing?: lambda.Tracing;
  /** Reserves, and so caps, the concurrency of `receive`, which serves long polls. Default: no reservation. */
  readonly reservedReceiveConcurrency?: number;
  /** The maximum number of concurrent executions for timers and other scheduled events: 2 to 1,000. Default: 5. */
  readonly maxWakeConcurrency?: number;
}

/**
 * Lambda's initial concurrency for an SQS queue. Without a cap, a burst of timers could use the account's whole quota.
 */
const DEFAULT_WAKE_CONCURRENCY = 5;

export interface FunctionsProps extends FunctionOptions {
  storage: Storage;
  environment: Record<string, string>;
  network?: Network;
}

/** The broker's Lambda functions and their triggers, except API Gateway. */
export class Functions extends Construct {
  readonly all: Record<FunctionName, lambda.Function>;
  readonly logGroup: logs.LogGroup;
  /** The settings that all of the broker's log groups share. */
  readonly logGroupProps: logs.LogGroupProps;

  constructor(scope: Construct, id: string, props: FunctionsProps) {
    super(scope, id);
    validateFunctionOptions(props);
    const { encryptionKey, removalPolicy } = props.storage;
    this.logGroupProps = {
      retention: props.logRetention ?? logs.RetentionDays.ONE_MONTH,
      encryptionKey,
      removalPolicy,
    };
    this.logGroup = new logs.LogGroup(this, 'Logs', this.logGroupProps);
    this.all = Object.fromEntries(
      functionNames.map((name) => [name, this.createFunction(name, props)]),
    ) as Functions['all'];

    const { courier } = this.all;
    // A late invocation has lost its reader slot, and the `activate` function starts a replacement.
    courier.configureAsyncInvoke({ retryAttempts: 0, maxEventAge: Duration.minutes(1) });
    for (const name of functionNames.filter((name) => FUNCTION_SETTINGS[name].hasDispatcherName)) {
      this.all[name].addEnvironment(environmentVariables.courier, courier.functionName);
      grantActions(this.all[name], ['lambda:InvokeFunction'], [courier.functionArn]);
    }
    // The dispatcher also invokes itself. A function depends on its role's default policy, so putting this statement
    // there would create a cycle.
    new iam.Policy(this, 'CourierStartsCourier', {
      roles: [courier.role as iam.IRole],
      statements: [new iam.PolicyStatement({ actions: ['lambda:InvokeFunction'], resources: [courier.functionArn] })],
    });
    if (encryptionKey) this.grantKey(props.storage, encryptionKey);
    this.addStreamTrigger(props.storage);
    this.addSchedulerTriggers(props.storage, props.maxWakeConcurrency ?? DEFAULT_WAKE_CONCURRENCY);
    Validations.of(this).acknowledge(
      { id: 'AwsSolutions-L1', reason: 'Pinned, so that upgrading CDK alone does not change what the broker runs on.' },
      {
        id: 'AwsSolutions-IAM5',
        reason:
          "The wildcards are the keys in the broker's own bucket, a peer's account and paths, the KMS actions that CloudWatch Logs requires, and actions that take no resource: ListStreams, X-Ray and network interfaces.",
      },
    );
  }

  private createFunction(name: FunctionName, props: FunctionsProps): lambda.Function {
    const { storage, environment, network, tracing } = props;
    const { timeoutSeconds, memorySize } = FUNCTION_SETTINGS[name];
    const scope = new Construct(this, name);
    // The default role could write to every log group in the account.
    const role = new iam.Role(scope, 'Role', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
    this.logGroup.grantWrite(role);
    grantStorage(role, storage, STORAGE_PERMISSIONS[name]);
    const lambdaFunction = new lambda.Function(scope, 'Function', {
      timeout: Duration.seconds(timeoutSeconds),
      memorySize,
      ...network?.functionProps,
      tracing,
      reservedConcurrentExecutions: name === 'receive' ? props.reservedReceiveConcurrency : undefined,
      description: `Parley: ${name}`,
      runtime: lambda.Runtime.NODEJS_26_X,
      architecture: lambda.Architecture.ARM_64,
      code: lambda.Code.fromAsset(getBundleDirectory(name)),
      handler: 'index.handler',
      role,
      logGroup: this.logGroup,
      environment: { ...environment, [environmentVariables.timeoutMs]: String(timeoutSeconds * 1000) },
      // Lambda's loop detection would stop a long conversation after 16 invocations.
      recursiveLoop: lambda.RecursiveLoop.ALLOW,
    });
    network?.attachFunction(lambdaFunction);
    return lambdaFunction;
  }

  /**
   * A role's own policy refers to the tables, so CloudFormation would update it after them, and a running broker would
   * be denied the key in between. This policy is in place before any resource switches to the key.
   */
  private grantKey(storage: Storage, key: kms.IKey): void {
    const policy = new iam.Policy(this, 'KeyAccess', {
      roles: Object.values(this.all).map((lambdaFunction) => lambdaFunction.role as iam.IRole),
    });
    grantStorageKey(policy, key);
    grantLogKey(policy, key);
    allowLogEncryption(this, key);
    for (const resource of [storage, this.logGroup]) resource.node.addDependency(policy);
  }

  private addStreamTrigger({ tables }: Storage): void {
    const { activate } = this.all;
    const streamArn = tables.queues.tableStreamArn as string;
    grantActions(
      activate,
      ['dynamodb:DescribeStream', 'dynamodb:GetRecords', 'dynamodb:GetShardIterator'],
      [streamArn],
    );
    grantActions(activate, ['dynamodb:ListStreams'], ['*']);
    activate.addEventSourceMapping('Stream', {
      eventSourceArn: streamArn,
      // LATEST can skip what is written while the mapping is being created.
      startingPosition: lambda.StartingPosition.TRIM_HORIZON,
      filters: [lambda.FilterCriteria.filter(activationFilter)],
      batchSize: 1000,
      // By default a failing batch blocks its shard for a day. The sweep recovers the work of a dropped batch.
      retryAttempts: 2,
      maxRecordAge: Duration.minutes(2),
    });
  }

  private addSchedulerTriggers({ clockQueue }: Storage, maxConcurrency: number): void {
    const { clock } = this.all;
    grantActions(clock, ['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:GetQueueAttributes'], [clockQueue.queueArn]);
    clock.addEventSourceMapping('Wakes', { eventSourceArn: clockQueue.queueArn, batchSize: 10, maxConcurrency });

    // The next sweep starts within a minute, so retries of a failed one would only accumulate.
    clock.configureAsyncInvoke({ retryAttempts: 0, maxEventAge: Duration.minutes(1) });
    new events.Rule(this, 'Sweep', {
      schedule: events.Schedule.rate(Duration.minutes(1)),
      targets: [new LambdaFunction(clock)],
    });
  }
}

function validateFunctionOptions({ reservedReceiveConcurrency, maxWakeConcurrency, tracing }: FunctionOptions): void {
  // A reservation of 0 would disable the function.
  if (reservedReceiveConcurrency !== undefined)
    validateInteger('reservedReceiveConcurrency', reservedReceiveConcurrency, 1);
  if (maxWakeConcurrency !== undefined) validateInteger('maxWakeConcurrency', maxWakeConcurrency, 2, 1000);
  if (tracing !== undefined && !Object.values(lambda.Tracing).includes(tracing)) {
    throw new Error(`tracing is ${JSON.stringify(tracing)}. Use lambda.Tracing.ACTIVE, PASS_THROUGH or DISABLED.`);
  }
}
