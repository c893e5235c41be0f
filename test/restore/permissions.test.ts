// Compares the calls of a restore with the policy of `grantRestore`, and that policy with `RESTORE_ACTIONS`.
import { Stack } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as kms from 'aws-cdk-lib/aws-kms';
import { expect, onTestFinished, test } from 'vitest';
import { RESTORE_ACTIONS } from '../../infra/grants/restore-actions.ts';
import { Broker } from '../../infra/index.ts';
import { STOPPED_FUNCTIONS } from '../../src/hosts/aws/restore/names.ts';
import { startEngine } from '../../src/hosts/embedded/storage/engine.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { formatPermissions, isAllowedByGrant, readTemplates } from '../infra/policies.ts';
import { createTestApp } from '../infra/synthesis.ts';
import { disableTemplateValidation } from '../infra/template-validation.ts';
import type { Call } from './mock-aws.ts';
import { createScenario } from './scenario.ts';

disableTemplateValidation();

test('grantRestore allows every call of a restore, and grants exactly RESTORE_ACTIONS', async () => {
  const app = createTestApp(createTempDirectory());
  const stack = new Stack(app, 'Stack');
  const broker = new Broker(stack, 'Broker', { encryptionKey: new kms.Key(stack, 'Key') });
  const operator = new iam.Role(stack, 'Operator', { assumedBy: new iam.AccountRootPrincipal() });
  broker.grantRestore(operator);
  const reader = readTemplates(app.synth().stacks.map((artifact) => artifact.template));
  const grants = reader.listGrants(reader.getResource('AWS::IAM::Role', 'Operator').id);
  const getArn = (type: string, idSubstring: string): string =>
    `<${reader.getResource(`AWS::${type}`, idSubstring).id}.Arn>`;
  const bucketArn = getArn('S3::Bucket', 'Bodies');

  const engine = await startEngine();
  onTestFinished(() => engine.stop());
  const { aws, tables, clock, runRestore } = await createScenario(engine.url);
  // A backup that lacks an endpoint makes the repair delete records.
  const { pk, sk } = (await aws.readTable(tables.conversations)).find((row) => row.pk.S === 'E#Shop#late-0');
  await aws.callEngine('DeleteItem', { TableName: tables.conversations, Key: { pk, sk } });
  await aws.takeSnapshot();
  const damagedTime = new Date(clock.now).toISOString();
  expect(await runRestore(['--yes', '--with-catalog'])).toMatchObject({ exitCode: 0 });
  expect(await runRestore(['--yes', '--to', damagedTime])).toMatchObject({
    exitCode: 0,
    output: expect.stringContaining('which receive the same error: 1'),
  });

  function getResource({ action, name, arnSuffix = '' }: Call): string {
    if (action.startsWith('cloudformation:')) return '<AWS::StackId>';
    if (action.startsWith('s3:')) return bucketArn + arnSuffix;
    if (action.startsWith('lambda:')) return getArn('Lambda::Function', name.replace('Broker-', 'Functions'));
    const [, table, suffix] = /(Conversations|Queues|Catalog)(.*)/.exec(name);
    return getArn('DynamoDB::Table', table) + suffix + arnSuffix;
  }
  const calls = aws.calls.map((call) => ({ action: call.action, resource: getResource(call) }));
  expect(formatPermissions(calls)).toContain(`dynamodb:BatchWriteItem ${getArn('DynamoDB::Table', 'Conversations')}`);
  expect(formatPermissions(calls.filter((call) => !grants.some((grant) => isAllowedByGrant(grant, call))))).toEqual([]);

  const tableArns = ['Conversations', 'Queues', 'Catalog'].map((name) => getArn('DynamoDB::Table', name));
  const resourcesByName = {
    stack: ['<AWS::StackId>'],
    functions: STOPPED_FUNCTIONS.map((name) => getArn('Lambda::Function', `Functions${name}`)),
    tables: tableArns,
    copies: tableArns.map((arn) => `${arn}-restore-*`),
    bucket: [bucketArn],
    objects: [`${bucketArn}/*`],
    key: [getArn('KMS::Key', 'Key')],
  };
  const expected = Object.entries(RESTORE_ACTIONS).flatMap(([name, actions]) =>
    resourcesByName[name].flatMap((resource) => actions.map((action) => `${action} ${resource}`)),
  );
  expect(expected.sort()).toEqual(grants.map(({ action, resource }) => `${action} ${resource}`).sort());
});
