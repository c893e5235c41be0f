import { type App, RemovalPolicy } from 'aws-cdk-lib';
import { Architecture, CfnFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { addStacks, type BrokerStack } from '../examples/cdk-app/stacks.ts';
import { NODE_24_OPTIONS } from './node24-polyfills.ts';

export const STACK_NAME = 'ParleyLocal';

/**
 * LocalStack's free tier has no HTTP APIs, and its pinned image is older than Node 26. By default it runs each
 * function on an image of the function's architecture, which must therefore be the host's.
 */
export function addLocalStacks(app: App, hostArchitecture: string = process.arch): BrokerStack {
  const stack = addStacks(app, STACK_NAME, { api: 'rest', removalPolicy: RemovalPolicy.DESTROY });
  const architecture = hostArchitecture === 'arm64' ? Architecture.ARM_64 : Architecture.X86_64;
  for (const fn of app.node.findAll().filter((construct) => construct instanceof CfnFunction)) {
    if (fn.runtime === Runtime.NODEJS_26_X.name) {
      fn.runtime = Runtime.NODEJS_24_X.name;
      fn.addPropertyOverride('Environment.Variables.NODE_OPTIONS', NODE_24_OPTIONS);
    }
    fn.architectures = [architecture.name];
  }
  return stack;
}
