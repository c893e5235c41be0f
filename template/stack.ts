import { fileURLToPath } from 'node:url';
import { App, CfnOutput, Duration, Stack } from 'aws-cdk-lib';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { Runtime } from 'aws-cdk-lib/aws-lambda';
import { NodejsFunction } from 'aws-cdk-lib/aws-lambda-nodejs';
import { Broker } from 'parley-broker/cdk';
import { bank, teller } from './src/services.ts';

const app = new App({ outdir: process.env.CDK_OUTDIR ?? 'cdk.out' });
const stack = new Stack(app, 'Bank');

const broker = new Broker(stack, 'Broker', { services: [bank, teller] });

const bankFunction = new NodejsFunction(stack, 'BankFunction', {
  entry: fileURLToPath(new URL('src/bank.ts', import.meta.url)),
  runtime: Runtime.NODEJS_26_X,
  timeout: Duration.seconds(30),
  bundling: { minify: true },
});
broker.activate(bank, bankFunction, { maxReaders: 4 });

// A principal that assumes this role may act as Teller, and as no other service.
const tellerRole = new Role(stack, 'TellerRole', { assumedBy: new AccountRootPrincipal() });
broker.grant(teller, tellerRole);

new CfnOutput(stack, 'Url', { value: broker.url });
new CfnOutput(stack, 'TellerRoleArn', { value: tellerRole.roleArn });

console.error(`Synthesized ${stack.stackName} in ${app.synth().directory}`);
