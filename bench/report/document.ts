import { prices } from '../../test-support/meter/usage.ts';
import { getFixedPriceRows } from '../model/fixed-costs.ts';
import { additionalLatencies, latencies } from '../model/functions.ts';
import type { Row, Tables } from '../sections/section.ts';
import { getMonthlyBills, getProvisionedBills } from './bill.ts';
import { getSpeedComparisonRows } from './comparison.ts';
import { collectTables, type Results } from './results.ts';
import { formatMarkdownTable } from './tables.ts';
import { getTargetRows } from './targets.ts';

const TABLE_PATTERN = /(<!-- table: ([\w-]+) -->\n).*?(<!-- end -->)/gs;

const priceNames: Record<keyof typeof prices, string> = {
  writeUnits: 'DynamoDB write units, on demand',
  readUnits: 'DynamoDB read units, on demand',
  s3Puts: 'S3 PUTs',
  s3Gets: 'S3 GETs',
  s3GbMonths: 'S3 GB-months',
  sqsRequests: 'SQS standard requests',
  fifoRequests: 'SQS FIFO requests',
  invocations: 'Lambda invocations',
  gbSeconds: 'Lambda GB-seconds, arm64',
  gatewayRequests: 'API Gateway requests, HTTP API',
};

function getLatencyRows(): Row[] {
  const [published, estimated] = ['Published', 'Estimated'];
  const steps = [
    ['DynamoDB read', latencies.read, estimated],
    ['DynamoDB write', latencies.write, published],
    ['DynamoDB transaction', latencies.transaction, published],
    ['Stream to Lambda', latencies.stream, published],
    ['SQS to Lambda', latencies.scheduledEvent, published],
    ['SQS FIFO to Lambda', additionalLatencies.fifoToLambda, published],
    ['SQS send', additionalLatencies.sqsSend, estimated],
    ['S3 request', latencies.blob, estimated],
    ['Asynchronous invocation (as SNS to Lambda)', latencies.invoke, estimated],
    ['Synchronous invocation or API Gateway, round trip', additionalLatencies.call, estimated],
  ] as const;
  return steps.map(([Step, [p50, p99], Source]) => ({ Step, 'Median, ms': p50, '99th percentile, ms': p99, Source }));
}

function getDerivedTables(results: Results, tables: Tables): Tables {
  const runs = Object.entries(results);
  return {
    targets: getTargetRows(tables),
    'speed-comparison': getSpeedComparisonRows(tables),
    bills: getMonthlyBills(tables),
    // The `bills` table already shows the on-demand cost.
    'provisioned-bills': getProvisionedBills(tables).map(({ '$ on demand': _, ...row }) => row),
    'fixed-prices': getFixedPriceRows(),
    prices: Object.entries(prices).map(([name, price]) => ({
      Item: priceNames[name as keyof typeof prices],
      '$ per million': price,
    })),
    latencies: getLatencyRows(),
    machines: [...new Set(runs.map(([, { machine }]) => machine))].map((Machine) => ({ Machine })),
    runs: runs.map(([name, run]) => ({
      Section: name,
      Date: run.date,
      Commit: run.commit,
      'Load average at start': run.load,
      Seconds: Math.round(run.seconds),
    })),
  };
}

/** The names of the tables that `document` has markers for. */
export function listTableMarkers(document: string): string[] {
  return Array.from(document.matchAll(TABLE_PATTERN), (match) => match[2] as string);
}

/** Returns `document` with the table between each pair of markers regenerated. */
export function fillTables(document: string, results: Results): string {
  const measured = collectTables(results);
  const tables = { ...measured, ...getDerivedTables(results, measured) };
  return document.replace(TABLE_PATTERN, (_, opening: string, name: string, closing: string) => {
    const rows = tables[name] ?? [];
    return `${opening}${rows.length > 0 ? formatMarkdownTable(rows) : 'Not measured.'}\n${closing}`;
  });
}
