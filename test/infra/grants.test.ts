import { RemovalPolicy, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import * as iam from 'aws-cdk-lib/aws-iam';
import { beforeAll, expect, test } from 'vitest';
import { functionNames } from '../../infra/functions/assets.ts';
import { Broker } from '../../infra/index.ts';
import { removeAccountResources } from '../../localstack/account-resources.ts';
import { isAllowedByGrant, listProperties, listStatements, readTemplates, type TemplateReader } from './policies.ts';
import { createSharedOutputDirectory, createTestApp } from './synthesis.ts';
import { disableTemplateValidation } from './template-validation.ts';

disableTemplateValidation();
const outdir = createSharedOutputDirectory();
const serviceNames = Array.from({ length: 80 }, (_, index) => `Service${index}`);
let reader: TemplateReader;

beforeAll(() => {
  const app = createTestApp(outdir);
  const stack = new Stack(app, 'Grants');
  const catalog = { services: Object.fromEntries(serviceNames.map((name) => [name, {}])) };
  const broker = new Broker(stack, 'Broker', {
    catalog,
    api: 'rest',
    alarms: false,
    removalPolicy: RemovalPolicy.DESTROY,
  });
  const createRole = (id: string) => new iam.Role(stack, id, { assumedBy: new iam.AccountRootPrincipal() });
  const [few, many, all] = ['Few', 'Many', 'All'].map(createRole);
  for (const name of ['Service0', 'Service1', 'Service0']) broker.grant(name, few);
  for (const name of serviceNames) broker.grant(name, many);
  broker.grantAllServices(all);
  removeAccountResources(app);
  reader = readTemplates([Template.fromStack(stack).toJSON()]);
});

test('several grants to one role make one statement, with no duplicate', () => {
  const statements = listStatements(reader, reader.getResource('AWS::IAM::Role', 'Few').id);
  expect(statements).toHaveLength(1);
  const resources = statements[0].Resource.map(reader.resolveValue);
  expect([resources.length, new Set(resources).size]).toEqual([11, 11]);
});

test("80 services fit in a role's default quota of 10 managed policies", () => {
  const managed = listProperties(reader, 'AWS::IAM::ManagedPolicy').map(({ PolicyDocument }) =>
    PolicyDocument.Statement.flatMap(({ Resource }) => Resource).map(reader.resolveValue),
  );
  const inline = listStatements(reader, reader.getResource('AWS::IAM::Role', 'Many').id).flatMap(
    ({ Resource }) => Resource,
  );
  expect(managed.length).toBeLessThanOrEqual(10);
  expect(Math.max(...managed.map((arns) => JSON.stringify(arns).length))).toBeLessThan(6000);
  expect(new Set([...managed.flat(), ...inline.map(reader.resolveValue)]).size).toBe(80 * 5 + 1);
});

test('grantAllServices allows every service and queue, and neither /admin nor /peers', () => {
  const grants = reader.listGrants(reader.getResource('AWS::IAM::Role', 'All').id);
  const prefix = `arn:aws:execute-api:us-east-1:000000000000:<${reader.getResource('AWS::ApiGateway::RestApi', '').id}>/live/`;
  const allowed = ['POST/services/Later/send', 'PUT/queues/later/state', 'GET/openapi.json'];
  const routes = [...allowed, 'GET/admin/queues/later', 'POST/peers/west/post'];
  const isAllowed = (route: string) =>
    grants.some((grant) => isAllowedByGrant(grant, { action: 'execute-api:Invoke', resource: prefix + route }));
  expect(routes.filter(isAllowed)).toEqual(allowed);
});

test('alarms: false creates none, and an emulator gets no custom resource but the catalog', () => {
  const types = reader.resources.map(({ Type }) => Type);
  expect(types.filter((type) => /^Custom::|CloudWatch/.test(type))).toEqual(['Custom::ParleyCatalog']);
  expect(reader.listResources('AWS::Lambda::Function')).toHaveLength(functionNames.length);
  const ids = reader.resources.map(({ id }) => id);
  expect(reader.resources.flatMap(({ DependsOn = [] }) => DependsOn).filter((id) => !ids.includes(id))).toEqual([]);
});
