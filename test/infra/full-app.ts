// One app that uses every feature of the construct, so that it is synthesized once.
import { Duration, Stack, Validations } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as sns from 'aws-cdk-lib/aws-sns';
import { addStacks, createApp } from '../../examples/cdk-app/stacks.ts';
import { Broker } from '../../infra/index.ts';

const hugeSchema = { enum: Array.from({ length: 30_000 }, (_, index) => `seat-${index}`) };

/** Some names are prefixes of others, which a wildcard in a policy must not match. */
export const catalog = {
  contracts: { Report: { Sales: { sentBy: 'initiator', schema: hugeSchema } } },
  services: {
    Pay: { queue: 'pay', contracts: ['DEFAULT', { name: 'Report', queue: 'nightly' }] },
    Payments: { queue: 'payments' },
    'Pay.eu': {},
    services: { queue: 'queues' },
  },
} as const;

export function addUserFunction(stack, id, props = {}) {
  const role = addUserRole(stack, `${id}Role`);
  const code = lambda.Code.fromInline('exports.handler = async () => ({});');
  const fn = new lambda.Function(stack, id, {
    runtime: lambda.Runtime.NODEJS_26_X,
    handler: 'index.handler',
    code,
    role,
    ...props,
  });
  Validations.of(fn).acknowledge({ id: 'AwsSolutions-L1', reason: "The same pinned runtime as the broker's." });
  return fn;
}

function addUserRole(stack, id) {
  const role = new iam.Role(stack, id, { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
  Validations.of(role).acknowledge({ id: 'AwsSolutions-IAM5', reason: 'Grants are path prefixes, tested one by one.' });
  return role;
}

export function buildFullApp(outdir) {
  const app = createApp(outdir);
  const exampleStack = addStacks(app, 'Parley');

  const brokerStack = new Stack(app, 'Broker');
  const clientStack = new Stack(app, 'Client');
  const broker = new Broker(brokerStack, 'Broker', {
    catalog: catalog as never,
    api: 'rest',
    keepStatus: Duration.days(1),
  });
  const addGrantees = (stack) => {
    const prefix = stack.stackName;
    broker.grant('Pay', addUserRole(stack, `${prefix}Payer`));
    exampleStack.broker.grant('Inventory', addUserRole(stack, `${prefix}Clerk`));
    broker.grantAdmin(addUserRole(stack, `${prefix}Operator`));
    broker.grantDirect(addUserFunction(stack, `${prefix}Direct`));
  };
  addGrantees(brokerStack);
  addGrantees(clientStack);
  broker.activate('Pay', addUserFunction(brokerStack, 'Pushed', { timeout: Duration.minutes(14) }), {
    maxReaders: 8,
    max: 10,
  });
  broker.activate('Payments', addUserFunction(clientStack, 'Pulling'), { mode: 'pull' });
  broker.activate('Pay', addUserFunction(clientStack, 'Nightly', { timeout: Duration.minutes(1) }).addAlias('live'), {
    queue: 'nightly',
    schedule: { cron: '0 2 * * *', timezone: 'Europe/Paris' },
  });
  broker.alarms({ topic: new sns.Topic(brokerStack, 'OnCall', { enforceSSL: true }) });
  return { app, exampleStack, broker };
}
