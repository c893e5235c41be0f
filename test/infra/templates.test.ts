import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { AwsSolutionsChecks } from 'cdk-nag';
import { beforeAll, describe, expect, test } from 'vitest';
import { formatLogLine } from '../../src/adapters/cloudwatch/report.ts';
import { activationFilter } from '../../src/adapters/dynamodb/tables.ts';
import { readAwsSettings } from '../../src/hosts/aws/settings.ts';
import { adminRoutes } from '../../src/http/routes/admin-routes.ts';
import { brokerRoutes } from '../../src/http/routes/broker-routes.ts';
import { shorthandRoutes } from '../../src/http/routes/shorthands.ts';
import { buildFullApp, catalog } from './full-app.ts';
import { getBrokerFunction, isAllowedByGrant, readTemplates, type TemplateReader } from './policies.ts';
import { createSharedOutputDirectory, synthesizeTemplates } from './synthesis.ts';
import { disableTemplateValidation } from './template-validation.ts';

disableTemplateValidation();

const outdir = createSharedOutputDirectory();
let fullApp: ReturnType<typeof buildFullApp>;
let templates: Record<string, any>;
let httpReader: TemplateReader;
let restReader: TemplateReader;

beforeAll(() => {
  fullApp = buildFullApp(outdir);
  templates = synthesizeTemplates(fullApp.app);
  httpReader = readTemplates([templates.Parley, templates.ParleyBoxOffice]);
  restReader = readTemplates([
    templates.Broker,
    templates.Client,
    { Resources: {}, Outputs: templates.Parley.Outputs },
  ]);
});

const getProperties = (resources) => resources.map(({ Properties }) => Properties);
const getActivations = (reader) =>
  Object.fromEntries(
    reader
      .listResources('Custom::ParleyActivation')
      .map(({ Properties }) => [Properties.Queue, JSON.parse(reader.resolveValue(Properties.Definition))]),
  );

test('cdk-nag finds nothing that has not been acknowledged with a reason', () => {
  expect(new AwsSolutionsChecks().validateScope(fullApp.app).violations).toEqual([]);
});

describe('stored data', () => {
  test('is encrypted, recoverable and retained', () => {
    const tables = httpReader.listResources('AWS::DynamoDB::Table');
    expect(tables).toHaveLength(3);
    for (const table of tables) {
      expect(table).toMatchObject({
        DeletionPolicy: 'RetainExceptOnCreate',
        UpdateReplacePolicy: 'Retain',
        Properties: {
          // DynamoDB always encrypts. This selects the key that AWS owns, which is free.
          SSESpecification: { SSEEnabled: false },
          PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true, RecoveryPeriodInDays: 35 },
        },
      });
    }
  });

  test('does not expire while it is live', () => {
    const bucket = httpReader.getResource('AWS::S3::Bucket', 'Bodies');
    expect(bucket.DeletionPolicy).toBe('RetainExceptOnCreate');
    expect(bucket.Properties.LifecycleConfiguration.Rules).toEqual([
      { Status: 'Enabled', ExpiredObjectDeleteMarker: true, NoncurrentVersionExpiration: { NoncurrentDays: 35 } },
    ]);
    expect(httpReader.getResource('AWS::DynamoDB::Table', 'Queues').Properties.TimeToLiveSpecification).toBeUndefined();
  });

  test('has ids that must not change, or an upgrade would start from empty tables', () => {
    const retained = httpReader.resources.filter(({ DeletionPolicy }) => DeletionPolicy === 'RetainExceptOnCreate');
    expect(retained.map(({ id }) => id)).toMatchInlineSnapshot(`
      [
        "BrokerStorageConversations3BD2D58F",
        "BrokerStorageQueuesB5D5B613",
        "BrokerStorageCatalogE697E7FA",
        "BrokerStorageBodies45D839FA",
        "BrokerFunctionsLogs796F6122",
        "BrokerGatewayAccessLogs947FB5F4",
      ]
    `);
  });
});

test('the stream is filtered, starts at TRIM_HORIZON and limits the retries of a failing batch', () => {
  const { Properties } = httpReader.getResource('AWS::Lambda::EventSourceMapping', 'Stream');
  expect(Properties).toMatchObject({
    FunctionName: { Ref: getBrokerFunction(httpReader, 'activate').id },
    FilterCriteria: { Filters: [{ Pattern: JSON.stringify(activationFilter) }] },
    StartingPosition: 'TRIM_HORIZON',
    MaximumRetryAttempts: 2,
  });
});

test('the scheduler sweeps once a minute', () => {
  expect(httpReader.getResource('AWS::Events::Rule', 'Sweep').Properties).toMatchObject({
    ScheduleExpression: 'rate(1 minute)',
    Targets: [{ Arn: { 'Fn::GetAtt': [getBrokerFunction(httpReader, 'clock').id, 'Arn'] } }],
  });
});

