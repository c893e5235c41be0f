import { Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Broker } from 'parley-broker/cdk';
import { expect, test } from 'vitest';
import { formatLogLine } from '../../src/adapters/cloudwatch/report.ts';
import { applyDocument } from '../../src/catalog/apply.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { readTemplates } from './policies.ts';
import { createTestApp } from './synthesis.ts';
import { disableTemplateValidation } from './template-validation.ts';
import { addTwoAccountBrokers } from './two-accounts.ts';

disableTemplateValidation();
const createTempApp = () => createTestApp(createTempDirectory());
const readStack = (stack: Stack) => readTemplates([Template.fromStack(stack).toJSON()]);
const listGrantedResources = (reader, name: string, action: string) =>
  reader
    .listGrants(reader.getRoleId(reader.getResource('AWS::Lambda::Function', `Functions${name}Function`)))
    .flatMap((grant) => (grant.action === action ? [grant.resource] : []));

test('between two accounts, each broker assumes a role that can call only its own peer paths', async () => {
  const { east, eastStack } = addTwoAccountBrokers(createTempApp());
  const reader = readStack(eastStack);
  expect(listGrantedResources(reader, 'courier', 'sts:AssumeRole')).toEqual([
    'arn:aws:iam::222222222222:role/parley-east',
  ]);
  expect(listGrantedResources(reader, 'courier', 'execute-api:Invoke')).toEqual([]);
  const role = reader.listResources('AWS::IAM::Role').find(({ Properties }) => Properties.RoleName === 'parley-west');
  expect(reader.listGrants(role.id)).toEqual([
    { action: 'execute-api:Invoke', resource: expect.stringMatching(/>\/\$default\/POST\/peers\/west\/\*$/) },
  ]);

  const { stored } = await applyDocument(undefined, east.catalog.document);
  expect([stored.services, stored.routes].map((definitions) => definitions.map(({ name }) => name))).toEqual([
    ['BoxOffice'],
    ['Inventory', 'Settlement'],
  ]);
  expect(stored.contracts.map(({ name }) => name)).toEqual(['Restock', 'Report']);

  const line = JSON.parse(
    formatLogLine('east', { event: 'peer_stuck', peer: 'west', error: 'Down.', seconds: 900 }, 0),
  );
  const alarm = reader.getResource('AWS::CloudWatch::Alarm', 'MonitoringPeer').Properties;
  expect([line[alarm.MetricName], alarm.Statistic]).toEqual([alarm.Threshold, 'Maximum']);
});

test("without a role, a peer's URL is enough in any account, and it allows only the broker's own name", () => {
  const stack = new Stack(createTempApp(), 'East');
  const peers = { west: { url: 'https://w1.execute-api.eu-west-1.amazonaws.com/live' }, kiosk: {} };
  new Broker(stack, 'Broker', { name: 'east', peers });
  const reader = readStack(stack);
  const arn = 'arn:aws:execute-api:eu-west-1:*:w1/live/POST/peers/east/*';
  for (const name of ['courier', 'clock', 'send'])
    expect(listGrantedResources(reader, name, 'execute-api:Invoke')).toEqual([arn]);
  expect(listGrantedResources(reader, 'activate', 'execute-api:Invoke')).toEqual([]);
});

test('a broker with peers requires a name, and a grant rejects a wildcard', () => {
  const stack = new Stack(createTempApp(), 'East');
  expect(() => new Broker(stack, 'Nameless', { peers: { kiosk: {} } })).toThrow('has peers but no name');
  const broker = new Broker(stack, 'Broker');
  expect(() => broker.grantPeer('kiosk-*', broker)).toThrow('not a valid name');
});
