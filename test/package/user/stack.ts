import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { Broker } from 'parley-broker/cdk';
import { caller, counter } from './app.ts';

const stack = new Stack(new App(), 'User');
const broker = new Broker(stack, 'Broker', { services: [counter, caller] });
const code = Code.fromInline('exports.handler = () => ({})');
broker.activate(
  counter,
  new LambdaFunction(stack, 'Counter', { runtime: Runtime.NODEJS_26_X, handler: 'index.handler', code }),
);

console.log(`${Object.keys(Template.fromStack(stack).findResources('AWS::DynamoDB::Table')).length} tables`);
