import { countersByBill, getDollarsPerMillion, sumNumbers, type Usage } from '../../test-support/meter/usage.ts';
import { createChildProcessRunner } from '../child-process.ts';
import { type FixedCost, priceTelemetry } from '../model/fixed-costs.ts';
import type * as idleModel from '../model/idle.ts';
import type * as templateModel from '../model/templates.ts';
import type { Row, Section } from './section.ts';

export const withIdleModel = createChildProcessRunner<typeof idleModel>('model/idle.ts');
const withTemplates = createChildProcessRunner<typeof templateModel>('model/templates.ts');

export const optionLabels = {
  peers: 'Peers: 2 alarms',
  crashes: '`alarms.crashes`',
  functionThrottles: '`alarms.functionThrottles`',
  tableThrottles: '`alarms.tableThrottles`',
  dashboard: '`dashboard`',
  encryptionKey: '`encryptionKey`, with the key itself',
  provisionedCapacity: '`provisionedCapacity`, at a minimum of 1 unit',
  createVpcEndpoints: '`createVpcEndpoints`, in 2 subnets',
} satisfies Record<Exclude<templateModel.Variant, 'default'>, string>;

function getUsageRow(month: Usage): Row {
  const getDollars = (bill: keyof typeof countersByBill): number =>
    getDollarsPerMillion(month, countersByBill[bill]) / 1e6;
  return {
    '$ DynamoDB': getDollars('dynamodb'),
    '$ SQS': getDollars('sqs'),
    '$ Lambda': getDollars('lambda'),
    '$ API Gateway': getDollars('gateway'),
  };
}

function addTotal(row: Row): Row {
  return { ...row, '$ total': sumNumbers(Object.values(row).filter((value) => typeof value === 'number')) };
}

/** An idle broker's whole bill: what it uses, what it publishes to CloudWatch, and its template's resources. */
export function getBrokerRow(month: idleModel.IdleMonth, fixed: FixedCost): Row {
  const usage = getUsageRow(month);
  return addTotal({
    ...usage,
    '$ DynamoDB': Number(usage['$ DynamoDB']) + fixed.dynamodb,
    '$ CloudWatch': fixed.cloudWatch + priceTelemetry(month),
    '$ KMS': fixed.kms,
    ...(fixed.vpc > 0 && { '$ VPC': fixed.vpc }),
  });
}

export const runIdleSection: Section = async function* () {
  const [defaultCost, optionRows] = await withTemplates(async ({ priceVariant }) => {
    const base = await priceVariant('default');
    const rows: Row[] = [];
    for (const [variant, label] of Object.entries(optionLabels)) {
      const cost = await priceVariant(variant as templateModel.Variant);
      const getExtra = (service: keyof FixedCost): number => cost[service] - base[service];
      rows.push(
        addTotal({
          Option: label,
          '$ DynamoDB': getExtra('dynamodb'),
          '$ CloudWatch': getExtra('cloudWatch'),
          '$ KMS': getExtra('kms'),
          '$ VPC': getExtra('vpc'),
        }),
      );
    }
    return [base, rows] as const;
  });
  const rows = await withIdleModel(async (model) => ({
    '10 activated queues': getBrokerRow(await model.measureIdleBroker(10), defaultCost),
    '10 activated queues, `dueShards: 32`': getBrokerRow(await model.measureIdleBroker(10, 32), defaultCost),
    '100 activated queues': getBrokerRow(await model.measureIdleBroker(100), defaultCost),
    'An idle worker, direct': addTotal(getUsageRow(await model.measureIdleWorker('direct'))),
    'An idle worker, over HTTP': addTotal(getUsageRow(await model.measureIdleWorker('library'))),
  }));
  for (const [label, row] of Object.entries(rows)) yield ['idle', { 'Monthly cost of': label, ...row }];
  for (const row of optionRows) yield ['idle-options', row];
};
