import { AwsSolutionsChecks } from 'cdk-nag';
import { beforeAll, describe, expect, test } from 'vitest';
import { functionNames } from '../../infra/functions/assets.ts';
import { readAwsSettings } from '../../src/hosts/aws/settings.ts';
import { createUrlSigner } from '../../src/http/auth/sigv4.ts';
import { describeTemplate } from '../released/describe-interfaces.ts';
import type { ReleasedInterfaces } from '../released/fixture-types.ts';
import { readFixtureJson } from '../released/read-fixture.ts';
import {
  getBrokerFunction,
  listProperties,
  listStatements,
  readEachTemplate,
  type TemplateReader,
} from './policies.ts';
import { createProductionApp } from './production-app.ts';
import { createSharedOutputDirectory, synthesizeTemplates } from './synthesis.ts';
import { disableTemplateValidation } from './template-validation.ts';

disableTemplateValidation();
const outdir = createSharedOutputDirectory();
let productionApp: ReturnType<typeof createProductionApp>;
let templates: Record<string, any>;
let readers: Record<string, TemplateReader>;

beforeAll(() => {
  productionApp = createProductionApp(outdir);
  templates = synthesizeTemplates(productionApp.app);
  readers = readEachTemplate(templates);
});

test('cdk-nag finds nothing with every prop set', () => {
  expect(new AwsSolutionsChecks().validateScope(productionApp.app).violations).toEqual([]);
});

describe.each([
  ['Http', 'http'],
  ['Rest', 'rest'],
] as const)('with every prop set on the %s API', (stackName, api) => {
  test('no stateful resource of the release is replaced', () => {
    const released = readFixtureJson<ReleasedInterfaces>('interfaces.json').resources[api];
    expect(Object.keys(released)).toHaveLength(8);
    expect(describeTemplate(templates[stackName])).toMatchObject(released);
  });

  test('the key encrypts the tables, the bucket, the queue and both log groups', () => {
    const reader = readers[stackName];
    const [bucketRule] = listProperties(reader, 'AWS::S3::Bucket')[0].BucketEncryption
      .ServerSideEncryptionConfiguration;
    const keyArns = [
      ...listProperties(reader, 'AWS::DynamoDB::Table').map((table) => table.SSESpecification.KMSMasterKeyId),
      bucketRule.ServerSideEncryptionByDefault.KMSMasterKeyID,
      listProperties(reader, 'AWS::SQS::Queue')[0].KmsMasterKeyId,
      ...listProperties(reader, 'AWS::Logs::LogGroup').map(({ KmsKeyId }) => KmsKeyId),
    ];
    expect(keyArns.map(reader.resolveValue)).toEqual(
      Array(7).fill(`<${reader.getResource('AWS::KMS::Key', '').id}.Arn>`),
    );
    expect(bucketRule.BucketKeyEnabled).toBe(true);
    expect(productionApp[api].storage.encryptionKey.node.path).toBe(`${stackName}/Key`);
  });

  test('the domain maps its root to the stage, and has an alias record', () => {
    const reader = readers[stackName];
    const stage = reader.getResource(api === 'http' ? 'AWS::ApiGatewayV2::Stage' : 'AWS::ApiGateway::Stage', '');
    const domain = reader.getResource('AWS::ApiGatewayV2::DomainName', '');
    const mapping = reader.getResource('AWS::ApiGatewayV2::ApiMapping', '');
    expect(mapping.Properties).toEqual({
      ApiId: stage.Properties.ApiId ?? stage.Properties.RestApiId,
      DomainName: { Ref: domain.id },
      Stage: api === 'http' ? '$default' : { Ref: stage.id },
    });
    expect(mapping.DependsOn).toContain(stage.id);
    expect(reader.getResource('AWS::Route53::RecordSet', '').Properties).toMatchObject({
      Name: 'broker.example.com.',
      AliasTarget: { DNSName: { 'Fn::GetAtt': [domain.id, 'RegionalDomainName'] } },
    });
  });

  test("the access log has a vended group of its own, and records Lambda's status", () => {
    const reader = readers[stackName];
    const group = reader.getResource('AWS::Logs::LogGroup', 'AccessLogs');
    const stage = reader.resources.find(({ Type }) => Type.endsWith('::Stage')).Properties;
    const { DestinationArn, Format } = stage.AccessLogSettings ?? stage.AccessLogSetting;
    expect(reader.resolveValue(group.Properties.LogGroupName)).toMatch(
      /^\/aws\/vendedlogs\/parley\/<BrokerFunctionsLogs\w+>$/,
    );
    expect(reader.resolveValue(DestinationArn)).toBe(`arn:aws:logs:us-east-1:000000000000:log-group:<${group.id}>`);
    expect(Object.values(JSON.parse(Format))).toEqual(
      expect.arrayContaining(['$context.integration.integrationStatus', '$context.integrationErrorMessage']),
    );
  });
});

