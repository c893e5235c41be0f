import { formatLogLine } from '../../src/adapters/cloudwatch/report.ts';
import { sweepWithHeartbeat } from '../../src/hosts/aws/heartbeat.ts';
import type { BrokerEvent } from '../../src/ports/events.ts';
import { HOURS_PER_MONTH, sumUsages, type Usage } from '../../test-support/meter/usage.ts';
import { createIndexRange } from '../../test-support/ranges.ts';
import type { InterfaceName } from '../workloads/parley.ts';
import { catalog, createHandler } from '../workloads/services.ts';
import { ModelledDeployment } from './deployment.ts';

const MEASURED_MINUTES = 8;
const MINUTES_PER_MONTH = HOURS_PER_MONTH * 60;
/**
 * Lambda long-polls the scheduler's queue even when it is empty. This assumes five pollers, each polling every 20 s.
 */
const SQS_POLLS_PER_MINUTE = 15;
/** An estimate of Lambda's START, END and REPORT lines, with CloudWatch's overhead for each event. */
const LOG_BYTES_PER_INVOCATION = 400;

export interface IdleMonth extends Usage {
  /** Custom metrics: one for each name and set of dimension values. */
  metricCount: number;
  logBytes: number;
}

function countMetrics(lines: string[]): number {
  const series = lines.flatMap((line) => {
    const entry = JSON.parse(line);
    const { Metrics = [], Dimensions = [] } = entry._aws?.CloudWatchMetrics[0] ?? {};
    return Dimensions.map((names: string[]) => JSON.stringify([Metrics, names.map((name) => [name, entry[name]])]));
  });
  return new Set(series).size;
}

/** A month of a broker whose queues are activated and empty. */
export function measureIdleBroker(queueCount: number, dueShards?: number): Promise<IdleMonth> {
  const aws = new ModelledDeployment();
  const names = createIndexRange(queueCount).map((index) => `Service${index}`);
  return aws.run(async () => {
    await aws.observer.admin.applyCatalog({ dueShards, services: Object.fromEntries(names.map((name) => [name, {}])) });
    for (const name of names) await aws.activate(name, createHandler('Shop'), {});
    await aws.sleep(60_000);
    aws.meter.takeLedger();
    const lines: string[] = [];
    const report = (event: BrokerEvent): void => void lines.push(formatLogLine('Parley', event, Math.floor(aws.now())));
    for (const _ of createIndexRange(MEASURED_MINUTES)) {
      aws.meter.addUsage('clock', 'SQS', { sqsRequests: SQS_POLLS_PER_MINUTE });
      await Promise.all([sweepWithHeartbeat(aws, report), aws.sleep(60_000)]);
    }
    const scale = MINUTES_PER_MONTH / MEASURED_MINUTES;
    const usage = sumUsages([aws.meter.takeLedger().getTotal()], scale);
    const logBytes = Buffer.byteLength(lines.join('\n')) * scale + usage.invocations * LOG_BYTES_PER_INVOCATION;
    return { ...usage, metricCount: countMetrics(lines), logBytes };
  });
}

/** A month of one worker that waits on an empty queue. */
export function measureIdleWorker(interfaceName: InterfaceName, concurrency = 1): Promise<Usage> {
  const aws = new ModelledDeployment();
  return aws.run(async () => {
    await aws.observer.admin.applyCatalog(catalog);
    const worker = createHandler('Shop').work(aws.createEnvironment(interfaceName).connect('reader'), { concurrency });
    await aws.sleep(MEASURED_MINUTES * 60_000);
    await worker.stop();
    return sumUsages([aws.meter.takeLedger().getTotal()], MINUTES_PER_MONTH / MEASURED_MINUTES);
  });
}
