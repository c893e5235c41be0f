import { expect, test } from 'vitest';
import { functionNames } from '../../infra/functions/assets.ts';
import {
  getBrokerFunction,
  isAllowedByGrant,
  listProperties,
  listStatements,
  readEachTemplate,
  type TemplateReader,
} from './policies.ts';
import { createProductionApp } from './production-app.ts';
import { createSharedOutputDirectory, synthesizeTemplates } from './synthesis.ts';
import { disableTemplateValidation } from './template-validation.ts';

disableTemplateValidation();
const readers = readEachTemplate(synthesizeTemplates(createProductionApp(createSharedOutputDirectory()).app));

/** Whether the role may call `action` on the stack's key through `service`, or directly if that is undefined. */
function canUseKey(reader: TemplateReader, roleId: string, action: string, service?: string): boolean {
  const keyArn = `<${readers.Http.getResource('AWS::KMS::Key', '').id}.Arn>`;
  const call = { action, resource: service ? `${service}.us-east-1.amazonaws.com` : '' };
  return listStatements(reader, roleId).some(({ Action, Resource, Condition }) => {
    const viaServices = [Condition?.StringLike['kms:ViaService'] ?? '*'].flat();
    return (
      [Resource].flat().map(reader.resolveValue).includes(keyArn) &&
      [Action]
        .flat()
        .some((grantedAction) =>
          viaServices.some((resource) => isAllowedByGrant({ action: grantedAction, resource }, call)),
        )
    );
  });
}

const storageCalls = [
  ['kms:Decrypt', 'dynamodb'],
  ['kms:Decrypt', 's3'],
  ['kms:GenerateDataKey', 's3'],
  ['kms:Decrypt', 'sqs'],
  ['kms:GenerateDataKey', 'sqs'],
];
const logCalls = ['kms:Encrypt', 'kms:Decrypt', 'kms:GenerateDataKey'].map((action) => [action, 'logs']);

test.each(functionNames)('%s can use the key through its services, and not directly', (name) => {
  const reader = readers.Http;
  const roleId = reader.getRoleId(getBrokerFunction(reader, name));
  const denied = [...storageCalls, ...logCalls].filter(
    ([action, service]) => !canUseKey(reader, roleId, action, service),
  );
  expect(denied).toEqual([]);
  expect(canUseKey(reader, roleId, 'kms:Decrypt')).toBe(false);
});

test('the functions can use the key before any resource switches to it', () => {
  const reader = readers.Http;
  const encrypted = [
    ...['AWS::DynamoDB::Table', 'AWS::S3::Bucket', 'AWS::SQS::Queue'].flatMap(reader.listResources),
    reader.getResource('AWS::Logs::LogGroup', 'FunctionsLogs'),
  ];
  const policyId = reader.getResource('AWS::IAM::Policy', 'KeyAccess').id;
  expect(encrypted.map(({ DependsOn }) => DependsOn)).toEqual(Array(6).fill([policyId]));
});

test('a direct client in another stack can use the key, and an HTTP client cannot', () => {
  const reader = readers.Clients;
  const getAllowedCalls = (name: string) => {
    const roleId = reader.getRoleId(reader.getResource('AWS::Lambda::Function', name));
    return storageCalls.filter(([action, service]) => canUseKey(reader, roleId, action, service));
  };
  expect([getAllowedCalls('Direct'), getAllowedCalls('Caller')]).toEqual([storageCalls, []]);
});

test("the key policy allows CloudWatch Logs, for this account's groups only", () => {
  const reader = readers.Http;
  const statement = listProperties(reader, 'AWS::KMS::Key')[0].KeyPolicy.Statement.find(
    ({ Principal }) => Principal.Service,
  );
  expect(reader.resolveValue(statement.Principal.Service)).toBe('logs.us-east-1.amazonaws.com');
  expect(statement.Action).toEqual(expect.arrayContaining(['kms:Encrypt', 'kms:Decrypt', 'kms:GenerateDataKey*']));
  expect(reader.resolveValue(statement.Condition.ArnLike['kms:EncryptionContext:aws:logs:arn'])).toBe(
    'arn:aws:logs:us-east-1:000000000000:log-group:*',
  );
});

test("a REST API's logging role can use the key through CloudWatch Logs", () => {
  const reader = readers.Rest;
  const role = reader.getResource('AWS::IAM::Role', 'GatewayLoggingRole');
  expect(canUseKey(reader, role.id, 'kms:GenerateDataKey', 'logs')).toBe(true);
});