test('in isolated subnets, each function has its network permissions and waits for four endpoints', () => {
  const reader = readers.Http;
  const endpoints = reader.listResources('AWS::EC2::VPCEndpoint');
  expect(endpoints.map(({ Properties }) => reader.resolveValue(Properties.ServiceName).split('.').at(-1))).toEqual([
    'dynamodb',
    's3',
    'sqs',
    'lambda',
  ]);
  const subnetIds = reader.listResources('AWS::EC2::Subnet').map(({ id }) => ({ Ref: id }));
  for (const fn of functionNames.map((name) => getBrokerFunction(reader, name))) {
    expect(fn.Properties.VpcConfig.SubnetIds).toEqual(subnetIds);
    expect(fn.DependsOn).toEqual(expect.arrayContaining(endpoints.map(({ id }) => id)));
    expect(listStatements(reader, reader.getRoleId(fn)).flatMap(({ Action }) => Action)).toEqual(
      expect.arrayContaining(['ec2:CreateNetworkInterface', 'ec2:DeleteNetworkInterface', 'xray:PutTraceSegments']),
    );
  }
});

test('PARLEY_URL still contains the Region, and requests to the domain are signed for the given Region', async () => {
  const reader = readers.Clients;
  const { PARLEY_URL } = reader.getResource('AWS::Lambda::Function', 'Caller').Properties.Environment.Variables;
  expect(reader.resolveValue(PARLEY_URL)).toMatch(/^https:\/\/<\w+>\.execute-api\.us-east-1\.amazonaws\.com$/);
  expect([productionApp.http.domainUrl, productionApp.rest.domainUrl]).toEqual(
    Array(2).fill('https://broker.example.com'),
  );

  const url = new URL(`${productionApp.rest.domainUrl}/openapi.json`);
  const sign = createUrlSigner(url, {
    region: 'eu-west-1',
    credentials: { accessKeyId: 'test', secretAccessKey: 'test' },
  });
  const headers = await sign({ method: 'GET', url, headers: { host: url.host } });
  expect(headers.authorization).toContain('/eu-west-1/execute-api/aws4_request');
});

test('throttling, tracing and the concurrency limits reach their resources', () => {
  const limits = { ThrottlingRateLimit: 500, ThrottlingBurstLimit: 1000 };
  expect(listProperties(readers.Http, 'AWS::ApiGatewayV2::Stage')).toMatchObject([{ DefaultRouteSettings: limits }]);
  expect(listProperties(readers.Rest, 'AWS::ApiGateway::Stage')).toMatchObject([
    { MethodSettings: [{ HttpMethod: '*', ResourcePath: '/*', ...limits }], TracingEnabled: true },
  ]);
  for (const name of functionNames) {
    const { TracingConfig, ReservedConcurrentExecutions } = getBrokerFunction(readers.Http, name).Properties;
    expect([TracingConfig.Mode, ReservedConcurrentExecutions]).toEqual([
      'Active',
      name === 'receive' ? 200 : undefined,
    ]);
    expect(getBrokerFunction(readers.Temporary, name).Properties.ReservedConcurrentExecutions).toBeUndefined();
  }
  const getWakeConcurrency = (reader: TemplateReader) =>
    reader.getResource('AWS::Lambda::EventSourceMapping', 'Wakes').Properties.ScalingConfig.MaximumConcurrency;
  expect([readers.Http, readers.Temporary].map(getWakeConcurrency)).toEqual([20, 5]);
});

test('both message tables and all their indexes are provisioned, autoscaled and warmed', () => {
  const reader = readers.Http;
  const WarmThroughput = { ReadUnitsPerSecond: 15_000, WriteUnitsPerSecond: 8000 };
  const policies = listProperties(reader, 'AWS::ApplicationAutoScaling::ScalingPolicy');
  const actual = reader
    .listResources('AWS::ApplicationAutoScaling::ScalableTarget')
    .map(({ id, Properties: target }) => {
      const policy = policies.find(({ ScalingTargetId }) => ScalingTargetId.Ref === id);
      const { TargetValue } = policy.TargetTrackingScalingPolicyConfiguration;
      return `${reader.resolveValue(target.ResourceId)} ${target.ScalableDimension} ${target.MinCapacity}-${target.MaxCapacity} ${TargetValue}`;
    });
  const expected = ['Conversations', 'Queues'].flatMap((name) => {
    const { id, Properties: table } = reader.getResource('AWS::DynamoDB::Table', name);
    expect(table).toMatchObject({
      WarmThroughput,
      ProvisionedThroughput: { ReadCapacityUnits: 20, WriteCapacityUnits: 40 },
      GlobalSecondaryIndexes: Array(2).fill({
        WarmThroughput,
        ProvisionedThroughput: { ReadCapacityUnits: 20, WriteCapacityUnits: 10 },
      }),
    });
    return [
      `table/<${id}> dynamodb:table:ReadCapacityUnits 20-2000 70`,
      `table/<${id}> dynamodb:table:WriteCapacityUnits 40-4000 60`,
      ...table.GlobalSecondaryIndexes.flatMap(({ IndexName }) => [
        `table/<${id}>/index/${IndexName} dynamodb:index:ReadCapacityUnits 20-2000 70`,
        `table/<${id}>/index/${IndexName} dynamodb:index:WriteCapacityUnits 10-1000 70`,
      ]),
    ];
  });
  expect(actual).toEqual(expected);
  expect(reader.getResource('AWS::DynamoDB::Table', 'Catalog').Properties.BillingMode).toBe('PAY_PER_REQUEST');
});

