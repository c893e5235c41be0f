import { countersByBill, getDollarsPerMillion, sumUsages } from '../../test-support/meter/usage.ts';
import { createChildProcessRunner, type Remote } from '../child-process.ts';
import type * as model from '../model/costs.ts';
import { formatMarkdownTable } from '../report/tables.ts';
import type { InterfaceName } from '../workloads/parley.ts';
import { type BenchmarkCase, batchSizes, workloads } from '../workloads/workloads.ts';
import { type BenchmarkOptions, filterSelected, type Row, type Section } from './section.ts';

export const meteredInterfaces = ['http', 'library', 'direct', 'push', 'outbox'] as const;

export const withCostModel = createChildProcessRunner<typeof model>('model/costs.ts');

/**
 * Ping-pong has 8 conversations and one reader per service, which is therefore always running and never races another.
 */
export function buildCostCase(
  workload: BenchmarkCase['workload'],
  batchSize: number,
  options: BenchmarkOptions = {},
): BenchmarkCase {
  const [groupCount, readerCount] = workload === 'ping-pong' ? [8, 1] : [64, 8];
  return {
    workload,
    batchSize,
    bodySize: '260B',
    groupCount: options.groups ?? groupCount,
    readerCount: options.readers ?? readerCount,
  };
}

export function measureCost(
  remote: Remote<typeof model>,
  interfaceName: string,
  benchmarkCase: BenchmarkCase,
  roundCount: number,
) {
  if (interfaceName === 'outbox') return remote.measureOutboxCost(benchmarkCase, roundCount);
  return remote.measureParleyCost({ ...benchmarkCase, interfaceName: interfaceName as InterfaceName }, roundCount);
}

export function toCostRow({ message, overhead, lines }: model.Cost, { detail }: BenchmarkOptions): Row {
  const totalUsage = sumUsages([message, overhead]);
  if (detail) {
    const rows = [...lines].map(([line, usage]) => ({
      line,
      ...Object.fromEntries(Object.entries(usage).filter(([, value]) => Math.abs(value) > 1e-4)),
    }));
    console.log(formatMarkdownTable(rows.toSorted((a, b) => a.line.localeCompare(b.line))));
  }
  return {
    Calls: message.calls,
    'Write units': message.writeUnits,
    'Read units': message.readUnits,
    '$ DynamoDB, S3': getDollarsPerMillion(message, countersByBill.storage),
    '$ overhead': getDollarsPerMillion(overhead, countersByBill.storage),
    '$ SQS': getDollarsPerMillion(totalUsage, countersByBill.sqs),
    '$ Lambda': getDollarsPerMillion(totalUsage, countersByBill.lambda),
    '$ API Gateway': getDollarsPerMillion(totalUsage, countersByBill.gateway),
    '$ total': getDollarsPerMillion(totalUsage),
  };
}

/** What AWS would bill: calls and units per message, and dollars per million messages. */
export const runCostSection: Section = async function* (options) {
  for (const workload of filterSelected(workloads, options.workload)) {
    for (const batchSize of options.batch ?? batchSizes) {
      const benchmarkCase = buildCostCase(workload, batchSize, options);
      const roundCount = options.quick
        ? 2
        : Math.ceil((workload === 'ping-pong' ? 48 : 16) / Math.log10(10 * batchSize));
      const rows = await withCostModel(async (remote) => {
        const measuredRows: Row[] = [];
        for (const interfaceName of filterSelected(meteredInterfaces, options.interface)) {
          const cost = await measureCost(remote, interfaceName, benchmarkCase, roundCount);
          measuredRows.push({ Batch: batchSize, Interface: interfaceName, ...toCostRow(cost, options) });
        }
        return measuredRows;
      });
      for (const row of rows) yield [`cost-${workload}`, row];
    }
  }
  if (
    filterSelected(['ping-pong'], options.workload).length > 0 &&
    filterSelected(['push'], options.interface).length > 0
  ) {
    const handoffCase = buildCostCase('ping-pong', 1, { groups: 1 });
    const cost = await withCostModel((remote) => measureCost(remote, 'push', handoffCase, options.quick ? 2 : 200));
    yield ['cost-handoff', { Batch: 1, Interface: 'push', ...toCostRow(cost, options) }];
  }
  if (filterSelected(['sparse'], options.workload).length === 0) return;
  const sparseCost = await withCostModel((remote) => remote.measureSparseCost(options.quick ? 3 : 50));
  const combined = {
    ...sparseCost,
    message: sumUsages([sparseCost.message, sparseCost.overhead]),
    overhead: sumUsages([]),
  };
  const { '$ overhead': _, ...row } = toCostRow(combined, options);
  yield ['cost-sparse', row];
};

export const largeBodyCases: BenchmarkCase[] = [
  { workload: 'counter', bodySize: '10KB', batchSize: 1, groupCount: 64, readerCount: 16 },
  { workload: 'counter', bodySize: '10KB', batchSize: 10, groupCount: 16, readerCount: 16 },
  { workload: 'counter', bodySize: '1MB', batchSize: 1, groupCount: 4, readerCount: 4 },
];

/** The counter workload with large bodies. The outbox is omitted at 1 MB, which exceeds DynamoDB's item size. */
export const runBodyCostSection: Section = async function* (options) {
  for (const benchmarkCase of largeBodyCases) {
    for (const interfaceName of filterSelected(
      benchmarkCase.bodySize === '1MB' ? ['push'] : ['push', 'outbox'],
      options.interface,
    )) {
      const cost = await withCostModel((remote) =>
        measureCost(remote, interfaceName, { ...benchmarkCase, groupCount: 4, readerCount: 1 }, options.quick ? 1 : 6),
      );
      const versionDollars = getDollarsPerMillion(sumUsages([cost.message, cost.overhead]), ['s3GbMonths']);
      const row = {
        Body: benchmarkCase.bodySize,
        Batch: benchmarkCase.batchSize,
        Interface: interfaceName,
        ...toCostRow(cost, options),
      };
      yield ['cost-bodies', { ...row, '$ S3 versions (included)': versionDollars }];
    }
  }
};
