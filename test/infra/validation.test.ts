import { CfnParameter, Duration, RemovalPolicy, Stack, Stage } from 'aws-cdk-lib';
import * as acm from 'aws-cdk-lib/aws-certificatemanager';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as kms from 'aws-cdk-lib/aws-kms';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as route53 from 'aws-cdk-lib/aws-route53';
import * as sns from 'aws-cdk-lib/aws-sns';
import { expect, test } from 'vitest';
import { Broker } from '../../infra/index.ts';
import { addUserFunction } from './full-app.ts';
import { createSharedOutputDirectory, createTestApp } from './synthesis.ts';

const outdir = createSharedOutputDirectory();

const stack = new Stack(createTestApp(outdir), 'Invalid', { env: { region: 'us-east-1' } });
const broker = new Broker(stack, 'Broker', { catalog: { services: { Inventory: {}, Taken: {}, Gone: null } } });
let constructCount = 0;
const addFunction = (props?) => addUserFunction(stack, `Function${constructCount++}`, props);
const addBroker = (props) => new Broker(stack, `Broker${constructCount++}`, props);
const imported = lambda.Function.fromFunctionName(stack, 'Imported', 'elsewhere');
broker.activate('Taken', addFunction());

test.each([
  [
    'a misspelled service',
    () => broker.grant('inventory', addFunction()),
    'no service "inventory". Did you mean "Inventory"?',
  ],
  ['a retired service', () => broker.grant('Gone', addFunction()), 'no service "Gone"'],
  ['a wildcard for a queue', () => broker.grantQueue('*', addFunction()), '"*" is not a valid name'],
  [
    "another service's queue",
    () => broker.activate('Inventory', addFunction(), { queue: 'Taken' }),
    'does not use the queue',
  ],
  ['a second target', () => broker.activate('Taken', addFunction()), 'already activated'],
  ['an imported function', () => broker.activate('Inventory', imported as never), 'loop detection'],
  [
    'too long a timeout',
    () => broker.activate('Inventory', addFunction({ timeout: Duration.minutes(15) })),
    'at most 840 s',
  ],
  ['a misspelled option', () => broker.activate('Inventory', addFunction(), { maxReader: 2 } as never), '"maxReader"'],
  [
    'a bad cron expression',
    () => broker.activate('Inventory', addFunction(), { schedule: { cron: '61 * * * *' } }),
    'cron',
  ],
  ['services and a catalog', () => addBroker({ services: [], catalog: {} }), 'not both'],
  ['an unknown kind of API', () => addBroker({ api: 'REST' }), '"http" or "rest"'],
  [
    'a validation error in the catalog',
    () => addBroker({ catalog: { queues: { q: { maxAttempts: 0 } } } }),
    'queues.q.maxAttempts',
  ],
  [
    'a token in the catalog',
    () => addBroker({ name: 'east', catalog: { peers: { west: { url: broker.url } } } }),
    'only on deploy',
  ],
  [
    "two brokers in one function's environment",
    () => {
      const shared = addFunction();
      broker.grantAdmin(shared);
      addBroker({}).grantAdmin(shared);
    },
    'already points at Invalid/Broker',
  ],
])('%s is rejected immediately, with the cause', (_, operation, expectedMessage) => {
  expect(operation).toThrow(expectedMessage);
});

const { PUBLIC, PRIVATE_ISOLATED, PRIVATE_WITH_EGRESS } = ec2.SubnetType;
const vpc = new ec2.Vpc(stack, 'Vpc', {
  maxAzs: 1,
  subnetConfiguration: [PUBLIC, PRIVATE_WITH_EGRESS, PRIVATE_ISOLATED].map((type) => ({
    name: type,
    subnetType: type,
  })),
});
const isolated = { vpc, vpcSubnets: { subnetType: PRIVATE_ISOLATED } };
const importKey = (region: string) =>
  kms.Key.fromKeyArn(stack, `Key${constructCount++}`, `arn:aws:kms:${region}:111111111111:key/1`);