test("no function in a conversation's chain is subject to loop detection, the user's included", () => {
  const targets = ['Pushed', 'Pulling', 'Nightly'].map((name) => restReader.getResource('AWS::Lambda::Function', name));
  const functions = getProperties([...httpReader.listResources('AWS::Lambda::Function'), ...targets]);
  expect(functions.map(({ RecursiveLoop }) => RecursiveLoop)).toEqual(Array(12).fill('Allow'));
});

test('every route of both kinds of API requires IAM authorization', () => {
  const routes = getProperties([
    ...httpReader.listResources('AWS::ApiGatewayV2::Route'),
    ...restReader.listResources('AWS::ApiGateway::Method'),
  ]);
  expect(routes.map(({ AuthorizationType }) => AuthorizationType)).toEqual(Array(8).fill('AWS_IAM'));
});

describe('activate', () => {
  test("uses the function's own timeout, in this stack or another, and through an alias", () => {
    expect(getActivations(restReader)).toEqual({
      pay: { target: expect.stringMatching(/^<Pushed/), mode: 'push', maxReaders: 8, max: 10, timeout: 840 },
      payments: { target: expect.stringMatching(/^<Pulling/), mode: 'pull', maxReaders: 1, max: 100, timeout: 3 },
      nightly: expect.objectContaining({
        target: expect.stringMatching(/^<NightlyAliaslive/),
        timeout: 60,
        schedule: { cron: '0 2 * * *', timezone: 'Europe/Paris' },
      }),
    });
  });

  test('lets the courier function invoke only the targets and itself, before the targets are registered', () => {
    const courierRoleId = restReader.getRoleId(restReader.getResource('AWS::Lambda::Function', 'courier'));
    const invocable = restReader.listGrants(courierRoleId).filter(({ action }) => action.startsWith('lambda:'));
    const targets = Object.values<any>(getActivations(restReader)).map(({ target }) => target);
    expect(invocable.map(({ resource }) => resource).sort()).toEqual(
      [...targets, `<${restReader.getResource('AWS::Lambda::Function', 'courier').id}.Arn>`].sort(),
    );
    expect(restReader.getResource('Custom::ParleyActivation', 'Pushed').DependsOn).toEqual(
      expect.arrayContaining([
        restReader.getResource('AWS::Lambda::Permission', 'Pushed').id,
        restReader.getResource('Custom::ParleyCatalog', '').id,
      ]),
    );
  });

  test("gives a push target no permissions, and a pull target its service's paths and the URL", () => {
    const [pushed, pulling] = ['Pushed', 'Pulling'].map((name) =>
      restReader.getResource('AWS::Lambda::Function', name),
    );
    expect(restReader.listGrants(restReader.getRoleId(pushed))).toEqual([]);
    expect(restReader.listGrants(restReader.getRoleId(pulling))).toContainEqual({
      action: 'execute-api:Invoke',
      resource: expect.stringMatching(/\/live\/POST\/queues\/payments\/\*$/),
    });
    expect(restReader.resolveValue(pulling.Properties.Environment.Variables.PARLEY_URL)).toMatch(
      /^https:\/\/<\w+>\.execute-api\.us-east-1\.amazonaws\.com\/live$/,
    );
  });
});

test('a large catalog stays out of the template', () => {
  const { Key } = restReader.getResource('Custom::ParleyCatalog', '').Properties;
  expect(JSON.parse(readFileSync(join(outdir, `asset.${Key}`), 'utf8'))).toEqual(catalog);
  expect(JSON.stringify(templates.Broker).length).toBeLessThan(JSON.stringify(catalog).length / 4);
});

