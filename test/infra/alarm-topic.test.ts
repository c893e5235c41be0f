import { Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import * as kms from 'aws-cdk-lib/aws-kms';
import * as sns from 'aws-cdk-lib/aws-sns';
import { expect, test } from 'vitest';
import { Broker } from '../../infra/index.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { createTestApp } from './synthesis.ts';
import { disableTemplateValidation } from './template-validation.ts';

disableTemplateValidation();

test("CloudWatch may use a topic's policy and key, and a topic with no policy keeps SNS's default", () => {
  const app = createTestApp(createTempDirectory());
  const [topics, stack] = [new Stack(app, 'Topics'), new Stack(app, 'Broker')];
  const broker = new Broker(stack, 'Broker');
  broker.alarms({
    topic: new sns.Topic(topics, 'Secure', { enforceSSL: true, masterKey: new kms.Key(topics, 'Key') }),
  });
  broker.alarms({ topic: new sns.Topic(topics, 'Plain') });

  const template = Template.fromStack(topics);
  const getActions = (type, property) =>
    Object.values(template.findResources(type)).map(({ Properties }) =>
      Properties[property].Statement.filter(
        ({ Effect, Principal }) => Effect === 'Allow' && Principal.Service === 'cloudwatch.amazonaws.com',
      ).flatMap(({ Action }) => Action),
    );
  expect(getActions('AWS::SNS::TopicPolicy', 'PolicyDocument')).toEqual([['sns:Publish']]);
  expect(getActions('AWS::KMS::Key', 'KeyPolicy')).toEqual([['kms:Decrypt', 'kms:GenerateDataKey*']]);
});
