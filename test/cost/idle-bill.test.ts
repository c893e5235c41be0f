import { expect, test } from 'vitest';
import { priceTemplate } from '../../bench/model/fixed-costs.ts';
import { priceVariant } from '../../bench/model/templates.ts';
import { getProvisionedBills } from '../../bench/report/bill.ts';
import { getBrokerRow, optionLabels, withIdleModel } from '../../bench/sections/idle.ts';
import { disableTemplateValidation } from '../infra/template-validation.ts';

disableTemplateValidation();

test('an idle broker with ten queues costs under $2 a month, with its alarms, metrics, logs and KMS', async () => {
  const month = await withIdleModel((model) => model.measureIdleBroker(10));
  const fixed = priceVariant('default');
  expect([month.metricCount, fixed.cloudWatch > 0, month.logBytes > 0]).toEqual([1, true, true]);
  expect(getBrokerRow(month, fixed)['$ total']).toBeLessThan(2);
});

const priceResource = (Type: string, Properties = {}) => priceTemplate({ Resources: { Only: { Type, Properties } } });

test('an alarm is priced for each metric in it, and not for its expression', () => {
  const Metrics = [{ Expression: 'a+b+c' }, { MetricStat: {} }, { MetricStat: {} }, { MetricStat: {} }];
  expect(priceResource('AWS::CloudWatch::Alarm', { Metrics }).cloudWatch).toBeCloseTo(0.3);
  expect(priceResource('AWS::CloudWatch::Alarm').cloudWatch).toBe(0.1);
});

test("a table is priced for its KMS requests, and for its own and its indexes' capacity", () => {
  const capacity = { ProvisionedThroughput: { ReadCapacityUnits: 10, WriteCapacityUnits: 100 } };
  const table = { ...capacity, GlobalSecondaryIndexes: [capacity], SSESpecification: { SSEEnabled: true } };
  const { dynamodb, kms } = priceResource('AWS::DynamoDB::Table', table);
  expect(dynamodb).toBeCloseTo(96.8, 1);
  expect(kms).toBeCloseTo(1.31);
});

test('a resource with no known price is an error', () => {
  expect(() => priceResource('AWS::EC2::NatGateway')).toThrow('AWS::EC2::NatGateway has no price');
});

test("provisioned billing reprices only DynamoDB's share, and adds its fixed cost", () => {
  const [row] = getProvisionedBills({
    idle: [{ 'Monthly cost of': '10 activated queues', '$ total': 2 }],
    'idle-options': [{ Option: optionLabels.provisionedCapacity, '$ total': 9 }],
    'cost-counter': [{ Batch: 1, Interface: 'push', '$ DynamoDB, S3': 6, '$ overhead': 0.25, '$ total': 7.25 }],
  });
  // 10 units a message, at $0.258 a million provisioned units instead of $0.625.
  expect(row['$ on demand']).toBeCloseTo(2 + 72.5);
  expect(row['$ provisioned']).toBeCloseTo(2 + 9 + 10 + 25.8, 1);
});
