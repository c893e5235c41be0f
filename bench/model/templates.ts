import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as kms from 'aws-cdk-lib/aws-kms';
import { Broker, type BrokerProps } from '../../infra/index.ts';
import { type FixedCost, priceTemplate } from './fixed-costs.ts';

const minimalRange = { minCapacity: 1, maxCapacity: 1000 };

const variants = {
  default: () => ({}),
  peers: () => ({ name: 'east', peers: { west: {} } }),
  crashes: () => ({ alarms: { crashes: true } }),
  functionThrottles: () => ({ alarms: { functionThrottles: true } }),
  tableThrottles: () => ({ alarms: { tableThrottles: true } }),
  dashboard: () => ({ dashboard: true }),
  encryptionKey: (stack) => ({ encryptionKey: new kms.Key(stack, 'Key') }),
  provisionedCapacity: () => ({ provisionedCapacity: { readCapacity: minimalRange, writeCapacity: minimalRange } }),
  createVpcEndpoints: (stack) => {
    const subnetConfiguration = [{ name: 'Isolated', subnetType: ec2.SubnetType.PRIVATE_ISOLATED }];
    return { vpc: new ec2.Vpc(stack, 'Vpc', { maxAzs: 2, subnetConfiguration }), createVpcEndpoints: true };
  },
} satisfies Record<string, (stack: Stack) => BrokerProps>;

export type Variant = keyof typeof variants;

/** Synthesizes a broker with the variant's props, and prices its template. The number of queues does not affect it. */
export function priceVariant(variant: Variant): FixedCost {
  using outputDirectory = mkdtempDisposableSync(join(tmpdir(), 'parley-synth-'));
  const app = new App({ outdir: outputDirectory.path, context: { 'aws:cdk:disable-asset-staging': true } });
  const stack = new Stack(app, 'Parley');
  new Broker(stack, 'Broker', variants[variant](stack));
  return priceTemplate(app.synth().getStackByName('Parley').template);
}
