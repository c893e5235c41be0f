import { App, CfnOutput, Duration, RemovalPolicy, Stack, Stage, Validations } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as logs from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { Broker } from '../../infra/broker.ts';
import type { BrokerProps } from '../../infra/broker-props.ts';
import { bundleExampleFunction } from '../../infra/functions/bundle.ts';
import { handler as inventoryHandler } from '../box-office/inventory.ts';
import { boxOffice, inventory, services, settlement } from '../box-office/services.ts';
import { handler as settlementHandler } from '../box-office/settlement.ts';

/** The broker has its own stack, since it holds the data. */
export class BrokerStack extends Stack {
  readonly broker: Broker;

  constructor(app: App, id: string, props: BrokerProps = {}) {
    super(app, id, { description: 'Parley: the broker' });
    this.broker = new Broker(this, 'Broker', { services, name: id, ...props });
    new CfnOutput(this, 'Url', { value: this.broker.url });
    // An emulator serves the API under its own address.
    new CfnOutput(this, 'ApiId', { value: this.broker.gateway.apiId });
    new CfnOutput(this, 'Stage', { value: this.broker.gateway.stage });
  }
}

/** The example: two services that the broker activates, and a role for the offices that call them. */
export class BoxOfficeStack extends Stack {
  constructor(app: App, id: string, broker: Broker) {
    super(app, id, { description: "Parley: a theatre's box offices" });

    const inventoryFunction = createServiceFunction(this, 'Inventory', 'examples/box-office/inventory.ts');
    const settlementFunction = createServiceFunction(this, 'Settlement', 'examples/box-office/settlement.ts');
    broker.activate(inventory, inventoryFunction, inventoryHandler.activation);
    broker.activate(settlement, settlementFunction, settlementHandler.activation);

    const officeRole = new iam.Role(this, 'Office', { assumedBy: new iam.AccountRootPrincipal() });
    broker.grant(boxOffice, officeRole);
    Validations.of(officeRole).acknowledge({
      id: 'AwsSolutions-IAM5',
      reason: "A grant covers the paths under its own service and queue, since they hold a conversation's handle.",
    });
    new CfnOutput(this, 'OfficeRole', { value: officeRole.roleArn });
  }
}

export function createApp(outdir: string): App {
  // Strong references use CloudFormation exports, so that the broker cannot be deleted while a stack still uses it.
  return new App({ outdir, context: { '@aws-cdk/core:defaultCrossStackReferences': 'strong' } });
}

/** Adds both stacks. AWS and the emulators use the same definitions. */
export function addStacks(app: App, name: string, props?: BrokerProps): BrokerStack {
  const stack = new BrokerStack(app, name, props);
  new BoxOfficeStack(app, `${name}BoxOffice`, stack.broker);
  return stack;
}

/** Creates a function whose only permission is to write logs, which is all that a push target needs. */
export function createServiceFunction(stack: Stack, id: string, entry: string): lambda.Function {
  const scope = new Construct(stack, id);
  const logGroup = new logs.LogGroup(scope, 'Logs', {
    retention: logs.RetentionDays.ONE_MONTH,
    removalPolicy: RemovalPolicy.DESTROY,
  });
  const role = new iam.Role(scope, 'Role', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
  logGroup.grantWrite(role);
  Validations.of(scope).acknowledge({ id: 'AwsSolutions-L1', reason: "The same pinned runtime as the broker's." });
  return new lambda.Function(scope, 'Function', {
    runtime: lambda.Runtime.NODEJS_26_X,
    architecture: lambda.Architecture.ARM_64,
    code: lambda.Code.fromAsset(bundleExampleFunction(entry, (Stage.of(stack) as Stage).outdir)),
    handler: 'index.handler',
    timeout: Duration.seconds(30),
    memorySize: 512,
    role,
    logGroup,
  });
}
