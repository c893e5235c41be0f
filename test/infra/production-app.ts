// Brokers with every production prop set, for both kinds of API.
import { type App, Duration, RemovalPolicy, Stack, Validations } from 'aws-cdk-lib';
import * as acm from 'aws-cdk-lib/aws-certificatemanager';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as kms from 'aws-cdk-lib/aws-kms';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as route53 from 'aws-cdk-lib/aws-route53';
import * as sns from 'aws-cdk-lib/aws-sns';
import { Broker, type BrokerProps } from 'parley-broker/cdk';
import { services } from '../../examples/box-office/services.ts';
import { addUserFunction } from './full-app.ts';
import { createTestApp } from './synthesis.ts';

function addProductionBroker(stack: Stack, overrides: BrokerProps): Broker {
  const encryptionKey = new kms.Key(stack, 'Key', { enableKeyRotation: true });
  const vpc = new ec2.Vpc(stack, 'Vpc', {
    maxAzs: 2,
    subnetConfiguration: [{ name: 'Isolated', subnetType: ec2.SubnetType.PRIVATE_ISOLATED }],
  });
  Validations.of(vpc).acknowledge({ id: 'AwsSolutions-VPC7', reason: "Flow logs are the VPC owner's choice." });
  const hostedZone = new route53.PublicHostedZone(stack, 'Zone', { zoneName: 'example.com' });
  const certificate = new acm.Certificate(stack, 'Certificate', { domainName: 'broker.example.com' });

  const props: BrokerProps = {
    services,
    encryptionKey,
    deletionProtection: true,
    recoveryPeriod: Duration.days(7),
    compressBodies: true,
    vpc,
    createVpcEndpoints: true,
    domainName: { domainName: 'broker.example.com', certificate, hostedZone },
    throttle: { rateLimit: 500, burstLimit: 1000 },
    provisionedCapacity: {
      readCapacity: { minCapacity: 20, maxCapacity: 2000 },
      writeCapacity: { minCapacity: 40, maxCapacity: 4000, targetUtilizationPercent: 60 },
      indexWriteCapacity: { minCapacity: 10, maxCapacity: 1000 },
    },
    warmThroughput: { readUnitsPerSecond: 15_000, writeUnitsPerSecond: 8000 },
    dueShards: 8,
    reservedReceiveConcurrency: 200,
    maxWakeConcurrency: 20,
    tracing: lambda.Tracing.ACTIVE,
  };
  const monitoring: BrokerProps = {
    dashboard: true,
    alarms: { crashes: true, functionThrottles: true, throttles: false, gateway: { threshold: 10 } },
  };
  const broker = new Broker(stack, 'Broker', { ...props, ...monitoring, ...overrides });
  broker.alarms({ topic: new sns.Topic(stack, 'OnCall', { enforceSSL: true }) });
  return broker;
}

export function createProductionApp(outdir: string): { app: App; http: Broker; rest: Broker } {
  const app = createTestApp(outdir);
  const http = addProductionBroker(new Stack(app, 'Http'), {});
  const rest = addProductionBroker(new Stack(app, 'Rest'), { api: 'rest' });
  http.grantPeer('rest', rest);

  const clients = new Stack(app, 'Clients');
  http.grantDirect(addUserFunction(clients, 'Direct'));
  http.grantAllServices(addUserFunction(clients, 'Caller'));

  new Broker(new Stack(app, 'Temporary'), 'Broker', { removalPolicy: RemovalPolicy.DESTROY });
  return { app, http, rest };
}