const importCertificate = (region: string) =>
  acm.Certificate.fromCertificateArn(
    stack,
    `Certificate${constructCount++}`,
    `arn:aws:acm:${region}:111111111111:certificate/1`,
  );
const withDomain = (options: object) => ({
  domainName: { domainName: 'broker.example.com', certificate: importCertificate('us-east-1'), ...options },
});
const range = { minCapacity: 10, maxCapacity: 100 };
const withCapacity = (options: object) => ({
  provisionedCapacity: { readCapacity: range, writeCapacity: range, ...options },
});

test.each([
  [/recoveryPeriod in days is 36\. Use an integer from 1 to 35/, { recoveryPeriod: Duration.days(36) }],
  [/recoveryPeriod in days is 1\.5\. Use an integer/, { recoveryPeriod: Duration.hours(36) }],
  [/removalPolicy is "snapshot".* Use RETAIN or DESTROY/, { removalPolicy: RemovalPolicy.SNAPSHOT }],
  [
    /"destroy" with deletionProtection.* Use RETAIN/,
    { removalPolicy: RemovalPolicy.DESTROY, deletionProtection: true },
  ],
  [/keepStatus is 0 .* above zero/, { keepStatus: Duration.days(0) }],
  [/maxQueueAge is 0 .* above zero/, { maxQueueAge: Duration.days(0) }],
  [/is in eu-west-1.* Use one in us-east-1/, { encryptionKey: importKey('eu-west-1') }],
  [/is the alias .* Pass the key itself/, { encryptionKey: kms.Alias.fromAliasName(stack, 'Alias', 'alias/data') }],
  [/RSA_2048\. Use a SYMMETRIC/, { encryptionKey: new kms.Key(stack, 'Rsa', { keySpec: kms.KeySpec.RSA_2048 }) }],
  [/vpcSubnets is set without vpc\. Set vpc/, { vpcSubnets: isolated.vpcSubnets }],
  [/public subnet .* Select private subnets/, { vpc, vpcSubnets: { subnetType: PUBLIC } }],
  [/selects no subnet .* Select private subnets/, { vpc, vpcSubnets: { subnets: [] } }],
  [/isolated subnet .* Set createVpcEndpoints/, isolated],
  [
    /URL of the peer "west"\. Select subnets with egress/,
    { ...isolated, createVpcEndpoints: true, name: 'isolated', peers: { west: { url: 'https://west.example.com' } } },
  ],
  [/"https:..a.example.com"\. Use a lowercase host name/, withDomain({ domainName: 'https://a.example.com' })],
  [/basePath is "v1"\. Omit it/, withDomain({ basePath: 'v1' })],
  [/lacks domainName or certificate\. Set it/, { domainName: 'broker.example.com' }],
  [
    /certificate .* is in eu-west-1.* Use one in us-east-1/,
    withDomain({ certificate: importCertificate('eu-west-1') }),
  ],
  [
    /"ample.com", which does not contain "broker.example.com"\. Use/,
    withDomain({ hostedZone: new route53.PublicHostedZone(stack, 'Zone', { zoneName: 'ample.com' }) }),
  ],
  [/throttle.rateLimit is 0\. Use/, { throttle: { rateLimit: 0, burstLimit: 1 } }],
  [/throttle.burstLimit is undefined\. Use/, { throttle: { rateLimit: 1 } }],
  [/cloudWatchRole is true.* Omit it/, { cloudWatchRole: true }],
  [/warmThroughput is empty\. Set/, { warmThroughput: {} }],
  [/writeUnitsPerSecond is 3999\. .* at least 4000/, { warmThroughput: { writeUnitsPerSecond: 3999 } }],
  [/readUnitsPerSecond is 9\. .* at least 10/, { ...withCapacity({}), warmThroughput: { readUnitsPerSecond: 9 } }],
  [/writeCapacity is missing\. Set/, withCapacity({ writeCapacity: undefined })],
  [/maxCapacity is 9\. .* at least 10/, withCapacity({ indexReadCapacity: { ...range, maxCapacity: 9 } })],
  [/Percent is 95\. .* 20 to 90/, withCapacity({ readCapacity: { ...range, targetUtilizationPercent: 95 } })],
  [/reservedReceiveConcurrency is 0\. .* at least 1/, { reservedReceiveConcurrency: 0 }],
  [/dueShards is 2\. .* 4 to 32/, { dueShards: 2 }],
  [/maxWakeConcurrency is 1\. .* 2 to 1000/, { maxWakeConcurrency: 1 }],
  [/tracing is true\. Use lambda.Tracing.ACTIVE/, { tracing: true }],
  [/unknown name "sweeps"\. Did you mean "sweep"/, { alarms: { sweeps: false } }],
  [/alarms.sweep.threshold is 0\. Use/, { alarms: { sweep: { threshold: 0 } } }],
  [/alarms.errors.datapointsToAlarm is 2\. .* 1 to 1/, { alarms: { errors: { datapointsToAlarm: 2 } } }],
])('an invalid prop fails with %s', (expectedMessage, props) => {
  expect(() => addBroker(props)).toThrow(expectedMessage);
});