describe.each(['Broker', 'Client'])('a grant in the stack %s', (stack) => {
  const routes = Object.values<any>({ ...brokerRoutes, ...shorthandRoutes, ...adminRoutes });
  const services = [...Object.keys(catalog.services), 'Inventory', 'BoxOffice'];
  const queues = ['pay', 'nightly', 'payments', 'Pay.eu', 'queues', 'Inventory', 'BoxOffice'];
  // Handles that contain a granted path, which a leading wildcard would match.
  const handles = ['c1', 'x/services/Pay/x', 'x/queues/pay/x', 'x/admin/x', 'x/services/Inventory/x'];
  const calls = routes.flatMap(({ method, path }) =>
    services.flatMap((service) =>
      queues.flatMap((queue) =>
        handles.map((conversation) => {
          const values = { service, queue, conversation };
          return `${method}${path.replace(/\{(\w+)\}/g, (_, name) => values[name] ?? '1')}`;
        }),
      ),
    ),
  );

  function listAllowedCalls(role, api) {
    const grants = restReader.listGrants(restReader.getResource('AWS::IAM::Role', stack + role).id);
    const prefix = `arn:aws:execute-api:us-east-1:000000000000:${api}/`;
    const isAllowed = (call) =>
      grants.some((grant) => isAllowedByGrant(grant, { action: 'execute-api:Invoke', resource: prefix + call }));
    return [...new Set(calls)].filter(isAllowed);
  }
  const listMatchingCalls = (pattern) => [...new Set(calls)].filter((call) => pattern.test(call));
  const getRestStage = () => `<${restReader.getResource('AWS::ApiGateway::RestApi', '').id}>/live`;
  const getHttpStage = () => `<${httpReader.getResource('AWS::ApiGatewayV2::Api', '').id}>/$default`;

  test("allows all of a service's paths, and none of another's", () => {
    expect(listAllowedCalls('Payer', getRestStage())).toEqual(
      listMatchingCalls(/^\w+\/(services\/Pay|queues\/pay|queues\/nightly)\//),
    );
    expect(listAllowedCalls('Clerk', getHttpStage())).toEqual(
      listMatchingCalls(/^\w+\/(services|queues)\/Inventory\//),
    );
    expect(listAllowedCalls('Payer', getRestStage())).toContain('PUT/queues/nightly/state');
  });

  test('allows no path of another broker', () => {
    expect([...listAllowedCalls('Payer', getHttpStage()), ...listAllowedCalls('Clerk', getRestStage())]).toEqual([]);
  });

  test('to an operator allows only /admin', () => {
    expect(listAllowedCalls('Operator', getRestStage())).toEqual(listMatchingCalls(/^\w+\/admin\//));
  });

  test('of direct access allows what send and receive may do, except logging, and sets the environment', () => {
    const fn = restReader.getResource('AWS::Lambda::Function', `${stack}Direct`);
    const formatGrants = (lambdaFunction) =>
      restReader
        .listGrants(restReader.getRoleId(lambdaFunction))
        .map(({ action, resource }) => `${action} ${resource}`);
    const functionGrants = ['send', 'receive'].flatMap((name) =>
      formatGrants(restReader.getResource('AWS::Lambda::Function', `Functions${name}`)),
    );
    expect(new Set(formatGrants(fn))).toEqual(new Set(functionGrants.filter((grant) => !grant.startsWith('logs:'))));

    const variables = Object.entries(fn.Properties.Environment.Variables).map(([name, value]) => [
      name,
      restReader.resolveValue(value),
    ]);
    expect(readAwsSettings(Object.fromEntries(variables))).toMatchObject({
      tables: { queues: `<${restReader.getResource('AWS::DynamoDB::Table', 'Queues').id}>` },
      courier: `<${restReader.getResource('AWS::Lambda::Function', 'courier').id}>`,
      keepStatusMs: 86_400_000,
    });
  });
});

test("the broker's own roles have no wildcard except for the keys in its bucket and dynamodb:ListStreams", () => {
  const roles = httpReader.listResources('AWS::IAM::Role').filter(({ id }) => id.startsWith('Broker'));
  const wildcardGrants = roles
    .flatMap(({ id }) => httpReader.listGrants(id))
    .filter((grant) => JSON.stringify(grant).includes('*'));
  const blobsArn = `<${httpReader.getResource('AWS::S3::Bucket', 'Bodies').id}.Arn>/*`;
  expect(wildcardGrants.filter(({ resource }) => resource !== blobsArn)).toEqual([
    { action: 'dynamodb:ListStreams', resource: '*' },
  ]);
});

describe('alarms', () => {
  test.each([
    ['Age', { event: 'queue_age', queue: 'q', seconds: 900 }],
    ['Quarantine', { event: 'quarantined', queue: 'q' }],
    ['SetAside', { event: 'set_aside', queue: 'q', count: 1 }],
    ['Activation', { event: 'activation_failed', queue: 'q' }],
    ['Errors', { event: 'error' }],
  ])('%s is on by default, and watches the metric that its event is logged as', (name, event) => {
    const alarm = httpReader.getResource('AWS::CloudWatch::Alarm', `Monitoring${name}`).Properties;
    const { PARLEY_BROKER } = getBrokerFunction(httpReader, 'courier').Properties.Environment.Variables;
    const line = JSON.parse(formatLogLine(PARLEY_BROKER, event as never, 0));
    const [{ Namespace, Dimensions }] = line._aws.CloudWatchMetrics;
    expect(alarm.Namespace).toBe(Namespace);
    expect(alarm.Dimensions).toEqual(Dimensions[0].map((Name) => ({ Name, Value: line[Name] })));
    expect(line[alarm.MetricName]).toBe(alarm.Threshold);
    expect(alarm.ComparisonOperator).toBe('GreaterThanOrEqualToThreshold');
  });

  test('notify the topic', () => {
    const topic = [{ Ref: restReader.getResource('AWS::SNS::Topic', 'OnCall').id }];
    expect(getProperties(restReader.listResources('AWS::CloudWatch::Alarm'))).toMatchObject(
      Array(8).fill({ AlarmActions: topic, OKActions: topic }),
    );
  });

  test("can be created for one queue's metric", () => {
    expect(fullApp.exampleStack.broker.metricQueueAge({ queue: 'Inventory' })).toMatchObject({
      metricName: 'QueueAge',
      statistic: 'Maximum',
      dimensions: { broker: 'Parley', queue: 'Inventory' },
    });
  });
});
