import { HOURS_PER_MONTH, sumNumbers } from '../../test-support/meter/usage.ts';
import type { Row } from '../sections/section.ts';

/** US dollars for what is billed by time or volume: us-east-1, first tier, before any free allowance. */
export const fixedPrices = {
  alarmMetric: { name: 'CloudWatch alarm, for each metric in it', unit: 'month', dollars: 0.1 },
  customMetric: { name: 'CloudWatch custom metric', unit: 'month', dollars: 0.3 },
  dashboard: { name: 'CloudWatch dashboard', unit: 'month', dollars: 3 },
  logIngestion: { name: 'CloudWatch Logs ingestion', unit: 'GB', dollars: 0.5 },
  logStorage: { name: 'CloudWatch Logs storage', unit: 'GB-month', dollars: 0.03 },
  key: { name: 'KMS customer managed key', unit: 'month', dollars: 1 },
  keyRequests: { name: 'KMS requests', unit: 'million', dollars: 3 },
  writeCapacity: { name: 'DynamoDB provisioned write unit', unit: 'hour', dollars: 0.00065 },
  readCapacity: { name: 'DynamoDB provisioned read unit', unit: 'hour', dollars: 0.00013 },
  interfaceEndpoint: { name: 'VPC interface endpoint, in each subnet', unit: 'hour', dollars: 0.01 },
} as const;

/** Application Auto Scaling creates these for each of DynamoDB's target tracking policies. */
const ALARMS_PER_SCALING_POLICY = 4;
/** DynamoDB calls KMS for each new connection, and each sweep opens its own. Their number is an assumption. */
const KMS_REQUESTS_PER_TABLE = 10 * 60 * HOURS_PER_MONTH;

/** Dollars per month. */
export type FixedCost = Record<'dynamodb' | 'cloudWatch' | 'kms' | 'vpc', number>;

interface Capacity {
  ProvisionedThroughput?: { ReadCapacityUnits: number; WriteCapacityUnits: number };
}

/** The properties that affect a price, of all resource types. */
interface Properties extends Capacity {
  GlobalSecondaryIndexes?: Capacity[];
  SSESpecification?: { SSEEnabled: boolean };
  Metrics?: { MetricStat?: object }[];
  VpcEndpointType?: string;
  SubnetIds?: unknown[];
}

export interface CloudFormationTemplate {
  Resources: Record<string, { Type: string; Properties?: Properties }>;
}

/** Types that cost nothing, or are billed only for the requests that the meter counts. */
const UNPRICED_TYPES = [
  /^Custom::/,
  /^AWS::(IAM|Lambda|SQS|S3|ApiGatewayV2)::/,
  /^AWS::(Events::Rule|Logs::LogGroup|ApplicationAutoScaling::ScalableTarget)$/,
  /^AWS::EC2::(VPC|Subnet|RouteTable|SubnetRouteTableAssociation|SecurityGroup)$/,
];

const pricers: Record<string, (properties: Properties) => Partial<FixedCost>> = {
  'AWS::CloudWatch::Alarm': ({ Metrics }) => ({
    cloudWatch: (Metrics?.filter(({ MetricStat }) => MetricStat).length ?? 1) * fixedPrices.alarmMetric.dollars,
  }),
  'AWS::CloudWatch::Dashboard': () => ({ cloudWatch: fixedPrices.dashboard.dollars }),
  'AWS::ApplicationAutoScaling::ScalingPolicy': () => ({
    cloudWatch: ALARMS_PER_SCALING_POLICY * fixedPrices.alarmMetric.dollars,
  }),
  'AWS::KMS::Key': () => ({ kms: fixedPrices.key.dollars }),
  'AWS::DynamoDB::Table': (table) => ({
    dynamodb: sumNumbers([table, ...(table.GlobalSecondaryIndexes ?? [])].map(priceCapacity)),
    kms: table.SSESpecification?.SSEEnabled ? (KMS_REQUESTS_PER_TABLE / 1e6) * fixedPrices.keyRequests.dollars : 0,
  }),
  'AWS::EC2::VPCEndpoint': ({ VpcEndpointType, SubnetIds = [] }) => ({
    vpc:
      VpcEndpointType === 'Interface' ? SubnetIds.length * HOURS_PER_MONTH * fixedPrices.interfaceEndpoint.dollars : 0,
  }),
};

/** What a template's resources cost in a month with no traffic. Throws for a type whose price is not known. */
export function priceTemplate({ Resources }: CloudFormationTemplate): FixedCost {
  const costs = Object.values(Resources).map(({ Type, Properties = {} }) => {
    const price = pricers[Type];
    if (price) return price(Properties);
    if (UNPRICED_TYPES.some((pattern) => pattern.test(Type))) return {};
    throw new Error(`${Type} has no price. Add it to pricers or to UNPRICED_TYPES.`);
  });
  const getTotal = (service: keyof FixedCost): number => sumNumbers(costs.map((cost) => cost[service] ?? 0));
  return {
    dynamodb: getTotal('dynamodb'),
    cloudWatch: getTotal('cloudWatch'),
    kms: getTotal('kms'),
    vpc: getTotal('vpc'),
  };
}

/** A month of custom metrics that are published every hour, and of logs that are kept for a month. */
export function priceTelemetry({ metricCount, logBytes }: { metricCount: number; logBytes: number }): number {
  const { customMetric, logIngestion, logStorage } = fixedPrices;
  return metricCount * customMetric.dollars + (logBytes / 2 ** 30) * (logIngestion.dollars + logStorage.dollars);
}

export function getFixedPriceRows(): Row[] {
  return Object.values(fixedPrices).map(({ name, unit, dollars }) => ({ Item: name, Per: unit, $: dollars }));
}

function priceCapacity({ ProvisionedThroughput: units }: Capacity): number {
  if (!units) return 0;
  const { readCapacity, writeCapacity } = fixedPrices;
  return (
    HOURS_PER_MONTH *
    (units.ReadCapacityUnits * readCapacity.dollars + units.WriteCapacityUnits * writeCapacity.dollars)
  );
}
