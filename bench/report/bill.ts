import { prices } from '../../test-support/meter/usage.ts';
import { fixedPrices } from '../model/fixed-costs.ts';
import { optionLabels } from '../sections/idle.ts';
import type { Row, Tables } from '../sections/section.ts';
import { formatRatio } from './comparison.ts';
import { getFigure } from './results.ts';

const examples: [traffic: string, messageCount: number, table: string, filter: Row][] = [
  ['Sparse: every message starts a reader', 1e5, 'cost-sparse', {}],
  ['Single messages, sent over HTTP and pushed', 1e7, 'cost-counter', { Batch: 1, Interface: 'push' }],
  ['Pushed services replying to each other', 1e7, 'cost-ping-pong', { Batch: 1, Interface: 'push' }],
  ['Batches of 10, sent over HTTP and pushed', 1e8, 'cost-counter', { Batch: 10, Interface: 'push' }],
  ['Batches of 100, direct, on your own servers', 1e9, 'cost-counter', { Batch: 100, Interface: 'direct' }],
];

/** The default `targetUtilizationPercent`. */
const UTILIZATION = 0.7;
/** The price of a provisioned write unit relative to an on-demand one. The ratio is the same for reads. */
const PROVISIONED_PRICE_RATIO = ((fixedPrices.writeCapacity.dollars / 3600 / UTILIZATION) * 1e6) / prices.writeUnits;

export function getIdleCost(tables: Tables, heading = '$ total'): number {
  return getFigure(tables, 'idle', { 'Monthly cost of': '10 activated queues' }, heading);
}

/** A month's bill for each example, with the idle cost of ten activated queues. The outbox is compared per message. */
export function getMonthlyBills(tables: Tables): Row[] {
  const idleCost = getIdleCost(tables);
  const rows = examples.map(([traffic, messageCount, table, filter]) => {
    const dollarsPerMillion = getFigure(tables, table, filter, '$ total');
    const outboxDollarsPerMillion = getFigure(tables, table, { ...filter, Interface: 'outbox' }, '$ total');
    return {
      Traffic: traffic,
      'Messages per month': messageCount,
      '$ per month': idleCost + (messageCount / 1e6) * dollarsPerMillion,
      'Compared with an outbox': formatRatio(outboxDollarsPerMillion / dollarsPerMillion, 'cheaper', 'as expensive'),
    };
  });
  return rows.filter((row) => !Number.isNaN(row['$ per month']));
}

/** The steady examples on demand and with `provisionedCapacity`. Their bodies are small, so none of the cost is S3's. */
export function getProvisionedBills(tables: Tables): Row[] {
  const fixedCost = getFigure(tables, 'idle-options', { Option: optionLabels.provisionedCapacity }, '$ total');
  const rows = examples
    .filter(([, , table]) => table !== 'cost-sparse')
    .map(([traffic, messageCount, table, filter]) => {
      const getMonthlyCost = (heading: string): number =>
        (messageCount / 1e6) * getFigure(tables, table, filter, heading);
      const onDemand = getIdleCost(tables) + getMonthlyCost('$ total');
      const saving = (getMonthlyCost('$ DynamoDB, S3') + getMonthlyCost('$ overhead')) * (1 - PROVISIONED_PRICE_RATIO);
      const provisioned = onDemand - saving + fixedCost;
      return {
        Traffic: traffic,
        'Messages per month': messageCount,
        '$ on demand': onDemand,
        '$ provisioned': provisioned,
        'Relative to on demand': provisioned / onDemand,
      };
    });
  return rows.filter((row) => !Number.isNaN(row['$ provisioned']));
}