test('security groups with no outbound rule fail validation until one is added', () => {
  const group = new ec2.SecurityGroup(stack, 'Closed', { vpc, allowAllOutbound: false });
  const network = addBroker({ vpc, securityGroups: [group] }).node.findChild('Network');
  expect(network.node.validate()).toEqual([expect.stringMatching(/Invalid.Closed.* Allow TCP port 443/)]);
  group.addEgressRule(ec2.Peer.prefixList('pl-1'), ec2.Port.HTTPS);
  expect(network.node.validate()).toEqual([]);
});

test('isolated subnets that are stated to have routes are accepted, and an imported key gets a warning', () => {
  const { functions } = addBroker({ ...isolated, createVpcEndpoints: false, encryptionKey: importKey('us-east-1') });
  const warnings = functions.node.metadata.filter(({ type }) => type === 'aws:cdk:warning');
  expect(warnings).toMatchObject([{ data: expect.stringMatching(/is imported.*logs\.<region>\.amazonaws\.com/) }]);
});

test("a name is unique in an app, except across a pipeline's stages in different environments", () => {
  const addNamedBroker = (scope, id: string, region: string) =>
    new Broker(new Stack(scope, id, { env: { region } }), 'Broker', { name: 'orders' });
  const app = stack.node.root;
  addNamedBroker(app, 'First', 'us-east-1');
  expect(() => addNamedBroker(app, 'Second', 'eu-west-1')).toThrow(
    'name is "orders" for both First/Broker and Second/Broker. Give each broker its own name.',
  );
  expect(() => addNamedBroker(new Stage(app, 'Test'), 'Orders', 'us-east-1')).toThrow('for both');
  expect(addNamedBroker(new Stage(app, 'Production'), 'Orders', 'eu-west-1').name).toBe('orders');
});

test("maxReaderCount adds the catalog's readers to those of activate", () => {
  const queues = { Listed: { activation: { target: 'elsewhere', maxReaders: 4 } } };
  const countedBroker = addBroker({ catalog: { services: { Listed: {}, Many: {}, One: {} }, queues } });
  countedBroker.activate('Many', addFunction(), { maxReaders: 8 });
  countedBroker.activate('One', addFunction());
  expect(countedBroker.maxReaderCount).toBe(13);
});

const parameter = new CfnParameter(stack, 'Count', { type: 'Number' }).valueAsNumber;
const createVpc = (props?) => new ec2.Vpc(stack, `Vpc${constructCount++}`, { maxAzs: 1, ...props });
const createAlarmsCall = (topic) => () => broker.alarms({ topic });
const tokenRange = { minCapacity: 1, maxCapacity: 9, targetUtilizationPercent: parameter };

