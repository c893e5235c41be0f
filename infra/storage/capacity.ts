import { Token } from 'aws-cdk-lib';
import type * as dynamodb from 'aws-cdk-lib/aws-dynamodb';
import { validateInteger, validateResolved } from '../validation.ts';

/** A range of capacity units for autoscaling. */
export interface AutoscaledCapacity {
  readonly minCapacity: number;
  readonly maxCapacity: number;
  /** From 20 to 90. Default: 70. */
  readonly targetUtilizationPercent?: number;
}

/** Each range applies to each table or index separately. */
export interface ProvisionedCapacity {
  readonly readCapacity: AutoscaledCapacity;
  readonly writeCapacity: AutoscaledCapacity;
  /** Default: `readCapacity`. */
  readonly indexReadCapacity?: AutoscaledCapacity;
  /** Default: `writeCapacity`. */
  readonly indexWriteCapacity?: AutoscaledCapacity;
}

export interface CapacityOptions {
  /** Provisioned billing with autoscaling for the Conversations and Queues tables and their indexes. Default: on demand. */
  readonly provisionedCapacity?: ProvisionedCapacity;
  /** For each of the Conversations and Queues tables and their indexes. It cannot be lowered. Default: DynamoDB's. */
  readonly warmThroughput?: dynamodb.WarmThroughput;
}

export const DEFAULT_UTILIZATION_PERCENT = 70;

/** The warm throughput of a new on-demand table or index. DynamoDB rejects a lower value. */
export const ON_DEMAND_THROUGHPUT = { readUnitsPerSecond: 12_000, writeUnitsPerSecond: 4000 } as const;

type CapacityLevel = 'table' | 'index';
type CapacityRanges = Record<keyof typeof ON_DEMAND_THROUGHPUT, AutoscaledCapacity>;

/** Throws if DynamoDB or Application Auto Scaling would reject the options. */
export function validateCapacity({ provisionedCapacity, warmThroughput }: CapacityOptions): void {
  if (provisionedCapacity) validateRanges(provisionedCapacity);
  if (!warmThroughput) return;
  const fields = (['readUnitsPerSecond', 'writeUnitsPerSecond'] as const).filter(
    (field) => warmThroughput[field] !== undefined,
  );
  if (fields.length === 0) {
    throw new Error('warmThroughput is empty. Set readUnitsPerSecond or writeUnitsPerSecond, or omit it.');
  }
  for (const field of fields) {
    const initialUnits = provisionedCapacity
      ? (['table', 'index'] as const).map((level) => getRanges(provisionedCapacity, level)[field].minCapacity)
      : [ON_DEMAND_THROUGHPUT[field]];
    validateInteger(`warmThroughput.${field}`, warmThroughput[field] as number, Math.max(1, ...initialUnits));
  }
}

/** The capacity props of a table, or of one of its indexes. */
export function getCapacityProps(
  { provisionedCapacity, warmThroughput }: CapacityOptions,
  level: CapacityLevel,
): Pick<dynamodb.TableProps, 'readCapacity' | 'writeCapacity' | 'warmThroughput'> {
  const ranges = provisionedCapacity && getRanges(provisionedCapacity, level);
  return {
    readCapacity: ranges?.readUnitsPerSecond.minCapacity,
    writeCapacity: ranges?.writeUnitsPerSecond.minCapacity,
    warmThroughput,
  };
}

export function addAutoscaling(table: dynamodb.Table, indexNames: string[], capacity: ProvisionedCapacity): void {
  const configureScaling = (
    enableScaling: (range: dynamodb.EnableScalingProps) => dynamodb.IScalableTableAttribute,
    { minCapacity, maxCapacity, targetUtilizationPercent = DEFAULT_UTILIZATION_PERCENT }: AutoscaledCapacity,
  ): void => enableScaling({ minCapacity, maxCapacity }).scaleOnUtilization({ targetUtilizationPercent });

  configureScaling((range) => table.autoScaleReadCapacity(range), capacity.readCapacity);
  configureScaling((range) => table.autoScaleWriteCapacity(range), capacity.writeCapacity);
  const { readUnitsPerSecond, writeUnitsPerSecond } = getRanges(capacity, 'index');
  for (const name of indexNames) {
    configureScaling((range) => table.autoScaleGlobalSecondaryIndexReadCapacity(name, range), readUnitsPerSecond);
    configureScaling((range) => table.autoScaleGlobalSecondaryIndexWriteCapacity(name, range), writeUnitsPerSecond);
  }
}

function getRanges(capacity: ProvisionedCapacity, level: CapacityLevel): CapacityRanges {
  const overrides: Partial<ProvisionedCapacity> = level === 'index' ? capacity : {};
  return {
    readUnitsPerSecond: overrides.indexReadCapacity ?? capacity.readCapacity,
    writeUnitsPerSecond: overrides.indexWriteCapacity ?? capacity.writeCapacity,
  };
}

function validateRanges(capacity: ProvisionedCapacity): void {
  for (const field of ['readCapacity', 'writeCapacity', 'indexReadCapacity', 'indexWriteCapacity'] as const) {
    const [prop, range] = [`provisionedCapacity.${field}`, capacity[field]];
    if (!range && field.startsWith('index')) continue;
    if (!range) throw new Error(`${prop} is missing. Set it to { minCapacity, maxCapacity }.`);
    const { minCapacity, maxCapacity, targetUtilizationPercent = DEFAULT_UTILIZATION_PERCENT } = range;
    validateInteger(`${prop}.minCapacity`, minCapacity, 1);
    validateInteger(`${prop}.maxCapacity`, maxCapacity, Token.isUnresolved(minCapacity) ? 1 : minCapacity);
    validateResolved(`${prop}.targetUtilizationPercent`, targetUtilizationPercent);
    validateInteger(`${prop}.targetUtilizationPercent`, targetUtilizationPercent, 20, 90);
  }
}