test('the tables are protected, and recover as far back as deleted bodies are kept', () => {
  expect(listProperties(readers.Http, 'AWS::DynamoDB::Table')).toMatchObject(
    Array(3).fill({ DeletionProtectionEnabled: true, PointInTimeRecoverySpecification: { RecoveryPeriodInDays: 7 } }),
  );
  expect(listProperties(readers.Http, 'AWS::S3::Bucket')[0].LifecycleConfiguration.Rules).toMatchObject([
    { NoncurrentVersionExpiration: { NoncurrentDays: 7 } },
  ]);
});

test('compressBodies reaches the functions and direct clients', () => {
  const getSetting = (reader: TemplateReader, name: string) => {
    const { Variables } = reader.getResource('AWS::Lambda::Function', name).Properties.Environment;
    const entries = Object.entries(Variables).map(([variable, value]) => [variable, reader.resolveValue(value)]);
    return readAwsSettings(Object.fromEntries(entries)).compressBodies;
  };
  expect([getSetting(readers.Http, 'send'), getSetting(readers.Clients, 'Direct')]).toEqual([true, true]);
  expect(getSetting(readers.Temporary, 'send')).toBe(false);
});

test.each([
  ['Http', 'Retain', 0],
  ['Temporary', 'Delete', 1],
])('in %s, the tables, the bucket and the logs have the deletion policy %s', (stackName, policy, emptierCount) => {
  const reader = readers[stackName];
  const stateful = ['AWS::DynamoDB::Table', 'AWS::S3::Bucket', 'AWS::Logs::LogGroup'].flatMap(reader.listResources);
  expect(stateful.map(({ DeletionPolicy }) => DeletionPolicy)).toEqual(Array(6).fill(policy));
  expect(reader.listResources('Custom::S3AutoDeleteObjects')).toHaveLength(emptierCount);
});

test("a REST API's stage waits for a retained logging role, and the account's setting is not a stack resource", () => {
  const reader = readers.Rest;
  const setting = reader.getResource('Custom::ParleyLoggingRole', '');
  const role = reader.getResource('AWS::IAM::Role', 'GatewayLoggingRole');
  expect(reader.listResources('AWS::ApiGateway::Account')).toEqual([]);
  expect(reader.getResource('AWS::ApiGateway::Stage', '').DependsOn).toContain(setting.id);
  expect([reader.resolveValue(setting.Properties.RoleArn), role.DeletionPolicy]).toEqual([
    `<${role.id}.Arn>`,
    'Retain',
  ]);
  expect(readers.Http.listResources('Custom::ParleyLoggingRole')).toEqual([]);
});

test('the alarms prop adds, removes and tunes alarms, and those that grantPeer adds later are wired too', () => {
  for (const [reader, broker] of [
    [readers.Http, productionApp.http],
    [readers.Rest, productionApp.rest],
  ] as const) {
    const names = Object.keys(broker.alarms());
    expect(names).toEqual(
      expect.arrayContaining(['sendCrashes', 'courierThrottles', 'queuesDueWriteThrottles', 'peer', 'lost']),
    );
    expect(names).not.toContain('throttles');
    expect(reader.getResource('AWS::CloudWatch::Alarm', 'MonitoringGateway').Properties.Threshold).toBe(10);
    const topic = [{ Ref: reader.getResource('AWS::SNS::Topic', '').id }];
    expect(listProperties(reader, 'AWS::CloudWatch::Alarm')).toMatchObject(
      names.map(() => ({ AlarmActions: topic, OKActions: topic })),
    );
    const dashboard = reader.resolveValue(listProperties(reader, 'AWS::CloudWatch::Dashboard')[0].DashboardBody);
    expect(dashboard).toContain(reader.getResource('AWS::CloudWatch::Alarm', 'MonitoringPeer').id);
  }
});