test.each([
  [
    'a token for recoveryPeriod',
    () => addBroker({ recoveryPeriod: Duration.days(parameter) }),
    'recoveryPeriod is known only on deploy',
  ],
  [
    'a token for keepStatus',
    () => addBroker({ keepStatus: Duration.days(parameter) }),
    'keepStatus is known only on deploy',
  ],
  ['a token for name', () => addBroker({ name: stack.account }), 'name is known only on deploy'],
  [
    'a token for maxReaders',
    () => broker.activate('Inventory', addFunction(), { maxReaders: parameter }),
    /maxReaders .* only on deploy/,
  ],
  [
    'a token for a timeout',
    () => broker.activate('Inventory', addFunction({ timeout: Duration.seconds(parameter) })),
    /timeout .* only on deploy/,
  ],
  [
    'a token for a utilization',
    () => addBroker({ provisionedCapacity: { readCapacity: tokenRange, writeCapacity: tokenRange } }),
    'Percent is known only on deploy',
  ],
  ['a number for a duration', () => addBroker({ recoveryPeriod: 7 }), 'recoveryPeriod is 7. Use a Duration'],
  ['a string for a number', () => addBroker({ reservedReceiveConcurrency: '200' }), "is '200'. Use an integer"],
  ['a string for a key', () => addBroker({ encryptionKey: 'arn:aws:kms' }), 'kms.Key.fromKeyArn'],
  [
    "an alias's ARN for a key",
    () =>
      addBroker({ encryptionKey: kms.Key.fromKeyArn(stack, 'AliasArn', 'arn:aws:kms:us-east-1:111111111111:alias/x') }),
    'is the alias',
  ],
  [
    'a disabled key',
    () => addBroker({ encryptionKey: new kms.Key(stack, 'Disabled', { enabled: false }) }),
    'is disabled',
  ],
  [
    'endpoints without DNS',
    () => addBroker({ vpc: createVpc({ enableDnsHostnames: false }), createVpcEndpoints: true }),
    'has DNS disabled',
  ],
  [
    "another VPC's security group",
    () => addBroker({ vpc, securityGroups: [new ec2.SecurityGroup(stack, 'Foreign', { vpc: createVpc() })] }),
    'Use a group of Invalid/Vpc.',
  ],
  ['a FIFO topic', createAlarmsCall(new sns.Topic(stack, 'Fifo', { fifo: true })), 'Use a standard topic'],
  [
    "another Region's topic",
    createAlarmsCall(sns.Topic.fromTopicArn(stack, 'OtherRegion', 'arn:aws:sns:eu-west-1:111111111111:t')),
    'is in eu-west-1',
  ],
  [
    "a topic under AWS's key",
    createAlarmsCall(
      new sns.Topic(stack, 'Managed', { masterKey: kms.Alias.fromAliasName(stack, 'SnsKey', 'alias/aws/sns') }),
    ),
    'Use a customer managed key',
  ],
])('%s is rejected, with the fix', (_, operation, expectedMessage) => {
  expect(operation).toThrow(expectedMessage);
});

test("another account's certificate is rejected", () => {
  const accountStack = new Stack(stack.node.root, 'Bound', { env: { account: '111111111111', region: 'us-east-1' } });
  const certificate = acm.Certificate.fromCertificateArn(
    accountStack,
    'Certificate',
    'arn:aws:acm:us-east-1:222222222222:certificate/c',
  );
  const domainName = { domainName: 'broker.example.com', certificate };
  expect(() => new Broker(accountStack, 'Broker', { domainName })).toThrow('is in the account 222222222222');
});

test('endpoints that the VPC already has are rejected', () => {
  const shared = createVpc();
  shared.addInterfaceEndpoint('Kms', { service: ec2.InterfaceVpcEndpointAwsService.KMS });
  const getErrors = (owner) => owner.node.findChild('Network').node.validate();
  const first = addBroker({ vpc: shared, createVpcEndpoints: true });
  expect(getErrors(first)).toEqual([]);
  shared.addGatewayEndpoint('S3', { service: ec2.GatewayVpcEndpointAwsService.S3 });
  expect(getErrors(first)).toEqual([expect.stringMatching(/already has the endpoint .*\/S3\. Set it to false/)]);
  expect(getErrors(addBroker({ vpc: shared, createVpcEndpoints: true }))).toHaveLength(5);
});

test('dueShards goes into the catalog', () => {
  expect(addBroker({ dueShards: 16 }).catalog.document).toEqual({ dueShards: 16 });
});
